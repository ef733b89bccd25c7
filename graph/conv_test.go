package graph_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

// layer is a convolution of flat images, and the way in which a CPU is to run it.
type layer struct {
	channels, filters, groups, window, stride int
	precision                                 graph.Precision
	sign                                      string // in the source of one of its kernels
}

var layers = []layer{
	{35, 40, 1, 3, 1, graph.TF32, "template.Winograd"},
	{264, 32, 1, 3, 1, graph.TF32, "template.Winograd"}, // in two steps
	{35, 40, 1, 3, 1, graph.Exact, "template.Patches"},
	{3, 24, 1, 7, 2, graph.Exact, "template.Patches"},
	{1, 8, 1, 3, 1, graph.Exact, "template.Patches"},
	{24, 20, 1, 3, 2, graph.Exact, "template.Patches"},
	{40, 40, 40, 3, 1, graph.Exact, ".Pad("},
	{48, 48, 48, 5, 2, graph.Exact, ".Pad("},
	{36, 27, 9, 3, 1, graph.Exact, ".Pad("},
}

// build returns the layer, with drawn padding and one of two epilogues or none, and an input for it.
func (l layer) build(n network, epilogue int) (y graph.Value, input []float32, shape []int) {
	draw := func(least, most int) int { return least + n.rand.IntN(most-least+1) }
	shape = []int{draw(1, 2), l.channels, draw(13, 16), draw(13, 16)}
	options := graph.ConvOptions{Groups: l.groups, Strides: []int{l.stride, l.stride}, Before: []int{draw(1, 2), draw(1, 2)}, After: []int{draw(0, 2), draw(0, 2)}}
	inputs := l.channels / l.groups
	y = n.g.Input("x", graph.Float32, shape...).Conv(n.weights(inputs*l.window*l.window, l.filters, inputs, l.window, l.window), options)
	switch sizes := y.Shape(); epilogue {
	case 0:
		y = y.Add(n.weights(1, l.filters, 1, 1)).Add(n.weights(1, sizes...))
	case 1:
		y = y.Add(n.weights(1, sizes[2], 1)).Transpose(0, 2, 3, 1)
	}
	for range elements(shape) {
		input = append(input, 2*n.rand.Float32()-1)
	}
	return y, input, shape
}

func compileAt(t *testing.T, p graph.Precision, g *graph.Graph, dev *tilego.Device, y graph.Value) *graph.Model {
	t.Helper()
	model, err := g.CompileWith(dev, graph.Options{Precision: p}, y)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

// A NaN in the input must reach just the outputs whose windows hold it.
func TestLayersOnCPU(t *testing.T) {
	cpu, interp := open(t, "cpu"), open(t, "interp")
	for i := range 2 * len(layers) {
		l := layers[i%len(layers)]
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			n := network{graph.New(), rand.New(rand.NewPCG(uint64(i), 3))}
			y, numbers, shape := l.build(n, []int{2, i % 2}[i/len(layers)])
			numbers[n.rand.IntN(len(numbers))] = float32(math.NaN())
			model, input := compileAt(t, l.precision, n.g, cpu, y), graph.FromSlice(numbers, shape...)
			agree(t, model, compile(t, n.g, interp, y), 1e-5, input)
			if i < len(layers) {
				agree(t, compileAt(t, graph.RoundToBF16, n.g, cpu, y), model, 0.02, input)
			}
			kernels, err := model.Explain(t.Context(), input)
			if err != nil || !slices.ContainsFunc(kernels, func(k graph.Kernel) bool { return strings.Contains(k.Source, l.sign) }) {
				t.Errorf("no kernel has %s: %v, %v", l.sign, kernels, err)
			}
		})
	}
}

func TestWinogradKeepsHugeInputsFinite(t *testing.T) {
	const channels, side = 32, 12
	g := graph.New()
	weights := graph.FromSlice(slices.Repeat([]float32{1.0 / 4096}, channels*channels*9), channels, channels, 3, 3)
	y := g.Input("x", graph.Float32, 1, channels, side+2, side+2).Conv(g.Constant(weights), graph.ConvOptions{})
	x := graph.FromSlice(slices.Repeat([]float32{-0x1p127}, channels*(side+2)*(side+2)), 1, channels, side+2, side+2)
	check(t, compileAt(t, graph.TF32, g, open(t, "cpu"), y), y.Shape(), slices.Repeat([]float32{-0x1p127 / 4096 * 9 * channels}, channels*side*side), x)
}

// Exact precision is a plain sum, which Winograd's method is not.
func TestConvolutionBesideAnOutlier(t *testing.T) {
	const channels, side, wide = 32, 12, 14
	for _, test := range []struct{ outlier, centre, want float32 }{{1e8, 0, 8}, {float32(math.Inf(-1)), 1, float32(math.Inf(-1))}} {
		// Each filter adds up the first channel's window, whose centre has a weight of its own. Only that channel is not zero.
		weights, x := make([]float32, channels*channels*9), make([]float32, channels*wide*wide)
		for filter := range channels {
			copy(weights[filter*channels*9:], []float32{1, 1, 1, 1, test.centre, 1, 1, 1, 1})
		}
		copy(x, slices.Repeat([]float32{1}, wide*wide))
		x[6*wide+6] = test.outlier
		g := graph.New()
		y := g.Input("x", graph.Float32, 1, channels, wide, wide).Conv(g.Constant(graph.FromSlice(weights, channels, channels, 3, 3)), graph.ConvOptions{})
		out, err := compile(t, g, open(t, "cpu"), y).Run(t.Context(), graph.FromSlice(x, 1, channels, wide, wide))
		if err != nil {
			t.Fatal(err)
		}
		if got := floatsOf(t, out[0])[5*side+5]; got != float64(test.want) {
			t.Errorf("with %v at the centre got %v, want %v", test.outlier, got, test.want)
		}
	}
}
