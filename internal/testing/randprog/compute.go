package randprog

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// This file holds the statements that compute on values.

func (g *generator) arithmetic() {
	x := g.operand()
	t := x.Type
	if t.Elem.IsFloat() {
		g.add(g.floatOp(x))
		return
	}
	code := pick(g, ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpNeg, ir.OpAbs, ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem, ir.OpUMulHi, ir.OpAnd, ir.OpOr,
		ir.OpXor, ir.OpShl, ir.OpLShr, ir.OpAShr, ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax, ir.OpClz, ir.OpPopCount)
	g.add(g.intOp(code, x, g.value(t)))
}

func (g *generator) intOp(code ir.Code, x, y *ir.Value) *ir.Value {
	switch code {
	case ir.OpNeg, ir.OpAbs, ir.OpClz, ir.OpPopCount:
		return g.Arith(code, x)
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		y = g.Select(g.Cmp(ir.Eq, y, g.Int(y.Type, 0)), g.Int(y.Type, 1), y)
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		y = g.with(ir.OpAnd, y, pick(g, 3, 7, 63, -1))
	}
	return g.Arith(code, x, y)
}

func (g *generator) floatOp(x *ir.Value) *ir.Value {
	switch code := pick(g, ir.OpAdd, ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpMul, ir.OpNeg, ir.OpAbs, ir.OpDiv, ir.OpFMA, ir.OpSqrt, ir.OpMin, ir.OpMax,
		ir.OpMinNum, ir.OpMaxNum, ir.OpFloor, ir.OpCeil, ir.OpTrunc, ir.OpRoundEven, ir.OpMath); code {
	case ir.OpNeg, ir.OpAbs, ir.OpSqrt, ir.OpFloor, ir.OpCeil, ir.OpTrunc, ir.OpRoundEven:
		return g.Arith(code, x)
	case ir.OpFMA:
		return g.Arith(code, x, g.value(x.Type), g.value(x.Type))
	case ir.OpDiv:
		if shape := x.Type.Shape; shape.Rank() > 0 && g.chance(50) { // rows or columns share a divisor
			shared := g.value(x.Type.WithShape(shape.WithDim(g.random.IntN(shape.Rank()), 1)))
			return g.Arith(code, x, g.Broadcast(g.Arith(ir.OpAbs, shared), shape))
		}
		return g.Arith(code, x, g.value(x.Type))
	case ir.OpMath:
		return g.Value(code, x.Type, ir.Text("fmod"), x, g.value(x.Type))
	default:
		return g.Arith(code, x, g.value(x.Type))
	}
}

// indexing makes what the address analysis has most to say about.
func (g *generator) indexing() {
	x := g.index(g.shape())
	for range 1 + g.random.IntN(2) {
		y := g.Broadcast(pick(g, g.number(), g.i32(pick(g, 1, 2, 3, 4, 8, 12, 15, 16, -16))), x.Type.Shape)
		x = g.intOp(pick(g, ir.OpAdd, ir.OpSub, ir.OpSDiv, ir.OpSRem, ir.OpSRem, ir.OpUDiv, ir.OpURem, ir.OpAnd, ir.OpXor, ir.OpAShr, ir.OpSMin), x, y)
	}
	g.add(x)
}

func (g *generator) choice() {
	x := g.operand()
	last := ir.UGe
	if x.Type.Elem.IsFloat() {
		last = ir.Ge
	}
	cond := g.Cmp(ir.Pred(g.random.IntN(int(last)+1)), x, g.value(x.Type))
	t := x.Type.WithElem(g.kind())
	g.add(cond, g.Select(cond, g.value(t), g.value(t)))
}

func (g *generator) conversion() {
	x := g.operand()
	g.add(g.convert(x, g.kind()))
}

func (g *generator) convert(x *ir.Value, to ir.Kind) *ir.Value {
	switch from := x.Type.Elem; {
	case from == to:
		return x
	case from.Bits() == to.Bits() && g.chance(30):
		if from.IsFloat() { // a NaN's bits are open
			x = g.Select(g.Cmp(ir.Eq, x, x), x, g.Const(x.Type, 1))
		}
		return g.Convert(ir.OpBitcast, x, to)
	case from.IsInt() && to.IsInt():
		return g.Resize(pick(g, ir.OpSExt, ir.OpZExt), x, to)
	case from.IsInt():
		return g.Convert(pick(g, ir.OpSToF, ir.OpUToF), x, to)
	case to.IsInt():
		return g.Convert(pick(g, ir.OpFToS, ir.OpFToU), x, to)
	case from == ir.F32 && to < ir.F32 && g.chance(20):
		return g.Emit(&ir.Op{Code: ir.OpFConvert, Flags: ir.TowardZero, Args: []*ir.Value{x}}, x.Type.WithElem(to))[0]
	}
	return g.Convert(ir.OpFConvert, x, to)
}

func (g *generator) fusable() {
	t := ir.Type{Elem: pick(g, ir.F32, ir.F64, ir.F16), Shape: g.shape()}
	terms := []*ir.Value{g.Flagged(ir.OpMul, ir.Fusable, g.small(t), g.small(t)), g.value(t)}
	first := g.random.IntN(2)
	g.add(g.Arith(pick(g, ir.OpAdd, ir.OpSub), terms[first], terms[1-first]))
}

func (g *generator) move() { g.add(g.moved(g.tile(), g.value)) }

// moved rearranges x, and may join it with another tile.
func (g *generator) moved(x *ir.Value, another func(ir.Type) *ir.Value) *ir.Value {
	shape := x.Type.Shape
	axis := g.random.IntN(shape.Rank())
	length := shape.Dim(axis)
	switch g.random.IntN(5) {
	case 0:
		return g.Permute(x, g.random.Perm(shape.Rank())...)
	case 1:
		start := pick(g, 0, length/2, g.random.IntN(length))
		return g.Slice(x, axis, start, pick(g, length, start+1, start+1+g.random.IntN(length-start)))
	case 2:
		parts := []*ir.Value{x}
		for range min(pick(g, 1, 1, 2, 3), g.limit/shape.Size()-1) {
			parts = append(parts, another(x.Type.WithShape(shape.WithDim(axis, pick(g, length, length, length, 1, min(3, length))))))
		}
		return g.Concat(axis, parts...)
	case 3:
		if wider := shape.WithDim(axis, pick(g, g.dims[:]...)); length == 1 && wider.Size() <= g.limit {
			return g.Broadcast(x, wider)
		}
	}
	return g.Reshape(x, g.regrouped(shape))
}

// regrouped returns another shape with as many elements.
func (g *generator) regrouped(shape ir.Shape) ir.Shape {
	size := shape.Size()
	if size == 1 {
		return ir.Shape{}
	}
	if shape.Rank() < 3 && g.chance(40) {
		return ir.ShapeOf(slices.Insert(shape.Dims(), g.random.IntN(shape.Rank()+1), 1)...)
	}
	if inner := pick(g, 2, 3, 4, 8, g.dims[0], g.dims[1]); size%inner == 0 {
		return ir.ShapeOf(size/inner, inner)
	}
	return ir.ShapeOf(size)
}

func (g *generator) gather() {
	x := g.tile()
	shape := x.Type.Shape
	if shape.Rank() == 1 && g.chance(40) {
		counted := g.with(ir.OpSRem, g.value(x.Type.WithElem(pick(g, ir.I32, ir.I32, ir.I8, ir.I64))), 50)
		g.add(g.Value(ir.OpHistogram, ir.Tile(ir.I32, g.dims[0]), nil, counted, g.value(x.Type.WithElem(ir.I1))))
		return
	}
	axis := g.random.IntN(shape.Rank())
	picks := ir.Type{Elem: pick(g, ir.I32, ir.I32, ir.I16, ir.I64), Shape: shape.WithDim(axis, pick(g, shape.Dim(axis), 1, min(5, shape.Dim(axis)+1)))}
	if picks.Shape.Size() <= g.limit {
		g.add(g.Gather(x, g.with(ir.OpURem, g.value(picks), shape.Dim(axis)), axis))
	}
}

func (g *generator) reduction() {
	x := g.tile()
	t := x.Type
	code, flags, axis := ir.OpReduce, ir.Flags(0), g.random.IntN(t.Shape.Rank())
	if g.chance(35) {
		code, flags = ir.OpScan, pick(g, 0, ir.Reverse)
	}
	tiles, combine := g.combiner(x, code == ir.OpScan)
	g.add(g.Combine(code, flags, axis, tiles, combine)...)
}

// combiner returns tiles like x and a way to combine them that is associative, and commutative unless ordered.
func (g *generator) combiner(x *ir.Value, ordered bool) ([]*ir.Value, func(a, b []*ir.Value) []*ir.Value) {
	ints := x.Type.WithElem(ir.I32)
	switch g.random.IntN(8) {
	case 0: // the greatest, and the least label that goes with it
		return []*ir.Value{g.small(x.Type), g.value(ints)}, func(a, b []*ir.Value) []*ir.Value {
			tie := g.Arith(ir.OpAnd, g.Cmp(ir.Eq, a[0], b[0]), g.Cmp(ir.Lt, a[1], b[1]))
			first := g.Arith(ir.OpOr, g.Cmp(ir.Gt, a[0], b[0]), tie)
			return []*ir.Value{g.Select(first, a[0], b[0]), g.Select(first, a[1], b[1])}
		}
	case 1: // a sum that counts its additions, so that padding would show
		each := g.number()
		return []*ir.Value{g.value(ints)}, func(a, b []*ir.Value) []*ir.Value {
			return []*ir.Value{g.Arith(ir.OpAdd, g.Arith(ir.OpAdd, a[0], b[0]), each)}
		}
	case 2:
		if ordered { // a linear recurrence
			return []*ir.Value{g.with(ir.OpOr, g.value(ints), 1), g.value(ints)}, func(a, b []*ir.Value) []*ir.Value {
				return []*ir.Value{g.Arith(ir.OpMul, a[0], b[0]), g.Arith(ir.OpAdd, g.Arith(ir.OpMul, a[1], b[0]), b[1])}
			}
		}
	}
	code := pick(g, ir.OpAdd, ir.OpAdd, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax)
	if x.Type.Elem.IsFloat() {
		code = pick(g, ir.OpAdd, ir.OpAdd, ir.OpMin, ir.OpMax, ir.OpMinNum, ir.OpMaxNum)
		if code == ir.OpAdd {
			x = g.small(x.Type)
		}
	}
	return []*ir.Value{x}, func(a, b []*ir.Value) []*ir.Value { return []*ir.Value{g.Arith(code, a[0], b[0])} }
}
