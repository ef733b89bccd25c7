package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// stretch is the part of a line that one trip of an innermost loop handles.
type stretch struct {
	lanes    int
	count    int       // of vectors
	position coord     // from the start that the index gives
	absolute coord     // from the start of the whole line
	live     *ir.Value // the lanes that are within the line, or nil for all
	run      *run      // of a fast stretch: what its accesses take for granted
}

func (s *stretch) each(vector func(u int) *ir.Value) vectors {
	x := make(vectors, s.count)
	for u := range x {
		x[u] = vector(u)
	}
	return x
}

// vector returns the position of one of the stretch's vectors.
func (s *stretch) vector(u int) coord { return s.position.plus(u * s.lanes) }

// line is the innermost loops of a step, which go along the last extent of a tile.
type line struct {
	workload
	size int
	body func(at *index, carried []*ir.Value) []*ir.Value
}

// workload is what the choice of a line's loops depends on.
type workload struct {
	ops      int  // for each vector, not counting index arithmetic
	masks    int  // how many of those give a mask
	wide     bool // some vectors take two registers
	guarded  bool // some access has a mask or an address that needs a run
	periodic bool // and one run is not enough
	accesses []*ir.Op
}

// workloadOf looks at the ops that a step computes, and at the lazy values that it uses.
func (l *lowering) workloadOf(ops []*ir.Op, values ...*ir.Value) (w workload) {
	seen := map[*ir.Value]bool{}
	var visit func(op *ir.Op)
	visitLazy := func(values []*ir.Value) {
		for _, v := range values {
			if l.plan.isLazy(v) && !seen[v] {
				seen[v] = true
				visit(v.Def)
			}
		}
	}
	visit = func(op *ir.Op) {
		if len(op.Results) == 0 || !l.facts.of(op.Result()).cheap {
			w.ops++
			if len(op.Results) > 0 && op.Result().Type.Elem == ir.I1 {
				w.masks++
			}
			w.wide = w.wide || slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type.Elem.Bits() == 64 })
		}
		if op.Code == ir.OpMath {
			w.ops += expOps
		}
		for _, block := range op.Blocks {
			w.ops += len(block.Ops)
		}
		if op.Code == ir.OpLoad || op.Code == ir.OpStore {
			w.accesses = append(w.accesses, op)
			w.guarded = w.guarded || !maskOf(op).IsTrue()
			for _, s := range l.facts.of(op.Args[0]).slopes {
				w.guarded = w.guarded || s.guarded
			}
			if sizes := extents(op.Args[0].Type.Shape); len(sizes) > 0 {
				w.periodic = w.periodic || l.facts.slope(op.Args[0], len(sizes)-1).periodic
			}
		}
		visitLazy(op.Args)
	}
	for _, op := range ops {
		visit(op)
	}
	visitLazy(values)
	return w
}

func maskOf(op *ir.Op) *ir.Value {
	if op.Code == ir.OpLoad {
		return op.Args[1]
	}
	return op.Args[len(op.Args)-1]
}

// unrolling returns how many vectors a trip of the main loop handles: enough to hide latency, and few enough to stay
// in registers and to compile quickly.
func (l *lowering) unrolling(ln line) int {
	const light, heavy, manyMasks = 12, 120, 8
	count := 4
	switch {
	case ln.ops > heavy || ln.masks > manyMasks:
		count = 1
	case ln.wide || ln.periodic || ln.ops > light && l.ISA.Registers < 32:
		count = 2
	}
	whole := ln.size / l.ISA.Lanes
	for count > 1 && whole%count != 0 && whole < 4*count {
		count--
	}
	return count
}

// walk emits the line that starts at the given coordinates, and returns the carried values.
func (l *lowering) walk(ln line, start []coord, carried []*ir.Value) []*ir.Value {
	w := walker{lowering: l, line: ln, start: start, count: l.unrolling(ln)}
	size := l.long(ln.size)
	switch {
	case !ln.guarded:
		return w.plainly(carried)
	case ln.size < l.ISA.Lanes:
		return w.generally(l.long(0), size, carried)
	case !ln.periodic:
		done, carried := w.quickly(coord{}, carried)
		return l.choose(l.Cmp(ir.Lt, done, size),
			func() []*ir.Value { return w.generally(done, size, carried) },
			func() []*ir.Value { return carried })
	}
	return l.While(append([]*ir.Value{l.long(0)}, carried...), func(state []*ir.Value) []*ir.Value {
		return l.within(false, func() []*ir.Value { return append([]*ir.Value{l.Cmp(ir.Lt, state[0], size)}, state...) })
	}, func(state []*ir.Value) []*ir.Value {
		return l.within(true, func() []*ir.Value { return w.nextRun(state[0], state[1:]) })
	})[1:]
}

// walker emits the loops of one line.
type walker struct {
	*lowering
	line  line
	start []coord
	count int // vectors in a trip of the main loop
}

// stretchAt emits the line's body for the stretch that is at position from from.
func (w *walker) stretchAt(from, position coord, s stretch, carried []*ir.Value) []*ir.Value {
	last := len(w.start) - 1
	s.lanes, s.position, s.absolute = w.ISA.Lanes, position, w.advance(from, position, 1)
	at := &index{coords: w.start, along: &s, axis: last, step: 1}
	return w.line.body(at.moved(last, w.advance(w.start[last], from, 1)), carried)
}

// plainly walks a line whose accesses need no run.
func (w *walker) plainly(carried []*ir.Value) []*ir.Value {
	lanes, size, done := w.ISA.Lanes, w.line.size, 0
	if trip := w.count * lanes; size >= 2*trip {
		done = size / trip * trip
		carried = w.loop(w.long(0), w.long(done), trip, carried, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
			return w.stretchAt(coord{}, coord{v: i}, stretch{count: w.count, run: &run{}}, carried)
		})
	}
	for done < size {
		s := stretch{count: min(w.count, (size-done)/lanes), run: &run{}}
		if s.count == 0 {
			s.count, s.live = 1, w.FirstLanes(w.long(size-done))
		}
		carried = w.stretchAt(coord{}, coord{n: done}, s, carried)
		done += s.count * lanes
	}
	return carried
}

// quickly walks from a position for as long as accesses need no masks and follow their slopes, and returns how many
// elements that was. The body comes first, since it is what finds the conditions; they move out of it by themselves.
func (w *walker) quickly(from coord, carried []*ir.Value) (done *ir.Value, results []*ir.Value) {
	var r run
	trip := w.count * w.ISA.Lanes
	body := w.NewBlock(append([]ir.Type{ir.Scalar(ir.I64)}, ir.TypesOf(carried)...), func(params []*ir.Value) []*ir.Value {
		return w.within(true, func() []*ir.Value {
			return w.stretchAt(from, coord{v: params[0]}, stretch{count: w.count, run: &r}, params[1:])
		})
	})
	done = w.length(&r, w.sub(w.long(w.line.size), w.number(from)))
	done = w.sub(done, w.with(ir.OpURem, done, trip))
	args := append([]*ir.Value{w.long(0), done, w.long(trip)}, carried...)
	return done, w.Emit(&ir.Op{Code: ir.OpFor, Args: args, Blocks: []*ir.Block{body}}, ir.TypesOf(carried)...)
}

// generally walks between two positions a vector at a time, taking nothing for granted.
func (w *walker) generally(from, to *ir.Value, carried []*ir.Value) []*ir.Value {
	if w.line.size <= w.ISA.Lanes {
		return w.oneVector(coord{}, carried)
	}
	return w.loop(from, to, w.ISA.Lanes, carried, func(i *ir.Value, carried []*ir.Value) []*ir.Value { return w.oneVector(coord{v: i}, carried) })
}

func (w *walker) oneVector(at coord, carried []*ir.Value) []*ir.Value {
	s := stretch{count: 1}
	if w.line.size%w.ISA.Lanes != 0 {
		s.live = w.FirstLanes(w.sub(w.long(w.line.size), w.number(at)))
	}
	return w.stretchAt(at, coord{}, s, carried)
}

// nextRun walks one run, or if that is too short one vector, and returns the new position first.
func (w *walker) nextRun(from *ir.Value, carried []*ir.Value) []*ir.Value {
	done, carried := w.quickly(coord{v: from}, carried)
	return w.choose(w.Cmp(ir.Eq, done, w.long(0)), func() []*ir.Value {
		to := w.with(ir.OpAdd, from, w.ISA.Lanes)
		return append([]*ir.Value{to}, w.oneVector(coord{v: from}, carried)...)
	}, func() []*ir.Value {
		return append([]*ir.Value{w.add(from, done)}, carried...)
	})
}

// overAll emits body for all coordinates within sizes, in row-major order.
func (l *lowering) overAll(sizes []int, body func(coords []coord)) {
	coords := make([]coord, len(sizes))
	var from func(axis int)
	from = func(axis int) {
		if axis == len(sizes) {
			body(slices.Clone(coords))
			return
		}
		l.repeat(sizes[axis], 1, func(i coord) {
			coords[axis] = i
			from(axis + 1)
		})
	}
	from(0)
}

// overLines emits body for the start of each line of a tile with the given extents.
func (l *lowering) overLines(sizes []int, body func(start []coord)) {
	starts := slices.Clone(sizes)
	starts[len(starts)-1] = 1
	l.overAll(starts, body)
}

// copyLine writes a line of v to the same place in a buffer.
func (l *lowering) copyLine(to *buffer, v *ir.Value, start []coord) {
	sizes := extents(v.Type.Shape)
	l.walk(line{l.workloadOf(nil, v), sizes[len(sizes)-1], func(at *index, _ []*ir.Value) []*ir.Value {
		l.write(to, at, l.eval(v, at))
		return nil
	}}, start, nil)
}

// copyTile writes all of v to a buffer.
func (l *lowering) copyTile(to *buffer, v *ir.Value) {
	if isSingle(v) {
		l.write(to, &index{}, l.eval(v, nil))
		return
	}
	l.overLines(extents(v.Type.Shape), func(start []coord) { l.copyLine(to, v, start) })
}
