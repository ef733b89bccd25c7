package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// item is one element of each operand of a reduction or a scan. A nil item is padding in every thread.
type item []*ir.Value

// items is tiles of one layout, register by register.
type items struct {
	layout.Layout
	shape layout.Shape
	regs  []item
}

func (t items) at(index int) item { return t.regs[t.Reg(index)] }

// combiner applies the block of a reduction or a scan.
type combiner struct {
	*lowering
	op      *ir.Op
	outer   ir.Mapping
	types   []ir.Type // of an item
	flagged bool      // whether items end with a mask that is false in padding, for want of an identity
}

// combining returns the combiner of op and its operands, in which padding along the axis has no effect.
func (l *lowering) combining(op *ir.Op) (*combiner, items) {
	c, block := &combiner{lowering: l, op: op, outer: ir.Mapping{}}, op.Blocks[0]
	for _, v := range outerValues(block) {
		c.outer[v] = l.scalar(v)
	}
	in, shape := l.plan.layoutOf(op.Args[0]), shapeOf(op.Args[0])
	code, simple := op.Combiner()
	identity, known := ir.Identity(code, op.Args[0].Type.Elem)
	c.flagged, c.types = shape.Padded(op.Axis()) && (!simple || !known), ir.TypesOf(block.Yields)
	if c.flagged {
		c.types = append(c.types, ir.Scalar(ir.I1))
	}
	t, places := items{in, shape, make([]item, in.Len())}, l.placesOf(shape, in)
	for _, arg := range op.Args {
		for reg, x := range l.tile(arg, in).regs {
			if shape.Holds(in.Index(reg)) {
				t.regs[reg] = append(t.regs[reg], x)
			}
		}
	}
	for reg, x := range t.regs {
		if x == nil {
			continue
		}
		switch real := places.realAlong(in.Index(reg), op.Axis()); {
		case c.flagged && real == nil:
			t.regs[reg] = append(x, l.Bool(ir.Shape{}, true))
		case c.flagged:
			t.regs[reg] = append(x, real)
		case real != nil:
			x[0] = l.Select(real, x[0], l.Const(x[0].Type, identity))
		}
	}
	return c, t
}

// outerValues returns the values that a block uses and does not define.
func outerValues(block *ir.Block) (outer []*ir.Value) {
	seen := map[*ir.Value]bool{}
	var visit func(*ir.Block)
	note := func(values []*ir.Value, used bool) {
		for _, v := range values {
			if used && !seen[v] {
				outer = append(outer, v)
			}
			seen[v] = true
		}
	}
	visit = func(block *ir.Block) {
		note(block.Params, false)
		for _, op := range block.Ops {
			note(op.Args, true)
			for _, inner := range op.Blocks {
				visit(inner)
			}
			note(op.Results, false)
		}
		note(block.Yields, true)
	}
	visit(block)
	return outer
}

func (c *combiner) combine(a, b item) item {
	if a == nil {
		return b
	} else if b == nil {
		return a
	}
	n := len(c.op.Args)
	both := item(c.Inline(c.op.Blocks[0], slices.Concat(a[:n], b[:n]), c.outer))
	if !c.flagged {
		return both
	}
	return append(c.either(a[n], c.either(b[n], both, a[:n]), b[:n]), c.Arith(ir.OpOr, a[n], b[n]))
}

func (c *combiner) either(condition *ir.Value, a, b item) item {
	return a.each(func(i int, x *ir.Value) *ir.Value { return c.pick(c.both(condition), x, b[i]) })
}

func (c *combiner) shuffled(code thread.Code, a item, n *ir.Value) item {
	return a.each(func(_ int, x *ir.Value) *ir.Value { return c.shuffle(code, x, n) })
}

func (a item) each(f func(int, *ir.Value) *ir.Value) (b item) {
	for i, x := range a {
		b = append(b, f(i, x))
	}
	return b
}

// operand returns one tile of t.
func (c *combiner) operand(t items, i int) tile {
	return c.fillShape(t.shape, c.types[i], t.Layout, func(index int) *ir.Value { return t.at(index)[i] })
}

func (c *combiner) converted(t items, to layout.Layout) items {
	moved := items{to, t.shape, make([]item, to.Len())}
	for i := range c.types {
		for reg, x := range c.convert(c.operand(t, i), to).regs {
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
	rest := items{Layout: t.Map(layout.Invert(kept, t.shape.Bits()), len(kept), false), shape: slices.Clone(t.shape)}
	axis := c.op.Axis()
	rest.shape[axis] = 0
	for left := layout.Without(t.shape.Axis(axis), gone); rest.shape[axis] < 1<<len(left); rest.shape[axis]++ {
		if t.shape.Coordinate(layout.Deposit(rest.shape[axis], left), axis) >= t.shape[axis] {
			break
		}
	}
	for reg := range rest.Len() {
		if rest.regs = append(rest.regs, nil); rest.shape.Holds(rest.Index(reg)) {
			rest.regs[reg] = value(layout.Deposit(rest.Index(reg), kept))
		}
	}
	return rest
}

// reduce combines within each thread, then within each warp, and then does the same again with the warps' results.
func (l *lowering) reduce(op *ir.Op) {
	c, t := l.combining(op)
	t = c.withinWarps(t)
	if across := t.shape.Axis(op.Axis()); len(across) > 0 {
		t.shape[op.Axis()] = 1 << len(across) // a warp that has only padding has the identity, or says that it is padding
		to := layout.Layout{Regs: slices.Clone(t.Regs), Lanes: slices.Clone(t.Lanes), Warps: slices.Clone(t.Warps)}
		for _, bit := range across {
			to.Warps[slices.Index(to.Warps, bit)] = layout.None
			if free := slices.Index(to.Lanes, layout.None); free >= 0 && len(to.Regs) >= len(t.Regs)+2 {
				to.Lanes[free] = bit
			} else {
				to.Regs = append(to.Regs, bit)
			}
		}
		t = c.withinWarps(c.converted(t, to))
	}
	for i, v := range op.Results {
		l.set(v, c.operand(t, i))
	}
}

func (c *combiner) withinWarps(t items) items {
	bits := layout.Without(t.shape.Axis(c.op.Axis()), t.Warps)
	lanes := layout.Extract(layout.Mask(bits), t.Lanes)
	var tree func(index int, bits []int) item
	tree = func(index int, bits []int) item {
		if len(bits) == 0 {
			return t.at(index)
		}
		rest, top := bits[:len(bits)-1], bits[len(bits)-1]
		return c.combine(tree(index, rest), tree(index|1<<top, rest))
	}
	return c.without(t, bits, func(index int) item {
		x := tree(index, layout.Without(bits, t.Lanes))
		for step := 1; step <= lanes; step *= 2 {
			if step&lanes != 0 {
				x = c.combine(x, c.shuffled(thread.ShuffleXor, x, c.I32(step)))
			}
		}
		if _, commutes := c.op.Combiner(); !commutes && lanes != 0 {
			x = c.shuffled(thread.ShuffleIndex, x, c.with(ir.OpAnd, c.tid, (c.target.WarpSize-1)&^lanes)) // so that copies agree
		}
		return x
	})
}
