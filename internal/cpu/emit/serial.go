package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds the ops that go one element at a time, because their elements may meet in memory.

func atomic(e *evaluator, op *ir.Op) {
	v := op.Result()
	e.overAll(affine.Squeeze(v.Type.Shape), func(coords []coord) {
		at := &index{coords: coords}
		args := e.evalAll(op.Args, at)
		old := e.either(args[len(args)-1][0], func() *ir.Value {
			address := vec.Address{Base: args[0][0]}
			if op.Code == ir.OpCAS {
				return e.CAS(address, args[1][0], args[2][0])
			}
			return e.Atomic(op.Attr.(ir.Atomic).Update, address, args[1][0])
		}, func() *ir.Value { return e.Const(v.Type.Element(), 0) })
		e.keep(v, at, vectors{old})
	})
}

// histogram counts what it must ignore in one more bin, and so needs no branch.
func histogram(e *evaluator, op *ir.Op) {
	v, i32 := op.Result(), ir.Scalar(ir.I32)
	bins := v.Type.Shape.Size()
	counts := e.step.Counts
	start := e.scratch.start(counts.Span)
	e.repeat(bins+1, e.ISA.Lanes, func(i coord) { e.Store(indexed(start, i, 4), e.Int(e.Vector(ir.I32), 0), nil) })
	e.overAll(affine.Squeeze(op.Args[0].Type.Shape), func(coords []coord) {
		args := e.evalAll(op.Args, &index{coords: coords})
		bin := e.with(ir.OpUMin, e.Convert(ir.OpZExt, args[0][0], ir.I64), bins)
		count := indexed(start, coord{v: e.Select(args[1][0], bin, e.long(bins))}, 4)
		e.Store(count, e.with(ir.OpAdd, e.Load(i32, count, nil), 1), nil)
	})
	if affine.IsSingle(v) {
		e.scalars[v.ID] = e.Load(i32, start, nil)
	} else {
		e.scratch.copy(e.plan.Of(v).Buffer, counts)
	}
}
