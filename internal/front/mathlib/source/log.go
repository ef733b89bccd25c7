package source

import "github.com/tilego/tilego/tl"

// reduceLog writes x as (1 + f)·2ᵉ with 1 + f near 1, and also returns ln(1 + f) − f.
func reduceLog[T Float](x T) (e, f, tail T) {
	m, n := split(x, sqrtHalf)
	f = m - 1
	if single[T]() {
		return T(n), f, f * f * logTail(f)
	}
	// With s = f/(2 + f), ln(1 + f) is 2 atanh s, and 2s is f − s·f.
	s := f / (2 + f)
	z := s * s
	return T(n), f, s * fma(z, fma(z, atanhTail(z), 2.0/3), -f)
}

// logOr returns what any logarithm gives at an x that is not positive and finite, and otherwise result.
func logOr[T Float](x, result T) T {
	result = tl.Where(x < tl.Inf[T](), result, x)
	return tl.Where(x == 0, -tl.Inf[T](), tl.Where(x < 0, tl.NaN[T](), result))
}

// Log returns the natural logarithm.
func Log[T Float](x T) T {
	e, f, tail := reduceLog(x)
	return logOr(x, fma(e, ln2, f+tail))
}

// Log2 returns the binary logarithm.
func Log2[T Float](x T) T {
	e, f, tail := reduceLog(x)
	return logOr(x, fma(f+tail, 1/ln2, e))
}

// Log10 returns the decimal logarithm, closely enough to be exact at powers of ten.
func Log10[T Float](x T) T {
	// ln(1 + f) is 2 atanh s, for s = f/(2 + f). The quotient's error joins the small terms of that series.
	m, n := split(x, sqrtHalf)
	e, f := T(n), m-1
	inverse := tl.FastDiv(1, 2+f)
	s := f * inverse
	z, lost := s*s, fma(-s, f, fma(s, -2, f))*inverse
	small := fma(s*z, fma(z*0.5, atanhTail(z), 1.0/3), fma(lost, z, lost))

	// log₁₀2 is cut short, so that its product with e is exact.
	octaves, factor := e*pick[T](0x1.344p-2, 0x1.34413509f8p-2), constant[T](2*log10E, 2*log10ELost)
	sum := fma(s, factor.hi, octaves)
	rest := fma(e, pick[T](4.605039e-06, -8.532344317057107e-14), fma(s, factor.hi, octaves-sum))
	return logOr(x, sum+fma(small, factor.hi, fma(s, factor.lo, rest)))
}

// Log1p returns ln(1 + x).
func Log1p[T Float](x T) T {
	if single[T]() {
		// 1 + x is (1 + f)·2ᵉ with −¼ ≤ f < ½, so that f = x/2ᵉ + (1/2ᵉ − 1) is exact where it matters. e is in an exponent's place.
		bits := func(x T) int32 { return tl.Bitcast[int32](float32(x)) }
		e := (bits(x+1) - bits(0.75)) &^ (1<<23 - 1)
		lowered := func(x T) T { return T(tl.Bitcast[float32](bits(x) - e)) }
		f := lowered(x) + fma(lowered(4), 0.25, -1)
		return tl.Where(x == 0, x, logOr(x+1, fma(T(e), ln2*0x1p-23, fma(f*log1pTail(f), f, f))))
	}
	sum := exactSum(x, 1)
	e, f, tail := reduceLog(sum.hi)
	return tl.Where(x == 0, x, logOr(sum.hi, fma(e, ln2, f+(tail+tl.FastDiv(sum.lo, sum.hi)))))
}

// preciseLog returns the logarithm of a positive finite x, with enough extra bits to be the exponent of any finite power.
func preciseLog[T Float](x T) pair[T] {
	m, e := split(x, sqrtHalf)
	below := exactSum(m, 1)
	inverse := tl.FastDiv(1, below.hi)
	q := (m - 1) * inverse
	s := pair[T]{q, fma(-q, below.lo, fma(-q, below.hi, m-1)) * inverse}
	z, twoThirds := times(s, s), constant[T](2.0/3, 3.700743415417188e-17)
	series := orderedSum(twoThirds.hi, fma(z.hi+z.lo, atanhTail(z.hi), twoThirds.lo))
	series = times(z, series)
	sum := orderedSum(2, series.hi)
	return plus(scaled(constant[T](ln2, ln2Lost), T(e)), times(s, pair[T]{sum.hi, sum.lo + series.lo}))
}

// raise returns x to the power y, where odd says whether y is an odd whole number. It takes a negative x as |x| otherwise.
func raise[T Float](x T, y pair[T], odd bool) T {
	a := tl.Abs(x)
	log := preciseLog(a)
	size := timesExp(1, times(pair[T]{logOr(a, log.hi), log.lo}, y))
	return negateIf(odd && tl.Signbit(x), tl.Where(y.hi == 0 || a == 1, 1, size))
}

// Pow returns x to the power y, with the special cases of C.
func Pow[T Float](x, y T) T {
	isWhole := tl.Floor(y) == y
	result := raise(x, pair[T]{y, 0}, isWhole && tl.Floor(y*0.5) != y*0.5)
	return tl.Where(x < 0 && tl.IsFinite(x) && !isWhole, tl.NaN[T](), result)
}

// Powi returns x to the power n.
func Powi[T Float](x T, n int32) T { return raise(x, orderedSum(T(n&^0xff), T(n&0xff)), n&1 != 0) }

// huge is where x² + 1 is x² in any precision, and x² is still finite.
const huge = 0x1p60

// Asinh returns the inverse hyperbolic sine.
func Asinh[T Float](x T) T {
	a := tl.Abs(x)
	excess := fma(a, a/(1+tl.Sqrt(fma(a, a, 1))), a)
	return tl.Copysign(tl.Log1p(tl.Where(a > huge, a, excess))+tl.Where[T](a > huge, ln2, 0), x)
}

// Acosh returns the inverse hyperbolic cosine.
func Acosh[T Float](x T) T {
	t := x - 1
	excess := t + tl.Sqrt(fma(t, t, 2*t))
	return tl.Where(x < 1, tl.NaN[T](), tl.Log1p(tl.Where(x > huge, x, excess))+tl.Where[T](x > huge, ln2, 0))
}

// Atanh returns the inverse hyperbolic tangent.
func Atanh[T Float](x T) T {
	a := tl.Abs(x)
	return tl.Copysign(0.5*tl.Log1p(2*a/(1-a)), x)
}
