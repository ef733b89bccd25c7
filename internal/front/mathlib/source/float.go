// Package source is the maths library in the kernel language. Go never runs it: go generate compiles each exported
// function, for float32 and for float64, into the IR that package mathlib embeds.
//
// Nothing here fuses unless it says fma. A choice is a tl.Where, and an if on a value marks a rare slow path, which a tile
// skips when none of its elements needs it. A call through tl, such as tl.Log, reaches this library's own function.
package source

import "github.com/tilego/tilego/tl"

// Float is a type in which the library computes.
type Float interface{ float32 | float64 }

func single[T Float]() tl.Flag { return tl.BitSize[T]() == 32 }

// pick returns the constant that is meant for T.
func pick[T Float](narrow float32, wide float64) T {
	if single[T]() {
		return T(narrow)
	}
	return T(wide)
}

// fraction returns how many bits follow the point in T's mantissa.
func fraction[T Float]() int32 { return tl.Where[int32](single[T](), 23, 52) }

func bias[T Float]() int32 { return tl.Where[int32](single[T](), 127, 1023) }

func fma[T Float](x, y, z T) T { return tl.FMA(x, y, z) }

// poly returns c[0] + c[1]·x + c[2]·x² + ….
func poly[T Float](x T, c ...T) T {
	sum := c[len(c)-1]
	for i := range c[1:] {
		sum = fma(sum, x, c[len(c)-2-i])
	}
	return sum
}

// ordinary reports whether x is finite and not zero.
func ordinary[T Float](x T) bool { return x != 0 && tl.IsFinite(x) }

func negateIf[T Float](negate bool, x T) T { return tl.Where(negate, -x, x) }

// rounder is a number next to which floats are 1 apart. Adding it rounds to a whole number n, and leaves n + bias in the
// low bits of the sum, from where power and whole read it.
func rounder[T Float]() T { return pick[T](3<<22+127, 3<<51+1023) }

// power returns 2ⁿ, given the sum of n and rounder.
func power[T Float](sum T) T {
	if single[T]() {
		return T(tl.Bitcast[float32](tl.Bitcast[int32](float32(sum)) << 23))
	}
	return T(tl.Bitcast[float64](tl.Bitcast[int64](float64(sum)) << 52))
}

// whole returns n, given the sum of n and rounder.
func whole[T Float](sum T) int32 {
	if single[T]() {
		return tl.Bitcast[int32](float32(sum)) - tl.Bitcast[int32](rounder[float32]())
	}
	return int32(tl.Bitcast[int64](float64(sum))) - 1023
}

// twoTo returns 2ⁿ, which must be a normal number.
func twoTo[T Float](n int32) T {
	if single[T]() {
		return T(tl.Bitcast[float32]((n + 127) << 23))
	}
	return T(tl.Bitcast[float64](int64(n+1023) << 52))
}

// scale returns m·2ⁿ for n up to twice the range of exponents, rounding only once if m is near 1.
func scale[T Float](m T, n int32) T { return m * twoTo[T](n>>1) * twoTo[T](n-n>>1) }

// split writes a positive finite x as m·2ᵉ, with least ≤ m < 2·least.
func split[T Float](x, least T) (m T, e int32) {
	tiny := x < pick[T](0x1p-126, 0x1p-1022)
	x, e = tl.Where(tiny, x*0x1p54, x), tl.Where[int32](tiny, -54, 0)
	if single[T]() {
		bits := tl.Bitcast[int32](float32(x))
		n := (bits - tl.Bitcast[int32](float32(least))) >> 23
		return T(tl.Bitcast[float32](bits - n<<23)), e + n
	}
	bits := tl.Bitcast[int64](float64(x))
	n := (bits - tl.Bitcast[int64](float64(least))) >> 52
	return T(tl.Bitcast[float64](bits - n<<52)), e + int32(n)
}

// pair is the sum of two floats, of which lo is far the smaller. It has about twice their precision.
type pair[T Float] struct{ hi, lo T }

// constant returns c as a pair, given also what a float64 loses of it.
func constant[T Float](c, lost float64) pair[T] {
	return pair[T]{T(c), T(c - float64(T(c)) + lost)}
}

// exactSum returns x + y.
func exactSum[T Float](x, y T) pair[T] {
	sum := x + y
	part := sum - x
	return pair[T]{sum, (x - (sum - part)) + (y - part)}
}

// orderedSum is exactSum for an x at least as large as y, or zero.
func orderedSum[T Float](x, y T) pair[T] {
	sum := x + y
	return pair[T]{sum, y - (sum - x)}
}

// exactProduct returns x·y.
func exactProduct[T Float](x, y T) pair[T] { return pair[T]{x * y, fma(x, y, -(x * y))} }

func plus[T Float](x, y pair[T]) pair[T] {
	sum := exactSum(x.hi, y.hi)
	return orderedSum(sum.hi, sum.lo+(x.lo+y.lo))
}

func times[T Float](x, y pair[T]) pair[T] {
	product := exactProduct(x.hi, y.hi)
	return pair[T]{product.hi, fma(x.hi, y.lo, fma(x.lo, y.hi, product.lo))}
}

func scaled[T Float](x pair[T], y T) pair[T] {
	product := exactProduct(x.hi, y)
	return pair[T]{product.hi, fma(x.lo, y, product.lo)}
}

func negated[T Float](x pair[T]) pair[T] { return pair[T]{-x.hi, -x.lo} }

// less returns x − y, rounded.
func less[T Float](x pair[T], y T) T { return x.hi - (y - x.lo) }

// Constants, as their nearest float64 and what that loses.
const (
	pi, piLost         = 3.14159265358979323846, 1.2246467991473532e-16
	ln2, ln2Lost       = 0.69314718055994530942, 2.3190468138462996e-17
	ln10, ln10Lost     = 2.30258509299404568402, -2.1707562233822494e-16
	log10E, log10ELost = 0.43429448190325182765, 1.098319650216765e-17
	sqrtHalf           = 0.70710678118654752440
)
