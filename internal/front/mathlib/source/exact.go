package source

import "github.com/tilego/tilego/tl"

// Round returns the nearest whole number, with ties away from zero.
func Round[T Float](x T) T { return tl.Round(x) }

// Copysign returns x with the sign of y.
func Copysign[T Float](x, y T) T { return tl.Copysign(x, y) }

// Fdim returns x − y, or zero if that is negative.
func Fdim[T Float](x, y T) T { return tl.Where(x <= y, 0, x-y) }

// Ldexp returns x·2ⁿ.
func Ldexp[T Float](x T, n int32) T {
	m, e := split(tl.Abs(x), 1)
	limit := 2 * (bias[T]() - 1)
	return tl.Where(ordinary(x), tl.Copysign(scale(m, tl.Clamp(e+tl.Clamp(n, -4096, 4096), -limit, limit)), x), x)
}

// Ilogb returns the exponent of x: the least int32 for zero and NaN, and the greatest for an infinity.
func Ilogb[T Float](x T) int32 {
	_, e := split(tl.Abs(x), 1)
	return tl.Where(ordinary(x), e, tl.Where[int32](tl.IsInf(x), 1<<31-1, -1<<31))
}

// Logb returns the exponent of x as a float.
func Logb[T Float](x T) T {
	_, e := split(tl.Abs(x), 1)
	return logOr(tl.Abs(x), T(e))
}

// Nextafter returns the float next to x in the direction of y.
func Nextafter[T Float](x, y T) T {
	from := tl.Where(x == 0, tl.Copysign(0, y), x)
	step := tl.Where[int32](x == 0 || (x < y) == (x > 0), 1, -1)
	next := T(tl.Bitcast[float64](tl.Bitcast[int64](float64(from)) + int64(step)))
	if single[T]() {
		next = T(tl.Bitcast[float32](tl.Bitcast[int32](float32(from)) + step))
	}
	return tl.Where(x < y || x > y, next, tl.Where(x == y, y, x+y))
}

// reduceOnce returns r mod d, for a quotient that a float holds exactly. Rounding can make that one too large.
func reduceOnce[T Float](r, d T) T {
	rest := fma(-tl.Floor(r/d), d, r)
	return tl.Where(r < d, r, tl.Where(rest < 0, rest+d, rest))
}

// Fmod returns the remainder of x/y that has the sign of x. A long quotient is worked off from the top, nearly a mantissa
// at a time.
func Fmod[T Float](x, y T) T {
	d, digits := tl.Abs(y), fraction[T]()-2
	r := tl.Where(tl.IsInf(x) || y == 0, tl.NaN[T](), tl.Abs(x))
	for r >= d*twoTo[T](digits+1) {
		r = reduceOnce(r, tl.Ldexp(d, tl.Ilogb(r)-tl.Ilogb(d)-digits))
	}
	return tl.Copysign(reduceOnce(r, d), x)
}

// Remainder returns x − n·y for the whole n nearest to x/y, with ties to even.
func Remainder[T Float](x, y T) T {
	d := tl.Abs(y)
	r := tl.Mod(tl.Abs(x), 2*d)
	return negateIf(tl.Signbit(x), tl.Where(2*r > d, tl.Where(2*(r-d) >= d, r-d-d, r-d), r))
}
