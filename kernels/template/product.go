package template

import "github.com/tilego/tilego/tl"

// band is how many rows of tiles are finished together, so that programs which run at once share their operands in the cache.
const band = 8

// Product is a batch of products of an M×K and a K×N matrix, and the sizes of its tiles.
type Product struct {
	Batches, M, N, K int32
	BM, BN, BK       tl.Const
}

// Tile is a part of a product's result. Row and Col count tiles of Rows×Cols elements.
type Tile struct {
	Batch, Row, Col int32
	Rows, Cols      tl.Const
}

func (p Product) tiles() int32 { return p.Batches * tl.CDiv(p.M, p.BM) * tl.CDiv(p.N, p.BN) }

func (p Product) tile(id int32) Tile {
	rows, cols := tl.CDiv(p.M, p.BM), tl.CDiv(p.N, p.BN)
	each := max(rows*cols, 1)
	row, col := tl.Swizzle(id%each, rows, cols, band)
	return Tile{id / each, row, col, p.BM, p.BN}
}

// Accumulate runs a product. For each tile, step adds the k-th BK terms to the sum, and store gets the total. Terms past K
// must be zero. The programs share out the tiles, so any grid of one axis will do.
func Accumulate[S tl.Number](p Product, step func(t Tile, k int32, sum S) S, store func(t Tile, sum S)) {
	for id := tl.ProgramID(0); id < p.tiles(); id += tl.NumPrograms(0) {
		t, sum := p.tile(id), tl.Zeros[S](p.BM, p.BN)
		for k := range tl.CDiv(p.K, p.BK) {
			sum = step(t, k, sum)
		}
		store(t, sum)
	}
}

// Split cuts the sums of a product's last tiles into parts, to give work to units that would be idle (split-K).
// The kernel is launched twice: to multiply, and then to add up the parts, always in the same order.
type Split[S tl.Number] struct {
	Pass     tl.Const     // Unsplit, Multiply, Finish or OneStep
	Whole    int32        // how many tiles are not cut
	Parts    int32        // of each of the others
	Partials tl.Tensor[S] // [(tiles − Whole)·Parts, BM, BN]
	Strip    tl.Const     // the columns that a program finishes, which divide BN
}

// The passes of a [Split].
const (
	Unsplit  = iota // the only launch, which uses no other field
	Multiply        // any grid of one axis will do
	Finish          // the grid is {(tiles − Whole)·BN/Strip}
	OneStep         // Unsplit for a K of at most BK: with no loop, a CPU starts its sums in registers, and prefetches for store
)

// AccumulateSplit is [Accumulate] with a split. store must go by the sizes in its Tile, which are smaller when finishing.
func AccumulateSplit[S tl.Number](p Product, s Split[S], step func(t Tile, k int32, sum S) S, store func(t Tile, sum S)) {
	switch s.Pass {
	case OneStep:
		p.K = p.BK
		Accumulate(p, step, store)
	case Unsplit:
		Accumulate(p, step, store)
	case Multiply:
		s.multiply(p, step, store)
	case Finish:
		s.finish(p, store)
	}
}

func (s Split[S]) multiply(p Product, step func(t Tile, k int32, sum S) S, store func(t Tile, sum S)) {
	steps, cut := tl.CDiv(p.K, p.BK), max(p.tiles()-s.Whole, 1)
	each := tl.CDiv(steps, max(s.Parts, 1))
	for id := tl.ProgramID(0); id < s.Whole+s.Partials.Dim(0); id += tl.NumPrograms(0) {
		slot, place, start, end := id-s.Whole, id, int32(0), steps
		if slot >= 0 { // neighbours take the same terms of different tiles, and so share operands
			place, start = s.Whole+slot%cut, slot/cut*each
			end, slot = min(start+each, steps), slot%cut*max(s.Parts, 0)+slot/cut
		}
		t, sum := p.tile(place), tl.Zeros[S](p.BM, p.BN)
		for k := start; k < end; k++ {
			sum = step(t, k, sum)
		}
		if id < s.Whole {
			store(t, sum)
		} else {
			s.Partials.At(slot).Tiles(p.BM, p.BN).Store(sum, 0, 0)
		}
	}
}

// partialsInFlight is how many partial sums a program loads at once, so that it seldom waits for memory twice.
const partialsInFlight = 8 << 10

func (s Split[S]) finish(p Product, store func(t Tile, sum S)) {
	strips, together := p.BN/s.Strip, tl.Const(1)
	for _, more := range [4]tl.Const{2, 4, 8, 16} {
		if more*p.BM*s.Strip <= partialsInFlight {
			together = more
		}
	}
	slot, strip := tl.ProgramID(0)/strips, tl.ProgramID(0)%strips
	parts := s.Partials.Slice(0, int64(slot*s.Parts), int64((slot+1)*s.Parts)).Tiles(together, p.BM, s.Strip)
	sum := tl.Zeros[S](1, p.BM, s.Strip)
	for step := range parts.Count(0) {
		sum += tl.ReduceSum(parts.Load(step, 0, strip), 0)
	}
	t := p.tile(s.Whole + slot)
	store(Tile{t.Batch, t.Row, t.Col*strips + strip, p.BM, s.Strip}, tl.Reshape(sum, p.BM, s.Strip))
}

// Dot returns sum + a·b for operands of any types, by the dot of package tl that suits them. An operand of a narrower
// type is widened to the other's. S is int32 for two of int8, float64 if either is, and else float32.
// With fast it uses [tl.FastDot].
func Dot[S, A, B tl.Number](a A, b B, sum S, fast tl.Flag) S {
	switch {
	case tl.SameType[S, int32]():
		return S(tl.DotInt32(int8(a), int8(b), int32(sum)))
	case tl.SameType[S, float64]():
		return S(tl.DotFloat64(float64(a), float64(b), float64(sum)))
	case are[tl.F8E4M3, tl.F8E4M3, A, B]():
		return S(dot(tl.F8E4M3(a), tl.F8E4M3(b), float32(sum), fast))
	case are[tl.F8E4M3, tl.F8E5M2, A, B]():
		return S(dot(tl.F8E4M3(a), tl.F8E5M2(b), float32(sum), fast))
	case are[tl.F8E5M2, tl.F8E4M3, A, B]():
		return S(dot(tl.F8E5M2(a), tl.F8E4M3(b), float32(sum), fast))
	case are[tl.F8E5M2, tl.F8E5M2, A, B]():
		return S(dot(tl.F8E5M2(a), tl.F8E5M2(b), float32(sum), fast))
	case fits[tl.F16, A]() && fits[tl.F16, B]():
		return S(tl.Dot(tl.F16(a), tl.F16(b), float32(sum)))
	case fits[tl.BF16, A]() && fits[tl.BF16, B]():
		return S(tl.Dot(tl.BF16(a), tl.BF16(b), float32(sum)))
	}
	return S(dot(float32(a), float32(b), float32(sum), fast))
}

func are[X, Y, A, B any]() tl.Flag { return tl.SameType[X, A]() && tl.SameType[Y, B]() }

// fits reports whether a float of 16 bits holds every T.
func fits[Half tl.F16 | tl.BF16, T tl.Number]() tl.Flag {
	return tl.SameType[Half, T]() || tl.BitSize[T]() == 8
}

func dot[A, B tl.F8E4M3 | tl.F8E5M2 | float32](a A, b B, sum float32, fast tl.Flag) float32 {
	if fast {
		return tl.FastDot(a, b, sum)
	}
	return tl.Dot(a, b, sum)
}
