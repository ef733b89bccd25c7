package source

import "github.com/tilego/tilego/tl"

// Rcp returns 1/x.
func Rcp[T Float](x T) T { return 1 / x }

// Rsqrt returns 1/√x.
func Rsqrt[T Float](x T) T { return 1 / tl.Sqrt(x) }

// Cbrt returns the cube root. Newton's method for 1/∛w needs no division, and the last step, on ∛w, has an exact residue.
func Cbrt[T Float](x T) T {
	m, e := split(tl.Abs(x), 1)
	third := (e+1200)*21846>>16 - 400 // ⌊e/3⌋
	w := m * twoTo[T](e-3*third)
	improve := func(u T) T { return fma(u*(1.0/3), fma(-w*u, u*u, 1), u) }
	u := improve(rcbrtGuess(w))
	if !single[T]() {
		u = improve(u)
	}
	root := w * u * u
	square := exactProduct(root, root)
	root = fma(fma(-square.lo, root, fma(-square.hi, root, w)), u*u*(1.0/3), root)
	return tl.Where(ordinary(x), tl.Copysign(root*twoTo[T](third), x), x)
}

// Rcbrt returns 1/∛x.
func Rcbrt[T Float](x T) T { return 1 / tl.Cbrt(x) }

// scaledHypot returns √(x² + y²) times factor, a power of two that keeps the squares in range.
func scaledHypot[T Float](x, y T) (length, factor T) {
	large, small := max(tl.Abs(x), tl.Abs(y)), min(tl.Abs(x), tl.Abs(y))
	factor = tl.Where(large > pick[T](0x1p50, 0x1p500), pick[T](0x1p-70, 0x1p-600), 1)
	factor = tl.Where(large < pick[T](0x1p-40, 0x1p-450), pick[T](0x1p100, 0x1p700), factor)
	large, small = large*factor, small*factor
	return tl.Where(tl.IsInf(x) || tl.IsInf(y), tl.Inf[T](), tl.Sqrt(fma(large, large, small*small))), factor
}

// Hypot returns √(x² + y²).
func Hypot[T Float](x, y T) T {
	length, factor := scaledHypot(x, y)
	return length / factor
}

// Rhypot returns 1/√(x² + y²).
func Rhypot[T Float](x, y T) T {
	length, factor := scaledHypot(x, y)
	return factor / length
}
