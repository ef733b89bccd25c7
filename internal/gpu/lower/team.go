package lower

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// team splits a kernel in two. One extra thread, the producer, goes through the same loops as the others but only starts
// bulk copies into rings, as far ahead as they have room: into the next loop, or the next tile of a persistent kernel.
// The consumers do all the rest, and since they meet only at the rings, their warp groups drift apart and hide each
// other's waits.
type team struct {
	device
	f      *ir.Func
	facts  *opt.Facts
	memory *opt.Aliases
	feeds  map[*ir.Op]*ir.Op
	rings  []*ring
	places map[*ir.Op]step // by load: its ring and member
	counts []int
}

// split returns the function that does both jobs, and its rings, or nil if the kernel does not lend itself to that.
func (d device) split(f *ir.Func, stages, room int) (*ir.Func, []*ring) {
	if !d.target.BulkCopy || stages < 2 || 2*d.threads() > d.target.MaxThreads {
		return nil, nil
	}
	f = f.Clone()
	d.rotate(f)
	d.settleLate(f, f.Body)
	t := &team{device: d, places: map[*ir.Op]step{}, counts: f.UseCounts()}
	t.f, t.feeds, t.facts, t.memory = f, feeders(f), opt.Analyze(f), opt.Memory(f)
	if !t.assign(f.Body, nil, false) || !slices.ContainsFunc(t.rings, func(r *ring) bool { return r.slots > 1 }) || !t.size(stages, room) {
		return nil, nil
	}
	both := ir.NewFunc(f.Name)
	b, params := ir.NewBuilder(both), ir.Mapping{}
	for _, param := range f.Body.Params {
		params[param] = both.AddParam(param.Name, param.Type)
		params[param].Hint = param.Hint
	}
	play := func(r role) func() []*ir.Value {
		return func() []*ir.Value {
			r.team, r.Builder, r.m = t, b, ir.Mapping{}
			r.m.Set(f.Body.Params, params.All(f.Body.Params))
			r.block(f.Body, slices.Repeat([]*ir.Value{b.Int(ir.Scalar(ir.I32), 0)}, 2*len(t.rings)))
			return nil
		}
	}
	for _, r := range t.rings {
		b.Do(ir.OpIntrinsic, step{action: open, ring: r})
	}
	b.If(b.Value(ir.OpIntrinsic, ir.Scalar(ir.I1), step{action: consumes}), play(role{}), func() []*ir.Value {
		return b.If(b.Value(ir.OpIntrinsic, ir.Scalar(ir.I1), step{action: produces}), play(role{producer: true}), nil)
	})
	for _, r := range t.rings {
		b.Do(ir.OpIntrinsic, step{action: shut, ring: r})
	}
	d.clean(both)
	fork := both.Body.Ops[slices.IndexFunc(both.Body.Ops, func(op *ir.Op) bool { return op.Code == ir.OpIf })]
	for op := range fork.Blocks[1].All() {
		makesTile := slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type.IsTile() })
		if makesTile && op.Code != ir.OpViewLoad || stepOf(op).action == unknown {
			return nil, nil
		}
	}
	return both, t.rings
}

// assign gives a ring to the loads of each dot in a block, and to those inside it. Loads of the same shapes share a ring
// unless it is busy. It fails if a load in a loop would be left out, since threads could fetch that ahead.
func (t *team) assign(block *ir.Block, busy []*ring, inLoop bool) bool {
	groups, ok := t.groupsOf(block, inLoop)
	own, spans := make([]*ring, len(groups)), make([][2]int, len(groups))
	for n, group := range groups {
		spans[n] = [2]int{slices.Index(block.Ops, group[0]), 0}
		for _, load := range group {
			_, last := span(block, load)
			spans[n][1] = max(spans[n][1], last)
		}
	}
	for place, op := range block.Ops {
		taken := slices.Clip(busy)
		for n, group := range groups {
			if spans[n][0] == place {
				own[n] = t.ringFor(group, slices.Concat(busy, own), inLoop)
			}
			if spans[n][0] <= place && place <= spans[n][1] {
				taken = append(taken, own[n])
			}
		}
		ok = ok && op.Code != ir.OpExit && (op.Code != ir.OpWhile || !contains(op, func(op *ir.Op) bool { return t.feeds[op] != nil }))
		for _, inner := range op.Blocks {
			ok = ok && t.assign(inner, taken, inLoop || isLoop(op) && !contains(op, isLoop))
		}
	}
	return ok
}

// groupsOf sorts the loads of a block that can be bulk copies by the dot that they feed.
func (t *team) groupsOf(block *ir.Block, inLoop bool) (groups [][]*ir.Op, ok bool) {
	for _, op := range block.Ops {
		if t.feeds[op] == nil {
			continue
		}
		_, ok := t.mapOf(t.f, op, t.facts)
		if !ok || !t.memory.ReadOnly(op) || !fillsWithZeros(op) || slices.ContainsFunc(block.Yields, derivedFrom(op)) {
			if inLoop {
				return nil, false
			}
		} else if n := slices.IndexFunc(groups, func(group []*ir.Op) bool { return t.groupKey(group[0]) == t.groupKey(op) }); n >= 0 {
			groups[n] = append(groups[n], op)
		} else {
			groups = append(groups, []*ir.Op{op})
		}
	}
	return groups, true
}

// groupKey keeps apart a tile that one dot reads and one that is read again.
func (t *team) groupKey(load *ir.Op) *ir.Op {
	if t.counts[load.Result().ID] > 1 {
		return load
	}
	return t.feeds[load]
}

func (t *team) ringFor(loads []*ir.Op, busy []*ring, inLoop bool) *ring {
	r := &ring{bulk: true, slots: 1}
	for _, load := range loads {
		r.add(load, t.patternOf(load, t.facts).axis)
	}
	alike := func(old *ring) bool { return !slices.Contains(busy, old) && reflect.DeepEqual(old.members, r.members) }
	if n := slices.IndexFunc(t.rings, alike); n >= 0 {
		r = t.rings[n]
	} else {
		t.rings = append(t.rings, r)
	}
	if inLoop {
		r.slots = 2
	}
	for member, load := range loads {
		t.places[load] = step{ring: r, member: member}
	}
	return r
}

// span returns the places of the first and the last op of a block that read a load's tile.
func span(block *ir.Block, load *ir.Op) (first, last int) {
	first, derived := len(block.Ops), derivedFrom(load)
	for place, op := range block.Ops {
		waits := stepOf(op).action == settle && op.Args[0].Is(ir.OpDot) && uses(op.Args[0].Def, derived)
		if waits || uses(op, derived) && (len(op.Results) != 1 || !derived(op.Result())) {
			first, last = min(first, place), place
		}
	}
	return first, last
}

// derivedFrom returns whether a value is a load's tile, or is read from it only when wanted.
func derivedFrom(load *ir.Op) (derived func(*ir.Value) bool) {
	derived = func(v *ir.Value) bool {
		return v.Def == load || v.Def != nil && v.Type.IsTile() && sourceBits(v.Def) != nil && slices.ContainsFunc(v.Def.Args, derived)
	}
	return derived
}

// size gives the rings of loops as many slots as there is room for.
func (t *team) size(stages, room int) bool {
	for _, r := range t.rings {
		room -= r.bytes()
	}
	for slots := 2; slots < stages; slots++ {
		for _, r := range t.rings {
			if r.slots == slots && r.slotBytes <= room {
				r.slots, room = slots+1, room-r.slotBytes
			}
		}
	}
	return room >= 0
}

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
			if first[n] == place {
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

// Registers that a producer keeps when it trades, and the accumulators that a consumer can have without trading.
const (
	producerRegisters = 40
	modestRegisters   = 64
	groupWarps        = 4
)

// hire adds the producer's warp to the kernel. Where the consumers need most of a core's registers it comes with a whole
// warp group, which hands its own over.
func (l *lowering) hire(f *ir.Func) {
	l.helpers = 1
	widest := 0
	for op := range f.All() {
		if op.Code == ir.OpDot {
			widest = max(widest, bytesOf(op.Result())/4/l.threads())
		}
	}
	if l.target.MoveRegisters && l.kernel.Warps > groupWarps && (widest >= modestRegisters || l.kernel.Warps > 2*groupWarps) {
		l.helpers = groupWarps
		l.kernel.MaxRegisters = l.target.RegistersPerCore / ((l.kernel.Warps + l.helpers) * l.target.WarpSize) &^ 7
	}
	l.kernel.Warps += l.helpers
}

func (l *lowering) mbarrier(r *ring, slot *ir.Value, empty bool) *ir.Value {
	first := l.mbarriers[r]
	if empty {
		first = l.plus(first, r.slots*mbarrierBytes)
	}
	return l.Arith(ir.OpAdd, first, l.with(ir.OpMul, l.scalar(slot), mbarrierBytes))
}

// meet makes the mbarriers of the rings, before the threads part.
func (l *lowering) meet(rings []*ring) {
	slots := 0
	for _, r := range rings {
		slots += r.slots
	}
	b := l.claim(2*slots*mbarrierBytes, mbarrierBytes)
	l.lasting, slots = append(l.lasting, b), 0
	for _, r := range rings {
		l.mbarriers[r] = l.plus(b.addr, 2*slots*mbarrierBytes)
		slots += r.slots
	}
	l.when(l.compare(ir.Eq, l.tid, 0), func() {
		for _, r := range rings {
			for slot := range r.slots {
				l.MbarrierInit(l.plus(l.mbarriers[r], slot*mbarrierBytes), nil, 1)
				l.MbarrierInit(l.plus(l.mbarriers[r], (r.slots+slot)*mbarrierBytes), nil, 1<<l.machine.Warps)
			}
		}
		l.FenceMbarrierInit()
	})
	l.Barrier()
}

func (l *lowering) teamStep(op *ir.Op, s step) {
	switch s.action {
	case consumes:
		l.setScalar(op.Result(), l.compare(ir.Lt, l.uniformThread(), l.threads()))
		l.fork = op.Result()
	case produces:
		l.setScalar(op.Result(), l.both(l.compare(ir.Eq, l.uniformThread(), l.threads()), l.Elect()))
	case reserve:
		bytes := 0
		for _, m := range s.ring.members {
			bytes += sizeOf(m.of) << layout.Shape(m.of.Shape.Dims()).Bits()
		}
		l.MbarrierWait(l.mbarrier(s.ring, op.Args[0], true), l.with(ir.OpXor, l.scalar(op.Args[1]), 1))
		l.MbarrierExpect(l.mbarrier(s.ring, op.Args[0], false), nil, l.I32(bytes))
	case await:
		l.MbarrierWait(l.mbarrier(s.ring, op.Args[0], false), l.scalar(op.Args[1]))
	case free:
		on := l.threadIs(l.target.WarpSize-1, 0)
		if l.facts.Of(op.Args[0]).Min < 0 {
			on = l.both(on, l.compare(ir.Ge, l.scalar(op.Args[0]), 0))
		}
		l.SyncWarp()
		l.MbarrierArrive(l.mbarrier(s.ring, op.Args[0], true), on)
	default:
		panic(fmt.Sprintf("no lowering for step %d", s.action))
	}
}

// trade moves registers from the producer's warp group to the consumers, at the start of one side's work.
func (l *lowering) trade(consumer bool) {
	switch spare := (l.kernel.MaxRegisters - producerRegisters) * l.helpers; {
	case l.kernel.MaxRegisters == 0:
	case consumer:
		l.GrowRegisters((l.kernel.MaxRegisters + spare>>l.machine.Warps) &^ 7)
	default:
		l.ShrinkRegisters(producerRegisters)
	}
}
