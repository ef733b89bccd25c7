package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

// reduce is Reduce, for which no axes would mean all. The axes go.
func reduce(x graph.Value, how graph.Combine, axes []int) graph.Value {
	if len(axes) == 0 {
		return x
	}
	if logical, ok := onBools[how]; ok && x.Elem() == graph.Bool {
		how = logical
	}
	return x.Reduce(how, axes...).Squeeze(axes...)
}

var onBools = map[graph.Combine]graph.Combine{graph.Sum: graph.Or, graph.Maximum: graph.Or, graph.Product: graph.And, graph.Minimum: graph.And}

func (f *function) reduce(op compute.OpType, how graph.Combine, x compute.Value, axes []int) (compute.Value, error) {
	axes = slices.Clone(axes)
	return f.one(op, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		if len(axes) == 0 {
			axes = upTo(in[0].Rank())
		}
		if err := checkAxes(in[0], axes...); err != nil {
			return shapes.Invalid(), err
		}
		return shapeinference.Reduce(in[0], axes)
	}, func(x []graph.Value) graph.Value { return reduce(x[0], how, axes) })
}

func (f *function) ArgMinMax(x compute.Value, axis int, dtype dtypes.DType, isMin bool) (compute.Value, error) {
	return f.one(compute.OpTypeArgMinMax, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.ArgMinMax(in[0], axis, dtype)
	}, func(x []graph.Value) graph.Value {
		if isMin {
			return x[0].ArgMin(axis).Squeeze(axis).Convert(elems[dtype])
		}
		return x[0].ArgMax(axis).Squeeze(axis).Convert(elems[dtype])
	})
}

// identity returns what changes nothing when it is combined with x.
func identity(x graph.Value, how graph.Combine) graph.Value {
	if x.Elem() == graph.Bool {
		return x.Graph().Scalar(graph.Bool, onBools[how] == graph.And)
	}
	switch g := x.Graph(); how {
	case graph.Maximum:
		return g.Lowest(x.Elem())
	case graph.Minimum:
		return g.Highest(x.Elem())
	case graph.Product:
		return g.Scalar(x.Elem(), 1)
	default:
		return g.Scalar(x.Elem(), 0)
	}
}

func (f *function) CumSum(x compute.Value, axis int, options compute.CumSumOptions) (compute.Value, error) {
	return f.scan(compute.OpTypeCumSum, graph.Sum, x, axis, options)
}

func (f *function) CumMax(x compute.Value, axis int, options compute.CumSumOptions) (compute.Value, error) {
	return f.scan(compute.OpTypeCumMax, graph.Maximum, x, axis, options)
}

func (f *function) scan(op compute.OpType, how graph.Combine, x compute.Value, axis int, options compute.CumSumOptions) (compute.Value, error) {
	return f.one(op, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.CumSum(in[0], axis)
	}, func(in []graph.Value) graph.Value {
		x := in[0]
		if options.Reverse {
			x = x.Reverse(axis)
		}
		if options.Exclusive {
			x = pad(x, axis, 1, -1, 0, identity(x, how))
		}
		x = x.Scan(how, axis)
		if options.Reverse {
			x = x.Reverse(axis)
		}
		return x
	})
}

// window slides over all axes of a tensor.
type window struct {
	sizes, strides, spacings, dilations []int // spacings are between the tensor's elements, and dilations between the window's
	paddings                            [][2]int
}

func newWindow(rank int, sizes, strides, spacings, dilations []int, paddings [][2]int) window {
	w := window{orAll(sizes, rank, 1), slices.Clone(strides), orAll(spacings, rank, 1), orAll(dilations, rank, 1), slices.Clone(paddings)}
	if len(strides) == 0 {
		w.strides = w.sizes
	}
	if len(paddings) == 0 {
		w.paddings = make([][2]int, rank)
	}
	return w
}

// slide returns x's windows, with more axes for their elements: one for each axis of x that is listed.
func (w window) slide(x graph.Value, fill graph.Operand) (windows graph.Value, axes []int) {
	for axis, size := range w.sizes {
		x = pad(x, axis, w.paddings[axis][0], w.paddings[axis][1], w.spacings[axis]-1, fill)
		if size > 1 || w.strides[axis] > 1 {
			x, axes = x.Windows(axis, size, w.strides[axis], w.dilations[axis]), append(axes, axis)
		}
	}
	return x, axes
}

var combinations = map[compute.ReduceOpType]graph.Combine{
	compute.ReduceOpSum: graph.Sum, compute.ReduceOpProduct: graph.Product, compute.ReduceOpMax: graph.Maximum, compute.ReduceOpMin: graph.Minimum,
}

func (f *function) ReduceWindow(
	x compute.Value, reduction compute.ReduceOpType, sizes, strides, spacings, dilations []int, paddings [][2]int,
) (compute.Value, error) {
	how, ok := combinations[reduction]
	if !ok {
		return nil, fmt.Errorf("tilego: there is no reduction %s", reduction)
	}
	var w window
	return f.one(compute.OpTypeReduceWindow, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		w = newWindow(in[0].Rank(), sizes, strides, spacings, dilations, paddings)
		return shapeinference.ReduceWindow(in[0], w.sizes, w.strides, w.spacings, w.dilations, w.paddings)
	}, func(x []graph.Value) graph.Value {
		windows, _ := w.slide(x[0], identity(x[0], how))
		return reduce(windows, how, others(windows.Rank(), upTo(x[0].Rank())))
	})
}

func (f *function) SelectAndScatterMax(x, source compute.Value, sizes, strides []int, paddings [][2]int) (compute.Value, error) {
	return f.selectAndScatter(compute.OpTypeSelectAndScatterMax, graph.Maximum, args{x, source}, sizes, strides, paddings)
}

func (f *function) SelectAndScatterMin(x, source compute.Value, sizes, strides []int, paddings [][2]int) (compute.Value, error) {
	return f.selectAndScatter(compute.OpTypeSelectAndScatterMin, graph.Minimum, args{x, source}, sizes, strides, paddings)
}

// selectAndScatter is the gradient of pooling: each window's source goes to its first extreme element.
func (f *function) selectAndScatter(op compute.OpType, how graph.Combine, args args, sizes, strides []int, paddings [][2]int) (compute.Value, error) {
	var w window
	return f.one(op, args, func(in []shapes.Shape) (shapes.Shape, error) {
		w = newWindow(in[0].Rank(), sizes, strides, nil, nil, paddings)
		return shapeinference.SelectAndScatter(in[0], in[1], w.sizes, w.strides, w.paddings)
	}, func(in []graph.Value) graph.Value {
		x, g, rank := in[0], in[0].Graph(), in[0].Rank()
		windows, axes := w.slide(x, identity(x, how))
		inside, _ := w.slide(g.Scalar(graph.Bool, true).Broadcast(x.Shape()...), false)
		shares := spread(in[1], windows.Rank(), upTo(rank))
		if taps := others(windows.Rank(), upTo(rank)); len(taps) > 0 {
			count := product(pick(w.sizes, axes))
			tap := g.Iota(graph.Int32, 0, count).Reshape(pick(w.sizes, axes)...)
			extreme := windows.Equal(windows.Reduce(how, taps...)).Or(windows.NotEqual(windows)).And(inside)
			shares = tap.Equal(extreme.Where(tap, count).Reduce(graph.Minimum, taps...)).Where(shares, 0)
		}
		for _, axis := range slices.Backward(axes) {
			shares = overlapAdd(shares, axis, w.strides[axis])
		}
		for axis, size := range x.Shape() {
			if before := w.paddings[axis][0]; present(shares) {
				shares = pad(shares, axis, -before, size+before-shares.Shape()[axis], 0, 0)
			}
		}
		return shares
	})
}

// overlapAdd lays windows, whose elements are along the last axis, a stride apart along another, and adds where they meet.
func overlapAdd(x graph.Value, axis, stride int) (sum graph.Value) {
	if !present(x) {
		return x
	}
	last := x.Rank() - 1
	size := x.Shape()[last]
	parts := cdiv(size, stride)
	x = pad(x, last, 0, parts*stride-size, 0, 0)
	for i := range parts {
		part := pad(x.Slice(last, i*stride, (i+1)*stride), axis, i, parts-1-i, 0, 0)
		if i > 0 {
			part = part.Add(sum)
		}
		sum = part
	}
	return sum.Transpose(slices.Insert(upTo(last), axis+1, last)...).MergeAxes(axis, axis+1)
}
