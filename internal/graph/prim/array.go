package prim

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
	"unsafe"

	"github.com/tilego/tilego/internal/ir/scalar"
)

// Array is a row-major tensor in the host's memory. An element is handled as its bits in a uint64, as in package scalar.
type Array struct {
	Type
	Data []byte

	// Source has the elements, if Data is nil. Only a constant of more than Resident bytes can be so.
	Source *io.SectionReader
}

// Resident is the size up to which the compiler looks at a constant's elements.
const Resident = 64 << 10

// Loaded returns a with its elements in Data.
func (a *Array) Loaded() (*Array, error) {
	if a.Source == nil {
		return a, nil
	}
	loaded := NewArray(a.Type)
	return loaded, a.ReadAt(loaded.Data, 0)
}

// ReadAt fills part from Source.
func (a *Array) ReadAt(part []byte, offset int) error {
	if n, err := a.Source.ReadAt(part, int64(offset)); n < len(part) {
		return fmt.Errorf("reading %v: %w", a.Type, err)
	}
	return nil
}

// NewArray returns an array of zeros.
func NewArray(t Type) *Array { return &Array{Type: t, Data: make([]byte, t.Bytes())} }

// ScalarOf returns an array with no axes.
func ScalarOf(e Elem, bits uint64) *Array {
	a := NewArray(Type{Elem: e})
	a.Set(0, bits)
	return a
}

// At returns element i.
func (a *Array) At(i int) uint64 {
	switch a.Elem {
	case Bool:
		return uint64(min(a.Data[i], 1))
	case Int8, Uint8, F8E4M3, F8E5M2:
		return uint64(a.Data[i])
	case Int16, Uint16, F16, BF16:
		return uint64(binary.LittleEndian.Uint16(a.Data[2*i:]))
	case Int32, Uint32, Float32:
		return uint64(binary.LittleEndian.Uint32(a.Data[4*i:]))
	}
	return binary.LittleEndian.Uint64(a.Data[8*i:])
}

// Set changes element i.
func (a *Array) Set(i int, bits uint64) {
	switch a.Elem.Bytes() {
	case 1:
		a.Data[i] = byte(bits)
	case 2:
		binary.LittleEndian.PutUint16(a.Data[2*i:], uint16(bits))
	case 4:
		binary.LittleEndian.PutUint32(a.Data[4*i:], uint32(bits))
	default:
		binary.LittleEndian.PutUint64(a.Data[8*i:], bits)
	}
}

// AppendIdentity appends bytes that are equal only for equal arrays: the elements of a small one, and else its address.
// They mean that only while the array is alive.
func (a *Array) AppendIdentity(key []byte) []byte {
	const small = 1 << 10
	key = a.AppendKey(key)
	if a.Source != nil {
		return binary.AppendUvarint(key, uint64(uintptr(unsafe.Pointer(a.Source))))
	}
	if len(a.Data) <= small {
		return append(key, a.Data...)
	}
	return binary.AppendUvarint(key, uint64(uintptr(unsafe.Pointer(&a.Data[0]))))
}

// Int returns the number that the bits of an integer or a bool stand for.
func (e Elem) Int(bits uint64) int64 {
	if e == Bool || e.IsUnsigned() {
		return int64(bits)
	}
	return e.Kind().Signed(bits)
}

// Float returns the number that the bits of any element stand for.
func (e Elem) Float(bits uint64) float64 {
	switch {
	case e.IsFloat():
		return scalar.ToFloat(e.Kind(), bits)
	case e.IsUnsigned():
		return float64(bits)
	}
	return float64(e.Int(bits))
}

// Bits returns the element that is nearest to x, which for an integer type must be in its range.
func (e Elem) Bits(x float64) uint64 {
	if e.IsFloat() {
		return scalar.FromFloat(e.Kind(), x)
	}
	return e.Kind().Wrap(uint64(int64(x)))
}

// Identity returns the element that a reduction by op starts from.
func (e Elem) Identity(op Op) uint64 {
	ones := e.Kind().Wrap(math.MaxUint64)
	signed := e.IsInt() && !e.IsUnsigned()
	switch {
	case op == Mul:
		return e.Bits(1)
	case op == Max && e.IsFloat():
		return e.Bits(math.Inf(-1))
	case op == Min && e.IsFloat():
		return e.Bits(math.Inf(1))
	case op == Max && signed:
		return ones>>1 + 1
	case op == Min && signed:
		return ones >> 1
	case op == Min || op == And:
		return ones
	}
	return 0
}

// String shows the first elements.
func (a *Array) String() string {
	const shown = 8
	if a.Source != nil {
		return "{…}"
	}
	var words []string
	for i := range min(a.Len(), shown) {
		switch bits := a.At(i); {
		case a.Elem == Float64:
			words = append(words, fmt.Sprint(a.Elem.Float(bits)))
		case a.Elem.IsFloat():
			words = append(words, fmt.Sprint(float32(a.Elem.Float(bits))))
		case a.Elem.IsUnsigned():
			words = append(words, fmt.Sprint(bits))
		default:
			words = append(words, fmt.Sprint(a.Elem.Int(bits)))
		}
	}
	if a.Len() > shown {
		words = append(words, "…")
	}
	return "{" + strings.Join(words, " ") + "}"
}
