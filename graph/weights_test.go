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

func seededFloats(seed uint64, shape ...int) *graph.Tensor {
	r, count := rand.New(rand.NewPCG(seed, 1)), 1
	for _, n := range shape {
		count *= n
	}
	data := make([]float32, count)
	for i := range data {
		data[i] = float32(r.IntN(255)-127) / 128 // which every float of 16 bits holds
	}
	return graph.FromSlice(data, shape...)
}

// quantization is a kind of weights: plain floats if it has no bits.
type quantization struct {
	bits, group int
	offsets     bool
}

func (q quantization) weights(g *graph.Graph, elem graph.Elem, seed uint64, shape ...int) graph.Value {
	with := func(seed uint64, last int) graph.Value {
		return g.Constant(seededFloats(seed, append(slices.Clone(shape[:len(shape)-1]), last)...))
	}
	terms := shape[len(shape)-1]
	if q.bits == 0 {
		return with(seed, terms).Convert(elem)
	}
	codes := with(seed, terms*q.bits/8).Mul(128).Add(128).Convert(graph.Uint8)
	scales := with(seed+1, terms/q.group).Div(1 << q.bits).Convert(graph.F16)
	if q.offsets {
		return graph.Dequantize(elem, q.bits, codes, scales, with(seed+2, terms/q.group).Convert(graph.F16))
	}
	return graph.Dequantize(elem, q.bits, codes, scales)
}

// matchesEvaluator returns the kernels of the last device.
func matchesEvaluator(t *testing.T, g *graph.Graph, y graph.Value, tolerance float64, inputs ...*graph.Tensor) (kernels []graph.Kernel) {
	t.Helper()
	var want []float32
	for _, name := range append([]string{"interp"}, fusingDevices()...) {
		model := compile(t, g, open(t, name), y.Convert(graph.Float32))
		out, err := model.Run(t.Context(), inputs...)
		if err != nil {
			t.Fatal(name, err)
		}
		got, _ := graph.ToSlice[float32](t.Context(), out[0])
		if want == nil {
			want = got
		}
		worst, largest := 0.0, 0.0
		for i, w := range want {
			worst, largest = max(worst, math.Abs(float64(got[i]-w))), max(largest, math.Abs(float64(w)))
		}
		if !(worst < tolerance*largest) {
			t.Errorf("%s is off by %g, in results of up to %g", name, worst, largest)
		}
		kernels, err = model.Explain(t.Context(), inputs...)
		if err != nil {
			t.Fatal(name, err)
		}
		for _, k := range kernels {
			if last := k.Ops[len(k.Ops)-1]; last.Name != "weights" && slices.Contains([]string{"float32[72, 192]", "BF16[72, 192]"}, last.Type) {
				t.Errorf("%s expands the weights: %v", name, k)
			}
		}
	}
	return kernels
}

func TestDequantize(t *testing.T) {
	g := graph.New()
	codes := g.Constant(graph.FromSlice(append([]uint8{0x9f, 0x08}, make([]uint8, 14)...), 1, 16))
	scale, offset := g.Constant(graph.FromSlice([]float32{0.5}, 1, 1)), g.Constant(graph.FromSlice([]float32{10}, 1, 1))
	y := graph.Dequantize(graph.Float32, 4, codes, scale).Concat(0, graph.Dequantize(graph.Float32, 4, codes, scale, offset)).Slice(1, 0, 4)
	sixes := g.Constant(graph.FromSlice(append([]uint8{0b01_111111, 0b0010_1000, 0b000011_01}, make([]uint8, 9)...), 1, 12)) // 63, 33, 18, 3
	y = y.Concat(0, graph.Dequantize(graph.Float32, 6, sixes, scale).Slice(1, 0, 4))
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		check(t, compile(t, g, dev, y), []int{3, 4}, []float32{3.5, 0.5, 0, -4, 17.5, 14.5, 14, 10, 15.5, 0.5, -7, -14.5})
	})
	for i, bad := range []func(g *graph.Graph, codes, scales graph.Value) graph.Value{
		func(_ *graph.Graph, c, s graph.Value) graph.Value { return graph.Dequantize(graph.F16, 5, c, s) },
		func(_ *graph.Graph, c, s graph.Value) graph.Value { return graph.Dequantize(graph.F16, 6, c, s) },
		func(_ *graph.Graph, c, s graph.Value) graph.Value { return graph.Dequantize(graph.Int8, 8, c, s) },
		func(_ *graph.Graph, c, s graph.Value) graph.Value { return graph.Dequantize(graph.F16, 8, s, s) },
		func(_ *graph.Graph, c, s graph.Value) graph.Value { return graph.Dequantize(graph.F16, 8, c, s, c) },
		func(_ *graph.Graph, c, s graph.Value) graph.Value {
			return graph.Dequantize(graph.F16, 8, c.Slice(1, 0, 48), s)
		},
		func(_ *graph.Graph, c, s graph.Value) graph.Value {
			return graph.Dequantize(graph.F16, 8, c, s.Slice(0, 0, 1))
		},
	} {
		g := graph.New()
		bad(g, g.Input("codes", graph.Uint8, 2, 64), g.Input("scales", graph.F16, 2, 2))
		if g.Err() == nil {
			t.Errorf("mistake %d is accepted", i)
		}
	}
}

func TestProductsWithWeights(t *testing.T) {
	const columns, terms = 72, 192
	for i, q := range []quantization{{}, {4, 32, false}, {4, 64, true}, {8, 16, false}, {8, 32, true}, {6, 16, false}, {6, 32, true}} {
		elem, tolerance := graph.BF16, 1e-2
		if i%2 == 0 {
			elem, tolerance = graph.Float32, 1e-5
		}
		for _, rows := range []int{1, []int{3, 20}[i/2%2]} {
			t.Run(fmt.Sprint(q, rows), func(t *testing.T) {
				g := graph.New()
				x := g.Input("x", graph.Float32, rows, terms).NormalizeRMS(1e-5, -1).Convert(elem)
				gate, up := q.weights(g, elem, 1, columns, terms), q.weights(g, elem, 5, columns, terms)
				y := x.MatMulTo(graph.Float32, gate.Transpose()).Sigmoid().Mul(x.MatMulTo(graph.Float32, up.Transpose()))
				kernels := matchesEvaluator(t, g, y, 4*tolerance, seededFloats(9, rows, terms))
				if devices := fusingDevices(); rows == 1 && devices[len(devices)-1] != "cpu" && len(kernels) != 1 {
					t.Errorf("a norm and two products of one row take %d kernels on a GPU: %v", len(kernels), kernels)
				}
			})
		}
		for _, rows := range []int{1, []int{9, 2}[i/2%2]} {
			t.Run(fmt.Sprint(q, "picked", rows), func(t *testing.T) {
				g := graph.New()
				x, picks := g.Input("x", graph.Float32, 4, rows, terms).Convert(elem), g.Input("picks", graph.Int32, 4)
				y := x.MatMulTo(graph.Float32, q.weights(g, elem, 1, 3, columns, terms).Take(0, picks).Transpose())
				kernels := matchesEvaluator(t, g, y, tolerance, seededFloats(9, 4, rows, terms), graph.FromSlice([]int32{2, 0, 2, 1}))
				for _, k := range kernels {
					if slices.ContainsFunc(k.Ops, func(op graph.Op) bool { return op.Name == "gather" }) {
						t.Errorf("the picked weights are copied: %v", k)
					}
				}
			})
		}
		t.Run(fmt.Sprint(q, "rows"), func(t *testing.T) {
			g := graph.New()
			y := q.weights(g, elem, 1, columns, terms).Take(0, g.Input("tokens", graph.Int32, 3))
			matchesEvaluator(t, g, y, tolerance, graph.FromSlice([]int32{71, 0, 5}))
		})
	}
}

// A CPU multiplies these in integers, in tiles that overhang the rows, and with rows that the result takes in another order.
func TestManyRowsByQuantizedWeights(t *testing.T) {
	const columns, terms = 72, 224
	for _, q := range []quantization{{4, 32, false}, {8, 16, true}, {6, 32, true}} {
		g := graph.New()
		x := g.Input("x", graph.Float32, 5, 7, 2, terms).Convert(graph.BF16)
		y := x.MatMulTo(graph.Float32, q.weights(g, graph.BF16, 1, columns, terms).Transpose()).Transpose(2, 1, 0, 3)
		matchesEvaluator(t, g, y, 1e-2, seededFloats(9, 5, 7, 2, terms))
	}
}

func TestExtremeRowsByQuantizedWeights(t *testing.T) {
	const terms = 64
	inf := float32(math.Inf(1))
	firsts := []float32{0x1p120, 0x1p-120, 0, inf, -inf}
	x := make([]float32, len(firsts)*terms)
	for i, first := range firsts {
		x[i*terms], x[i*terms+1] = first, min(max(first, -0x1p120), 0x1p120)/2
	}
	codes := make([]uint8, 2*terms)
	codes[0], codes[1], codes[terms], codes[terms+1] = 130, 132, 127, 128
	for _, offsets := range []int{0, 1} {
		g := graph.New()
		ofGroups := func(x float32) graph.Value { return g.Constant(graph.FromSlice([]float32{x, x, x, x}, 2, 2)) }
		w := graph.Dequantize(graph.BF16, 8, g.Constant(graph.FromSlice(codes, 2, terms)), ofGroups(1), []graph.Value{ofGroups(-128)}[:offsets]...)
		y := g.Input("x", graph.Float32, len(firsts), terms).Convert(graph.BF16).MatMulTo(graph.Float32, w.Transpose())
		out, err := compile(t, g, open(t, "cpu"), y).Run(t.Context(), graph.FromSlice(x, len(firsts), terms))
		if err != nil {
			t.Fatal(err)
		}
		got, _ := graph.ToSlice[float32](t.Context(), out[0])
		want := []float32{0x1p122, -0x1p120, 0x1p-118, -0x1p-120, 0, 0, inf, -inf, -inf, inf}
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return a == b || math.Abs(float64(a/b-1)) < 1e-4 }) {
			t.Errorf("with %d tensors of offsets, got %v, want %v", offsets, got, want)
		}
	}
}

func TestInfiniteTermByQuantizedWeights(t *testing.T) {
	const columns, terms = 64, 256
	inf := float32(math.Inf(1))
	x, codes, want := slices.Repeat([]float32{1}, terms), slices.Repeat([]uint8{0x99}, columns*terms), slices.Repeat([]float32{inf}, columns)
	x[0], codes[terms], want[1] = inf, 0, -inf
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		for _, offsets := range []int{0, 1} {
			g := graph.New()
			scales := g.Constant(seededFloats(1, columns, terms/32)).Abs().Add(1).Div(1 << 20)
			w := graph.Dequantize(graph.BF16, 8, g.Constant(graph.FromSlice(codes, columns, terms)), scales, []graph.Value{scales.Mul(-128)}[:offsets]...)
			y := g.Input("x", graph.Float32, 1, terms).Convert(graph.BF16).MatMulTo(graph.Float32, w.Transpose())
			check(t, compile(t, g, dev, y), []int{1, columns}, want, graph.FromSlice(x, 1, terms))
		}
	})
}

func TestLongRowOfWeights(t *testing.T) {
	const terms = 33 << 10
	for _, q := range []quantization{{}, {4, 32, false}} {
		g := graph.New()
		y := g.Input("x", graph.Float32, 1, terms).MatMul(q.weights(g, graph.Float32, 1, 5, terms).Transpose())
		matchesEvaluator(t, g, y, 1e-4, seededFloats(2, 1, terms))
	}
}

func TestAttendPaged(t *testing.T) {
	const queries, heads, size, page = 2, 4, 16, 16
	inputs := []*graph.Tensor{
		seededFloats(1, 2, queries, heads, size), seededFloats(2, 5, 2, 2, page, size),
		graph.FromSlice([]int32{3, 0, 4, 1}, 2, 2), graph.FromSlice([]int32{7, 29}),
	}
	g := graph.New()
	q, cache := g.Input("q", graph.Float32, graph.Any, queries, heads, size), g.Input("cache", graph.Float32, 5, 2, 2, page, size)
	pages, lengths := g.Input("pages", graph.Int32, 2, 2), g.Input("lengths", graph.Int32, 2)

	both := cache.Take(0, pages).Transpose(2, 0, 3, 1, 4, 5).Reshape(2, 2, 2, 1, 2*page, size)
	scores := q.Reshape(2, queries, 2, 2, size).Transpose(0, 2, 3, 1, 4).MatMul(both.Slice(0, 0, 1).Squeeze(0).Transpose()).Div(4)
	last := lengths.Reshape(2, 1, 1, 1, 1).Sub(queries).Add(g.Iota(graph.Int32, 0, queries, 1))
	scores = g.Iota(graph.Int32, 0, 2*page).LessEqual(last).Where(scores, math.Inf(-1))
	want := scores.Softmax(-1).MatMul(both.Slice(0, 1, 2).Squeeze(0)).Transpose(0, 3, 1, 2, 4).Reshape(2, queries, heads, size)

	isClose := q.AttendPaged(cache, pages, lengths).Sub(want).Abs().Less(1e-5).All().Reshape(1).Convert(graph.Float32)
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		model := compile(t, g, dev, isClose)
		for range 3 { // the second run captures
			check(t, model, []int{1}, []float32{1}, inputs...)
		}
	})
}

// Small kernels stand between the products, and on a GPU let the next product start early.
func TestChainOfRowProducts(t *testing.T) {
	const size = 64
	g := graph.New()
	x := g.Input("x", graph.Float32, 1, size)
	for layer := range uint64(3) {
		x = x.MatMul(quantization{}.weights(g, graph.Float32, layer, size, size)).Scan(graph.Sum, 1).Scan(graph.Maximum, 1).Div(size)
	}
	matchesEvaluator(t, g, x, 1e-4, seededFloats(7, 1, size))
}

// The products have many more rows than a GPU has programs at once, and the last program has fewer than the others.
func TestRowProductsInTurns(t *testing.T) {
	for i, q := range []quantization{{4, 32, false}, {4, 128, true}, {8, 16, false}, {}, {6, 16, false}, {6, 32, true}, {8, 32, false}} {
		terms, elem, tolerance := []int{2048, 768, 384, 512, 1536, 224, 8448}[i], graph.BF16, 2e-2
		if i == 1 {
			elem, tolerance = graph.Float32, 1e-5
		}
		columns := []int{276, 276, 276, 276, 44, 44, 12}[i]
		g := graph.New()
		x := g.Input("x", graph.Float32, 1, terms).NormalizeRMS(1e-5, -1).Convert(elem)
		times := func(seed uint64) graph.Value {
			return x.MatMulTo(graph.Float32, q.weights(g, elem, seed, columns, terms).Transpose())
		}
		y := times(1).Add(g.Input("residual", graph.Float32, 1, columns))
		if q.bits > 0 {
			y = y.Sub(times(5))
		}
		matchesEvaluator(t, g, y, tolerance, seededFloats(9, 1, terms), seededFloats(3, 1, columns))
	}
}

func TestPickedWeightsInTurns(t *testing.T) {
	for terms, picks := range map[int][]int32{256: {1}, 1024: {2, 0}} {
		g := graph.New()
		x := g.Input("x", graph.Float32, len(picks), 1, terms).Convert(graph.BF16)
		w := quantization{4, 32, true}.weights(g, graph.BF16, 1, 3, 132, terms).Take(0, g.Input("picks", graph.Int32, len(picks)))
		matchesEvaluator(t, g, x.MatMulTo(graph.Float32, w.Transpose()), 1e-2, seededFloats(9, len(picks), 1, terms), graph.FromSlice(picks))
	}
}

func TestHugeAndTinyRowByQuantizedWeights(t *testing.T) {
	const terms = 64
	for _, q := range []quantization{{4, 32, false}, {8, 32, true}} {
		g := graph.New()
		x := g.Input("x", graph.Float32, 1, terms).Mul(g.Input("size", graph.Float32)).Convert(graph.BF16)
		y := x.MatMulTo(graph.Float32, q.weights(g, graph.BF16, 1, 4, terms).Transpose())
		for _, size := range []float32{0x1p100, 0x1p-100} {
			matchesEvaluator(t, g, y, 2e-2, seededFloats(2, 1, terms), graph.Scalar(size))
		}
	}
}

func TestOutlierByZeroWeights(t *testing.T) {
	const columns, terms = 8, 256
	random := rand.New(rand.NewPCG(3, 1))
	codes, row := make([]uint8, columns*terms/2), make([]float32, terms)
	for i := range codes {
		codes[i], row[i%terms] = uint8(random.Uint32()), float32(random.NormFloat64())
	}
	row[0] = 1024
	for column := range columns {
		codes[column*terms/2] = 0x38 // the first weight is zero
	}
	g := graph.New()
	scales := g.Constant(graph.FromSlice(slices.Repeat([]float32{0.125}, columns*terms/32), columns, terms/32))
	w := graph.Dequantize(graph.BF16, 4, g.Constant(graph.FromSlice(codes, columns, terms/2)), scales)
	y := g.Input("x", graph.Float32, 1, terms).Convert(graph.BF16).MatMulTo(graph.Float32, w.Transpose())
	matchesEvaluator(t, g, y, 1e-2, graph.FromSlice(row, 1, terms))
}

func TestSmallNeighboursShareALaunch(t *testing.T) {
	g := graph.New()
	x := g.Input("x", graph.Float32, 4, 6)
	model := compile(t, g, open(t, "sim:sm_90"), x.Add(1), x.Slice(0, 1, 2).Slice(1, 0, 2).Neg())
	input := seededFloats(1, 4, 6)
	kernels, err := model.Explain(t.Context(), input)
	if err != nil || len(kernels) != 1 {
		t.Fatalf("got the kernels %v and the error %v, want one kernel", kernels, err)
	}
	out, err := model.Run(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	all, _ := graph.ToSlice[float32](t.Context(), input)
	sums, _ := graph.ToSlice[float32](t.Context(), out[0])
	negated, _ := graph.ToSlice[float32](t.Context(), out[1])
	if sums[0] != all[0]+1 || sums[23] != all[23]+1 || !slices.Equal(negated, []float32{-all[6], -all[7]}) {
		t.Errorf("got %v and %v from %v", sums, negated, all)
	}
}

func TestLayersShareTheirSines(t *testing.T) {
	const size = 64
	g := graph.New()
	x := g.Input("x", graph.Float32, 1, size)
	sines := x.Mul(3).Sin()
	for layer := range uint64(5) {
		x = x.MatMul(quantization{}.weights(g, graph.Float32, layer, size, size)).Mul(sines).Div(4)
	}
	kernels := matchesEvaluator(t, g, x, 1e-4, seededFloats(7, 1, size))
	kernels = slices.DeleteFunc(kernels, func(k graph.Kernel) bool { return !strings.Contains(k.Source, "tl.Sin(") })
	if len(kernels) != 1 {
		t.Errorf("%d kernels compute the sines", len(kernels))
	}
}
