package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/ir"
)

// Prefetch makes all threads start the planned loads of each loop in earlier iterations: into a ring, or into registers.
// Registers come first, so that the ring's early part finds the indices that it needs loaded already.
func Prefetch(f *ir.Func, s *schedule.Schedule) { prefetchIn(f, f.Body, s) }

// prefetchIn takes outer loops first, since the early part of one may have a copy of an inner loop.
func prefetchIn(f *ir.Func, block *ir.Block, s *schedule.Schedule) {
	old := block.Ops
	block.Ops = nil
	for _, op := range old {
		b, planned := &ir.Builder{Func: f, Block: block, Pos: op.Pos}, s.Loops[op]
		if planned != nil && len(planned.Held) > 0 {
			throughRegisters(b, op, planned.Held)
		}
		if planned != nil && planned.Ring != nil {
			throughRing(b, op, planned)
		} else {
			block.Ops = append(block.Ops, op)
		}
		for _, inner := range op.Blocks {
			prefetchIn(f, inner, s)
		}
	}
}

// throughRegisters does each iteration's loads during the one before. b stands before the loop.
func throughRegisters(b *ir.Builder, loop *ir.Op, loads []*ir.Op) {
	e := early{b, schedule.AheadOf(loop, loads...), loop, func(load *ir.Op, m ir.Mapping, reached *ir.Value) { copyIf(b, load, m, reached) }}
	var tiles []*ir.Value
	for _, load := range loads {
		tiles = append(tiles, load.Result())
	}
	body, added := schedule.BodyOf(loop), carry(b.Func, loop, e.step(e.start(), tiles))
	state, loaded := added[:len(added)-len(tiles)], added[len(added)-len(tiles):]
	var next []*ir.Value
	step := aside(b, func() { next = e.step(state, tiles) })
	replaceLoads(b, body, loads, func(n int) *ir.Value { return loaded[n] })
	body.Ops, body.Yields = slices.Concat(step, body.Ops), slices.Concat(body.Yields, next)
}

// throughRing emits the loop with a ring, all of whose slots but one are filling. An iteration's barrier says both that its
// own slot is full and that the last one's has been read. A chained dot still reads that slot then, so it is refilled only
// after the wait for the dot and a second barrier.
func throughRing(b *ir.Builder, loop *ir.Op, planned *schedule.Loop) {
	zero, r := b.Int(i32, 0), allocate(b, planned.Ring)
	f := filler{r, early{Builder: b, Ahead: schedule.AheadOf(loop, planned.Copied...), loop: loop}}
	ahead := r.Slots - 1
	if planned.AllAtOnce {
		ahead++
	}
	filled := b.Int(i32, int64(ahead))
	state := b.For(zero, filled, b.Int(i32, 1), f.start(), f.fill)

	body, next := schedule.BodyOf(loop), carry(b.Func, loop, append([]*ir.Value{zero, filled}, state...))
	reading, filling, state := next[0], next[1], next[2:]
	wait := aside(b, func() {
		async.Op{Code: async.CopyWait, Pending: ahead - 1}.Do(b)
		async.Op{Code: async.Sync}.Do(b)
	})
	refill := aside(b, func() {
		if planned.AllAtOnce {
			async.Op{Code: async.CopyCommit}.Do(b) // an empty group, so that the same wait serves each iteration
			return
		}
		if planned.Chained != nil {
			async.Op{Code: async.Sync}.Do(b)
		}
		state = f.fill(filling, state)
	})
	replaceLoads(b, body, planned.Copied, func(n int) *ir.Value { return r.reread(b, reading, n, planned.Copied[n]) })
	advance := aside(b, func() {
		reading, _ = r.next(b, reading)
		filling, _ = r.next(b, filling)
	})
	place := max(slices.Index(body.Ops, planned.RefillBefore), 0)
	if planned.Chained != nil {
		place, planned.Chained.Attr = slices.Index(body.Ops, planned.Chained)+1, async.Op{Code: async.DotWait, Pending: 1}
	}
	body.Ops = slices.Concat(wait, body.Ops[:place], refill, body.Ops[place:], advance)
	body.Yields = slices.Concat(body.Yields, []*ir.Value{reading, filling}, state)

	b.Block.Ops = append(b.Block.Ops, loop)
	if planned.Chained != nil {
		awaitResult(b, loop, slices.Index(loop.Next(), planned.Chained.Result()))
	}
	async.Op{Code: async.CopyWait}.Do(b)
	r.free(b)
}

// awaitResult makes the users of one of a loop's results wait for the dot that gives it.
func awaitResult(b *ir.Builder, loop *ir.Op, place int) {
	used := loop.Results[place]
	wait := waitForDot(b, used, 0).Def
	loop.Results[place], wait.Args[0], wait.Results[0] = wait.Result(), wait.Result(), used
	loop.Results[place].Def, used.Def = loop, wait
}

// filler is the early part of a loop that copies to a ring.
type filler struct {
	ring
	early
}

// fill starts the copies of one early iteration, as one group, and returns the next state.
func (f filler) fill(slot *ir.Value, state []*ir.Value) []*ir.Value {
	f.load = func(load *ir.Op, m ir.Mapping, reached *ir.Value) {
		f.If(reached, func() []*ir.Value {
			n := slices.Index(f.Loads, load)
			f.copy(f.Builder, slot, n, zeroPadded(f.Builder, load, m, f.Tiles[n].Type))
			return nil
		}, nil)
	}
	state = f.step(state, nil)
	async.Op{Code: async.CopyCommit}.Do(f.Builder)
	return state
}

// zeroPadded emits a load as a copy can do it: with zeros where it reads nothing, and a scalar as a tile t of one.
func zeroPadded(b *ir.Builder, load *ir.Op, m ir.Mapping, t ir.Type) *ir.Value {
	pos, args := b.Pos, m.All(load.Args)
	b.Pos = load.Pos
	if load.IsViewAccess() {
		args[1] = b.Const(t.Element(), 0)
	} else {
		args = []*ir.Value{b.Broadcast(args[0], t.Shape), b.Broadcast(args[1], t.Shape), b.Const(t, 0)}
	}
	x := b.Emit(&ir.Op{Code: load.Code, Flags: load.Flags, Attr: load.Attr, Args: args}, t)[0]
	b.Pos, x.Name = pos, load.Result().Name
	return x
}

// reread emits what a load gives, from the tile that [zeroPadded] has brought to a slot.
func (r ring) reread(b *ir.Builder, slot *ir.Value, tile int, load *ir.Op) *ir.Value {
	shape := load.Result().Type.Shape
	x := b.Reshape(r.read(b, slot, tile), shape)
	if bits, constant := load.Fill().Const(); constant && bits == 0 {
		return x
	}
	mask := load.Mask()
	if load.IsViewAccess() {
		_, mask = b.Pointers(load.ViewAccess())
	}
	return b.Select(mask, x, b.Broadcast(load.Fill(), shape))
}
