package spirv

import (
	"math"

	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/ir"
)

// divide keeps clear of the divisors 0 and −1, at which a driver may fault.
// A signed remainder comes from the quotient, since Vulkan leaves that of negative numbers open.
func divide(w *writer, op *ir.Op, k ir.Kind, x, y id) id {
	n, known := op.Args[1].ConstInt()
	safe, signed := known && n > 0, op.Code == ir.OpSDiv || op.Code == ir.OpSRem
	nonZero := func(y id) id {
		if safe {
			return y
		}
		return call(w, integerFunctions[ir.OpUMax], k, y, w.constant(k, 1))
	}
	var quotient id
	switch long := k == ir.I64 && !w.Kernel; {
	case long && signed:
		size := func(x id) id { return call(w, integerFunctions[ir.OpAbs], k, x) }
		quotient = longQuotient(w, size(x), nonZero(size(y)))
		negative := w.is(spv.OpSLessThan, w.do(spv.OpBitwiseXor, k, x, y), w.constant(k, 0))
		quotient = w.choose(k, negative, w.do(spv.OpSNegate, k, quotient), quotient)
	case long:
		quotient = longQuotient(w, x, nonZero(y))
	case op.Code == ir.OpURem:
		return w.do(spv.OpUMod, k, x, nonZero(y))
	case !signed:
		quotient = w.do(spv.OpUDiv, k, x, nonZero(y))
	case safe:
		quotient = w.do(spv.OpSDiv, k, x, y)
	default:
		small := w.is(spv.OpULessThan, w.with(spv.OpIAdd, k, y, 1), w.constant(k, 2))
		quotient = w.choose(k, small, w.do(spv.OpSNegate, k, x), w.do(spv.OpSDiv, k, x, w.choose(k, small, w.constant(k, 1), y)))
	}
	if op.Code == ir.OpSDiv || op.Code == ir.OpUDiv {
		return quotient
	}
	return w.do(spv.OpISub, k, x, w.multiply(k, quotient, y))
}

// longQuotient divides unsigned 64-bit integers without Vulkan's instruction: of several in a row, NVIDIA's driver can
// give all but the first the result of the last.
func longQuotient(w *writer, x, y id) id {
	short := w.is(spv.OpIEqual, halves(w, w.do(spv.OpBitwiseOr, ir.I64, x, y))[1], w.word(0))
	return w.either(short, func() []id { return []id{w.typ(ir.I64)} }, func() []id {
		return []id{w.do(spv.OpUConvert, ir.I64, w.do(spv.OpUDiv, ir.I32, halves(w, x)[0], halves(w, y)[0]))}
	}, func() []id {
		return []id{byReciprocal(w, x, y)}
	})[0]
}

// byReciprocal takes 2⁶⁴/y to 14 bits from the top of y. Three of Newton's steps bring it within 2 from below, so the
// quotient is then at most 2 short.
func byReciprocal(w *writer, x, y id) id {
	const k = ir.I64
	zeros := countBits(w, ir.OpClz, k, y)
	top := w.with(spv.OpShiftRightLogical, ir.I32, halves(w, w.do(spv.OpShiftLeftLogical, k, y, zeros))[1], 16)
	r := w.do(spv.OpUConvert, k, w.do(spv.OpUDiv, ir.I32, w.constant(ir.I32, math.MaxUint32), w.with(spv.OpIAdd, ir.I32, top, 1)))
	r = w.do(spv.OpShiftRightLogical, k, w.with(spv.OpShiftLeftLogical, k, r, 47), w.do(spv.OpISub, k, w.constant(k, 63), zeros))
	for range 3 {
		r = w.do(spv.OpIAdd, k, r, upperProduct(w, k, r, w.do(spv.OpIMul, k, r, w.do(spv.OpSNegate, k, y))))
	}
	quotient := upperProduct(w, k, x, r)
	for range 2 {
		short := w.is(spv.OpUGreaterThanEqual, w.do(spv.OpISub, k, x, w.multiply(k, quotient, y)), y)
		quotient = w.do(spv.OpIAdd, k, quotient, extend(w, short, ir.I1, k, false))
	}
	return quotient
}
