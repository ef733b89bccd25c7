package main

import "github.com/tilego/tilego/tl"

// Softmax normalises each row of in, which has at most width columns.
func Softmax[T tl.Float](out, in tl.Tensor[T], width tl.Const) {
	row := tl.ProgramID(0)
	x := float32(in.Tiles(1, width).Pad(-tl.Inf[T]()).Load(row, 0))
	e := tl.Exp(x - tl.ReduceMax(x, 1))
	out.Tiles(1, width).Store(T(e/tl.ReduceSum(e, 1)), row, 0)
}
