package kernels

import "github.com/tilego/tilego/tl"

// Softmax normalises each row of in, which has at most width columns. The programs share out the rows, so any grid
// of one axis will do. {in.Dim(0)} is the usual one.
func Softmax[T tl.Float](out, in tl.Tensor[T], width tl.Const) {
	assertWholeRows(out, in, width)
	tl.AssertGrid(min(in.Dim64(0), 1))
	for row := tl.ProgramID(0); row < in.Dim(0); row += tl.NumPrograms(0) {
		x := loadLogits(in.Tiles(1, width), int64(tl.Cols(width)) < in.Dim64(1), row, 0)
		e := tl.Exp(x - tl.ReduceMax(x, 1))
		out.Tiles(1, width).Store(T(e/tl.ReduceSum(e, 1)), row, 0)
	}
}

// SoftmaxRows is Softmax with several rows a program, which suits short rows. Its grid is {⌈in.Dim(0)/rows⌉}.
func SoftmaxRows[T tl.Float](out, in tl.Tensor[T], rows, width tl.Const) {
	assertWholeRows(out, in, width)
	tl.AssertGrid(tileCount(in.Dim64(0), rows))
	i := tl.ProgramID(0)
	x := loadLogits(in.Tiles(rows, width), int64(tl.Cols(width)) < in.Dim64(1), i, 0)
	e := tl.Exp(x - tl.ReduceMax(x, 1))
	out.Tiles(rows, width).Store(T(e*(1/tl.ReduceSum(e, 1))), i, 0)
}

// SoftmaxLong is Softmax for rows of any length, which it reads twice, a block at a time. Its grid is {in.Dim(0)}.
func SoftmaxLong[T tl.Float](out, in tl.Tensor[T], block tl.Const) {
	tl.AssertShape("out", out, in.Dim64(0), in.Dim64(1))
	tl.AssertGrid(in.Dim64(0))
	tl.AssertApartOrSame(out, in)

	row := tl.ProgramID(0)
	blocks := in.At(row).Tiles(block).Count(0)
	top, sum := tl.MinFinite[float32](), float32(0) // finite, so that a block of −∞ gives no NaN
	for j := range blocks {
		x := blockOfLogits(in.At(row), block, j)
		next := max(top, tl.ReduceMax(x))
		top, sum = next, sum*tl.Exp(top-next)+tl.ReduceSum(tl.Exp(x-next))
	}
	for j := range blocks {
		out.At(row).Tiles(block).Store(T(tl.Exp(blockOfLogits(in.At(row), block, j)-top)*(1/sum)), j)
	}
}

// loadLogits loads a tile, with −∞ for the columns that are not inside their row.
func loadLogits[T tl.Float](tiles tl.Tiles[T], inside bool, index ...int32) float32 {
	if tl.SameType[T, tl.F8E4M3]() { // which has no infinity to pad with
		return tl.Where(inside, float32(tiles.Load(index...)), -tl.Inf[float32]())
	}
	return float32(tiles.Pad(-tl.Inf[T]()).Load(index...))
}

func blockOfLogits[T tl.Float](row tl.Tensor[T], block tl.Const, j int32) float32 {
	return loadLogits(row.Tiles(block), int64(j)*int64(block)+int64(tl.Arange(block)) < row.Dim64(0), j)
}
