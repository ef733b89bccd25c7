package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// Run is how many quantised weights lie in the same bits of neighbouring words.
const Run = 32

// quantized is a matrix of weights. Weight (n, k) is (q − zero)·scale, where q is an unsigned number of so many bits in words,
// which is [n, ⌈k/(Run·16/bits)⌉·Run]. Run words hold 16/bits runs of weights, the first in the lowest bits.
// scales and zeros are [⌈k/group⌉, n]. Without zeros, the zero is half of the range.
type quantized[W tl.Float] struct {
	words          tl.Tensor[uint16]
	scales, zeros  tl.Tensor[W]
	bits, group    tl.Const
	hasZeros, once tl.Flag
}

// unpack returns tile (i, k) of the weights.
func unpack[T, W tl.Float](q quantized[W], i, k int32, bm, bk tl.Const) T {
	return unscaled[T](q, i, k, bm, bk) * T(ofGroups(q.scales, i, k, bm, bk, q.group))
}

// unscaled is unpack without the scales.
func unscaled[T, W tl.Float](q quantized[W], i, k int32, bm, bk tl.Const) T {
	runs := 16 / q.bits
	spread := func(x uint16) uint16 { return tl.Reshape(tl.Broadcast(x, bm, bk/Run/runs, runs, Run), bm, bk) }
	packed := tl.Reshape(streaming(q.words.Tiles(bm, bk/runs), q.once).Load(i, k), bm, -1, 1, Run)
	w := T(spread(packed) >> spread(uint16(q.bits*tl.Iota(2, 1, 1, runs, 1))) & (1<<q.bits - 1))
	if q.hasZeros {
		return w - T(ofGroups(q.zeros, i, k, bm, bk, q.group))
	}
	return w - T(int32(1)<<(q.bits-1))
}

// ofGroups returns the scale or the zero of each weight in tile (i, k).
func ofGroups[W tl.Float](x tl.Tensor[W], i, k int32, bm, bk, group tl.Const) W {
	spread := func(rows W) W {
		count := tl.Shape(rows)[0]
		return tl.Reshape(tl.Broadcast(tl.ExpandDims(tl.Trans(rows), 2), bm, count, bk/count), bm, bk)
	}
	switch {
	case group%bk == 0: // a second row lets the load run ahead with the weights
		return spread(tl.Slice(x.Tiles(2, bm).Shift(k/(group/bk), 0).Load(0, i), 0, 0, 1))
	case bk%group == 0:
		return spread(x.Tiles(bk/group, bm).Load(k, i))
	}
	return spread(x.Load((k*(bk/Run)+tl.Rows(bk/Run))/(group/Run), i*bm+tl.Cols(bm)))
}

// storeTurned stores activation(sumᵀ + bias) as tile (i, j) of c.
func storeTurned[C, D tl.Float](c tl.Tensor[C], bias tl.Tensor[D], biasForm, activation tl.Const, sum float32, i, j int32) {
	x := tl.Trans(sum)
	rows, cols := tl.Shape(x)[0], tl.Shape(x)[1]
	if biasForm&Present != 0 {
		x += float32(loadBroadcast(bias, biasForm, i, j, rows, cols))
	}
	c.Tiles(rows, cols).Store(C(activate(x, activation)), i, j)
}

// QuantizedMatMul sets c = activation(a·wᵀ + bias), for [quantized] weights, which with once only one program reads.
//
// It multiplies w·aᵀ, since tensor cores take only their left operand from registers. bm counts rows of w.
func QuantizedMatMul[C, T, W, D tl.Float](
	c tl.Tensor[C], a tl.Tensor[T], words tl.Tensor[uint16], scales, zeros tl.Tensor[W], bias tl.Tensor[D],
	bits, group, biasForm, activation tl.Const, hasZeros, once tl.Flag,
	partials tl.Tensor[float32], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	q := quantized[W]{words, scales, zeros, bits, group, hasZeros, once}
	p := template.Product{Batches: 1, M: c.Dim(1), N: c.Dim(0), K: a.Dim(1), BM: bm, BN: bn, BK: bk}
	split := template.Split[float32]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, func(t template.Tile, k int32, sum float32) float32 {
		return template.Dot(unpack[T](q, t.Row, k, bm, bk), tl.Trans(a.Tiles(bn, bk).Load(t.Col, k)), sum, false)
	}, func(t template.Tile, sum float32) { storeTurned(c, bias, biasForm, activation, sum, t.Col, t.Row) })
}

// Line is how many terms of a row [QuantizedVectors] takes as one.
const Line = 64

// QuantizedVectors is [QuantizedMatMul] for at most bn rows of a, which is [k/Line, rows, Line]. A program takes bm rows of w.
// Its warps share the terms of each step in so many ways, so that even a small matrix fills the device with no second launch.
func QuantizedVectors[C, T, W, D tl.Float](
	c tl.Tensor[C], a tl.Tensor[T], words tl.Tensor[uint16], scales, zeros tl.Tensor[W], bias tl.Tensor[D],
	bits, group, biasForm, activation tl.Const, hasZeros tl.Flag, ways, bm, bn, bk tl.Const,
) {
	q, i := quantized[W]{words, scales, zeros, bits, group, hasZeros, true}, tl.ProgramID(0)
	lines, sum := a.Tiles(bk/Line, bn, Line), tl.Zeros[float32](ways, bm, bn)
	for k := range lines.Count(0) {
		left := func(w T) T { return tl.Permute(tl.Reshape(w, bm, ways, bk/ways), 1, 0, 2) }
		right := tl.Reshape(tl.Permute(lines.Load(k, 0, 0), 0, 2, 1), ways, bk/ways, bn)
		if bk/ways == group { // sums are fewer than weights
			products := template.Dot(left(unscaled[T](q, i, k, bm, bk)), right, float32(0), false)
			sum += products * tl.ExpandDims(float32(scales.Tiles(ways, bm).Load(k, i)), 2)
		} else {
			sum = template.Dot(left(unpack[T](q, i, k, bm, bk)), right, sum, false)
		}
	}
	storeTurned(c, bias, biasForm, activation, tl.Reshape(tl.ReduceSum(sum, 0), bm, bn), 0, i)
}
