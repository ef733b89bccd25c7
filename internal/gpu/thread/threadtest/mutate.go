package threadtest

import (
	"iter"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Mutants visits a copy of k for each op that drop picks, without that op, and with the op for its position.
// Running them shows whether the simulator would notice if a lowering forgot one. Suitable picks are [IsBarrier] and [IsWait].
func Mutants(k *thread.Kernel, drop func(*ir.Op) bool) iter.Seq2[*thread.Kernel, *ir.Op] {
	return func(visit func(*thread.Kernel, *ir.Op) bool) {
		for n := 0; ; n++ {
			mutant, seen := *k, 0
			mutant.Func = k.Func.Clone()
			var dropped *ir.Op
			ir.Rewrite(mutant.Func, func(r *ir.Rewriter, op *ir.Op) {
				if !drop(op) {
					return
				}
				seen++
				if seen == n+1 {
					dropped = op
					r.Replace(op, thread.Tied(op)...)
				}
			})
			if dropped == nil || !visit(&mutant, dropped) {
				return
			}
		}
	}
}

// IsBarrier reports whether op makes threads wait for each other.
func IsBarrier(op *ir.Op) bool {
	code := thread.CodeOf(op)
	return op.Code == ir.OpBarrier || code == thread.BarrierSync || code == thread.SyncWarp || code == thread.ClusterWait
}

// IsWait reports whether op waits for something asynchronous.
func IsWait(op *ir.Op) bool {
	code := thread.CodeOf(op)
	return code == thread.AsyncWait || code == thread.MbarrierWait || code == thread.BulkWait || code == thread.GroupWait
}
