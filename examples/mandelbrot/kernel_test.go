package main

import (
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

func TestMandelbrot(t *testing.T) {
	const rows, cols, left, top, pixel, limit = 21, 29, -2.21, 1.23, 0.11, 30
	want := make([]float64, rows*cols)
	for i := range want {
		c := complex(left+pixel*float64(i%cols), top-pixel*float64(i/cols))
		for z := c; want[i] < limit && real(z)*real(z)+imag(z)*imag(z) <= 4; z = z*z + c {
			want[i]++
		}
	}
	steps := tilegotest.Zeros[int32](rows, cols).Want(want)
	tilegotest.Check(t, tilegotest.Kernel(t, files, "Mandelbrot"), tilego.Grid{3, 3}, steps, left, top, pixel, limit, 8, 12)
}

// Without its early exit, the kernel would run for hours on pixels that escape at once.
func TestEarlyExit(t *testing.T) {
	steps := tilegotest.Values([]int32{7, 7}, 1, 2).Want([]float64{1, 0})
	tilegotest.Check(t, tilegotest.Kernel(t, files, "Mandelbrot"), tilego.Grid{1}, steps, 1.5, 0, 1, 1<<31-1, 8, 16)
}
