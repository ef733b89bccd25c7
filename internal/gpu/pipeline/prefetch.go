package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// Prefetch makes all threads start the planned loads of each loop in earlier iterations: into a ring, or into registers.
func Prefetch(f *ir.Func, s *plan.Schedule) {
	ir.Rewrite(f, func(r *ir.Rewriter, loop *ir.Op) {
		planned := s.Loops[loop]
		if planned == nil {
			return
		}
		p := prefetcher{&r.Builder, planned.Ahead, loop}
		if planned.Ring == nil {
			r.Replace(loop, p.throughRegisters()...)
		} else {
			r.Replace(loop, p.throughRing(planned.Ring, planned.Chained)...)
		}
	})
}

// prefetcher runs the early part of a loop's body as a loop of its own. The state of that is whether it has another
// iteration, its counter, and what it carries.
type prefetcher struct {
	*ir.Builder
	*plan.Ahead
	loop *ir.Op
}

func (p prefetcher) start() []*ir.Value {
	state := []*ir.Value{runs(p.Builder, p.loop), p.loop.From()}
	for _, place := range p.Carried {
		state = append(state, p.loop.Init()[place])
	}
	return state
}

// step emits one early iteration if there is one, and returns the next state. deliver gets the tiles that have been
// loaded, and what it returns follows the state, as idle does if there was no iteration.
func (p prefetcher) step(state, idle []*ir.Value, deliver func(tiles []*ir.Value) []*ir.Value) []*ir.Value {
	on, i, carried := state[0], state[1], state[2:]
	rest := p.If(on, func() (rest []*ir.Value) {
		m := ir.Mapping{p.loop.Counter(): i}
		for n, place := range p.Carried {
			m[p.loop.Carried()[place]] = carried[n]
		}
		for _, op := range p.loop.Body().Ops {
			if p.Ops[op] {
				p.Copy(op, m)
			}
		}
		for _, place := range p.Carried {
			rest = append(rest, m.Of(p.loop.Next()[place]))
		}
		var tiles []*ir.Value
		for _, load := range p.Loads {
			tiles = append(tiles, m.Of(load.Result()))
		}
		return append(rest, deliver(tiles)...)
	}, func() []*ir.Value { return slices.Concat(carried, idle) })
	more := p.Arith(ir.OpAnd, on, goesOn(p.Builder, p.loop, i))
	return append([]*ir.Value{more, p.Select(more, p.Arith(ir.OpAdd, i, p.loop.Step()), i)}, rest...)
}

// throughRegisters loads each iteration's tiles during the one before.
func (p prefetcher) throughRegisters() []*ir.Value {
	var idle []*ir.Value
	for _, load := range p.Loads {
		idle = append(idle, p.Const(load.Result().Type, 0))
	}
	keep := func(tiles []*ir.Value) []*ir.Value { return tiles }
	results, _ := p.ExtendLoop(p.loop, p.step(p.start(), idle, keep), func(added []*ir.Value, m ir.Mapping) []*ir.Value {
		state, tiles := added[:len(added)-len(idle)], added[len(added)-len(idle):]
		next := p.step(state, idle, keep)
		for _, op := range p.loop.Body().Ops {
			if n := slices.Index(p.Loads, op); n >= 0 {
				m[op.Result()] = tiles[n]
			} else {
				p.Copy(op, m)
			}
		}
		return next
	})
	return results
}

// fill starts the copies of one early iteration, as one group, and returns the next state.
func (p prefetcher) fill(r ring, slot *ir.Value, state []*ir.Value) []*ir.Value {
	state = p.step(state, nil, func(tiles []*ir.Value) []*ir.Value {
		for n, x := range tiles {
			r.copy(p.Builder, slot, n, x)
		}
		return nil
	})
	async.Op{Code: async.CopyCommit}.Do(p.Builder)
	return state
}

// throughRing keeps all slots but one filling. An iteration's barrier says both that its own slot is full and that the last
// one's has been read. A chained dot still reads that slot then, so it is refilled only after the wait for the dot and a
// second barrier.
func (p prefetcher) throughRing(planned *plan.Ring, chained *ir.Op) []*ir.Value {
	b, ops, ahead := p.Builder, p.loop.Body().Ops, planned.Slots-1
	zero, r := p.Int(i32, 0), allocate(b, planned)
	filled := p.Int(i32, int64(ahead))
	state := p.For(zero, filled, p.Int(i32, 1), p.start(), func(slot *ir.Value, state []*ir.Value) []*ir.Value { return p.fill(r, slot, state) })

	// An asynchronous dot hides the starting of the copies, so they wait for it to start; otherwise they start at once.
	refill := max(slices.IndexFunc(ops, func(op *ir.Op) bool { return async.Is(op, async.DotWait) }), 0)
	results, _ := p.ExtendLoop(p.loop, append([]*ir.Value{zero, filled}, state...), func(added []*ir.Value, m ir.Mapping) []*ir.Value {
		reading, filling, state := added[0], added[1], added[2:]
		async.Op{Code: async.CopyWait, Pending: ahead - 1}.Do(b)
		async.Op{Code: async.Sync}.Do(b)
		for place, op := range ops {
			if place == refill && chained == nil {
				state = p.fill(r, filling, state)
			}
			switch n := slices.Index(p.Loads, op); {
			case n >= 0:
				m[op.Result()] = r.read(b, reading, n)
			case op == chained:
				m[op.Result()] = waitForDot(b, m.Of(op.Args[0]), 1)
				async.Op{Code: async.Sync}.Do(b)
				state = p.fill(r, filling, state)
			default:
				p.Copy(op, m)
			}
		}
		reading, _ = r.next(b, reading)
		filling, _ = r.next(b, filling)
		return append([]*ir.Value{reading, filling}, state...)
	})
	if chained != nil {
		finishChain(b, p.loop, chained, results)
	}
	async.Op{Code: async.CopyWait}.Do(b)
	r.free(b)
	return results
}
