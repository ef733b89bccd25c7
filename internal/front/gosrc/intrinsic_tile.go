package gosrc

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

func (c *call) iota() value {
	shape := c.shapeFrom(c.intsArg(1))
	if shape.Rank() == 0 {
		c.failf("%s needs a shape after its axis", c.name)
	}
	return signed(c.Iota(shape, c.checkAxis(c.intArg(0), shape)))
}

func (c *call) indexAlong() value {
	shape := c.shapeOf(c.data(c.args[0]))
	axis := c.checkAxis(c.intArg(1), shape)
	return signed(c.Iota(ones(shape.Rank()).WithDim(axis, shape.Dim(axis)), axis))
}

func ones(rank int) ir.Shape { return ir.ShapeOf(slices.Repeat([]int{1}, rank)...) }

func (c *call) shape() value {
	list := value{form: listForm}
	for _, size := range c.shapeOf(c.data(c.args[0])).Dims() {
		list.parts = append(list.parts, c.integer(ir.I32, int64(size)))
	}
	return list
}

// rearrange applies one op to each number in x.
func (c *call) rearrange(x value, op func(*ir.Value) *ir.Value) value {
	return c.mapLeaves(x, func(leaf value) value { return leaf.with(op(leaf.IR)) })
}

func (c *call) broadcastTile() value {
	shape := c.shapeFrom(c.intsArg(1))
	return c.mapLeaves(c.data(c.args[0]), func(leaf value) value {
		return numberOf(c.fit(leaf, shape, c.name+" cannot repeat shape %v to fill %v"))
	})
}

func (c *call) reshapeTo(x value, dims []int) value {
	shape := c.shapeFrom(dims)
	return c.rearrange(x, func(v *ir.Value) *ir.Value { return c.Reshape(v, shape) })
}

// reshape keeps some leading axes, and takes the sizes of the others from an argument.
func (c *call) reshape(kept, arg int) value {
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
		c.failf("%s cannot divide the %d elements of shape %v by %d", c.name, from.Size(), from, size)
	case size != from.Size():
		c.fail(advise(c.errorf("%s cannot turn shape %v, with %s, into %v, with %d",
			c.name, from, count(from.Size(), "element", "elements"), ir.ShapeOf(dims...), size), "repeat elements with tl.Broadcast, or drop some with tl.Slice"))
	}
	return c.reshapeTo(x, dims)
}

func (c *call) expandDims() value {
	x, shape := c.tileArg(0)
	axis := c.intArg(1)
	if axis < 0 || axis > shape.Rank() {
		c.fail(advise(c.errorf("%s cannot insert axis %d into shape %v", c.name, axis, shape), "%s", axesOf(shape.Rank()+1)))
	}
	return c.reshapeTo(x, slices.Insert(shape.Dims(), axis, 1))
}

func (c *call) squeeze() value {
	x, shape := c.tileArg(0)
	axis := c.checkAxis(c.intArg(1), shape)
	if shape.Dim(axis) != 1 {
		c.fail(advise(c.errorf("%s cannot remove axis %d of shape %v, whose size is not 1", c.name, axis, shape), "reduce it, or cut it down with tl.Slice"))
	}
	return c.reshapeTo(x, slices.Delete(shape.Dims(), axis, axis+1))
}

func (c *call) checkPermutation(order []int, rank int) {
	for axis := range max(rank, len(order)) {
		if len(order) != rank || !slices.Contains(order, axis) {
			c.failf("%s needs each of the %s once, but the order is %v", c.name, count(rank, "axis", "axes"), order)
		}
	}
}

func (c *call) permuteBy(x value, order []int) value {
	if slices.IsSorted(order) {
		return x
	}
	return c.rearrange(x, func(v *ir.Value) *ir.Value { return c.Permute(v, order...) })
}

func (c *call) permute() value {
	x, shape := c.tileArg(0)
	c.checkPermutation(c.intsArg(1), shape.Rank())
	return c.permuteBy(x, c.intsArg(1))
}

func (c *call) trans() value {
	x, shape := c.tileArg(0)
	if shape.Rank() < 2 {
		c.fail(advise(c.errorf("%s needs two axes, but the shape is %v", c.name, shape), "add one with tl.ExpandDims"))
	}
	order := make([]int, shape.Rank())
	for axis := range order {
		order[axis] = axis
	}
	slices.Reverse(order[len(order)-2:])
	return c.permuteBy(x, order)
}

func (c *call) slice() value {
	x, shape := c.tileArg(0)
	axis, start, end := c.checkAxis(c.intArg(1), shape), c.intArg(2), c.intArg(3)
	if start < 0 || start >= end || end > shape.Dim(axis) {
		c.fail(advise(c.errorf("%s cannot take %d:%d from axis %d of shape %v", c.name, start, end, axis, shape),
			"it needs 0 ≤ start < end ≤ %d", shape.Dim(axis)))
	}
	return c.rearrange(x, func(v *ir.Value) *ir.Value { return c.Slice(v, axis, start, end) })
}

func (c *call) concat() value {
	parts, axis := c.args[1].parts, c.intArg(0)
	if len(parts) == 0 {
		c.failf("%s needs at least one tile", c.name)
	}
	first, leaves := c.shapeOf(c.data(parts[0])), make([][]*ir.Value, len(parts))
	for i, part := range parts {
		c.zip(parts[0], c.data(part), c.name, func(x, _ value) value { return x })
		shape := c.shapeOf(part)
		if shape.Rank() == 0 {
			c.fail(advise(c.errorf("%s needs tiles, but %s is a scalar", c.name, c.argText(1+i, "an operand")), "give it a shape with tl.Full"))
		}
		if c.checkAxis(axis, first); shape.Rank() != first.Rank() || shape.WithDim(axis, 1) != first.WithDim(axis, 1) {
			c.fail(advise(c.errorf("%s cannot join shapes %v and %v along axis %d", c.name, first, shape, axis), "they must agree on every other axis"))
		}
		leaves[i] = c.leaves(c.broadcast(part, shape))
	}
	return c.rearrange(parts[0], func(*ir.Value) *ir.Value {
		pieces := make([]*ir.Value, len(parts))
		for i := range pieces {
			pieces[i], leaves[i] = leaves[i][0], leaves[i][1:]
		}
		return c.Concat(axis, pieces...)
	})
}

func (c *call) gather() value {
	x, shape := c.tileArg(0)
	index, axis := c.args[1], c.checkAxis(c.intArg(2), shape)
	picked := index.Shape()
	if picked.Rank() == 0 {
		picked = ones(shape.Rank())
	}
	others, ok := ir.Shape{}, picked.Rank() == shape.Rank()
	if ok {
		others, ok = typed.CommonShape(shape.WithDim(axis, 1), picked.WithDim(axis, 1))
	}
	if !ok {
		c.fail(advise(c.errorf("%s cannot index axis %d of shape %v with shape %v", c.name, axis, shape, picked),
			"the index needs the same rank, and on the other axes sizes that are equal or 1"))
	}
	indices := c.Broadcast(c.asIndex(index), others.WithDim(axis, picked.Dim(axis)))
	return c.rearrange(x, func(v *ir.Value) *ir.Value {
		return c.Gather(c.Broadcast(v, others.WithDim(axis, shape.Dim(axis))), indices, axis)
	})
}

// asIndex widens an integer to at least 32 bits.
func (c *call) asIndex(x value) *ir.Value {
	return c.typed.Convert(x.number, typed.Elem{Kind: max(x.Elem().Kind, ir.I32)}).IR
}

func (c *call) item() value {
	x, shape := c.tileArg(0)
	index := c.scalarsArg(1)
	if len(index) != shape.Rank() && (len(index) > 0 || shape.Size() > 1) {
		c.failf("%s needs %s for shape %v, but has %d", c.name, count(shape.Rank(), "index", "indices"), shape, len(index))
	}
	for axis, at := range index {
		n, known := at.Known()
		if known && (n < 0 || n >= int64(shape.Dim(axis))) {
			c.failf("%s cannot take index %d from axis %d of shape %v", c.name, n, axis, shape)
		}
		x = c.rearrange(x, func(v *ir.Value) *ir.Value {
			if known {
				return c.Slice(v, axis, int(n), int(n)+1)
			}
			return c.Gather(v, c.Broadcast(at.IR, v.Type.Shape.WithDim(axis, 1)), axis)
		})
	}
	return c.reshapeTo(x, nil)
}

// scalarsArg returns a list of arguments, none of which may be a tile.
func (c *call) scalarsArg(i int) []value {
	for j, part := range c.args[i].parts {
		c.checkScalar(part, i+j)
	}
	return c.args[i].parts
}

func (c *call) checkScalar(v value, arg int) {
	if v.Shape().Rank() == 0 {
		return
	}
	err := c.errorf("%s needs a scalar, but %s has shape %v", c.name, c.argText(arg, "an argument"), v.Shape())
	switch {
	case v.Shape().Size() == 1:
		advise(err, "make it one with tl.Item")
	case c.callee.fn.signature.Recv() != nil:
		advise(err, "tiles of indices go to a tensor's own Load, Store and Elem, and tiles of padding to a Ptr's Pad")
	default:
		advise(err, "tiles of indices go to tl.Gather")
	}
	c.fail(err)
}
