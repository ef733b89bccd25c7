package kernels_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tool/reference"
	"github.com/tilego/tilego/kernels"
	"github.com/tilego/tilego/tilegotest"
)

// numbers returns a matrix of whole numbers that every type holds exactly.
func numbers(rows, cols, seed int) []float64 {
	x := make([]float64, rows*cols)
	for i := range x {
		x[i] = float64((i*i*seed+i)%256 - 128)
	}
	return x
}

// convert is tilego.Convert for integers too.
func convert[T int8 | tilego.BF16 | float32](x []float64) []T {
	converted := make([]T, len(x))
	for i, number := range x {
		switch to := any(&converted[i]).(type) {
		case *int8:
			*to = int8(number)
		case *float32:
			*to = float32(number)
		case *tilego.BF16:
			*to = tilego.Convert[tilego.BF16](x[i : i+1])[0]
		}
	}
	return converted
}

// inPanels lays out b, of shape [n, k], as Pack does for elements of which a group fills 32 bits.
func inPanels(b []float64, n, k, group int) (packed []float64, shape []int) {
	length := cdiv(k, 4) * 4 * 16
	packed = make([]float64, cdiv(n, 16)*length)
	for at, x := range b {
		column, depth := at/k, at%k
		packed[column/16*length+depth/group*16*group+column%16*group+depth%group] = x
	}
	return packed, []int{cdiv(n, 16), length}
}

func TestPack(t *testing.T) {
	c := newChecker(t, "Pack")
	pack[float32](c, 1)
	pack[tilego.BF16](c, 2)
	pack[int8](c, 4)
}

func pack[T int8 | tilego.BF16 | float32](c checker, group int) {
	const n, k = 21, 38
	b := numbers(n, k, 3)
	want, shape := inPanels(b, n, k, group)
	out := tilegotest.Values(convert[T](slices.Repeat([]float64{7}, len(want))), shape...).Want(want)
	c.check(label[T](), tilego.Grid{shape[0]}, out, tilegotest.Values(convert[T](b), n, k), 16)
}

func TestMatMulPacked(t *testing.T) {
	c := newChecker(t, "MatMulPacked")
	timesWeights[float32, float32, float32](c, 19, 1)
	timesWeights[float32, tilego.BF16, tilego.BF16](c, 19, 2)
	timesWeights[float32, float32, int8](c, 1, 4)
}

func TestMatMulInt8(t *testing.T) {
	timesWeights[int32, int8, int8](newChecker(t, "MatMulInt8"), 19, 0)
}

func TestMatMulPackedInt8(t *testing.T) {
	timesWeights[int32, int8, int8](newChecker(t, "MatMulPackedInt8"), 19, 4)
}

// TestFewerProgramsThanCores has the CPU cut one program into parts.
func TestFewerProgramsThanCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	const m, n, k = 70, 150, 40
	a, b := numbers(m, k, 5), numbers(n, k, 3)
	want := tilegotest.Zeros[int32](m, n).Want(timesTransposed(a, b, k))
	cpu, err := tilego.Open("cpu")
	if err != nil {
		t.Fatal(err)
	}
	defer cpu.Close()
	tilegotest.CheckOn(t, []*tilego.Device{cpu}, tilegotest.Kernel(t, kernels.Source(), "MatMulInt8"), tilego.Grid{1},
		want, tilegotest.Values(convert[int8](a), m, k), tilegotest.Values(convert[int8](b), n, k), 64, 128, 64)
}

func timesTransposed(a, b []float64, k int) (product []float64) {
	for row := range slices.Chunk(a, k) {
		for column := range slices.Chunk(b, k) {
			product = append(product, reference.Dot(row, column))
		}
	}
	return product
}

// timesWeights checks a product whose right operand is packed in groups of the given size, unless that is 0.
func timesWeights[C int32 | float32, A, B int8 | tilego.BF16 | float32](c checker, m, group int) {
	const n, k = 37, 70
	a, b, shape := numbers(m, k, 5), numbers(n, k, 3), []int{n, k}
	want := timesTransposed(a, b, k)
	if group > 0 {
		b, shape = inPanels(b, n, k, group)
	}
	left, right := tilegotest.Values(convert[A](a), m, k), tilegotest.Values(convert[B](b), shape...)
	c.check(label[B](m), tilego.Grid{3}, tilegotest.Zeros[C](m, n).Want(want), left, right, min(m, 16), 32, 64)
}
