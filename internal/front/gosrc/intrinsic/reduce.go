package intrinsic

import (
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/lanes"
)

// elementFunction compiles a call of f on scalars, one copy of like for each of its parameters.
// It returns the block, which holds only elementwise ops and ifs, and the result, whose leaves the block yields.
func elementFunction(c *Call, f sym.Value, like sym.Value) (block *ir.Block, result sym.Value) {
	callee := c.Closure(f)
	block, args := &ir.Block{}, make([]sym.Value, callee.Fn.Signature.Params().Len())
	for i := range args {
		args[i] = c.MapLeaves(like, func(leaf sym.Value) sym.Value {
			block.Params = append(block.Params, c.Func.NewValue(leaf.IR.Type.Element()))
			return leaf.With(block.Params[len(block.Params)-1])
		})
	}
	unrollAll := c.UnrollAll
	c.UnrollAll = true
	changes := c.InBlock(block, func() { result = c.data(c.Invoke(callee, args)) })
	c.UnrollAll, block.Yields = unrollAll, c.Leaves(result)

	const allowed = "it may use arithmetic, if and switch, loops with known bounds, and scalars from outside"
	if len(changes) > 0 {
		c.Fail(diag.Advise(c.Errorf("the function given to %s cannot assign to %s", c.Name, changes[0].Variable.Name()), allowed))
	}
	isTile := func(v *ir.Value) bool { return !v.Type.IsScalar() }
	for op := range block.All() {
		switch {
		case op.Effects() != 0 && op.Code != ir.OpIf:
			c.Fail(c.Errorf("the function given to %s cannot touch memory, print or assert", c.Name).Note(op.Pos, allowed))
		case slices.ContainsFunc(op.Args, isTile) || slices.ContainsFunc(op.Results, isTile):
			c.Fail(c.Errorf("the function given to %s works on single elements, and cannot use a tile", c.Name).Note(op.Pos, allowed))
		case op.Code == ir.OpFor || op.Code == ir.OpWhile:
			c.FailUnknown(c.Errorf("the function given to %s has a loop whose end is not known when compiling", c.Name), sym.Value{})
		}
	}
	if slices.ContainsFunc(block.Yields, isTile) {
		c.Fail(diag.Advise(c.Errorf("the function given to %s works on single elements, and cannot return a tile", c.Name), allowed))
	}
	hoistGridQueries(c, block)
	return block, result
}

// hoistGridQueries moves the only other ops that scalars can come from out of a function of elements.
func hoistGridQueries(c *Call, block *ir.Block) {
	block.Ops = slices.DeleteFunc(block.Ops, func(op *ir.Op) bool {
		for _, inner := range op.Blocks {
			hoistGridQueries(c, inner)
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

func mapElements(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	block, result := elementFunction(c, c.Args[1], x)
	results := lanes.Run(c.Builder, block, c.Leaves(x), shape, c.Failf)
	return c.WithLeaves(result, &results)
}

// combineAlong emits a reduction or a scan of x for each of the axes.
func combineAlong(c *Call, code ir.Code, flags ir.Flags, x sym.Value, axes ...int) sym.Value {
	block, result := elementFunction(c, c.Args[1], x)
	c.Zip(x, result, c.Name, func(leaf, _ sym.Value) sym.Value { return leaf })
	for op := range block.All() {
		if op.Code == ir.OpAsm {
			c.Failf("the function given to %s cannot use inline assembly", c.Name)
		}
	}
	tiles := c.Leaves(x)
	for _, axis := range axes {
		tiles = c.Combine(code, flags, axis, tiles, func(a, b []*ir.Value) []*ir.Value {
			return lanes.Run(c.Builder, block, slices.Concat(a, b), ir.Shape{}, c.Failf)
		})
	}
	return c.WithLeaves(x, &tiles)
}

func reduce(c *Call) sym.Value {
	x, shape := c.tileArg(0)
	axes := c.intsArg(2)
	for i, axis := range axes {
		c.checkAxis(axis, shape)
		if slices.Contains(axes[:i], axis) {
			c.Failf("%s is given axis %d twice", c.Name, axis)
		}
	}
	if len(axes) > 0 {
		return combineAlong(c, ir.OpReduce, 0, x, axes...)
	}
	for axis := shape.Rank() - 1; axis >= 0; axis-- {
		axes = append(axes, axis)
	}
	return reshapeTo(c, combineAlong(c, ir.OpReduce, 0, x, axes...), nil)
}

func scan(flags ir.Flags) Func {
	return func(c *Call) sym.Value {
		x, shape := c.tileArg(0)
		return combineAlong(c, ir.OpScan, flags, x, c.checkAxis(c.intArg(2), shape))
	}
}

func histogram(c *Call) sym.Value {
	bins, flat := c.shapeFrom([]int{c.intArg(1)}), ir.ShapeOf(c.Args[0].Shape().Size())
	x := c.Reshape(asIndex(c, c.Args[0]), flat)
	return sym.SignedOf(c.Value(ir.OpHistogram, ir.Type{Elem: ir.I32, Shape: bins}, nil, x, c.Bool(flat, true)))
}
