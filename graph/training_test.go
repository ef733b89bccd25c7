package graph_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

func elementsOf(t *testing.T, x *graph.Tensor) []float32 {
	t.Helper()
	elements, err := graph.ToSlice[float32](t.Context(), x)
	if err != nil {
		t.Fatal(err)
	}
	return elements
}

func sameElements(t *testing.T, got, want []*graph.Tensor, tolerance float64) {
	t.Helper()
	for i := range want {
		if !slices.EqualFunc(elementsOf(t, got[i]), elementsOf(t, want[i]), func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance }) {
			t.Errorf("output %d is %v, want %v", i, elementsOf(t, got[i]), elementsOf(t, want[i]))
		}
	}
}

func run(t *testing.T, model *graph.Model, inputs ...*graph.Tensor) []*graph.Tensor {
	t.Helper()
	outputs, err := model.Run(t.Context(), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

// A weight is updated by a product that reads it, another by one whose result only adds to it, two change places, and many
// vectors have a momentum each.
func TestDonatedInputsAreUpdatedInPlace(t *testing.T) {
	const vectors = 12
	n := newNetwork()
	g := graph.New()
	var start []*graph.Tensor
	input := func(shape ...int) graph.Value {
		start = append(start, n.numbers(0.3, shape...))
		return g.Input(strings.Repeat("x", len(start)), graph.Float32, shape...)
	}
	v, w, a, b := input(24, 24), input(24, 24), input(5), input(5)
	outputs := values{v.Sub(v.MatMul(w).Mul(0.1)), w.Sub(v.Transpose().MatMul(v).Mul(0.1)), b.Add(a.Reverse(0)), a.Sub(b.Reverse(0))}
	for i := range vectors {
		x, momentum := input(7+i), input(7+i)
		gradient := x.Tanh()
		if i%2 == 0 {
			gradient = g.Constant(n.numbers(1, 40, 7+i)).Mul(x).Mean(0).Squeeze(0)
		}
		momentum = momentum.Mul(0.9).Add(gradient)
		outputs = append(outputs, x.Sub(momentum.Mul(0.1)), momentum)
	}
	want, plain := start, compile(t, g, open(t, "interp"), outputs...)
	for range 3 {
		want = run(t, plain, want...)
	}
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		model, donate := compile(t, g, dev, outputs...), slices.Repeat([]bool{true}, len(start))
		var got []*graph.Tensor
		for _, x := range start {
			got = append(got, x.On(dev))
		}
		address := func() uintptr {
			x, err := graph.ToDevice[float32](dev, got[len(got)-2])
			if err != nil {
				t.Fatal(err)
			}
			return x.Address()
		}
		first, before := got[0], address()
		ctx, kernels := graph.Explaining(t.Context())
		for _, ctx := range []context.Context{t.Context(), t.Context(), ctx} {
			var err error
			got, err = model.RunDonating(ctx, donate, got...)
			if err != nil {
				t.Fatal(err)
			}
		}
		sameElements(t, got, want, 1e-4)
		if address() != before || !errors.Is(first.Err(), tilego.ErrClosed) || len(kernels()) > vectors/2+1 {
			t.Errorf("a vector moved from %#x to %#x; the donated tensor says %v; the kernels are %v", before, address(), first.Err(), kernels())
		}
		got[1] = got[0]
		if _, err := model.RunDonating(t.Context(), donate, got...); err == nil || !strings.Contains(err.Error(), "twice") {
			t.Errorf("donating a tensor twice gave %v", err)
		}
	})
}

func TestAddRowsIsRepeatable(t *testing.T) {
	const rows, count, width = 7, 150, 20
	n := newNetwork()
	table, updates, index := n.numbers(1, rows, width), n.numbers(1, count, width), make([]int32, count)
	want := slices.Clone(elementsOf(t, table))
	for i := range index {
		index[i] = int32(i*i%11) - 1 // −1 and 8 are outside, and some rows get nothing
		for j := 0; j < width && index[i] >= 0 && index[i] < rows; j++ {
			want[int(index[i])*width+j] += elementsOf(t, updates)[i*width+j]
		}
	}
	g := graph.New()
	sum := g.Constant(table).AddRows(g.Input("index", graph.Int32, graph.Any), g.Input("updates", graph.Float32, graph.Any, width))
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		model := compile(t, g, dev, sum)
		first := run(t, model, graph.FromSlice(index), updates)
		sameElements(t, first, []*graph.Tensor{graph.FromSlice(want)}, 1e-4)
		sameElements(t, run(t, model, graph.FromSlice(index), updates), first, 0)
	})
}

func TestAttentionGradients(t *testing.T) {
	const length, size, scale = 19, 16, 0.25
	n, g := newNetwork(), graph.New()
	var inputs []*graph.Tensor
	input := func(name string, heads int) graph.Value {
		inputs = append(inputs, n.numbers(1, 1, length, heads, size))
		return g.Input(name, graph.Float32, 1, length, heads, size)
	}
	a, dOut := graph.Attention{Q: input("q", 2), K: input("k", 1), V: input("v", 1), Scale: scale, Causal: true}, input("gradient", 2)
	a.Mask = g.Iota(graph.Int32, 0, length).NotEqual(3)
	out, logSumExp := a.Forward()
	dq, dk, dv := a.Backward(out, logSumExp, dOut)

	turn := func(x graph.Value) graph.Value { return x.Transpose(0, 2, 1, 3) }
	q, k, v, do := turn(a.Q), turn(a.K), turn(a.V), turn(dOut)
	scores := q.MatMul(k.Transpose()).Mul(scale)
	p := a.Mask.And(scores.Indices(3).LessEqual(scores.Indices(2))).Where(scores, math.Inf(-1)).Softmax(-1)
	dp := do.MatMul(v.Transpose())
	ds := p.Mul(dp.Sub(dp.Mul(p).Sum(-1))).Mul(scale)
	plain := values{turn(p.MatMul(v)), turn(ds.MatMul(k)), turn(ds.Transpose().MatMul(q).Sum(1)), turn(p.Transpose().MatMul(do).Sum(1))}
	want := run(t, compile(t, g, open(t, "interp"), plain...), inputs...)
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		sameElements(t, run(t, compile(t, g, dev, out, dq, dk, dv), inputs...), want, 1e-4)
	})
}

// counts returns how many kernels have each op.
func counts(t *testing.T, model *graph.Model, inputs ...*graph.Tensor) map[string]int {
	t.Helper()
	kernels, err := model.Explain(t.Context(), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	count := map[string]int{"": len(kernels)}
	for _, k := range kernels {
		for _, op := range k.Ops {
			count[op.Name]++
		}
	}
	return count
}

func TestCheapValuesAreComputedAgain(t *testing.T) {
	n, g := newNetwork(), graph.New()
	x, w := g.Input("x", graph.Float32, 40, 32), g.Input("w", graph.Float32, 32, 32)
	normal := x.Normalize(1e-5, 1).Tanh()
	y := normal.Mul(2).MatMul(w)
	output := y.MatMul(w.Transpose()).Mul(normal).Sum(1)
	again := x.After(y).Normalize(1e-5, 1).Tanh().Add(y)
	inputs, dev := []*graph.Tensor{n.numbers(1, 40, 32), n.numbers(0.2, 32, 32)}, open(t, "cpu")
	sameElements(t, run(t, compile(t, g, dev, output, again), inputs...), run(t, compile(t, g, open(t, "interp"), output, again), inputs...), 1e-4)
	if count := counts(t, compile(t, g, dev, output), inputs...); count[""] != 4 || count["tanh"] != 2 || count["rsqrt"] != 1 {
		t.Errorf("want one kernel for the norm, which keeps only its statistics; got %v", count)
	}
	if count := counts(t, compile(t, g, dev, again), inputs...); count["rsqrt"] != 2 {
		t.Errorf("want the norm twice; got %v", count)
	}
}

func TestSumOverOneHot(t *testing.T) {
	g := graph.New()
	x, labels := g.Input("x", graph.Float32, 3, 4), g.Input("labels", graph.Int32, 3, 1)
	picked := labels.Equal(g.Iota(graph.Int32, 1, 1, 4)).Convert(graph.Float32).Mul(x.Sub(x.Mean(1))).Neg().Sum(1)
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		model, err := g.CompileWith(dev, graph.Options{Precision: graph.RoundToBF16}, picked)
		if err != nil {
			t.Fatal(err)
		}
		rows := graph.FromSlice([]float32{1, 2, 3, 6, 0, 0, 8, 0, 1, 2, 3, 4}, 3, 4)
		check(t, model, []int{3, 1}, []float32{-3, 2, 0}, rows, graph.FromSlice([]int32{3, 0, 4}, 3, 1))
	})
}

// The gradient of the scores takes their memory, once the labels' own have been picked out.
func TestCrossEntropyOverALargeVocabulary(t *testing.T) {
	const rows, width, words = 128, 8, 16400
	n, g := newNetwork(), graph.New()
	x, w, labels := g.Input("x", graph.Float32, rows, width), g.Input("w", graph.Float32, width, words), g.Input("labels", graph.Int32, rows, 1)
	scores, hot := x.MatMul(w), labels.Equal(g.Iota(graph.Int32, 1, 1, words)).Convert(graph.Float32)
	outputs := values{scores.Softmax(1).Sub(hot).MatMul(w.Transpose()), hot.Mul(scores.LogSoftmax(1)).Sum(1)}
	chosen := make([]int32, rows)
	for i := range chosen {
		chosen[i] = int32(i * i)
	}
	inputs, cpu := []*graph.Tensor{n.numbers(1, rows, width), n.numbers(1, width, words), graph.FromSlice(chosen, rows, 1)}, open(t, "cpu")
	model, err := g.CompileWith(cpu, graph.Options{Precision: graph.RoundToF16}, outputs...)
	if err != nil {
		t.Fatal(err)
	}
	// Exact products keep the sum over all words, which needs the scores to the end.
	sameElements(t, run(t, model, inputs...), run(t, compile(t, g, cpu, outputs...), inputs...), 0.01)
}

func TestSoftmaxOfLargeScaledScores(t *testing.T) {
	g := graph.New()
	p := g.Input("x", graph.Float32, 2, 3).Mul(0.7).Softmax(1)
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		scores := graph.FromSlice([]float32{1e3, 54321.1, 0, -7.77e12, 1, 3.33e12}, 2, 3)
		check(t, compile(t, g, dev, p), []int{2, 3}, []float32{0, 1, 0, 0, 0, 1}, scores)
		check(t, compile(t, g, dev, p.Sum(0), p.Transpose()), []int{1, 3}, []float32{0, 1, 1}, scores)
	})
}

func TestDonatingAViewKeepsTheRest(t *testing.T) {
	g, dev := graph.New(), open(t, "cpu")
	model := compile(t, g, dev, g.Input("a", graph.Float32, 2).Add(g.Input("b", graph.Float32, 2)).Sum())
	whole, err := tilego.FromSlice(dev, []float32{1, 2, 3, 4}, 4)
	if err != nil {
		t.Fatal(err)
	}
	first, _ := whole.Slice(0, 0, 2)
	second, _ := whole.Slice(0, 2, 4)
	sum, err := model.RunDonating(t.Context(), []bool{true, true}, graph.FromDevice(first), graph.FromDevice(second))
	if err != nil {
		t.Fatal(err)
	}
	sameElements(t, append(sum, graph.FromDevice(whole)), []*graph.Tensor{graph.Scalar[float32](10), graph.FromSlice([]float32{1, 2, 3, 4})}, 0)
}
