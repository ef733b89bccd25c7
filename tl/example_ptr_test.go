package tl_test

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tl"
)

// Scale multiplies the first n numbers at p.
func Scale(p tl.Ptr[float32], n int32, factor float32, block tl.Const) {
	tl.Assert(tl.NumPrograms(0) >= tl.CDiv(n, block), "the grid is too small")
	i := tl.ProgramID(0)*block + tl.Arange(block)
	elements := p.Add(i).Mask(i < n)
	elements.Store(elements.Load() * factor)
}

func ExamplePtr() {
	run("Scale", tilego.Grid{2}, []float32{1, 2, 3, 4}, 3, 10, 2)
	// Output: [10 20 30 4]
}
