package kernels

import "github.com/tilego/tilego/tl"

// LayerNorm gives each row of in, which has at most width columns, a mean of 0 and a variance of 1, and then multiplies
// it by the vector weight and adds the vector bias. Its grid is {⌈in.Dim(0)/rows⌉}.
func LayerNorm[T tl.Float](out, in, weight, bias tl.Tensor[T], epsilon float32, rows, width tl.Const) {
	assertWholeRows(out, in, width)
	tl.AssertGrid(tileCount(in.Dim64(0), rows))
	tl.AssertShape("weight", weight, in.Dim64(1))
	tl.AssertShape("bias", bias, in.Dim64(1))
	tl.AssertApart(out, weight, bias)

	i, n := tl.ProgramID(0), in.Dim(1)
	x := float32(in.Tiles(rows, width).Load(i, 0))
	centred := tl.Where(tl.Cols(width) < n, x-tl.ReduceSum(x, 1)/float32(n), 0)
	y := centred * tl.Rsqrt(tl.ReduceSum(centred*centred, 1)/float32(n)+epsilon)

	w, b := tl.ExpandDims(weight.Tiles(width).Load(0), 0), tl.ExpandDims(bias.Tiles(width).Load(0), 0)
	out.Tiles(rows, width).Store(T(y*float32(w)+float32(b)), i, 0)
}

// CumSum sets each row of out to the running sums of that of in, which has at most width columns.
// Its grid is {⌈in.Dim(0)/rows⌉}.
func CumSum[T tl.Number](out, in tl.Tensor[T], rows, width tl.Const) {
	assertWholeRows(out, in, width)
	tl.AssertGrid(tileCount(in.Dim64(0), rows))
	i := tl.ProgramID(0)
	out.Tiles(rows, width).Store(tl.CumSum(in.Tiles(rows, width).Load(i, 0), 1), i, 0)
}
