package threadtest

import (
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// cooperativeProduct multiplies opaque matrices, and passes the sum through shared memory between two loops.
func cooperativeProduct(t *target.Target, p target.Product, transposedA bool) Sample {
	const steps = 4
	size, depth := p.A.Bytes(), steps*p.K
	operandB, result := p.M*depth*size, (p.M+p.N)*depth*size
	b := New(1, result+4*p.M*p.N, "a", "b", "out")
	eachWord := func(bytes int, move func(offset *ir.Value)) {
		b.For(b.Linear(b.Thread, 4, 0), b.I32(bytes), b.I32(4*t.WarpSize), nil, func(offset *ir.Value, _ []*ir.Value) []*ir.Value {
			move(offset)
			return nil
		})
	}
	for param, rows := range []int{p.M, p.N} {
		eachWord(rows*depth*size, func(offset *ir.Value) {
			b.StoreShared(b.With(ir.OpAdd, offset, param*operandB), nil, b.LoadGlobal(0, ir.I32, 1, b.At(param, offset, 0), nil)...)
		})
	}
	b.Barrier()
	// One operand has its lines along K, and the other across.
	load := func(role, start, rows int, across bool, step *ir.Value) *ir.Value {
		if across {
			return b.CooperativeLoad(p, role, transposedA, b.Linear(step, p.K*rows*size, start), rows*size)
		}
		return b.CooperativeLoad(p, role, transposedA, b.Linear(step, p.K*size, start), depth*size)
	}
	acc := b.CooperativeFill(p, b.Const(ir.Scalar(p.C), 0))
	for half := range 2 {
		acc = b.Repeat(steps/2, []*ir.Value{acc}, func(i *ir.Value, acc []*ir.Value) []*ir.Value {
			step := b.With(ir.OpAdd, i, half*steps/2)
			x, y := load(thread.RoleA, 0, p.M, transposedA, step), load(thread.RoleB, operandB, p.N, !transposedA, step)
			return []*ir.Value{b.CooperativeMMA(p, x, y, acc[0])}
		})[0]
		b.SyncWarp()
		b.CooperativeStore(p, b.I32(result), 4*p.N, acc)
		b.SyncWarp()
		acc = b.CooperativeLoad(p, thread.RoleC, false, b.I32(result), 4*p.N)
	}
	eachWord(4*p.M*p.N, func(offset *ir.Value) {
		b.StoreGlobal(0, b.At(2, offset, 0), nil, b.LoadShared(ir.I32, 1, b.With(ir.OpAdd, offset, result), nil)...)
	})
	x, y := randomMatrix(p.M, depth, 1), randomMatrix(p.N, depth, 2)
	buffers := [][]byte{x.bytes(p.A, transposedA), y.bytes(p.B, !transposedA), make([]byte, 4*p.M*p.N)}
	return Sample{"cooperative." + p.String(), b.Kernel, [3]int{1, 1, 1}, buffers, checkProduct(x, y, p.C)}
}
