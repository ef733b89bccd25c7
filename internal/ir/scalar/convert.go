package scalar

import (
	"math"
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// format describes a float of at most 32 bits. The last three fields are encodings without the sign.
type format struct {
	mantissa, bias         int
	largest, overflow, nan uint64
}

var formats = [...]format{
	ir.F8E4M3: {mantissa: 3, bias: 7, largest: 0x7e, overflow: 0x7e, nan: 0x7f},
	ir.F8E5M2: {mantissa: 2, bias: 15, largest: 0x7b, overflow: 0x7b, nan: 0x7f},
	ir.F16:    {mantissa: 10, bias: 15, largest: 0x7bff, overflow: 0x7c00, nan: 0x7e00},
	ir.BF16:   {mantissa: 7, bias: 127, largest: 0x7f7f, overflow: 0x7f80, nan: 0x7fc0},
	ir.F32:    {mantissa: 23, bias: 127, largest: 0x7f7fffff, overflow: 0x7f800000, nan: 0x7fc00000},
}

// ToFloat returns the number that an element of float kind k stands for, exactly.
func ToFloat(k ir.Kind, x uint64) float64 {
	switch k {
	case ir.F32:
		return float64(single(x))
	case ir.F64:
		return math.Float64frombits(x)
	case ir.BF16:
		return float64(single(x << 16))
	}
	f, top := &formats[k], k.Bits()-1
	magnitude := x & (1<<top - 1)
	var size float64
	switch {
	case magnitude <= f.largest:
		// In an f64's fields, the bits read as a number that is off by a power of two, subnormals included.
		size = math.Float64frombits(magnitude<<(52-f.mantissa)) * math.Float64frombits(uint64(2*1023-f.bias)<<52)
	case magnitude == f.largest+1 && magnitude != f.nan:
		size = math.Inf(1)
	default:
		size = math.NaN()
	}
	return math.Float64frombits(math.Float64bits(size) | x>>top<<63)
}

// FromFloat rounds x once to the nearest element of float kind k, ties to even. The fp8 kinds saturate, infinities too.
func FromFloat(k ir.Kind, x float64) uint64 {
	switch k {
	case ir.F32:
		return singleBits(float32(x))
	case ir.F64:
		return math.Float64bits(x)
	}
	return encode(k, x, false)
}

// FromFloatTowardZero is FromFloat with rounding towards zero, under which a finite number stays finite.
func FromFloatTowardZero(k ir.Kind, x float64) uint64 {
	if k == ir.F64 {
		return math.Float64bits(x)
	}
	return encode(k, x, true)
}

func encode(k ir.Kind, x float64, towardZero bool) uint64 {
	f, wide := &formats[k], math.Float64bits(x)
	sign := wide >> 63 << (k.Bits() - 1)
	switch {
	case math.IsNaN(x):
		return sign | f.nan
	case math.IsInf(x, 0):
		return sign | f.overflow
	}
	exponent, digits := int(wide>>52&0x7ff)-1023+f.bias, wide&(1<<52-1)|1<<52
	dropped := min(52-f.mantissa+max(1-exponent, 0), 63)
	if !towardZero {
		digits += 1<<(dropped-1) - 1 + digits>>dropped&1
	}
	// The leading digit adds one to the exponent field, as does a carry out of the mantissa.
	magnitude := uint64(max(exponent-1, 0))<<f.mantissa + digits>>dropped
	if towardZero {
		return sign | min(magnitude, f.largest)
	}
	return sign | min(magnitude, f.overflow)
}

func conversion(op *ir.Op, from, to ir.Kind) Fn {
	if op.Code == ir.OpFConvert && op.Has(ir.TowardZero) {
		return func(x, _, _ uint64) uint64 { return FromFloatTowardZero(to, ToFloat(from, x)) }
	}
	return Convert(op.Code, from, to)
}

// Convert returns the meaning of a conversion that has no flags.
func Convert(code ir.Code, from, to ir.Kind) Fn {
	ones := to.Wrap(^uint64(0))
	switch code {
	case ir.OpSExt:
		return func(x, _, _ uint64) uint64 { return uint64(from.Signed(x)) & ones }
	case ir.OpFConvert:
		return func(x, _, _ uint64) uint64 { return FromFloat(to, ToFloat(from, x)) }
	case ir.OpSToF:
		return func(x, _, _ uint64) uint64 {
			if n := from.Signed(x); n < 0 {
				return fromUnsigned(to, uint64(-n)) | 1<<(to.Bits()-1)
			}
			return fromUnsigned(to, x)
		}
	case ir.OpUToF:
		return func(x, _, _ uint64) uint64 { return fromUnsigned(to, x) }
	case ir.OpFToS:
		return func(x, _, _ uint64) uint64 { return toSigned(to, ToFloat(from, x)) }
	case ir.OpFToU:
		return func(x, _, _ uint64) uint64 { return toUnsigned(to, ToFloat(from, x)) }
	}
	return func(x, _, _ uint64) uint64 { return x & ones }
}

func fromUnsigned(k ir.Kind, n uint64) uint64 {
	if extra := bits.Len64(n) - 53; extra > 0 && k != ir.F64 {
		// Keep one bit for all those that an f64 cannot hold, so that only the last rounding counts.
		low := n & (1<<extra - 1)
		n = n - low | truth(low != 0)<<extra
	}
	return FromFloat(k, float64(n))
}

func toSigned(k ir.Kind, x float64) uint64 {
	least := uint64(1) << (k.Bits() - 1)
	switch limit := float64(least); {
	case math.IsNaN(x):
		return 0
	case x >= limit:
		return least - 1
	case x <= -limit:
		return least
	}
	return k.Wrap(uint64(int64(x)))
}

func toUnsigned(k ir.Kind, x float64) uint64 {
	switch ones := k.Wrap(^uint64(0)); {
	case x >= float64(ones):
		return ones
	case x > 0:
		return uint64(x)
	}
	return 0
}
