package kernels

import "github.com/tilego/tilego/tl"

// Softmax normalises each row of in, which has at most width columns. Its grid is {in.Dim(0)}.
func Softmax[T tl.Float](out, in tl.Tensor[T], width tl.Const) {
	assertWholeRows(out, in, 1, width)
	row := tl.ProgramID(0)
	x := float32(in.Tiles(1, width).Pad(-tl.Inf[T]()).Load(row, 0))
	e := tl.Exp(x - tl.ReduceMax(x, 1))
	out.Tiles(1, width).Store(T(e/tl.ReduceSum(e, 1)), row, 0)
}

// SoftmaxRows is Softmax with several rows a program, which suits short rows. Its grid is {⌈in.Dim(0)/rows⌉}.
func SoftmaxRows[T tl.Float](out, in tl.Tensor[T], rows, width tl.Const) {
	assertWholeRows(out, in, rows, width)
	i := tl.ProgramID(0)
	x := float32(in.Tiles(rows, width).Pad(-tl.Inf[T]()).Load(i, 0))
	e := tl.Exp(x - tl.ReduceMax(x, 1))
	out.Tiles(rows, width).Store(T(e*(1/tl.ReduceSum(e, 1))), i, 0)
}

// SoftmaxLong is Softmax for rows of any length, which it reads twice, a block at a time. Its grid is {in.Dim(0)}.
func SoftmaxLong[T tl.Float](out, in tl.Tensor[T], block tl.Const) {
	tl.AssertShape("out", out, in.Dim64(0), in.Dim64(1))
	tl.AssertGrid(in.Dim64(0))

	row := tl.ProgramID(0)
	tiles := in.At(row).Tiles(block).Pad(-tl.Inf[T]())
	top, sum := tl.MinFinite[float32](), float32(0) // finite, so that a block of −∞ gives no NaN
	for j := range tiles.Count(0) {
		x := float32(tiles.Load(j))
		next := max(top, tl.ReduceMax(x))
		top, sum = next, sum*tl.Exp(top-next)+tl.ReduceSum(tl.Exp(x-next))
	}
	for j := range tiles.Count(0) {
		out.At(row).Tiles(block).Store(T(tl.Exp(float32(tiles.Load(j))-top)*(1/sum)), j)
	}
}
