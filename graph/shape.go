package graph

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// Iota returns each element's own index along an axis.
func (g *Graph) Iota(elem Elem, axis int, shape ...int) Value {
	if axis < 0 {
		axis += len(shape)
	}
	return g.node(prim.Iota, &prim.Attr{Type: typeOf(elem, shape), Axis: axis})
}

// Indices returns 0, 1, 2… as Int64 along an axis of x, with size 1 on its other axes.
func (x Value) Indices(axis int) Value {
	axis, ok := x.axis(axis)
	if !ok {
		return x.failed()
	}
	along := func(x Value) []int {
		shape := slices.Repeat([]int{1}, x.Rank())
		shape[axis] = x.node.Shape[axis]
		return shape
	}
	return x.fromShape(along(x), func(x Value) Value { return x.g.Iota(Int64, axis, along(x)...) })
}

// fromShape is withShape for Int64s that need only the sizes of x.
func (x Value) fromShape(shape []int, build func(x Value) Value) Value {
	if x.node.IsStatic() {
		return build(x)
	}
	return whenStatic(Int64, shape, []Value{x}, func(args []Value) Value { return build(args[0]) })
}

// Dim returns the size of an axis as a scalar Int64. Arithmetic on sizes is done once for each plan.
func (x Value) Dim(axis int) Value {
	axis, ok := x.axis(axis)
	if !ok {
		return x.failed()
	}
	if size := x.node.Shape[axis]; size != Any {
		return x.g.Scalar(Int64, size)
	}
	return x.fromShape(nil, func(x Value) Value { return x.Dim(axis) })
}

// Reshape returns the same elements, in row-major order, in another shape. One size may be −1, for what is left over.
func (x Value) Reshape(shape ...int) Value {
	shape = slices.Clone(shape)
	open := slices.Index(shape, -1)
	if open < 0 {
		return op(prim.Reshape, &prim.Attr{Type: prim.Type{Shape: shape}}, x)
	}
	others := prim.Type{Elem: prim.Bool, Shape: slices.Delete(slices.Clone(shape), open, open+1)}
	if others.Check() != nil || !others.IsStatic() || others.Len() == 0 {
		return x.Graph().fail("cannot reshape %v to %v", x, shape)
	}
	return x.withShape(shape, func(x Value) Value {
		if x.node.Len()%others.Len() != 0 {
			return x.g.fail("cannot reshape %v to %v", x, shape)
		}
		return x.Reshape(slices.Insert(slices.Clone(others.Shape), open, x.node.Len()/others.Len())...)
	})
}

// reshapeBy reshapes x to what change makes of its shape, in which sizes may be Any.
func (x Value) reshapeBy(change func(shape []int) []int) Value {
	return x.withShape(change(x.Shape()), func(x Value) Value { return x.Reshape(change(x.Shape())...) })
}

// ExpandDims adds an axis of size 1, which becomes the given axis of the result.
func (x Value) ExpandDims(axis int) Value {
	if axis < -x.Rank()-1 || axis > x.Rank() {
		return x.Graph().fail("%v cannot get an axis %d", x, axis)
	}
	return x.reshapeBy(func(shape []int) []int { return slices.Insert(shape, (axis+x.Rank()+1)%(x.Rank()+1), 1) })
}

// Squeeze removes the given axes, which have size 1.
func (x Value) Squeeze(axes ...int) Value {
	if len(axes) == 0 {
		return x
	}
	axes, ok := x.axes(axes)
	if !ok {
		return x.failed()
	}
	without := func(shape []int) (kept []int) {
		for axis, size := range shape {
			if !slices.Contains(axes, axis) {
				kept = append(kept, size)
			}
		}
		return kept
	}
	return x.withShape(without(x.Shape()), func(x Value) Value {
		if slices.ContainsFunc(axes, func(axis int) bool { return x.node.Shape[axis] != 1 }) {
			return x.g.fail("axes %v of %v do not have size 1", axes, x)
		}
		return x.Reshape(without(x.Shape())...)
	})
}

// SplitAxis makes several axes of one, as for the heads of attention.
func (x Value) SplitAxis(axis int, sizes ...int) Value {
	axis, ok := x.axis(axis)
	if !ok {
		return x.failed()
	}
	sizes = slices.Clone(sizes)
	return x.reshapeBy(func(shape []int) []int { return slices.Replace(shape, axis, axis+1, sizes...) })
}

// MergeAxes makes one axis of those from first to last.
func (x Value) MergeAxes(first, last int) Value {
	ends, ok := x.axes([]int{first, last})
	if !ok || ends[0] > ends[1] {
		return x.Graph().fail("%v has no axes from %d to %d", x, first, last)
	}
	return x.reshapeBy(func(shape []int) []int {
		size := Any
		if merged := shape[ends[0] : ends[1]+1]; !slices.Contains(merged, Any) {
			size = prim.Product(merged)
		}
		return slices.Replace(shape, ends[0], ends[1]+1, size)
	})
}

// Broadcast repeats x to a shape.
func (x Value) Broadcast(shape ...int) Value {
	return op(prim.Broadcast, &prim.Attr{Type: typeOf(0, shape)}, x)
}

// Transpose returns x with its axis order[i] as axis i. With no order it swaps the last two.
func (x Value) Transpose(order ...int) Value {
	axes, ok := x.axes(order)
	if !ok {
		return x.failed()
	}
	if len(order) == 0 {
		slices.Reverse(axes[max(len(axes)-2, 0):])
	}
	return op(prim.Transpose, &prim.Attr{Axes: axes}, x)
}

// alongAxis adds a primitive that works along an axis of x.
func (x Value) alongAxis(code prim.Op, attr prim.Attr, others ...Value) Value {
	var ok bool
	attr.Axis, ok = x.axis(attr.Axis)
	if !ok {
		return x.failed()
	}
	return op(code, &attr, append([]Value{x}, others...)...)
}

// Slice returns the part of x from start up to end along an axis.
func (x Value) Slice(axis, start, end int) Value { return x.Strided(axis, start, end-start, 1) }

// Strided returns count elements along an axis: those at start, start + step and so on. The step may be negative.
func (x Value) Strided(axis, start, count, step int) Value {
	return x.alongAxis(prim.Slice, prim.Attr{Axis: axis, Start: start, Size: count, Step: step})
}

// Reverse flips an axis.
func (x Value) Reverse(axis int) Value {
	axis, ok := x.axis(axis)
	if !ok {
		return x.failed()
	}
	return x.withShape(x.Shape(), func(x Value) Value { return x.Strided(axis, x.node.Shape[axis]-1, x.node.Shape[axis], -1) })
}

// Windows slides a window along an axis, which then counts the windows, and adds a last axis for the elements of each:
// element j of window i is x's i·stride + j·dilation. Nothing is copied, so pooling is Pad, Windows and a reduction.
func (x Value) Windows(axis, size, stride, dilation int) Value {
	return x.alongAxis(prim.Windows, prim.Attr{Axis: axis, Size: size, Step: stride, Dilation: dilation})
}

// Pad puts so many copies of the scalar fill before, after and between the elements along an axis.
func (x Value) Pad(axis, before, after, between int, fill Operand) Value {
	return x.alongAxis(prim.Pad, prim.Attr{Axis: axis, Start: before, Extra: after, Step: between + 1}, x.like(fill))
}

// Concat returns x and then the others, along an axis.
func (x Value) Concat(axis int, others ...Value) Value {
	return x.alongAxis(prim.Concat, prim.Attr{Axis: axis}, others...)
}
