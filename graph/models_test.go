package graph_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tilego/tilego/graph"
)

// network builds well-known architectures with seeded weights.
type network struct {
	g    *graph.Graph
	rand *rand.Rand
}

func newNetwork() network { return network{graph.New(), rand.New(rand.NewPCG(1, 2))} }

func (n network) numbers(scale float32, shape ...int) *graph.Tensor {
	data := make([]float32, elements(shape))
	for i := range data {
		data[i] = (2*n.rand.Float32() - 1) * scale
	}
	return graph.FromSlice(data, shape...)
}

func (n network) tokens(vocabulary int, shape ...int) *graph.Tensor {
	data := make([]int64, elements(shape))
	for i := range data {
		data[i] = n.rand.Int64N(int64(vocabulary))
	}
	return graph.FromSlice(data, shape...)
}

func (n network) weights(terms int, shape ...int) graph.Value {
	return n.g.Constant(n.numbers(float32(math.Sqrt(3/float64(terms))), shape...))
}

func (n network) linear(x graph.Value, outputs int) graph.Value {
	inputs := x.Shape()[x.Rank()-1]
	return x.MatMul(n.weights(inputs, inputs, outputs)).Add(n.weights(inputs, outputs))
}

func (n network) norm(x graph.Value) graph.Value {
	width := x.Shape()[x.Rank()-1]
	return x.Normalize(1e-5, -1).Mul(n.weights(1, width)).Add(n.weights(width, width))
}

func (n network) attention(x graph.Value, heads int) graph.Value {
	width := x.Shape()[2]
	project := func() graph.Value { return n.linear(x, width).SplitAxis(2, heads, width/heads).Transpose(0, 2, 1, 3) }
	scores := project().MatMul(project().Transpose()).Mul(1 / math.Sqrt(float64(width/heads)))
	return n.linear(scores.Softmax(-1).MatMul(project()).Transpose(0, 2, 1, 3).MergeAxes(2, 3), width)
}

func (n network) mlp(x graph.Value) graph.Value {
	return n.linear(n.linear(x, 4*x.Shape()[2]).GELU(), x.Shape()[2])
}

func (n network) bert(vocabulary, width, heads, layers int) graph.Value {
	ids := n.g.Input("ids", graph.Int64, graph.Any, graph.Any)
	x := n.norm(n.weights(1, vocabulary, width).Take(0, ids).Add(n.weights(1, 512, width).Take(0, ids.Indices(1))))
	for range layers {
		x = n.norm(x.Add(n.attention(x, heads)))
		x = n.norm(x.Add(n.mlp(x)))
	}
	return x
}

func (n network) conv(x graph.Value, filters, size, stride, padding int) graph.Value {
	channels, pads := x.Shape()[1], []int{padding, padding}
	w := n.weights(channels*size*size, filters, channels, size, size)
	return x.Conv(w, graph.ConvOptions{Strides: []int{stride, stride}, Before: pads, After: pads}).Add(n.weights(channels, filters, 1, 1))
}

func (n network) vit(side, width, heads, layers int) graph.Value {
	x := n.conv(n.g.Input("images", graph.Float32, graph.Any, 3, side, side), width, 16, 16, 0).MergeAxes(2, 3).Transpose()
	x = x.Pad(1, 1, 0, 0, 0.5)
	x = x.Add(n.weights(width, x.Shape()[1:]...))
	for range layers {
		x = x.Add(n.attention(n.norm(x), heads))
		x = x.Add(n.mlp(n.norm(x)))
	}
	return n.linear(n.norm(x).Slice(1, 0, 1).Squeeze(1), 1000)
}

func (n network) resnet(side, width int, blocks ...int) graph.Value {
	x := n.conv(n.g.Input("images", graph.Float32, graph.Any, 3, side, side), width, 7, 2, 3).ReLU()
	x = x.Pad(2, 1, 1, 0, math.Inf(-1)).Pad(3, 1, 1, 0, math.Inf(-1)).Windows(2, 3, 2, 1).Windows(3, 3, 2, 1).Reduce(graph.Maximum, 4, 5).Squeeze(4, 5)
	for stage, count := range blocks {
		for block := range count {
			stride, shortcut := 1, x
			if block == 0 {
				stride = min(stage+1, 2)
				shortcut = n.conv(x, 4*width, 1, stride, 0)
			}
			x = n.conv(n.conv(n.conv(x, width, 1, 1, 0).ReLU(), width, 3, stride, 1).ReLU(), 4*width, 1, 1, 0).Add(shortcut).ReLU()
		}
		width *= 2
	}
	return n.linear(x.Mean(2, 3).Squeeze(2, 3), 1000)
}

// TestNetworks also counts kernels: a product or a convolution has its epilogue, and attention and each norm are one.
func TestNetworks(t *testing.T) {
	tests := []struct {
		name    string
		build   func(n network) (graph.Value, *graph.Tensor)
		kernels int
	}{
		{"bert", func(n network) (graph.Value, *graph.Tensor) { return n.bert(50, 64, 2, 2), n.tokens(50, 2, 19) }, 2 + 2*7},
		{"vit", func(n network) (graph.Value, *graph.Tensor) { return n.vit(32, 64, 2, 1), n.numbers(1, 2, 3, 32, 32) }, 5 + 7},
		{"resnet", func(n network) (graph.Value, *graph.Tensor) {
			return n.resnet(16, 32, 1, 1), n.numbers(1, 2, 3, 16, 16)
		}, 5 + 2*4},
	}
	interp := open(t, "interp")
	for _, name := range fusingDevices() {
		dev := open(t, name)
		for _, test := range tests {
			for precision, tolerance := range map[graph.Precision]float64{graph.Exact: 1e-4, graph.RoundToBF16: 0.1} {
				if precision == graph.Exact && strings.HasPrefix(name, "sim") {
					continue // slow, and the random graphs have it
				}
				t.Run(fmt.Sprint(name, "/", test.name, "/", precision), func(t *testing.T) {
					n := newNetwork()
					y, x := test.build(n)
					model, err := n.g.CompileWith(dev, graph.Options{Precision: precision}, y)
					if err != nil {
						t.Fatal(err)
					}
					defer model.Close()
					agree(t, model, compile(t, n.g, interp, y), tolerance, x)
					kernels, err := model.Explain(t.Context(), x)
					kernels = slices.CompactFunc(kernels, func(a, b graph.Kernel) bool { return a.Source == b.Source }) // the two passes of a split sum
					if err != nil || len(kernels) > test.kernels {
						t.Errorf("got %d kernels, %v; want at most %d\n%v", len(kernels), err, test.kernels, kernels)
					}
				})
			}
		}
	}
}

// Of the last layer's products, only those for keys and values need more than the token that is classified.
func TestUnusedRows(t *testing.T) {
	n := newNetwork()
	y, x := n.vit(48, 64, 2, 1), n.numbers(1, 3, 3, 48, 48)
	kernels, err := compile(t, n.g, open(t, "cpu"), y).Explain(t.Context(), x)
	if err != nil {
		t.Fatal(err)
	}
	var products []string
	for _, k := range kernels {
		for _, op := range k.Ops {
			if op.Name == "dot" {
				products = append(products, strings.TrimPrefix(op.Type, "float32"))
			}
		}
	}
	slices.Sort(products)
	if got, want := fmt.Sprint(products), "[[27, 64] [3, 1000] [3, 2, 1, 10] [3, 256] [3, 64] [3, 64] [3, 64] [30, 128]]"; got != want {
		t.Errorf("got products %s, want %s", got, want)
	}
}

// On Hopper, the taps of a strided window are boxes of the image's phases.
func TestStridedConvolutions(t *testing.T) {
	n := newNetwork()
	x := n.g.Input("x", graph.Float32, 2, 32, 12, 6)
	options := graph.ConvOptions{Strides: []int{2, 3}, Dilations: []int{2, 1}, Before: []int{3, 1}, After: []int{1, 2}}
	outputs, input := values{x.Conv(n.weights(192, 16, 32, 3, 2), options), n.conv(x.Slice(1, 0, 3), 16, 7, 2, 3)}, n.numbers(1, 2, 32, 12, 6)
	for _, name := range fusingDevices() {
		model, err := n.g.CompileWith(open(t, name), graph.Options{Precision: graph.RoundToF16}, outputs...)
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		agree(t, model, compile(t, n.g, open(t, "interp"), outputs...), 5e-3, input)
	}
}

var showKernels = flag.Bool("kernels", false, "have the benchmarks list their kernels' times")

// BenchmarkNetworks runs on the best device: in bf16 on a GPU, and in float32 on the CPU.
func BenchmarkNetworks(b *testing.B) {
	encoder := func(width, layers, batch, length int) func(network) (graph.Value, *graph.Tensor) {
		return func(n network) (graph.Value, *graph.Tensor) {
			return n.bert(30522, width, 12, layers), n.tokens(30522, batch, length)
		}
	}
	resnet := func(batch int) func(network) (graph.Value, *graph.Tensor) {
		return func(n network) (graph.Value, *graph.Tensor) {
			return n.resnet(224, 64, 3, 4, 6, 3), n.numbers(1, batch, 3, 224, 224)
		}
	}
	vit := func(batch int) func(network) (graph.Value, *graph.Tensor) {
		return func(n network) (graph.Value, *graph.Tensor) {
			return n.vit(224, 768, 12, 12), n.numbers(1, batch, 3, 224, 224)
		}
	}
	dev := open(b, "")
	onGPU := !dev.Info().Native
	for _, row := range []struct {
		name     string
		cpu, gpu bool
		build    func(network) (graph.Value, *graph.Tensor)
	}{
		{"minilm-1x32", true, true, encoder(384, 6, 1, 32)},
		{"minilm-32x128", true, false, encoder(384, 6, 32, 128)},
		{"minilm-256x128", false, true, encoder(384, 6, 256, 128)},
		{"bert-base-1x384", true, false, encoder(768, 12, 1, 384)},
		{"bert-base-32x384", false, true, encoder(768, 12, 32, 384)},
		{"resnet50-1", true, true, resnet(1)},
		{"resnet50-128", false, true, resnet(128)},
		{"vit-base-1", true, false, vit(1)},
		{"vit-base-64", false, true, vit(64)},
	} {
		if onGPU && !row.gpu || !onGPU && !row.cpu {
			continue
		}
		b.Run(row.name, func(b *testing.B) {
			n, options := newNetwork(), graph.Options{}
			if onGPU {
				options.Precision = graph.RoundToBF16
			}
			y, x := row.build(n)
			model, err := n.g.CompileWith(dev, options, y)
			if err != nil {
				b.Fatal(err)
			}
			defer model.Close()
			if onGPU && x.Elem() == graph.Float32 {
				images, err := graph.ToDevice[float32](dev, x)
				if err != nil {
					b.Fatal(err)
				}
				x = graph.FromDevice(images)
			}
			measure(b, model, x)
		})
	}
}

func measure(b *testing.B, model *graph.Model, x *graph.Tensor) {
	start := time.Now()
	out, err := model.RunOnDevice(b.Context(), x)
	first := time.Since(start)
	if err == nil {
		err = model.RunInto(b.Context(), out, x)
	}
	for err == nil && b.Loop() {
		err = model.RunInto(b.Context(), out, x)
	}
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(first.Seconds(), "first-s")
	if !*showKernels {
		return
	}
	kernels, err := model.Explain(b.Context(), x)
	if err != nil {
		b.Fatal(err)
	}
	var names []string
	times := map[string][]time.Duration{}
	for _, k := range kernels {
		name := fmt.Sprint(k, " in ", k.Programs)
		if times[name] == nil {
			names = append(names, name)
		}
		times[name] = append(times[name], k.Time.Round(100*time.Nanosecond))
	}
	for _, name := range names {
		fmt.Printf("%3d× %v %s\n", len(times[name]), times[name][:min(len(times[name]), 4)], name)
	}
}
