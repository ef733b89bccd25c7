package kernels

import "github.com/tilego/tilego/tl"

// Transpose sets the matrix out to the transpose of in. Its grid is {⌈in.Dim(1)/cols⌉, ⌈in.Dim(0)/rows⌉}.
func Transpose[T tl.Element](out, in tl.Tensor[T], rows, cols tl.Const) {
	tl.AssertShape("out", out, in.Dim64(1), in.Dim64(0))
	tl.AssertGrid(tileCount(in.Dim64(1), cols), tileCount(in.Dim64(0), rows))
	tl.AssertApart(out, in)

	i, j := tl.ProgramID(1), tl.ProgramID(0)
	out.Tiles(cols, rows).Store(tl.Trans(in.Tiles(rows, cols).Load(i, j)), j, i)
}
