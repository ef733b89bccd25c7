package tilego_test

import (
	"context"
	"fmt"
	"log"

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
