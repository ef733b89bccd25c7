package tl_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/tilego/tilego"
)

// matrix is the rows of a tensor that an example passes. A []float32 is a vector.
type matrix [][]float32

// run launches an example's kernel on the CPU, and prints its first argument.
func run(name string, grid tilego.Grid, args ...any) {
	dev := must(tilego.Open("cpu"))
	defer dev.Close()
	for i, arg := range args {
		switch arg := arg.(type) {
		case []float32:
			args[i] = must(tilego.FromSlice(dev, arg))
		case matrix:
			args[i] = must(tilego.FromSlice(dev, slices.Concat(arg...), len(arg), len(arg[0])))
		}
	}
	out := args[0].(*tilego.Tensor[float32])
	elements := make([]float32, out.Len())
	err := must(must(tilego.Load(sources)).Kernel(name)).Launch(dev.Stream(), grid, args...)
	if err == nil {
		err = out.Read(context.Background(), dev.Stream(), elements)
	}
	fmt.Println(must(elements, err))
}
