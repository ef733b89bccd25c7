package spirv

import (
	"math"

	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

var floatFunctions = map[ir.Code]extended{
	ir.OpAbs:       {spv.GLSLFAbs, spv.OpenCLFabs},
	ir.OpSqrt:      {spv.GLSLSqrt, spv.OpenCLSqrt},
	ir.OpFloor:     {spv.GLSLFloor, spv.OpenCLFloor},
	ir.OpCeil:      {spv.GLSLCeil, spv.OpenCLCeil},
	ir.OpTrunc:     {spv.GLSLTrunc, spv.OpenCLTrunc},
	ir.OpRoundEven: {spv.GLSLRoundEven, spv.OpenCLRint},
}

var mathFunctions = map[ir.Text]extended{
	"exp2": {spv.GLSLExp2, spv.OpenCLExp2}, "log2": {spv.GLSLLog2, spv.OpenCLLog2}, "rsqrt": {spv.GLSLInverseSqrt, spv.OpenCLRsqrt},
}

func number(w *writer, k ir.Kind, x float64) id { return w.constant(k, scalar.FromFloat(k, x)) }

func float(w *writer, op *ir.Op, k ir.Kind, args []id) id {
	// Neither API rounds a quotient or a root of f32 rightly. Drivers that split a multiply-add run on CPUs, which do.
	mend := k == ir.F32 && !op.Has(ir.Approx) && w.FMA != target.FMASplit
	for i, arg := range op.Args {
		if bits, ok := arg.Const(); ok && w.AvoidsNegation && (bits == scalar.FromFloat(k, -1) || bits == 1<<(k.Bits()-1)) {
			args[i] = w.hidden(k, args[i]) // with these the driver would make a negation of its own
		}
	}
	switch code := op.Code; {
	case code == ir.OpNeg:
		return negate(w, k, args[0])
	case code == ir.OpMath && op.Attr == ir.Text("exp"):
		return call(w, mathFunctions["exp2"], k, w.do(spv.OpFMul, k, args[0], number(w, k, math.Log2E)))
	case code == ir.OpMath:
		return call(w, mathFunctions[op.Attr.(ir.Text)], k, args...)
	case code == ir.OpFMA:
		return fma(w, k, args[0], args[1], args[2])
	case code == ir.OpDiv && mend:
		return quotient(w, args[0], args[1])
	case code == ir.OpDiv:
		return w.do(spv.OpFDiv, k, args...)
	case code == ir.OpSqrt && mend:
		return root(w, args[0])
	case ir.OpMin <= code && code <= ir.OpMaxNum:
		return bound(w, code, k, args[0], args[1])
	case direct[code].float != 0:
		return w.do(direct[code].float, k, args...)
	}
	return call(w, floatFunctions[op.Code], k, args...)
}

func negate(w *writer, k ir.Kind, x id) id {
	if w.AvoidsNegation {
		return w.do(spv.OpFMul, k, x, w.hidden(k, number(w, k, -1)))
	}
	return w.do(spv.OpFNegate, k, x)
}

func isNaN(w *writer, x id) id { return w.do(spv.OpIsNan, ir.I1, x) }

// extreme is a minimum or a maximum that may be NaN, in two parts. The next in a chain builds on those, which leaves
// a reduction with one select.
type extreme struct{ number, isNaN id }

func partsOf(w *writer, x id) extreme {
	if parts, ok := w.extremes[x]; ok {
		return parts
	}
	return extreme{x, isNaN(w, x)}
}

// bound is one of the four minima and maxima.
func bound(w *writer, code ir.Code, k ir.Kind, x, y id) id {
	if code == ir.OpMinNum || code == ir.OpMaxNum {
		return boundOfNumbers(w, code == ir.OpMinNum, k, x, y)
	}
	a, b := partsOf(w, x), partsOf(w, y)
	parts := extreme{boundOfNumbers(w, code == ir.OpMin, k, a.number, b.number), w.is(spv.OpLogicalOr, a.isNaN, b.isNaN)}
	result := w.choose(k, parts.isNaN, number(w, k, math.NaN()), parts.number)
	w.extremes[result] = parts
	return result
}

func boundOfNumbers(w *writer, least bool, k ir.Kind, x, y id) id {
	f, merge := extended{spv.GLSLNMax, spv.OpenCLFmax}, spv.OpBitwiseAnd
	if least {
		f, merge = extended{spv.GLSLNMin, spv.OpenCLFmin}, spv.OpBitwiseOr
	}
	best, bits := call(w, f, k, x, y), ir.IntKind(k.Bits())
	if w.OrdersZeros {
		return best
	}
	tie := cast(w, w.do(merge, bits, cast(w, x, k, bits), cast(w, y, k, bits)), bits, k)
	return w.choose(k, w.is(spv.OpFOrdEqual, x, y), tie, best)
}

func fma(w *writer, k ir.Kind, x, y, z id) id {
	switch {
	case w.FMA == target.FMAGuaranteed:
		w.Capability(spv.CapabilityFMAKHR, "SPV_KHR_fma")
		return w.do(spv.OpFmaKHR, k, x, y, z)
	case w.FMA == target.FMASplit && k == ir.F64:
		return splitFMA(w, x, y, z)
	case w.FMA == target.FMASplit && w.Float64:
		// The product is exact in f64.
		wide := func(x id) id { return w.do(spv.OpFConvert, ir.F64, x) }
		return w.do(spv.OpFConvert, k, sumToOdd(w, w.do(spv.OpFMul, ir.F64, wide(x), wide(y)), wide(z)))
	}
	return w.precise(call(w, extended{spv.GLSLFma, spv.OpenCLFma}, k, x, y, z))
}

// splitFMA adds to the plain x·y + z the rounding errors of its product (Dekker) and of its sum.
func splitFMA(w *writer, x, y, z id) id {
	const k = ir.F64
	add := func(x, y id) id { return w.do(spv.OpFAdd, k, x, y) }
	sub := func(x, y id) id { return w.do(spv.OpFSub, k, x, y) }
	mul := func(x, y id) id { return w.do(spv.OpFMul, k, x, y) }
	upper := func(x id) id {
		bits := cast(w, x, k, ir.I64)
		finite := w.is(spv.OpFOrdLessThan, call(w, floatFunctions[ir.OpAbs], k, x), number(w, k, 0x1p1023)) // once rounded up
		rounded := w.choose(ir.I64, finite, w.with(spv.OpIAdd, ir.I64, bits, 1<<26), bits)
		return cast(w, w.with(spv.OpBitwiseAnd, ir.I64, rounded, 1<<64-1<<27), ir.I64, k)
	}
	product, xHigh, yHigh := mul(x, y), upper(x), upper(y)
	xLow, yLow := sub(x, xHigh), sub(y, yHigh)
	lost := add(add(add(sub(mul(xHigh, yHigh), product), mul(xHigh, yLow)), mul(xLow, yHigh)), mul(xLow, yLow))
	sum, rest := twoSum(w, product, z)
	lost = sumToOdd(w, lost, rest)
	return w.choose(k, w.is(spv.OpFOrdNotEqual, lost, number(w, k, 0)), orElse(w, k, add(sum, lost), sum), sum)
}

// twoSum returns a sum of f64 and its rounding error (Knuth).
func twoSum(w *writer, x, y id) (sum, rest id) {
	sub := func(x, y id) id { return w.do(spv.OpFSub, ir.F64, x, y) }
	sum = w.do(spv.OpFAdd, ir.F64, x, y)
	fromY := sub(sum, x)
	return sum, w.do(spv.OpFAdd, ir.F64, sub(x, sub(sum, fromY)), sub(y, fromY))
}

// sumToOdd cuts a sum of f64 towards zero and sets its last bit if it is inexact, so that a second rounding is harmless.
func sumToOdd(w *writer, x, y id) id {
	sum, rest := twoSum(w, x, y)
	bits := cast(w, sum, ir.F64, ir.I64)
	tooFar := w.with(spv.OpShiftRightLogical, ir.I64, w.do(spv.OpBitwiseXor, ir.I64, bits, cast(w, rest, ir.F64, ir.I64)), 63)
	odd := w.with(spv.OpBitwiseOr, ir.I64, w.do(spv.OpISub, ir.I64, bits, tooFar), 1)
	return w.choose(ir.F64, w.is(spv.OpFOrdNotEqual, rest, number(w, ir.F64, 0)), cast(w, odd, ir.I64, ir.F64), sum)
}

// orElse returns x unless it is NaN.
func orElse(w *writer, k ir.Kind, x, instead id) id { return w.choose(k, isNaN(w, x), instead, x) }

// quotient corrects x·(1/y) by its remainder. Scaling both keeps 1/y and that remainder normal.
func quotient(w *writer, x, y id) id {
	const k = ir.F32
	sizeX, sizeY := call(w, floatFunctions[ir.OpAbs], k, x), call(w, floatFunctions[ir.OpAbs], k, y)
	tiny := w.is(spv.OpFOrdLessThan, call(w, extended{spv.GLSLNMin, spv.OpenCLFmin}, k, sizeX, sizeY), number(w, k, 0x1p-90))
	scale := w.choose(k, tiny, number(w, k, 0x1p32), number(w, k, 1))
	scale = w.choose(k, w.is(spv.OpFOrdGreaterThan, sizeY, number(w, k, 0x1p90)), number(w, k, 0x1p-32), scale)
	x, y = w.do(spv.OpFMul, k, x, scale), w.do(spv.OpFMul, k, y, scale)

	one, minusY := number(w, k, 1), negate(w, k, y)
	rough := w.do(spv.OpFDiv, k, one, y)
	inverse := fma(w, k, fma(w, k, minusY, rough, one), rough, rough)
	q := w.do(spv.OpFMul, k, x, inverse)
	q = fma(w, k, fma(w, k, minusY, q, x), inverse, q)
	// Zeros and infinities need no correction, and would lose their sign or turn to NaN in it.
	return w.choose(k, w.is(spv.OpFOrdNotEqual, q, number(w, k, 0)), q, w.do(spv.OpFMul, k, x, rough))
}

// root corrects x·rsqrt(x) by its remainder, in the same way.
func root(w *writer, x id) id {
	const k = ir.F32
	tiny, one := w.is(spv.OpFOrdLessThan, x, number(w, k, 0x1p-90)), number(w, k, 1)
	scaled := w.do(spv.OpFMul, k, x, w.choose(k, tiny, number(w, k, 0x1p64), one))
	inverse := call(w, mathFunctions["rsqrt"], k, scaled)
	r := w.do(spv.OpFMul, k, scaled, inverse)
	r = fma(w, k, fma(w, k, negate(w, k, r), r, scaled), w.do(spv.OpFMul, k, inverse, number(w, k, 0.5)), r)
	special := w.choose(k, w.is(spv.OpFOrdLessThan, x, number(w, k, 0)), number(w, k, math.NaN()), x)
	return orElse(w, k, w.do(spv.OpFMul, k, r, w.choose(k, tiny, number(w, k, 0x1p-32), one)), special)
}
