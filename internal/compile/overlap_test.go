package compile

import (
	"math/rand/v2"
	"testing"
)

// bytes counts how many of l's elements hold each byte.
func (l layout) bytes(counts map[int64]int) map[int64]int {
	if len(l.shape) == 0 {
		for i := range l.width {
			counts[l.address+i]++
		}
		return counts
	}
	for i := range l.shape[0] {
		layout{l.address + i*l.strides[0]*l.width, l.width, l.shape[1:], l.strides[1:]}.bytes(counts)
	}
	return counts
}

func TestOverlapAgreesWithListingTheBytes(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 2))
	random := func() layout {
		l := layout{width: 1 << source.IntN(3)}
		l.address = 4096 + l.width*source.Int64N(40)
		for range 1 + source.IntN(3) {
			l.shape, l.strides = append(l.shape, source.Int64N(6)), append(l.strides, source.Int64N(41)-20)
		}
		return l
	}
	for range 20000 {
		a, b := random(), random()
		other, shared, repeated := b.bytes(map[int64]int{}), false, false
		for address, count := range a.bytes(map[int64]int{}) {
			shared, repeated = shared || other[address] > 0, repeated || count > 1
		}
		if a.overlaps(b) != shared || a.overlapsItself() != repeated {
			t.Fatalf("%v: want %v for an overlap with %v, and %v for one with itself", a, shared, b, repeated)
		}
	}
}

// The search must not run out of steps on the views that programs really take, however large.
func TestLargeInterleavedViewsAreApart(t *testing.T) {
	const n = 1 << 20
	for name, pair := range map[string][2]layout{
		"halves of rows":       {{0, 4, []int64{n, n}, []int64{2 * n, 1}}, {4 * n, 4, []int64{n, n}, []int64{2 * n, 1}}},
		"one transposed":       {{0, 4, []int64{n, n}, []int64{2 * n, 1}}, {4 * n, 4, []int64{n, n}, []int64{1, 2 * n}}},
		"even and odd columns": {{0, 2, []int64{n, n}, []int64{2 * n, 2}}, {2, 2, []int64{n, n}, []int64{2 * n, 2}}},
		"even and odd rows":    {{0, 4, []int64{n, 7}, []int64{14, 1}}, {28, 4, []int64{n, 7}, []int64{14, 1}}},
		"every other row":      {{0, 4, []int64{n, 8}, []int64{16, 1}}, {32, 4, []int64{n / 2, 8}, []int64{32, 1}}},
		"a column":             {{0, 4, []int64{n, 8}, []int64{9, 1}}, {32, 4, []int64{n}, []int64{9}}},
		"fused heads":          {{0, 2, []int64{8, n, 64}, []int64{64, 1536, 1}}, {1024, 2, []int64{8, n, 64}, []int64{64, 1536, 1}}},
	} {
		if pair[0].overlaps(pair[1]) || pair[0].overlapsItself() || pair[1].overlapsItself() {
			t.Errorf("%s: found an overlap", name)
		}
	}
}
