package tl_test

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tl"
)

// affine is the function h ↦ scale·h + offset.
type affine struct{ scale, offset float32 }

// Smooth replaces x by h, where h[t] = decay·h[t−1] + x[t].
func Smooth(x tl.Tensor[float32], decay float32, length tl.Const) {
	tl.Assert(x.Dim(0) <= length && tl.NumPrograms(0) == 1, "one program must hold all of x")
	composed := tl.Scan(affine{decay, x.Tiles(length).Load(0)}, func(first, next affine) affine {
		return affine{first.scale * next.scale, first.offset*next.scale + next.offset}
	}, 0)
	x.Tiles(length).Store(composed.offset, 0)
}

func ExampleScan() {
	run("Smooth", tilego.Grid{1}, []float32{8, 0, 0, 3}, 0.5, 4)
	// Output: [8 4 2 4]
}
