package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// WeakenOrders takes from atomics the orders that have nothing to order. Triton's acquire and release unless told not to,
// and each costs a fence that waits for a round trip to the L2 cache.
//
// An atomic need not release if the program cannot have touched, before it, memory that the launch writes. And none need
// acquire in a kernel that never reads such memory, for then no program can learn, or tell, that it came after another.
// So the sum at the end of a split-K product has no fence, and one in a loop has one.
func WeakenOrders(f *ir.Func) {
	ordered := func(op *ir.Op) bool { return op.Code == ir.OpAtomic && op.Attr.(ir.Atomic).Order != ir.Relaxed }
	ops := slices.Collect(f.All())
	if !slices.ContainsFunc(ops, ordered) {
		return
	}
	memory, uses := analysis.Memory(f), f.UseCounts()
	touches := func(op *ir.Op) bool { return memory.Touched(op) != 0 && (!op.IsLoad() || !memory.ReadOnly(op)) }
	reads := func(op *ir.Op) bool {
		blind := op.Code == ir.OpStore || op.Code == ir.OpViewStore || analysis.Commute(op, op, uses)
		return touches(op) && !blind
	}
	listens, touched := slices.ContainsFunc(ops, reads), false
	var visit func(block *ir.Block)
	visit = func(block *ir.Block) {
		for _, op := range block.Ops {
			if ordered(op) {
				how := op.Attr.(ir.Atomic)
				if !touched {
					how.Order &^= ir.Release
				}
				if !listens {
					how.Order &^= ir.Acquire
				}
				op.Attr = how
			}
			touched = touched || touches(op) || op.IsLoop() && op.Contains(touches)
			for _, inner := range op.Blocks {
				visit(inner)
			}
		}
	}
	visit(f.Body)
}
