package gomlx_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gomlx/compute"
	"github.com/gomlx/gomlx/core/autodiff"
	mlx "github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers"
	"github.com/gomlx/gomlx/ml/model"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/gomlx"
	"github.com/tilego/tilego/graph"
)

const gateSource = `package gate

import "github.com/tilego/tilego/tl"

func Gate(out, x, y tl.Tensor[float32]) {
	i := tl.ProgramID(0)
	out.Tiles(1, 64).Store(tl.Tanh(x.Tiles(1, 64).Load(i, 0))*y.Tiles(1, 64).Load(i, 0), i, 0)
}

func GateGradient(dx, dy, x, y, dOut tl.Tensor[float32]) {
	i := tl.ProgramID(0)
	t, d := tl.Tanh(x.Tiles(1, 64).Load(i, 0)), dOut.Tiles(1, 64).Load(i, 0)
	dx.Tiles(1, 64).Store(d*y.Tiles(1, 64).Load(i, 0)*(1-t*t), i, 0)
	dy.Tiles(1, 64).Store(d*t, i, 0)
}
`

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// gate is tanh(x)·y, for matrices of up to 64 columns.
func gate() *gomlx.Op {
	program := must(tilego.Load(fstest.MapFS{"gate.go": {Data: []byte(gateSource)}}))
	forward, backward := must(program.Kernel("Gate")), must(program.Kernel("GateGradient"))
	return gomlx.NewOp(func(g *graph.Graph, x []graph.Value) []graph.Value {
		return g.Launch(forward, tilego.Grid{x[0].Shape()[0]}, graph.Output{Elem: graph.Float32, Shape: x[0].Shape()}, x[0], x[1])
	}, func(g *graph.Graph, x []graph.Value) []graph.Value {
		like := graph.Output{Elem: graph.Float32, Shape: x[0].Shape()}
		return g.Launch(backward, tilego.Grid{x[0].Shape()[0]}, like, like, x[0], x[1], x[3])
	})
}

func gated(apply func(x, y *mlx.Node) *mlx.Node) task {
	return task{"gated", func(scope *model.Scope, x *mlx.Node) *mlx.Node {
		x = apply(layers.NewDense(scope.In("gate"), x, 48).WithBias(true).Done(), layers.NewDense(scope.In("up"), x, 48).WithBias(true).Done())
		return layers.NewDense(scope.In("logits"), x, classes).WithBias(true).Done()
	}, noisy(32, 40)}
}

func TestKernelsTrainInAModel(t *testing.T) {
	want := gated(func(x, y *mlx.Node) *mlx.Node { return mlx.Mul(mlx.Tanh(x), y) }).losses(t, openGo(t), 50)
	onDevices(t, func(t *testing.T, _ string, b compute.Backend) {
		op := gate()
		follows(t, gated(func(x, y *mlx.Node) *mlx.Node { return op.Call(x, y)[0] }).losses(t, b, 50), want, 1e-3)
	})
}

func near(t *testing.T, got, want []*tensors.Tensor, tolerance float64) {
	t.Helper()
	for i := range want {
		if !got[i].InDelta(want[i], tolerance) {
			t.Errorf("result %d is %v, want %v", i, got[i].GoStr(), want[i].GoStr())
		}
	}
}

func TestOpWithSeveralResults(t *testing.T) {
	op := gomlx.NewOp(func(_ *graph.Graph, x []graph.Value) []graph.Value {
		return []graph.Value{x[1].Sum(1), x[1].Mul(x[0].Convert(graph.Float32)), x[0].Neg()}
	}, func(_ *graph.Graph, x []graph.Value) []graph.Value {
		return []graph.Value{x[5].Add(x[6].Mul(x[0].Convert(graph.Float32)))}
	})
	onDevices(t, func(t *testing.T, _ string, b compute.Backend) {
		e := mlx.MustNewExec(b, func(n, x *mlx.Node) []*mlx.Node {
			y := op.Call(n, x)
			of := func(y *mlx.Node) *mlx.Node { return autodiff.Gradient(mlx.ReduceAllSum(y), x)[0] }
			return []*mlx.Node{y[0], of(y[0]), of(y[1]), of(mlx.Mul(y[0], y[1]))}
		}).WithDynamicAxes(nil, []string{"rows", ""})
		for _, rows := range []int{1, 3} {
			repeated := func(row ...float32) *tensors.Tensor {
				return tensors.FromFlatDataAndDimensions(slices.Repeat(row, rows), rows, len(row))
			}
			near(t, must(e.Call(int32(5), repeated(1, 2))), []*tensors.Tensor{repeated(3), repeated(1, 1), repeated(5, 5), repeated(30, 30)}, 0)
		}
	})
}

func TestMistakesInOps(t *testing.T) {
	same := func(_ *graph.Graph, x []graph.Value) []graph.Value { return x[:1] }
	gradient := func(op *gomlx.Op, x *mlx.Node) *mlx.Node {
		return autodiff.Gradient(mlx.ReduceAllSum(op.Call(x)[0]), x)[0]
	}
	cpu := open(t, "cpu")
	for want, c := range map[string]struct {
		compute.Backend
		op    *gomlx.Op
		twice bool
	}{
		"cannot run on back end":   {openGo(t), gomlx.NewOp(same, same), false},
		"has no function for its":  {cpu, gomlx.NewOp(same, nil), false},
		"no function for its grad": {cpu, gomlx.NewOp(same, same), true},
		"has no axis 3":            {cpu, gomlx.NewOp(func(_ *graph.Graph, x []graph.Value) []graph.Value { return []graph.Value{x[0].Sum(3)} }, nil), false},
		"the op's gradients are":   {cpu, gomlx.NewOp(same, func(_ *graph.Graph, x []graph.Value) []graph.Value { return x }), false},
	} {
		_, err := mlx.MustNewExec(c.Backend, func(x *mlx.Node) *mlx.Node {
			if c.twice {
				return autodiff.Gradient(mlx.ReduceAllSum(gradient(c.op, x)), x)[0]
			}
			return gradient(c.op, x)
		}).Call([]float32{1, math.Pi})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
