package gosrc

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/lanes"
)

// elementFunction compiles a call of f on scalars, one copy of like for each of its parameters.
// It returns the block, which holds only elementwise ops and ifs, and the result, whose leaves the block yields.
func (c *call) elementFunction(f value, like value) (block *ir.Block, result value) {
	callee := c.closure(f)
	block, args := &ir.Block{}, make([]value, callee.fn.signature.Params().Len())
	for i := range args {
		args[i] = c.mapLeaves(like, func(leaf value) value {
			block.Params = append(block.Params, c.Func.NewValue(leaf.IR.Type.Element()))
			return leaf.with(block.Params[len(block.Params)-1])
		})
	}
	unrollAll := c.unrollAll
	c.unrollAll = true
	changes := c.within(block, func() { result = c.data(c.invoke(callee, args, nil)) })
	c.unrollAll, block.Yields = unrollAll, c.leaves(result)

	const allowed = "it may use arithmetic, if and switch, loops with known bounds, and scalars from outside"
	if len(changes) > 0 {
		c.fail(advise(c.errorf("the function given to %s cannot assign to %s", c.name, changes[0].variable.name()), allowed))
	}
	isTile := func(v *ir.Value) bool { return !v.Type.IsScalar() }
	for op := range block.All() {
		switch {
		case op.Effects() != 0 && op.Code != ir.OpIf:
			c.fail(c.errorf("the function given to %s cannot touch memory, print or assert", c.name).Note(op.Pos, allowed))
		case slices.ContainsFunc(op.Args, isTile) || slices.ContainsFunc(op.Results, isTile):
			c.fail(c.errorf("the function given to %s works on single elements, and cannot use a tile", c.name).Note(op.Pos, allowed))
		case op.Code == ir.OpFor || op.Code == ir.OpWhile:
			c.failUnknown(c.errorf("the function given to %s has a loop whose end is not known when compiling", c.name), value{})
		}
	}
	if slices.ContainsFunc(block.Yields, isTile) {
		c.fail(advise(c.errorf("the function given to %s works on single elements, and cannot return a tile", c.name), allowed))
	}
	c.hoistGridQueries(block)
	return block, result
}

// hoistGridQueries moves the only other ops that scalars can come from out of a function of elements.
func (c *call) hoistGridQueries(block *ir.Block) {
	block.Ops = slices.DeleteFunc(block.Ops, func(op *ir.Op) bool {
		for _, inner := range op.Blocks {
			c.hoistGridQueries(inner)
		}
		isQuery := op.Code == ir.OpProgramID || op.Code == ir.OpNumPrograms
		if isQuery {
			c.Block.Ops = append(c.Block.Ops, op)
		}
		return isQuery
	})
}

func shaped(values []*ir.Value, shape ir.Shape) []ir.Type {
	types := ir.TypesOf(values)
	for i := range types {
		types[i].Shape = shape
	}
	return types
}

func (c *call) mapElements() value {
	x, shape := c.tileArg(0)
	block, result := c.elementFunction(c.args[1], x)
	results := lanes.Run(c.Builder, block, c.leaves(x), shape, c.failf)
	return c.withLeaves(result, &results)
}

// combineAlong emits a reduction or a scan of x for each of the axes.
func (c *call) combineAlong(code ir.Code, flags ir.Flags, x value, axes ...int) value {
	block, result := c.elementFunction(c.args[1], x)
	c.zip(x, result, c.name, func(leaf, _ value) value { return leaf })
	for op := range block.All() {
		if op.Code == ir.OpAsm {
			c.failf("the function given to %s cannot use inline assembly", c.name)
		}
	}
	tiles := c.leaves(x)
	for _, axis := range axes {
		tiles = c.Combine(code, flags, axis, tiles, func(a, b []*ir.Value) []*ir.Value {
			return lanes.Run(c.Builder, block, slices.Concat(a, b), ir.Shape{}, c.failf)
		})
	}
	return c.withLeaves(x, &tiles)
}

func (c *call) reduce() value {
	x, shape := c.tileArg(0)
	axes := c.intsArg(2)
	for i, axis := range axes {
		if c.checkAxis(axis, shape); slices.Contains(axes[:i], axis) {
			c.failf("%s is given axis %d twice", c.name, axis)
		}
	}
	if len(axes) > 0 {
		return c.combineAlong(ir.OpReduce, 0, x, axes...)
	}
	for axis := shape.Rank() - 1; axis >= 0; axis-- {
		axes = append(axes, axis)
	}
	return c.reshapeTo(c.combineAlong(ir.OpReduce, 0, x, axes...), nil)
}

func scan(flags ir.Flags) intrinsic {
	return func(c *call) value {
		x, shape := c.tileArg(0)
		return c.combineAlong(ir.OpScan, flags, x, c.checkAxis(c.intArg(2), shape))
	}
}

func (c *call) histogram() value {
	bins, flat := c.shapeFrom([]int{c.intArg(1)}), ir.ShapeOf(c.args[0].Shape().Size())
	x := c.Reshape(c.asIndex(c.args[0]), flat)
	return signed(c.Value(ir.OpHistogram, ir.Type{Elem: ir.I32, Shape: bins}, nil, x, c.Bool(flat, true)))
}
