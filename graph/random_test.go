package graph_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

var (
	randomGraphs = flag.Int("graphs", 40, "how many random graphs each device runs")
	firstSeed    = flag.Int("seed", 0, "the seed of the first random graph")
)

// drawing builds a random graph of one element type. With integers every result is exact. With floats every op is
// continuous and keeps its values small, so that rounding stays a small error.
type drawing struct {
	*rand.Rand
	g      *graph.Graph
	elem   graph.Elem
	inputs []*graph.Tensor
	made   values
}

func pick[T any](d *drawing, choices ...T) T { return choices[d.IntN(len(choices))] }

func elements(shape []int) int {
	count := 1
	for _, size := range shape {
		count *= size
	}
	return count
}

func (d *drawing) size() int { return pick(d, 1, 2, 3, 4, 5, 6, 8, 12, 16, 17, 32, 48, 70) }

func (d *drawing) shape(rank int) []int {
	for {
		shape := make([]int, rank)
		for axis := range shape {
			shape[axis] = d.size()
		}
		if rank > 0 && d.IntN(12) == 0 {
			shape[d.IntN(rank)] = pick(d, 0, 300, 2500, 9000)
		}
		if elements(shape) <= 20000 {
			return shape
		}
	}
}

// leaf adds an input or a constant of whole numbers from low up to high.
func (d *drawing) leaf(low, high int, shape ...int) graph.Value {
	data := make([]int32, elements(shape))
	for i := range data {
		data[i] = int32(low + d.IntN(max(high-low, 1)))
	}
	t := graph.FromSlice(data, shape...)
	if len(shape) == 0 {
		t = graph.Scalar(data[0])
	}
	if d.IntN(3) == 0 {
		return d.g.Constant(t)
	}
	d.inputs = append(d.inputs, t)
	return d.g.Input(fmt.Sprint("x", len(d.inputs)), graph.Int32, shape...)
}

func (d *drawing) fresh(shape ...int) graph.Value {
	x := d.leaf(-8, 9, shape...).Convert(d.elem)
	if d.elem.IsFloat() {
		return x.Mul(0.125)
	}
	return x
}

// partner returns a value that broadcasts with x: one that there is, or a new one.
func (d *drawing) partner(x graph.Value) graph.Value {
	for _, i := range d.Perm(len(d.made)) {
		y := d.made[i]
		fits := func(a, b int) bool { return a == b || b == 1 }
		if y.Rank() <= x.Rank() && slices.EqualFunc(x.Shape()[x.Rank()-y.Rank():], y.Shape(), fits) && d.IntN(3) > 0 {
			return y
		}
	}
	shape := x.Shape()[d.IntN(x.Rank()+1):]
	for axis := range shape {
		shape[axis] = pick(d, shape[axis], shape[axis], 1)
	}
	return d.fresh(shape...)
}

func (d *drawing) tame(x graph.Value, terms int) graph.Value {
	if d.elem.IsFloat() {
		return x.Mul(1 / math.Sqrt(float64(max(terms, 1)))).Tanh()
	}
	return x
}

func (d *drawing) elementwise(x graph.Value) graph.Value {
	y := d.partner(x)
	common := values{x.Sub(y), x.Max(y), x.Min(y).Abs(), x.Neg().Add(3), d.leaf(0, 2, y.Shape()...).Equal(1).Where(x, y)}
	if d.elem.IsFloat() {
		return pick(d, append(common, x.Add(y).Mul(0.5), x.Tanh().Mul(y), x.Div(y.Mul(y).Add(1).Sqrt()), x.GELU(), x.Sigmoid(), x.Tanh().Pow(2))...)
	}
	return pick(d, append(common, x.Mul(y), x.Div(y), x.Rem(y), x.Xor(y), x.ShiftRight(y), x.ShiftLeft(3), x.OnesCount(), x.LeadingZeros(),
		x.Less(y).Or(x.Equal(2)).Convert(d.elem), x.Convert(graph.Uint8).Convert(graph.Float32).Convert(d.elem))...)
}

func (d *drawing) reshape(x graph.Value) graph.Value {
	var shape []int
	left := elements(x.Shape())
	for range d.IntN(4) {
		if size := d.size(); left%size == 0 {
			shape, left = append(shape, size), left/size
		}
	}
	return x.Reshape(slices.Insert(shape, d.IntN(len(shape)+1), left)...)
}

func (d *drawing) rearrange(x graph.Value, axis, size int) graph.Value {
	start, step := d.IntN(size+1), 1+d.IntN(3)
	switch d.IntN(7) {
	case 0:
		return x.Transpose(d.Perm(x.Rank())...)
	case 1:
		return x.Strided(axis, start, (size-start+step-1)/step, step)
	case 2:
		return x.Reverse(axis)
	case 3:
		return x.Pad(axis, d.IntN(3), d.IntN(3), pick(d, 0, 0, 1), d.fresh())
	case 4:
		return x.Slice(axis, start, size).Concat(axis, d.elementwise(x).Slice(axis, 0, start), x)
	case 5:
		return x.Windows(axis, 1+d.IntN(3), step, 1+d.IntN(2))
	}
	return x.ExpandDims(axis).Broadcast(slices.Insert(x.Shape(), axis, 1+step)...)
}

func (d *drawing) combine(x graph.Value, axis, size int) graph.Value {
	how := pick(d, graph.Sum, graph.Maximum, graph.Minimum)
	axes := pick(d, []int{axis}, []int{-1}, d.Perm(x.Rank())[:1+d.IntN(x.Rank())])
	switch choice := d.IntN(6); {
	case choice == 0:
		return d.tame(x.Scan(how, axis), size)
	case choice == 1 && d.elem.IsFloat():
		return pick(d, x.Softmax(axis), x.Normalize(0.5, axes...), x.NormalizeRMS(0.5, axis))
	case choice == 1 && size > 0:
		return pick(d, x.ArgMax(axis), x.ArgSort(axis, d.IntN(2) == 0)).Convert(d.elem)
	case choice == 2 && !d.elem.IsFloat():
		return pick(d, x.Reduce(graph.Xor, axes...), x.Or(1).Reduce(graph.Product, axes...), x.Less(7).All(axes...).Convert(d.elem))
	}
	y := d.tame(x.Reduce(how, axes...), elements(x.Shape()))
	return pick(d, y, x.Sub(y))
}

func (d *drawing) index(x graph.Value, axis, size int) graph.Value {
	shape := x.Shape()
	shape[axis] = d.size()
	updates, indices := d.fresh(shape...), make(values, x.Rank())
	for i := range indices {
		indices[i] = updates.Indices(i)
	}
	indices[axis] = pick(d, d.leaf(-1, size+1, shape...), d.leaf(-1, size+1, shape[axis:]...), indices[axis].Mul(2).Sub(1))
	switch choice := d.IntN(5); {
	case choice == 0 && size > 0:
		return x.Take(axis, d.leaf(-size, size, d.size()))
	case choice == 1:
		return x.Update(axis, d.leaf(-1, size), updates)
	case choice == 2:
		return d.tame(x.Scatter(pick(d, graph.Sum, graph.Product, graph.Maximum), updates, indices...), 1)
	}
	return x.Gather(indices...)
}

// factor returns x as an operand of a product, which for integers is mostly bytes.
func (d *drawing) factor(x graph.Value) graph.Value {
	if d.elem.IsFloat() {
		return x
	}
	return x.Convert(pick(d, graph.Int8, graph.Int8, graph.Uint8, graph.Uint8, d.elem))
}

func (d *drawing) multiply(x graph.Value) graph.Value {
	batch, k := x.Shape()[:x.Rank()-2], x.Shape()[x.Rank()-1]
	batch = batch[d.IntN(len(batch)+1):]
	weights := func(n int) graph.Value {
		return pick(d, d.fresh(append(batch, k, n)...), d.fresh(append(batch, n, k)...).Transpose())
	}
	y := d.factor(x).MatMulTo(d.elem, d.factor(weights(d.size())))
	switch choice := d.IntN(4); {
	case choice == 0 && d.elem.IsFloat() && y.Shape()[y.Rank()-1] > 0:
		scores := pick(d, y, y.Mul(0.25), d.elementwise(y), y.Indices(-1).LessEqual(y.Indices(-2)).Where(y, math.Inf(-1)))
		return scores.Softmax(-1).MatMul(d.fresh(append(batch, y.Shape()[y.Rank()-1], d.size())...))
	case choice == 1:
		return d.tame(y.Add(d.partner(y)), k)
	}
	return d.tame(y, k)
}

func (d *drawing) convolve(x graph.Value) graph.Value {
	channels := x.Shape()[1]
	o := graph.ConvOptions{Groups: pick(d, 1, 1, max(channels, 1), 2-channels%2), Elem: d.elem}
	shape := []int{o.Groups * pick(d, 1, 3, 16), channels / o.Groups}
	for range x.Rank() - 2 {
		shape = append(shape, pick(d, 1, 2, 3, 3))
		o.Strides, o.Dilations = append(o.Strides, pick(d, 1, 1, 1, 2)), append(o.Dilations, pick(d, 1, 1, 2))
		o.Before, o.After = append(o.Before, d.IntN(3)), append(o.After, d.IntN(2))
	}
	y := d.factor(x).Conv(d.factor(d.fresh(shape...)), o)
	return d.tame(y.Add(d.partner(y)), elements(shape[1:]))
}

func (d *drawing) step() graph.Value {
	x := d.made[max(len(d.made)-1-pick(d, 0, 0, 0, 1, 3), 0)]
	if x.Rank() == 0 {
		return x.Add(d.fresh(d.shape(2)...))
	}
	axis := d.IntN(x.Rank())
	switch size, choice := x.Shape()[axis], d.IntN(14); {
	case choice < 1:
		return d.reshape(x)
	case choice < 4:
		return d.rearrange(x, axis, size)
	case choice < 6:
		return d.combine(x, axis, size)
	case choice < 7:
		return d.index(x, axis, size)
	case choice < 9 && x.Rank() >= 2:
		return d.multiply(x)
	case choice < 10 && x.Rank() >= 3 && x.Shape()[1] < 100:
		return d.convolve(x)
	}
	return d.elementwise(x)
}

// drawGraph returns the outputs, as float64 if they are floats and else as int64.
func drawGraph(seed int) (d *drawing, outputs values) {
	d = &drawing{Rand: rand.New(rand.NewPCG(uint64(seed), 23)), g: graph.New()}
	d.elem = pick(d, graph.Float32, graph.Float32, graph.Float32, graph.Int32, graph.Int32, graph.Int64, graph.Float64, graph.F16)
	d.made = values{d.fresh(d.shape(1 + d.IntN(4))...)}
	for range 3 + d.IntN(10) {
		if x := d.step(); elements(x.Shape()) <= 40000 && x.Rank() <= 5 {
			d.made = append(d.made, x)
		}
	}
	return d, values{d.made[len(d.made)-1], pick(d, d.made...)}
}

func floatsOf(t *testing.T, x *graph.Tensor) []float64 {
	t.Helper()
	g := graph.New()
	wide, err := g.Constant(x).Convert(graph.Float64).Known()
	if err != nil {
		t.Fatal(err)
	}
	floats, err := graph.ToSlice[float64](t.Context(), wide)
	if err != nil {
		t.Fatal(err)
	}
	return floats
}

// agree checks a model against the evaluator, before and after its launch is captured.
func agree(t *testing.T, model, oracle *graph.Model, tolerance float64, inputs ...*graph.Tensor) {
	t.Helper()
	want, err := oracle.Run(t.Context(), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		got, err := model.Run(t.Context(), inputs...)
		if err != nil {
			t.Fatalf("%v\n%v", err, model)
		}
		for i := range want {
			x, y := floatsOf(t, got[i]), floatsOf(t, want[i])
			if !slices.Equal(got[i].Shape(), want[i].Shape()) || got[i].Elem() != want[i].Elem() {
				t.Fatalf("output %d is %v, want %v", i, got[i], want[i])
			}
			for j := range y {
				if x[j] != y[j] && !(math.Abs(x[j]-y[j]) <= tolerance*(1+math.Abs(y[j]))) && !(math.IsNaN(x[j]) && math.IsNaN(y[j])) {
					kernels, _ := model.Explain(t.Context(), inputs...)
					t.Fatalf("element %d of output %d is %v, want %v\n%v%v", j, i, x[j], y[j], model, kernels)
				}
			}
		}
	}
}

func TestRandomGraphs(t *testing.T) {
	tolerances := map[graph.Elem]float64{graph.Float32: 1e-3, graph.Float64: 1e-9, graph.F16: 0.05}
	interp := open(t, "interp")
	for i, name := range fusingDevices() {
		dev := open(t, name)
		for n := range *randomGraphs {
			seed := *firstSeed + i**randomGraphs + n
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { checkRandomGraph(t, dev, interp, seed, tolerances) })
		}
	}
}

func checkRandomGraph(t *testing.T, dev, interp *tilego.Device, seed int, tolerances map[graph.Elem]float64) {
	d, outputs := drawGraph(seed)
	options, tolerance := graph.Options{}, tolerances[d.elem]
	if d.elem == graph.Float32 && d.IntN(3) == 0 {
		options.Precision, tolerance = pick(d, graph.TF32, graph.RoundToF16), tolerances[graph.F16]
	}
	model, err := d.g.CompileWith(dev, options, outputs...)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	agree(t, model, compile(t, d.g, interp, outputs...), tolerance, d.inputs...)
}
