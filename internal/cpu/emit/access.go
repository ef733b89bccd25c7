package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// access emits one chunk of a load or a store of the kernel's memory.
type access struct {
	*evaluator
	op     *ir.Op
	how    *plan.Access
	at     *index
	stored vectors // of a store
}

func newAccess(e *evaluator, op *ir.Op, at *index) access {
	how := e.plan.Access(op)
	if how.Direction != at.direction {
		panic("emit: an access goes in another direction than its plan")
	}
	return access{evaluator: e, op: op, how: how, at: at}
}

// load returns elements of the result of a load.
func load(e *evaluator, op *ir.Op, at *index) vectors {
	if at.chunk == nil {
		return vectors{loadOne(e, op, at)}
	}
	a := newAccess(e, op, at)
	zero := []*ir.Value{e.Const(e.Vector(op.Result().Type.Elem), 0)}
	masks := a.masks()
	bits, constant := op.Fill().Const()
	return at.chunk.each(func(u int) *ir.Value {
		x := a.vector(u, masks[u], zero)[0]
		if masks[u] == nil || masks[u] == at.chunk.live || constant && bits == 0 {
			return x
		}
		return e.Select(masks[u], x, e.Splat(e.eval(op.Fill(), at).at(u)))
	})
}

func loadOne(e *evaluator, op *ir.Op, at *index) *ir.Value {
	args, read := e.evalAll(op.Args, at), e.Load
	if op.Has(ir.Volatile) {
		read = e.LoadVolatile
	}
	return e.either(args[1][0],
		func() *ir.Value { return read(op.Result().Type.Element(), vec.Address{Base: args[0][0]}, nil) },
		func() *ir.Value { return args[2][0] })
}

// store emits a store of some elements.
func store(e *evaluator, op *ir.Op, at *index) {
	if at.chunk == nil {
		args := e.evalAll(op.Args, at)
		e.branch(args[2][0], func() { e.Store(vec.Address{Base: args[0][0]}, args[1][0], nil) }, func() {})
		return
	}
	a := newAccess(e, op, at)
	masks := a.masks()
	a.stored = e.eval(op.Args[1], at)
	cached := func() {
		for u, mask := range masks {
			a.vector(u, mask, nil)
		}
	}
	c, pointers, size := at.chunk, op.Args[0], a.how.Stride
	if !a.how.Streams || c.run == nil || masks[0] != nil || c.count*c.lanes*size%plan.CacheLine != 0 {
		cached()
		return
	}
	streams := streamsFrom(e, op, e.with(ir.OpAdd, e.scalar(pointers, at), c.position.n*size))
	c.run.guard(pointers, at) // here and not in the branch, since the run's conditions must move out of the loop
	e.branch(streams, func() {
		start := vec.Address{Base: e.scalar(pointers, at)}
		for u := range c.count {
			e.Stream(e.vectorAt(start, c, u, size), e.Splat(a.stored.at(u)))
		}
	}, cached)
}

// streamsFrom returns whether a store is streamed from an address on: that must start a cache line, and the store must write
// enough over the launch, going by the grid and the loops around it.
func streamsFrom(e *evaluator, store *ir.Op, address *ir.Value) *ir.Value {
	t := store.Args[0].Type
	times := e.long(1)
	for axis := range 3 {
		times = e.Arith(ir.OpMul, times, e.Convert(ir.OpZExt, e.Value(ir.OpNumPrograms, ir.Scalar(ir.I32), ir.Axis(axis)), ir.I64))
	}
	needed := e.long(plan.StreamFrom / (t.Shape.Size() * t.Pointee.Bytes()))
	for _, loop := range e.loops {
		if loop.Code == ir.OpFor {
			bounds := each(loop.Bounds(), func(v *ir.Value) *ir.Value { return e.Convert(ir.OpSExt, e.scalars[v.ID], ir.I64) })
			times = e.Arith(ir.OpMul, times, e.Arith(ir.OpAbs, e.sub(bounds[1], bounds[0])))
			needed = e.Arith(ir.OpMul, needed, e.Arith(ir.OpAbs, bounds[2]))
		}
	}
	return e.Arith(ir.OpAnd, e.Cmp(ir.UGe, times, needed), e.Cmp(ir.Eq, e.with(ir.OpAnd, address, plan.CacheLine-1), e.long(0)))
}

// masks returns for each vector the lanes that take part, with nil for all. A main loop leaves out what its run vouches for.
func (a access) masks() vectors {
	c, rest := a.at.chunk, []elements{{a.op.Mask(), a.at}}
	if c.run != nil {
		rest = c.run.assumeMask(a.op, a.at)
	}
	return c.each(func(u int) *ir.Value {
		lanes := c.live
		for _, part := range rest {
			lanes = a.both(lanes, a.Splat(a.eval(part.v, part.at).at(u)))
		}
		return lanes
	})
}

// vector accesses one vector of the chunk, and returns what it loads, or skipped if no lane takes part.
func (a access) vector(u int, mask *ir.Value, skipped []*ir.Value) []*ir.Value {
	pointers := a.op.Args[0]
	if a.how.Method == plan.Irregular {
		return a.irregular(u, mask)
	}
	if r := a.at.chunk.run; r != nil {
		r.guard(pointers, a.at)
		return a.strided(u, mask)
	}
	here := &run{evaluator: a.evaluator}
	here.guard(pointers, a.at)
	return a.choose(here.covers(a.ISA.Lanes), func() []*ir.Value {
		if mask == nil || mask.Def != nil && isConstant(mask.Def) {
			return a.strided(u, mask)
		}
		// Beyond an array's end may lie an absent page, where even an access of no lanes takes hundreds of cycles.
		masked := func() []*ir.Value {
			return a.choose(a.Any(mask), func() []*ir.Value { return a.strided(u, mask) }, func() []*ir.Value { return skipped })
		}
		if !a.how.TestsMask {
			return masked()
		}
		return a.choose(a.All(mask), func() []*ir.Value { return a.strided(u, nil) }, masked)
	}, func() []*ir.Value { return a.irregular(u, mask) })
}

// strided accesses a vector whose addresses follow their slope.
func (a access) strided(u int, mask *ir.Value) []*ir.Value {
	c, stride := a.at.chunk, a.how.Stride
	start := c.run.orPadding(a.op, a.at, a.rowStart())
	first := a.vectorAt(start, c, u, stride)
	startsLine := c.run != nil && (start.Disp+u*c.lanes*stride)%plan.CacheLine < c.lanes*stride
	if a.how.NextTile && startsLine {
		a.Prefetch(first.Plus(plan.NextTileBytes), false)
	}
	if a.op.Code == ir.OpStore {
		storeStrided(a.builder, a.how.Method, first, stride, a.Splat(a.stored.at(u)), mask)
		return nil
	}
	if a.how.Lookahead && startsLine {
		a.lookAhead(first)
	}
	return []*ir.Value{loadStrided(a.builder, a.how.Method, a.op.Result().Type.Elem, first, stride, mask)}
}

// lookAhead prefetches a line that a load will come to.
func (a access) lookAhead(now vec.Address) {
	if !a.op.Has(ir.Streaming) {
		a.Prefetch(now.Plus(plan.LookaheadBytes), false)
		return
	}
	a.Prefetch(now.Plus(plan.StreamFarBytes), true)
	a.Prefetch(now.Plus(plan.StreamNearBytes), false)
}

// rowStart returns the address of the row's first element. Along the axes whose slopes always hold it goes by those, so that
// rows which are written out one after another differ only in their displacements.
func (a access) rowStart() vec.Address {
	pointers, origin := a.op.Args[0], slices.Clone(a.at.coords)
	slopes := make([]int, len(origin))
	for axis := range origin {
		if s := a.facts.Slope(pointers, affine.Direction{Axis: axis, By: 1}); s.Known && !s.Guarded && a.step != nil && a.step.RowsAtOnce > 1 {
			origin[axis], slopes[axis] = coord{}, int(s.By)
		}
	}
	if slices.Equal(origin, a.at.coords) {
		return vec.Address{Base: a.scalar(pointers, a.at)}
	}
	start := vec.Address{Base: a.scalar(pointers, &index{coords: origin})}
	for axis, slope := range slopes {
		start = a.offset(start, a.at.coords[axis], slope)
	}
	return start
}

// irregular gathers or scatters a vector.
func (a access) irregular(u int, mask *ir.Value) []*ir.Value {
	if a.how.Staged && (mask == nil || mask == a.at.chunk.live && vec.Of(mask.Def).Op == vec.Table) {
		return []*ir.Value{a.staged(u, mask)}
	}
	lanes := a.addresses(u)
	if a.op.Code == ir.OpStore {
		a.Scatter(lanes, a.Splat(a.stored.at(u)), mask)
		return nil
	}
	return []*ir.Value{a.Gather(a.op.Result().Type.Elem, lanes, mask)}
}

// staged loads a vector under a constant mask an element at a time, and puts it together in memory. That leaves the vector
// units free.
func (a access) staged(u int, mask *ir.Value) *ir.Value {
	kind, d, stage := a.op.Result().Type.Elem, a.at.direction, a.scratch.start(plan.LoadStage)
	for lane := range a.ISA.Lanes {
		if mask != nil && vec.Of(mask.Def).Lanes.All()[lane] == 0 {
			continue
		}
		at := &index{coords: withCoord(a.at.coords, d.Axis, a.advance(a.at.coords[d.Axis], a.at.chunk.vector(u).plus(lane), d.By))}
		a.Store(stage.Plus(lane*kind.Bytes()), a.Load(ir.Scalar(kind), vec.Address{Base: a.scalar(a.op.Args[0], at)}, nil), nil)
	}
	return a.Load(a.Vector(kind), stage, nil)
}

// addresses returns that of each lane, as narrow offsets from one base where the pointers were made so.
func (a access) addresses(u int) vec.Address {
	pointers := a.op.Args[0]
	if sum := pointers.Def; pointers.Is(ir.OpAddPtr) && a.plan.Of(pointers).Inline && sum.Args[1].Type.Elem != ir.I1 {
		base := a.eval(sum.Args[0], a.at)
		if base.isUniform() {
			return vec.Address{Base: base[0], Index: a.Splat(a.eval(sum.Args[1], a.at).at(u)), Scale: pointers.Type.Pointee.Bytes()}
		}
	}
	return vec.Address{Base: a.long(0), Index: a.Splat(a.eval(pointers, a.at).at(u))}
}
