package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/ir"
)

// Shared says how the panels of a pack outlive their program. A worker runs neighbouring programs, which often multiply by
// the same right operands in the same order. So the n-th pack of a sum goes to the n-th slot, under a tag, and a later program
// that finds its own tag there packs nothing. Each worker has its own slots, since it wants them in its own cache.
type Shared struct {
	Keys   []*ir.Value // the tag: those scalars that the operand depends on, and that change during a launch
	Sum    *ir.Op      // the loop whose start goes back to the first slot, if there is more than one
	Count  int         // of slots; the last also takes the packs for which there are too few
	Slots  Span
	Tags   Span // a cache line for each slot
	Cursor Span // an i64 that counts the packs since the start of Sum
	State  Span // two i16, which start a launch as zeros: the slots in use, and the sums in a row whose first tag was not there
}

// SlotBytes returns the size of a slot.
func (s *Shared) SlotBytes() int { return s.Slots.Bytes() / s.Count }

const (
	maxKeys       = CacheLine / 8
	maxSlots      = 256
	stateBytes    = 4
	maxShared     = CacheLine / stateBytes // only the first line of scratch memory is cleared
	minSharedSize = 1 << 10                // less is as soon packed as looked up
)

// chooseSharing finds the packs whose operands are read from memory that the launch does not write, and gives them slots.
// Those of one block take at most half of the second cache.
func chooseSharing(p *Plan, scratch *arena) {
	var memory *analysis.Aliases
	states := 0
	var visit func(b *Block, sum *ir.Op)
	visit = func(b *Block, sum *ir.Op) {
		var packs []*Step
		perIteration := 0
		for _, s := range b.Steps {
			for _, inner := range s.Blocks {
				visit(inner, sumAround(s, sum))
			}
			if s.Kind != Pack || states == maxShared {
				continue
			}
			if memory == nil {
				memory = analysis.Memory(p.Func)
			}
			if keys, ok := keysOf(s, memory, p.Func); ok {
				s.Shared = &Shared{Keys: keys, Count: 1, State: Span{states * stateBytes, (states + 1) * stateBytes}}
				packs, states, perIteration = append(packs, s), states+1, perIteration+packedBytes(s.Ops[0])
			}
		}
		for _, s := range packs {
			shared := s.Shared
			p.Shared = append(p.Shared, shared)
			if count := min(p.ISA.Caches.Second/2/perIteration, maxSlots); sum != nil && count > 1 {
				shared.Sum, shared.Count, shared.Cursor = sum, count, scratch.take(8)
			}
			shared.Tags, shared.Slots = scratch.take(shared.Count*CacheLine), scratch.take(shared.Count*packedBytes(s.Ops[0]))
		}
	}
	visit(p.Body, nil)
}

// sumAround returns the outermost loop that carries tiles around the blocks of a step, given that around the step.
func sumAround(s *Step, outer *ir.Op) *ir.Op {
	op := s.Ops[0]
	if outer == nil && op.IsLoop() && slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return !affine.IsSingle(v) }) {
		return op
	}
	return outer
}

func packedBytes(op *ir.Op) int {
	pack := op.Attr.(matmul.Pack)
	return RoundUp(pack.Batch*pack.MatrixBytes(), CacheLine)
}

// keysOf returns the scalars that decide what a pack gives within one launch, if nothing else does and it is worth keeping.
func keysOf(s *Step, memory *analysis.Aliases, f *ir.Func) (keys []*ir.Value, ok bool) {
	if s.Ops[0].Attr.(matmul.Pack).InPlace() || packedBytes(s.Ops[0]) < minSharedSize ||
		slices.ContainsFunc(s.work.accesses, func(load *ir.Op) bool { return !memory.ReadOnly(load) }) {
		return nil, false
	}
	fixed := map[*ir.Value]bool{}
	for _, param := range f.Body.Params {
		fixed[param] = true
	}
	for _, r := range s.reads {
		if !affine.IsSingle(r.v) {
			return nil, false
		}
		if !isFixed(r.v, fixed) && !slices.Contains(keys, r.v) {
			keys = append(keys, r.v)
		}
	}
	return keys, len(keys) <= maxKeys
}

// isFixed reports whether v is sure to be the same throughout a launch. known starts with the parameters.
func isFixed(v *ir.Value, known map[*ir.Value]bool) bool {
	fixed, seen := known[v]
	if seen || v.Def == nil {
		return fixed
	}
	fixed = v.Is(ir.OpConst) || v.Is(ir.OpNumPrograms) ||
		v.Def.Code.IsElementwise() && !slices.ContainsFunc(v.Def.Args, func(arg *ir.Value) bool { return !isFixed(arg, known) })
	known[v] = fixed
	return fixed
}
