package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

// windows is how XLA describes a gather or a scatter. Each vector of indices gives the start of a window in the operand.
// A tensor of windows has the axes of the indices but that of the vector, and those of a window that are not collapsed.
type windows struct {
	vectorAxis int
	axes       []int // of a window, in the tensor of windows
	collapsed  []int // axes of the operand
	indexed    []int // the axis of the operand that each element of a vector is for
}

func newWindows(vectorAxis int, axes, collapsed, indexed []int) windows {
	return windows{vectorAxis, slices.Clone(axes), slices.Clone(collapsed), slices.Clone(indexed)}
}

// asIndex returns integers in a type that has a sign, and room for any size.
func asIndex(x graph.Value) graph.Value {
	switch x.Elem() {
	case graph.Int32:
		return x
	case graph.Uint64:
		x = x.Min(1 << 62)
	}
	return x.Convert(graph.Int64)
}

// starts returns where the windows start along each axis that is indexed, with the axes of the tensor of windows.
func (w windows) starts(indices graph.Value) map[int]graph.Value {
	indices = asIndex(indices)
	if w.vectorAxis == indices.Rank() {
		indices = indices.ExpandDims(-1)
	}
	rank, starts := indices.Rank()-1+len(w.axes), map[int]graph.Value{}
	for i, axis := range w.indexed {
		starts[axis] = spread(indices.Slice(w.vectorAxis, i, i+1).Squeeze(w.vectorAxis), rank, others(rank, w.axes))
	}
	return starts
}

// elements returns an index for each axis of the operand, given where the windows start and their sizes.
func (w windows) elements(g *graph.Graph, rank int, starts map[int]graph.Value, sizes []int) []graph.Value {
	kept := others(len(sizes), w.collapsed)
	return each(upTo(len(sizes)), func(axis int) graph.Value {
		index, ok := starts[axis]
		if !ok {
			index = g.Scalar(graph.Int32, 0)
		}
		if i := slices.Index(kept, axis); i >= 0 {
			index = index.Add(spread(g.Iota(index.Elem(), 0, sizes[axis]), rank, w.axes[i:]))
		}
		return index
	})
}

func (f *function) Gather(
	x, indices compute.Value, vectorAxis int, offsetAxes, collapsed, indexed, sizes []int, sorted bool,
) (compute.Value, error) {
	w, sizes := newWindows(vectorAxis, offsetAxes, collapsed, indexed), slices.Clone(sizes)
	return f.one(compute.OpTypeGather, args{x, indices}, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Gather(in[0], in[1], vectorAxis, offsetAxes, collapsed, indexed, sizes, sorted)
	}, func(x []graph.Value) graph.Value {
		shape, window := x[0].Shape(), slices.Clone(sizes)
		for axis, size := range window {
			if size == shapes.DynamicDim {
				window[axis] = shape[axis]
			}
		}
		starts := w.starts(x[1])
		for axis, start := range starts {
			starts[axis] = start.Min(shape[axis] - window[axis]).Max(0)
		}
		out := pick(x[1].Shape(), others(x[1].Rank(), []int{vectorAxis}))
		for i, axis := range others(len(shape), w.collapsed) {
			out = slices.Insert(out, w.axes[i], window[axis])
		}
		return x[0].Gather(w.elements(x[0].Graph(), len(out), starts, window)...).Broadcast(out...)
	})
}

func (f *function) ScatterSum(x, indices, updates compute.Value, vectorAxis int, axes, collapsed, indexed []int, _, unique bool) (compute.Value, error) {
	return f.scatter(compute.OpTypeScatterSum, graph.Sum, args{x, indices, updates}, newWindows(vectorAxis, axes, collapsed, indexed), unique)
}

func (f *function) ScatterMax(x, indices, updates compute.Value, vectorAxis int, axes, collapsed, indexed []int, _, unique bool) (compute.Value, error) {
	return f.scatter(compute.OpTypeScatterMax, graph.Maximum, args{x, indices, updates}, newWindows(vectorAxis, axes, collapsed, indexed), unique)
}

func (f *function) ScatterMin(x, indices, updates compute.Value, vectorAxis int, axes, collapsed, indexed []int, _, unique bool) (compute.Value, error) {
	return f.scatter(compute.OpTypeScatterMin, graph.Minimum, args{x, indices, updates}, newWindows(vectorAxis, axes, collapsed, indexed), unique)
}

// scatter drops the windows that do not lie within the operand.
func (f *function) scatter(op compute.OpType, how graph.Combine, args args, w windows, unique bool) (compute.Value, error) {
	return f.one(op, args, func(in []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.Scatter(in[0], in[1], in[2], w.vectorAxis, w.axes, w.collapsed, w.indexed)
	}, func(in []graph.Value) graph.Value {
		x, indices, updates := in[0], in[1], in[2]
		batch := pick(indices.Shape(), others(indices.Rank(), []int{w.vectorAxis}))
		if !slices.Equal(batch, pick(updates.Shape(), others(updates.Rank(), w.axes))) {
			return fail(x, "the batch sizes of the indices and the updates mismatch: %v, %v", indices, updates)
		}
		shape, window := x.Shape(), ones(x.Rank())
		for i, axis := range others(x.Rank(), w.collapsed) {
			window[axis] = updates.Shape()[w.axes[i]]
		}
		starts := w.starts(indices)
		for axis, start := range starts {
			starts[axis] = start.GreaterEqual(0).And(start.LessEqual(shape[axis]-window[axis])).Where(start, -window[axis])
		}
		elements := w.elements(x.Graph(), updates.Rank(), starts, window)
		if how != graph.Sum || !x.Elem().IsFloat() || unique {
			return x.Scatter(how, updates, elements...)
		}
		return w.addInOrder(x, updates, elements, window)
	})
}

// addInOrder is a scatter whose sums are repeatable. It takes the axes that every window spans as those of a row.
func (w windows) addInOrder(x, updates graph.Value, elements []graph.Value, window []int) graph.Value {
	shape := x.Shape()
	var inner, innerUpdates []int
	for i, axis := range others(x.Rank(), w.collapsed) {
		if window[axis] == shape[axis] && !slices.Contains(w.indexed, axis) {
			inner, innerUpdates = append(inner, axis), append(innerUpdates, w.axes[i])
		}
	}
	outer, outerUpdates := others(x.Rank(), inner), others(updates.Rank(), innerUpdates)
	row, inside := x.Graph().Scalar(graph.Int64, 0), x.Graph().Scalar(graph.Bool, true)
	for _, axis := range outer {
		row, inside = row.Mul(shape[axis]).Add(elements[axis].Convert(graph.Int64)), inside.And(elements[axis].GreaterEqual(0))
	}
	rows := updates.Shape()
	for _, axis := range innerUpdates {
		rows[axis] = 1
	}
	count, width, order := product(rows), product(pick(shape, inner)), slices.Concat(outer, inner)
	table := transpose(x, order...).Reshape(product(pick(shape, outer)), width)
	updates = transpose(updates, slices.Concat(outerUpdates, innerUpdates)...).Reshape(count, width)
	table = table.AddRows(inside.Where(row, -1).Broadcast(rows...).Reshape(count), updates)
	return transpose(table.Reshape(pick(shape, order)...), inverse(order)...)
}

// checkStarts allows a scalar for each axis, or one vector.
func checkStarts(x shapes.Shape, starts []shapes.Shape) error {
	count := 0
	for _, start := range starts {
		if start.IsDynamic() || start.Rank() > 1 || !start.DType.IsInt() {
			return fmt.Errorf("a start cannot be %s", start)
		}
		count += start.Size()
	}
	if count != x.Rank() {
		return fmt.Errorf("got %d starts for %s", count, x)
	}
	return nil
}

// box returns the indices of a part of x, which is moved as far as it must be to fit.
func box(x graph.Value, starts []graph.Value, sizes []int) (indices []graph.Value) {
	for _, vector := range starts {
		vector = asIndex(vector).Reshape(-1)
		for i := range product(vector.Shape()) {
			axis := len(indices)
			size, room := sizes[axis], x.Shape()[axis]
			if size == shapes.DynamicDim {
				size = room
			}
			if size > room {
				return []graph.Value{fail(x, "a part of shape %v does not fit in %v", sizes, x)}
			}
			index := spread(x.Graph().Iota(vector.Elem(), 0, size), x.Rank(), []int{axis})
			if size < room {
				index = index.Add(vector.Slice(0, i, i+1).Reshape().Min(room - size).Max(0))
			}
			indices = append(indices, index)
		}
	}
	return indices
}

func (f *function) DynamicSlice(x compute.Value, starts []compute.Value, sizes []int) (compute.Value, error) {
	sizes = slices.Clone(sizes)
	return f.one(compute.OpTypeDynamicSlice, append(args{x}, starts...), func(in []shapes.Shape) (shapes.Shape, error) {
		if err := checkStarts(in[0], in[1:]); err != nil {
			return shapes.Invalid(), err
		}
		return shapeinference.DynamicSlice(in[0], sizes)
	}, func(x []graph.Value) graph.Value {
		if x[0].Rank() == 0 {
			return x[0]
		}
		return x[0].Gather(box(x[0], x[1:], sizes)...)
	})
}

func (f *function) DynamicUpdateSlice(x, update compute.Value, starts []compute.Value) (compute.Value, error) {
	return f.one(compute.OpTypeDynamicUpdateSlice, append(args{x, update}, starts...), func(in []shapes.Shape) (shapes.Shape, error) {
		if err := checkStarts(in[0], in[2:]); err != nil {
			return shapes.Invalid(), err
		}
		return shapeinference.DynamicUpdateSlice(in[0], in[1])
	}, func(x []graph.Value) graph.Value {
		if x[0].Rank() == 0 {
			return x[1]
		}
		return x[0].Scatter(graph.Replace, x[1], box(x[0], x[2:], x[1].Shape())...)
	})
}

func (f *function) NonZero(x compute.Value, config compute.NonZeroConfig) (compute.Value, error) {
	return f.one(compute.OpTypeNonZero, args{x}, func(in []shapes.Shape) (shapes.Shape, error) {
		if _, taken := f.axisNamed(config.CountAxisName); taken {
			return shapes.Invalid(), fmt.Errorf("there is an axis named %q already", config.CountAxisName)
		}
		return shapeinference.NonZero(in[0], config)
	}, func(x []graph.Value) graph.Value {
		g, shape := x[0].Graph(), x[0].Shape()
		column := func(number func(axis int) int) graph.Value {
			return g.Constant(graph.FromSlice(each(upTo(len(shape)), func(axis int) int64 { return int64(number(axis)) })))
		}
		strides, sizes := column(func(axis int) int { return product(shape[axis+1:]) }), column(func(axis int) int { return shape[axis] })
		places := x[0].NonZero().ExpandDims(1).Div(strides).Rem(sizes)
		if config.Transpose {
			return places.Transpose()
		}
		return places
	})
}

// along returns the elements of x at some indices along an axis.
func along(x graph.Value, axis int, index graph.Value) graph.Value {
	indices := each(upTo(x.Rank()), index.Indices)
	indices[axis] = index
	return x.Gather(indices...)
}

func (f *function) FusedTopK(x compute.Value, k int, config compute.FusedTopKConfig) (values, indices compute.Value, err error) {
	return two(f.many(compute.OpTypeFusedTopK, args{x}, func(in []shapes.Shape) ([]shapes.Shape, error) {
		values, indices, err := shapeinference.FusedTopK(in[0], k, config)
		return []shapes.Shape{values, indices}, err
	}, func(x []graph.Value) []graph.Value {
		axis := fromEnd(config.Axis, x[0].Rank())
		order := x[0].ArgSort(axis, !config.Smallest).Slice(axis, 0, k)
		return []graph.Value{along(x[0], axis, order), order.Convert(graph.Int32)}
	}))
}
