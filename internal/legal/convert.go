package legal

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

func (l *legalizer) intToFloat(op *ir.Op) *ir.Value {
	x, from, to := op.Args[0], op.Args[0].Type.Elem, op.Result().Type.Elem
	switch {
	case to == ir.BF16 && from >= ir.I32:
		return rounded(l.Builder, l.Convert(op.Code, l.fitSingle(op.Code, x), ir.F32), to)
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
		high, low := l.Convert(op.Code, l.upper(x), to), l.Convert(ir.OpUToF, l.lower(x), to)
		return l.Arith(ir.OpFMA, high, l.Float(high.Type, 1<<32), low)
	}
	shifted := x
	if op.Code == ir.OpSToF {
		shifted = l.with(ir.OpAdd, x, 1<<52)
	}
	fitted := l.Select(l.is(l.shr(shifted, 53), ir.Eq, 0), x, l.sticky(x, 11))
	return l.Convert(ir.OpFConvert, l.Convert(op.Code, fitted, ir.F64), ir.F32)
}

// sticky clears the low n bits of x, and sets the next if any was set: a later rounding well above it comes out the same.
func (l *legalizer) sticky(x *ir.Value, n int) *ir.Value {
	low := uint64(1)<<n - 1
	return l.with(ir.OpAnd, l.or(x, l.with(ir.OpAdd, l.with(ir.OpAnd, x, low), low)), ^low)
}

// fitSingle cuts an integer to between 10 and 24 significant bits, which an f32 holds and which round to the same bf16.
func (l *legalizer) fitSingle(toFloat ir.Code, x *ir.Value) *ir.Value {
	size, fitted := l.Arith(ir.OpAbs, l.Convert(toFloat, x, ir.F32)), x
	for cut := 14; cut+10 < x.Type.Elem.Bits(); cut += 14 {
		fitted = l.Select(l.Cmp(ir.Ge, size, l.Float(size.Type, math.Ldexp(1, cut+10))), l.sticky(x, cut), fitted)
	}
	return fitted
}

func (l *legalizer) floatToInt(op *ir.Op) *ir.Value {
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
	}
	return l.toLong(l.Convert(ir.OpFConvert, x, ir.F64))
}

// toLong converts an f64 to an i64 half by half. The upper half saturates by itself, and NaN gives two zeros.
func (l *legalizer) toLong(x *ir.Value) *ir.Value {
	whole := l.Arith(ir.OpTrunc, l.Arith(ir.OpMax, x, l.Float(x.Type, math.MinInt64)))
	high := l.Convert(ir.OpFToS, l.Arith(ir.OpFloor, l.mul(whole, l.Float(x.Type, 0x1p-32))), ir.I32)
	low := l.Convert(ir.OpFToU, l.Arith(ir.OpFMA, l.Convert(ir.OpSToF, high, ir.F64), l.Float(x.Type, -0x1p32), whole), ir.I32)
	return l.or(l.shl(l.Convert(ir.OpZExt, high, ir.I64), 32), l.Convert(ir.OpZExt, low, ir.I64))
}
