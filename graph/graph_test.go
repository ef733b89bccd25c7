package graph_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
	"github.com/tilego/tilego/internal/device"
)

type values = []graph.Value

func open(t testing.TB, name string) *tilego.Device {
	t.Helper()
	dev, err := tilego.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dev.Close() })
	return dev
}

// fusingDevices returns the devices under test that run generated kernels. One instruction set and one simulated GPU stand
// for the others, unless the environment names them.
func fusingDevices() []string {
	return slices.DeleteFunc(device.ForTests(), func(name string) bool {
		spare := strings.HasPrefix(name, "cpu:") || name == "sim:sm_80"
		return name == "interp" || spare && os.Getenv("TILEGO_DEVICES") == ""
	})
}

func onDevices(t *testing.T, test func(t *testing.T, dev *tilego.Device)) {
	for _, name := range append([]string{"interp"}, fusingDevices()...) {
		t.Run(name, func(t *testing.T) { test(t, open(t, name)) })
	}
}

func compile(t testing.TB, g *graph.Graph, dev *tilego.Device, outputs ...graph.Value) *graph.Model {
	t.Helper()
	model, err := g.Compile(dev, outputs...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

// check runs a model with one output of float32.
func check(t *testing.T, model *graph.Model, wantShape []int, want []float32, inputs ...*graph.Tensor) {
	t.Helper()
	out, err := model.Run(t.Context(), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	got, err := graph.ToSlice[float32](t.Context(), out[0])
	near := func(a, b float32) bool { return a == b || math.Abs(float64(a-b)) < 1e-4 }
	if err != nil || !slices.Equal(out[0].Shape(), wantShape) || !slices.EqualFunc(got, want, near) {
		t.Errorf("got %v %v, %v; want %v %v", out[0].Shape(), got, err, wantShape, want)
	}
}

func ints(g *graph.Graph, list []int64, shape ...int) graph.Value {
	return g.Constant(graph.FromSlice(list, shape...))
}

// TestOps has results that were worked out by hand, from x = [[1 2 3] [6 5 4]].
func TestOps(t *testing.T) {
	type v = graph.Value
	tests := []struct {
		name  string
		build func(g *graph.Graph, x v) v
		shape []int
		want  []float32
	}{
		{"broadcast", func(_ *graph.Graph, x v) v { return x.Sub(x.Mean(1)).Mul(2) }, []int{2, 3}, []float32{-2, 0, 2, 2, 0, -2}},
		{"integers", func(_ *graph.Graph, x v) v { return x.Convert(graph.Int8).Neg().Div(2).Not() }, []int{2, 3}, []float32{-1, 0, 0, 2, 1, 1}},
		{"where", func(_ *graph.Graph, x v) v { return x.Greater(3).Where(x, -1) }, []int{2, 3}, []float32{-1, -1, -1, 6, 5, 4}},
		{"transpose", func(_ *graph.Graph, x v) v { return x.Transpose().Reshape(-1, 3) }, []int{2, 3}, []float32{1, 6, 2, 5, 3, 4}},
		{"reverse", func(_ *graph.Graph, x v) v { return x.Reverse(0).Strided(1, 2, 2, -2) }, []int{2, 2}, []float32{4, 6, 3, 1}},
		{"pad", func(_ *graph.Graph, x v) v { return x.Slice(0, 0, 1).Pad(1, 1, 0, 1, 9) }, []int{1, 6}, []float32{9, 1, 9, 2, 9, 3}},
		{"concat", func(_ *graph.Graph, x v) v { return x.Concat(-1, x.Sum(1)) }, []int{2, 4}, []float32{1, 2, 3, 6, 6, 5, 4, 15}},
		{"pool", func(_ *graph.Graph, x v) v { return x.Windows(1, 2, 1, 1).Reduce(graph.Maximum, -1).Squeeze(-1) }, []int{2, 2}, []float32{2, 3, 6, 5}},
		{"take", func(g *graph.Graph, x v) v { return x.Take(1, ints(g, []int64{-1, 0}, 2, 1)) }, []int{2, 2, 1}, []float32{3, 1, 4, 6}},
		{"argmax", func(_ *graph.Graph, x v) v { return x.TakeAlong(1, x.ArgMax(1)) }, []int{2, 1}, []float32{3, 6}},
		{"gather outside", func(g *graph.Graph, x v) v { return x.Gather(ints(g, []int64{1, 2, -1}), ints(g, []int64{1})) }, []int{3}, []float32{5, 0, 0}},
		{"scatter", func(g *graph.Graph, x v) v {
			return x.Scatter(graph.Sum, x.Slice(0, 0, 1), ints(g, []int64{1}), ints(g, []int64{0, 0, 3}))
		}, []int{2, 3}, []float32{1, 2, 3, 9, 5, 4}},
		{"update", func(_ *graph.Graph, x v) v { return x.Update(1, x.Dim(0), x.Slice(1, 0, 2)) }, []int{2, 3}, []float32{1, 2, 1, 6, 5, 6}},
		{"scan", func(_ *graph.Graph, x v) v { return x.Scan(graph.Product, 1) }, []int{2, 3}, []float32{1, 2, 6, 6, 30, 120}},
		{"mean of bytes", func(_ *graph.Graph, x v) v { return x.Add(100).Convert(graph.Int8).Mean(1) }, []int{2, 1}, []float32{102, 105}},
		{"sort", func(_ *graph.Graph, x v) v { return x.Min(5).ArgSort(1, true) }, []int{2, 3}, []float32{2, 1, 0, 0, 1, 2}},
		{"nonzero", func(_ *graph.Graph, x v) v { return x.Rem(2).NonZero() }, []int{3}, []float32{0, 2, 4}},
		{"product", func(_ *graph.Graph, x v) v { return x.MatMul(x.Transpose()) }, []int{2, 2}, []float32{14, 28, 28, 77}},
		{"vector product", func(_ *graph.Graph, x v) v { return x.MatMul(x.Sum(0).Squeeze(0)) }, []int{2}, []float32{42, 105}},
		{"convolution", func(g *graph.Graph, x v) v {
			w := g.Constant(graph.FromSlice([]float32{1, 10}, 1, 1, 2))
			return x.ExpandDims(1).Conv(w, graph.ConvOptions{Strides: []int{2}, Before: []int{1}}).MergeAxes(0, 1)
		}, []int{2, 2}, []float32{10, 32, 60, 45}},
		{"softmax", func(_ *graph.Graph, x v) v { return x.Log().Softmax(1).Mul(30) }, []int{2, 3}, []float32{5, 10, 15, 12, 10, 8}},
		{"norm", func(_ *graph.Graph, x v) v { return x.Normalize(0, 0) }, []int{2, 3}, []float32{-1, -1, -1, 1, 1, 1}},
		{"empty", func(_ *graph.Graph, x v) v { return x.Slice(1, 1, 1).Reduce(graph.Product, 1) }, []int{2, 1}, []float32{1, 1}},
		{"philox", func(g *graph.Graph, x v) v { // Random123's known answer for zeros
			zero := x.Mul(0).Sum().Convert(graph.Uint64)
			return graph.RandomBits(g.Scalar(graph.Uint64, 0), zero).Equal(0x6627e8d5)
		}, []int{1, 1}, []float32{1}},
	}
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		for _, test := range tests {
			for _, rows := range []int{2, graph.Any} {
				t.Run(test.name, func(t *testing.T) {
					g := graph.New()
					y := test.build(g, g.Input("x", graph.Float32, rows, 3)).Convert(graph.Float32)
					check(t, compile(t, g, dev, y), test.shape, test.want, graph.FromSlice([]float32{1, 2, 3, 6, 5, 4}, 2, 3))
				})
			}
		}
	})
}

func prefix(_ *graph.Graph, args values) (values, error) {
	n, err := args[1].Ints()
	if err != nil {
		return nil, err
	}
	return values{args[0].Slice(0, 0, n[0])}, nil
}

func TestShapesFromData(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		x := g.Input("x", graph.Float32, graph.Any)
		nested := g.Late(1, values{x}, func(g *graph.Graph, args values) (values, error) {
			return prefix(g, values{args[0].Mul(2), args[0].Greater(0).NonZero().Sum()})
		})
		y := g.Late(1, values{nested[0], x.Dim(0).Sub(1)}, prefix)[0].As(graph.Float32, graph.Any).Add(1)
		model := compile(t, g, dev, y)
		check(t, model, []int{3}, []float32{-1, 5, 7}, graph.FromSlice([]float32{-1, 2, 3, -4}))
		check(t, model, []int{2}, []float32{3, 1}, graph.FromSlice([]float32{1, 0, 5}))
		if _, err := model.Run(t.Context(), graph.FromSlice([]float32{1, 1, 0})); err == nil || !strings.Contains(err.Error(), "has no 2 elements") {
			t.Errorf("a slice past the end gave %v", err)
		}
	})
}

func TestControlFlow(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		x, limit := g.Input("x", graph.Float32, 1), g.Input("limit", graph.Float32)
		last := func(list graph.Value) graph.Value { return list.Reverse(0).Slice(0, 0, 1) }
		collatz := g.While(values{x.As(graph.Float32, graph.Any)},
			func(v values) graph.Value { return last(v[0]).Reshape().Greater(limit) },
			func(v values) values {
				n := last(v[0])
				next := g.If(n.Rem(2).Equal(0).Reshape(), func() values { return values{n.Div(2)} }, func() values { return values{n.Mul(3).Add(x.Div(x))} })
				return values{v[0].Concat(0, next[0])}
			})
		model := compile(t, g, dev, collatz[0])
		check(t, model, []int{8}, []float32{3, 10, 5, 16, 8, 4, 2, 1}, graph.FromSlice([]float32{3}), graph.Scalar[float32](1))
		check(t, model, []int{1}, []float32{3}, graph.FromSlice([]float32{3}), graph.Scalar[float32](5))

		ctx, cancel := context.WithCancel(t.Context())
		go cancel()
		if _, err := model.Run(ctx, graph.FromSlice([]float32{3}), graph.Scalar[float32](0)); !errors.Is(err, context.Canceled) {
			t.Errorf("an endless loop gave %v", err)
		}
	})
}

func TestState(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		for _, staged := range []bool{false, true} {
			g := graph.New()
			x := g.Input("x", graph.Float32, graph.Any)
			cache, length := g.State("cache", graph.FromSlice(make([]float32, 4))), g.State("length", graph.Scalar[int64](0))
			before := cache.Get()
			if staged {
				x = x.Take(0, x.NonZero())
			}
			cache.Set(before.Update(0, length.Get(), x))
			length.Set(length.Get().Add(x.Dim(0)))
			model := compile(t, g, dev, before.Reverse(0).Concat(0, cache.Get()))
			check(t, model, []int{8}, []float32{0, 0, 0, 0, 1, 2, 0, 0}, graph.FromSlice([]float32{1, 2}))
			check(t, model, []int{8}, []float32{0, 0, 2, 1, 1, 2, 3, 0}, graph.FromSlice([]float32{3}))
			state, err := model.State("length")
			if err != nil {
				t.Fatal(err)
			}
			if got, err := graph.ToSlice[int64](t.Context(), state); err != nil || got[0] != 3 {
				t.Errorf("the length is %v, %v", got, err)
			}
		}
	})
}

func TestMistakes(t *testing.T) {
	type v = graph.Value
	tests := map[string]func(g *graph.Graph, x v) v{
		`MatMul: 3 columns do not match 2 rows; got float32\[\?, 3\], float32\[2, 2\]`: func(g *graph.Graph, x v) v {
			return x.MatMul(g.Iota(graph.Float32, 0, 2, 2)).Softmax(1).Reshape(-1).Take(0, x)
		},
		`Add: the element types differ`:            func(_ *graph.Graph, x v) v { return x.Add(x.Indices(0)) },
		`Softmax: float32\[\?, 3\] has no axis 2`:  func(_ *graph.Graph, x v) v { return x.Softmax(2) },
		`Mul: 0.5 is no value of type int64`:       func(_ *graph.Graph, x v) v { return x.Dim(0).Mul(0.5) },
		`Add: a graph.Value is used that was`:      func(_ *graph.Graph, x v) v { return x.Add(v{}) },
		`Add: .* belongs to another graph`:         func(_ *graph.Graph, x v) v { return x.Add(graph.New().Input("y", graph.Float32)) },
		`Constant: 2 elements do not have shape`:   func(g *graph.Graph, _ v) v { return ints(g, []int64{1, 2}, 3) },
		`Reshape: cannot reshape float32\[2, 3\]`:  func(_ *graph.Graph, x v) v { return x.Reshape(-1, 4) },
		`Sub: sizes 3 and 2 do not broadcast`:      func(_ *graph.Graph, x v) v { return x.Transpose().Sub(x) },
		`Take: an index is outside float32\[2, 3]`: func(_ *graph.Graph, x v) v { return x.Take(0, x.Add(2).Convert(graph.Int32)) },
		`Neg: the type of a late value`:            func(g *graph.Graph, x v) v { return g.Late(1, values{x, x}, prefix)[0].Neg() },
		`ArgMax: an empty axis`:                    func(_ *graph.Graph, x v) v { return x.Slice(1, 0, 0).ArgMax(1) },
		`Take: an index is outside`:                func(_ *graph.Graph, x v) v { return x.Take(0, x.Convert(graph.Uint64).Sub(1)) },
		`Late: want integers`:                      func(g *graph.Graph, x v) v { return g.Late(1, values{x, x}, prefix)[0] },
	}
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		for want, build := range tests {
			g := graph.New()
			model, err := g.Compile(dev, build(g, g.Input("x", graph.Float32, graph.Any, 3)))
			if err == nil {
				_, err = model.Run(t.Context(), graph.FromSlice(make([]float32, 6), 2, 3))
			}
			if !regexp.MustCompile(`^graph_test.go:\d+: ` + want).MatchString(fmt.Sprint(err)) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}

func halves(t *testing.T) *tilego.Kernel {
	return loadKernel(t, "k.go", `package k
import "github.com/tilego/tilego/tl"
func Halves(low, high, in tl.Tensor[float32], by float32) {
	i := tl.ProgramID(0)
	tl.Assert(in.Load(i) >= 0, "a negative number")
	low.Store(tl.Mod(in.Load(i), by), i)
	high.Store(tl.Floor(in.Load(i)/by), i)
}`, "Halves")
}

func loadKernel(t *testing.T, file, text, name string) *tilego.Kernel {
	program, err := tilego.Load(fstest.MapFS{file: {Data: []byte(text)}})
	if err != nil {
		t.Fatal(err)
	}
	kernel, err := program.Kernel(name)
	if err != nil {
		t.Fatal(err)
	}
	return kernel
}

func TestOwnKernel(t *testing.T) {
	kernel := halves(t)
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		y := g.Late(1, values{g.Input("x", graph.Float32, graph.Any)}, func(g *graph.Graph, args values) (values, error) {
			x, out := args[0].Reverse(0).Add(1), graph.Output{Elem: graph.Float32, Shape: args[0].Shape()}
			halves := g.Launch(kernel, out.Shape, out, out, x, 10)
			return values{halves[1].Mul(100).Add(x)}, nil
		})
		model := compile(t, g, dev, y...)
		if _, err := model.Run(t.Context(), graph.FromSlice([]float32{-5, 1})); !strings.Contains(fmt.Sprint(err), "a negative number") {
			t.Errorf("a failed assertion gave %v", err)
		}
		check(t, model, []int{2}, []float32{335, 113}, graph.FromSlice([]float32{12, 34}))
	})
}

const tritonDifference = `module {
  tt.func public @difference(%out: !tt.ptr<f32>, %x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %n: i32) {
    %i = tt.make_range {end = 8 : i32, start = 0 : i32} : tensor<8xi32>
    %ns = tt.splat %n : i32 -> tensor<8xi32>
    %inside = arith.cmpi slt, %i, %ns : tensor<8xi32>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
    %outs = tt.splat %out : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
    %p = tt.addptr %xs, %i : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
    %q = tt.addptr %ys, %i : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
    %r = tt.addptr %outs, %i : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
    %a = tt.load %p, %inside : tensor<8x!tt.ptr<f32>>
    %b = tt.load %q, %inside : tensor<8x!tt.ptr<f32>>
    %c = arith.subf %a, %b : tensor<8xf32>
    tt.store %r, %c, %inside : tensor<8x!tt.ptr<f32>>
    tt.return
  }
}`

// Triton's pointers have no strides, so the transposed argument must be put in row-major order.
func TestTritonKernel(t *testing.T) {
	kernel := loadKernel(t, "k.ttir", tritonDifference, "difference")
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		x, out := g.Input("x", graph.Float32, 2, 3), graph.Output{Elem: graph.Float32, Shape: []int{3, 2}}
		y := g.Launch(kernel, tilego.Grid{1}, out, x.Transpose(), g.Constant(graph.FromSlice([]float32{1, 1, 2, 2, 3, 3})), 6)
		model := compile(t, g, dev, y[0].Mul(10))
		for range 3 { // the later runs are captured
			check(t, model, []int{3, 2}, []float32{0, 50, 0, 30, 0, 10}, graph.FromSlice([]float32{1, 2, 3, 6, 5, 4}, 2, 3))
		}
	})
}
