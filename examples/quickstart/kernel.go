package main

import "github.com/tilego/tilego/tl"

// Softmax normalises each row of in.
func Softmax[T tl.Float](out, in tl.Tensor[T], width tl.Const) {
	rows, cols := in.Dim(0), in.Dim(1)
	tl.Assert(cols <= width, "a row has %d columns, but width is %d", cols, width)
	tl.Assert(out.Dim(0) == rows && out.Dim(1) == cols, "out and in differ in shape")
	tl.Assert(tl.NumPrograms(0) == rows, "the grid needs a program for each row")

	row := tl.ProgramID(0)
	x := float32(in.Tiles(1, width).Pad(-tl.Inf[T]()).Load(row, 0))
	e := tl.Exp(x - tl.ReduceMax(x, 1))
	out.Tiles(1, width).Store(T(e/tl.ReduceSum(e, 1)), row, 0)
}
