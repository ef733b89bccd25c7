package report

import "github.com/tilego/tilego/internal/ir"

// Spins reports whether op is a loop that may be waiting for another program.
func Spins(op *ir.Op) bool {
	return op.Code == ir.OpWhile && op.Contains(func(inner *ir.Op) bool {
		return inner.Code == ir.OpAtomic || inner.Code == ir.OpCAS || inner.Has(ir.Volatile)
	})
}

// watch ends a program that goes round a loop after the launch has failed. A lock that is free costs no more than before.
//
// All threads of a program must take the same way, so it reads the record with an atomic, which one does for all.
func watch(f *ir.Func, loop *ir.Op, failure *ir.Value) {
	b := &ir.Builder{Func: f, Block: loop.Blocks[1], Pos: loop.Pos}
	zero := b.Int(word, 0)
	site := b.Value(ir.OpCAS, word, ir.Atomic{}, failure, zero, zero, b.Bool(ir.Shape{}, true))
	b.If(b.Cmp(ir.Ne, site, zero), func() []*ir.Value {
		b.Do(ir.OpExit, nil)
		return nil
	}, nil)
}
