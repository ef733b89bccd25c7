package main

import (
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

func TestAssign(t *testing.T) {
	const n, block = 150, 64
	points, centres := tilegotest.Random[float32](1, n, d), tilegotest.Random[float32](2, k, d)
	var labels []float64
	counts, sums := make([]float64, k), make([]float64, k*d)
	for point := range slices.Chunk(points.Float64s(), d) {
		distances := make([]float64, k)
		for at, c := range centres.Float64s() {
			distances[at/d] += math.Pow(point[at%d]-c, 2)
		}
		nearest := slices.Index(distances, slices.Min(distances))
		labels = append(labels, float64(nearest))
		counts[nearest]++
		for j, x := range point {
			sums[nearest*d+j] += x
		}
	}
	tilegotest.Check(t, tilegotest.Kernel(t, files, "Assign"), tilego.Grid{3},
		tilegotest.Zeros[int32](n).Want(labels), tilegotest.Zeros[int32](k).Want(counts), tilegotest.Zeros[float32](k, d).Want(sums).Within(1e-5),
		points, centres, k, d, block)
}

func TestUpdate(t *testing.T) {
	centres := tilegotest.Values([]float32{1, 2, 3, 4}, 2, 2).Want([]float64{1, 2, 2.5, -1})
	counts, sums := tilegotest.Values([]int32{0, 4}).Want([]float64{0, 0}), tilegotest.Values([]float32{0, 0, 10, -4}, 2, 2).Want(make([]float64, 4))
	tilegotest.Check(t, tilegotest.Kernel(t, files, "Update"), tilego.Grid{2}, centres, counts, sums, 2)
}
