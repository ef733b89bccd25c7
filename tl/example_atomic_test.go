package tl_test

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tl"
)

// Total adds all of x to sum[0].
func Total(sum, x tl.Tensor[float32], block tl.Const) {
	tiles := x.Tiles(block)
	for i := tl.ProgramID(0); i < tiles.Count(0); i += tl.NumPrograms(0) {
		tl.AtomicAdd(sum.Elem(0), tl.ReduceSum(tiles.Load(i)), tl.Relaxed)
	}
}

func ExampleAtomicAdd() {
	run("Total", tilego.Grid{2}, []float32{0}, []float32{1, 2, 3, 4, 5, 6, 7}, 2)
	// Output: [28]
}
