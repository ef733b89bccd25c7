package graph

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// Gather returns x[index…] as NumPy does with an integer tensor for every axis: the indices broadcast together, and give
// the result its shape. An index outside x, or a negative one, gives zero. An axis that is only passed through takes an
// [Graph.Iota], which costs nothing.
func (x Value) Gather(indices ...Value) Value {
	return op(prim.Gather, nil, append([]Value{x}, indices...)...)
}

// Combine says how two elements become one.
type Combine uint8

// The ways to combine. The last three are for bools and the bits of integers.
const (
	Replace = Combine(prim.Select) // by the later one, in a scatter
	Sum     = Combine(prim.Add)
	Product = Combine(prim.Mul)
	Minimum = Combine(prim.Min)
	Maximum = Combine(prim.Max)
	And     = Combine(prim.And)
	Or      = Combine(prim.Or)
	Xor     = Combine(prim.Xor)
)

// Scatter returns x with updates combined into x[index…]. The updates and the indices broadcast together, and those
// outside x are dropped. Where indices repeat they combine in any order.
func (x Value) Scatter(how Combine, updates Value, indices ...Value) Value {
	return op(prim.Scatter, &prim.Attr{Combine: prim.Op(how)}, append([]Value{x, updates}, indices...)...)
}

// wrap counts a negative index from the end of an axis, and makes the run fail if one is outside it.
func (x Value) wrap(axis int, index Value) Value {
	if !index.Elem().IsInt() {
		return x.g.fail("the indices are %v, want integers", index)
	}
	if index.Elem() == Uint64 { // which must not turn negative
		index = index.Min(math.MaxInt64)
	}
	index, size := index.Convert(Int64), x.node.Shape[axis]
	x.g.Assert(index.GreaterEqual(-size).And(index.Less(size)), "an index is outside "+x.String())
	return index.Less(0).Where(index.Add(size), index)
}

// Take picks whole slices along an axis, which is replaced by the axes of index, as for embeddings. A negative index counts
// from the end, and one that is outside x makes the run fail.
func (x Value) Take(axis int, index Value) Value {
	axis, ok := x.axis(axis)
	if !ok || !index.typed() {
		return x.Graph().fail("%v cannot index %v", index, x)
	}
	return whenStatic(x.Elem(), slices.Replace(x.Shape(), axis, axis+1, index.Shape()...), []Value{x, index}, func(args []Value) Value {
		x, index := args[0], args[1]
		indices := make([]Value, x.Rank())
		for i, size := range x.node.Shape {
			after := x.Rank() - 1 - i // the result's axes that follow those from this one
			if i < axis {
				after += index.Rank() - 1
			}
			ones := slices.Repeat([]int{1}, after)
			if i == axis {
				indices[i] = x.wrap(axis, index).Reshape(append(index.Shape(), ones...)...)
			} else {
				indices[i] = x.g.Iota(Int64, 0, append([]int{size}, ones...)...)
			}
		}
		return x.Gather(indices...)
	})
}

// TakeAlong picks an element along an axis for each element of index, which has x's rank and gives the result its shape.
// Indices count as for Take.
func (x Value) TakeAlong(axis int, index Value) Value {
	axis, ok := x.axis(axis)
	if !ok || !index.typed() || index.Rank() != x.Rank() {
		return x.Graph().fail("%v cannot index %v", index, x)
	}
	return whenStatic(x.Elem(), index.Shape(), []Value{x, index}, func(args []Value) Value {
		x, index := args[0], args[1]
		for i, size := range index.node.Shape {
			if i != axis && size > x.node.Shape[i] {
				return x.g.fail("%v cannot index %v", index, x)
			}
		}
		return x.gatherAlong(axis, x.wrap(axis, index))
	})
}

func (x Value) gatherAlong(axis int, index Value) Value {
	indices := make([]Value, x.Rank())
	for i := range indices {
		indices[i] = index.Indices(i)
	}
	indices[axis] = index
	return x.Gather(indices...)
}

// Update returns x with the part that starts at a scalar position along an axis replaced. What falls outside x is dropped.
// On a [State] it works in place.
func (x Value) Update(axis int, start, part Value) Value {
	axis, ok := x.axis(axis)
	if !ok || part.Rank() != x.Rank() || !part.typ().WithDim(axis, Any).MayBe(x.typ()) {
		return x.Graph().fail("%v is no part of %v", part, x)
	}
	indices := make([]Value, x.Rank())
	for i := range indices {
		indices[i] = part.Indices(i)
	}
	indices[axis] = indices[axis].Add(start.Convert(Int64).Reshape())
	return x.Scatter(Replace, part, indices...)
}

// NonZero returns the row-major numbers of the elements that are not zero, as Int64 along one axis. Its size depends on
// data, so the model waits for it, and plans what follows for each size.
func (x Value) NonZero() Value {
	return whenStatic(Int64, []int{Any}, []Value{x.Convert(Bool).Reshape(-1)}, func(args []Value) Value {
		mask := args[0]
		ones := mask.Convert(Int64)
		count, err := ones.Sum().Ints()
		if err != nil {
			return mask.g.fail("%w", err)
		}
		places := mask.Where(ones.Scan(Sum, 0).Sub(1), -1)
		return ones.like(0).Broadcast(count[0]).Scatter(Replace, mask.Indices(0), places)
	})
}

// ArgSort returns the Int64 indices that put x in order along an axis. Equals keep their order, and NaN is the greatest.
func (x Value) ArgSort(axis int, descending bool) Value {
	return x.alongAxis(prim.ArgSort, prim.Attr{Axis: axis, Descending: descending})
}

// TopK returns the k greatest elements along an axis, greatest first, and their indices.
func (x Value) TopK(axis, k int) (values, indices Value) {
	axis, ok := x.axis(axis)
	if !ok {
		return x.failed(), x.failed()
	}
	indices = x.ArgSort(axis, true).Slice(axis, 0, k)
	return x.gatherAlong(axis, indices), indices
}
