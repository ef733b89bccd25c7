// Triton launches a kernel that was written in Python, in swiglu.py, and recorded as a launch file.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"

	"github.com/tilego/tilego"
)

//go:embed swiglu-0000.zip
var files embed.FS

// block is the value that the kernel's constexpr had when it was recorded.
const block = 256

func main() {
	dev := must(tilego.Open(""))
	defer dev.Close()
	swiglu := must(must(tilego.Load(files)).Kernel("swiglu"))

	const n = 3
	gate := must(tilego.FromSlice(dev, []float32{-1, 0, 2}))
	up := must(tilego.FromSlice(dev, []float32{10, 10, 10}))
	out := must(tilego.Zeros[float32](dev, n))
	check(swiglu.Launch(dev.Stream(), tilego.Grid{(n + block - 1) / block}, out, gate, up, n))

	result := make([]float32, n)
	check(out.Read(context.Background(), dev.Stream(), result))
	fmt.Printf("%.3f\n", result)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
