package tl_test

import (
	"context"
	"embed"
	"fmt"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tl"
)

// Add sets out = x + y. Each program does one tile.
func Add[T tl.Number](out, x, y tl.Tensor[T], block tl.Const) {
	i, n := tl.ProgramID(0), out.Dim(0)
	tl.Assert(x.Dim(0) == n && y.Dim(0) == n, "the lengths differ")
	tl.Assert(tl.NumPrograms(0) >= tl.CDiv(n, block), "the grid is too small")
	tl.AssertApartOrSame(out, x, y)
	out.Tiles(block).Store(x.Tiles(block).Load(i)+y.Tiles(block).Load(i), i)
}

//go:embed example*.go
var sources embed.FS

// The host embeds the kernel's source, and tilego compiles it at the first launch. The other examples show only their
// kernels, and run them in the same way.
func Example() {
	dev := must(tilego.Open("cpu"))
	defer dev.Close()
	add := must(must(tilego.Load(sources)).Kernel("Add"))

	x, y := must(tilego.FromSlice(dev, []int32{1, 2, 3})), must(tilego.FromSlice(dev, []int32{10, 20, 30}))
	if err := add.Launch(dev.Stream(), tilego.Grid{2}, x, x, y, 2); err != nil {
		panic(err)
	}
	sums := make([]int32, 3)
	if err := x.Read(context.Background(), dev.Stream(), sums); err != nil {
		panic(err)
	}
	fmt.Println(sums)
	// Output: [11 22 33]
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
