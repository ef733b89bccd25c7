package lower

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// team splits a kernel in two. One extra thread, the producer, goes through the same loops as the others but only starts
// bulk copies into rings, as far ahead as they have room: into the next loop, or the next tile of a persistent kernel.
// The consumers do all the rest, and since they meet only at the rings, their warp groups drift apart and hide each
// other's waits.
type team struct {
	device
	f      *ir.Func
	facts  *analysis.Facts
	memory *analysis.Aliases
	feeds  map[*ir.Op]*ir.Op
	rings  []*ring
	places map[*ir.Op]step // by load: its ring and member
	counts []int
}

// split returns the function that does both jobs, and its rings, or nil if the kernel does not lend itself to that.
func (d device) split(f *ir.Func, stages, room int) (*ir.Func, []*ring) {
	if !d.target.BulkCopy || stages == 1 || 2*d.threads() > d.target.MaxThreads {
		return nil, nil
	}
	f = f.Clone()
	nestGuards(f.Body)
	d.rotate(f)
	d.settleLate(f, f.Body)
	t := &team{device: d, places: map[*ir.Op]step{}, counts: f.UseCounts()}
	t.f, t.feeds, t.facts, t.memory = f, feeders(f), analysis.Analyze(f), analysis.Memory(f)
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

// nestGuards turns each if that ends the program into one whose other branch has the rest of the block, which is the
// last to run. The producer can then take the same way as the consumers.
func nestGuards(block *ir.Block) {
	exits := func(arm *ir.Block) bool { return len(arm.Ops) > 0 && arm.Ops[len(arm.Ops)-1].Code == ir.OpExit }
	for place, op := range block.Ops {
		side := slices.IndexFunc(op.Blocks, exits)
		if op.Code != ir.OpIf || len(op.Results) > 0 || side < 0 {
			continue
		}
		leaves, stays := op.Blocks[side], op.Blocks[1-side]
		leaves.Ops, stays.Ops = leaves.Ops[:len(leaves.Ops)-1], slices.Concat(stays.Ops, block.Ops[place+1:])
		block.Ops = block.Ops[:place+1]
		nestGuards(leaves)
		nestGuards(stays)
		return
	}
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
		m := r.add(load, t.patternOf(load, t.facts).axis)
		r.members[m].multicast = t.sharedByAll(load, r.members[m])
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

// size gives the rings of loops as many slots as there is room for, beside what a store may need.
func (t *team) size(stages, room int) bool {
	for _, r := range t.rings {
		room -= r.bytes()
	}
	half := room - t.target.SharedBytes + t.target.SharedPerCore/2
	if stages == 0 && t.machine.Warps <= layout.Log(groupWarps) && t.isModest(t.f) && half >= maxScratch/2 {
		room = half // a second program on the core hides the start and the end of the first
	}
	for slots := 2; slots < cmp.Or(stages, teamStages); slots++ {
		for _, r := range t.rings {
			if r.slots == slots && r.slotBytes <= room-maxScratch/2 {
				r.slots, room = slots+1, room-r.slotBytes
			}
		}
	}
	return room >= 0
}
