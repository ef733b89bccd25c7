package ops

import (
	"slices"

	"github.com/tilego/tilego/graph"
)

var indexOps = table{
	"Gather":          op(2, 2, "axis", gather),
	"GatherElements":  op(2, 2, "axis", func(c *Call) value { return c.in(0).TakeAlong(c.int("axis", 0), c.in(1)) }),
	"GatherND":        op(2, 2, "batch_dims", func(c *Call) value { return c.in(0).Gather(c.tuples(c.in(0), c.in(1), c.int("batch_dims", 0))...) }),
	"Scatter":         op(3, 3, "axis", scatterElements),
	"ScatterElements": op(3, 3, "axis reduction", scatterElements),
	"ScatterND":       op(3, 3, "reduction", scatterND),
	"TensorScatter":   op(2, 3, "axis mode", tensorScatter),
	"OneHot":          op(3, 3, "axis", oneHot),
	"NonZero":         op(1, 1, "", nonZero),
	"Compress":        op(2, 2, "axis", compress),
	"ReverseSequence": op(2, 2, "batch_axis time_axis", reverseSequence),
	"TopK":            tuple(1, 2, 2, "axis k largest sorted", topK),
	"Unique":          tuple(1, 1, 4, "axis sorted", unique),
}

// pick is Take for indices that need no check. One that is outside x gives zeros.
func (c *Call) pick(x value, axis int, index value) value {
	axis = c.axis(axis, x.Rank())
	rank := x.Rank() - 1 + index.Rank()
	indices := make([]value, x.Rank())
	for i, size := range x.Shape() {
		switch {
		case i < axis:
			indices[i] = along(c.count(size), i, rank)
		case i > axis:
			indices[i] = along(c.count(size), i-1+index.Rank(), rank)
		default:
			indices[i] = index.Reshape(append(index.Shape(), ones(x.Rank()-1-axis)...)...)
		}
	}
	return x.Gather(indices...)
}

func gather(c *Call) value {
	x, index := c.in(0), c.in(1)
	axis := c.axisOf(x, 0)
	if c.Constants[1] == nil || c.Constants[1].Len() != 1 {
		return x.Take(axis, index)
	}
	at, size := c.knownInt(index), c.dim(x, axis) // one fixed index is only a view
	c.require(-size <= at && at < size, "index %d is outside %v", at, x)
	return x.Strided(axis, (at+size)%size, 1, 1).Reshape(slices.Replace(x.Shape(), axis, axis+1, index.Shape()...)...)
}

// checked counts negative indices from the end of an axis, and makes a run fail if one is outside it.
func (c *Call) checked(index, x value, axis int) value {
	c.require(index.Elem().IsInt(), "the indices are %v, want integers", index)
	index, size := index.Convert(graph.Int64), c.dim(x, axis)
	c.Graph.Assert(index.GreaterEqual(-size).And(index.Less(size)), "an index is outside "+x.String())
	return index.Less(0).Where(index.Add(size), index)
}

// tuples returns an index for each axis of x, where the last axis of index has those that follow the batch's.
func (c *Call) tuples(x, index value, batch int) (indices []value) {
	shape, width := index.Shape(), c.dim(index, -1)
	outer := shape[:len(shape)-1]
	c.require(0 <= batch && batch <= len(outer) && batch+width <= x.Rank() && slices.Equal(outer[:batch], x.Shape()[:batch]), "%v cannot index %v", index, x)
	inner := x.Rank() - batch - width
	for axis, size := range x.Shape() {
		switch {
		case axis < batch:
			indices = append(indices, along(c.count(size), axis, len(outer)+inner))
		case axis < batch+width:
			indices = append(indices, c.checked(index.Strided(-1, axis-batch, 1, 1), x, axis).Reshape(slices.Concat(outer, ones(inner))...))
		default:
			indices = append(indices, along(c.count(size), len(outer)+axis-batch-width, len(outer)+inner))
		}
	}
	return indices
}

var reductions = map[string]graph.Combine{"none": graph.Replace, "add": graph.Sum, "mul": graph.Product, "min": graph.Minimum, "max": graph.Maximum}

func (c *Call) scatter(indices []value) value {
	x, how := c.in(0), c.choice("reduction", "none", "add", "mul", "min", "max", "mean")
	if how != "mean" {
		return x.Scatter(combining(reductions[how], x), c.in(2), indices...)
	}
	x = widened(x)
	if x.Elem().IsInt() && x.Elem().Bytes() < 8 {
		x = x.Convert(graph.Int64)
	}
	sums := x.Scatter(graph.Sum, c.in(2).Convert(x.Elem()), indices...)
	counts := like(x, 1).Broadcast(x.Shape()...).Scatter(graph.Sum, like(x, 1), indices...)
	if x.Elem().IsInt() {
		sums = sums.Sub(flooredMod(sums, counts))
	}
	return sums.Div(counts).Convert(c.in(0).Elem())
}

// combining returns the way to combine x's elements, which for bools is by logic.
func combining(how graph.Combine, x value) graph.Combine {
	switch {
	case x.Elem() != graph.Bool || how == graph.Replace:
		return how
	case how == graph.Sum || how == graph.Maximum:
		return graph.Or
	}
	return graph.And
}

// places returns each element's own index along each axis.
func places(x value) []value {
	indices := make([]value, x.Rank())
	for axis := range indices {
		indices[axis] = x.Indices(axis)
	}
	return indices
}

func scatterElements(c *Call) value {
	x, index := c.in(0), c.in(1)
	axis := c.axisOf(x, 0)
	c.require(slices.Equal(c.shape(index, x.Rank()), c.in(2).Shape()), "the indices are %v, and the updates %v", index, c.in(2))
	for i, size := range index.Shape() {
		c.require(i == axis || size <= c.dim(x, i), "%v cannot index %v", index, x)
	}
	indices := places(index)
	indices[axis] = c.checked(index, x, axis)
	return c.scatter(indices)
}

func scatterND(c *Call) value {
	x, index := c.in(0), c.in(1)
	indices := c.tuples(x, index, 0)
	want := slices.Concat(index.Shape()[:index.Rank()-1], x.Shape()[c.dim(index, -1):])
	c.require(slices.Equal(c.in(2).Shape(), want), "the updates are %v, want shape %v", c.in(2), want)
	return c.scatter(indices)
}

func tensorScatter(c *Call) value {
	cache, update := c.in(0), c.in(1)
	axis := c.axisOf(cache, -2)
	c.shape(update, cache.Rank())
	indices := places(update)
	if c.has(2) {
		indices[axis] = indices[axis].Add(along(c.in(2), 0, cache.Rank()))
	}
	if c.choice("mode", "linear", "circular") == "circular" {
		indices[axis] = indices[axis].Rem(c.dim(cache, axis))
	}
	indices[axis] = c.checked(indices[axis], cache, axis)
	return cache.Scatter(graph.Replace, update, indices...)
}

func oneHot(c *Call) value {
	index, depth := c.in(0).Convert(graph.Int64), c.knownInt(c.in(1).Convert(graph.Int64))
	axis, choices := c.axis(c.int("axis", -1), index.Rank()+1), c.cut(c.in(2), 0, 1, 1)
	hot := index.Less(0).Where(index.Add(depth), index).ExpandDims(axis).Equal(along(c.count(depth), axis, index.Rank()+1))
	return hot.Where(choices[1], choices[0])
}

// found returns the row-major numbers of the elements that are not zero. Unlike NonZero's, their count is static.
func (c *Call) found(mask value) value {
	mask = mask.Convert(graph.Bool).Reshape(product(mask.Shape()))
	counts := mask.Convert(graph.Int64)
	list := like(counts, 0).Broadcast(c.knownInt(counts.Sum()))
	return list.Scatter(graph.Replace, mask.Indices(0), mask.Where(counts.Scan(graph.Sum, 0).Sub(1), -1))
}

func nonZero(c *Call) value {
	shape, numbers := c.in(0).Shape(), c.found(c.in(0))
	strides := make([]int, len(shape))
	for axis := range shape {
		strides[axis] = product(shape[axis+1:])
	}
	return numbers.Div(c.constantInts(strides).ExpandDims(1)).Rem(c.constantInts(shape).ExpandDims(1))
}

// lineOf returns the first input and the axis that an op works along, which with no attribute is all its elements.
func (c *Call) lineOf() (value, int) {
	if c.Attributes["axis"] == nil {
		return c.in(0).Reshape(product(c.in(0).Shape())), 0
	}
	return c.in(0), c.axisOf(c.in(0), 0)
}

func compress(c *Call) value {
	x, axis := c.lineOf()
	return c.pick(x, axis, c.found(c.in(1).Slice(0, 0, min(c.shape(c.in(1), 1)[0], c.dim(x, axis)))))
}

func reverseSequence(c *Call) value {
	x := c.in(0)
	return c.reversed(x, c.axis(c.int("time_axis", 0), x.Rank()), along(c.in(1), c.axis(c.int("batch_axis", 1), x.Rank()), x.Rank()))
}

// reversed flips the first so many elements of each line along an axis.
func (c *Call) reversed(x value, axis int, lengths value) value {
	c.leading(x, axis+1)
	indices, lengths := places(x), lengths.Convert(graph.Int64)
	c.Graph.Assert(lengths.GreaterEqual(0).And(lengths.LessEqual(c.dim(x, axis))), "a length is outside "+x.String())
	indices[axis] = indices[axis].Less(lengths).Where(lengths.Sub(1).Sub(indices[axis]), indices[axis])
	return x.Gather(indices...)
}

func topK(c *Call) []value {
	x, k := c.in(0), c.list(1, "k")
	axis := c.axisOf(x, -1)
	c.require(len(k) == 1, "k must be one number")
	order, indices := x.ArgSort(axis, c.int("largest", 1) != 0).Slice(axis, 0, k[0]), places(x)
	indices[axis] = order
	return []value{x.Gather(indices...), order}
}

func unique(c *Call) []value {
	x, axis := c.lineOf()
	rows := c.flatten(c.moveAxis(x, axis, 0), 1)
	if rows.Elem() == graph.Bool {
		rows = rows.Convert(graph.Uint8)
	}
	n, width := c.dim(rows, 0), c.dim(rows, 1)
	c.require(width <= maxList, "the slices of %v are too large to sort", x)
	order := c.count(n)
	for column := width - 1; column >= 0; column-- { // stable sorts, from the least important key
		order = order.Gather(rows.Gather(order, like(order, column)).ArgSort(0, false))
	}
	sorted, at := c.pick(rows, 0, order), c.count(n)
	starts := sorted.NotEqual(c.pick(sorted, 0, at.Sub(1))).Reduce(graph.Or, 1).Reshape(n).Or(at.Equal(0))
	firsts := order.Gather(c.found(starts))
	groups := at.Scatter(graph.Replace, starts.Convert(graph.Int64).Scan(graph.Sum, 0).Sub(1), order)
	if c.int("sorted", 1) == 0 {
		byPlace := firsts.ArgSort(0, false)
		firsts, groups = firsts.Gather(byPlace), byPlace.ArgSort(0, false).Gather(groups)
	}
	counts := like(at, 0).Broadcast(firsts.Shape()...).Scatter(graph.Sum, like(at, 1), groups)
	return []value{c.pick(x, axis, firsts), firsts, groups, counts}
}
