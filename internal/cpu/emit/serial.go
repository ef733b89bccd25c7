package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds the ops whose elements may meet in memory, and so are not stored as vectors.

func atomic(e *evaluator, op *ir.Op) {
	sizes := affine.Squeeze(op.Result().Type.Shape)
	if e.step.Updates == plan.OneByOne {
		e.overAll(sizes, func(coords []coord) { updateOne(e, op, coords) })
		return
	}
	last := len(sizes) - 1
	e.overAll(sizes[:last], func(outer []coord) {
		if e.step.Updates == plan.InPairs {
			addPairs(e, op, append(outer, coord{}), sizes[last])
			return
		}
		overVectors(e.builder, sizes[last], func(first coord, width int, live *ir.Value) {
			at := alongRow(append(outer, coord{}), &chunk{lanes: e.ISA.Lanes, count: 1, position: first, absolute: first, live: live})
			eachLaneOf(e.builder, e.with(ir.OpAnd, e.MaskBits(e.Splat(e.eval(op.Mask(), at)[0])), 1<<width-1), func(lane *ir.Value) {
				updateOne(e, op, append(outer, e.advance(first, coord{v: lane}, 1)))
			})
		})
	})
}

// eachLaneOf emits body for the number of each bit that is set in an i32, from the lowest.
func eachLaneOf(b *builder, bits *ir.Value, body func(lane *ir.Value)) {
	b.While([]*ir.Value{bits}, func(left []*ir.Value) []*ir.Value {
		return b.within(false, func() []*ir.Value { return []*ir.Value{b.Cmp(ir.Ne, left[0], b.Int(bits.Type, 0)), left[0]} })
	}, func(left []*ir.Value) []*ir.Value {
		return b.within(false, func() []*ir.Value {
			less := b.with(ir.OpSub, left[0], 1)
			body(b.Convert(ir.OpZExt, b.Arith(ir.OpPopCount, b.Arith(ir.OpAnd, less, b.Not(left[0]))), ir.I64))
			return []*ir.Value{b.Arith(ir.OpAnd, left[0], less)}
		})
	})
}

func updateOne(e *evaluator, op *ir.Op, coords []coord) {
	v, at := op.Result(), &index{coords: coords}
	args := e.evalAll(op.Args, at)
	old := e.either(args[len(args)-1][0], func() *ir.Value {
		address := vec.Address{Base: args[0][0]}
		if op.Code == ir.OpCAS {
			return e.CAS(address, args[1][0], args[2][0])
		}
		return e.Atomic(op.Attr.(ir.Atomic).Update, address, args[1][0])
	}, func() *ir.Value { return e.Const(v.Type.Element(), 0) })
	e.keep(v, at, vectors{old})
}

// addPairs adds a row of f32 with one compare-and-swap for each two that fill an aligned 64 bits.
func addPairs(e *evaluator, op *ir.Op, start []coord, size int) {
	last := len(start) - 1
	e.repeat(size, 2, func(i coord) {
		low := e.evalAll(op.Args, &index{coords: withCoord(start, last, i)})
		high := e.evalAll(op.Args, &index{coords: withCoord(start, last, i.plus(1))})
		address := low[0][0]
		together := e.Arith(ir.OpAnd, e.Cmp(ir.Eq, high[0][0], e.with(ir.OpAdd, address, 4)), e.Cmp(ir.Eq, e.with(ir.OpAnd, address, 7), e.long(0)))
		plus := func(old, x *ir.Value) *ir.Value {
			sum := e.add(e.Convert(ir.OpBitcast, e.Convert(ir.OpNarrow, old, ir.I32), ir.F32), x)
			return e.Convert(ir.OpZExt, e.Convert(ir.OpBitcast, sum, ir.I32), ir.I64)
		}
		e.branch(e.Arith(ir.OpAnd, together, e.Arith(ir.OpAnd, low[2][0], high[2][0])), func() {
			e.While([]*ir.Value{e.LoadVolatile(address.Type, vec.Address{Base: address}, nil)}, func(old []*ir.Value) []*ir.Value {
				return e.within(false, func() []*ir.Value {
					sums := e.Arith(ir.OpOr, plus(old[0], low[1][0]), e.with(ir.OpShl, plus(e.with(ir.OpLShr, old[0], 32), high[1][0]), 32))
					seen := e.CAS(vec.Address{Base: address}, old[0], sums)
					return []*ir.Value{e.Cmp(ir.Ne, seen, old[0]), seen}
				})
			}, func(seen []*ir.Value) []*ir.Value { return seen })
		}, func() {
			e.repeat(2, 1, func(j coord) { updateOne(e, op, withCoord(start, last, e.advance(i, j, 1))) })
		})
	})
}

// histogram counts what it must ignore in one more bin, and so needs no branch. Vectors find the bins of each chunk of a row.
func histogram(e *evaluator, op *ir.Op) {
	v, i32, sizes := op.Result(), ir.Scalar(ir.I32), affine.Squeeze(op.Args[0].Type.Shape)
	bins := v.Type.Shape.Size()
	counts := e.step.Counts
	start, stage := e.scratch.start(counts.Span), e.scratch.start(e.step.Stage)
	e.repeat(bins+1, e.ISA.Lanes, func(i coord) { e.Store(indexed(start, i, 4), e.Int(e.Vector(ir.I32), 0), nil) })
	binOf := func(x, mask *ir.Value) *ir.Value {
		x = e.Convert(ir.OpZExt, x, max(x.Type.Elem, ir.I32))
		return e.Convert(ir.OpNarrow, e.Select(mask, e.with(ir.OpUMin, x, bins), e.Int(x.Type, int64(bins))), ir.I32)
	}
	count := func(bin *ir.Value) {
		at := indexed(start, coord{v: e.Convert(ir.OpZExt, bin, ir.I64)}, 4)
		e.Store(at, e.with(ir.OpAdd, e.Load(i32, at, nil), 1), nil)
	}
	if len(sizes) == 0 {
		count(binOf(e.scalars[op.Args[0].ID], e.scalars[op.Args[1].ID]))
	} else {
		e.overAll(sizes[:len(sizes)-1], func(outer []coord) {
			walkRow(e, e.step.Loop, append(outer, coord{}), nil, func(at *index, _ []*ir.Value) []*ir.Value {
				args := e.evalAll(op.Args, at)
				for u := range at.chunk.count {
					mask := e.Splat(args[1].at(u))
					if at.chunk.live != nil {
						mask = e.Arith(ir.OpAnd, mask, at.chunk.live)
					}
					e.Store(stage.Plus(u*e.ISA.Bytes()), binOf(e.Splat(args[0].at(u)), mask), nil)
				}
				e.repeat(at.chunk.count*e.ISA.Lanes, e.ISA.Lanes, func(i coord) {
					for lane := range e.ISA.Lanes {
						count(e.Load(i32, indexed(stage, i.plus(lane), 4), nil))
					}
				})
				return nil
			})
		})
	}
	if affine.IsSingle(v) {
		e.scalars[v.ID] = e.Load(i32, start, nil)
	} else {
		e.scratch.copy(e.plan.Of(v).Buffer, counts)
	}
}
