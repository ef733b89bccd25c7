package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// BatchedMatMul sets c = activation(a·b + bias), for tensors with two batch axes, of which those of size 1 repeat.
// Sums are in S, and what follows them in the type of scale, which multiplies them if scaled is set.
//
// scaleA and scaleB multiply blocks of a and b. Their forms say along which axes they vary, and a block has blockM rows,
// blockN columns, and bk terms. onceA and onceB say that few tiles of c need each tile of the operand, and at one time.
func BatchedMatMul[C, A, B, D, S, E tl.Number](
	c tl.Tensor[C], a tl.Tensor[A], b tl.Tensor[B], bias tl.Tensor[D], scaleA, scaleB tl.Tensor[float32], scale E,
	biasForm, formA, formB, blockM, blockN, activation tl.Const, scaled, fast, onceA, onceB tl.Flag,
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
		x := streaming(at(a, i, j).Tiles(bm, bk), onceA).Load(t.Row, k)
		y := streaming(at(b, i, j).Tiles(bk, bn), onceB).Load(k, t.Col)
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
