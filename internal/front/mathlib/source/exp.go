package source

import "github.com/tilego/tilego/tl"

// Exp returns eˣ. In float32 it is eʳ·2ʰ·2ʰ with |r| ≤ ln 2: one factor 2ʰ, used twice, spans the subnormals and overflow
// with no test, for the price of a longer polynomial. The lower limit makes that factor zero, which is never slow.
func Exp[T Float](x T) T {
	if !single[T]() {
		return timesExp(1, pair[T]{x, 0})
	}
	x = tl.Clamp(x, -176, 176)
	sum, step := fma(x, 0.5/ln2, rounder[T]()), constant[T](-2*ln2, -2*ln2Lost)
	h := sum - rounder[T]()
	r := fma(h, step.lo, fma(h, step.hi, x))
	return fma(expQuick(r), r, 1) * power(sum) * power(sum)
}

// Exp2 returns 2ˣ, in the way of Exp.
func Exp2[T Float](x T) T {
	if !single[T]() {
		return timesExp(1, scaled(constant[T](ln2, ln2Lost), x))
	}
	x = tl.Clamp(x, -254, 254)
	sum := fma(x, 0.5, rounder[T]())
	r := fma(sum-rounder[T](), -2, x)
	return fma(exp2Quick(r), r, 1) * power(sum) * power(sum)
}

// Exp10 returns 10ˣ.
func Exp10[T Float](x T) T { return timesExp(1, scaled(constant[T](ln10, ln10Lost), x)) }

// reduceExp writes x as n·ln 2 + r with |r| ≤ ½ ln 2, and returns n added to rounder.
func reduceExp[T Float](x T) (r, sum T) {
	sum = fma(x, 1/ln2, rounder[T]())
	n, step := sum-rounder[T](), constant[T](-ln2, -ln2Lost)
	return fma(n, step.lo, fma(n, step.hi, x)), sum
}

func expm1Reduced[T Float](r T) T { return fma(r*r, expTail(r), r) }

// timesExp returns factor·eˣ, which may be in range where eˣ is not.
func timesExp[T Float](factor T, x pair[T]) T {
	limit := pick[T](170, 1400)
	return timesModerateExp(factor, pair[T]{tl.Clamp(x.hi, -limit, limit), tl.Where(tl.Abs(x.hi) < limit, x.lo, 0)})
}

// timesModerateExp is timesExp for an x within its limit.
func timesModerateExp[T Float](factor T, x pair[T]) T {
	r, sum := reduceExp(x.hi)
	return scale(fma(expm1Reduced(r+x.lo), factor, factor), whole(sum))
}

// expm1Negative returns eˣ − 1 for −80 ≤ x ≤ 0. One float of ln 2 is enough, as eˣ shrinks faster than its error grows.
func expm1Negative[T Float](x T) T {
	sum := fma(x, 1/ln2, rounder[T]())
	return fma(expm1Reduced(fma(sum-rounder[T](), -ln2, x)), power(sum), power(sum)-1)
}

// Expm1 returns eˣ − 1. It works at half the size, since 2ⁿ may overflow where the result does not.
func Expm1[T Float](x T) T {
	r, sum := reduceExp(tl.Clamp(x, -40, pick[T](89, 710)))
	half := power(sum - 1)
	return tl.Where(tl.Abs(x) < 0x1p-60, x, 2*fma(expm1Reduced(r), half, half-0.5))
}

// Sinh returns the hyperbolic sine.
func Sinh[T Float](x T) T {
	a := tl.Abs(x)
	half := timesExp(0.5, pair[T]{a, 0})
	return tl.Copysign(tl.Where(a < 1, fma(a*a*a, sinhTail(a*a), a), half-tl.FastDiv(0.25, half)), x)
}

// Cosh returns the hyperbolic cosine.
func Cosh[T Float](x T) T {
	half := timesExp(0.5, pair[T]{tl.Abs(x), 0})
	return half + tl.FastDiv(0.25, half)
}

// Tanh returns the hyperbolic tangent. With t = e^(−2|x|) − 1 it rounds to 1 smoothly and never passes it.
func Tanh[T Float](x T) T {
	t := expm1Negative(-2 * min(tl.Abs(x), 20))
	return tl.Copysign(t/(t+2), x)
}
