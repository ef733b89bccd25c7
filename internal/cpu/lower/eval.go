package lower

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// vectors holds the elements that an index names: a vector for each of the stretch's, or one value for them all,
// which is a scalar if the lanes agree too.
type vectors []*ir.Value

func (x vectors) at(u int) *ir.Value { return x[u%len(x)] }

func (x vectors) isUniform() bool { return x[0].Type.IsScalar() }

// eval returns elements of v, computing them unless an earlier step has stored them.
func (l *lowering) eval(v *ir.Value, at *index) vectors {
	if isSingle(v) {
		return vectors{l.scalars[v.ID]}
	}
	if known := at.values[v]; known.usable() {
		return known.value
	}
	var x vectors
	if place := l.plan.of(v); place.lazy || place.step == l.step {
		x = l.compute(v.Def, at)
	} else {
		x = l.read(l.buffers[v.ID], v.Type.Elem, at)
	}
	l.remember(v, at, x)
	return x
}

func (l *lowering) remember(v *ir.Value, at *index, x vectors) {
	if at.values == nil {
		at.values = map[*ir.Value]scoped[vectors]{}
	}
	at.values[v] = scoped[vectors]{x, l.scope()}
}

// scalar returns the element of v at the start of a line.
func (l *lowering) scalar(v *ir.Value, at *index) *ir.Value { return l.eval(v, at.start())[0] }

func (l *lowering) evalAll(values []*ir.Value, at *index) []vectors {
	all := make([]vectors, len(values))
	for i, v := range values {
		all[i] = l.eval(v, at)
	}
	return all
}

// compute returns elements of the result of an op that can be had an element at a time.
func (l *lowering) compute(op *ir.Op, at *index) vectors {
	switch op.Code {
	case ir.OpConst, ir.OpProgramID, ir.OpNumPrograms:
		return vectors{l.Value(op.Code, ir.Scalar(heldAs(op.Result().Type.Elem)), op.Attr)}
	case ir.OpIota:
		return l.iota(extentOf(op.Result().Type.Shape, op.Axis()), at)
	case ir.OpLoad:
		return l.load(op, at)
	case ir.OpGather:
		return l.pick(op, at)
	}
	if op.Code.IsElementwise() {
		return l.elementwise(op, l.evalAll(op.Args, at))
	}
	if isSingle(op.Args[0]) {
		return l.eval(op.Args[0], at)
	}
	return l.eval(op.Args[0], l.source(op, at))
}

// elementwise applies op to each vector in turn, so that the processor sees their chains side by side.
func (l *lowering) elementwise(op *ir.Op, args []vectors) vectors {
	if op.Code == ir.OpMath {
		return l.exp(op, args[0])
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
		results[u] = l.apply(op, operands)
	}
	return results
}

// apply emits an elementwise op on scalars, or on vectors if any of args is one. It may change args.
func (l *lowering) apply(op *ir.Op, args []*ir.Value) *ir.Value {
	t, attr := ir.Scalar(heldAs(op.Result().Type.Elem)), op.Attr
	switch {
	case op.Code == ir.OpMath:
		return l.exp(op, args)[0]
	case op.Code == ir.OpAddPtr:
		args[1] = l.with(ir.OpMul, l.Convert(ir.OpSExt, args[1], ir.I64), op.Result().Type.Pointee.Bytes())
		l.widen(args)
		return l.add(args[0], args[1])
	case op.Code == ir.OpBitcast && args[0].Type.Elem == t.Elem:
		return args[0]
	case op.Code == ir.OpCmp && op.Args[0].Type.Elem == ir.Ptr:
		if pred := attr.(ir.Pred); ir.Lt <= pred && pred <= ir.Ge {
			attr = pred - ir.Lt + ir.ULt
		}
	}
	t.Shape = l.widen(args)
	if isDivision(op) && t.IsTile() && l.facts.isSmall(op.Args[0]) && l.facts.isSmall(op.Args[1]) {
		return l.divideSmall(op.Code, args[0], args[1])
	}
	return l.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: attr, Args: args}, t)[0]
}

// divideSmall divides vectors of small numbers as signed i32, the one division that does not go lane by lane.
func (l *lowering) divideSmall(code ir.Code, x, y *ir.Value) *ir.Value {
	signed := ir.OpSRem
	if code == ir.OpSDiv || code == ir.OpUDiv {
		signed = ir.OpSDiv
	}
	return l.Resize(ir.OpZExt, l.Arith(signed, l.Resize(ir.OpZExt, x, ir.I32), l.Resize(ir.OpZExt, y, ir.I32)), x.Type.Elem)
}

// widen makes all of values vectors if any is one, and returns their shape.
func (l *lowering) widen(values []*ir.Value) ir.Shape {
	for _, v := range values {
		if v.Type.IsTile() {
			for i := range values {
				values[i] = l.Splat(values[i])
			}
			return l.Shape
		}
	}
	return ir.Shape{}
}

// iota returns coordinates along an extent, or zero for the -1 that stands for an axis of size 1.
func (l *lowering) iota(extent int, at *index) vectors {
	var c coord
	if extent >= 0 {
		c = at.coords[extent]
	}
	if at.along == nil || at.axis != extent {
		return vectors{l.Convert(ir.OpNarrow, l.number(c), ir.I32)}
	}
	c = l.advance(c, at.along.position, at.step)
	base := l.Splat(l.Convert(ir.OpNarrow, l.number(coord{v: c.v}), ir.I32))
	return at.along.each(func(u int) *ir.Value { return l.add(base, l.steps(c.n+u*l.ISA.Lanes*at.step, at.step)) })
}

// pick returns elements of a gather from a tile. An index outside the tile gives its last element.
func (l *lowering) pick(op *ir.Op, at *index) vectors {
	x, kind := op.Args[0], op.Result().Type.Elem
	if isSingle(x) {
		return l.eval(x, at)
	}
	from, row, extent := l.buffers[x.ID], l.source(op, at), extentOf(x.Type.Shape, op.Axis())
	if extent < 0 {
		return l.read(from, kind, row)
	}
	bytes := func(i *ir.Value) *ir.Value {
		i = l.with(ir.OpUMin, l.Resize(ir.OpSExt, i, ir.I32), x.Type.Shape.Dim(op.Axis())-1)
		return l.with(ir.OpMul, i, from.strides[extent])
	}
	start, picks := l.addressIn(from, row.coords), l.eval(op.Args[1], at)
	if picks.isUniform() && row.along == nil {
		start.Index = bytes(picks[0])
		return vectors{l.fromStored(l.loadSettled(from.kind, start), kind)}
	}
	return at.along.each(func(u int) *ir.Value {
		address, offsets := start, l.Splat(bytes(picks.at(u)))
		if row.along == nil && from.strides[extent] == from.kind.Bytes() {
			return l.fromStored(l.pickInRow(from.kind, start, offsets, x.Type.Shape.Dim(op.Axis())), kind)
		}
		if row.along != nil {
			stride := from.strides[row.axis] * row.step
			address, offsets = l.offset(start, at.along.vector(u), stride), l.add(offsets, l.steps(0, stride))
		}
		address.Index = offsets
		return l.fromStored(l.Gather(from.kind, address, at.along.live), kind)
	})
}

// pickInRow gathers from a row of n elements in scratch memory. Where all lanes pick from one of its vectors, as in a
// sorting network, that is a shuffle.
func (l *lowering) pickInRow(k ir.Kind, row vec.Address, offsets *ir.Value, n int) *ir.Value {
	size := l.ISA.Lanes * k.Bytes()
	from := func(start *ir.Value) *ir.Value {
		at := row
		at.Index = start
		return l.Permute(l.Load(l.Vector(k), at, nil), l.with(ir.OpUDiv, l.with(ir.OpAnd, offsets, size-1), k.Bytes()))
	}
	if n <= l.ISA.Lanes {
		return from(nil)
	}
	starts := l.with(ir.OpAnd, offsets, -size)
	first := l.Extract(starts, 0)
	return l.either(l.All(l.Cmp(ir.Eq, starts, l.Splat(first))), func() *ir.Value { return from(first) }, func() *ir.Value {
		row.Index = offsets
		return l.Gather(k, row, nil)
	})
}
