package kernels

import "github.com/tilego/tilego/tl"

// These assertions depend only on a launch's arguments, so the launch checks them and they cost a kernel nothing.

// assertShape asserts that t has the given sizes.
func assertShape[T tl.Element](name string, t tl.Tensor[T], sizes ...int64) {
	for axis, want := range sizes {
		size := t.Dim64(tl.Const(axis))
		tl.Assert(size == want, "%s has size %d along axis %d, want %d", name, size, axis, want)
	}
}

// assertGrid asserts that the grid has at least the given number of programs along each axis, and no further axes.
// Programs beyond the tensors do nothing, but those along a further axis would repeat the work.
func assertGrid(least ...int64) {
	for axis := range tl.Unroll(3) {
		programs := int64(tl.NumPrograms(axis))
		if int(axis) < len(least) {
			tl.Assert(programs >= least[axis], "the grid has size %d along axis %d, want at least %d", programs, axis, least[axis])
		} else {
			tl.Assert(programs == 1, "the grid has size %d along axis %d, want 1", programs, axis)
		}
	}
}

// tileCount returns how many tiles of the given size cover an axis of t.
func tileCount[T tl.Element](t tl.Tensor[T], axis, size tl.Const) int64 {
	return tl.CDiv(t.Dim64(axis), int64(size))
}

// assertWholeRows asserts what a kernel assumes whose programs each take some whole rows of in, and store them in out.
func assertWholeRows[T tl.Element](out, in tl.Tensor[T], rows, width tl.Const) {
	tl.Assert(in.Dim64(1) <= int64(width), "in has rows of %d elements, but width is %d", in.Dim64(1), width)
	assertShape("out", out, in.Dim64(0), in.Dim64(1))
	assertGrid(tileCount(in, 0, rows))
}
