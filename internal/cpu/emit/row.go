package emit

import (
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// chunkBody emits the work on one chunk of a row, and returns the values that it carries to the next.
type chunkBody func(at *index, carried []*ir.Value) []*ir.Value

// walker emits the loops of one row.
type walker struct {
	*evaluator
	plan.RowLoop
	start []coord
	body  chunkBody
}

// walkRow emits the loops over the row that starts at the given coordinates, and returns the carried values.
func walkRow(e *evaluator, loop plan.RowLoop, start []coord, carried []*ir.Value, body chunkBody) []*ir.Value {
	w := walker{e, loop, start, body}
	size := e.long(loop.Size)
	switch loop.Form {
	case plan.Plain:
		return w.plain(carried)
	case plan.General:
		return w.generalLoop(e.long(0), size, carried)
	case plan.Split:
		allowed, done, carried := w.mainLoop(coord{}, carried)
		looped := loop.Size - loop.Size%(loop.Unroll*e.ISA.Lanes)
		if looped == loop.Size {
			allowed = done // which saves a register
		}
		return e.choose(e.Cmp(ir.Lt, allowed, size),
			func() []*ir.Value { return w.generalLoop(done, size, carried) },
			func() []*ir.Value { return w.rest(looped, carried) })
	}
	return e.While(append([]*ir.Value{e.long(0)}, carried...), func(state []*ir.Value) []*ir.Value {
		return e.within(false, func() []*ir.Value { return append([]*ir.Value{e.Cmp(ir.Lt, state[0], size)}, state...) })
	}, func(state []*ir.Value) []*ir.Value {
		return e.within(true, func() []*ir.Value { return w.nextRun(state[0], state[1:]) })
	})[1:]
}

// chunkAt emits the row's body for the chunk at from + position.
func (w *walker) chunkAt(from, position coord, c chunk, carried []*ir.Value) []*ir.Value {
	last := len(w.start) - 1
	c.lanes, c.position, c.absolute = w.ISA.Lanes, position, w.advance(from, position, 1)
	return w.body(alongRow(withCoord(w.start, last, w.advance(w.start[last], from, 1)), &c), carried)
}

// plain walks a row whose accesses need neither masks nor guards.
func (w *walker) plain(carried []*ir.Value) []*ir.Value {
	size, done := w.Size, 0
	if length := w.Unroll * w.ISA.Lanes; size >= 2*length && !w.Straight {
		done = size / length * length
		carried = w.loop(w.long(0), w.long(done), length, carried, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
			return w.chunkAt(coord{}, coord{v: i}, chunk{count: w.Unroll, run: &run{evaluator: w.evaluator}}, carried)
		})
	}
	return w.rest(done, carried)
}

// rest writes out the end of a row, where masks are known to hold and addresses to follow their slopes.
func (w *walker) rest(done int, carried []*ir.Value) []*ir.Value {
	lanes, size := w.ISA.Lanes, w.Size
	for done < size {
		c := chunk{count: min(w.Unroll, (size-done)/lanes), run: &run{evaluator: w.evaluator}}
		if c.count == 0 {
			c.count, c.live = 1, w.FirstLanes(w.long(size-done))
		}
		carried = w.chunkAt(coord{}, coord{n: done}, c, carried)
		done += c.count * lanes
	}
	return carried
}

// mainLoop walks from a position for as long as accesses need no masks and follow their slopes, and returns how many
// elements allow that, and how many of them whole iterations have done.
// The body is emitted first, since it collects the conditions, which the builder hoists out of it.
func (w *walker) mainLoop(from coord, carried []*ir.Value) (allowed, done *ir.Value, results []*ir.Value) {
	r := &run{evaluator: w.evaluator}
	length := w.Unroll * w.ISA.Lanes
	body := w.NewBlock(append([]ir.Type{ir.Scalar(ir.I64)}, ir.TypesOf(carried)...), func(params []*ir.Value) []*ir.Value {
		return w.within(true, func() []*ir.Value {
			return w.chunkAt(from, coord{v: params[0]}, chunk{count: w.Unroll, run: r}, params[1:])
		})
	})
	allowed = r.length(w.sub(w.long(w.Size), w.number(from)))
	done = w.sub(allowed, w.with(ir.OpURem, allowed, length))
	args := append([]*ir.Value{w.long(0), done, w.long(length)}, carried...)
	return allowed, done, w.Emit(&ir.Op{Code: ir.OpFor, Args: args, Blocks: []*ir.Block{body}}, ir.TypesOf(carried)...)
}

// generalLoop walks between two positions a vector at a time, taking nothing for granted.
func (w *walker) generalLoop(from, to *ir.Value, carried []*ir.Value) []*ir.Value {
	if w.Size <= w.ISA.Lanes {
		return w.oneVector(coord{}, carried)
	}
	return w.loop(from, to, w.ISA.Lanes, carried, func(i *ir.Value, carried []*ir.Value) []*ir.Value { return w.oneVector(coord{v: i}, carried) })
}

func (w *walker) oneVector(at coord, carried []*ir.Value) []*ir.Value {
	c := chunk{count: 1}
	if w.Size%w.ISA.Lanes != 0 {
		c.live = w.FirstLanes(w.sub(w.long(w.Size), w.number(at)))
	}
	return w.chunkAt(at, coord{}, c, carried)
}

// nextRun walks one run, or if that is too short one vector, and returns the new position first.
func (w *walker) nextRun(from *ir.Value, carried []*ir.Value) []*ir.Value {
	_, done, carried := w.mainLoop(coord{v: from}, carried)
	return w.choose(w.Cmp(ir.Eq, done, w.long(0)), func() []*ir.Value {
		to := w.with(ir.OpAdd, from, w.ISA.Lanes)
		return append([]*ir.Value{to}, w.oneVector(coord{v: from}, carried)...)
	}, func() []*ir.Value {
		return append([]*ir.Value{w.add(from, done)}, carried...)
	})
}
