package kernels

import "github.com/tilego/tilego/tl"

// tileCount returns how many tiles of the given size cover a length.
func tileCount(length int64, size tl.Const) int64 { return (length + int64(size) - 1) / int64(size) }

// assertWholeRows asserts what a kernel assumes whose programs take whole rows of in, and store them in out.
func assertWholeRows[T tl.Element](out, in tl.Tensor[T], width tl.Const) {
	tl.Assert(in.Dim64(1) <= int64(width), "in has rows of %d elements, but width is %d", in.Dim64(1), width)
	tl.AssertShape("out", out, in.Dim64(0), in.Dim64(1))
	tl.AssertApartOrSame(out, in)
}
