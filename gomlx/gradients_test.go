package gomlx_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers/attention"

	"github.com/tilego/tilego/gomlx"
)

// ramp returns numbers that follow no pattern, from a scalar argument so that they are no constants.
func ramp(seed *graph.Node, step float64, dims ...int) *graph.Node {
	count := graph.IotaFull(seed.Graph(), shapes.Make(seed.DType(), dims...))
	return graph.Sin(graph.Add(graph.MulScalar(count, step), seed))
}

// withGradients returns y, and the gradients of a weighted sum of it.
func withGradients(seed, y *graph.Node, of ...*graph.Node) []*graph.Node {
	return append(autodiff.Gradient(graph.ReduceAllSum(graph.Mul(y, ramp(seed, 0.9, y.Shape().Dimensions...))), of...), y)
}

func attend(kvHeads int, options func(seed *graph.Node) attention.CoreOptions) func(*graph.Node) []*graph.Node {
	return func(seed *graph.Node) []*graph.Node {
		q, k, v, o := ramp(seed, 0.7, 2, 5, 4, 8), ramp(seed, 1.3, 2, 7, kvHeads, 8), ramp(seed, 2.1, 2, 7, kvHeads, 8), options(seed)
		y, _ := attention.Core(q, k, v, attention.LayoutBSHD, o)
		if o.AttentionBias != nil {
			return withGradients(seed, y, q, k, v, o.AttentionBias)
		}
		return withGradients(seed, y, q, k, v)
	}
}

// TestAgainstTheGoBackEnd has what the compliance suite leaves out, mostly gradients.
func TestAgainstTheGoBackEnd(t *testing.T) {
	type node = *graph.Node
	masked := attend(2, func(seed node) attention.CoreOptions {
		return attention.CoreOptions{AttentionMask: graph.GreaterThan(ramp(seed, 1.9, 2, 5, 1, 7), graph.Scalar(seed.Graph(), seed.DType(), -0.5))}
	})
	tests := map[string]func(seed node) []node{
		"masked attention":     masked,
		"attention of float64": func(seed node) []node { return masked(graph.ConvertDType(seed, dtypes.Float64)) },
		"attention with lengths": attend(4, func(seed node) attention.CoreOptions {
			g := seed.Graph()
			return attention.CoreOptions{UseCausalMask: true, QuerySeqLen: graph.Const(g, []int32{5, 3}), KVSeqLen: graph.Const(g, []int32{4, 7})}
		}),
		"attention with a learnt bias": attend(4, func(seed node) attention.CoreOptions {
			return attention.CoreOptions{AttentionBias: ramp(seed, 0.3, 2, 4, 5, 7)}
		}),
		"strided convolution": func(seed node) []node {
			x, w := ramp(seed, 0.7, 2, 9, 8, 4), ramp(seed, 1.1, 3, 3, 4, 6)
			return withGradients(seed, graph.Convolve(x, w).Strides(2).PadSame().Done(), x, w)
		},
		"overlapping pools": func(seed node) []node {
			x := ramp(seed, 0.7, 2, 8, 9, 3)
			return withGradients(seed, graph.Add(graph.MaxPool(x).Window(3).Strides(2).PadSame().Done(), graph.MeanPool(x).Window(3).Strides(2).PadSame().Done()), x)
		},
		"pools of bools": func(seed node) []node {
			x := graph.GreaterThan(ramp(seed, 0.7, 1, 6, 7, 1), graph.ScalarZero(seed.Graph(), seed.DType()))
			if seed.Graph().Backend().Name() != gomlx.Name { // the reference pools floats
				x = graph.ConvertDType(x, dtypes.Float32)
			}
			pools := []node{graph.MaxPool(x).Window(2).PadSame().Done(), graph.MinPool(x).Window(2).PadSame().Done()}
			return []node{graph.ConvertDType(pools[0], dtypes.Float32), graph.ConvertDType(pools[1], dtypes.Float32)}
		},
		"gathered elements": func(seed node) []node {
			x := ramp(seed, 0.7, 4, 3, 5)
			return withGradients(seed, graph.Gather(x, graph.Const(seed.Graph(), [][]int32{{1, 2}, {3, 0}, {1, 2}})), x)
		},
		"checkpoints": func(seed node) []node {
			x, w := ramp(seed, 0.7, 6, 8), ramp(seed, 1.1, 8, 8)
			y := x
			for range 3 {
				y = graph.Tanh(graph.MatMul(y.Checkpoint(), w))
			}
			return withGradients(seed, y.StopCheckpoint(), x, w)
		},
		"sort by two keys": func(seed node) []node {
			g := seed.Graph()
			less := graph.NewClosure(g, func(g *graph.Graph) (x []node) {
				for i := range 4 {
					x = append(x, graph.Parameter(g, fmt.Sprint(i), shapes.Make(dtypes.Float32)))
				}
				return []node{graph.Where(graph.Equal(x[0], x[1]), graph.GreaterThan(x[2], x[3]), graph.LessThan(x[0], x[1]))}
			})
			return graph.SortFunc(less, 1, true, graph.Round(ramp(seed, 0.7, 2, 9, 2)), ramp(seed, 1.1, 2, 9, 2))
		},
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			on := func(b compute.Backend) []*tensors.Tensor {
				return must(graph.MustNewExec(b, tests[name]).Call(float32(0.5)))
			}
			t.Setenv("GOMLX_FUSION", "false")
			want := on(openGo(t))
			t.Setenv("GOMLX_FUSION", "true")
			onDevices(t, func(t *testing.T, _ string, b compute.Backend) { near(t, on(b), want, 1e-3) })
		})
	}
}
