package tilego

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Element is anything that a tensor can hold.
type Element interface {
	Float | bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Float is any floating-point element.
type Float interface {
	F8E4M3 | F8E5M2 | F16 | BF16 | float32 | float64
}

// The narrow floats, as they lie in memory. Inside a kernel they are the types of the same names in package tl.
type (
	// F16 is the IEEE 754 float of 16 bits.
	F16 struct{ Bits uint16 }
	// BF16 is the upper half of a float32.
	BF16 struct{ Bits uint16 }
	// F8E4M3 is the OCP float of 8 bits that reaches ±448 and has no infinities.
	F8E4M3 struct{ Bits uint8 }
	// F8E5M2 is the OCP float of 8 bits that reaches ±57344.
	F8E5M2 struct{ Bits uint8 }
)

// Float32 returns the number that x stands for.
func (x F16) Float32() float32 { return float32(scalar.ToFloat(ir.F16, uint64(x.Bits))) }

// Float32 returns the number that x stands for.
func (x BF16) Float32() float32 { return float32(scalar.ToFloat(ir.BF16, uint64(x.Bits))) }

// Float32 returns the number that x stands for.
func (x F8E4M3) Float32() float32 { return float32(scalar.ToFloat(ir.F8E4M3, uint64(x.Bits))) }

// Float32 returns the number that x stands for.
func (x F8E5M2) Float32() float32 { return float32(scalar.ToFloat(ir.F8E5M2, uint64(x.Bits))) }

func (x F16) String() string    { return fmt.Sprint(x.Float32()) }
func (x BF16) String() string   { return fmt.Sprint(x.Float32()) }
func (x F8E4M3) String() string { return fmt.Sprint(x.Float32()) }
func (x F8E5M2) String() string { return fmt.Sprint(x.Float32()) }

// Convert returns values as floats of another type, rounded to the nearest as a kernel rounds them.
//
//	weights := tilego.Convert[tilego.BF16]([]float32{0.5, 1.25})
func Convert[To Float, From Element](values []From) []To {
	from, to := elemOf[From](), elemOf[To]().Kind
	converted := make([]To, len(values))
	for i, value := range values {
		var bits uint64
		*(*From)(unsafe.Pointer(&bits)) = value
		bits = scalar.FromFloat(to, compile.Number(from, bits))
		converted[i] = *(*To)(unsafe.Pointer(&bits))
	}
	return converted
}

func elemOf[T Element]() front.Elem {
	var zero T
	elem, _, _ := numberOf(zero)
	return elem
}

// numberOf returns the type and the bits of any Go number or truth value.
func numberOf(value any) (elem front.Elem, bits uint64, ok bool) {
	switch x := value.(type) {
	case F16:
		return front.Elem{Kind: ir.F16}, uint64(x.Bits), true
	case BF16:
		return front.Elem{Kind: ir.BF16}, uint64(x.Bits), true
	case F8E4M3:
		return front.Elem{Kind: ir.F8E4M3}, uint64(x.Bits), true
	case F8E5M2:
		return front.Elem{Kind: ir.F8E5M2}, uint64(x.Bits), true
	case bool:
		if x {
			bits = 1
		}
		return front.Elem{Kind: ir.I1}, bits, true
	}
	switch x := reflect.ValueOf(value); {
	case x.CanInt():
		return front.Elem{Kind: ir.IntKind(x.Type().Bits())}, uint64(x.Int()), true
	case x.CanUint():
		return front.Elem{Kind: ir.IntKind(x.Type().Bits()), Unsigned: true}, x.Uint(), true
	case x.Kind() == reflect.Float32:
		return front.Elem{Kind: ir.F32}, scalar.FromFloat(ir.F32, x.Float()), true
	case x.Kind() == reflect.Float64:
		return front.Elem{Kind: ir.F64}, scalar.FromFloat(ir.F64, x.Float()), true
	}
	return front.Elem{}, 0, false
}

func bytesOf[T Element](data []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(zero)))
}
