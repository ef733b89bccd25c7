// Kmeans finds the centres of clusters of points by Lloyd's algorithm, which stays on the device throughout.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"

	"github.com/tilego/tilego"
)

//go:embed kernel.go
var files embed.FS

const n, k, d, block, rounds = 100_000, 5, 3, 256, 20

func main() {
	dev := must(tilego.Open(""))
	defer dev.Close()
	program := must(tilego.Load(files))

	data := make([]float32, n*d)
	for i := range data {
		data[i] = float32(10*(i/d%k)) + float32(rand.NormFloat64()) // around (0, 0, 0), (10, 10, 10), …
	}
	points, centres := must(tilego.FromSlice(dev, data, n, d)), must(tilego.FromSlice(dev, data[:k*d], k, d))
	labels, counts, sums := must(tilego.Zeros[int32](dev, n)), must(tilego.Zeros[int32](dev, k)), must(tilego.Zeros[float32](dev, k, d))

	assign := must(must(program.Kernel("Assign")).Bind(tilego.Grid{(n + block - 1) / block}, labels, counts, sums, points, centres, k, d, block))
	update := must(must(program.Kernel("Update")).Bind(tilego.Grid{k}, centres, counts, sums, d))
	for range rounds {
		check(assign.Launch(dev.Stream()))
		check(update.Launch(dev.Stream()))
	}

	found := make([]float32, k*d)
	check(centres.Read(context.Background(), dev.Stream(), found))
	for centre := range slices.Chunk(found, d) {
		fmt.Printf("%6.2f\n", centre)
	}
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
