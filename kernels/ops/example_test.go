package ops_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A linear layer and a softmax, of which the second works in place.
func Example() {
	dev := must(tilego.Open("")) // the best GPU, or else the CPU
	defer dev.Close()
	x := must(tilego.FromSlice(dev, []float32{1, 2, 3, 4}, 2, 2))
	w := must(tilego.FromSlice(dev, []float32{1, 0, -1, 0, 1, 1}, 2, 3))
	y := must(tilego.Zeros[float32](dev, 2, 3))

	s := dev.Stream()
	check(ops.MatMul(s, y, x, w))
	check(ops.Softmax(s, y, y))

	result := make([]float32, y.Len())
	check(y.Read(context.Background(), s, result)) // waits for both
	fmt.Printf("%.2f\n", result)
	// Output: [0.21 0.58 0.21 0.26 0.71 0.04]
}

// Weights that are stored as [outputs, inputs] need only a transposed view, which is also the fastest form.
func ExampleMatMul() {
	dev := must(tilego.Open(""))
	defer dev.Close()
	x := must(tilego.FromSlice(dev, tilego.Convert[tilego.BF16]([]float32{1, 2}), 1, 2))
	w := must(tilego.FromSlice(dev, tilego.Convert[tilego.BF16]([]float32{1, 0, 0, 1, 10, 10}), 3, 2))
	y := must(tilego.Zeros[float32](dev, 1, 3))
	check(ops.MatMul(dev.Stream(), y, x, must(w.Permute(1, 0))))

	result := make([]float32, y.Len())
	check(y.Read(context.Background(), dev.Stream(), result))
	fmt.Println(result)
	// Output: [1 2 30]
}

// A transpose cannot work in place, and says so.
func ExampleTranspose() {
	dev := must(tilego.Open(""))
	defer dev.Close()
	x := must(tilego.Zeros[float32](dev, 4, 4))
	if refusal, ok := errors.AsType[*tilego.AssertionError](ops.Transpose(dev.Stream(), x, x)); ok {
		fmt.Println(refusal.Message)
	}
	// Output: out overlaps in
}
