package legal

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

func intToFloat(l *legalizer, op *ir.Op) *ir.Value {
	x, from, to := op.Args[0], op.Args[0].Type.Elem, op.Result().Type.Elem
	switch {
	case from == ir.I1:
		t, truth := op.Result().Type, 1.0
		if op.Code == ir.OpSToF {
			truth = -1
		}
		return l.Select(x, l.Float(t, truth), l.Float(t, 0))
	case to == ir.BF16 && from >= ir.I32:
		return rounded(l.Builder, l.Convert(op.Code, fitSingle(l, op.Code, x), ir.F32), to)
	case to.IsNarrowFloat(): // an integer that f32 rounds is beyond the range of the others
		return rounded(l.Builder, l.Convert(op.Code, x, ir.F32), to)
	case from < ir.I32 && op.Code == ir.OpSToF:
		return l.Convert(ir.OpSToF, l.Convert(ir.OpSExt, x, ir.I32), to)
	case from < ir.I32:
		return l.Convert(ir.OpSToF, l.Convert(ir.OpZExt, x, ir.I32), to)
	case from == ir.I32 && op.Code == ir.OpSToF, l.native(op):
		return nil
	case from == ir.I32:
		high, low := l.Convert(ir.OpSToF, l.shr(x, 16), to), l.Convert(ir.OpSToF, l.with(ir.OpAnd, x, 0xffff), to)
		return l.Arith(ir.OpFMA, high, l.Float(high.Type, 1<<16), low)
	case to == ir.F64:
		high, low := l.Convert(op.Code, upperHalf(l, x), to), l.Convert(ir.OpUToF, lowerHalf(l, x), to)
		return l.Arith(ir.OpFMA, high, l.Float(high.Type, 1<<32), low)
	}
	return longToSingle(l, op.Code, x)
}

// longToSingle cuts x to 48 bits, whose halves are exact in f32, so that only their sum rounds. It needs no f64.
func longToSingle(l *legalizer, code ir.Code, x *ir.Value) *ir.Value {
	shifted, shift := x, ir.OpLShr
	if code == ir.OpSToF {
		shifted, shift = l.with(ir.OpAdd, x, 1<<47), ir.OpAShr
	}
	small := l.is(l.shr(shifted, 48), ir.Eq, 0)
	x = l.Select(small, x, l.with(shift, stickyShift(l, x, 16), 16))
	high, low := l.Convert(ir.OpSToF, lowerHalf(l, l.shr(x, 24)), ir.F32), l.Convert(ir.OpSToF, l.with(ir.OpAnd, lowerHalf(l, x), 1<<24-1), ir.F32)
	return l.mul(l.Arith(ir.OpFMA, high, l.Float(high.Type, 1<<24), low), l.Select(small, l.Float(high.Type, 1), l.Float(high.Type, 1<<16)))
}

// stickyShift clears the low n bits of x, and sets the next if any was set: a later rounding well above it comes out the same.
func stickyShift(l *legalizer, x *ir.Value, n int) *ir.Value {
	low := uint64(1)<<n - 1
	return l.with(ir.OpAnd, l.or(x, l.with(ir.OpAdd, l.with(ir.OpAnd, x, low), low)), ^low)
}

// fitSingle cuts an integer to between 10 and 24 significant bits, which an f32 holds and which round to the same bf16.
func fitSingle(l *legalizer, toFloat ir.Code, x *ir.Value) *ir.Value {
	size, fitted := l.Arith(ir.OpAbs, l.Convert(toFloat, x, ir.F32)), x
	for cut := 14; cut+10 < x.Type.Elem.Bits(); cut += 14 {
		fitted = l.Select(l.Cmp(ir.Ge, size, l.Float(size.Type, math.Ldexp(1, cut+10))), stickyShift(l, x, cut), fitted)
	}
	return fitted
}

func floatToInt(l *legalizer, op *ir.Op) *ir.Value {
	x, to := op.Args[0], op.Result().Type.Elem
	switch {
	case x.Type.Elem.IsNarrowFloat():
		return l.Convert(op.Code, single(l.Builder, x), to)
	case to < ir.I32:
		least, most := uint64(0), to.Wrap(math.MaxUint64)
		if op.Code == ir.OpFToS {
			least, most = -signBit(to), signBit(to)-1
		}
		return l.Convert(ir.OpNarrow, l.with(ir.OpSMin, l.with(ir.OpSMax, l.Convert(ir.OpFToS, x, ir.I32), least), most), to)
	case to == ir.I32 && op.Code == ir.OpFToS, l.native(op):
		return nil
	case op.Code == ir.OpFToU:
		half := l.Float(x.Type, float64(signBit(to)))
		high := l.Cmp(ir.Ge, x, half)
		signed := l.Convert(ir.OpFToS, l.Select(high, l.sub(x, half), x), to)
		return l.Select(high, l.with(ir.OpOr, signed, signBit(to)), l.with(ir.OpSMax, signed, 0))
	case x.Type.Elem == ir.F32:
		return singleToLong(l, x)
	}
	return toLong(l, x)
}

// singleToLong converts |x|, whose halves are exact in f32, and then gives it its sign. It needs no f64.
func singleToLong(l *legalizer, x *ir.Value) *ir.Value {
	limit := l.Float(x.Type, 1<<63)
	size := l.Arith(ir.OpMin, l.Arith(ir.OpAbs, x), limit)
	high := l.Arith(ir.OpTrunc, l.mul(size, l.Float(x.Type, 0x1p-32)))
	half := func(v *ir.Value) *ir.Value { return l.Convert(ir.OpZExt, l.Convert(ir.OpFToU, v, ir.I32), ir.I64) }
	whole := l.or(l.shl(half(high), 32), half(l.Arith(ir.OpFMA, high, l.Float(x.Type, -0x1p32), size)))
	signed := l.Select(l.Cmp(ir.Lt, x, l.Float(x.Type, 0)), l.Arith(ir.OpNeg, whole), whole)
	return l.Select(l.Cmp(ir.Ge, x, limit), l.Const(whole.Type, math.MaxInt64), signed)
}

// toLong converts an f64 to an i64 half by half. The upper half saturates by itself, and NaN gives two zeros.
func toLong(l *legalizer, x *ir.Value) *ir.Value {
	whole := l.Arith(ir.OpTrunc, l.Arith(ir.OpMax, x, l.Float(x.Type, math.MinInt64)))
	high := l.Convert(ir.OpFToS, l.Arith(ir.OpFloor, l.mul(whole, l.Float(x.Type, 0x1p-32))), ir.I32)
	low := l.Convert(ir.OpFToU, l.Arith(ir.OpFMA, l.Convert(ir.OpSToF, high, ir.F64), l.Float(x.Type, -0x1p32), whole), ir.I32)
	return l.or(l.shl(l.Convert(ir.OpZExt, high, ir.I64), 32), l.Convert(ir.OpZExt, low, ir.I64))
}
