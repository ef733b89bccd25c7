package tile

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// item is one element of each operand of a reduction or a scan. A nil item is padding in every thread.
type item []*ir.Value

func (a item) each(f func(int, *ir.Value) *ir.Value) (b item) {
	for i, x := range a {
		b = append(b, f(i, x))
	}
	return b
}

// items is tiles of one layout, register by register.
type items struct {
	layout.Layout
	shape layout.Shape
	regs  []item
}

func (t items) at(index int) item { return t.regs[t.Reg(index)] }

// combiner applies the block of a reduction or a scan.
type combiner struct {
	*Builder
	op      *ir.Op
	outer   ir.Mapping // for the scalars that the block takes from outside
	types   []ir.Type  // of an item
	flagged bool       // whether items end with a mask that is false in padding, for want of an identity
}

// newCombiner returns the combiner of op and its operands as items, in which padding along the axis has no effect.
func newCombiner(b *Builder, op *ir.Op, outer ir.Mapping, operands []Distributed) (*combiner, items) {
	in, shape := operands[0].Layout, operands[0].Shape
	code, simple := op.Combiner()
	identity, known := ir.Identity(code, op.Args[0].Type.Elem)
	c := &combiner{b, op, outer, ir.TypesOf(op.Blocks[0].Yields), shape.Padded(op.Axis()) && (!simple || !known)}
	if c.flagged {
		c.types = append(c.types, ir.Scalar(ir.I1))
	}
	t, places := items{in, shape, make([]item, in.Len())}, PlacesOf(b, shape, in)
	for reg := range t.regs {
		if !shape.Holds(in.Index(reg)) {
			continue
		}
		var x item
		for _, operand := range operands {
			x = append(x, operand.Values[reg])
		}
		switch inside := places.InsideAlong(in.Index(reg), op.Axis()); {
		case c.flagged && inside == nil:
			x = append(x, b.Bool(ir.Shape{}, true))
		case c.flagged:
			x = append(x, inside)
		case inside != nil:
			x[0] = b.Select(inside, x[0], b.Const(x[0].Type, identity))
		}
		t.regs[reg] = x
	}
	return c, t
}

func (c *combiner) combine(a, b item) item {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	n := len(c.op.Args)
	both := item(c.Inline(c.op.Blocks[0], slices.Concat(a[:n], b[:n]), c.outer))
	if !c.flagged {
		return both
	}
	return append(c.either(a[n], c.either(b[n], both, a[:n]), b[:n]), c.Arith(ir.OpOr, a[n], b[n]))
}

// either returns a where condition holds, and b elsewhere.
func (c *combiner) either(condition *ir.Value, a, b item) item {
	return a.each(func(i int, x *ir.Value) *ir.Value { return c.Pick(c.And(condition), x, b[i]) })
}

func (c *combiner) shuffled(code thread.Code, a item, n *ir.Value) item {
	return a.each(func(_ int, x *ir.Value) *ir.Value { return shuffle(c.Builder, code, x, n) })
}

// operand returns one tile of t.
func (c *combiner) operand(t items, i int) Distributed {
	return Fill(c.Builder, t.shape, c.types[i], t.Layout, func(index int) *ir.Value { return t.at(index)[i] })
}

// results returns the tiles of t but for its flags.
func (c *combiner) results(t items) (tiles []Distributed) {
	for i := range c.op.Results {
		tiles = append(tiles, c.operand(t, i))
	}
	return tiles
}

func (c *combiner) converted(t items, to layout.Layout) items {
	moved := items{to, t.shape, make([]item, to.Len())}
	for i := range c.types {
		for reg, x := range Convert(c.Builder, c.operand(t, i), to).Values {
			if t.shape.Holds(to.Index(reg)) {
				moved.regs[reg] = append(moved.regs[reg], x)
			}
		}
	}
	return moved
}

// without returns t with some bits of the op's axis gone, and for each register what value gives of its index in t.
func (c *combiner) without(t items, gone []int, value func(index int) item) items {
	kept := layout.Without(layout.Span(0, t.shape.Bits()), gone)
	rest := items{Layout: t.Map(layout.Invert(kept, t.shape.Bits()), len(kept)), shape: slices.Clone(t.shape)}
	axis, length := c.op.Axis(), 0
	left := layout.Without(t.shape.Axis(axis), gone)
	for length < 1<<len(left) && t.shape.Coordinate(layout.Deposit(length, left), axis) < t.shape[axis] {
		length++
	}
	rest.shape[axis], rest.regs = length, make([]item, rest.Len())
	for reg := range rest.regs {
		if index := rest.Index(reg); rest.shape.Holds(index) {
			rest.regs[reg] = value(layout.Deposit(index, kept))
		}
	}
	return rest
}
