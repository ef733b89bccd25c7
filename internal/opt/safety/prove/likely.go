package prove

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// A front end marks a condition as likely if it guards code for a corner of the language, such as a loop whose counter
// wraps. A launch that proves it is spared that code, and its other proofs see through it.

// TakeForGranted notes which values are just other values once a likely condition holds.
func (k *Kernel) TakeForGranted(cond *ir.Value) {
	for _, op := range k.branches[cond] {
		switch op.Code {
		case ir.OpSelect:
			k.same[op.Result()] = op.Args[1]
		case ir.OpIf:
			k.same.Set(op.Results, op.Blocks[0].Yields)
		case ir.OpWhile:
			k.same.Set(op.Blocks[0].Params, op.Args)
			k.same.Set(op.Results, op.Blocks[0].Yields[1:])
		}
	}
}

// findBranches lists the selects and ifs on each likely condition, and the whiles that go round only if it fails.
func (k *Kernel) findBranches() {
	k.branches = map[*ir.Value][]*ir.Op{}
	note := func(cond *ir.Value, op *ir.Op) {
		if cond.Def != nil && cond.Def.Has(ir.Likely) {
			k.branches[cond] = append(k.branches[cond], op)
		}
	}
	for op := range k.f.All() {
		switch op.Code {
		case ir.OpSelect, ir.OpIf:
			note(op.Args[0], op)
		case ir.OpWhile:
			cond := op.Blocks[0].Yields[0]
			for cond.Is(ir.OpAnd) {
				cond = cond.Def.Args[0]
			}
			if cond.Is(ir.OpXor) && cond.Def.Args[1].IsTrue() {
				note(cond.Def.Args[0], op)
			}
		}
	}
}

// IsCorner reports whether op is a while that goes round only if a likely condition fails.
func (k *Kernel) IsCorner(op *ir.Op) bool {
	for _, branches := range k.branches {
		if slices.ContainsFunc(branches, func(b *ir.Op) bool { return b == op || b.Code == ir.OpIf && slices.Contains(b.Blocks[1].Ops, op) }) {
			return true
		}
	}
	return false
}

// ForgetGranted undoes every TakeForGranted.
func (k *Kernel) ForgetGranted() { clear(k.same) }

// IsGranted reports whether v is just another value, given the likely conditions that have been taken for granted.
func (k *Kernel) IsGranted(v *ir.Value) bool { return k.same[v] != nil }
