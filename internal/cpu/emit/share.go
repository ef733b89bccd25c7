package emit

import (
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// panels is what is known of a shared pack's result as the kernel runs.
type panels struct {
	start *ir.Value
	found *ir.Value // an earlier program had left them, and is likely to have left the next too
	next  *ir.Value // where the next pack will look
}

// maxMisses is how many sums in a row may find nothing before only the first slot and one more are used. Filling all of
// them for nobody would push other tiles out of the cache.
const maxMisses = 2

// rewind sends the shared packs within a loop that is about to start back to their first slots.
func rewind(e *evaluator, loop *ir.Op) {
	for _, shared := range e.plan.Shared {
		if shared.Sum == loop {
			e.Store(e.scratch.start(shared.Cursor), e.long(0), nil)
		}
	}
}

// findOrPack emits a pack that is shared, as [plan.Shared] describes. fill packs to an address.
func findOrPack(e *evaluator, s *plan.Shared, fill func(to *ir.Value)) panels {
	i64, state := ir.Scalar(ir.I64), e.scratch.start(s.State)
	read := func(at vec.Address) *ir.Value {
		return e.Convert(ir.OpZExt, e.Load(ir.Scalar(ir.I16), at, nil), ir.I64)
	}
	write := func(at vec.Address, n *ir.Value) { e.Store(at, e.Convert(ir.OpNarrow, n, ir.I16), nil) }
	used, misses, slot := read(state), read(state.Plus(2)), e.long(0)
	if s.Sum != nil {
		cursor := e.Load(i64, e.scratch.start(s.Cursor), nil)
		e.Store(e.scratch.start(s.Cursor), e.with(ir.OpAdd, cursor, 1), nil)
		slot = e.Arith(ir.OpUMin, cursor, e.Select(e.Cmp(ir.ULt, misses, e.long(maxMisses)), e.long(s.Count-1), e.long(1)))
	}
	tag, found := e.offset(e.scratch.start(s.Tags), coord{v: slot}, plan.CacheLine), e.Cmp(ir.ULt, slot, used)
	for i, key := range s.Keys {
		bits := e.scalars[key.ID]
		if kind := bits.Type.Elem; kind.IsFloat() {
			bits = e.Convert(ir.OpBitcast, bits, ir.IntKind(kind.Bits()))
		}
		bits = e.Convert(ir.OpZExt, bits, ir.I64)
		found = e.Arith(ir.OpAnd, found, e.Cmp(ir.Eq, e.Load(i64, tag.Plus(8*i), nil), bits))
		e.Store(tag.Plus(8*i), bits, nil)
	}
	write(state, e.Arith(ir.OpUMax, used, e.with(ir.OpAdd, slot, 1)))
	if s.Sum != nil {
		after := e.Select(found, e.long(0), e.with(ir.OpUMin, e.with(ir.OpAdd, misses, 1), maxMisses))
		write(state.Plus(2), e.Select(e.Cmp(ir.Eq, slot, e.long(0)), after, misses))
	}
	addressOf := func(slot *ir.Value) *ir.Value {
		at := e.offset(e.scratch.start(s.Slots), coord{v: slot}, s.SlotBytes())
		return e.number(coord{at.Base, at.Disp})
	}
	start, following := addressOf(slot), e.with(ir.OpAdd, slot, 1)
	e.branch(found, func() {}, func() { fill(start) })
	// The last slot seldom has what is wanted, since it takes all the packs that have no slot of their own.
	more := e.Arith(ir.OpAnd, found, e.Cmp(ir.ULt, following, e.long(max(s.Count-1, 2))))
	return panels{start, more, addressOf(e.Select(e.Cmp(ir.ULt, following, used), following, e.long(0)))}
}
