package scalar

import "math"

func erfcx(x float64) float64 {
	if !(x > 25) {
		return math.Erfc(x) * expProduct(wide{hi: x}, x)
	}
	sum := 1.0
	for n := 19.0; n > 0; n -= 2 {
		sum = 1 - sum*n/(2*x*x)
	}
	return sum / math.SqrtPi / x
}

// erfinv polishes Go's with a step of Newton's method.
func erfinv(x float64) float64 {
	if math.Abs(x) > 0.5 {
		return math.Copysign(erfcinv(1-math.Abs(x)), x)
	}
	y := math.Erfinv(x)
	if math.Abs(x) < 0x1p-30 {
		return x * (math.SqrtPi / 2)
	}
	return y - (math.Erf(y)-x)*math.Exp(y*y)*(math.SqrtPi/2)
}

// erfcinv solves ln erfc y = ln x by Newton's method. Go's computes 1 − x, which loses a small x.
func erfcinv(x float64) float64 {
	switch {
	case x < 0:
		return math.NaN()
	case !(0 < x && x < 2):
		return math.Erfcinv(x)
	case x > 1.5:
		return -erfcinv(2 - x)
	case x >= 0.5:
		return erfinv(1 - x)
	}
	goal := wideLog(x)
	y := math.Sqrt(-goal.hi)
	for range 7 {
		scaled := erfcx(y)
		y += (math.Log(scaled) - math.FMA(y, y, goal.hi) - goal.lo) * scaled * (math.SqrtPi / 2)
	}
	return y
}

func normCDF(x float64) float64 {
	if x > -1 {
		return math.Erfc(-x/math.Sqrt2) / 2
	}
	return erfcx(-x/math.Sqrt2) / 2 * expProduct(wide{hi: x}, -x/2)
}

func lgamma(x float64) float64 {
	switch {
	case math.IsInf(x, 0):
		return math.Inf(1)
	case math.Abs(x) < 0x1p-70:
		return -log(math.Abs(x))
	}
	size, _ := math.Lgamma(x)
	switch {
	case !(math.Abs(x) < 2) || x > 0 && math.Abs(size) < 0.01:
		return size
	case x < 0:
		return math.Log(math.Pi/math.Abs(x*sinPi(x))) - lgamma(-x)
	}
	// Go's loses 8 bits near 1.2, so step up to where Stirling's series is exact.
	z, product := wide{hi: x}, wide{hi: 1}
	for range 30 {
		z, product = z.add(wide{hi: 1}), product.mul(z)
	}
	ln := func(w wide) wide { return wideLog(w.hi).add(wide{hi: w.lo / w.hi}) }
	u := 1 / (z.hi * z.hi)
	tail := (1.0/12 - u*(1.0/360-u*(1.0/1260-u*(1.0/1680-u/1188)))) / z.hi
	rest := ln(product).add(z).add(wide{hi: -tail}).add(wide{-0.9189385332046728, 3.8782941580672414e-17}) // ½ ln 2π
	return z.add(wide{hi: -0.5}).mul(ln(z)).add(wide{-rest.hi, -rest.lo}).hi
}

// gamma steps down to where Go's is accurate.
func gamma(x float64) float64 {
	size := math.Abs(x)
	switch {
	case !(3 < size && size < 200) || x < 0 && x == math.Floor(x):
		return math.Gamma(x)
	case x < 0:
		return -math.Pi / sinPi(size) / size / gammaScaled(size) * 0x1p-400
	}
	return gammaScaled(x) * 0x1p400
}

// gammaScaled returns Γ(x)/2⁴⁰⁰, for x ≥ 3.
func gammaScaled(x float64) float64 {
	product := wide{hi: 0x1p-400}
	for x >= 3 {
		x--
		product = product.mul(wide{hi: x})
	}
	return product.mul(wide{hi: math.Gamma(x)}).hi
}

// jn mends two faults of Go's: J1 loses the sign of a tiny x, and below n the scale is taken from J0 even at its zeros.
// Miller's recurrence takes it from 1 = J₀ + 2J₂ + 2J₄ + … instead.
func jn(n int, x float64) float64 {
	if n%2 == 1 && math.Signbit(x) {
		return -jn(n, -x)
	}
	x = math.Abs(x)
	if !(1 < x && x < float64(n)) || n > 1<<20 {
		return math.Jn(n, x)
	}
	ratio, sum, product := wide{}, wide{}, wide{hi: 1}
	for k := 2*n + 30; k > 0; k-- {
		ratio = wide{hi: x}.div(ratio.mul(wide{hi: -x}).add(wide{hi: float64(2 * k)}))
		sum = sum.add(wide{hi: float64(2 - k%2*2)}).mul(ratio)
		if k <= n {
			product = product.mul(ratio)
		}
	}
	return product.div(sum.add(wide{hi: 1})).hi
}

func y0(x float64) float64 {
	if 0 < x && x < 0x1p-1022 {
		return math.Y0(x*0x1p54) - 54*math.Ln2*2/math.Pi
	}
	return math.Y0(x)
}

func yn(n int, x float64) float64 {
	if n == 0 {
		return y0(x)
	}
	return math.Yn(n, x)
}

// besselI returns the modified Bessel function of order 0 or 1 at x ≥ 0, by its power series or its asymptotic one.
func besselI(order, x float64) float64 {
	if !(x < 30) {
		x = min(x, 1000)
		sum := 1.0
		for k := 30.0; k > 0; k-- {
			sum = 1 + sum*((2*k-1)*(2*k-1)-4*order)/(8*k*x)
		}
		if x > 700 {
			return sum / math.Sqrt(2*math.Pi*x) * exp(x-8) * 2980.9579870417282747 // e⁸
		}
		return sum / math.Sqrt(2*math.Pi*x) * exp(x)
	}
	sum, square := wide{hi: 1}, wide{hi: x}.mul(wide{hi: x / 4})
	for k := math.Ceil(x) + 25; k > 0; k-- {
		sum = sum.mul(square).div(wide{hi: k * (k + order)}).add(wide{hi: 1})
	}
	if order == 1 {
		return sum.hi * x / 2
	}
	return sum.hi
}
