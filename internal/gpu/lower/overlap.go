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
func overlap(k *thread.Kernel, settled uint64, lead bool) {
	f := k.Func
	for op := range f.All() {
		if in, ok := op.Attr.(thread.Intrinsic); ok && in.Code == thread.Load {
			in.Flags &^= thread.ReadOnly
			op.Attr = in
		}
	}
	w := &waits{Builder: thread.NewBuilder(f), k: k, settled: settled, lead: lead}
	if !w.place(f.Body) {
		w.insert(f.Body, len(f.Body.Ops))
	}
	if lead {
		w.Block = &ir.Block{}
		w.LaunchNext()
		f.Body.Ops = slices.Insert(f.Body.Ops, 0, w.Block.Ops...)
	}
}

// waits puts the waits in a kernel.
type waits struct {
	*thread.Builder
	k       *thread.Kernel
	settled uint64
	lead    bool
}

func (w *waits) needed(op *ir.Op) bool { return mustWait(op) && !w.isSettled(op) }

// place puts a wait before the first op on each way through a block that needs one, and reports whether all ways pass one.
// Only a kernel that leads or has settled arguments waits within its loops and branches, since it has work to do before that.
func (w *waits) place(block *ir.Block) bool {
	for i, op := range block.Ops {
		nested := op.Contains(w.needed)
		switch {
		case w.needed(op), nested && !w.lead && w.settled == 0:
			w.insert(block, i)
			return true
		case nested:
			for _, inner := range op.Blocks {
				w.place(inner)
			}
		}
	}
	return false
}

// insert waits before op i of a block, and moves above the wait what it can of the work for the next accesses.
func (w *waits) insert(block *ir.Block, i int) {
	w.Block = &ir.Block{}
	w.LaunchWait()
	if w.settled != 0 && !w.lead {
		w.LaunchNext()
	}
	rest := slices.Clone(block.Ops[i:])
	early, late, waited := block.Ops[:i], w.Block.Ops, map[*ir.Value]bool{}
	count := w.preparing(rest)
	for _, op := range rest[:count] {
		movable := op.Effects() == 0 || thread.CodeOf(op) == thread.Load && w.isSettled(op)
		if movable && !slices.ContainsFunc(op.Args, func(v *ir.Value) bool { return waited[v] }) {
			early = append(early, op)
			continue
		}
		late = append(late, op)
		for _, v := range op.Results {
			waited[v] = true
		}
	}
	block.Ops = slices.Concat(early, late, rest[count:])
}

// preparing returns how many ops lead up to the last load, or in a kernel that leads to the last access, before any control flow.
func (w *waits) preparing(ops []*ir.Op) (count int) {
	for i, op := range ops {
		if len(op.Blocks) > 0 {
			break
		}
		if w.lead && mustWait(op) || w.settled != 0 && thread.CodeOf(op) == thread.Load {
			count = i + 1
		}
	}
	return count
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

// isSettled reports whether op is a load from a settled argument.
func (w *waits) isSettled(op *ir.Op) bool {
	var base *ir.Value
	params := w.k.Func.Body.Params
	switch thread.CodeOf(op) {
	case thread.Load:
		base = op.Args[0]
	case thread.TensorLoad:
		base = params[w.k.TensorMaps[op.Attr.(thread.Intrinsic).Map].Base]
	default:
		return false
	}
	for base.Is(ir.OpAddPtr) {
		base = base.Def.Args[0]
	}
	pointers := slices.DeleteFunc(slices.Clone(params), func(v *ir.Value) bool { return v.Type.Elem != ir.Ptr })
	i := slices.Index(pointers, base)
	return i >= 0 && w.settled>>i&1 != 0
}
