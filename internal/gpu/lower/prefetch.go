package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// feeders returns the loads whose tiles reach a dot's operands, perhaps moved or changed element by element, each with
// the first such dot.
func feeders(f *ir.Func) map[*ir.Op]*ir.Op {
	dots, seen := map[*ir.Op]*ir.Op{}, map[*ir.Value]bool{}
	var trace func(v *ir.Value, dot *ir.Op)
	trace = func(v *ir.Value, dot *ir.Op) {
		if seen[v] || v.Def == nil || !v.Type.IsTile() {
			return
		}
		switch seen[v] = true; {
		case v.Is(ir.OpLoad) || v.Is(ir.OpViewLoad):
			if long := slices.DeleteFunc(shapeOf(v), func(n int) bool { return n == 1 }); len(long) >= 2 && v.Type.Elem != ir.I1 {
				dots[v.Def] = dot
			}
		case v.Def.Code.IsElementwise() || sourceBits(v.Def) != nil:
			for _, arg := range v.Def.Args {
				trace(arg, dot)
			}
		}
	}
	for op := range f.All() {
		if op.Code == ir.OpDot {
			trace(op.Args[0], op)
			trace(op.Args[1], op)
		}
	}
	return dots
}

func fillsWithZeros(load *ir.Op) bool {
	fill := load.Args[2]
	if isViewAccess(load) {
		fill = load.Args[1]
	}
	bits, constant := fill.Const()
	return constant && bits == 0
}

// copiesAhead reports whether threads can do a load with asynchronous copies.
func (d device) copiesAhead(load *ir.Op, facts *analysis.Facts) bool {
	p := d.patternOf(load, facts)
	if !d.target.AsyncCopy {
		return fillsWithZeros(load) && d.linearBytes(load, p) > 0
	}
	return fillsWithZeros(load) && p.size<<len(p.vectorIn(p.coalesced(d.machine))) >= 4 && p.size<<p.run >= 16
}

// leader is the part of a loop's body that can run some trips ahead of the rest: certain loads, and what they need.
type leader struct {
	loop    *ir.Op
	loads   []*ir.Op
	ops     map[*ir.Op]bool
	carried []int // the places of the carried values that it needs
}

// with returns a leader that also has the given load, if nothing that the loop does can change what that reads.
func (lead leader) with(load *ir.Op, memory *analysis.Aliases) (leader, bool) {
	body := lead.loop.Blocks[0]
	lead = leader{loop: lead.loop, loads: append(slices.Clip(lead.loads), load), ops: map[*ir.Op]bool{}}
	var need func(v *ir.Value) bool
	include := func(op *ir.Op) bool {
		lead.ops[op] = true
		uses := op.Args
		for _, block := range op.Blocks {
			uses = slices.Concat(uses, outerValues(block))
		}
		blocked := func(op *ir.Op) bool {
			isLoad := op.Code == ir.OpLoad || op.Code == ir.OpViewLoad
			return op.Code == ir.OpDot || isLoad && !memory.Stable(op, lead.loop) || !isLoad && len(op.Blocks) == 0 && op.Effects() != 0
		}
		return !blocked(op) && !contains(op, blocked) && !slices.ContainsFunc(uses, func(v *ir.Value) bool { return !need(v) })
	}
	need = func(v *ir.Value) bool {
		if place := slices.Index(body.Params[1:], v); place >= 0 && !slices.Contains(lead.carried, place) {
			lead.carried = append(lead.carried, place)
			return need(body.Yields[place])
		}
		return !slices.Contains(lead.loads, v.Def) && (lead.ops[v.Def] || !slices.Contains(body.Ops, v.Def) || include(v.Def))
	}
	ok := !slices.ContainsFunc(lead.loads, func(op *ir.Op) bool { return !include(op) })
	return lead, ok
}

// start returns the leader's state before the first trip: whether there is a trip, its counter, and what is carried.
func (lead leader) start(b *ir.Builder) []*ir.Value {
	from, to, step := lead.loop.Args[0], lead.loop.Args[1], lead.loop.Args[2]
	state := []*ir.Value{b.Arith(ir.OpAnd, b.Cmp(ir.Lt, from, to), b.Cmp(ir.Gt, step, b.Int(step.Type, 0))), from}
	for _, place := range lead.carried {
		state = append(state, lead.loop.Args[3+place])
	}
	return state
}

// trip emits one trip if there is one, and returns the next state. deliver gets the tiles that have been loaded, and
// what it returns follows the state, as idle does if there was no trip.
func (lead leader) trip(b *ir.Builder, state, idle []*ir.Value, deliver func(tiles []*ir.Value) []*ir.Value) []*ir.Value {
	body, to, step, i := lead.loop.Blocks[0], lead.loop.Args[1], lead.loop.Args[2], state[1]
	rest := b.If(state[0], func() (rest []*ir.Value) {
		m := ir.Mapping{body.Params[0]: i}
		for n, place := range lead.carried {
			m[body.Params[1+place]] = state[2+n]
		}
		for _, op := range body.Ops {
			if lead.ops[op] {
				b.Copy(op, m)
			}
		}
		for _, place := range lead.carried {
			rest = append(rest, m.Of(body.Yields[place]))
		}
		var tiles []*ir.Value
		for _, load := range lead.loads {
			tiles = append(tiles, m.Of(load.Result()))
		}
		return append(rest, deliver(tiles)...)
	}, func() []*ir.Value { return slices.Concat(state[2:], idle) })
	more := b.Arith(ir.OpAnd, state[0], b.Cmp(ir.UGt, b.Arith(ir.OpSub, to, i), step))
	return append([]*ir.Value{more, b.Select(more, b.Arith(ir.OpAdd, i, step), i)}, rest...)
}

// prefetch makes each loop that loads for a dot start those loads in earlier trips. It returns the bytes of the largest ring.
func (d device) prefetch(f *ir.Func, stages, room int) (largest int) {
	feeds, facts, memory, counts := feeders(f), analysis.Analyze(f), analysis.Memory(f), f.UseCounts()
	ir.Rewrite(f, func(r *ir.Rewriter, loop *ir.Op) {
		// The addresses of the trips after an exit need not be valid.
		if loop.Code != ir.OpFor || stages < 2 || contains(loop, func(op *ir.Op) bool { return op.Code == ir.OpExit }) {
			return
		}
		lead, queue := leader{loop: loop}, &ring{}
		for _, op := range loop.Blocks[0].Ops {
			if feeds[op] == nil || d.target.BlockAccess && isViewAccess(op) || d.target.AsyncCopy && !d.copiesAhead(op, facts) {
				continue
			}
			if longer, ok := lead.with(op, memory); ok {
				lead = longer
				queue.add(op, d.patternOf(op, facts).axis)
			}
		}
		copies := !slices.ContainsFunc(lead.loads, func(op *ir.Op) bool { return !d.copiesAhead(op, facts) })
		switch {
		case len(lead.loads) == 0:
		case copies && 2*queue.slotBytes <= room:
			queue.slots = min(stages, room/queue.slotBytes)
			if !d.target.AsyncCopy {
				queue.slots = 2 // a wait for linear copies waits for them all
			}
			chain := d.chainOf(loop, counts, func(load *ir.Op) (int, bool) {
				if n := slices.Index(lead.loads, load); n >= 0 {
					return queue.members[n].Axis, true
				}
				return 0, false
			})
			r.Replace(loop, lead.throughRing(&r.Builder, queue, chain)...)
			largest = max(largest, queue.bytes())
		case !d.target.AsyncCopy && queue.slotBytes/4 <= d.threads()*d.spareRegisters(loop):
			r.Replace(loop, lead.throughRegisters(&r.Builder)...)
		}
	})
	return largest
}

// follow rebuilds a loop with more carried values. body copies the old ops through m, and returns the next of those values.
func follow(b *ir.Builder, loop *ir.Op, more []*ir.Value, body func(more []*ir.Value, m ir.Mapping) []*ir.Value) (results, after []*ir.Value) {
	old, n := loop.Blocks[0], len(loop.Results)
	all := b.For(loop.From(), loop.To(), loop.Step(), slices.Concat(loop.Init(), more), func(i *ir.Value, carried []*ir.Value) []*ir.Value {
		m := ir.Mapping{}
		for place, v := range append([]*ir.Value{i}, carried[:n]...) {
			m[old.Params[place]], v.Name, v.Hint = v, old.Params[place].Name, old.Params[place].Hint
		}
		next := body(carried[n:], m)
		return slices.Concat(m.All(old.Yields), next)
	})
	return all[:n], all[n:]
}

// throughRegisters loads each trip's tiles during the trip before.
func (lead leader) throughRegisters(b *ir.Builder) []*ir.Value {
	var idle []*ir.Value
	for _, load := range lead.loads {
		idle = append(idle, b.Const(load.Result().Type, 0))
	}
	keep := func(tiles []*ir.Value) []*ir.Value { return tiles }
	results, _ := follow(b, lead.loop, lead.trip(b, lead.start(b), idle, keep), func(more []*ir.Value, m ir.Mapping) []*ir.Value {
		split := len(more) - len(idle)
		next := lead.trip(b, more[:split], idle, keep)
		for _, op := range lead.loop.Blocks[0].Ops {
			if n := slices.Index(lead.loads, op); n >= 0 {
				m[op.Result()] = more[split+n]
			} else {
				b.Copy(op, m)
			}
		}
		return next
	})
	return results
}

// throughRing keeps all slots but one filling. A trip's barrier says both that its own slot is full and that the last
// trip's has been read. A dot that runs on into the next trip still reads its slot then, so that slot is refilled only after
// the wait for it and a second barrier.
func (lead leader) throughRing(b *ir.Builder, queue *ring, chain *ir.Op) []*ir.Value {
	ops, zero := lead.loop.Blocks[0].Ops, b.Int(ir.Scalar(ir.I32), 0)
	ahead := queue.slots - 1
	if chain != nil {
		chain.Attr = step{action: settle, count: 1}
	}
	advance := func(state []*ir.Value, slot *ir.Value) []*ir.Value {
		state = lead.trip(b, state, nil, func(tiles []*ir.Value) []*ir.Value {
			for n, x := range tiles {
				b.Do(ir.OpIntrinsic, step{action: fetch, ring: queue, member: n}, x, slot)
			}
			return nil
		})
		b.Do(ir.OpIntrinsic, step{action: commit})
		return state
	}
	b.Do(ir.OpIntrinsic, step{action: open, ring: queue})
	filled := b.Int(zero.Type, int64(ahead))
	state := b.For(zero, filled, b.Int(zero.Type, 1), lead.start(b), func(slot *ir.Value, state []*ir.Value) []*ir.Value {
		return advance(state, slot)
	})
	results, _ := follow(b, lead.loop, append([]*ir.Value{zero, filled}, state...), func(more []*ir.Value, m ir.Mapping) []*ir.Value {
		b.Do(ir.OpIntrinsic, step{action: gather, count: ahead - 1})
		// A dot that runs by itself hides the fetches; otherwise they should start at once.
		idle := max(slices.IndexFunc(ops, func(op *ir.Op) bool { return stepOf(op).action == settle }), 0)
		for place, op := range ops {
			if place == idle && chain == nil {
				state = advance(more[2:], more[1])
			}
			if n := slices.Index(lead.loads, op); n >= 0 {
				m[op.Result()] = b.Value(ir.OpIntrinsic, op.Result().Type, step{action: take, ring: queue, member: n}, more[0])
			} else {
				b.Copy(op, m)
			}
			if op == chain {
				b.Do(ir.OpIntrinsic, step{action: rejoin})
				state = advance(more[2:], more[1])
			}
		}
		reading, _ := queue.next(b, more[0])
		filling, _ := queue.next(b, more[1])
		return append([]*ir.Value{reading, filling}, state...)
	})
	if chain != nil {
		place := slices.Index(lead.loop.Blocks[0].Yields, chain.Result())
		results[place] = b.Value(ir.OpIntrinsic, results[place].Type, step{action: settle}, results[place])
	}
	b.Do(ir.OpIntrinsic, step{action: shut, ring: queue})
	return results
}

// carryOffsets replaces each tile of pointers that a loop with a dot moves as a whole by a scalar offset from where it
// began. The tile can then be worked out in any layout, and for any trip.
func carryOffsets(f *ir.Func) {
	ir.Rewrite(f, func(r *ir.Rewriter, loop *ir.Op) {
		if loop.Code != ir.OpFor || !contains(loop, func(op *ir.Op) bool { return op.Code == ir.OpDot }) {
			return
		}
		body, b := loop.Blocks[0], &r.Builder
		var places []int
		for place, next := range body.Yields {
			if next.Type.IsTile() && next.Is(ir.OpAddPtr) && next.Def.Args[0] == body.Params[1+place] && next.Def.Args[1].Splat() != nil {
				places = append(places, place)
			}
		}
		if len(places) == 0 {
			return
		}
		moved := func(place int, offset *ir.Value) *ir.Value {
			start := loop.Args[3+place]
			return b.Arith(ir.OpAddPtr, start, b.Broadcast(offset, start.Type.Shape))
		}
		zeros := slices.Repeat([]*ir.Value{b.Int(ir.Scalar(ir.I64), 0)}, len(places))
		results, offsets := follow(b, loop, zeros, func(offsets []*ir.Value, m ir.Mapping) (next []*ir.Value) {
			for n, place := range places {
				m[body.Params[1+place]] = moved(place, offsets[n])
			}
			for _, op := range body.Ops {
				b.Copy(op, m)
			}
			for n, place := range places {
				by := m.Of(body.Yields[place].Def.Args[1].Splat())
				next = append(next, b.Arith(ir.OpAdd, offsets[n], b.Resize(ir.OpSExt, by, ir.I64)))
			}
			return next
		})
		for n, place := range places {
			results[place] = moved(place, offsets[n])
		}
		r.Replace(loop, results...)
	})
}
