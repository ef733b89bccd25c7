package source

import "github.com/tilego/tilego/tl"

// reduceAngle writes x as quarter·π/2 + r with |r| ≤ π/4. Only the last two bits of quarter count.
func reduceAngle[T Float](x T) (r T, quarter int32) {
	sum := fma(x, 2/pi, rounder[T]())
	n := sum - rounder[T]()
	// The three parts of π/2 have one sign, so a zero keeps its own.
	r = fma(n, pick[T](-0x1.921fb4p0, -pi/2), x)
	r = fma(n, pick[T](-7.5497894e-08, -6.123233995736765e-17), r)
	r, quarter = fma(n, pick[T](-5.390303e-15, -1.082856673921914e-32), r), whole(sum)
	if tl.Abs(x) > pick[T](1<<16, 1<<30) {
		r, quarter = reduceHuge(tl.Abs(x))
		r, quarter = tl.Where(tl.IsInf(x), tl.NaN[T](), negateIf(x < 0, r)), tl.Where(x < 0, -quarter, quarter)
	}
	return r, quarter
}

// reduceHuge is reduceAngle for a large positive x. The lists hold a word of zeros and then the bits of 2/π.
func reduceHuge[T Float](x T) (r T, quarter int32) {
	if single[T]() {
		return payneHanek[T](tl.Bitcast[uint32](float32(x)),
			0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab)
	}
	return payneHanek[T](tl.Bitcast[uint64](float64(x)),
		0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
		0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
		0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
		0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab)
}

// payneHanek multiplies the mantissa by the three words of 2/π that matter at its exponent: those before them give whole
// turns, and those after them are too small. The product is a fraction of a turn, in two words.
func payneHanek[T Float, U uint32 | uint64](bits U, twoOverPi ...U) (r T, quarter int32) {
	width, point := U(tl.BitSize[U]()), U(fraction[T]())
	mantissa, start := bits&(1<<point-1)|1<<point, bits>>point+width-U(bias[T]())-point-2
	var w0, w1, w2, w3 U
	for i := range twoOverPi[3:] {
		here := start >= U(i)*width
		w0, w1 = tl.Where(here, twoOverPi[i], w0), tl.Where(here, twoOverPi[i+1], w1)
		w2, w3 = tl.Where(here, twoOverPi[i+2], w2), tl.Where(here, twoOverPi[i+3], w3)
	}
	shifted := func(high, low, n U) U { return high<<n | low>>(width-n) }
	shift := start & (width - 1)
	w0, w1, w2 = shifted(w0, w1, shift), shifted(w1, w2, shift), shifted(w2, w3, shift)
	low := mantissa*w1 + tl.MulHigh(mantissa, w2)
	high := mantissa*w0 + tl.MulHigh(mantissa, w1) + tl.Where[U](low < mantissa*w1, 1, 0)

	quarter = int32((high + 1<<(width-3)) >> (width - 2))
	high, low = shifted(high, low, 2), low<<2
	past := high>>(width-1) != 0
	high, low = tl.Where(past, ^high, high), tl.Where(past, ^low, low)
	const spare = 0x7ff // without these bits, high fits a float exactly
	unit := pick[T](0x1p-32, 0x1p-64)
	angle := times(orderedSum(T(high&^spare)*unit, fma(T(low), unit, T(high&spare))*unit), constant[T](pi/2, piLost/2))
	return negateIf(past, angle.hi+angle.lo), quarter
}

// sinReduced adds 0 to the cube, which leaves the sign of a zero to r.
func sinReduced[T Float](r T) T { return fma(fma(r*r, r, 0), sinTail(r*r), r) }

func cosReduced[T Float](r T) T { return fma(r*r, cosTail(r*r), 1) }

// sinAfter returns sin(quarter·π/2 + r).
func sinAfter[T Float](r T, quarter int32) T {
	return negateIf(quarter&2 != 0, tl.Where(quarter&1 != 0, cosReduced(r), sinReduced(r)))
}

// Sin returns the sine.
func Sin[T Float](x T) T {
	r, quarter := reduceAngle(x)
	return sinAfter(r, quarter)
}

// Cos returns the cosine.
func Cos[T Float](x T) T {
	r, quarter := reduceAngle(x)
	return sinAfter(r, quarter+1)
}

// Tan returns the tangent.
func Tan[T Float](x T) T {
	r, quarter := reduceAngle(x)
	sin, cos, odd := sinReduced(r), cosReduced(r), quarter&1 != 0
	return tl.Where(odd, -cos, sin) / tl.Where(odd, sin, cos)
}

// reduceTurns is reduceAngle for πx.
func reduceTurns[T Float](x T) (r T, quarter int32) {
	x -= 2 * tl.Trunc(x*0.5)
	sum := fma(x, 2, rounder[T]())
	rest, halfTurn := fma(sum-rounder[T](), -0.5, x), constant[T](pi, piLost)
	return fma(rest, halfTurn.hi, rest*halfTurn.lo), whole(sum)
}

// Sinpi returns sin(πx).
func Sinpi[T Float](x T) T {
	r, quarter := reduceTurns(x)
	sin := sinAfter(r, quarter)
	return tl.Where(sin == 0, tl.Copysign(0, x), sin)
}

// Cospi returns cos(πx).
func Cospi[T Float](x T) T {
	r, quarter := reduceTurns(x)
	cos := sinAfter(r, quarter+1)
	return tl.Where(cos == 0, 0, cos)
}

func rightAngle[T Float]() pair[T] { return constant[T](pi/2, piLost/2) }

// arcsine returns asin a for a ≤ ½. For a larger a, far is set and the angle is half of acos a.
// Unless relative is set, that half has only a small absolute error.
func arcsine[T Float](a T, relative tl.Flag) (angle T, far bool) {
	far = a > 0.5
	z := tl.Where(far, fma(a, -0.5, 0.5), a*a)
	root := tl.Sqrt(z)
	if !relative { // the root's error then matters only near ½, so a constant will do for Newton's 1/(2·root)
		root = tl.FastSqrt(z)
		root = fma(fma(-root, root, z), 1.1, root)
	}
	s := tl.Where(far, root, a)
	return fma(s*z, asinTail(z), s), far
}

// Asin returns the arcsine.
func Asin[T Float](x T) T {
	angle, far := arcsine(tl.Abs(x), false)
	return tl.Copysign(tl.Where(far, rightAngle[T]().hi-2*angle+rightAngle[T]().lo, angle), x)
}

// Acos returns the arccosine.
func Acos[T Float](x T) T {
	angle, far := arcsine(tl.Abs(x), true)
	return tl.Where(far, 2*tl.Where(x < 0, less(rightAngle[T](), angle), angle), less(rightAngle[T](), tl.Copysign(angle, x)))
}

// arctangent returns the angle of a slope in [0, 1], or of its inverse if steep is set.
func arctangent[T Float](slope T, steep bool) T {
	angle := fma(slope*slope*slope, atanTail(slope*slope), slope)
	return tl.Where(steep, less(rightAngle[T](), angle), angle)
}

// Atan returns the arctangent.
func Atan[T Float](x T) T {
	a := tl.Abs(x)
	return tl.Copysign(arctangent(tl.Where(a > 1, tl.FastDiv(1, a), a), a > 1), x)
}

// Atan2 returns the angle of the point (x, y).
func Atan2[T Float](y, x T) T {
	rise, run := tl.Abs(y), tl.Abs(x)
	steep := rise > run
	slope := tl.Where(rise == run, tl.Where[T](rise == 0, 0, 1), tl.Where(steep, run, rise)/tl.Where(steep, rise, run))
	angle := arctangent(slope, steep)
	return tl.Copysign(tl.Where(tl.Signbit(x), less(constant[T](pi, piLost), angle), angle), y)
}
