package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// BatchedMatMul sets c = activation(a·b + bias), for tensors with two batch axes, of which those of size 1 repeat.
// Sums are in S, and what follows them in the type of scale, which multiplies them if scaled is set.
//
// scaleA and scaleB multiply blocks of a and b. Their forms say along which axes they vary, and a block has blockM rows,
// blockN columns, and bk terms.
func BatchedMatMul[C, A, B, D, S, E tl.Number](
	c tl.Tensor[C], a tl.Tensor[A], b tl.Tensor[B], bias tl.Tensor[D], scaleA, scaleB tl.Tensor[float32], scale E,
	biasForm, formA, formB, blockM, blockN, activation tl.Const, scaled, fast tl.Flag,
	partials tl.Tensor[S], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	p := template.Product{Batches: c.Dim(0) * c.Dim(1), M: c.Dim(2), N: c.Dim(3), K: a.Dim(3), BM: bm, BN: bn, BK: bk}
	inner := max(c.Dim(1), 1)
	scales := func(t template.Tile, k int32) float32 {
		i, j := t.Batch/inner, t.Batch%inner
		rows := blockScales(at(scaleA, i, j).Permute(1, 0), formA&Present != 0, formA&HasRows != 0, k, t.Row, t.Rows, blockM)
		return tl.Trans(rows) * blockScales(at(scaleB, i, j), formB&Present != 0, formB&HasCols != 0, k, t.Col, t.Cols, blockN)
	}
	scalesSteps := formA&HasCols != 0 || formB&HasRows != 0

	step := func(t template.Tile, k int32, sum S) S {
		i, j := t.Batch/inner, t.Batch%inner
		x, y := at(a, i, j).Tiles(bm, bk).Load(t.Row, k), at(b, i, j).Tiles(bk, bn).Load(k, t.Col)
		switch bytes := tl.BitSize[A]() == 8 && tl.BitSize[B]() == 8; {
		case scalesSteps && tl.SameType[A, int8]() && tl.SameType[B, int8]():
			return sum + S(template.Dot(x, y, int32(0), false))*S(scales(t, k))
		case scalesSteps: // a step is short enough for the few bits with which tensor cores sum 8-bit floats
			return sum + template.Dot(x, y, S(0), fast || bytes)*S(scales(t, k))
		case bytes && formA|formB != 0 && !fast && tl.SameType[S, float32]():
			return sum + template.Dot(x, y, S(0), true)
		}
		return template.Dot(x, y, sum, fast)
	}
	split := template.Split[S]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum S) {
		i, j, x := t.Batch/inner, t.Batch%inner, E(sum)
		if scaled {
			x *= scale
		}
		if !scalesSteps && (formA|formB)&Present != 0 {
			x *= E(scales(t, 0))
		}
		if biasForm&Present != 0 {
			x += E(loadBroadcast(at(bias, i, j), biasForm, t.Row, t.Col, t.Rows, t.Cols))
		}
		c.At(i, j).Tiles(t.Rows, t.Cols).Store(C(activate(x, activation)), t.Row, t.Col)
	})
}

// blockScales returns the scales of step k for tile j of so many columns, as a row. Each scale is for a block of columns.
func blockScales(scales tl.Tensor[float32], present, varies tl.Flag, k, j int32, cols, block tl.Const) float32 {
	k = min(k, scales.Dim(0)-1)
	switch {
	case !present:
		return tl.Full[float32](1, 1, 1)
	case !varies:
		return tl.Full(scales.Load(k, 0), 1, 1)
	case block == 1:
		return scales.Tiles(1, cols).Load(k, j)
	case block%cols == 0:
		return tl.Full(scales.Load(k, j/(block/cols)), 1, 1)
	}
	return scales.Load(k, (j*cols+tl.Cols(cols))/block)
}

// GroupTiles lists the tiles of bm rows for [GroupedMatMul]. Group g ends at row ends[g]. Row t+1 of table gets the group,
// the first row and the end of tile t, and row 0 the number of tiles. The grid is {⌈most tiles/block⌉}.
func GroupTiles(table, ends tl.Tensor[int32], rows int32, bm, groups, block tl.Const) {
	g := tl.Cols(groups)
	start, end := ends.Load(g-1), ends.Load(g)
	inside := g < ends.Dim(0)
	tl.Assert(!inside || start <= end && end <= rows, "group %d has the rows from %d up to %d, of %d", g, start, end, rows)
	count := tl.Where(inside, tl.CDiv(end-start, bm), 0)
	after := tl.CumSum(count, 1)

	t := tl.ProgramID(0)*block + tl.Rows(block)
	pick := func(x int32) int32 { return tl.ReduceSum(tl.Where(after-count <= t && t < after, x, 0), 1) }
	table.Store(pick(g), t+1, 0)
	table.Store(pick(start+(t-after+count)*bm), t+1, 1)
	table.Store(pick(end), t+1, 2)
	if tl.ProgramID(0) == 0 {
		table.Store(tl.ReduceSum(count), 0, 0)
	}
}

// GroupedMatMul multiplies each group of a's rows by its own matrix of b, which is [groups, k, n]. S is the type of the sums.
func GroupedMatMul[C, A, B, S tl.Number](c tl.Tensor[C], a tl.Tensor[A], b tl.Tensor[B], table tl.Tensor[int32], _ S, bm, bn, bk tl.Const) {
	p := template.Product{Batches: 1, M: table.Load(0, 0) * bm, N: c.Dim(1), K: a.Dim(1), BM: bm, BN: bn, BK: bk}
	template.Accumulate(p, func(t template.Tile, k int32, sum S) S {
		group, start := table.Load(t.Row+1, 0), table.Load(t.Row+1, 1)
		return template.Dot(a.Tiles(bm, bk).Shift(start, 0).Load(0, k), b.At(group).Tiles(bk, bn).Load(k, t.Col), sum, false)
	}, func(t template.Tile, sum S) {
		start, end := table.Load(t.Row+1, 1), table.Load(t.Row+1, 2)
		c.Slice(0, int64(start), int64(end)).Tiles(bm, bn).Store(C(sum), 0, t.Col)
	})
}

// Run is how many quantised weights lie in the same bits of neighbouring words.
const Run = 32

// QuantizedMatMul sets c = activation(a·wᵀ + bias). Weight (n, k) is (q − zero)·scale, where q is an unsigned number of so many
// bits in words, which is [n, ⌈k/(Run·16/bits)⌉·Run]. Run words hold 16/bits runs of weights, the first in the lowest bits.
// scales and zeros are [⌈k/group⌉, n]. Without zeros, the zero is half of the range.
//
// It multiplies w·aᵀ, since tensor cores take only their left operand from registers. bm counts rows of w.
func QuantizedMatMul[C, T, W, D tl.Float](
	c tl.Tensor[C], a tl.Tensor[T], words tl.Tensor[uint16], scales, zeros tl.Tensor[W], bias tl.Tensor[D],
	bits, group, biasForm, activation tl.Const, hasZeros tl.Flag,
	partials tl.Tensor[float32], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	p := template.Product{Batches: 1, M: c.Dim(1), N: c.Dim(0), K: a.Dim(1), BM: bm, BN: bn, BK: bk}
	step := func(t template.Tile, k int32, sum float32) float32 {
		runs := 16 / bits
		spread := func(x uint16) uint16 { return tl.Reshape(tl.Broadcast(x, bm, bk/Run/runs, runs, Run), bm, bk) }
		packed := tl.Reshape(words.Tiles(bm, bk/runs).Load(t.Row, k), bm, -1, 1, Run)
		w := T(spread(packed) >> spread(uint16(bits*tl.Iota(2, 1, 1, runs, 1))) & (1<<bits - 1))
		if hasZeros {
			w -= T(ofGroups(zeros, t.Row, k, bm, bk, group))
		} else {
			w -= T(int32(1) << (bits - 1))
		}
		w *= T(ofGroups(scales, t.Row, k, bm, bk, group))
		return template.Dot(w, tl.Trans(a.Tiles(bn, bk).Load(t.Col, k)), sum, false)
	}
	split := template.Split[float32]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum float32) {
		x := tl.Trans(sum)
		if biasForm&Present != 0 {
			x += float32(loadBroadcast(bias, biasForm, t.Col, t.Row, t.Cols, t.Rows))
		}
		c.Tiles(t.Cols, t.Rows).Store(C(activate(x, activation)), t.Col, t.Row)
	})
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
