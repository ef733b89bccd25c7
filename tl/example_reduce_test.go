package tl_test

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tl"
)

// BelowMax subtracts from each row its greatest element.
func BelowMax(x tl.Tensor[float32], rows, width tl.Const) {
	tiles, i := x.Tiles(rows, width), tl.ProgramID(0)
	tl.Assert(x.Dim(1) <= width && tl.NumPrograms(0) >= tiles.Count(0), "the tiles do not cover x")
	v := tiles.Pad(-tl.Inf[float32]()).Load(i, 0) // a padding of zero could be the greatest
	tiles.Store(v-tl.ReduceMax(v, 1), i, 0)       // [rows, width] - [rows, 1]
}

func ExampleReduceMax() {
	run("BelowMax", tilego.Grid{1}, matrix{{1, 5, 2}, {-3, -1, -2}}, 2, 4)
	// Output: [-4 0 -3 -2 0 -1]
}
