package source

import "github.com/tilego/tilego/tl"

// hankel returns the Bessel functions J and Y of order 0 or 1 at a ≥ 5, from their asymptotic form.
func hankel[T Float](order tl.Const, a T) (j, y T) {
	sin, cos, inverse := tl.Sin(a), tl.Cos(a), 1/a
	// But for a factor √2, along and across are the cosine and the sine of a − (2·order + 1)·π/4.
	u, along, across := 25*inverse*inverse, cos+sin, sin-cos
	p, q := hankelP0(u), hankelQ0(u)*inverse
	if order == 1 {
		p, q, along, across = hankelP1(u), hankelQ1(u)*inverse, across, -along
	}
	const rsqrtPi = 0.56418958354775628695
	size, endless := rsqrtPi/tl.Sqrt(a), a == tl.Inf[T]()
	return tl.Where(endless, 0, size*fma(p, along, -q*across)), tl.Where(endless, 0, size*fma(p, across, q*along))
}

// J0 returns the Bessel function of the first kind and order 0.
func J0[T Float](x T) T {
	far, _ := hankel(0, tl.Abs(x))
	return tl.Where(tl.Abs(x) < 5, tl.Where(x == 0, 1, j0Near(fma(x, x, -12))), far)
}

// J1 returns the Bessel function of the first kind and order 1.
func J1[T Float](x T) T {
	far, _ := hankel(1, tl.Abs(x))
	return tl.Where(tl.Abs(x) < 5, x*j1Near(fma(x, x, -12)), negateIf(x < 0, far))
}

// Y0 returns the Bessel function of the second kind and order 0.
func Y0[T Float](x T) T {
	_, far := hankel(0, x)
	t := fma(x, x, -12)
	return tl.Where(x < 5, fma(2/pi*tl.Log(x), j0Near(t), y0Near(t)), far)
}

// Y1 returns the Bessel function of the second kind and order 1.
func Y1[T Float](x T) T {
	_, far := hankel(1, x)
	t := fma(x, x, -12)
	near := fma(x, fma(2/pi*tl.Log(x), j1Near(t), y1Near(t)), -2/pi/x)
	return tl.Where(x == 0, -tl.Inf[T](), tl.Where(x < 5, near, far))
}

// upward follows the recurrence of the Bessel functions from orders 0 and 1 to order n ≥ 0, or until it overflows.
func upward[T Float](n int32, x, first, second T) T {
	k := int32(0)
	for k < n && tl.IsFinite(first) {
		k++
		first, second = second, fma(2*T(k)/x, second, -first)
	}
	return first
}

// Jn returns the Bessel function of the first kind and order n, or NaN if n is negative. The recurrence is stable upward
// only while the order is below x. Otherwise the ratios of neighbouring orders come from a continued fraction.
func Jn[T Float](n int32, x T) T {
	a := tl.Abs(x)
	j0, j1, falling := tl.J0(a), tl.J1(a), n > 1 && T(n) >= a
	k := tl.Where(falling, uint32(n)+uint32(20+4*tl.Sqrt(T(n))), 0)
	ratio, product := T(0), T(1)
	for k > 1 {
		below := fma(-a, ratio, 2*T(k))
		ratio = a / tl.Where(below == 0, 1/huge, below)
		product *= tl.Where(k <= uint32(n), ratio, 1)
		k--
	}
	// J₁ is taken from J₀ where it is the nearer of the two to a zero, and so has lost digits.
	fallen := product * tl.Where(tl.Abs(j0) > tl.Abs(j1), j0*a/fma(-a, ratio, 2), j1)
	result := tl.Where(falling, fallen, upward(tl.Where(falling, 0, n), a, j0, j1))
	return tl.Where(n < 0, tl.NaN[T](), negateIf(n&1 != 0 && tl.Signbit(x), result))
}

// Yn returns the Bessel function of the second kind and order n, or NaN if n is negative.
func Yn[T Float](n int32, x T) T {
	return tl.Where(n < 0, tl.NaN[T](), upward(n, x, tl.Y0(x), tl.Y1(x)))
}

// I0 returns the modified Bessel function of the first kind and order 0.
func I0[T Float](x T) T {
	a := min(tl.Abs(x), 1000)
	return tl.Where(a < 8, i0Near(a*a), timesExp(i0Far(16/a-1)/tl.Sqrt(a), pair[T]{a, 0}))
}

// I1 returns the modified Bessel function of the first kind and order 1.
func I1[T Float](x T) T {
	a := min(tl.Abs(x), 1000)
	return tl.Copysign(tl.Where(a < 8, a*i1Near(a*a), timesExp(i1Far(16/a-1)/tl.Sqrt(a), pair[T]{a, 0})), x)
}
