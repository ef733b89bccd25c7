package intrinsic

import (
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

func indices(c *Call) sym.Value {
	shape := c.shapeFrom(c.intsArg(1))
	if shape.Rank() == 0 {
		c.Failf("%s needs a shape after its axis", c.Name)
	}
	return sym.SignedOf(c.Iota(shape, c.checkAxis(c.intArg(0), shape)))
}

func indexAlong(c *Call) sym.Value {
	shape := c.ShapeOf(c.data(c.Args[0]))
	axis := c.checkAxis(c.intArg(1), shape)
	return sym.SignedOf(c.Iota(ones(shape.Rank()).WithDim(axis, shape.Dim(axis)), axis))
}

func ones(rank int) ir.Shape { return ir.ShapeOf(slices.Repeat([]int{1}, rank)...) }

func shapeOf(c *Call) sym.Value {
	list := sym.Value{Form: sym.ListForm}
	for _, size := range c.ShapeOf(c.data(c.Args[0])).Dims() {
		list.Parts = append(list.Parts, c.Integer(ir.I32, int64(size)))
	}
	return list
}

// rearrange applies one op to each number in x.
func rearrange(c *Call, x sym.Value, op func(*ir.Value) *ir.Value) sym.Value {
	return c.MapLeaves(x, func(leaf sym.Value) sym.Value { return leaf.With(op(leaf.IR)) })
}

func broadcastTile(c *Call) sym.Value {
	shape := c.shapeFrom(c.intsArg(1))
	return c.MapLeaves(c.data(c.Args[0]), func(leaf sym.Value) sym.Value {
		return sym.NumberOf(c.fit(leaf, shape, c.Name+" cannot repeat shape %v to fill %v"))
	})
}

func reshapeTo(c *Call, x sym.Value, dims []int) sym.Value {
	shape := c.shapeFrom(dims)
	return rearrange(c, x, func(v *ir.Value) *ir.Value { return c.Reshape(v, shape) })
}

// reshape keeps some leading axes, and takes the sizes of the others from an argument.
func reshape(c *Call, kept, arg int) sym.Value {
	x, from := c.tileArg(0)
	dims := slices.Concat(from.Dims()[:kept], c.intsArg(arg))
	free := slices.Index(dims, -1)
	if free >= 0 {
		dims[free] = 1
	}
	size := c.shapeFrom(dims).Size()
	switch {
	case free >= 0 && from.Size()%size == 0:
		dims[free] = from.Size() / size
	case free >= 0:
		c.Failf("%s cannot divide the %d elements of shape %v by %d", c.Name, from.Size(), from, size)
	case size != from.Size():
		c.Fail(diag.Advise(c.Errorf("%s cannot turn shape %v, with %s, into %v, with %d",
			c.Name, from, count(from.Size(), "element", "elements"), ir.ShapeOf(dims...), size), "repeat elements with tl.Broadcast, or drop some with tl.Slice"))
	}
	return reshapeTo(c, x, dims)
}

func expandDims(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	axis := c.intArg(1)
	if axis < 0 || axis > shape.Rank() {
		c.Fail(diag.Advise(c.Errorf("%s cannot insert axis %d into shape %v", c.Name, axis, shape), "%s", axesOf(shape.Rank()+1)))
	}
	return reshapeTo(c, x, slices.Insert(shape.Dims(), axis, 1))
}

func squeeze(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	axis := c.checkAxis(c.intArg(1), shape)
	if shape.Dim(axis) != 1 {
		c.Fail(diag.Advise(c.Errorf("%s cannot remove axis %d of shape %v, whose size is not 1", c.Name, axis, shape), "reduce it, or cut it down with tl.Slice"))
	}
	return reshapeTo(c, x, slices.Delete(shape.Dims(), axis, axis+1))
}

func permuteBy(c *Call, x sym.Value, order []int) sym.Value {
	if slices.IsSorted(order) {
		return x
	}
	return rearrange(c, x, func(v *ir.Value) *ir.Value { return c.Permute(v, order...) })
}

func permute(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	c.checkPermutation(c.intsArg(1), shape.Rank())
	return permuteBy(c, x, c.intsArg(1))
}

func trans(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	if shape.Rank() < 2 {
		c.Fail(diag.Advise(c.Errorf("%s needs two axes, but the shape is %v", c.Name, shape), "add one with tl.ExpandDims"))
	}
	order := make([]int, shape.Rank())
	for axis := range order {
		order[axis] = axis
	}
	slices.Reverse(order[len(order)-2:])
	return permuteBy(c, x, order)
}

func slice(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	axis, start, end := c.checkAxis(c.intArg(1), shape), c.intArg(2), c.intArg(3)
	if start < 0 || start >= end || end > shape.Dim(axis) {
		c.Fail(diag.Advise(c.Errorf("%s cannot take %d:%d from axis %d of shape %v", c.Name, start, end, axis, shape),
			"it needs 0 ≤ start < end ≤ %d", shape.Dim(axis)))
	}
	return rearrange(c, x, func(v *ir.Value) *ir.Value { return c.Slice(v, axis, start, end) })
}

func concat(c *Call) sym.Value {
	parts, axis := c.Args[1].Parts, c.intArg(0)
	if len(parts) == 0 {
		c.Failf("%s needs at least one tile", c.Name)
	}
	first, leaves := c.ShapeOf(c.data(parts[0])), make([][]*ir.Value, len(parts))
	for i, part := range parts {
		c.Zip(parts[0], c.data(part), c.Name, func(x, _ sym.Value) sym.Value { return x })
		shape := c.ShapeOf(part)
		if shape.Rank() == 0 {
			c.Fail(diag.Advise(c.Errorf("%s needs tiles, but %s is a scalar", c.Name, c.argText(1+i, "an operand")), "give it a shape with tl.Full"))
		}
		c.checkAxis(axis, first)
		if shape.Rank() != first.Rank() || shape.WithDim(axis, 1) != first.WithDim(axis, 1) {
			c.Fail(diag.Advise(c.Errorf("%s cannot join shapes %v and %v along axis %d", c.Name, first, shape, axis), "they must agree on every other axis"))
		}
		leaves[i] = c.Leaves(c.BroadcastAll(part, shape))
	}
	return rearrange(c, parts[0], func(*ir.Value) *ir.Value {
		pieces := make([]*ir.Value, len(parts))
		for i := range pieces {
			pieces[i], leaves[i] = leaves[i][0], leaves[i][1:]
		}
		return c.Concat(axis, pieces...)
	})
}

func gather(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	index, axis := c.Args[1], c.checkAxis(c.intArg(2), shape)
	picked := index.Shape()
	if picked.Rank() == 0 {
		picked = ones(shape.Rank())
	}
	others, ok := ir.Shape{}, picked.Rank() == shape.Rank()
	if ok {
		others, ok = typed.CommonShape(shape.WithDim(axis, 1), picked.WithDim(axis, 1))
	}
	if !ok {
		c.Fail(diag.Advise(c.Errorf("%s cannot index axis %d of shape %v with shape %v", c.Name, axis, shape, picked),
			"the index needs the same rank, and on the other axes sizes that are equal or 1"))
	}
	indices := c.Broadcast(asIndex(c, index), others.WithDim(axis, picked.Dim(axis)))
	return rearrange(c, x, func(v *ir.Value) *ir.Value {
		return c.Gather(c.Broadcast(v, others.WithDim(axis, shape.Dim(axis))), indices, axis)
	})
}

// asIndex widens an integer to at least 32 bits.
func asIndex(c *Call, x sym.Value) *ir.Value {
	return c.Typed.Convert(x.Number, typed.Elem{Kind: max(x.Elem().Kind, ir.I32)}).IR
}

func item(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	index := c.scalarsArg(1)
	if len(index) != shape.Rank() && (len(index) > 0 || shape.Size() > 1) {
		c.Failf("%s needs %s for shape %v, but has %d", c.Name, count(shape.Rank(), "index", "indices"), shape, len(index))
	}
	for axis, at := range index {
		n, known := at.Known()
		if known && (n < 0 || n >= int64(shape.Dim(axis))) {
			c.Failf("%s cannot take index %d from axis %d of shape %v", c.Name, n, axis, shape)
		}
		x = rearrange(c, x, func(v *ir.Value) *ir.Value {
			if known {
				return c.Slice(v, axis, int(n), int(n)+1)
			}
			return c.Gather(v, c.Broadcast(at.IR, v.Type.Shape.WithDim(axis, 1)), axis)
		})
	}
	return reshapeTo(c, x, nil)
}
