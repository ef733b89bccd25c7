package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// evaluator emits the code that gives elements of the tile IR's values.
type evaluator struct {
	*builder
	plan    *plan.Plan
	facts   *affine.Facts
	scratch scratch
	scalars []*ir.Value // by value ID: what stands for each value of one element

	packed     map[*ir.Value]vec.Address // where the result of each pack starts
	packedFrom map[*ir.Op]scoped[panels] // by the loads of the packs that are shared

	step  *plan.Step // being emitted, if any
	loops []*ir.Op   // of the kernel, around that step
}

// begin starts the code of a step, or with nil of a copy between steps.
func (e *evaluator) begin(s *plan.Step) {
	e.step, e.stepDepth = s, len(e.scopes)-1
	e.stepNumber++
	e.scratch.unchanged = e.plan.Broadcast(s)
}

// eval returns elements of v, computing them unless an earlier step has stored them.
func (e *evaluator) eval(v *ir.Value, at *index) vectors {
	if affine.IsSingle(v) {
		return vectors{e.scalars[v.ID]}
	}
	if known := at.values[v]; known.usable() {
		return known.value
	}
	var x vectors
	if how := e.plan.Of(v); how.Inline || how.Step != nil && how.Step == e.step {
		x = e.compute(v.Def, at)
	} else {
		x = e.scratch.read(how.Buffer, v.Type.Elem, at)
	}
	e.remember(v, at, x)
	return x
}

// remember makes eval return x for these elements of v, until the present block ends.
func (e *evaluator) remember(v *ir.Value, at *index, x vectors) {
	if at.values == nil {
		at.values = map[*ir.Value]scoped[vectors]{}
	}
	at.values[v] = scoped[vectors]{x, e.scope()}
}

// scalar returns the element of v at the start of a row.
func (e *evaluator) scalar(v *ir.Value, at *index) *ir.Value { return e.eval(v, at.start())[0] }

func (e *evaluator) evalAll(values []*ir.Value, at *index) []vectors {
	all := make([]vectors, len(values))
	for i, v := range values {
		all[i] = e.eval(v, at)
	}
	return all
}

// compute returns elements of the result of an op that can be had an element at a time.
func (e *evaluator) compute(op *ir.Op, at *index) vectors {
	switch op.Code {
	case ir.OpConst, ir.OpProgramID, ir.OpNumPrograms:
		return vectors{e.Value(op.Code, ir.Scalar(plan.HeldAs(op.Result().Type.Elem)), op.Attr)}
	case ir.OpIota:
		return e.iota(affine.SqueezedAxis(op.Result().Type.Shape, op.Axis()), at)
	case ir.OpLoad:
		return load(e, op, at)
	case ir.OpGather:
		return gather(e, op, at)
	case ir.OpIntrinsic:
		if q, ok := op.Attr.(matmul.Quads); ok {
			return e.quads(q.Op, e.evalAll(op.Args, at), at)
		}
	case ir.OpSToF, ir.OpMul:
		if x := lookUp(e, op, at); x != nil {
			return x
		}
	}
	if op.Code.IsElementwise() {
		return e.elementwise(op, e.evalAll(op.Args, at))
	}
	if affine.IsSingle(op.Args[0]) {
		return e.eval(op.Args[0], at)
	}
	return e.eval(op.Args[0], e.source(op, at))
}

// elementwise applies op to each vector in turn, so that the processor sees their chains side by side.
func (e *evaluator) elementwise(op *ir.Op, args []vectors) vectors {
	if op.Code == ir.OpMath {
		return exp(e.builder, op, args[0])
	}
	count := 1
	for _, arg := range args {
		count = max(count, len(arg))
	}
	results := make(vectors, count)
	for u := range results {
		operands := make([]*ir.Value, len(args))
		for i, arg := range args {
			operands[i] = arg.at(u)
		}
		results[u] = e.apply(op, operands)
	}
	return results
}

// quads emits a [matmul.Quads], which only vectors can do.
func (e *evaluator) quads(op vec.Op, args []vectors, at *index) vectors {
	one := func(u int) *ir.Value {
		return e.Intrinsic(op, e.Vector(ir.I32), e.Splat(args[0].at(u)), e.Splat(args[1].at(u)), e.Splat(args[2].at(u)))
	}
	if at.chunk == nil {
		return vectors{e.Extract(one(0), 0)}
	}
	return at.chunk.each(one)
}

// apply emits an elementwise op on scalars, or on vectors if any of args is one. It may change args.
func (e *evaluator) apply(op *ir.Op, args []*ir.Value) *ir.Value {
	t, attr := ir.Scalar(plan.HeldAs(op.Result().Type.Elem)), op.Attr
	switch {
	case op.Code == ir.OpMath:
		return exp(e.builder, op, args)[0]
	case op.Code == ir.OpAddPtr:
		args[1] = e.with(ir.OpMul, e.Convert(ir.OpSExt, args[1], ir.I64), op.Result().Type.Pointee.Bytes())
		e.widen(args)
		return e.add(args[0], args[1])
	case op.Code == ir.OpBitcast && args[0].Type.Elem == t.Elem:
		return args[0]
	case op.Code == ir.OpCmp && op.Args[0].Type.Elem == ir.Ptr:
		if pred := attr.(ir.Pred); ir.Lt <= pred && pred <= ir.Ge {
			attr = pred - ir.Lt + ir.ULt
		}
	}
	t.Shape = e.widen(args)
	if (op.Code == ir.OpUDiv || op.Code == ir.OpURem) && t == ir.Scalar(ir.I32) && e.facts.IsPositive(op.Args[1]) && e.isInvariant(args[1], args[0]) {
		return e.divideByReciprocal(op.Code, args[0], args[1])
	}
	if op.Code.IsDivision() && t.IsTile() && e.facts.IsSmall(op.Args[0]) && e.facts.IsSmall(op.Args[1]) {
		return e.divideSmall(op.Code, args[0], args[1])
	}
	return e.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: attr, Args: args}, t)[0]
}

// divideSmall divides vectors of small numbers as signed i32, the one division that does not go lane by lane.
func (e *evaluator) divideSmall(code ir.Code, x, y *ir.Value) *ir.Value {
	signed := ir.OpSRem
	if code == ir.OpSDiv || code == ir.OpUDiv {
		signed = ir.OpSDiv
	}
	return e.Resize(ir.OpZExt, e.Arith(signed, e.Resize(ir.OpZExt, x, ir.I32), e.Resize(ir.OpZExt, y, ir.I32)), x.Type.Elem)
}

// isInvariant reports whether a variable y stays the same in a loop in which x changes.
func (b *builder) isInvariant(y, x *ir.Value) bool {
	_, constant := y.Const()
	return !constant && b.depth(y) < b.depth(x)
}

// divideByReciprocal divides unsigned i32 as ⌊(x+1)·⌊(2⁶⁴−1)/y⌋/2⁶⁴⌋, whose own division moves out of the loops over rows.
func (b *builder) divideByReciprocal(code ir.Code, x, y *ir.Value) *ir.Value {
	reciprocal := b.Arith(ir.OpUDiv, b.long(-1), b.Convert(ir.OpZExt, y, ir.I64))
	quotient := b.Convert(ir.OpNarrow, b.Arith(ir.OpUMulHi, b.with(ir.OpAdd, b.Convert(ir.OpZExt, x, ir.I64), 1), reciprocal), ir.I32)
	if code == ir.OpURem {
		return b.sub(x, b.Arith(ir.OpMul, quotient, y))
	}
	return quotient
}

// iota returns coordinates along a squeezed axis, or zero for the -1 that stands for an axis of size 1.
func (e *evaluator) iota(axis int, at *index) vectors {
	var c coord
	if axis >= 0 {
		c = at.coords[axis]
	}
	if at.chunk == nil || at.direction.Axis != axis {
		return vectors{e.Convert(ir.OpNarrow, e.number(c), ir.I32)}
	}
	c = e.advance(c, at.chunk.position, at.direction.By)
	base := e.Splat(e.Convert(ir.OpNarrow, e.number(coord{v: c.v}), ir.I32))
	return at.chunk.each(func(u int) *ir.Value { return e.add(base, e.steps(c.n+u*e.ISA.Lanes*at.direction.By, at.direction.By)) })
}

// keep records elements of a value that a step computes, if any other step wants them.
func (e *evaluator) keep(v *ir.Value, at *index, x vectors) {
	if affine.IsSingle(v) {
		e.scalars[v.ID] = x[0]
	} else if b := e.plan.Of(v).Buffer; b != nil {
		e.scratch.write(b, at, x)
	}
}

// source returns the elements of op's first argument that at names in its result.
func (e *evaluator) source(op *ir.Op, at *index) *index {
	return at.through(e.builder, e.facts.Map(op.Result()))
}
