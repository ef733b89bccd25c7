package legal

import (
	"math"
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// format describes a narrow float. The last three fields are encodings without the sign.
type format struct {
	mantissa, bias         int
	largest, overflow, nan uint64
}

// formatOf reads a format off its encodings. That of 1 is the bias, which is odd, above the mantissa.
func formatOf(k ir.Kind) format {
	one := scalar.FromFloat(k, 1)
	mantissa := bits.TrailingZeros64(one)
	return format{
		mantissa: mantissa,
		bias:     int(one >> mantissa),
		largest:  scalar.FromFloatTowardZero(k, math.MaxFloat64),
		overflow: scalar.FromFloat(k, math.Inf(1)),
		nan:      scalar.FromFloat(k, math.NaN()),
	}
}

const singleInf = 0x7f800000

// dropped is how many bits of mantissa an f32 has more, and rebias how much more its exponent field holds.
func (f format) dropped() int   { return 23 - f.mantissa }
func (f format) rebias() uint64 { return uint64(127-f.bias) << 23 }

// unit returns the least positive number.
func (f format) unit() float64 { return math.Ldexp(1, 1-f.bias-f.mantissa) }

func floatToFloat(l *legalizer, op *ir.Op) *ir.Value {
	x, from, to := op.Args[0], op.Args[0].Type.Elem, op.Result().Type.Elem
	switch towardZero := op.Has(ir.TowardZero); {
	case from.IsNarrowFloat() && to != ir.F32:
		return like(l.Builder, op, to, single(l.Builder, x))
	case from == ir.F64 && to != ir.F32:
		return like(l.Builder, op, to, truncate(l, x, true))
	case towardZero && from < to:
		return l.Convert(ir.OpFConvert, x, to)
	case !towardZero && (from == ir.F64 || to == ir.F64), l.native(op):
		return nil
	case from == ir.F64:
		return truncate(l, x, false)
	case to == ir.F32:
		return decode(l, x)
	default:
		return l.Convert(ir.OpBitcast, l.Convert(ir.OpNarrow, encode(l, x, to, towardZero), ir.IntKind(to.Bits())), to)
	}
}

// truncate rounds an f64 towards zero to an f32. If sticky, it sets the last bit of an inexact result, so that a second
// rounding gives what a single one would.
func truncate(l *legalizer, x *ir.Value, sticky bool) *ir.Value {
	nearest := l.Convert(ir.OpFConvert, x, ir.F32)
	back := l.Convert(ir.OpFConvert, nearest, ir.F64)
	grew := l.Cmp(ir.Gt, l.Arith(ir.OpAbs, back), l.Arith(ir.OpAbs, x))
	bits := l.sub(l.bits(nearest), l.Convert(ir.OpZExt, grew, ir.I32))
	if sticky {
		bits = l.or(bits, l.Convert(ir.OpZExt, l.Cmp(ir.Ne, back, x), ir.I32))
	}
	return l.Convert(ir.OpBitcast, bits, ir.F32)
}

// decode widens a narrow float to f32. No step meets a subnormal f32, which some devices flush and others crawl over.
func decode(l *legalizer, x *ir.Value) *ir.Value {
	kind, result := x.Type.Elem, x.Type.WithElem(ir.F32)
	bits := l.Convert(ir.OpZExt, l.bits(x), ir.I32)
	switch {
	case kind == ir.BF16:
		return l.Convert(ir.OpBitcast, l.shl(bits, 16), ir.F32)
	case kind == ir.F8E5M2 && l.has(ir.Op{Code: ir.OpFConvert, Args: []*ir.Value{{Type: x.Type.WithElem(ir.F16)}}}, result):
		return single(l.Builder, l.Convert(ir.OpBitcast, l.Convert(ir.OpNarrow, l.shl(bits, 8), ir.I16), ir.F16))
	}
	f, size := formatOf(kind), l.with(ir.OpAnd, bits, signBit(kind)-1)
	fields := l.shl(size, f.dropped())
	subnormal := l.bits(l.mul(l.Convert(ir.OpSToF, size, ir.F32), l.Float(result, f.unit())))
	wide := l.Select(l.is(size, ir.Lt, 1<<f.mantissa), subnormal, l.with(ir.OpAdd, fields, f.rebias()))
	wide = l.Select(l.is(size, ir.Gt, f.largest), l.with(ir.OpOr, fields, singleInf), wide)
	return l.Convert(ir.OpBitcast, l.or(wide, l.shl(l.xor(bits, size), 32-kind.Bits())), ir.F32)
}

// encode rounds an f32 to a narrow float, whose bits it returns in an i32.
func encode(l *legalizer, x *ir.Value, to ir.Kind, towardZero bool) *ir.Value {
	bits := l.bits(x)
	if to == ir.BF16 {
		return l.Select(isNaN(l, x), l.Const(bits.Type, 0x7fc0), dropBits(l, bits, 16, towardZero))
	}
	f, size := formatOf(to), l.with(ir.OpAnd, bits, 1<<31-1)
	normal, abs := dropBits(l, l.with(ir.OpSub, size, f.rebias()), f.dropped(), towardZero), l.Convert(ir.OpBitcast, size, ir.F32)
	var subnormal *ir.Value
	if towardZero {
		normal = l.Select(l.is(size, ir.Eq, singleInf), l.Const(bits.Type, f.overflow), l.with(ir.OpSMin, normal, f.largest))
		subnormal = l.Convert(ir.OpFToS, l.mul(abs, l.Float(x.Type, 1/f.unit())), ir.I32)
	} else {
		normal = l.with(ir.OpSMin, normal, f.overflow)
		// Next to this number f32s are one unit apart, so the addition rounds, and leaves the count in the low bits.
		anchor := l.Float(x.Type, f.unit()*(1<<23))
		subnormal = l.sub(l.bits(l.add(abs, anchor)), l.bits(anchor))
	}
	narrow := l.Select(l.is(size, ir.Lt, f.rebias()+1<<23), subnormal, normal)
	narrow = l.Select(l.is(size, ir.Gt, singleInf), l.Const(bits.Type, f.nan), narrow)
	return l.or(narrow, l.shr(l.xor(bits, size), 32-to.Bits()))
}

// dropBits shifts right by n, rounding towards zero or to nearest even.
func dropBits(l *legalizer, x *ir.Value, n int, towardZero bool) *ir.Value {
	if !towardZero {
		x = l.add(l.with(ir.OpAdd, x, 1<<(n-1)-1), l.with(ir.OpAnd, l.shr(x, n), 1))
	}
	return l.shr(x, n)
}
