package prepare

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// CountByComparing turns a histogram with no more bins than a vector has lanes into a sum for each bin:
//
//	histogram(x, mask)  =>  sum(x == bin && mask)
//
// That is fewer instructions than to count an element at a time, and none waits for the last count of its bin.
func CountByComparing(f *ir.Func, isa *vec.ISA) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpHistogram {
			return
		}
		t, length := op.Result().Type, op.Args[0].Type.Shape.Size()
		table := ir.ShapeOf(t.Shape.Size(), length)
		if t.Shape.Size() > isa.Lanes || length < isa.Lanes || !table.Valid() || op.Args[0].Type.Elem == ir.I1 {
			return
		}
		x, mask := r.Reshape(op.Args[0], ir.ShapeOf(1, length)), r.Reshape(op.Args[1], ir.ShapeOf(1, length))
		x = r.Select(mask, x, r.Int(x.Type, -1))
		bins := r.Resize(ir.OpZExt, r.Iota(table, 0), x.Type.Elem)
		hits := r.Convert(ir.OpZExt, r.Cmp(ir.Eq, r.Broadcast(x, table), bins), t.Elem)
		r.Replace(op, r.Reshape(r.Reduce(ir.OpAdd, hits, 1), t.Shape))
	})
}
