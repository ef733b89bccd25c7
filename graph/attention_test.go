package graph_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/graph"
)

// TestMaskedAttention has masks that hide whole tiles of keys, on scores of shape [2, 2, 150, 270].
func TestMaskedAttention(t *testing.T) {
	type v = graph.Value
	const lowest = -math.MaxFloat32
	ahead := func(scores v) v { return scores.Indices(-1).Sub(scores.Indices(-2)) }
	padding := func(scores, counts v) v { return scores.Indices(-1).Less(counts).Convert(graph.Float32).Mul(lowest) }
	tests := map[string]func(scores, counts v) v{
		"causal":  func(s, _ v) v { return ahead(s).LessEqual(0).Where(s, math.Inf(-1)) },
		"window":  func(s, _ v) v { return ahead(s).Sub(60).Abs().Greater(110).Where(-1e9, s).MergeAxes(0, 1) },
		"padding": func(s, counts v) v { return s.Tanh().Add(padding(s, counts)) },
		// The first queries see no key, and so weigh those that only one of the masks hides.
		"padding and causal": func(s, counts v) v { return ahead(s).LessEqual(0).Where(s, lowest).Add(padding(s, counts)) },
		"slope":              func(s, _ v) v { return s.Add(ahead(s).Min(0).Convert(graph.Float32).Mul(0.01)) },
	}
	for name, mask := range tests {
		n := newNetwork()
		q, k, counts := n.g.Input("q", graph.Float32, 2, 2, 150, 16), n.g.Input("k", graph.Float32, 2, 2, 270, 16), n.g.Input("n", graph.Int64, 2, 1, 1, 1)
		weights := mask(q.MatMul(k.Transpose()).Mul(0.25), counts).Softmax(-1)
		y := weights.MatMul(k.Reshape(append(weights.Shape()[:weights.Rank()-2], 270, 16)...))
		inputs := []*graph.Tensor{n.numbers(1, 2, 2, 150, 16), n.numbers(1, 2, 2, 270, 16), graph.FromSlice([]int64{0, 140}, 2, 1, 1, 1)}
		oracle := compile(t, n.g, open(t, "interp"), y)
		for _, device := range fusingDevices() {
			t.Run(name+"/"+device, func(t *testing.T) {
				options, tolerance := graph.Options{}, 1e-4
				if device != "cpu" { // as tensor cores take it
					options.Precision, tolerance = graph.RoundToF16, 5e-3
				}
				model, err := n.g.CompileWith(open(t, device), options, y)
				if err != nil {
					t.Fatal(err)
				}
				defer model.Close()
				agree(t, model, oracle, tolerance, inputs...)
				kernels, err := model.Explain(t.Context(), inputs...)
				if !slices.ContainsFunc(kernels, func(k graph.Kernel) bool { return strings.Contains(k.Source, "SpanOf") }) {
					t.Errorf("none of %v skips keys: %v", kernels, err)
				}
			})
		}
	}
}

// With scores of some 10¹⁰, each query takes the value of its best key.
func TestAttentionWithHugeScores(t *testing.T) {
	g := graph.New()
	x := g.Input("x", graph.Float32, 1, 64, 16)
	place := x.Indices(1).Add(100).Convert(graph.Float32).Mul(512).Add(x)
	y := place.MatMul(place.Transpose()).Mul(0.3).Softmax(-1).MatMul(x.Add(x.Indices(1).Convert(graph.Float32)))
	for _, device := range fusingDevices() {
		zeros := graph.FromSlice(make([]float32, 64*16), 1, 64, 16)
		check(t, compile(t, g, open(t, device), y), []int{1, 64, 16}, slices.Repeat([]float32{63}, 64*16), zeros)
	}
}

// A row that the lowest float hides is uniform, also where its scores are stored between kernels.
func TestMaskedScoresStayWide(t *testing.T) {
	for _, precision := range []graph.Precision{graph.RoundToBF16, graph.RoundToF16} {
		g := graph.New()
		x := g.Input("x", graph.Float32, 4, 8)
		weights := x.MatMul(x.Transpose()).Add(g.Input("mask", graph.Float32, 4, 1)).Softmax(1)
		model, err := g.CompileWith(open(t, "cpu"), graph.Options{Precision: precision}, weights)
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		mask := graph.FromSlice(slices.Repeat([]float32{-math.MaxFloat32}, 4), 4, 1)
		check(t, model, []int{4, 4}, slices.Repeat([]float32{0.25}, 16), newNetwork().numbers(1, 4, 8), mask)
	}
}

// A square that two kernels sum must not be stored in float16, where it overflows.
func TestSquaresStayWide(t *testing.T) {
	g := graph.New()
	x := g.Input("x", graph.Float32, 40, 40)
	y := x.MatMul(x)
	squares := y.Mul(y)
	model, err := g.CompileWith(open(t, "cpu"), graph.Options{Precision: graph.RoundToF16}, squares.Mean(0).Div(squares.Mean(1).Transpose()))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	check(t, model, []int{1, 40}, slices.Repeat([]float32{1}, 40), graph.FromSlice(slices.Repeat([]float32{4}, 1600), 40, 40))
}
