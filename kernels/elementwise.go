package kernels

import "github.com/tilego/tilego/tl"

// Add sets out = x + y for vectors. Its grid is {⌈n/block⌉}.
func Add[T tl.Number](out, x, y tl.Tensor[T], block tl.Const) {
	tl.AssertShape("y", y, x.Dim64(0))
	tl.AssertShape("out", out, x.Dim64(0))
	tl.AssertGrid(tileCount(x.Dim64(0), block))
	tl.AssertApartOrSame(out, x, y)

	i := tl.ProgramID(0)
	out.Tiles(block).Store(x.Tiles(block).Load(i)+y.Tiles(block).Load(i), i)
}

// SwiGLU sets out = gate·sigmoid(gate)·up for matrices. Its grid is {⌈out.Dim(0)/rows⌉, ⌈out.Dim(1)/cols⌉}.
func SwiGLU[T tl.Float](out, gate, up tl.Tensor[T], rows, cols tl.Const) {
	tl.AssertShape("up", up, gate.Dim64(0), gate.Dim64(1))
	tl.AssertShape("out", out, gate.Dim64(0), gate.Dim64(1))
	tl.AssertGrid(tileCount(gate.Dim64(0), rows), tileCount(gate.Dim64(1), cols))
	tl.AssertApartOrSame(out, gate, up)

	i, j := tl.ProgramID(0), tl.ProgramID(1)
	g, u := float32(gate.Tiles(rows, cols).Load(i, j)), float32(up.Tiles(rows, cols).Load(i, j))
	out.Tiles(rows, cols).Store(T(g*u/(1+tl.Exp(-g))), i, j)
}
