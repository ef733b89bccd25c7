package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// gather returns elements of a gather from a tile. An index outside the tile gives its last element.
func gather(e *evaluator, op *ir.Op, at *index) vectors {
	x, kind := op.Args[0], op.Result().Type.Elem
	if affine.IsSingle(x) {
		return e.eval(x, at)
	}
	from, row, axis := e.plan.Of(x).Buffer, e.source(op, at), affine.SqueezedAxis(x.Type.Shape, op.Axis())
	if axis < 0 {
		return e.scratch.read(from, kind, row)
	}
	bytes := func(i *ir.Value) *ir.Value {
		i = e.with(ir.OpUMin, e.Resize(ir.OpSExt, i, ir.I32), x.Type.Shape.Dim(op.Axis())-1)
		return e.with(ir.OpMul, i, from.Strides[axis])
	}
	if flip := exchangeOf(e, op); flip != nil && at.chunk != nil && at.direction == (affine.Direction{Axis: axis, By: 1}) && at.coords[axis] == (coord{}) {
		return exchange(e, from, kind, e.scratch.address(from, row.coords), flip, at.chunk, x.Type.Shape.Dim(op.Axis()))
	}
	start, picks := e.scratch.address(from, row.coords), e.eval(op.Args[1], at)
	if picks.isUniform() && row.chunk == nil {
		start.Index = bytes(picks[0])
		return vectors{e.scratch.fromStored(e.loadInvariant(ir.Scalar(from.Kind), start), kind)}
	}
	if picks.isUniform() && from.Strides[row.direction.Axis]*row.direction.By == from.Kind.Bytes() { // a whole row is picked
		start = e.offset(start, coord{v: e.Convert(ir.OpZExt, bytes(picks[0]), ir.I64)}, 1)
		return at.chunk.each(func(u int) *ir.Value {
			return e.scratch.fromStored(e.Load(e.Vector(from.Kind), e.vectorAt(start, at.chunk, u, from.Kind.Bytes()), nil), kind)
		})
	}
	return at.chunk.each(func(u int) *ir.Value {
		address, offsets := start, e.Splat(bytes(picks.at(u)))
		if row.chunk == nil && from.Strides[axis] == from.Kind.Bytes() {
			return e.scratch.fromStored(gatherInRow(e, from.Kind, start, offsets, x.Type.Shape.Dim(op.Axis())), kind)
		}
		if row.chunk != nil {
			stride := from.Strides[row.direction.Axis] * row.direction.By
			address, offsets = e.offset(start, at.chunk.vector(u), stride), e.add(offsets, e.steps(0, stride))
		}
		address.Index = offsets
		return e.scratch.fromStored(e.Gather(from.Kind, address, at.chunk.live), kind)
	})
}

// exchangeOf returns the scalar f of a gather along rows of whole vectors that gives x[i^f], or x[i] where i^f is past
// the end, as in a sorting network. Otherwise it returns nil.
func exchangeOf(e *evaluator, op *ir.Op) *ir.Value {
	x, picks := op.Args[0], op.Args[1]
	size := x.Type.Shape.Dim(op.Axis())
	if picks.Is(ir.OpBroadcast) {
		picks = picks.Def.Args[0]
	}
	if op.Result().Type.Shape != x.Type.Shape || size%e.ISA.Lanes != 0 || x.Type.Shape.Stride(op.Axis()) != 1 || !picks.Is(ir.OpSelect) {
		return nil
	}
	inside, partner, own := picks.Def.Args[0], picks.Def.Args[1], picks.Def.Args[2]
	if !own.Is(ir.OpIota) || own.Def.Axis() != op.Axis() || !partner.Is(ir.OpXor) || partner.Def.Args[0] != own ||
		!inside.Is(ir.OpCmp) || inside.Def.Attr != ir.ULt || inside.Def.Args[0] != partner {
		return nil
	}
	if end, ok := inside.Def.Args[1].ConstInt(); !ok || end != int64(size) || partner.Def.Args[1].Splat() == nil {
		return nil
	}
	return e.scalars[partner.Def.Args[1].Splat().ID]
}

// exchange emits such a gather from a row of n elements. Scalars find each partner's vector, and one shuffle serves them all.
func exchange(e *evaluator, from *plan.Buffer, k ir.Kind, row vec.Address, flip *ir.Value, c *chunk, n int) vectors {
	lanes := e.steps(0, 1)
	flipped := e.Arith(ir.OpXor, lanes, e.Splat(e.with(ir.OpAnd, flip, e.ISA.Lanes-1)))
	return c.each(func(u int) *ir.Value {
		own := e.number(c.vector(u))
		partner := e.Arith(ir.OpXor, own, e.with(ir.OpAnd, e.Convert(ir.OpZExt, flip, ir.I64), -e.ISA.Lanes))
		inside := e.Cmp(ir.ULt, partner, e.long(n))
		x := e.Load(e.Vector(from.Kind), indexed(row, coord{v: e.Select(inside, partner, own)}, from.Kind.Bytes()), nil)
		return e.scratch.fromStored(e.Permute(x, e.Select(e.Splat(inside), flipped, lanes)), k)
	})
}

// gatherInRow gathers from a row of n elements in scratch memory. Where all lanes pick from one of its vectors, as in a
// sorting network, that is a shuffle.
func gatherInRow(e *evaluator, k ir.Kind, row vec.Address, offsets *ir.Value, n int) *ir.Value {
	size := e.ISA.Lanes * k.Bytes()
	from := func(start *ir.Value) *ir.Value {
		at := row
		at.Index = start
		return e.Permute(e.Load(e.Vector(k), at, nil), e.with(ir.OpUDiv, e.with(ir.OpAnd, offsets, size-1), k.Bytes()))
	}
	if n <= e.ISA.Lanes {
		return from(nil)
	}
	starts := e.with(ir.OpAnd, offsets, -size)
	first := e.Extract(starts, 0)
	return e.either(e.All(e.Cmp(ir.Eq, starts, e.Splat(first))), func() *ir.Value { return from(first) }, func() *ir.Value {
		row.Index = offsets
		return e.Gather(k, row, nil)
	})
}

// lookUp returns elements of f32(x + n) from a table in a register, if x has no more values than that has lanes, or else nil.
// It is how four-bit weights become floats. A product with a scale that is the same in all lanes scales the table instead.
func lookUp(e *evaluator, op *ir.Op, at *index) vectors {
	var scale *ir.Value
	if op.Code == ir.OpMul && op.Args[0].Is(ir.OpSToF) && e.plan.Of(op.Args[0]).Inline && !op.Has(ir.Fusable) {
		op, scale = op.Args[0].Def, op.Args[1]
	}
	sum := op.Args[0]
	if op.Code != ir.OpSToF || at.chunk == nil || op.Result().Type.Elem != ir.F32 ||
		sum.Type.Elem != ir.I32 || !sum.Is(ir.OpAdd) || !e.plan.Of(sum).Inline {
		return nil
	}
	n, constant := sum.Def.Args[1].ConstInt()
	if !constant || !e.facts.IsLane(sum.Def.Args[0]) {
		return nil
	}
	table := e.Table(ir.F32, func(lane int) uint64 { return scalar.FromFloat(ir.F32, float64(int32(int64(lane)+n))) })
	if scale != nil {
		by := e.eval(scale, at)
		if !by.isUniform() {
			return nil
		}
		table = e.Arith(ir.OpMul, table, e.Splat(by[0]))
	}
	return each(e.eval(sum.Def.Args[0], at), func(x *ir.Value) *ir.Value { return e.Permute(table, e.Splat(x)) })
}
