// Nbody lets a cloud of bodies collapse under its own gravity, and prints how it shrinks.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tilego/tilego"
)

//go:embed kernel.go
var files embed.FS

const bodies, block, dt, softening = 4096, 128, 0.05, 0.01

func main() {
	dev := must(tilego.Open(""))
	defer dev.Close()
	step := must(must(tilego.Load(files)).Kernel("Step"))

	cloud := make([]float32, 3*bodies)
	for i := range cloud {
		cloud[i] = float32(rand.NormFloat64())
	}
	position, next := must(tilego.FromSlice(dev, cloud, 3, bodies)), must(tilego.Zeros[float32](dev, 3, bodies))
	velocity := must(tilego.Zeros[float32](dev, 3, bodies))
	mass := must(tilego.FromSlice(dev, slices.Repeat([]float32{1.0 / bodies}, bodies)))

	grid := tilego.Grid{(bodies + block - 1) / block}
	for n := 1; n <= 50; n++ {
		check(step.Launch(dev.Stream(), grid, next, position, velocity, mass, dt, softening, block, 8))
		position, next = next, position
		if n%10 == 0 {
			check(position.Read(context.Background(), dev.Stream(), cloud))
			fmt.Printf("time %.1f: radius %.3f\n", float64(n)*dt, radius(cloud))
		}
	}
}

func radius(cloud []float32) float64 {
	squares := 0.0
	for _, x := range cloud {
		squares += float64(x * x)
	}
	return math.Sqrt(squares / bodies)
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
