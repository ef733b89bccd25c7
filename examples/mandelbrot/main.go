// Mandelbrot draws the Mandelbrot set, with a kernel whose programs stop early.
//
//	go run ./examples/mandelbrot > mandelbrot.png
package main

import (
	"context"
	"embed"
	"image"
	"image/png"
	"log"
	"math"
	"os"

	"github.com/tilego/tilego"
)

//go:embed kernel.go
var files embed.FS

const width, height, limit, tile = 1200, 960, 500, 16

func main() {
	dev := must(tilego.Open(""))
	defer dev.Close()
	kernel := must(must(tilego.Load(files)).Kernel("Mandelbrot"))
	steps := must(tilego.Zeros[int32](dev, height, width))
	grid := tilego.Grid{(width + tile - 1) / tile, (height + tile - 1) / tile}
	check(kernel.Launch(dev.Stream(), grid, steps, -2.2, 1.2, 3.0/width, limit, tile, tile))

	counts := make([]int32, height*width)
	check(steps.Read(context.Background(), dev.Stream(), counts))
	picture := image.NewGray(image.Rect(0, 0, width, height))
	for i, n := range counts {
		picture.Pix[i] = uint8(255 * math.Log1p(float64(n%limit)) / math.Log(limit))
	}
	check(png.Encode(os.Stdout, picture))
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
