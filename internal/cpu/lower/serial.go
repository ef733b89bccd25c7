package lower

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds the ops that go one element at a time, because their elements may meet in memory.

func (l *lowering) atomic(op *ir.Op) {
	v := op.Result()
	l.overAll(extents(v.Type.Shape), func(coords []coord) {
		at := &index{coords: coords}
		args := l.evalAll(op.Args, at)
		old := l.either(args[len(args)-1][0], func() *ir.Value {
			address := vec.Address{Base: args[0][0]}
			if op.Code == ir.OpCAS {
				return l.CAS(address, args[1][0], args[2][0])
			}
			return l.Atomic(op.Attr.(ir.Atomic).Update, address, args[1][0])
		}, func() *ir.Value { return l.Const(v.Type.Element(), 0) })
		l.keep(v, at, vectors{old})
	})
}

// histogram counts what it must ignore in one more bin, and so needs no branch.
func (l *lowering) histogram(op *ir.Op) {
	v, i32 := op.Result(), ir.Scalar(ir.I32)
	bins := v.Type.Shape.Size()
	counts := l.newBuffer(ir.Tile(ir.I32, bins+1))
	start := l.startOf(counts.span)
	l.repeat(bins+1, l.ISA.Lanes, func(i coord) { l.Store(indexed(start, i, 4), l.Int(l.Vector(ir.I32), 0), nil) })
	l.overAll(extents(op.Args[0].Type.Shape), func(coords []coord) {
		args := l.evalAll(op.Args, &index{coords: coords})
		bin := l.with(ir.OpUMin, l.Convert(ir.OpZExt, args[0][0], ir.I64), bins)
		count := indexed(start, coord{v: l.Select(args[1][0], bin, l.long(bins))}, 4)
		l.Store(count, l.with(ir.OpAdd, l.Load(i32, count, nil), 1), nil)
	})
	if isSingle(v) {
		l.scalars[v.ID] = l.Load(i32, start, nil)
	} else {
		l.copyBuffer(l.buffers[v.ID], counts)
	}
	l.arena.release(counts.span)
}
