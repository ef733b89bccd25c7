package tilegotest_test

import (
	"fmt"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

// t stands for the parameter of a test function.
var t *testing.T

// With no wanted values, each device must agree with the interpreter.
func ExampleCheck() {
	softmax := tilegotest.Kernel(t, kernels.Source(), "Softmax")
	out, in := tilegotest.Zeros[float32](3, 50).Within(1e-5), tilegotest.Random[float32](1, 3, 50)
	tilegotest.Check(t, softmax, tilego.Grid{3}, out, in, 64)
}

// Here plain Go is the judge of every device, and in must stay as it is.
func ExampleArray_Want() {
	in := tilegotest.Random[float32](1, 100)
	doubled := in.Float64s()
	for i := range doubled {
		doubled[i] *= 2
	}
	add := tilegotest.Kernel(t, kernels.Source(), "Add")
	tilegotest.Check(t, add, tilego.Grid{2}, tilegotest.Zeros[float32](100).Want(doubled), in, in, 64)
}

// An array holds its elements as a device will, so a reference function works on the rounded values.
func ExampleArray_Float64s() {
	x := tilegotest.Values(tilego.Convert[tilego.BF16]([]float64{1, 3.14159}))
	fmt.Println(x.Float64s())
	// Output: [1 3.140625]
}
