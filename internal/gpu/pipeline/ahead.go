package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/ir"
)

// early runs a part of a loop as a loop of its own. The state of that is whether it has another iteration, the counter
// if there is one, and what it carries.
type early struct {
	*ir.Builder
	*schedule.Ahead
	loop *ir.Op

	// load emits one of the loads through m, given whether the program gets that far.
	load func(load *ir.Op, m ir.Mapping, reached *ir.Value)
}

func (e early) start() []*ir.Value {
	state := []*ir.Value{e.Bool(ir.Shape{}, true)}
	if e.loop.Code == ir.OpFor {
		state = []*ir.Value{runs(e.Builder, e.loop), e.loop.From()}
	}
	return append(state, e.pick(schedule.CarryingOf(e.loop).Init)...)
}

// pick returns those of the loop's carried values that the early part carries.
func (e early) pick(all []*ir.Value) (own []*ir.Value) {
	for _, place := range e.Carried {
		own = append(own, all[place])
	}
	return own
}

// step emits one early iteration if there is one. It returns the next state, and then what stands for each of the
// wanted values, or zero if there was no iteration.
func (e early) step(state, wanted []*ir.Value) []*ir.Value {
	loop, c, m := e.loop, schedule.CarryingOf(e.loop), ir.Mapping{}
	on, carried, idle := state[0], state[len(state)-len(e.Carried):], zeros(e.Builder, wanted)
	m.Set(e.pick(c.Params), carried)
	if loop.Code == ir.OpFor {
		m[loop.Counter()] = state[1]
	}
	rest := e.If(on, func() []*ir.Value {
		reached := e.block(loop.Blocks[0], m, e.Bool(ir.Shape{}, true))
		if loop.Code == ir.OpWhile {
			passed := m.All(loop.Blocks[0].Yields)
			m.Set(loop.Blocks[1].Params, passed[1:])
			reached = e.block(loop.Blocks[1], m, e.Arith(ir.OpAnd, reached, passed[0]))
		}
		return slices.Concat([]*ir.Value{reached}, m.All(e.pick(c.Next)), m.All(wanted))
	}, func() []*ir.Value { return slices.Concat([]*ir.Value{e.Bool(ir.Shape{}, false)}, carried, idle) })
	if loop.Code == ir.OpWhile {
		return rest
	}
	if loop.ContainsCode(ir.OpExit) {
		on = rest[0]
	}
	more := e.Arith(ir.OpAnd, on, goesOn(e.Builder, loop, state[1]))
	return append([]*ir.Value{more, e.Select(more, e.Arith(ir.OpAdd, state[1], loop.Step()), state[1])}, rest[1:]...)
}

// block emits the early ops of a block, given whether the program reaches its start, and returns whether it reaches the
// end. Arithmetic is done either way, and all else only if it is reached.
func (e early) block(block *ir.Block, m ir.Mapping, reached *ir.Value) *ir.Value {
	for _, op := range block.Ops {
		switch {
		case op.Code == ir.OpExit:
			reached = e.Bool(ir.Shape{}, false)
		case e.Opened[op]:
			reached = e.branch(op, m, reached)
		case slices.Contains(e.Loads, op):
			e.load(op, m, reached)
		case e.Ops[op] && (op.Effects() != 0 || op.Code == ir.OpIf || op.IsLoop()):
			copyIf(e.Builder, op, m, reached)
		case e.Ops[op]:
			e.Copy(op, m)
		}
	}
	return reached
}

// branch emits both arms of an if, and selects among their results.
func (e early) branch(op *ir.Op, m ir.Mapping, reached *ir.Value) *ir.Value {
	condition := m.Of(op.Args[0])
	then := e.block(op.Blocks[0], m, e.Arith(ir.OpAnd, reached, condition))
	otherwise := e.block(op.Blocks[1], m, e.Arith(ir.OpAnd, reached, e.Not(condition)))
	for i, v := range op.Results {
		if e.Values[v] {
			m[v] = e.Select(condition, m.Of(op.Blocks[0].Yields[i]), m.Of(op.Blocks[1].Yields[i]))
		}
	}
	if op.ContainsCode(ir.OpExit) {
		return e.Arith(ir.OpOr, then, otherwise)
	}
	return reached
}

// copyIf emits a copy of op that runs under a condition, and otherwise gives zeros.
func copyIf(b *ir.Builder, op *ir.Op, m ir.Mapping, condition *ir.Value) {
	idle := zeros(b, op.Results)
	m.Set(op.Results, b.If(condition, func() []*ir.Value { return b.Copy(op, m) }, func() []*ir.Value { return idle }))
}

func zeros(b *ir.Builder, like []*ir.Value) (values []*ir.Value) {
	for _, v := range like {
		values = append(values, b.Const(v.Type, 0))
	}
	return values
}

// carry makes a loop carry more values, from init on, and returns them as its body sees them. The caller must add the
// next ones to what the body yields.
func carry(f *ir.Func, loop *ir.Op, init []*ir.Value) []*ir.Value {
	fresh := func() (values []*ir.Value) {
		for _, v := range init {
			values = append(values, f.NewValue(v.Type))
		}
		return values
	}
	body, added := schedule.BodyOf(loop), fresh()
	loop.Args, body.Params = slices.Concat(loop.Args, init), slices.Concat(body.Params, added)
	for _, v := range fresh() {
		v.Def, loop.Results = loop, append(loop.Results, v)
	}
	if loop.Code == ir.OpWhile {
		test, passed := loop.Blocks[0], fresh()
		test.Params, test.Yields = slices.Concat(test.Params, passed), slices.Concat(test.Yields, passed)
	}
	return added
}

// aside returns the ops that emit gives to b, which keeps them out of its own block.
func aside(b *ir.Builder, emit func()) []*ir.Op {
	return b.NewBlock(nil, func([]*ir.Value) []*ir.Value {
		emit()
		return nil
	}).Ops
}

// replaceLoads puts what with emits in the place of each of some loads in a block.
func replaceLoads(b *ir.Builder, block *ir.Block, loads []*ir.Op, with func(n int) *ir.Value) {
	m := ir.Mapping{}
	var visit func(*ir.Block)
	visit = func(block *ir.Block) {
		var ops []*ir.Op
		for _, op := range block.Ops {
			if n := slices.Index(loads, op); n >= 0 {
				ops = append(ops, aside(b, func() {
					b.Pos = op.Pos
					x := with(n)
					m[op.Result()], x.Name, x.Hint = x, op.Result().Name, op.Result().Hint
				})...)
				continue
			}
			ops = append(ops, op)
			for _, inner := range op.Blocks {
				visit(inner)
			}
		}
		block.Ops = ops
	}
	visit(block)
	block.ReplaceUses(m)
}
