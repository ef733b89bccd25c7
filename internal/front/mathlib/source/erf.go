package source

import "github.com/tilego/tilego/tl"

// Erf returns the error function. In float32 one formula, 1 − e^(ln erfc), serves everywhere.
func Erf[T Float](x T) T {
	a := tl.Abs(x)
	if single[T]() {
		a = min(a, 4)
		return tl.Copysign(expm1Negative(fma(erfExponent(a), a, -a)), x)
	}
	return tl.Copysign(tl.Where(a < 1, fma(erfTail(a*a), a, a), 1-tl.Erfc(a)), x)
}

// erfcNumerator returns (a + ½)·e^(a²)·erfc a, for an a from 0 to huge.
func erfcNumerator[T Float](a T) T { return erfcxScaled(fma(a, tl.FastDiv(2, a+3), -1)) }

// scaledErfc returns e^(a²)·erfc a, likewise. It divides by a + ½ as if that were not rounded.
func scaledErfc[T Float](a T) T {
	above, inverse := erfcNumerator(a), tl.FastDiv(1, a+0.5)
	q := above * inverse
	return fma(fma(-q, a, fma(q, -0.5, above)), inverse, q)
}

// Erfc returns 1 − erf x.
func Erfc[T Float](x T) T {
	a := min(tl.Abs(x), pick[T](11, 28)) // where the result is zero
	tail := timesModerateExp(scaledErfc(a), exactProduct(a, -a))
	return tl.Where(x < 0, 2-tail, tail)
}

// Erfcx returns e^(x²)·erfc x.
func Erfcx[T Float](x T) T {
	positive := erfcNumerator(min(tl.Abs(x), huge)) / (tl.Abs(x) + 0.5)
	return tl.Where(x < 0, timesExp(2, exactProduct(x, x))-positive, positive)
}

// Normcdf returns the distribution function of the standard normal.
func Normcdf[T Float](x T) T {
	a := min(tl.Abs(x), pick[T](15, 40))
	tail := timesModerateExp(0.5*scaledErfc(a*sqrtHalf), exactProduct(a, -0.5*a))
	return tl.Where(x > 0, 1-tail, tail)
}

// inverseErf returns erfinv x, given also rest = 1 − |x|, which is the more exact of the two near the ends.
func inverseErf[T Float](x, rest T) T {
	w := -tl.Log(rest * (2 - rest))
	result := x * erfinvMiddle(w-3)
	if w > 6 {
		log := tl.Log(w)
		size := tl.FastSqrt(w) * tl.Where(w < 40, erfinvOuter(log-2.75), erfinvEnds(log-5))
		result = tl.Copysign(tl.Where(rest == 0, w, size), x)
	}
	return result
}

// Erfinv returns the inverse of Erf.
func Erfinv[T Float](x T) T { return inverseErf(x, 1-tl.Abs(x)) }

// Erfcinv returns the inverse of Erfc.
func Erfcinv[T Float](x T) T { return inverseErf(1-x, tl.Where(x > 1, 2-x, x)) }

// Normcdfinv returns the inverse of Normcdf.
func Normcdfinv[T Float](x T) T { return (0 - tl.Erfcinv(2*x)) * (2 * sqrtHalf) }
