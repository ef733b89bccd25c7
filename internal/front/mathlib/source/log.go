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
	result := times(preciseLog(x), constant[T](log10E, log10ELost))
	return logOr(x, result.hi+result.lo)
}

// Log1p returns ln(1 + x).
func Log1p[T Float](x T) T {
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
