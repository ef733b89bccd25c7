package sim

import (
	"github.com/tilego/tilego/internal/ir"
)

// iterationsPerTurn is how often a warp goes round loops before the others get a turn.
const iterationsPerTurn = 32

// region compiles a loop or an if. Lanes that leave it early wait at its end for the others.
func (c *compiler) region(op *ir.Op, args, results []slot, blockEnd *int) {
	c.emit(func(w *warp) { w.saved = append(w.saved, w.active) })
	end := new(int)
	switch op.Code {
	case ir.OpIf:
		c.branch(op, args[0], results, end)
	case ir.OpFor:
		c.countedLoop(op, args, results, end)
	default:
		c.whileLoop(op, results, end)
	}
	*end = len(c.steps)
	c.emit(func(w *warp) {
		last := len(w.saved) - 1
		w.active, w.saved = w.saved[last]&w.alive, w.saved[:last]
		continueWith(w, w.active, *blockEnd)
	})
}

// continueWith leaves only lanes active, and jumps if there are none.
func continueWith(w *warp, lanes laneSet, otherwise int) {
	w.active = lanes
	if lanes == 0 {
		w.pc = otherwise
	}
}

func loopBack(w *warp, top int) {
	w.pc = top
	w.iterations++
	if w.iterations%iterationsPerTurn == 0 {
		w.state = yielded
	}
}

// yielding compiles a block whose yields go to the given slots.
func (c *compiler) yielding(b *ir.Block, to []slot) {
	c.block(b, func() {
		if len(to) > 0 {
			c.emit(c.assign(to, b.Yields))
		}
	})
}

func (c *compiler) alias(values []*ir.Value, slots []slot) {
	for i, v := range values {
		c.slotOf[v.ID] = slots[i]
	}
}

func (c *compiler) branch(op *ir.Op, cond slot, results []slot, end *int) {
	var otherwise int
	c.emit(func(w *warp) { continueWith(w, w.where(cond), otherwise) })
	c.yielding(op.Blocks[0], results)
	otherwise = len(c.steps)
	c.emit(func(w *warp) {
		w.active = w.saved[len(w.saved)-1]
		continueWith(w, w.active&^w.where(cond), *end)
	})
	c.yielding(op.Blocks[1], results)
}

func (c *compiler) countedLoop(op *ir.Op, args, results []slot, end *int) {
	body, k := op.Blocks[0], op.Args[0].Type.Elem
	counter, from, to, stride := c.define(body.Params[:1])[0], args[0], args[1], args[2]
	c.alias(op.Carried(), results)
	c.emit(c.assign(results, op.Init()))
	c.emit(func(w *warp) {
		i, bound, by := w.at(counter), w.at(to), w.at(stride)
		copy(i, w.at(from))
		var going laneSet
		for lane := range i {
			if k.Signed(i[lane]) < k.Signed(bound[lane]) && k.Signed(by[lane]) > 0 {
				going |= 1 << lane
			}
		}
		continueWith(w, going&w.active, *end)
	})
	top, ones := len(c.steps), k.Wrap(^uint64(0))
	c.yielding(body, results)
	c.emit(func(w *warp) {
		i, bound, by := w.at(counter), w.at(to), w.at(stride)
		for lane := range i {
			if (bound[lane]-i[lane])&ones <= by[lane] {
				w.active &^= 1 << lane
			}
			i[lane] = (i[lane] + by[lane]) & ones
		}
		if w.active != 0 {
			loopBack(w, top)
		}
	})
	c.free = append(c.free, counter)
}

func (c *compiler) whileLoop(op *ir.Op, results []slot, end *int) {
	test, body := op.Blocks[0], op.Blocks[1]
	carried := c.define(test.Params)
	c.alias(body.Params, results)
	c.emit(c.assign(carried, op.Args))
	top := len(c.steps)
	c.block(test, func() {
		cond := c.slotOf[test.Yields[0].ID]
		c.emit(c.assign(results, test.Yields[1:]))
		c.emit(func(w *warp) { w.active = w.where(cond) })
	})
	c.emit(func(w *warp) { continueWith(w, w.active, *end) })
	c.yielding(body, carried)
	c.emit(func(w *warp) {
		if w.active != 0 {
			loopBack(w, top)
		}
	})
	c.free = append(c.free, carried...)
}

// finish ends a warp.
func finish(w *warp) {
	w.state = finished
	for e := range w.stores.unfinished() {
		panic(w.fault(e.lanes.first(), "the program ends while a tensor store still reads its shared memory").
			Note(e.op.Pos, "the store starts here"))
	}
}
