package tl

// Dot returns acc + a·b, for shapes [m, k] and [k, n], or [batch, m, k] and [batch, k, n]. acc is broadcast to the
// result, so it may be 0. The sum is in float32, in any order.
//
// a and b have one type, unless both are 8-bit floats. float32 operands keep their full precision.
func Dot[A, B F8E4M3 | F8E5M2 | F16 | BF16 | float32](a A, b B, acc float32) float32 {
	panic(notKernel)
}

// FastDot is [Dot], but lets the device trade accuracy for speed: float32 operands may be cut to tf32, with 10 bits of
// mantissa, and products of 8-bit floats may be summed with fewer bits than float32 has. For F16 and BF16 it is Dot.
func FastDot[A, B F8E4M3 | F8E5M2 | F16 | BF16 | float32](a A, b B, acc float32) float32 {
	panic(notKernel)
}

// DotTF32x3 is [Dot] from three tf32 products, which come close to the precision of float32 on tensor cores.
func DotTF32x3(a, b, acc float32) float32 {
	const tf32 = ^uint32(1<<13 - 1)
	aHigh, bHigh := Bitcast[float32](Bitcast[uint32](a)&tf32), Bitcast[float32](Bitcast[uint32](b)&tf32)
	small := FastDot(a-aHigh, bHigh, FastDot(aHigh, b-bHigh, 0))
	return FastDot(aHigh, bHigh, acc+Where(IsNaN(small), 0, small)) // an infinity leaves NaN in the small part
}

// DotF16 is [Dot] with the sum in F16.
func DotF16[A, B F8E4M3 | F8E5M2 | F16](a A, b B, acc F16) F16 { panic(notKernel) }

// DotInt32 is [Dot] for bytes, summed in int32.
func DotInt32(a, b int8, acc int32) int32 { panic(notKernel) }

// DotFloat64 is [Dot] in float64.
func DotFloat64(a, b, acc float64) float64 { panic(notKernel) }

// DotScaled is [Dot] for the OCP microscaling formats, in which each run of elements along k has its own scale: a byte
// s that stands for 2ˢ⁻¹²⁷, but 0 for zero and 255 for NaN. For the usual runs of 32, aScale is [m, k/32] and bScale is
// [n, k/32]; the constant 127 leaves an operand unscaled. An operand of type uint8 holds two 4-bit floats (E2M1) a byte
// along k, the first in the low bits. Scaled elements are rounded to BF16, or to F16 if an operand has that type.
func DotScaled[A, B uint8 | F8E4M3 | F8E5M2 | F16 | BF16](a A, aScale uint8, b B, bScale uint8, acc float32) float32 {
	panic(notKernel)
}
