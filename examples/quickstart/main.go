// Quickstart compiles a kernel, runs it on the best device present, checks the answer and prints its speed.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tilego/tilego"
)

//go:embed kernel.go
var files embed.FS

const rows, cols = 4096, 1000

func main() {
	ctx := context.Background()
	dev := must(tilego.Open(""))
	defer dev.Close()
	fmt.Printf("device %s: %s\n", dev.Info().Name, dev.Info().Model)

	data := make([]float32, rows*cols)
	for i := range data {
		data[i] = float32(rand.NormFloat64())
	}
	x := must(tilego.FromSlice(dev, data, rows, cols))
	y := must(tilego.Zeros[float32](dev, rows, cols))

	start := time.Now()
	softmax := must(must(tilego.Load(files)).Kernel("Softmax"))
	call := must(softmax.Bind(tilego.Grid{rows}, y, x, cols))
	fmt.Printf("compiled in %.1f ms\n", 1e3*time.Since(start).Seconds())

	s, result := dev.Stream(), make([]float32, rows*cols)
	check(call.Launch(s))
	check(y.Read(ctx, s, result))
	worst := worstError(data, result)
	if !(worst < 1e-5) {
		log.Fatalf("wrong answer: a relative error of %g", worst)
	}
	fmt.Printf("correct: within %.1g of plain Go\n", worst)

	const launches = 20
	start = time.Now()
	for range launches {
		check(call.Launch(s))
	}
	check(s.Wait(ctx))
	seconds := time.Since(start).Seconds() / launches
	fmt.Printf("softmax of %d×%d: %.3f ms, %.1f GB/s\n", rows, cols, 1e3*seconds, 2*4*rows*cols/seconds/1e9)
}

// worstError compares result with the softmax of data in float64.
func worstError(data, result []float32) (worst float64) {
	for row := range slices.Chunk(data, cols) {
		sum := 0.0
		for _, x := range row {
			sum += math.Exp(float64(x))
		}
		for i, x := range row {
			worst = max(worst, math.Abs(float64(result[i])*sum/math.Exp(float64(x))-1))
		}
		result = result[cols:]
	}
	return worst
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
