package tilego_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
)

func Example() {
	dev, err := tilego.Open("")
	if err != nil {
		log.Fatal(err)
	}
	defer dev.Close()
	program := must(tilego.Load(kernels.Source()))
	add := must(program.Kernel("Add"))

	x := must(tilego.FromSlice(dev, []float32{1, 2, 3}))
	y := must(tilego.FromSlice(dev, []float32{10, 20, 30}))
	const block = 2
	if err := add.Launch(dev.Stream(), tilego.Grid{(x.Len() + block - 1) / block}, x, x, y, block); err != nil {
		log.Fatal(err)
	}

	sums := make([]float32, x.Len())
	if err := x.Read(context.Background(), dev.Stream(), sums); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sums)
	// Output: [11 22 33]
}

// A graph is captured once and launched many times.
func ExampleDevice_Capture() {
	dev := must(tilego.Open(""))
	defer dev.Close()
	add := must(must(tilego.Load(kernels.Source())).Kernel("Add"))
	a, b := must(tilego.FromSlice(dev, []int32{0})), must(tilego.FromSlice(dev, []int32{1}))

	fibonacci := must(dev.Capture(func(s *tilego.Stream) error {
		return errors.Join(add.Launch(s, tilego.Grid{1}, a, a, b, 1), add.Launch(s, tilego.Grid{1}, b, a, b, 1))
	}))
	for range 5 {
		if err := fibonacci.Launch(dev.Stream()); err != nil {
			log.Fatal(err)
		}
	}

	tenth := make([]int32, 1)
	fmt.Println(a.Read(context.Background(), dev.Stream(), tenth), tenth)
	// Output: <nil> [55]
}

// Views share their tensor's memory, and kernels take them like any tensor.
func ExampleTensor_Permute() {
	dev := must(tilego.Open(""))
	defer dev.Close()
	matrix := must(tilego.FromSlice(dev, []int32{1, 2, 3, 4, 5, 6}, 2, 3))
	column := must(must(matrix.Permute(1, 0)).At(2))

	elements := make([]int32, column.Len())
	fmt.Println(column.Read(context.Background(), dev.Stream(), elements), elements, column.Strides())
	// Output: <nil> [3 6] [3]
}

// A stray access is an error, and the device stays usable.
func ExampleAssertionError() {
	const source = `package k

import "github.com/tilego/tilego/tl"

func Clear(p tl.Ptr[float32]) { p.Add(tl.ProgramID(0)).Store(0) }`
	dev := must(tilego.Open(""))
	defer dev.Close()
	kernel := must(must(tilego.Load(fstest.MapFS{"clear.go": {Data: []byte(source)}})).Kernel("Clear"))

	err := kernel.Launch(dev.Stream(), tilego.Grid{4}, must(tilego.Zeros[float32](dev, 3)))
	if failed, ok := errors.AsType[*tilego.AssertionError](errors.Join(err, dev.Stream().Wait(context.Background()))); ok {
		fmt.Println(failed.File, failed.Line, failed.Program)
	}
	// Output: clear.go 5 [3 0 0]
}

func ExampleDevices() {
	for _, info := range tilego.Devices() {
		if info.Name == "interp" && info.Missing == nil {
			fmt.Println(info.Model)
		}
	}
	// Output: the reference interpreter
}
