package gosrc

import "github.com/tilego/tilego/internal/ir"

// carried is the variables that a run-time loop assigns, oldest first, with their values before it.
// The leaves that it changes are marked.
type carried []change

// settle builds a loop's blocks until they change nothing that is not carried.
func (c *compiler) settle(build func(carried) []change) carried {
	var state carried
	for {
		start := c.checkpoint()
		changes := build(state)
		if c.unknowns > start.unknowns {
			return state // carrying more cannot make more known
		}
		wider, grew := c.widen(state, changes)
		if !grew {
			return wider
		}
		start.ops = len(c.Block.Ops) // widen has emitted the broadcasts that the next attempt starts from
		c.rollBack(start)
		state = wider
	}
}

// widen marks the leaves that changes replace, and gives them shapes that suit every trip.
func (c *compiler) widen(state carried, changes []change) (wider carried, grew bool) {
	wider = append(wider, state...)
	for _, next := range changes {
		v := next.variable
		before, _ := valueAfter(v, wider)
		before = c.zip(before, next.value, v.name(), func(x, y value) value {
			shape := c.eitherShape(v, x, y)
			if x.IR == y.IR || x.carried && x.Shape() == shape {
				return x
			}
			x = x.with(c.Broadcast(x.IR, shape))
			x.carried, grew = true, true
			return x
		})
		wider = sortChanges(append([]change{{v, before}}, wider...))
	}
	return wider, grew
}

// initial returns the carried values before the loop.
func (c *compiler) initial(state carried) (values []*ir.Value) {
	for _, entry := range state {
		c.eachLeaf(entry.value, func(leaf value) {
			if leaf.carried {
				values = append(values, leaf.IR)
			}
		})
	}
	return values
}

// resume gives the carried leaves new values: a block's parameters, or the loop's results.
func (c *compiler) resume(state carried, values []*ir.Value) {
	for _, entry := range state {
		c.set(entry.variable, c.mapLeaves(entry.value, func(leaf value) value {
			if leaf.carried {
				leaf, values = leaf.with(values[0]), values[1:]
			}
			return leaf
		}))
	}
}

// loopBlock builds a block that takes the carried values after its own parameters, and yields them after its own yields.
func (c *compiler) loopBlock(state carried, own []ir.Type, build func(block *ir.Block)) (*ir.Block, []change) {
	block := c.Func.NewBlock(append(own, ir.TypesOf(c.initial(state))...)...)
	changes := c.within(block, func() {
		c.resume(state, block.Params[len(own):])
		build(block)
	})
	outer := c.Block
	c.Block = block
	for _, entry := range state {
		if next, changed := valueAfter(entry.variable, changes); changed {
			c.yield(entry, next)
		} else { // the block ends the program
			c.yield(entry, entry.value)
		}
	}
	c.Block = outer
	return block, changes
}

func (c *compiler) yield(entry change, next value) {
	c.zip(entry.value, next, entry.variable.name(), func(x, y value) value {
		if x.carried && y.Shape().BroadcastsTo(x.Shape()) { // otherwise there will be another attempt
			c.Block.Yields = append(c.Block.Yields, c.Broadcast(y.IR, x.Shape()))
		}
		return x
	})
}

// finish emits a loop over the carried values, which follow its other arguments.
func (c *compiler) finish(op *ir.Op, state carried) {
	initial := c.initial(state)
	op.Args = append(op.Args, initial...)
	c.resume(state, c.Emit(op, ir.TypesOf(initial)...))
}
