package threadtest

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// blockProduct moves whole fragments of arrays. Its last step lies past their ends, and must add zeros.
func blockProduct(m target.Matrix) Sample {
	const steps = 4
	b, depth, size := New(1, 0, "a", "b", "out"), steps*m.K, m.A.Bytes()
	at := func(param, rows, rowBytes int, x *ir.Value) []*ir.Value {
		return []*ir.Value{b.Func.Body.Params[param], b.I32(rowBytes), b.I32(rows), b.I32(rowBytes), x, b.I32(0)}
	}
	words := func(f target.Fragment) []ir.Type {
		return slices.Repeat([]ir.Type{ir.Scalar(ir.I32)}, size<<len(f.Elements)/4)
	}
	loadA := thread.Intrinsic{Code: thread.BlockLoad, Product: m.Product}
	loadB := thread.Intrinsic{Code: thread.BlockLoad, Product: m.Product, Count: 1, Flags: thread.Transposed}
	acc := b.Repeat(steps+1, b.zeros(m.C, 1<<len(m.FragC.Elements)), func(step *ir.Value, acc []*ir.Value) []*ir.Value {
		column := b.Linear(step, m.K, 0)
		x := b.Intrinsic(loadA, at(0, m.M, depth*size, column), words(m.FragA)...)
		y := b.Intrinsic(loadB, at(1, m.N, depth*size, column), words(m.FragB)...)
		return b.MMA(m.Product, x, y, acc)
	})
	b.Intrinsic(thread.Intrinsic{Code: thread.BlockStore, Product: m.Product}, append(at(2, m.M, m.N*m.C.Bytes(), b.I32(0)), acc...))
	x, y := randomMatrix(m.M, depth, 1), randomMatrix(m.N, depth, 2)
	buffers := [][]byte{x.bytes(m.A, false), y.bytes(m.B, false), make([]byte, m.M*m.N*m.C.Bytes())}
	return Sample{"mma.block." + m.String(), b.Kernel, [3]int{1, 1, 1}, buffers, checkProduct(x, y, m.C)}
}
