package legal

import (
	"math"

	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// expandFloat expands the optional ops on f32 and f64.
func expandFloat(l *legalizer, op *ir.Op) *ir.Value {
	switch op.Code {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpFMA, ir.OpSqrt, ir.OpCmp:
		return nil
	case ir.OpDiv:
		return byReciprocal(l, op)
	}
	if l.native(op) {
		return nil
	}
	switch x := op.Args[0]; op.Code {
	case ir.OpNeg, ir.OpAbs:
		return expandSign(l, op)
	case ir.OpRoundEven:
		return roundEven(l, x)
	case ir.OpFloor:
		nearest := l.Arith(ir.OpRoundEven, x)
		return l.Select(l.Cmp(ir.Gt, nearest, x), l.sub(nearest, l.Float(x.Type, 1)), nearest)
	case ir.OpCeil:
		return l.Arith(ir.OpNeg, l.Arith(ir.OpFloor, l.Arith(ir.OpNeg, x)))
	case ir.OpTrunc:
		return withSignOf(l, l.Arith(ir.OpFloor, l.Arith(ir.OpAbs, x)), x)
	}
	return minMax(l, op)
}

// byReciprocal spells out an approximate division, so that all but two products is done once for a divisor that many elements
// share. Both sides are scaled where the divisor or its reciprocal would be subnormal.
func byReciprocal(l *legalizer, op *ir.Op) *ir.Value {
	x, y := op.Args[0], op.Args[1]
	if !op.Has(ir.Approx) || x.Type.Elem != ir.F32 || !hasApprox(l, "rcp", y) {
		return nil
	}
	constant := func(c float64) *ir.Value { return l.Float(y.Type, c) }
	size := l.Arith(ir.OpAbs, y)
	scale := l.Select(l.Cmp(ir.Lt, size, constant(0x1p-126)), constant(0x1p24), constant(1))
	scale = l.Select(l.Cmp(ir.Gt, size, constant(0x1p126)), constant(0.25), scale)
	return l.mul(l.mul(x, scale), mathlib.Call(l.Builder, "rcp", ir.Approx, l.mul(y, scale)))
}

// expandSign does a neg or an abs on the sign bit.
func expandSign(l *legalizer, op *ir.Op) *ir.Value {
	kind, bits := op.Args[0].Type.Elem, l.bits(op.Args[0])
	if op.Code == ir.OpNeg {
		return l.Convert(ir.OpBitcast, l.with(ir.OpXor, bits, signBit(kind)), kind)
	}
	return l.Convert(ir.OpBitcast, l.with(ir.OpAnd, bits, ^signBit(kind)), kind)
}

// withSignOf gives size, which is not negative, the sign of x.
func withSignOf(l *legalizer, size, x *ir.Value) *ir.Value {
	kind := x.Type.Elem
	return l.Convert(ir.OpBitcast, l.or(l.bits(size), l.with(ir.OpAnd, l.bits(x), signBit(kind))), kind)
}

// roundEven lets an addition round, in the binade where floats are 1 apart.
func roundEven(l *legalizer, x *ir.Value) *ir.Value {
	whole := l.Float(x.Type, 1<<52)
	if x.Type.Elem == ir.F32 {
		whole = l.Float(x.Type, 1<<23)
	}
	size := l.Arith(ir.OpAbs, x)
	return l.Select(l.Cmp(ir.Lt, size, whole), withSignOf(l, l.sub(l.add(size, whole), whole), x), x)
}

func minMax(l *legalizer, op *ir.Op) *ir.Value {
	x, y, kind := op.Args[0], op.Args[1], op.Args[0].Type.Elem
	keepsNaN := op.Code == ir.OpMin || op.Code == ir.OpMax
	beats, ties, bestZero, merge := ir.Gt, ir.Ge, uint64(0), ir.OpAnd
	if op.Code == ir.OpMin || op.Code == ir.OpMinNum {
		beats, ties, bestZero, merge = ir.Lt, ir.Le, signBit(kind), ir.OpOr
	}
	if _, ok := x.Const(); ok {
		x, y = y, x
	}
	// Against a constant that may win every tie, one comparison does, since a NaN makes it false.
	if c, ok := y.Const(); ok && c != bestZero^signBit(kind) && !math.IsNaN(scalar.ToFloat(kind, c)) {
		switch {
		case !keepsNaN:
			return l.Select(l.Cmp(beats, x, y), x, y)
		case c == bestZero:
			return l.Select(l.Cmp(ties, y, x), y, x)
		}
		return l.Select(l.Cmp(beats, y, x), y, x)
	}
	other := map[ir.Code]ir.Code{ir.OpMin: ir.OpMinNum, ir.OpMax: ir.OpMaxNum, ir.OpMinNum: ir.OpMin, ir.OpMaxNum: ir.OpMax}[op.Code]
	if l.has(ir.Op{Code: other, Args: op.Args}, x.Type) {
		forX, forY := x, y
		if !keepsNaN {
			forX, forY = y, x
		}
		return l.Select(isNaN(l, x), forX, l.Select(isNaN(l, y), forY, l.Arith(other, x, y)))
	}
	tie := l.Convert(ir.OpBitcast, l.Arith(merge, l.bits(x), l.bits(y)), kind)
	best := l.Select(l.Cmp(ir.Eq, x, y), tie, l.Select(l.Cmp(beats, x, y), x, y))
	if keepsNaN {
		return l.Select(isNaN(l, x), x, best)
	}
	return l.Select(isNaN(l, y), x, best)
}

func isNaN(l *legalizer, x *ir.Value) *ir.Value { return l.Cmp(ir.Ne, x, x) }
