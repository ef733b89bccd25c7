package scalar

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

func floatArith(code ir.Code, k ir.Kind) Fn {
	sign := uint64(1) << (k.Bits() - 1)
	switch code {
	case ir.OpNeg:
		return func(x, _, _ uint64) uint64 { return x ^ sign }
	case ir.OpAbs:
		return func(x, _, _ uint64) uint64 { return x &^ sign }
	}
	if fast := singleArith(code); k == ir.F32 && fast != nil {
		return fast
	}
	exact := doubleArith(code)
	switch {
	case exact == nil:
		return nil
	case k == ir.F64:
		return func(x, y, z uint64) uint64 {
			return math.Float64bits(exact(math.Float64frombits(x), math.Float64frombits(y), math.Float64frombits(z)))
		}
	case code == ir.OpFMA:
		exact = fmaToOdd
	}
	// An f64 has more than twice the digits of an f32, so rounding to f64 first does not change the f32 result.
	return func(x, y, z uint64) uint64 {
		return throughSingle(k, exact(ToFloat(k, x), ToFloat(k, y), ToFloat(k, z)))
	}
}

// throughSingle rounds x to f32, in which narrow floats compute, and then to kind k.
func throughSingle(k ir.Kind, x float64) uint64 { return FromFloat(k, float64(float32(x))) }

func single(bits uint64) float32  { return math.Float32frombits(uint32(bits)) }
func singleBits(x float32) uint64 { return uint64(math.Float32bits(x)) }

// singleArith is a short cut for the commonest ops.
func singleArith(code ir.Code) Fn {
	switch code {
	case ir.OpAdd:
		return func(x, y, _ uint64) uint64 { return singleBits(single(x) + single(y)) }
	case ir.OpSub:
		return func(x, y, _ uint64) uint64 { return singleBits(single(x) - single(y)) }
	case ir.OpMul:
		return func(x, y, _ uint64) uint64 { return singleBits(single(x) * single(y)) }
	case ir.OpFMA:
		return func(x, y, z uint64) uint64 { return singleBits(FMA32(single(x), single(y), single(z))) }
	}
	return nil
}

func doubleArith(code ir.Code) func(x, y, z float64) float64 {
	switch code {
	case ir.OpAdd:
		return func(x, y, _ float64) float64 { return x + y }
	case ir.OpSub:
		return func(x, y, _ float64) float64 { return x - y }
	case ir.OpMul:
		return func(x, y, _ float64) float64 { return x * y }
	case ir.OpDiv:
		return func(x, y, _ float64) float64 { return x / y }
	case ir.OpFMA:
		return math.FMA
	case ir.OpSqrt:
		return ofOne(math.Sqrt)
	case ir.OpMin:
		return func(x, y, _ float64) float64 { return min(x, y) }
	case ir.OpMax:
		return func(x, y, _ float64) float64 { return max(x, y) }
	case ir.OpMinNum:
		return func(x, y, _ float64) float64 { return min(numberOr(x, y), numberOr(y, x)) }
	case ir.OpMaxNum:
		return func(x, y, _ float64) float64 { return max(numberOr(x, y), numberOr(y, x)) }
	case ir.OpFloor:
		return ofOne(math.Floor)
	case ir.OpCeil:
		return ofOne(math.Ceil)
	case ir.OpTrunc:
		return ofOne(math.Trunc)
	case ir.OpRoundEven:
		return ofOne(math.RoundToEven)
	}
	return nil
}

func ofOne(f func(float64) float64) func(x, y, z float64) float64 {
	return func(x, _, _ float64) float64 { return f(x) }
}

func numberOr(x, otherwise float64) float64 {
	if math.IsNaN(x) {
		return otherwise
	}
	return x
}

// FMA32 returns x·y + z, rounded once.
func FMA32(x, y, z float32) float32 { return float32(fmaToOdd(float64(x), float64(y), float64(z))) }

// fmaToOdd returns x·y + z for three f32s. An inexact sum goes to its odd neighbour, which keeps a second rounding right.
func fmaToOdd(x, y, z float64) float64 {
	product := float64(x * y) // exact
	sum := product + z
	bits := math.Float64bits(sum)
	if bits&1 != 0 || sum-sum != 0 {
		return sum
	}
	part := sum - product
	lost := (product - (sum - part)) + (z - part)
	switch {
	case lost == 0:
		return sum
	case (lost > 0) == (sum > 0):
		return math.Float64frombits(bits + 1)
	}
	return math.Float64frombits(bits - 1)
}
