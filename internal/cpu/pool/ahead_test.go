package pool

import (
	"slices"
	"testing"
)

func TestWorkerPrefetchesTheStartOfItsShare(t *testing.T) {
	useCores(t, 4)
	w := WeightsOf([][]byte{make([]byte, 16<<10-1), make([]byte, 0)}, 100, 2<<10)
	w.spans = []span{{1 << 20, 12 << 10}, {0, 0}, {2 << 20, 4 << 10}}
	Expect(w)
	defer Expect(nil)
	for share, want := range map[int][]span{
		2: {{1<<20 + 6<<10, 1024}, {1<<20 + 7<<10, 512}, {2<<20 + 2<<10, 512}},
		4: nil,
	} {
		p := prefetcher{weights: w, share: share, spans: w.spans}
		var got []span
		for lines := p.next(); lines.size > 0; lines = p.next() {
			got = append(got, lines)
		}
		if !slices.Equal(got, want) {
			t.Errorf("share %d prefetches %v, want %v", share, got, want)
		}
	}
	visit := compile(t, countVisits)
	for range 20 {
		checkVisits(t, visit) // while helpers prefetch what is not mapped
	}
}
