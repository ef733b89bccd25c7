package kernels

import "github.com/tilego/tilego/tl"

// RMSNorm divides each row of in, which has at most width columns, by its root mean square, and then multiplies it by
// the vector weight. Its grid is {⌈in.Dim(0)/rows⌉}.
func RMSNorm[T tl.Float](out, in, weight tl.Tensor[T], epsilon float32, rows, width tl.Const) {
	assertWholeRows(out, in, width)
	tl.AssertGrid(tileCount(in.Dim64(0), rows))
	tl.AssertShape("weight", weight, in.Dim64(1))
	tl.AssertApart(out, weight)

	i := tl.ProgramID(0)
	x := float32(in.Tiles(rows, width).Load(i, 0))
	scale := tl.Rsqrt(tl.ReduceSum(x*x, 1)/float32(in.Dim(1)) + epsilon)
	w := float32(tl.ExpandDims(weight.Tiles(width).Load(0), 0))
	out.Tiles(rows, width).Store(T(x*scale*w), i, 0)
}
