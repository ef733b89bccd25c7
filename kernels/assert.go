package kernels

import "github.com/tilego/tilego/tl"

// tileCount returns how many tiles of the given size cover an axis of t.
func tileCount[T tl.Element](t tl.Tensor[T], axis, size tl.Const) int64 {
	return tl.CDiv(t.Dim64(axis), int64(size))
}

// assertWholeRows asserts what a kernel assumes whose programs each take some whole rows of in, and store them in out.
func assertWholeRows[T tl.Element](out, in tl.Tensor[T], rows, width tl.Const) {
	tl.Assert(in.Dim64(1) <= int64(width), "in has rows of %d elements, but width is %d", in.Dim64(1), width)
	tl.AssertShape("out", out, in.Dim64(0), in.Dim64(1))
	tl.AssertGrid(tileCount(in, 0, rows))
	tl.AssertApartOrSame(out, in)
}
