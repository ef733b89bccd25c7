package tl_test

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tl"
)

// MatMul sets c = a·b. Each program sums one tile of c.
func MatMul(c, a, b tl.Tensor[float32], size tl.Const) {
	out, left, right := c.Tiles(size, size), a.Tiles(size, size), b.Tiles(size, size)
	tl.Assert(a.Dim(0) == c.Dim(0) && a.Dim(1) == b.Dim(0) && b.Dim(1) == c.Dim(1), "the shapes differ")
	tl.Assert(tl.NumPrograms(0) >= out.Count(0) && tl.NumPrograms(1) >= out.Count(1), "the grid is too small")
	tl.AssertApart(c, a, b)
	i, j := tl.ProgramID(0), tl.ProgramID(1)
	acc := tl.Zeros[float32](size, size)
	for k := range left.Count(1) {
		acc = tl.Dot(left.Load(i, k), right.Load(k, j), acc)
	}
	out.Store(acc, i, j)
}

func ExampleDot() {
	run("MatMul", tilego.Grid{1, 1}, matrix{{0, 0}, {0, 0}}, matrix{{1, 2, 3}, {4, 5, 6}}, matrix{{1, 0}, {0, 1}, {1, 1}}, 16)
	// Output: [4 5 10 11]
}
