package ops_test

import (
	"fmt"
	"testing"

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
