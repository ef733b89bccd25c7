package sym

import (
	"github.com/tilego/tilego/internal/ir"
)

// CountedLoop emits an OpFor, and returns the variables that it assigns.
func (m *Machine) CountedLoop(from, to, step *ir.Value, iteration func(counter *ir.Value)) carried {
	first, firstKnown := from.ConstInt()
	if limit, known := to.ConstInt(); known && firstKnown && limit <= first {
		return nil
	}
	var body *ir.Block
	state := m.carryChanges(func(state carried) (changes []Change) {
		body, changes = m.loopBlock(state, []ir.Type{from.Type}, func(block *ir.Block) { iteration(block.Params[0]) })
		return changes
	})
	m.emitLoop(&ir.Op{Code: ir.OpFor, Args: []*ir.Value{from, to, step}, Blocks: []*ir.Block{body}}, state)
	return state
}

// WhileLoop emits an OpWhile.
func (m *Machine) WhileLoop(condition func() Value, iteration func()) {
	var test, body *ir.Block
	state := m.carryChanges(func(state carried) []Change {
		var tested, changes []Change
		never := false
		test, tested = m.loopBlock(state, nil, func(block *ir.Block) {
			cond := m.NewVariable("the condition", m.Boolean(false))
			m.IfAlive(func() { m.Set(cond, condition()) })
			block.Yields, never = []*ir.Value{cond.Value.IR}, cond.Value.Is(false)
		})
		body, changes = m.loopBlock(state, nil, func(*ir.Block) {
			if !never {
				m.markRunning()
				iteration()
			}
		})
		return append(tested, changes...)
	})
	m.emitLoop(&ir.Op{Code: ir.OpWhile, Blocks: []*ir.Block{test, body}}, state)
}

// carried is the variables that a run-time loop assigns, oldest first, with their values before it.
// The leaves that it changes are marked.
type carried []Change

// carryChanges builds a loop's blocks until they change nothing that is not carried.
func (m *Machine) carryChanges(build func(carried) []Change) carried {
	var state carried
	for {
		start := m.Checkpoint()
		changes := build(state)
		if m.Unknowns > start.Unknowns {
			return state // carrying more cannot make more known
		}
		wider, grew := m.widen(state, changes)
		if !grew {
			return wider
		}
		start.ops = len(m.Block.Ops) // widen has emitted the broadcasts that the next attempt starts from
		m.RollBack(start)
		state = wider
	}
}

// widen marks the leaves that changes replace, and gives them shapes that suit every iteration.
func (m *Machine) widen(state carried, changes []Change) (wider carried, grew bool) {
	wider = append(wider, state...)
	for _, next := range changes {
		v := next.Variable
		before, _ := ValueAfter(v, wider)
		before = m.Zip(before, next.Value, v.Name(), func(x, y Value) Value {
			shape := m.eitherShape(v, x, y)
			if x.IR == y.IR || x.carried && x.Shape() == shape {
				return x
			}
			x = x.With(m.Broadcast(x.IR, shape))
			x.carried, grew = true, true
			return x
		})
		wider = sortChanges(append([]Change{{v, before}}, wider...))
	}
	return wider, grew
}

// initialValues returns the carried values before the loop.
func (m *Machine) initialValues(state carried) (values []*ir.Value) {
	for _, entry := range state {
		m.EachLeaf(entry.Value, func(leaf Value) {
			if leaf.carried {
				values = append(values, leaf.IR)
			}
		})
	}
	return values
}

// setCarried gives the carried leaves new values: a block's parameters, or the loop's results.
func (m *Machine) setCarried(state carried, values []*ir.Value) {
	for _, entry := range state {
		m.Set(entry.Variable, m.MapLeaves(entry.Value, func(leaf Value) Value {
			if leaf.carried {
				leaf, values = leaf.With(values[0]), values[1:]
			}
			return leaf
		}))
	}
}

// loopBlock builds a block that takes the carried values after its own parameters, and yields them after its own yields.
func (m *Machine) loopBlock(state carried, own []ir.Type, build func(block *ir.Block)) (*ir.Block, []Change) {
	block := m.Func.NewBlock(append(own, ir.TypesOf(m.initialValues(state))...)...)
	changes := m.InBlock(block, func() {
		m.setCarried(state, block.Params[len(own):])
		build(block)
	})
	outer := m.Block
	m.Block = block
	for _, entry := range state {
		if next, changed := ValueAfter(entry.Variable, changes); changed {
			m.yield(entry, next)
		} else { // the block ends the program
			m.yield(entry, entry.Value)
		}
	}
	m.Block = outer
	return block, changes
}

func (m *Machine) yield(entry Change, next Value) {
	m.Zip(entry.Value, next, entry.Variable.Name(), func(x, y Value) Value {
		if x.carried && y.Shape().BroadcastsTo(x.Shape()) { // otherwise there will be another attempt
			m.Block.Yields = append(m.Block.Yields, m.Broadcast(y.IR, x.Shape()))
		}
		return x
	})
}

// emitLoop emits a loop over the carried values, which follow its other arguments.
func (m *Machine) emitLoop(op *ir.Op, state carried) {
	initial := m.initialValues(state)
	op.Args = append(op.Args, initial...)
	m.setCarried(state, m.Emit(op, ir.TypesOf(initial)...))
}
