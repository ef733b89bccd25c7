package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

// A CPU has ways of its own for these layers, most of which want larger images than other tests draw.
func TestLayersOnCPU(t *testing.T) {
	t.Parallel()
	layers := []struct {
		name                          string
		order                         func(rank int) []int
		size, stride, dilation        int
		groups, inputs, outputs, side int
	}{
		{"plain", channelsLast, 3, 1, 1, 1, 32, 36, 11},
		{"planar", rowMajor, 3, 1, 1, 1, 40, 32, 11},
		{"planar strided", rowMajor, 3, 2, 1, 1, 20, 24, 9},
		{"planar pointwise", rowMajor, 1, 1, 1, 1, 20, 24, 17},
		{"first", channelsLast, 5, 2, 1, 1, 3, 20, 12},
		{"planar first", rowMajor, 3, 1, 1, 1, 3, 20, 12},
		{"planar wide", rowMajor, 3, 1, 1, 1, 9, 8, 25},
		{"narrow groups", channelsLast, 3, 1, 1, 5, 4, 4, 7},
		{"planar groups", rowMajor, 3, 2, 1, 3, 1, 2, 9},
		{"few outputs", channelsLast, 3, 1, 2, 1, 16, 3, 9},
		{"few inputs", rowMajor, 4, 2, 1, 1, 2, 20, 9},
		{"depthwise", channelsLast, 3, 2, 1, 40, 1, 1, 9},
		{"planar depthwise", rowMajor, 3, 2, 1, 20, 1, 1, 30},
		{"planar dilated depthwise", rowMajor, 4, 1, 2, 17, 1, 1, 9},
	}
	dev := tilegotest.Open(t, "cpu")
	for seed, l := range layers {
		for which := range 3 {
			t.Run(fmt.Sprint(l.name, "/", which), func(t *testing.T) {
				d, w := seeded(t, dev, seed), window{}
				d.order = l.order
				for range 4 {
					w.padding = append(w.padding, d.IntN(min(l.size, 3)))
				}
				w.add(l.side+d.IntN(3), l.size, l.stride, l.dilation)
				w.add(l.side+d.IntN(3), l.size, l.stride, l.dilation)
				checkConv[float32](d, w, which, 2, l.groups, l.inputs, l.outputs)
			})
		}
	}
}

// Images of over 2 MiB for each core are prefetched, by other code.
func TestLargeDepthwiseOnCPU(t *testing.T) {
	t.Parallel()
	dev := tilegotest.Open(t, "cpu")
	d, w := seeded(t, dev, 1), window{padding: []int{1, 0, 0, 0}}
	d.order = channelsLast
	w.add(17*dev.Info().Units, 2, 1, 1)
	w.add(64, 1, 1, 1)
	for _, which := range []int{0, 2} {
		checkConv[float64](d, w, which, 1, 128, 1, 1)
	}
}

// Where most taps lie in the padding, the edges of the images are convolved apart.
func TestEdgesOnCPU(t *testing.T) {
	t.Parallel()
	dev := tilegotest.Open(t, "cpu")
	for seed, order := range []func(int) []int{channelsLast, rowMajor} {
		d, w := seeded(t, dev, seed), window{padding: []int{4, 4, 4, 3}}
		d.order = order
		w.add(6, 3, 1, 4)
		w.add(7, 3, 1, 4)
		checkConv[float32](d, w, seed, 3*dev.Info().Units, 1, 64, 64)
	}
}

// Boxes that overhang an image would multiply zeros by pixels that are there.
func TestInfinityInWeightGradientOnCPU(t *testing.T) {
	t.Parallel()
	dev := tilegotest.Open(t, "cpu")
	for _, length := range []int{811, 900} { // a prime has no boxes
		d := seeded(t, dev, length)
		x, y := zeros(1, 1, length), zeros(1, 2, length)
		y.each(func(_ []int, y *float64) { *y = 1 })
		x.data[length-1] = math.Inf(1) // which the first tap never reads
		weight := output[float32](d, 2, 1, 3)
		d.succeeds(ops.ConvWeightGradient(d.s, weight, place[float32](d, x), place[float32](d, y), ops.ConvOptions{Padding: []int{1}}))
		holds(d, weight, numbers{[]int{2, 1, 3}, slices.Repeat([]float64{0, math.Inf(1), math.Inf(1)}, 2)})
	}
}

// A stride or a dilation that is never taken may be huge.
func TestHugeStepsOnCPU(t *testing.T) {
	t.Parallel()
	d, w := seeded(t, tilegotest.Open(t, "cpu"), 1), window{padding: []int{0, 1, 0, 1}}
	w.add(2, 2, 1<<20, 1)
	w.add(70, 3, 1, 1)
	for _, which := range []int{0, 2} {
		checkConv[float32](d, w, which, 1, 1, 40, 8)
	}
}

func TestDepthwiseSignalsOnCPU(t *testing.T) {
	t.Parallel()
	dev := tilegotest.Open(t, "cpu")
	for seed, length := range []int{70, 2100, 333, 150} {
		d, w := seeded(t, dev, seed), window{padding: []int{3, seed}}
		d.order = rowMajor
		w.add(length, 4+seed, 1, 1+seed/2)
		checkConv[float32](d, w, seed%2, 2, 3, 1, 1)
	}
}
