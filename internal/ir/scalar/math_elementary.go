package scalar

import (
	"math"
	"math/big"
	"sync"
)

// wide is the sum of two f64s, which has about 100 bits.
type wide struct{ hi, lo float64 }

func normal(hi, lo float64) wide { return wide{hi + lo, lo - (hi + lo - hi)} }

func (x wide) add(y wide) wide {
	sum := x.hi + y.hi
	part := sum - x.hi
	return normal(sum, x.hi-(sum-part)+(y.hi-part)+x.lo+y.lo)
}

func (x wide) mul(y wide) wide {
	product := float64(x.hi * y.hi)
	return normal(product, math.FMA(x.hi, y.hi, -product)+x.hi*y.lo+x.lo*y.hi)
}

func (x wide) div(y wide) wide {
	q := x.hi / y.hi
	return normal(q, x.add(y.mul(wide{hi: -q})).hi/y.hi)
}

// exp avoids the top of the range, where Go's overflows too early on amd64.
func exp(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// expProduct returns e^(x·y), without rounding the product.
func expProduct(x wide, y float64) float64 {
	if rough := x.hi * y; !(math.Abs(rough) < 1000) {
		return exp(rough)
	}
	t := x.mul(wide{hi: y})
	e := exp(t.hi)
	if math.IsInf(e, 0) {
		return e
	}
	return math.FMA(e, t.lo, e)
}

// log avoids subnormals, which Go's gets wrong on amd64.
func log(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

// wideLog sums the series of 2 atanh s for a positive finite x.
func wideLog(x float64) wide {
	m, e := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, e = 2*m, e-1
	}
	s := wide{hi: m - 1}.div(wide{hi: m}.add(wide{hi: 1}))
	square, tail := s.mul(s), 0.0
	for n := 27.0; n > 5; n -= 2 {
		tail = tail*square.hi + 2/n
	}
	sum := wide{hi: tail}
	for n := 5.0; n > 0; n -= 2 {
		sum = sum.mul(square).add(wide{hi: 2}.div(wide{hi: n}))
	}
	return wide{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}.mul(wide{hi: float64(e)}).add(sum.mul(s))
}

func log2(x float64) float64 {
	if 0.25 < x && x < 4 { // Go's cancels here
		return wideLog(x).div(wideLog(2)).hi
	}
	return math.Log2(x)
}

func log10(x float64) float64 {
	if x > 0 && isFinite(x) {
		return wideLog(x).div(wideLog(10)).hi
	}
	return math.Log10(x)
}

// pow takes only its special cases and its sign from Go's, whose error grows with y.
func pow(x, y float64) float64 {
	switch {
	case x == 0 || y == 0 || y == 1 || y == 2 || !isFinite(x) || !isFinite(y):
		return math.Pow(x, y)
	case x > 0:
		return expProduct(wideLog(x), y)
	case y != math.Floor(y):
		return math.NaN()
	}
	return expProduct(wideLog(-x), y) * (1 - 2*math.Abs(math.Mod(y, 2)))
}

func rhypot(x, y float64) float64 {
	if math.Abs(x) > 1 || math.Abs(y) > 1 {
		return 0.5 / math.Hypot(x/2, y/2)
	}
	return 0x1p60 / math.Hypot(x*0x1p60, y*0x1p60)
}

func hyperbolic(f func(float64) float64, x float64) float64 {
	x = math.Abs(x)
	if x > 700 {
		return exp(x-1) * (math.E / 2)
	}
	return f(x)
}

const piBits = 1280

// bigPi is π by Machin's formula, 16 atan(1/5) − 4 atan(1/239), times 2^piBits.
var bigPi = sync.OnceValue(func() *big.Int {
	arctan := func(factor, inverse int64) *big.Int {
		sum, power := new(big.Int), new(big.Int).Lsh(big.NewInt(factor), piBits)
		power.Quo(power, big.NewInt(inverse))
		for n := int64(1); power.Sign() != 0; n += 2 {
			sum.Add(sum, new(big.Int).Quo(power, big.NewInt(n)))
			power.Quo(power, big.NewInt(-inverse*inverse))
		}
		return sum
	}
	return new(big.Int).Sub(arctan(16, 5), arctan(4, 239))
})

// sinAfter returns sin(x + quarters·π/2), given Go's rough answer. That is accurate only absolutely, so near a zero the
// angle is reduced exactly.
func sinAfter(x float64, quarters int64, rough float64) float64 {
	if !(math.Abs(rough) < 0.25) || math.Abs(x) < 1 {
		return rough
	}
	// In units of 2^(−piBits−1), bigPi is π/2.
	fixed, _ := new(big.Float).SetMantExp(big.NewFloat(x), piBits+1).Int(nil)
	half := new(big.Int).Rsh(bigPi(), 1)
	turns, rest := new(big.Int).DivMod(fixed.Add(fixed, half), bigPi(), new(big.Int))
	distance := new(big.Float).SetInt(rest.Sub(rest, half))
	angle, _ := distance.SetMantExp(distance, -piBits-1).Float64()
	if turns.Add(turns, big.NewInt(quarters)).Bit(1) != 0 {
		angle = -angle
	}
	return math.Sin(angle)
}

func sin(x float64) float64 { return sinAfter(x, 0, math.Sin(x)) }
func cos(x float64) float64 { return sinAfter(x, 1, math.Cos(x)) }

func sinPi(x float64) float64 {
	r := math.Remainder(x, 2)
	if math.Abs(r) > 0.5 {
		r = math.Copysign(1, r) - r
	}
	if r == 0 {
		return math.Copysign(0, x)
	}
	return math.Sin(math.Pi * r)
}

func cosPi(x float64) float64 {
	r := math.Abs(math.Remainder(x, 2))
	if r < 0.25 {
		return math.Cos(math.Pi * r)
	}
	return math.Sin(math.Pi * (0.5 - r))
}
