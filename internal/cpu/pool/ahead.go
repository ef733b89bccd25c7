package pool

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/tilego/tilego/internal/cpu/native"
)

// Weights is the memory that a launch only streams through, each program over an equal part in turn. A model that decodes is bound
// by such launches, and between them the memory would be idle. So workers that wait prefetch their shares of the next.
type Weights struct {
	spans  []span // the memory may be gone by the time it is prefetched
	shares int
	part   float64 // of a share that fits in the cache
}

type span struct{ start, size uintptr }

// WeightsOf describes the regions that a launch of so many programs reads. A core takes up to room bytes of them ahead.
func WeightsOf(regions [][]byte, programs, room int) *Weights {
	w, total := &Weights{shares: min(programs, runtime.GOMAXPROCS(0))}, 1
	for _, r := range regions {
		w.spans = append(w.spans, span{uintptr(unsafe.Pointer(unsafe.SliceData(r))), uintptr(len(r))})
		total += len(r)
	}
	w.part = min(float64(room)*float64(w.shares)/float64(total), 1)
	return w
}

var expected struct {
	_ [2 * cacheLine]byte
	atomic.Pointer[Weights]
	_ [2 * cacheLine]byte
}

// Expect says which weights are wanted next, or with nil that none are.
func Expect(w *Weights) { expected.Store(w) }

// prefetcher is how far a worker has come with the weights that are expected.
type prefetcher struct {
	weights *Weights
	share   int
	spans   []span // that it has not begun
	rest    span   // of the one that it has
}

// next returns the next few lines, which take about as long to come as a launch takes to reach a helper.
func (p *prefetcher) next() (lines span) {
	const most = 16 * cacheLine
	if w := expected.Load(); w != p.weights {
		*p = prefetcher{weights: w}
		if w != nil {
			p.share, p.spans = lastShare(), w.spans
		}
	}
	for p.rest.size == 0 && len(p.spans) > 0 && p.share < p.weights.shares {
		each := p.spans[0].size / uintptr(p.weights.shares)
		p.rest = span{p.spans[0].start + uintptr(p.share)*each, uintptr(float64(each) * p.weights.part)}
		p.spans = p.spans[1:]
	}
	lines = span{p.rest.start, min(p.rest.size, most)}
	p.rest = span{lines.start + lines.size, p.rest.size - lines.size}
	return lines
}

func (p *prefetcher) advance() {
	if lines := p.next(); lines.size > 0 {
		native.Prefetch(lines.start, int(lines.size/cacheLine))
	}
}
