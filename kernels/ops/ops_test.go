package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

type tensor = *tilego.Tensor[float32]

// bench is one device in one test.
type bench struct {
	*testing.T
	dev *tilego.Device
	s   *tilego.Stream
}

func onEachDevice(t *testing.T, shapes [][]int, test func(b bench, shape []int)) {
	t.Parallel()
	for _, dev := range tilegotest.Devices(t) {
		for _, shape := range shapes {
			t.Run(fmt.Sprint(dev.Info().Name, shape), func(t *testing.T) { test(bench{t, dev, dev.Stream()}, shape) })
		}
	}
}

// random returns multiples of 1/64, which every float of 16 bits holds.
func random[T tilego.Float](b bench, seed uint64, shape ...int) (*tilego.Tensor[T], []float64) {
	count, source := 1, rand.New(rand.NewPCG(seed, 0))
	for _, size := range shape {
		count *= size
	}
	values := make([]float64, count)
	for i := range values {
		values[i] = float64(source.IntN(129)-64) / 64
	}
	t, err := tilego.FromSlice(b.dev, tilego.Convert[T](values), shape...)
	if err != nil {
		b.Fatal(err)
	}
	return t, values
}

func (b bench) random(seed uint64, shape ...int) (tensor, []float64) {
	return random[float32](b, seed, shape...)
}

func (b bench) expect(err error, out tensor, want []float64) {
	b.Helper()
	expectWithin(b, 2e-5, err, out, want)
}

func expectWithin[T tilego.Float](b bench, tolerance float64, err error, out *tilego.Tensor[T], want []float64) {
	b.Helper()
	elements := make([]T, len(want))
	if err == nil {
		err = out.Read(b.Context(), b.s, elements)
	}
	if err != nil {
		b.Fatal(err)
	}
	got, largest := tilego.Convert[float64](elements), 0.0
	for _, x := range want {
		largest = max(largest, math.Abs(x))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance*largest) {
			b.Fatalf("element %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func eachRow(x []float64, cols int, f func([]float64)) []float64 {
	for row := range slices.Chunk(x, max(cols, 1)) {
		f(row)
	}
	return x
}

var matrices = [][]int{{0, 3}, {3, 0}, {70, 5}, {3, 781}}

func TestElementwise(t *testing.T) {
	onEachDevice(t, matrices, func(b bench, shape []int) {
		x, sums := b.random(1, shape[0]*shape[1])
		y, ys := b.random(2, len(sums))
		gate, products := b.random(1, shape...)
		up, _ := b.random(2, shape...)
		for i, g := range products {
			sums[i], products[i] = g+ys[i], ys[i]*g/(1+math.Exp(-g))
		}
		b.expect(ops.Add(b.s, x, x, y), x, sums)
		b.expect(ops.SwiGLU(b.s, up, gate, up), up, products)
	})
}

func TestTranspose(t *testing.T) {
	onEachDevice(t, matrices, func(b bench, shape []int) {
		in, values := b.random(1, shape...)
		out, want := b.random(2, shape[1], shape[0])
		for i, x := range values {
			want[i%shape[1]*shape[0]+i/shape[1]] = x
		}
		b.expect(ops.Transpose(b.s, out, in), out, want)
	})
}
