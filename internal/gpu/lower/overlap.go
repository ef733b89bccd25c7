package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// overlap lets a kernel start before the stream's previous one has ended (programmatic dependent launch). Its threads set up
// shared memory, and then wait for that kernel. None ends without waiting, so the next waits for both.
//
// No load stays read-only, since the assembler could move such a load above the wait.
// Loads from settled arguments need no wait, so those that come first are on their way while the previous kernel ends.
// Only such a kernel lets the next one start before its own end, since programs that merely wait crowd onto the idle cores.
// One that leads does so even before it waits.
func overlap(f *ir.Func, settled uint64, lead bool) {
	for op := range f.All() {
		if in, ok := op.Attr.(thread.Intrinsic); ok && in.Code == thread.Load {
			in.Flags &^= thread.ReadOnly
			op.Attr = in
		}
	}
	body, b := f.Body, thread.NewBuilder(f)
	first := slices.IndexFunc(body.Ops, func(op *ir.Op) bool { return mustWait(op) && !loadsFrom(op, f, settled) || op.Contains(mustWait) })
	if first < 0 {
		first = len(body.Ops)
	}
	b.Block = &ir.Block{}
	if lead {
		b.LaunchNext()
	}
	b.LaunchWait()
	if settled != 0 && !lead {
		b.LaunchNext()
	}
	body.Ops = slices.Insert(body.Ops, first, b.Block.Ops...)
}

// mustWait reports whether op may reach global memory, or ends its thread.
func mustWait(op *ir.Op) bool {
	switch thread.CodeOf(op) {
	case thread.TensorLoad, thread.TensorMulticast, thread.TensorStore:
		return true
	}
	hasPointer := slices.ContainsFunc(op.Args, func(v *ir.Value) bool { return v.Type.Elem == ir.Ptr })
	return op.Code == ir.OpAsm || op.Code == ir.OpExit || op.Code == ir.OpIntrinsic && hasPointer
}

// loadsFrom reports whether op is a load from one of a set of f's pointer parameters, which has a bit for each.
func loadsFrom(op *ir.Op, f *ir.Func, set uint64) bool {
	if set == 0 || thread.CodeOf(op) != thread.Load {
		return false
	}
	base := op.Args[0]
	for base.Is(ir.OpAddPtr) {
		base = base.Def.Args[0]
	}
	pointers := slices.DeleteFunc(slices.Clone(f.Body.Params), func(v *ir.Value) bool { return v.Type.Elem != ir.Ptr })
	i := slices.Index(pointers, base)
	return i >= 0 && set>>i&1 != 0
}
