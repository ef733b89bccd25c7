package source

import "github.com/tilego/tilego/tl"

// logGamma returns ln Γ(a) for a finite a ≥ ½, and ln Γ(1 + a) for 0 ≤ a < ½.
func logGamma[T Float](a T) pair[T] {
	// Stirling's formula is (a − ½)(ln a − 1) + (½ ln 2π − ½) + a tail.
	inverse, offset := 1/a, constant[T](0.41893853320467274178, 1.6728209650585413e-17)
	rest := orderedSum(offset.hi, fma(inverse, stirlingTail(inverse*inverse), offset.lo))
	leading := times(orderedSum(a, -0.5), plus(preciseLog(a), pair[T]{-1, 0}))
	stirling := tl.Where(tl.IsInf(leading.hi), pair[T]{leading.hi, 0}, plus(leading, rest))

	t := tl.Where(a < 0.5, a, a-tl.Where[T](a < 1.5, 1, 2))
	return tl.Where(a < 3, exactProduct(t, tl.Where(a < 1.5, lgammaNear1(t), lgammaNear2(t))), stirling)
}

// Lgamma returns ln |Γ(x)|. A negative x is reflected: Γ(−a) is −π/(a·sin(πa)·Γ(a)).
func Lgamma[T Float](x T) T {
	a := tl.Abs(x)
	log, factor := logGamma(a).hi, tl.Where(a < 0.5, a, 1)
	if x < -0x1p-60 {
		log, factor = -log, tl.Abs(tl.SinPi(a))*tl.Where(a < 0.5, 1/pi, a*(1/pi))
	}
	return tl.Where(factor == 0 || tl.IsInf(x), tl.Inf[T](), log+(0-tl.Log(factor)))
}

// Tgamma returns Γ(x).
func Tgamma[T Float](x T) T {
	a, isWhole := tl.Abs(x), x == tl.Floor(x)
	log, factor := logGamma(min(a, 200)), tl.Where(a < 0.5, 1/x, 1)
	if x < -0x1p-60 {
		log, factor = negated(log), tl.Where(isWhole, tl.NaN[T](), -pi/(tl.SinPi(a)*tl.Where(a < 0.5, 1, a)))
	}
	gamma := tl.Where(tl.IsInf(factor), factor, timesExp(factor, log))
	return tl.Where(isWhole, tl.RoundToEven(gamma), gamma)
}
