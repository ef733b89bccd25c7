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
	return size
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
