package gosrc

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// arm is one side of a run-time choice.
type arm struct {
	block   *ir.Block
	changes []change
}

func (c *compiler) arm(build func()) arm {
	a := arm{block: &ir.Block{}}
	if build != nil {
		a.changes = c.within(a.block, build)
	}
	return a
}

// branch runs then or otherwise, and what comes after.
func (c *compiler) branch(cond value, after *rest, then, otherwise func(after *rest)) {
	switch {
	case cond.Is(true):
		then(after)
		return
	case cond.Is(false):
		otherwise(after)
		return
	}
	arms := [2]arm{c.arm(func() { then(nil) }), c.arm(func() { otherwise(nil) })}
	for i, a := range arms {
		if alive, _ := valueAfter(c.alive(), a.changes); alive.Is(false) && after != nil {
			other := &arms[1-i]
			other.changes = c.within(other.block, func() {
				c.apply(other.changes)
				c.proceed(after)
			})
			after = nil
		}
	}
	c.try(func() { c.merge(cond, arms[0], arms[1]) })
	c.proceed(after)
}

// merge emits an if, with a result for each leaf on which its arms disagree.
func (c *compiler) merge(cond value, then, otherwise arm) {
	op := &ir.Op{Code: ir.OpIf, Args: []*ir.Value{cond.IR}, Blocks: []*ir.Block{then.block, otherwise.block}, Pos: c.Pos}
	outer := c.Block
	for _, changed := range sortChanges(slices.Concat(then.changes, otherwise.changes)) {
		v := changed.variable
		a, _ := valueAfter(v, then.changes)
		b, _ := valueAfter(v, otherwise.changes)
		c.set(v, c.zip(a, b, v.name(), func(x, y value) value {
			if x.IR == y.IR {
				x.open = x.open && y.open
				return x
			}
			shape := c.eitherShape(v, x, y)
			for i, leaf := range []value{x, y} {
				c.Block = op.Blocks[i]
				c.Block.Yields = append(c.Block.Yields, c.Broadcast(leaf.IR, shape))
			}
			result := c.Func.NewValue(x.IR.Type.WithShape(shape))
			c.Block, result.Def, op.Results = outer, op, append(op.Results, result)
			return x.with(result)
		}))
	}
	if len(op.Results)+len(then.block.Ops)+len(otherwise.block.Ops) > 0 {
		outer.Ops = append(outer.Ops, op)
	}
}

// eitherShape returns the shape of a leaf of v that is x or y, depending on the path taken at run time.
func (c *compiler) eitherShape(v *variable, x, y value) ir.Shape {
	shape, ok := typed.CommonShape(x.Shape(), y.Shape())
	if !ok {
		c.failUnknown(c.errorf("%s cannot choose at run time between shapes %v and %v", v.name(), x.Shape(), y.Shape()), value{})
	}
	return shape
}
