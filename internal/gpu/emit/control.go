package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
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
func flatten(e *emitter, values, destinations []*ir.Value) (regs []*ir.Value) {
	for i, v := range values {
		x := e.in(v, e.plan.Layout(destinations[i]))
		for reg, n := 0, packing(v, x.Layout); reg < x.Len(); reg += n {
			switch {
			case !x.Shape.Holds(x.Index(reg)):
			case n > 1:
				regs = append(regs, e.Pack(x.Values[reg:reg+n]...))
			default:
				regs = append(regs, x.Values[reg])
			}
		}
	}
	return regs
}

// unflatten deals out to values what flatten gave for them.
func unflatten(e *emitter, values, regs []*ir.Value) {
	for _, v := range values {
		in := e.plan.Layout(v)
		n := packing(v, in)
		var word []*ir.Value
		e.set(v, e.fill(v, in, func(index int) *ir.Value {
			if in.Reg(index)%n == 0 {
				word, regs = regs[:1], regs[1:]
				if n > 1 {
					word = e.Unpack(word[0], v.Type.Elem)
				}
			}
			return word[in.Reg(index)%n]
		}))
	}
}

// body returns the thread IR of a block whose yields go to the given values.
func body(e *emitter, source *ir.Block, destinations []*ir.Value) ir.Body {
	return func(params []*ir.Value) (yields []*ir.Value) {
		e.Inside(func() {
			unflatten(e, source.Params, params)
			block(e, source)
			yields = flatten(e, source.Yields, destinations)
		})
		return yields
	}
}

// loop runs build, which emits the loop op and returns its registers.
func loop(e *emitter, op *ir.Op, build func() []*ir.Value) {
	var regs []*ir.Value
	if op.IsInnermostLoop() {
		e.InnermostLoop(func() { regs = build() })
	} else {
		regs = build()
	}
	unflatten(e, op.Results, regs)
}

func forLoop(e *emitter, op *ir.Op) {
	bounds, init := e.scalars(op.Bounds()), flatten(e, op.Init(), op.Results)
	loop(e, op, func() []*ir.Value {
		return e.For(bounds[0], bounds[1], bounds[2], init, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
			return body(e, op.Body(), op.Results)(slices.Concat([]*ir.Value{i}, carried))
		})
	})
}

func whileLoop(e *emitter, op *ir.Op) {
	test, next := op.Blocks[0], op.Blocks[1]
	init := flatten(e, op.Args, test.Params)
	loop(e, op, func() []*ir.Value {
		return e.While(init, body(e, test, slices.Concat(test.Yields[:1], op.Results)), body(e, next, test.Params))
	})
}

func branch(e *emitter, op *ir.Op) {
	arm := func(i int) func() []*ir.Value {
		return func() []*ir.Value { return body(e, op.Blocks[i], op.Results)(nil) }
	}
	unflatten(e, op.Results, e.If(e.scalar(op.Args[0]), arm(0), arm(1)))
	if async.Is(op.Args[0].Def, async.IsConsumer) {
		e.consumers = e.Block.Ops[len(e.Block.Ops)-1].Blocks[0]
	}
}
