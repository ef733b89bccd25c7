package graph_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/graph"
)

func TestManyGoroutinesAndLengths(t *testing.T) {
	n := newNetwork()
	y := n.bert(50, 32, 2, 1)
	model, oracle := compile(t, n.g, open(t, "cpu"), y), compile(t, n.g, open(t, "interp"), y)
	var group sync.WaitGroup
	for range 4 {
		var inputs []*graph.Tensor
		for range 6 {
			inputs = append(inputs, n.tokens(50, 1+n.rand.IntN(2), 1+n.rand.IntN(40)))
		}
		group.Go(func() {
			t.Run("", func(t *testing.T) {
				for _, x := range inputs {
					agree(t, model, oracle, 1e-4, x)
				}
			})
		})
	}
	group.Wait()
	if err := model.Close(); err != nil {
		t.Error(err)
	}
	if _, err := model.Run(t.Context(), n.tokens(50, 1, 1)); !errors.Is(err, tilego.ErrClosed) {
		t.Errorf("a closed model gave %v", err)
	}
}

func TestTensorsOnTheDevice(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		x := g.Input("x", graph.Int32, graph.Any)
		model := compile(t, g, dev, x.Reverse(0).Add(1))
		for _, size := range []int{0, 3, 70000} { // the last is used where it lies, and the others are copied
			data := make([]int32, size)
			for i := range data {
				data[i] = int32(i)
			}
			out, err := model.RunOnDevice(t.Context(), graph.FromSlice(data))
			if err == nil {
				err = errors.Join(model.RunInto(t.Context(), out, out[0]), model.RunInto(t.Context(), []*graph.Tensor{graph.FromSlice(data)}, out[0]))
			}
			if err != nil || size > 0 && (data[0] != int32(size)+2 || data[size-1] != 3) {
				t.Errorf("%d elements became %v, %v", size, graph.FromSlice(data), err)
			}
		}
		err := model.RunInto(t.Context(), []*graph.Tensor{graph.FromSlice([]int32{0})}, graph.FromSlice([]int32{1, 2}))
		if !strings.Contains(fmt.Sprint(err), "output 0 is int32[2], but the tensor for it is int32[1]") {
			t.Errorf("a short output gave %v", err)
		}
	})
}

func TestTensorsThatARunRefuses(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		x, total := g.Input("x", graph.Int32, 2), g.State("total", graph.FromSlice([]int32{0, 0}))
		total.Set(total.Get().Add(x))
		model, data := compile(t, g, dev, x.Add(1), x.Add(2)), []int32{1, 2, 3, 4}
		state, err := model.State("total")
		if err != nil {
			t.Fatal(err)
		}
		in, out := graph.FromSlice(data[:2]), graph.FromSlice(data[:2]).On(dev)
		for _, outputs := range [][]*graph.Tensor{{in, graph.FromSlice(data[1:3])}, {out, out}, {out, state}} {
			if err := model.RunInto(t.Context(), outputs, in); !strings.Contains(fmt.Sprint(err), "output 1 shares memory") {
				t.Errorf("outputs %v gave %v", outputs, err)
			}
		}
		err = model.RunInto(t.Context(), []*graph.Tensor{in, graph.FromSlice(data[2:])}, in)
		if err != nil || !slices.Equal(data, []int32{2, 3, 3, 4}) {
			t.Errorf("outputs side by side gave %v, %v", data, err)
		}
		err = out.Close()
		if err == nil {
			_, err = model.Run(t.Context(), out)
		}
		if !errors.Is(err, tilego.ErrClosed) || !strings.Contains(err.Error(), `input "x"`) {
			t.Errorf("a closed input gave %v", err)
		}
	})
}

// TestStatesInPlace has states that take each other's old values, and a cache whose update must not copy it.
func TestStatesInPlace(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		state := func(name string, data ...float32) *graph.State { return g.State(name, graph.FromSlice(data)) }
		a, b, c, cache := state("a", 1, 2), state("b", 10, 20), state("c", 100, 200), state("cache", 0, 0, 0)
		x, oldA, oldB := g.Input("x", graph.Float32, 2), a.Get(), b.Get()
		a.Set(oldB.Add(x))
		b.Set(oldA.Mul(2))
		c.Set(c.Get().Reverse(0).Add(a.Get()))
		cache.Set(cache.Get().Update(0, x.Slice(0, 0, 1), x.Slice(0, 1, 2)))
		model := compile(t, g, dev, a.Get().Concat(0, b.Get(), c.Get(), cache.Get()))
		check(t, model, []int{9}, []float32{11, 25, 2, 4, 211, 125, 0, 5, 0}, graph.FromSlice([]float32{1, 5}))
		check(t, model, []int{9}, []float32{4, 11, 22, 50, 129, 222, 0, 5, 7}, graph.FromSlice([]float32{2, 7}))
		kernels, err := model.Explain(t.Context(), graph.FromSlice([]float32{0, 0}))
		if err != nil || slices.ContainsFunc(kernels, func(k graph.Kernel) bool { return k.Reason == "a scatter starts from it" }) {
			t.Errorf("the cache is copied: %v, %v", kernels, err)
		}
	})
}

// TestLargeConcatenation has parts that their own kernels write in place, one of them as an epilogue.
func TestLargeConcatenation(t *testing.T) {
	n := newNetwork()
	x := n.g.Input("x", graph.Float32, 256, 16)
	y := n.linear(x, 250).ReLU().Concat(1, x.Slice(1, 3, 4), x.Softmax(1))
	model, data := compile(t, n.g, open(t, "cpu"), y), n.numbers(1, 256, 16)
	agree(t, model, compile(t, n.g, open(t, "interp"), y), 1e-5, data)
	if kernels, err := model.Explain(t.Context(), data); err != nil || len(kernels) != 3 {
		t.Errorf("got kernels %v, %v; want three", kernels, err)
	}
}

// Each shuffle would triple the size of a fused index.
func TestManyShuffles(t *testing.T) {
	n := newNetwork()
	x := n.g.Input("x", graph.Float32, 210)
	for i := range 30 {
		x = x.Reshape([]int{6, 35, 10, 21, 14}[i%5], -1).Transpose().Reshape(-1)
		if i > 20 {
			x = x.Neg()
		}
	}
	agree(t, compile(t, n.g, open(t, "cpu"), x), compile(t, n.g, open(t, "interp"), x), 0, n.numbers(1, 210))
}

func TestWeightsInAFile(t *testing.T) {
	n := newNetwork()
	weights, x := n.numbers(0.1, 160, 128), n.numbers(1, 5, 160)
	data, err := weights.Bytes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	build := func(dev *tilego.Device, w *graph.Tensor) *graph.Model {
		g := graph.New()
		return compile(t, g, dev, g.Input("x", graph.Float32, 5, 160).MatMul(g.Constant(w)), g.Constant(w))
	}
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		file := bytes.NewReader(append([]byte("odd"), data...))
		agree(t, build(dev, graph.FromReader(graph.Float32, file, 3, 160, 128)), build(open(t, "interp"), weights), 1e-5, x)
		if _, err := build(dev, graph.FromReader(graph.Float32, file, 4, 160, 128)).Run(t.Context(), x); !errors.Is(err, io.EOF) {
			t.Errorf("a short file gave %v", err)
		}
	})
}

// TestFusion has patterns that are one kernel however they are spelt, from x and y of shape [2, 24, 32].
func TestFusion(t *testing.T) {
	type v = graph.Value
	tests := map[string]func(x, y v) values{
		"norm by its moments": func(x, y v) values {
			mean := x.Mean(2)
			return values{x.Sub(mean).Div(x.Pow(2).Mean(2).Sub(mean.Mul(mean)).Add(1e-5).Sqrt()).Mul(y)}
		},
		"group norm":     func(x, y v) values { return values{x.Reshape(2, 4, -1).Normalize(1e-5, 2).Reshape(2, 24, 32).Add(y)} },
		"column softmax": func(x, _ v) values { return values{x.Softmax(1).Transpose()} },
		"rotation": func(x, y v) values {
			return values{x.Slice(2, 16, 32).Neg().Concat(2, x.Slice(2, 0, 16)).Mul(y.Sin()).Add(x)}
		},
		"updates": func(x, y v) values { return values{x.Add(y), x.Add(y).Exp(), y.Abs()} },
		"extremes": func(x, y v) values {
			return values{x.Mul(y).Reduce(graph.Maximum, 2), x.Mul(y).Reduce(graph.Minimum, 2)}
		},
		"epilogue": func(x, y v) values { return values{x.MatMul(y.Transpose()).GELU().Transpose(1, 0, 2)} },
		"two epilogues": func(x, y v) values {
			return values{x.MatMul(y.Transpose()).Add(1).Tanh(), x.MatMul(y.Transpose()).Add(1)}
		},
		"prologue": func(x, y v) values { return values{x.Slice(1, 0, 2).MatMul(y.Tanh().Transpose())} },
		"rows in another order": func(x, y v) values {
			return values{x.Transpose(1, 0, 2).MatMul(y.Reshape(48, 32).Slice(0, 0, 32)).Transpose(1, 0, 2).Add(x)}
		},
		"keys shared by heads": func(x, y v) values {
			heads := func(x v) v { return x.SplitAxis(2, -1, 8).Transpose(0, 2, 1, 3) }
			keys := heads(y.Slice(2, 0, 16)).ExpandDims(2).Broadcast(2, 2, 2, 24, 8).Reshape(8, 24, 8)
			return values{heads(x).Reshape(8, 24, 8).MatMul(keys.Transpose()).Softmax(2).MatMul(keys)}
		},
		"attention by hand": func(x, y v) values {
			scores := x.Mul(0.5).MatMul(y.Transpose()).Tanh().Add(x.Slice(2, 0, 24))
			powers := scores.Sub(scores.Reduce(graph.Maximum, 2)).Exp()
			p := powers.Mul(powers.Sum(2).Pow(-1))
			return values{p.IsNaN().Where(0, p).MatMul(y).Add(x)}
		},
	}
	dev, interp := open(t, "cpu"), open(t, "interp")
	for name, build := range tests {
		t.Run(name, func(t *testing.T) {
			n := newNetwork()
			outputs := build(n.g.Input("x", graph.Float32, 2, 24, 32), n.g.Input("y", graph.Float32, 2, 24, 32))
			model, x, y := compile(t, n.g, dev, outputs...), n.numbers(1, 2, 24, 32), n.numbers(1, 2, 24, 32)
			agree(t, model, compile(t, n.g, interp, outputs...), 1e-4, x, y)
			if kernels, err := model.Explain(t.Context(), x, y); err != nil || len(kernels) != 1 {
				t.Errorf("got kernels %v, %v; want one", kernels, err)
			}
		})
	}
}

func TestCancelledRuns(t *testing.T) {
	n := newNetwork()
	y := n.bert(50, 32, 2, 1)
	model, oracle, x := compile(t, n.g, open(t, "cpu"), y), compile(t, n.g, open(t, "interp"), y), n.tokens(50, 4, 60)
	for i := range 40 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*i)*time.Microsecond)
		if _, err := model.Run(ctx, x); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a run that was cut short gave %v", err)
		}
		cancel()
		if i%20 == 0 {
			agree(t, model, oracle, 1e-4, x)
		}
	}
	agree(t, model, oracle, 1e-4, x)
}

func TestSpoiltInput(t *testing.T) {
	kernel := halves(t)
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		in, errIn := tilego.FromSlice(dev, []float32{-1})
		out, errOut := tilego.Zeros[float32](dev, 1)
		if err := errors.Join(errIn, errOut, kernel.Launch(dev.Stream(), tilego.Grid{1}, out, out, in, 10)); err != nil {
			t.Fatal(err)
		}
		g := graph.New()
		model := compile(t, g, dev, g.Input("x", graph.Float32, 1).Add(1))
		if _, err := model.Run(t.Context(), graph.FromDevice(out)); !strings.Contains(fmt.Sprint(err), "a negative number") {
			t.Errorf("the result of a failed kernel gave %v", err)
		}
		check(t, model, []int{1}, []float32{3}, graph.FromSlice([]float32{2}))
	})
}

// TestNarrowFloatsKeepTheirTails has a GELU whose result is far below the error of an approximate erf.
func TestNarrowFloatsKeepTheirTails(t *testing.T) {
	onDevices(t, func(t *testing.T, dev *tilego.Device) {
		g := graph.New()
		out, err := compile(t, g, dev, g.Input("x", graph.BF16, 1).GELU()).Run(t.Context(), graph.FromSlice(tilego.Convert[tilego.BF16]([]float32{-4})))
		if err != nil {
			t.Fatal(err)
		}
		if got, want := floatsOf(t, out[0])[0], -1.2668e-4; math.Abs(got/want-1) > 0.01 {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
