package tl

// Where picks x where cond holds and y elsewhere. Both are computed.
func Where[T any](cond bool, x, y T) T { panic(notKernel) }

// Map applies f to each element of x. Since f sees scalars, it may use if and switch. It cannot touch memory, and
// its loops need bounds that are known when compiling.
func Map[T, R any](x T, f func(T) R) R { panic(notKernel) }

// Abs returns the magnitude of x.
func Abs[T Number](x T) T { panic(notKernel) }

// Clamp limits x to the range from low to high. NaN stays NaN.
func Clamp[T Number](x, low, high T) T { return min(max(x, low), high) }

// CDiv returns n/d rounded up, for a positive d. It does not overflow.
func CDiv[T Integer](n, d T) T { return n/d + Where[T](n%d > 0, 1, 0) }

// NextPowerOfTwo returns the least power of two that is n or more.
func NextPowerOfTwo[T Integer](n T) T { return 1 << (T(BitSize[T]()) - LeadingZeros(max(n, 1)-1)) }

// MulHigh returns the upper half of the product of x and y.
func MulHigh[T Unsigned](x, y T) T { panic(notKernel) }

// LeadingZeros counts the zero bits above the highest one bit.
func LeadingZeros[T Integer](x T) T { panic(notKernel) }

// TrailingZeros counts the zero bits below the lowest one bit.
func TrailingZeros[T Integer](x T) T { return OnesCount(^x & (x - 1)) }

// OnesCount counts the one bits.
func OnesCount[T Integer](x T) T { panic(notKernel) }

// FMA returns x·y + z, rounded once.
func FMA[T Float](x, y, z T) T { panic(notKernel) }

// FastFMA is [FMA] with an error of up to 1 ULP, which lets a GPU do two at once.
func FastFMA[T F16 | BF16](x, y, z T) T { panic(notKernel) }

// Sqrt returns the square root of x, correctly rounded.
func Sqrt[T Float](x T) T { panic(notKernel) }

// FastSqrt is [Sqrt] with an error of up to 2 ULP.
func FastSqrt[T Float](x T) T { panic(notKernel) }

// FastDiv is x/y with an error of up to 2 ULP.
func FastDiv[T Float](x, y T) T { panic(notKernel) }

// MinNum is min, but returns the other value if one is NaN.
func MinNum[T Float](x, y T) T { panic(notKernel) }

// MaxNum is max, but returns the other value if one is NaN.
func MaxNum[T Float](x, y T) T { panic(notKernel) }

// Floor rounds x down to a whole number.
func Floor[T Float](x T) T { panic(notKernel) }

// Ceil rounds x up to a whole number.
func Ceil[T Float](x T) T { panic(notKernel) }

// Trunc rounds x towards zero to a whole number.
func Trunc[T Float](x T) T { panic(notKernel) }

// RoundToEven rounds x to the nearest whole number, and halves to the even one.
func RoundToEven[T Float](x T) T { panic(notKernel) }

// Round rounds x to the nearest whole number, and halves away from zero.
func Round[T Float](x T) T {
	whole := Trunc(x)
	return Where(Abs(x-whole) >= 0.5, whole+Copysign(1, x), whole)
}

// IsNaN reports whether x is not a number.
func IsNaN[T Float](x T) bool { return isNaN(x) }

// IsInf reports whether x is an infinity of either sign.
func IsInf[T Float](x T) bool { return Abs(x) > MaxFinite[T]() }

// IsFinite reports whether x is neither an infinity nor NaN.
func IsFinite[T Float](x T) bool { return Abs(x) <= MaxFinite[T]() }

// Signbit reports whether the sign bit of x is set, as it is for −0.
func Signbit[T Float](x T) bool { panic(notKernel) }

// Copysign returns the magnitude of x with the sign of y.
func Copysign[T Float](x, y T) T { panic(notKernel) }

// isNaN is false for every integer.
func isNaN[T Number](x T) bool { panic(notKernel) }
