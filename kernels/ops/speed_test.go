package ops_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

func normal(b *testing.B, dev *tilego.Device, seed uint64, shape ...int) *tilego.Tensor[tilego.BF16] {
	x, err := tilego.FromSlice(dev, tilegotest.Random[tilego.BF16](seed, shape...).Data, shape...)
	if err != nil {
		b.Fatal(err)
	}
	return x
}

// reportRate times batches of calls, so that waiting for the device counts for little.
func reportRate(b *testing.B, s *tilego.Stream, flops int, call func() error) {
	const batch = 20
	err := errors.Join(call(), s.Wait(b.Context()))
	for b.Loop() {
		for range batch {
			err = errors.Join(err, call())
		}
		if err := errors.Join(err, s.Wait(b.Context())); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(flops)*batch*float64(b.N)/b.Elapsed().Seconds()/1e12, "TFLOP/s")
}

func BenchmarkMatMul(b *testing.B) {
	for _, shape := range [][3]int{{4096, 4096, 4096}, {8192, 8192, 512}, {1024, 1024, 16384}, {16, 14336, 4096}} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			dev, m, n, k := tilegotest.Open(b, ""), shape[0], shape[1], shape[2]
			x, y, out := normal(b, dev, 1, m, k), normal(b, dev, 2, k, n), normal(b, dev, 3, m, n)
			reportRate(b, dev.Stream(), 2*m*n*k, func() error { return ops.MatMul(dev.Stream(), out, x, y) })
		})
	}
}

func BenchmarkAttention(b *testing.B) {
	const heads, n = 32, 4096
	for _, d := range []int{32, 64, 128, 256} {
		b.Run(fmt.Sprint(d), func(b *testing.B) {
			dev := tilegotest.Open(b, "")
			random := func(seed uint64) *tilego.Tensor[tilego.BF16] { return normal(b, dev, seed, heads, n, d) }
			q, k, v, out := random(1), random(2), random(3), random(4)
			reportRate(b, dev.Stream(), 4*heads*n*n*d, func() error { return ops.Attention(dev.Stream(), out, q, k, v, 0.1, false) })
		})
	}
}
