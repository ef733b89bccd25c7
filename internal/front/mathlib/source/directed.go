package source

import "github.com/tilego/tilego/tl"

// inexact is a result rounded to nearest, with a number that has the sign of what rounding lost. That number is zero or
// NaN if nothing was lost.
type inexact[T Float] struct {
	nearest, lost T
	falling       T // the nearest result again, but with the sign that an exact zero has when rounding down
}

func up[T Float](r inexact[T]) T {
	return tl.Where(r.lost > 0, tl.Nextafter(r.nearest, tl.Inf[T]()), r.nearest)
}

func down[T Float](r inexact[T]) T {
	return tl.Where(r.lost < 0, tl.Nextafter(r.nearest, -tl.Inf[T]()), tl.Where(r.lost > 0, r.nearest, r.falling))
}

func towardZero[T Float](r inexact[T]) T {
	return tl.Where(r.nearest > 0 && r.lost < 0 || r.nearest < 0 && r.lost > 0, tl.Nextafter(r.nearest, tl.Copysign(0, r.nearest)), r.nearest)
}

// signedSplit writes an ordinary x as m·2ᵉ with 1 ≤ |m| < 2. Residues are found at that scale, where none underflows.
func signedSplit[T Float](x T) (m T, e int32) {
	m, e = split(tl.Abs(x), 1)
	return tl.Copysign(m, x), e
}

func sum[T Float](x, y T) inexact[T] {
	larger := tl.Abs(x) > tl.Abs(y)
	return inexact[T]{x + y, orderedSum(tl.Where(larger, x, y), tl.Where(larger, y, x)).lo, -(-x - y)}
}

func product[T Float](x, y T) inexact[T] {
	mx, ex := signedSplit(x)
	my, ey := signedSplit(y)
	return inexact[T]{x * y, tl.Where(ordinary(x) && ordinary(y), fma(mx, my, -tl.Ldexp(x*y, -ex-ey)), 0), x * y}
}

func quotient[T Float](x, y T) inexact[T] {
	mx, ex := signedSplit(x)
	my, ey := signedSplit(y)
	return inexact[T]{x / y, tl.Where(ordinary(x) && ordinary(y), fma(-tl.Ldexp(x/y, ey-ex), my, mx)*my, 0), x / y}
}

func root[T Float](x T) inexact[T] {
	_, e := split(x, 1)
	nearest := tl.Sqrt(x)
	near1 := tl.Ldexp(nearest, -(e >> 1))
	return inexact[T]{nearest, fma(-near1, near1, tl.Ldexp(x, -(e&^1))), nearest}
}

// fused scales the larger of x·y and z to about 1. The smaller is kept within reach, since far below only its sign counts.
// It then adds up the parts of x·y + z − nearest exactly, into parts that do not overlap, of which the largest has the sign.
func fused[T Float](x, y, z T) inexact[T] {
	mx, ex := signedSplit(x)
	my, ey := signedSplit(y)
	mz, ez := signedSplit(z)
	nearest, top, reach := fma(x, y, z), tl.Where(z == 0, ex+ey, max(ex+ey, ez)), -2*fraction[T]()-10
	xy := exactProduct(mx*twoTo[T](max(ex+ey-top, reach)), my)
	low := exactSum(tl.Where(z == 0, 0, mz*twoTo[T](max(ez-top, reach))), xy.lo)
	high := exactSum(low.hi, xy.hi)

	first := exactSum(-tl.Ldexp(nearest, -top), low.lo)
	second := exactSum(first.hi, high.lo)
	third := exactSum(second.hi, high.hi)
	lost := tl.Where(third.hi != 0, third.hi, tl.Where(second.lo != 0, second.lo, first.lo))
	lost = tl.Where(tl.IsInf(nearest), -nearest, lost)
	return inexact[T]{nearest, tl.Where(ordinary(x) && ordinary(y) && tl.IsFinite(z), lost, 0), -fma(-x, y, -z)}
}

// AddRz returns x + y, rounded towards zero.
func AddRz[T Float](x, y T) T { return towardZero(sum(x, y)) }

// AddRd returns x + y, rounded down.
func AddRd[T Float](x, y T) T { return down(sum(x, y)) }

// AddRu returns x + y, rounded up.
func AddRu[T Float](x, y T) T { return up(sum(x, y)) }

// MulRz returns x·y, rounded towards zero.
func MulRz[T Float](x, y T) T { return towardZero(product(x, y)) }

// MulRd returns x·y, rounded down.
func MulRd[T Float](x, y T) T { return down(product(x, y)) }

// MulRu returns x·y, rounded up.
func MulRu[T Float](x, y T) T { return up(product(x, y)) }

// DivRz returns x/y, rounded towards zero.
func DivRz[T Float](x, y T) T { return towardZero(quotient(x, y)) }

// DivRd returns x/y, rounded down.
func DivRd[T Float](x, y T) T { return down(quotient(x, y)) }

// DivRu returns x/y, rounded up.
func DivRu[T Float](x, y T) T { return up(quotient(x, y)) }

// SqrtRz returns √x, rounded towards zero.
func SqrtRz[T Float](x T) T { return towardZero(root(x)) }

// SqrtRd returns √x, rounded down.
func SqrtRd[T Float](x T) T { return down(root(x)) }

// SqrtRu returns √x, rounded up.
func SqrtRu[T Float](x T) T { return up(root(x)) }

// FmaRz returns x·y + z, rounded towards zero.
func FmaRz[T Float](x, y, z T) T { return towardZero(fused(x, y, z)) }

// FmaRd returns x·y + z, rounded down.
func FmaRd[T Float](x, y, z T) T { return down(fused(x, y, z)) }

// FmaRu returns x·y + z, rounded up.
func FmaRu[T Float](x, y, z T) T { return up(fused(x, y, z)) }
