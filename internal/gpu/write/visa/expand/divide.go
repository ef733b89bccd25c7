package expand

import "github.com/tilego/tilego/internal/ir"

// The fields of an f32.
const (
	fractionBits = 23
	fractionMask = 1<<fractionBits - 1
	oneBits      = 127 << fractionBits
	infinityBits = 255 << fractionBits
	signBit      = 1 << 31
)

// division expands the quotients and roots that the chip lacks. What remains is a quotient with the flag Approx and a
// numerator of 1, which is the chip's reciprocal. The expansions allow for an error of 2 ULP in that, and in rsqrt.
func (e expander) division(op *ir.Op) *ir.Value {
	switch op.Code {
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		return e.integerDivision(op.Code, op.Args[0], op.Args[1])
	case ir.OpDiv, ir.OpSqrt:
	default:
		return nil
	}
	switch x := op.Args[0]; {
	case x.Type.Elem != ir.F32:
		return nil
	case op.Code == ir.OpDiv && op.Has(ir.Approx):
		return e.roughQuotient(x, op.Args[1])
	case op.Has(ir.Approx) || e.chip.RoundsDivision:
		return nil
	case op.Code == ir.OpDiv:
		return e.roundedQuotient(x, op.Args[1])
	default:
		return e.roundedRoot(x)
	}
}

func (e expander) single(x float64) *ir.Value      { return e.Float(ir.Scalar(ir.F32), x) }
func (e expander) fromBits(x *ir.Value) *ir.Value  { return e.Cast(x, ir.Scalar(ir.F32)) }
func (e expander) fma(x, y, z *ir.Value) *ir.Value { return e.Arith(ir.OpFMA, x, y, z) }

// residue returns z − x·y, rounded once.
func (e expander) residue(x, y, z *ir.Value) *ir.Value { return e.fma(e.Arith(ir.OpNeg, x), y, z) }

func (e expander) reciprocal(x *ir.Value) *ir.Value {
	return e.Flagged(ir.OpDiv, ir.Approx, e.single(1), x)
}

func (e expander) integerDivision(code ir.Code, x, y *ir.Value) *ir.Value {
	divide := e.divideWords
	if x.Type.Elem == ir.I64 {
		divide = e.divideLongs
	}
	if code == ir.OpUDiv || code == ir.OpURem {
		quotient, rest := divide(x, y)
		if code == ir.OpUDiv {
			return quotient
		}
		return rest
	}
	top := int64(x.Type.Elem.Bits() - 1)
	negate := func(v, where *ir.Value) *ir.Value { return e.sub(e.xor(v, where), where) }
	xSign, ySign := e.with(ir.OpAShr, x, top), e.with(ir.OpAShr, y, top)
	quotient, rest := divide(negate(x, xSign), negate(y, ySign))
	if code == ir.OpSDiv {
		return negate(quotient, e.xor(xSign, ySign))
	}
	return negate(rest, xSign)
}

// divideWords starts from a float just under 2³²/y. A step of Newton's method then leaves the quotient at most 2 short.
func (e expander) divideWords(x, y *ir.Value) (quotient, rest *ir.Value) {
	inverse := e.Convert(ir.OpFToU, e.mul(e.reciprocal(e.Convert(ir.OpUToF, y, ir.F32)), e.single(1<<32-1<<12)), ir.I32)
	inverse = e.add(inverse, e.Arith(ir.OpUMulHi, inverse, e.mul(e.Arith(ir.OpNeg, y), inverse)))
	quotient = e.Arith(ir.OpUMulHi, x, inverse)
	rest = e.sub(x, e.mul(quotient, y))
	for range 2 {
		short := e.allOnes(e.Cmp(ir.UGe, rest, y))
		quotient, rest = e.sub(quotient, short), e.sub(rest, e.and(y, short))
	}
	return quotient, rest
}

// divideLongs finds a bit at a time, unless both operands fit in words, as indices mostly do.
func (e expander) divideLongs(x, y *ir.Value) (quotient, rest *ir.Value) {
	a, b := e.halves(x), e.halves(y)
	results := e.If(e.is(e.or(a[1], b[1]), ir.Eq, 0), func() []*ir.Value {
		quotient, rest := e.divideWords(a[0], b[0])
		return []*ir.Value{e.Pack(quotient, e.I32(0)), e.Pack(rest, e.I32(0))}
	}, func() []*ir.Value {
		return e.For(e.I32(0), e.I32(64), e.I32(1), []*ir.Value{x, e.Int(x.Type, 0)}, func(_ *ir.Value, v []*ir.Value) []*ir.Value {
			rest := e.or(e.with(ir.OpShl, v[1], 1), e.with(ir.OpLShr, v[0], 63))
			fits := e.Cmp(ir.UGe, rest, y)
			return []*ir.Value{e.or(e.with(ir.OpShl, v[0], 1), e.Convert(ir.OpZExt, fits, ir.I64)), e.Select(fits, e.sub(rest, y), rest)}
		})
	})
	return results[0], results[1]
}

// roughQuotient scales a divisor whose reciprocal would overflow or lose bits.
func (e expander) roughQuotient(x, y *ir.Value) *ir.Value {
	size := e.Arith(ir.OpAbs, y)
	scale := e.Select(e.Cmp(ir.Lt, size, e.single(0x1p-126)), e.single(0x1p24), e.single(1))
	scale = e.Select(e.Cmp(ir.Gt, size, e.single(0x1p126)), e.single(0.25), scale)
	return e.mul(e.mul(x, scale), e.reciprocal(e.mul(y, scale)))
}

// normalised returns |x| as a fraction in [1, 2) and a biased exponent, and whether x is finite and not zero.
func (e expander) normalised(x *ir.Value) (fraction, exponent, regular *ir.Value) {
	size := e.Arith(ir.OpAbs, x)
	tiny := e.Cmp(ir.Lt, size, e.single(0x1p-126))
	bits := e.Pack(e.mul(size, e.Select(tiny, e.single(0x1p24), e.single(1))))
	fraction = e.fromBits(e.with(ir.OpOr, e.with(ir.OpAnd, bits, fractionMask), oneBits))
	exponent = e.sub(e.with(ir.OpLShr, bits, fractionBits), e.with(ir.OpAnd, e.allOnes(tiny), 24))
	return fraction, exponent, e.is(e.with(ir.OpAdd, bits, -1), ir.ULt, infinityBits-1)
}

// roundedQuotient divides the fractions by Newton's method. A subnormal result must not be rounded twice, so there
// the sign of the remainder goes below the last bit, and the rounding is done in integers.
func (e expander) roundedQuotient(x, y *ir.Value) *ir.Value {
	a, xExponent, xRegular := e.normalised(x)
	b, yExponent, yRegular := e.normalised(y)
	inverse := e.reciprocal(b)
	inverse = e.fma(e.residue(b, inverse, e.single(1)), inverse, inverse)
	q := e.mul(a, inverse)
	q = e.fma(e.residue(b, q, a), inverse, q)
	q = e.nearest(q, a, b)

	exponent := e.add(e.with(ir.OpLShr, e.Pack(q), fractionBits), e.sub(xExponent, yExponent))
	rest := e.residue(b, q, a)
	sticky := e.sub(e.allOnes(e.Cmp(ir.Lt, rest, e.single(0))), e.allOnes(e.Cmp(ir.Gt, rest, e.single(0))))
	digits := e.add(e.with(ir.OpShl, e.with(ir.OpOr, e.with(ir.OpAnd, e.Pack(q), fractionMask), 1<<fractionBits), 2), sticky)
	dropped := e.with(ir.OpSMin, e.with(ir.OpSMax, e.sub(e.I32(3), exponent), 2), 28)
	half := e.Arith(ir.OpLShr, e.I32(1<<31-1), e.sub(e.I32(32), dropped)) // less one, which an odd result adds
	digits = e.Arith(ir.OpLShr, e.add(e.add(digits, half), e.with(ir.OpAnd, e.Arith(ir.OpLShr, digits, dropped), 1)), dropped)
	above := e.with(ir.OpSMin, e.with(ir.OpSMax, e.with(ir.OpAdd, exponent, -1), 0), 254)
	size := e.with(ir.OpUMin, e.add(digits, e.with(ir.OpShl, above, fractionBits)), infinityBits)

	ySign := e.with(ir.OpAnd, e.Pack(y), signBit)
	regular := e.fromBits(e.or(size, e.xor(e.with(ir.OpAnd, e.Pack(x), signBit), ySign)))
	special := e.mul(x, e.reciprocal(e.Select(yRegular, e.fromBits(e.with(ir.OpOr, ySign, oneBits)), y)))
	return e.Select(e.and(xRegular, yRegular), regular, special)
}

// nearest returns q, which is within an ULP of a/b, or its neighbour on the other side, whichever leaves less over.
func (e expander) nearest(q, a, b *ir.Value) *ir.Value {
	rest := e.residue(b, q, a)
	other := e.fromBits(e.add(e.Pack(q), e.with(ir.OpOr, e.with(ir.OpAShr, e.Pack(rest), 31), 1)))
	return e.Select(e.Cmp(ir.Lt, e.Arith(ir.OpAbs, e.residue(b, other, a)), e.Arith(ir.OpAbs, rest)), other, q)
}

// roundedRoot gets within an ULP by a step of Newton's method, and then picks by Tuckerman's test: s is the rounded
// root of x exactly if below·s < x ≤ above·s, for the neighbours of s.
func (e expander) roundedRoot(x *ir.Value) *ir.Value {
	tiny := e.Cmp(ir.Lt, x, e.single(0x1p-64))
	scaled := e.mul(x, e.Select(tiny, e.single(0x1p96), e.single(1)))
	inverse := e.Value(ir.OpMath, x.Type, ir.Text("rsqrt"), scaled)
	s := e.mul(scaled, inverse)
	s = e.fma(e.residue(s, s, scaled), e.mul(inverse, e.single(0.5)), s)
	below, above := e.fromBits(e.with(ir.OpAdd, e.Pack(s), -1)), e.fromBits(e.with(ir.OpAdd, e.Pack(s), 1))
	root := e.Select(e.Cmp(ir.Le, e.residue(below, s, scaled), e.single(0)), below, s)
	root = e.Select(e.Cmp(ir.Gt, e.residue(above, s, scaled), e.single(0)), above, root)
	root = e.mul(root, e.Select(tiny, e.single(0x1p-48), e.single(1)))
	return e.Select(e.or(e.Cmp(ir.Eq, x, e.single(0)), e.is(e.Pack(x), ir.Eq, infinityBits)), x, root)
}
