// Package spill estimates whether a kernel in thread IR needs more registers than a thread has. With 128 threads, a loop
// that carries a 128×256 accumulator of f32 holds 256 registers in each, and so spills where the limit is 255.
//
// The driver's assembler allocates registers, and reorders code to need fewer, so the count is a lower bound: it has only
// the values that cannot be computed again, at the ops that nothing is moved across. A kernel just under it may still spill.
package spill

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Notes returns a note for the line with the most live registers, if a thread cannot have so many.
func Notes(k *thread.Kernel, t *target.Target) []diag.Note {
	need, at := Need(k)
	budget := registerBudget(k, t)
	if need <= budget {
		return nil
	}
	remedy := "smaller tiles"
	if need*k.Warps*t.WarpSize < t.RegistersPerCore {
		remedy += " or more warps"
	}
	text := fmt.Sprintf("registers will spill to memory, since each thread needs at least %d here and has %d: use %s", need, budget, remedy)
	return []diag.Note{{Pos: at, Text: text}}
}

// Need returns how many registers a thread needs at least, and where.
func Need(k *thread.Kernel) (registers int, at diag.Pos) {
	p := pressure{held: heldValues(k.Func)}
	p.visit(k.Func.Body, liveSet{})
	return p.peak / 4, p.at
}

// registerBudget returns how many registers each thread that computes can have.
func registerBudget(k *thread.Kernel, t *target.Target) int {
	budget := cmp.Or(k.MaxRegisters, t.RegisterLimit(k.Warps))
	for op := range k.Func.All() {
		if thread.CodeOf(op) == thread.GrowRegisters {
			budget = max(budget, op.Attr.(thread.Intrinsic).Count)
		}
	}
	return budget
}

// heldValues returns the values that must stay in registers. An assembler can compute the others where it needs them, from
// constants, parameters, counters and the thread's number, and it keeps truth values apart.
func heldValues(f *ir.Func) map[*ir.Value]bool {
	held := map[*ir.Value]bool{}
	for op := range f.All() {
		opaque := len(op.Blocks) > 0 || op.Code == ir.OpIntrinsic && thread.CodeOf(op) != thread.ThreadID
		if !opaque && !slices.ContainsFunc(op.Args, func(v *ir.Value) bool { return held[v] }) {
			continue
		}
		values := op.Results
		for _, block := range op.Blocks {
			values = slices.Concat(values, block.Params)
		}
		for _, v := range values {
			held[v] = v.Type.Elem != ir.I1 && (op.Code != ir.OpFor || v != op.Counter())
		}
	}
	return held
}

// pinsOrder reports whether an assembler leaves the code before op ahead of it, and the code after op behind.
func pinsOrder(op *ir.Op) bool {
	meetings := []thread.Code{thread.BarrierSync, thread.ShuffleXor, thread.GroupMMA, thread.GroupWait}
	return op.IsLoop() || op.Code == ir.OpBarrier || slices.Contains(meetings, thread.CodeOf(op))
}

// pressure finds where the held values that are live take the most bytes.
type pressure struct {
	held map[*ir.Value]bool
	peak int
	at   diag.Pos
}

// liveSet has the values that are still to be used.
type liveSet map[*ir.Value]bool

func (live liveSet) add(values []*ir.Value) {
	for _, v := range values {
		live[v] = true
	}
}

// visit goes backwards through a block, given what is live after it.
func (p *pressure) visit(b *ir.Block, live liveSet) {
	live.add(b.Yields)
	for _, op := range slices.Backward(b.Ops) {
		for _, v := range op.Results {
			delete(live, v)
		}
		for _, inner := range op.Blocks {
			after := maps.Clone(live)
			if op.IsLoop() { // the next iteration uses them again
				after.add(inner.FreeValues())
			}
			p.visit(inner, after)
		}
		live.add(op.Inputs())
		if pinsOrder(op) {
			p.measure(live, op.Pos)
		}
	}
}

func (p *pressure) measure(live liveSet, at diag.Pos) {
	bytes := 0
	for v := range live {
		if p.held[v] {
			bytes += v.Type.Elem.Bytes()
		}
	}
	if bytes > p.peak {
		p.peak, p.at = bytes, at
	}
}
