package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// role copies the kernel for one side. Its state is the next slot and the phase of each ring.
type role struct {
	*team
	*ir.Builder
	producer bool
	m        ir.Mapping

	chain   *ir.Op      // the settle of a dot that runs on into the next trip
	lagging []*ir.Value // by ring: the slot that this dot may still be reading, or −1
}

func (r *role) queues(op *ir.Op) bool {
	return contains(op, func(op *ir.Op) bool { return r.places[op].ring != nil })
}

func (r *role) block(block *ir.Block, state []*ir.Value) []*ir.Value {
	state = slices.Clone(state)
	first, last := r.spans(block)
	for place, op := range block.Ops {
		if r.Pos = op.Pos; r.producer {
			state = r.produce(op, state)
			continue
		}
		for n, queue := range r.rings {
			// The second wait always passes. Its branch keeps the assembler from moving the wait for a dot up past the
			// arithmetic that is meant to hide it.
			if first[n] == place || last[n] == place && hidesWork(block.Ops[first[n]:place+1]) {
				r.Do(ir.OpIntrinsic, step{action: await, ring: queue}, state[2*n], state[2*n+1])
			}
		}
		state = r.consume(op, state)
		for n, queue := range r.rings {
			if last[n] != place {
				continue
			}
			done := state[2*n]
			if r.chain != nil {
				done, r.lagging[n] = r.lagging[n], done
			}
			r.Do(ir.OpIntrinsic, step{action: free, ring: queue}, done)
			r.advance(state, n)
		}
	}
	return state
}

func (r *role) advance(state []*ir.Value, n int) {
	next, wrapped := r.rings[n].next(r.Builder, state[2*n])
	state[2*n], state[2*n+1] = next, r.Arith(ir.OpXor, state[2*n+1], r.Convert(ir.OpZExt, wrapped, ir.I32))
}

// spans returns, by ring, the places of the first and the last op that read the tiles which a block takes from it.
func (r *role) spans(block *ir.Block) (first, last []int) {
	first, last = slices.Repeat([]int{-1}, len(r.rings)), slices.Repeat([]int{-1}, len(r.rings))
	for _, load := range block.Ops {
		n := slices.Index(r.rings, r.places[load].ring)
		if n < 0 || r.producer {
			continue
		}
		from, to := span(block, load)
		if last[n] = max(last[n], to); first[n] < 0 || from < first[n] {
			first[n] = from
		}
	}
	return first, last
}

func (r *role) consume(op *ir.Op, state []*ir.Value) []*ir.Value {
	switch s := r.places[op]; {
	case s.ring != nil:
		s.action = take
		r.m[op.Result()] = r.Value(ir.OpIntrinsic, op.Result().Type, s, state[2*slices.Index(r.rings, s.ring)])
	case r.queues(op):
		return r.nested(op, state)
	case op == r.chain:
		r.m[op.Result()] = r.Value(ir.OpIntrinsic, op.Result().Type, step{action: settle, count: 1}, r.m.Of(op.Args[0]))
	default:
		r.Copy(op, r.m)
	}
	return state
}

func (r *role) produce(op *ir.Op, state []*ir.Value) []*ir.Value {
	isLoad := op.Code == ir.OpLoad || op.Code == ir.OpViewLoad
	switch s := r.places[op]; {
	case s.ring != nil:
		n := slices.Index(r.rings, s.ring)
		if s.action = fetch; s.member == 0 {
			r.Do(ir.OpIntrinsic, step{action: reserve, ring: s.ring}, state[2*n], state[2*n+1])
		}
		r.Do(ir.OpIntrinsic, s, r.Copy(op, r.m)[0], state[2*n])
		if s.member == len(s.ring.members)-1 {
			r.advance(state, n)
		}
	case op.Code == ir.OpFor || op.Code == ir.OpIf:
		return r.nested(op, state)
	case op.Effects() == 0 || isLoad && op.Result().Type.IsScalar() && r.memory.ReadOnly(op):
		r.Copy(op, r.m)
		return state
	}
	for _, v := range op.Results {
		r.m[v] = r.Value(ir.OpIntrinsic, v.Type, step{action: unknown})
	}
	return state
}

// nested copies a loop or an if, and carries the state through it.
func (r *role) nested(op *ir.Op, state []*ir.Value) []*ir.Value {
	n := len(op.Results)
	if op.Code == ir.OpIf {
		arm := func(block *ir.Block) func() []*ir.Value {
			return func() []*ir.Value {
				after := r.block(block, state)
				return slices.Concat(r.m.All(block.Yields), after)
			}
		}
		all := r.If(r.m.Of(op.Args[0]), arm(op.Blocks[0]), arm(op.Blocks[1]))
		r.m.Set(op.Results, all)
		return slices.Clone(all[n:])
	}
	body, args, inner := op.Blocks[0], r.m.All(op.Args), *r
	if inner.chain, inner.lagging = nil, nil; !r.producer && !contains(op, isLoop) {
		inner.chain = r.chainOf(op, r.counts, func(load *ir.Op) (int, bool) {
			if s := r.places[load]; s.ring != nil && slices.Contains(body.Ops, load) {
				return s.ring.members[s.member].Axis, true
			}
			return 0, false
		})
	}
	if inner.chain != nil {
		inner.lagging = slices.Repeat([]*ir.Value{r.Int(ir.Scalar(ir.I32), -1)}, len(r.rings))
	}
	all := r.For(args[0], args[1], args[2], slices.Concat(args[3:], state, inner.lagging), func(i *ir.Value, carried []*ir.Value) []*ir.Value {
		for place, v := range append([]*ir.Value{i}, carried[:n]...) {
			r.m[body.Params[place]], v.Hint = v, body.Params[place].Hint
		}
		inner.lagging = slices.Clone(carried[n+len(state):])
		after := inner.block(body, carried[n:][:len(state)])
		return slices.Concat(r.m.All(body.Yields), after, inner.lagging)
	})
	r.m.Set(op.Results, all)
	if inner.chain != nil {
		place := slices.Index(body.Yields, inner.chain.Result())
		r.m[op.Results[place]] = r.Value(ir.OpIntrinsic, all[place].Type, step{action: settle}, all[place])
		for ring, slot := range all[n+len(state):] {
			r.Do(ir.OpIntrinsic, step{action: free, ring: r.rings[ring]}, slot)
		}
	}
	return slices.Clone(all[n:][:len(state)])
}
