package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// packing returns how many of a tile's elements share a word on their way through a loop or an if.
func packing(v *ir.Value, in layout.Layout) int {
	if n := 4 / v.Type.Elem.Bytes(); v.Type.Elem.IsNarrowFloat() && in.Len() >= n {
		return n
	}
	return 1
}

// flatten returns the registers of values, in the layouts that the plan gave to their destinations.
func (l *lowering) flatten(values, destinations []*ir.Value) (regs []*ir.Value) {
	for i, v := range values {
		t := l.tile(v, l.plan.layoutOf(destinations[i]))
		for reg, n := 0, packing(v, t.Layout); reg < t.Len(); reg += n {
			switch {
			case !t.shape.Holds(t.Index(reg)):
			case n > 1:
				regs = append(regs, l.Pack(t.regs[reg:reg+n]...))
			default:
				regs = append(regs, t.regs[reg])
			}
		}
	}
	return regs
}

// unflatten deals out to values what flatten gave for them.
func (l *lowering) unflatten(values, regs []*ir.Value) {
	for _, v := range values {
		in := l.plan.layoutOf(v)
		var word []*ir.Value
		l.set(v, l.fill(v, in, func(index int) *ir.Value {
			n := packing(v, in)
			if in.Reg(index)%n == 0 {
				if word, regs = regs[:1], regs[1:]; n > 1 {
					word = l.Unpack(word[0], v.Type.Elem)
				}
			}
			return word[in.Reg(index)%n]
		}))
	}
}

// body returns the thread IR of a block whose yields go to the given values.
func (l *lowering) body(block *ir.Block, destinations []*ir.Value) ir.Body {
	return func(params []*ir.Value) []*ir.Value {
		return l.inside(func() []*ir.Value {
			l.unflatten(block.Params, params)
			l.block(block)
			return l.flatten(block.Yields, destinations)
		})
	}
}

func isLoop(op *ir.Op) bool { return op.Code == ir.OpFor || op.Code == ir.OpWhile }

// contains reports whether any op inside op is wanted.
func contains(op *ir.Op, wanted func(*ir.Op) bool) bool {
	for _, block := range op.Blocks {
		for inner := range block.All() {
			if wanted(inner) {
				return true
			}
		}
	}
	return false
}

// repeat runs emit, which builds the loop op and returns its registers.
func (l *lowering) repeat(op *ir.Op, emit func() []*ir.Value) {
	var regs []*ir.Value
	if contains(op, isLoop) {
		regs = emit()
	} else {
		l.innermost(func() { regs = emit() })
	}
	l.unflatten(op.Results, regs)
}

func (l *lowering) loop(op *ir.Op) {
	bounds, init, body := l.scalars(op.Bounds()), l.flatten(op.Init(), op.Results), l.body(op.Body(), op.Results)
	l.repeat(op, func() []*ir.Value {
		return l.For(bounds[0], bounds[1], bounds[2], init, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
			return body(slices.Concat([]*ir.Value{i}, carried))
		})
	})
}

func (l *lowering) while(op *ir.Op) {
	test, body := op.Blocks[0], op.Blocks[1]
	init := l.flatten(op.Args, test.Params)
	l.repeat(op, func() []*ir.Value {
		return l.While(init, l.body(test, slices.Concat(test.Yields[:1], op.Results)), l.body(body, test.Params))
	})
}

func (l *lowering) branch(op *ir.Op) {
	arm := func(i int) func() []*ir.Value {
		return func() []*ir.Value {
			if op.Args[0] == l.fork {
				l.trade(i == 0)
			}
			return l.body(op.Blocks[i], op.Results)(nil)
		}
	}
	l.unflatten(op.Results, l.If(l.scalar(op.Args[0]), arm(0), arm(1)))
}
