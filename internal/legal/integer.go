package legal

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// ExpandDivisions turns each division by a constant into multiplications. It is for a back end that has kept them through
// [Legalize], so that its analysis of addresses could see them.
func ExpandDivisions(f *ir.Func) {
	l := &legalizer{native: func(*ir.Op) bool { return false }}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code < ir.OpSDiv || op.Code > ir.OpURem {
			return
		}
		l.Builder = &r.Builder
		v := expandInteger(l, op)
		if v != nil {
			r.Replace(op, v)
		}
	})
}

// expandInteger expands the optional ops on i32 and i64.
func expandInteger(l *legalizer, op *ir.Op) *ir.Value {
	switch op.Code {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpShl, ir.OpLShr, ir.OpAShr, ir.OpCmp:
		return nil
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		if divisor, _ := op.Args[1].Const(); divisor == 0 {
			return nil
		}
	}
	if l.native(op) {
		return nil
	}
	x, y := op.Args[0], op.Args[len(op.Args)-1]
	switch op.Code {
	case ir.OpNeg:
		return l.sub(l.Const(x.Type, 0), x)
	case ir.OpAbs:
		return l.Select(l.is(x, ir.Lt, 0), l.Arith(ir.OpNeg, x), x)
	case ir.OpSMin:
		return l.Select(l.Cmp(ir.Lt, x, y), x, y)
	case ir.OpSMax:
		return l.Select(l.Cmp(ir.Gt, x, y), x, y)
	case ir.OpUMin:
		return l.Select(l.Cmp(ir.ULt, x, y), x, y)
	case ir.OpUMax:
		return l.Select(l.Cmp(ir.UGt, x, y), x, y)
	case ir.OpUMulHi:
		return mulHigh(l, x, y)
	case ir.OpClz:
		return leadingZeros(l, x)
	case ir.OpPopCount:
		return countOnes(l, x)
	case ir.OpSDiv:
		return signedQuotient(l, x, y)
	case ir.OpUDiv:
		divisor, _ := y.Const()
		return quotient(l, x, divisor, false)
	case ir.OpSRem:
		return l.sub(x, l.mul(signedQuotient(l, x, y), y))
	}
	divisor, _ := y.Const()
	if divisor&(divisor-1) == 0 {
		return l.with(ir.OpAnd, x, divisor-1)
	}
	return l.sub(x, l.mul(quotient(l, x, divisor, false), y))
}

func mulHigh(l *legalizer, x, y *ir.Value) *ir.Value {
	if x.Type.Elem == ir.I32 {
		return upperHalf(l, l.mul(extend(l, ir.OpZExt, x, ir.I64), extend(l, ir.OpZExt, y, ir.I64)))
	}
	low := func(v *ir.Value) *ir.Value { return l.with(ir.OpAnd, v, 1<<32-1) }
	x0, x1, y0, y1 := low(x), l.shr(x, 32), low(y), l.shr(y, 32)
	middle := l.add(l.mul(x1, y0), l.shr(l.mul(x0, y0), 32))
	carry := l.add(l.mul(x0, y1), low(middle))
	return l.add(l.add(l.mul(x1, y1), l.shr(middle, 32)), l.shr(carry, 32))
}

// upperHalf and lower return the halves of an i64.
func upperHalf(l *legalizer, x *ir.Value) *ir.Value { return lowerHalf(l, l.shr(x, 32)) }
func lowerHalf(l *legalizer, x *ir.Value) *ir.Value { return l.Convert(ir.OpNarrow, x, ir.I32) }

// leadingZeros reads the exponent of a float that holds the top 24 bits, or the low 8, exactly.
func leadingZeros(l *legalizer, x *ir.Value) *ir.Value {
	if x.Type.Elem == ir.I64 {
		upper := upperHalf(l, x)
		below := l.with(ir.OpAdd, l.Arith(ir.OpClz, lowerHalf(l, x)), 32)
		return l.Convert(ir.OpZExt, l.Select(l.is(upper, ir.Eq, 0), below, l.Arith(ir.OpClz, upper)), ir.I64)
	}
	top := l.shr(x, 8)
	short := l.is(top, ir.Eq, 0)
	exponent := l.shr(l.bits(l.Convert(ir.OpSToF, l.Select(short, x, top), ir.F32)), 23)
	zeros := l.sub(l.Select(short, l.Const(x.Type, 127+31), l.Const(x.Type, 127+23)), exponent)
	return l.with(ir.OpSMin, zeros, 32)
}

// countOnes adds up bits in pairs, then in nibbles, then in bytes, and lets a product sum the bytes.
func countOnes(l *legalizer, x *ir.Value) *ir.Value {
	const bytes = 0x0101010101010101
	x = l.sub(x, l.with(ir.OpAnd, l.shr(x, 1), 0x55*bytes))
	x = l.add(l.with(ir.OpAnd, x, 0x33*bytes), l.with(ir.OpAnd, l.shr(x, 2), 0x33*bytes))
	x = l.with(ir.OpAnd, l.add(x, l.shr(x, 4)), 0x0f*bytes)
	return l.shr(l.with(ir.OpMul, x, bytes), x.Type.Elem.Bits()-8)
}

func signedQuotient(l *legalizer, x, y *ir.Value) *ir.Value {
	divisor, _ := y.ConstInt()
	size, negative := uint64(divisor), l.with(ir.OpAShr, x, uint64(x.Type.Elem.Bits()-1))
	if divisor < 0 {
		size, negative = -size, l.Not(negative)
	}
	return l.sub(l.xor(quotient(l, l.Arith(ir.OpAbs, x), size, true), negative), negative)
}

// quotient divides the unsigned x, of n bits, by multiplying it with the reciprocal of divisor rounded up (Granlund and
// Montgomery, 1994). If x is small, at most 2ⁿ⁻¹, a reciprocal of n bits always does; else it may need one bit more.
func quotient(l *legalizer, x *ir.Value, divisor uint64, small bool) *ir.Value {
	shift := bits.Len64(divisor) - 1
	if divisor == 1<<shift {
		return l.shr(x, shift)
	}
	if even := bits.TrailingZeros64(divisor); even > 0 && !small {
		return quotient(l, l.shr(x, even), divisor>>even, true)
	}
	high, low := uint64(1)<<shift, uint64(0)
	if x.Type.Elem == ir.I32 {
		high, low = 0, high<<32
	}
	reciprocal, rest := bits.Div64(high, low, divisor)
	if small || divisor-rest <= 1<<shift {
		return l.shr(l.with(ir.OpUMulHi, x, reciprocal+1), shift)
	}
	// The next bit of the reciprocal is 0, as rest is under half the divisor. The top bit, which wraps away, is added as x.
	product := l.with(ir.OpUMulHi, x, 2*reciprocal+1)
	return l.shr(l.add(l.shr(l.sub(x, product), 1), product), shift)
}
