package collective_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/collective"
	"github.com/tilego/tilego/graph"
)

func checkGraphs(r rank) {
	checkGraphOps(r)
	checkGradients(r)
	for seed := range uint64(2) {
		checkTangle(r, seed)
	}
}

func random(seed int, shape ...int) *graph.Tensor {
	source, n := rand.New(rand.NewPCG(uint64(seed), 0)), 1
	for _, size := range shape {
		n *= size
	}
	return graph.FromSlice(filled(n, func(int) float32 { return float32(source.NormFloat64() / 8) }), shape...)
}

// evaluate returns what the plain evaluator makes of some constants.
func evaluate(r rank, build func(g *graph.Graph) []graph.Value) []*graph.Tensor {
	dev, g := must(tilego.Open("interp")), graph.New()
	defer dev.Close()
	return must(must(g.Compile(dev, build(g)...)).Run(r.Context()))
}

func compare(r rank, got, want []*graph.Tensor) {
	r.Helper()
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 }
	for i := range want {
		a, b := must(graph.ToSlice[float32](r.Context(), got[i])), must(graph.ToSlice[float32](r.Context(), want[i]))
		if !slices.Equal(got[i].Shape(), want[i].Shape()) || !slices.EqualFunc(a, b, near) {
			r.Errorf("rank %d: output %d is %v %v, want %v %v", r.me, i, got[i], a[:min(len(a), 8)], want[i], b[:min(len(b), 8)])
		}
	}
}

// checkGraphOps compares each op with what one process makes of all the ranks' inputs.
func checkGraphOps(r rank) {
	g, before, after := graph.New(), (r.me+r.size-1)%r.size, (r.me+1)%r.size
	x := g.Input("x", graph.Float32, graph.Any, 2*r.size)
	sum := x.AllReduce(r.g, graph.Sum)
	model := must(g.Compile(r.g.Device(), sum, sum.Mul(x).AllReduce(r.g, graph.Maximum), x.AllGather(r.g, 0), x.AllGather(r.g, -1),
		x.ReduceScatter(r.g, graph.Sum, 1), x.AllToAll(r.g, 1, 0), x.FromRank(r.g, r.size-1), x.SendRecv(r.g, before, after).Neg()))
	defer model.Close()
	for round, rows := range []int{3, 3, 3, 5} {
		of := func(rank int) *graph.Tensor { return random(10*round+rank, rows, 2*r.size) }
		compare(r, must(model.Run(r.Context(), of(r.me))), evaluate(r, func(g *graph.Graph) []graph.Value {
			all := filled(r.size, func(rank int) graph.Value { return g.Constant(of(rank)) })
			stack := all[0].Concat(0, all[1:]...)
			ranks := stack.SplitAxis(0, r.size, rows)
			sum := ranks.Sum(0).Squeeze(0)
			return []graph.Value{
				sum, ranks.Mul(sum).Reduce(graph.Maximum, 0).Squeeze(0), stack, all[0].Concat(1, all[1:]...),
				sum.Slice(1, 2*r.me, 2*r.me+2), stack.Slice(1, 2*r.me, 2*r.me+2), all[r.size-1], all[before].Neg(),
			}
		}))
	}
}

// tangle returns the last values of a seeded graph with many collectives, of which more can be under way than there are slots.
func tangle(seed uint64, x graph.Value, sum, shift func(graph.Value) graph.Value) []graph.Value {
	source, w := rand.New(rand.NewPCG(seed, 1)), x.Graph().Constant(random(7, 4, 4))
	values := []graph.Value{x}
	for range 30 {
		a, b := values[source.IntN(len(values))], values[source.IntN(len(values))]
		values = append(values, []func() graph.Value{
			func() graph.Value { return sum(a) }, func() graph.Value { return shift(a) }, func() graph.Value { return shift(a.Sub(b)) },
			func() graph.Value { return a.Add(b) }, func() graph.Value { return a.MatMul(w) },
		}[source.IntN(5)]())
	}
	return values[10:]
}

// checkTangle has the ranks ask for the outputs in different orders, and compares with one process that has an axis of ranks.
func checkTangle(r rank, seed uint64) {
	g, before := graph.New(), (r.me+r.size-1)%r.size
	outputs := tangle(seed, g.Input("x", graph.Float32, 1, 2, 4),
		func(x graph.Value) graph.Value { return x.AllReduce(r.g, graph.Sum) },
		func(x graph.Value) graph.Value { return x.SendRecv(r.g, before, (r.me+1)%r.size) })
	want := evaluate(r, func(g *graph.Graph) []graph.Value {
		all := filled(r.size, func(rank int) graph.Value { return g.Constant(random(rank, 1, 2, 4)) })
		values := tangle(seed, all[0].Concat(0, all[1:]...),
			func(x graph.Value) graph.Value { return x.Sum(0).Broadcast(x.Shape()...) },
			func(x graph.Value) graph.Value { return x.Concat(0, x).Slice(0, r.size-1, 2*r.size-1) })
		return filled(len(values), func(i int) graph.Value { return values[i].Slice(0, r.me, r.me+1) })
	})
	if r.me == 1 {
		slices.Reverse(outputs)
		slices.Reverse(want)
	}
	model := must(g.Compile(r.g.Device(), outputs...))
	defer model.Close()
	for range 2 {
		compare(r, must(model.Run(r.Context(), random(r.me, 1, 2, 4))), want)
	}
}

// gradients returns those of the layers of a linear network, first layer first, and of their biases.
func gradients(x graph.Value, widths []int) (all []graph.Value) {
	inputs, weights := []graph.Value{x}, []graph.Value{}
	for i := range widths[1:] {
		weights = append(weights, x.Graph().Constant(random(100+i, widths[i], widths[i+1])).Mul(0.25))
		inputs = append(inputs, inputs[i].MatMul(weights[i]))
	}
	d := inputs[len(weights)]
	for i, w := range slices.Backward(weights) {
		all = append([]graph.Value{inputs[i].Transpose().MatMul(d), d.Sum(0)}, all...)
		d = d.MatMul(w.Transpose())
	}
	return all
}

// checkGradients has a large gradient come first, and so be sent while the small ones are computed, which then go as one.
func checkGradients(r rank) {
	widths := []int{8, 8, 8, 1024, 1024}
	g := graph.New()
	sums := gradients(g.Input("x", graph.Float32, 2, widths[0]), widths)
	for i, gradient := range sums {
		sums[i] = gradient.AllReduce(r.g, graph.Sum).Sum(0)
	}
	model := must(g.Compile(r.g.Device(), sums...))
	defer model.Close()

	whole := graph.New()
	batches := filled(r.size, func(rank int) graph.Value { return whole.Constant(random(rank, 2, widths[0])) })
	wanted := gradients(batches[0].Concat(0, batches[1:]...), widths)
	for i := range wanted {
		wanted[i] = wanted[i].Sum(0)
	}
	cpu := must(tilego.Open("cpu"))
	defer cpu.Close()
	want := must(must(whole.Compile(cpu, wanted...)).Run(r.Context()))
	for range 3 {
		compare(r, must(model.Run(r.Context(), random(r.me, 2, widths[0]))), want)
	}

	var steps []string
	for _, k := range must(model.Explain(r.Context(), random(r.me, 2, widths[0]))) {
		if name := k.Ops[0].Name; strings.HasSuffix(name, "allreduce") {
			steps = append(steps, name)
		} else if len(steps) > 0 && steps[len(steps)-1] != "kernels" {
			steps = append(steps, "kernels")
		}
	}
	order := strings.Join(steps, ", ")
	overlapped := strings.Contains(order, "start allreduce, kernels, start allreduce")
	if r.size > 1 && (!overlapped || strings.Count(order, "start") > 3) {
		r.Errorf("8 all-reduces run as: %s", order)
	}
}

func TestMistakesInGraphs(t *testing.T) {
	alone := join(t, "cpu", 0).g
	for want, build := range map[string]func(x graph.Value) graph.Value{
		"the group is nil":       func(x graph.Value) graph.Value { return x.AllReduce(nil, graph.Sum) },
		"combine only by Sum":    func(x graph.Value) graph.Value { return x.AllReduce(alone, graph.Xor) },
		"bool cannot be reduced": func(x graph.Value) graph.Value { return x.Less(0).AllReduce(alone, graph.Sum) },
		"only ranks 0 to 0":      func(x graph.Value) graph.Value { return x.FromRank(alone, 1) },
		"has no axis 2":          func(x graph.Value) graph.Value { return x.AllGather(alone, 2) },
		"never set":              func(graph.Value) graph.Value { return graph.Value{}.AllToAll(new(collective.Group), 0, 0) },
	} {
		g := graph.New()
		_, err := g.Compile(alone.Device(), build(g.Input("x", graph.Float32, 3)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}
