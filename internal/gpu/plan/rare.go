package plan

import (
	"github.com/tilego/tilego/internal/ir"
)

// RarelyRuns is the reason why no fast way is spent on one of [RareOps].
const RarelyRuns Reason = "this copy of it runs only where an index that wraps starts below zero"

// RareArm returns the second body that a kernel has for launches which are valid but make no sense, or nil.
func RareArm(body *ir.Block) *ir.Block {
	for op := range body.All() {
		if op.Code == ir.OpIf && op.Has(ir.Likely) {
			return op.Blocks[1]
		}
	}
	return nil
}

// RareOps returns the ops of the [RareArm] of f.
func RareOps(f *ir.Func) map[*ir.Op]bool {
	ops := map[*ir.Op]bool{}
	if arm := RareArm(f.Body); arm != nil {
		for op := range arm.All() {
			ops[op] = true
		}
	}
	return ops
}
