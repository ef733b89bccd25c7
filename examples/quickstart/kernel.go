package main

import "github.com/tilego/tilego/tl"

// Softmax normalises each row of in.
func Softmax[T tl.Float](out, in tl.Tensor[T], width tl.Const) {
	tl.Assert(in.Dim(1) <= width, "a row has %d columns, but width is %d", in.Dim(1), width)
	tl.AssertShape("out", out, in.Dim64(0), in.Dim64(1))
	tl.AssertGrid(in.Dim64(0))
	tl.AssertApartOrSame(out, in)

	row := tl.ProgramID(0)
	x := float32(in.Tiles(1, width).Pad(-tl.Inf[T]()).Load(row, 0))
	e := tl.Exp(x - tl.ReduceMax(x, 1))
	out.Tiles(1, width).Store(T(e/tl.ReduceSum(e, 1)), row, 0)
}
