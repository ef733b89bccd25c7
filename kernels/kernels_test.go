package kernels_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tool/reference"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

// checker launches one kernel on every device.
type checker struct {
	t       *testing.T
	devices []*tilego.Device
	kernel  *tilego.Kernel
}

func newChecker(t *testing.T, name string) checker {
	t.Parallel()
	return checker{t, openDevices(t), tilegotest.Kernel(t, kernels.Source(), name)}
}

func (c checker) check(label string, grid tilego.Grid, args ...any) {
	c.t.Run(label, func(t *testing.T) { tilegotest.CheckOn(t, c.devices, c.kernel, grid, args...) })
}

func label[T any](sizes ...any) string {
	var zero T
	return fmt.Sprintf("%T%v", zero, sizes)
}

func cdiv(n, d int) int { return (n + d - 1) / d }

// output returns an array full of a number that no result is, with a tolerance of a few roundings.
func output[T tilego.Float](want []float64, shape ...int) *tilegotest.Array[T] {
	tolerance := 2e-5
	switch any(*new(T)).(type) {
	case tilego.F16:
		tolerance = 2e-3
	case tilego.BF16:
		tolerance = 2e-2
	case float64:
		tolerance = 1e-12
	}
	return tilegotest.Values(tilego.Convert[T](slices.Repeat([]float64{-333}, len(want))), shape...).Want(want).Within(tolerance)
}

// eachRow returns x with f applied to each of its rows.
func eachRow(x []float64, cols int, f func([]float64)) []float64 {
	for row := range slices.Chunk(x, max(cols, 1)) {
		f(row)
	}
	return x
}

func TestAdd(t *testing.T) {
	c := newChecker(t, "Add")
	for _, n := range []int{0, 1, 63, 781, 2048} {
		add[float32](c, n, 256)
	}
	add[tilego.BF16](c, 781, 100)
	add[float64](c, 63, 32)
	x, y := tilegotest.Values([]int8{1, 127, -128}), tilegotest.Values([]int8{2, 1, -1})
	c.check("wraps", tilego.Grid{1}, tilegotest.Zeros[int8](3).Want([]float64{3, -128, 127}), x, y, 4)
	c.check("in place", tilego.Grid{2}, x.Want([]float64{2, -2, 0}), x, x, 2)
}

func add[T tilego.Float](c checker, n, block int) {
	x, y := tilegotest.Random[T](1, n), tilegotest.Random[T](2, n)
	want := x.Float64s()
	for i, value := range y.Float64s() {
		want[i] += value
	}
	c.check(label[T](n), tilego.Grid{cdiv(n, block)}, output[T](want, n), x, y, block)
}

func TestSwiGLU(t *testing.T) {
	c := newChecker(t, "SwiGLU")
	for _, shape := range [][2]int{{0, 5}, {1, 1}, {5, 781}, {4, 256}} {
		swiGLU[float32](c, shape[0], shape[1])
	}
	swiGLU[tilego.F16](c, 3, 63)
}

func swiGLU[T tilego.Float](c checker, rows, cols int) {
	gate, up := tilegotest.Random[T](1, rows, cols), tilegotest.Random[T](2, rows, cols)
	want := up.Float64s()
	for i, g := range gate.Float64s() {
		want[i] *= g / (1 + math.Exp(-g))
	}
	c.check(label[T](rows, cols), tilego.Grid{cdiv(rows, 2), cdiv(cols, 128)}, output[T](want, rows, cols), gate, up, 2, 128)
}

// rowShapes are rows, columns, and the width of a tile.
var rowShapes = [][3]int{{0, 8, 8}, {3, 0, 8}, {1, 1, 1}, {5, 63, 64}, {5, 781, 781}, {3, 781, 1024}, {4, 768, 768}}

func TestSoftmax(t *testing.T) {
	c := newChecker(t, "Softmax")
	for _, s := range rowShapes {
		softmax[float32](c, s)
	}
	softmax[tilego.F16](c, [3]int{5, 781, 781})
	softmax[tilego.F16](c, [3]int{2, 4096, 4096})

	x := tilegotest.Random[float32](1, 7, 40)
	c.check("fewer programs than rows", tilego.Grid{3}, output[float32](eachRow(x.Float64s(), 40, reference.Softmax), 7, 40), x, 64)

	inf := float32(math.Inf(1))
	extremes := tilegotest.Values([]float32{1e30, 1e30, -inf, -1e30, -inf, -1e30}, 2, 3)
	c.check("extremes", tilego.Grid{2}, output[float32]([]float64{0.5, 0.5, 0, 0.5, 0, 0.5}, 2, 3), extremes, 4)
}

func TestSoftmaxRows(t *testing.T) {
	c := newChecker(t, "SoftmaxRows")
	for _, s := range rowShapes {
		softmax[float32](c, s, 2)
	}
	softmax[tilego.F16](c, [3]int{9, 781, 781}, 4)
}

func softmax[T tilego.Float](c checker, s [3]int, rowsEach ...int) {
	x := tilegotest.Random[T](1, s[0], s[1])
	args, programs := []any{output[T](eachRow(x.Float64s(), s[1], reference.Softmax), s[0], s[1]), x}, s[0]
	for _, each := range rowsEach {
		args, programs = append(args, each), cdiv(programs, each)
	}
	c.check(label[T](s), tilego.Grid{programs}, append(args, s[2])...)
}

func TestLayerNorm(t *testing.T) {
	c := newChecker(t, "LayerNorm")
	for i, s := range rowShapes {
		layerNorm[float32](c, s, 1+i%2)
	}
	layerNorm[tilego.BF16](c, [3]int{2, 5120, 5120}, 1)
}

func layerNorm[T tilego.Float](c checker, s [3]int, each int) {
	x, weight, bias := tilegotest.Random[T](1, s[0], s[1]), tilegotest.Random[T](2, s[1]), tilegotest.Random[T](3, s[1])
	want := eachRow(x.Float64s(), s[1], func(row []float64) { reference.LayerNorm(row, weight.Float64s(), bias.Float64s(), 1e-5) })
	c.check(label[T](s), tilego.Grid{cdiv(s[0], each)}, output[T](want, s[0], s[1]), x, weight, bias, 1e-5, each, s[2])
}

func TestCumSum(t *testing.T) {
	c := newChecker(t, "CumSum")
	for i, s := range append(rowShapes[:len(rowShapes):len(rowShapes)], [3]int{2, 4096, 4096}) {
		x, each := tilegotest.Random[float32](1, s[0], s[1]), 1+i%2
		out := output[float32](eachRow(x.Float64s(), s[1], reference.CumSum), s[0], s[1])
		c.check(label[float32](s), tilego.Grid{cdiv(s[0], each)}, out, x, each, s[2])
	}
}

func TestTranspose(t *testing.T) {
	c := newChecker(t, "Transpose")
	for _, shape := range [][2]int{{0, 3}, {1, 1}, {63, 37}, {5, 781}, {64, 128}} {
		transpose[float32](c, shape[0], shape[1], 32, 64)
	}
	transpose[tilego.F16](c, 48, 80, 32, 32)
	transpose[float64](c, 13, 17, 6, 10)
}

func transpose[T tilego.Float](c checker, m, n, rows, cols int) {
	x, want := tilegotest.Random[T](1, m, n), make([]float64, m*n)
	for i, value := range x.Float64s() {
		want[i%n*m+i/n] = value
	}
	c.check(label[T](m, n), tilego.Grid{cdiv(n, cols), cdiv(m, rows)}, output[T](want, n, m).Within(0), x, rows, cols)
}

func TestMatMul(t *testing.T) {
	c := newChecker(t, "MatMul")
	small, large := [3]int{32, 32, 16}, [3]int{64, 64, 64}
	for _, s := range [][3]int{{0, 5, 5}, {5, 5, 0}, {1, 1, 1}, {63, 37, 81}} {
		matMul[float32, float32](c, s, small, 4)
		matMul[tilego.F16, tilego.F16](c, s, small, 4)
	}
	matMul[float32, float32](c, [3]int{1, 50, 781}, [3]int{1, 16, 256}, 4)
	matMul[float32, float32](c, [3]int{300, 40, 16}, small, 3) // more than one band, and fewer programs than tiles
	matMul[tilego.F16, tilego.F16](c, [3]int{130, 72, 336}, large, 4)
	matMul[tilego.BF16, tilego.BF16](c, [3]int{16, 96, 256}, [3]int{16, 64, 128}, 5)
	matMul[float32, tilego.BF16](c, [3]int{7, 9, 781}, large, 1)
	matMul[tilego.BF16, tilego.F8E4M3](c, [3]int{70, 64, 272}, [3]int{64, 64, 128}, 2)
	matMul[tilego.F16, tilego.F8E5M2](c, [3]int{9, 17, 63}, large, 1)
}

func matMul[C, T tilego.Float](c checker, s, tile [3]int, programs int) {
	m, n, k := s[0], s[1], s[2]
	a, b, want := tilegotest.Random[T](1, m, k), tilegotest.Random[T](2, n, k), make([]float64, m*n)
	left, right := a.Float64s(), b.Float64s()
	for i := range want {
		want[i] = reference.Dot(left[i/n*k:][:k], right[i%n*k:])
	}
	_, fast := any(*new(T)).(tilego.F8E4M3)
	c.check(label[T](s), tilego.Grid{programs}, output[C](want, m, n), a, b, tile[0], tile[1], tile[2], fast)
}

func TestAttention(t *testing.T)      { testAttention(newChecker(t, "Attention")) }
func TestFlashAttention(t *testing.T) { testAttention(newChecker(t, "FlashAttention")) }

func testAttention(c checker) {
	for _, causal := range []bool{false, true} {
		for _, n := range []int{0, 1, 63} {
			attention[float32](c, 2, n, 16, 32, 16, causal)
		}
		attention[tilego.BF16](c, 1, 150, 64, 64, 64, causal)
	}
	attention[tilego.F16](c, 2, 70, 32, 16, 32, true)

	// With scores of some 10¹⁰, every query takes the last value.
	const n, d = 64, 64
	rising := make([]float32, n*d)
	for i := range rising {
		rising[i] = float32(128+i/d) * 128
	}
	x, want := tilegotest.Values(rising, 1, n, d), slices.Repeat([]float64{float64(rising[n*d-1])}, n*d)
	c.check("huge scores", tilego.Grid{1, 1}, output[float32](want, 1, n, d), x, x, x, 0.3, d, n, n, false)
}

func attention[T tilego.Float](c checker, heads, n, d, bm, bn int, causal bool) {
	q, k, v := tilegotest.Random[T](1, heads, n, d), tilegotest.Random[T](2, heads, n, d), tilegotest.Random[T](3, heads, n, d)
	queries, keys, values, scale := q.Float64s(), k.Float64s(), v.Float64s(), 1/math.Sqrt(float64(d))
	var want []float64
	for row := range heads * n {
		start, end := row/n*n*d, (row/n+1)*n*d
		if causal {
			end = (row + 1) * d
		}
		want = append(want, reference.Attend(queries[row*d:][:d], keys[start:end], values[start:end], scale)...)
	}
	c.check(label[T](n, d, causal), tilego.Grid{cdiv(n, bm), heads}, output[T](want, heads, n, d), q, k, v, scale, d, bm, bn, causal)
}
