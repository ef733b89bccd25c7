package gomlx

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	mlx "github.com/gomlx/gomlx/core/graph"

	"github.com/tilego/tilego/graph"
)

// Func writes an op in package graph, mostly with [graph.Graph.Launch]. It sees static shapes, must do the same whenever it is
// given the same, and may be called from several goroutines at once.
type Func func(g *graph.Graph, args []graph.Value) []graph.Value

// Op is an op of your own for GoMLX's graphs on this back end.
type Op struct{ forward, backward *registered }

// NewOp defines an op, for the life of the process. Backward is given the inputs, then the outputs, and then the gradient of each
// output. It returns the gradient of each input that is floats. If it is nil, asking for a gradient is an error.
func NewOp(forward, backward Func) *Op { return &Op{register(forward), register(backward)} }

// GoMLX has no way to hand a back end an op of its own. So a call travels as a scheduling barrier whose first dependency is a
// constant with a random key, under which the function is registered here, and the number of a result. The others are the arguments.
var registry sync.Map

type registered struct {
	Func
	key [2]uint64
}

func register(f Func) *registered {
	if f == nil {
		return nil
	}
	r := &registered{f, [2]uint64{rand.Uint64(), rand.Uint64()}}
	registry.Store(r.key, r)
	return r
}

// Call applies the op. Like GoMLX's own ops it panics with an error, which GoMLX's executors return. If an input has a dynamic axis,
// an output whose size follows that axis gets its name.
func (op *Op) Call(inputs ...*mlx.Node) []*mlx.Node {
	if op.forward == nil || len(inputs) == 0 {
		panic(errors.New("tilego: an op needs a function and an input"))
	}
	if b := inputs[0].Graph().Backend(); b.Name() != Name {
		panic(fmt.Errorf("tilego: an op of tilego cannot run on back end %q", b.Name()))
	}
	c := &call{Op: op, inputs: inputs}
	c.outputs = op.forward.call(inputs, c.link())
	c.adjoints = make([]*mlx.Node, len(c.outputs))
	outputs := slices.Clone(c.outputs)
	for i, y := range outputs {
		if y.DType().IsFloat() {
			outputs[i] = mlx.IdentityWithCustomGradient(y, func(_, adjoint *mlx.Node) *mlx.Node {
				c.adjoints[i], c.gradients = adjoint, nil
				return adjoint
			})
		}
	}
	return outputs
}

// call is one use of an op. GoMLX takes a gradient of one's own only for an identity, so there is one on each output, which notes
// its adjoint, and one on each input, which GoMLX reaches later and which gives the real gradient.
type call struct {
	*Op
	inputs, outputs     []*mlx.Node
	adjoints, gradients []*mlx.Node
}

// link returns a scalar that leads GoMLX from the outputs back to the inputs. Its value is never used.
func (c *call) link() *mlx.Node {
	link, floats := mlx.ScalarZero(c.inputs[0].Graph(), dtypes.Float32), 0
	for _, x := range c.inputs {
		if i := floats; x.DType().IsFloat() {
			x = mlx.IdentityWithCustomGradient(x, func(_, _ *mlx.Node) *mlx.Node { return c.gradient(i) })
			link, floats = mlx.Add(link, mlx.ConvertDType(mlx.ReduceAllSum(x), dtypes.Float32)), floats+1
		}
	}
	return link
}

func (c *call) gradient(i int) *mlx.Node {
	if c.backward == nil {
		panic(errors.New("tilego: the op has no function for its gradient"))
	}
	if c.gradients != nil {
		return c.gradients[i]
	}
	args := slices.Concat(c.inputs, c.outputs)
	for j, adjoint := range c.adjoints {
		if adjoint == nil {
			adjoint = mlx.ZerosLike(c.outputs[j])
		}
		args = append(args, adjoint)
	}
	clear(c.adjoints) // for the gradient of another loss
	floats := slices.DeleteFunc(slices.Clone(c.inputs), func(x *mlx.Node) bool { return !x.DType().IsFloat() })
	// The gradients are linked to a call with no gradient, so that a second derivative is an error and not zero.
	c.gradients = c.backward.call(args, (&call{Op: &Op{}, inputs: args}).link())
	if got, want := each(c.gradients, (*mlx.Node).Shape), each(floats, (*mlx.Node).Shape); !slices.EqualFunc(got, want, sameType) {
		panic(fmt.Errorf("tilego: the op's gradients are %s, want %s", got, want))
	}
	return c.gradients[i]
}

func (r *registered) call(inputs []*mlx.Node, link *mlx.Node) (outputs []*mlx.Node) {
	out, err := r.shapes(each(inputs, (*mlx.Node).Shape))
	if err != nil {
		panic(fmt.Errorf("tilego: %w", err))
	}
	for i, shape := range out {
		marker := mlx.Const(link.Graph(), []uint64{r.key[0], r.key[1], uint64(i)})
		standIn := mlx.ConvertDType(link, shape.DType)
		if shape.Rank() > 0 {
			standIn = mlx.DynamicBroadcastInDim(standIn, nil, dimensions(shape, inputs)...)
		}
		outputs = append(outputs, mlx.SchedulingBarrier(standIn, append([]*mlx.Node{marker}, inputs...)...))
	}
	return outputs
}

// dimensions takes each dynamic size of a shape from an input's axis of that name.
func dimensions(shape shapes.Shape, inputs []*mlx.Node) []mlx.DimensionSpec {
	return each(upTo(shape.Rank()), func(axis int) mlx.DimensionSpec {
		for _, x := range inputs {
			if i := slices.Index(x.Shape().AxisNames, shape.AxisName(axis)); i >= 0 && shape.IsAxisDynamic(axis) {
				return mlx.DimensionSpecFor(x, i)
			}
		}
		return mlx.StaticDim(shape.Dimensions[axis])
	})
}

// shapes tries the function out. Each dynamic axis gets a prime of its own as its size, by which it is known again in the results.
func (r *registered) shapes(in []shapes.Shape) ([]shapes.Shape, error) {
	primes := []int{1009, 1013, 1019, 1021, 1031, 1033, 1039, 1049}
	var names []string
	g, args := graph.New(), make([]graph.Value, len(in))
	for i, shape := range in {
		dims := slices.Clone(shape.Dimensions)
		for axis := range dims {
			if !shape.IsAxisDynamic(axis) {
				continue
			}
			if !slices.Contains(names, shape.AxisName(axis)) {
				names = append(names, shape.AxisName(axis))
			}
			dims[axis] = primes[slices.Index(names, shape.AxisName(axis))%len(primes)]
		}
		args[i] = g.Input(fmt.Sprint(i), elems[shape.DType], dims...)
	}
	results := r.Func(g, args)
	out := make([]shapes.Shape, len(results))
	for i, result := range results {
		out[i] = shapes.Shape{DType: dtypeOf(result.Elem()), Dimensions: result.Shape()}
		if g.Err() == nil && (!out[i].Ok() || slices.Contains(result.Shape(), graph.Any)) {
			return nil, fmt.Errorf("result %d of the op is %v, want a static shape and a type that GoMLX has", i, result)
		}
		axisNames := make([]string, result.Rank())
		for axis, size := range result.Shape() {
			if j := slices.Index(primes, size); j >= 0 && j < len(names) {
				out[i].Dimensions[axis], out[i].AxisNames, axisNames[axis] = shapes.DynamicDim, axisNames, names[j]
			}
		}
	}
	return out, g.Err()
}

func dtypeOf(elem graph.Elem) dtypes.DType {
	for dtype, other := range elems {
		if other == elem && !dtype.IsPacked() {
			return dtype
		}
	}
	return dtypes.InvalidDType
}

// userCall is the one node that stands for the barriers of all of a call's results.
type userCall struct {
	*registered
	args    []*value
	results []compute.Value
}

// userResult returns the result of a user's op that a scheduling barrier stands for, if it does.
func (f *function) userResult(dependencies []compute.Value) (result compute.Value, ok bool, err error) {
	values, _, err := f.values(dependencies)
	if err != nil || len(values) == 0 || values[0].constant == nil || !sameType(values[0].shape, shapes.Make(dtypes.Uint64, 3)) {
		return nil, false, nil //nolint:nilerr // the barrier reports it
	}
	marker, err := graph.ToSlice[uint64](context.Background(), values[0].constant)
	if err != nil {
		return nil, true, err
	}
	found, ok := registry.Load([2]uint64(marker))
	if !ok {
		return nil, false, nil
	}
	r, index := found.(*registered), marker[2]
	i := slices.IndexFunc(f.userCalls, func(c userCall) bool { return c.registered == r && slices.Equal(c.args, values[1:]) })
	if i < 0 {
		results, err := f.record(&node{op: compute.OpTypeCall, build: r.Func}, dependencies[1:], r.shapes)
		if err != nil {
			return nil, true, err
		}
		i, f.userCalls = len(f.userCalls), append(f.userCalls, userCall{r, values[1:], results})
	}
	return f.userCalls[i].results[index], true, nil
}
