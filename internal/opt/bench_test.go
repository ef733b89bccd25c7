package opt

import (
	"fmt"
	"testing"

	"github.com/tilego/tilego/internal/ir"
)

// vectorAdds returns a kernel that repeats a masked vector add in place, each time in a loop if looped is set.
func vectorAdds(count int, looped bool) *ir.Func {
	f, shape, i32 := ir.NewFunc("add"), ir.ShapeOf(1024), ir.Scalar(ir.I32)
	b := ir.NewBuilder(f)
	x, y, n := f.AddParam("x", ir.PointerTo(ir.F32)), f.AddParam("y", ir.PointerTo(ir.F32)), f.AddParam("n", i32)
	add := func(block *ir.Value, _ []*ir.Value) []*ir.Value {
		index := b.Arith(ir.OpAdd, b.Broadcast(b.Arith(ir.OpMul, block, b.Int(i32, 1024)), shape), b.Iota(shape, 0))
		mask := b.Cmp(ir.Lt, index, b.Broadcast(n, shape))
		at := func(p *ir.Value) *ir.Value { return b.Arith(ir.OpAddPtr, b.Broadcast(p, shape), index) }
		b.Store(at(x), b.Arith(ir.OpAdd, b.Load(at(x), mask, nil), b.Load(at(y), mask, nil)), mask)
		return nil
	}
	for i := range count {
		if block := b.Arith(ir.OpAdd, b.Value(ir.OpProgramID, i32, ir.Axis(0)), b.Int(i32, int64(i))); looped {
			b.For(block, n, b.Int(i32, 1), nil, add)
		} else {
			add(block, nil)
		}
	}
	return f
}

// scalarChain returns what a GPU lowering gives Clean: many scalar ops, half of them repeats.
func scalarChain(ops int) *ir.Func {
	f := ir.NewFunc("chain")
	b, x := ir.NewBuilder(f), f.AddParam("x", ir.Scalar(ir.I32))
	for i := range int64(ops / 5) {
		x = b.Arith(ir.OpMul, b.Arith(ir.OpAdd, x, b.Int(x.Type, i%64)), b.Arith(ir.OpAdd, x, b.Int(x.Type, i%64)))
	}
	f.Body.Yields = []*ir.Value{x}
	return f
}

func measure(b *testing.B, name string, f *ir.Func, pass func(*ir.Func)) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			b.StopTimer()
			clone := f.Clone()
			b.StartTimer()
			pass(clone)
		}
	})
}

func BenchmarkOptimize(b *testing.B) {
	optimize := func(f *ir.Func) { Optimize(f, nil) }
	for _, count := range []int{1, 100, 1000} {
		measure(b, fmt.Sprint("adds=", count), vectorAdds(count, false), optimize)
		measure(b, fmt.Sprint("loops=", count), vectorAdds(count, true), optimize)
	}
}

func BenchmarkClean(b *testing.B) { measure(b, "ops=50000", scalarChain(50000), Clean) }
