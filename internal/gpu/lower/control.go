package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// flatten returns the registers of values, in the layouts that the plan gave to their destinations.
func (l *lowering) flatten(values, destinations []*ir.Value) (regs []*ir.Value) {
	for i, v := range values {
		t := l.tile(v, l.plan.layoutOf(destinations[i]))
		for reg, x := range t.regs {
			if t.shape.Holds(t.Index(reg)) {
				regs = append(regs, x)
			}
		}
	}
	return regs
}

// unflatten deals out to values what flatten gave for them.
func (l *lowering) unflatten(values, regs []*ir.Value) {
	for _, v := range values {
		l.set(v, l.fill(v, l.plan.layoutOf(v), func(int) *ir.Value {
			x := regs[0]
			regs = regs[1:]
			return x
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
	bounds, init, body := l.scalars(op.Args[:3]), l.flatten(op.Args[3:], op.Results), l.body(op.Blocks[0], op.Results)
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
