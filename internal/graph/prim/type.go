package prim

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Elem is the type of a tensor's elements.
type Elem uint8

// The element types. Unknown is that of a value whose whole type is found when a run is planned.
const (
	Unknown Elem = iota
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	F8E4M3
	F8E5M2
	F16
	BF16
	Float32
	Float64
	numElems
)

var elems = [numElems]struct {
	name string
	kind ir.Kind
}{
	Unknown: {"unknown", ir.Invalid}, Bool: {"bool", ir.I1},
	Int8: {"int8", ir.I8}, Int16: {"int16", ir.I16}, Int32: {"int32", ir.I32}, Int64: {"int64", ir.I64},
	Uint8: {"uint8", ir.I8}, Uint16: {"uint16", ir.I16}, Uint32: {"uint32", ir.I32}, Uint64: {"uint64", ir.I64},
	F8E4M3: {"F8E4M3", ir.F8E4M3}, F8E5M2: {"F8E5M2", ir.F8E5M2}, F16: {"F16", ir.F16}, BF16: {"BF16", ir.BF16},
	Float32: {"float32", ir.F32}, Float64: {"float64", ir.F64},
}

func (e Elem) String() string {
	if e >= numElems {
		return fmt.Sprintf("Elem(%d)", uint8(e))
	}
	return elems[e].name
}

// Valid reports whether tensors can have elements of type e.
func (e Elem) Valid() bool { return Unknown < e && e < numElems }

// Kind returns e without its sign.
func (e Elem) Kind() ir.Kind { return elems[e].kind }

// Typed returns e as kernels know it.
func (e Elem) Typed() typed.Elem { return typed.Elem{Kind: e.Kind(), Unsigned: e.IsUnsigned()} }

// ElemOf is the inverse of Typed.
func ElemOf(t typed.Elem) Elem {
	for e := range numElems {
		if e.Typed() == t {
			return e
		}
	}
	return Unknown
}

// Bytes returns the room that an element takes.
func (e Elem) Bytes() int { return e.Kind().Bytes() }

// IsFloat reports whether e is a float of any width.
func (e Elem) IsFloat() bool { return F8E4M3 <= e && e <= Float64 }

// IsNarrow reports whether e is a float of fewer than 32 bits.
func (e Elem) IsNarrow() bool { return F8E4M3 <= e && e <= BF16 }

// IsInt reports whether e is an integer of either sign.
func (e Elem) IsInt() bool { return Int8 <= e && e <= Uint64 }

// IsUnsigned reports whether e is an unsigned integer.
func (e Elem) IsUnsigned() bool { return Uint8 <= e && e <= Uint64 }

// Any is the size of an axis that is not known until a run is planned.
const Any = -1

// Limits on a tensor, which keep all arithmetic on shapes from overflowing.
const (
	MaxRank     = 16
	MaxElements = 1 << 40
)

// Type is the type of a tensor. Its shape never changes.
type Type struct {
	Elem  Elem
	Shape []int
}

// Rank returns the number of axes.
func (t Type) Rank() int { return len(t.Shape) }

// IsStatic reports whether all of t is known.
func (t Type) IsStatic() bool { return t.Elem != Unknown && !slices.Contains(t.Shape, Any) }

// Len returns the number of elements of a static type.
func (t Type) Len() int { return Product(t.Shape) }

// Bytes returns the room that a tensor of a static type takes.
func (t Type) Bytes() int { return t.Len() * t.Elem.Bytes() }

// Equal reports whether t and u say the same.
func (t Type) Equal(u Type) bool { return t.Elem == u.Elem && slices.Equal(t.Shape, u.Shape) }

// MayBe reports whether some tensor has both types.
func (t Type) MayBe(u Type) bool {
	return t.Elem == Unknown || u.Elem == Unknown || t.Elem == u.Elem && slices.EqualFunc(t.Shape, u.Shape, mayEqual)
}

// Join returns the most exact type that covers both t and u.
func (t Type) Join(u Type) Type {
	if t.Elem != u.Elem || t.Rank() != u.Rank() {
		return Type{}
	}
	joined := Type{t.Elem, slices.Clone(t.Shape)}
	for axis, size := range u.Shape {
		if size != t.Shape[axis] {
			joined.Shape[axis] = Any
		}
	}
	return joined
}

// WithDim returns t with one size changed.
func (t Type) WithDim(axis, size int) Type {
	t.Shape = slices.Clone(t.Shape)
	t.Shape[axis] = size
	return t
}

// Check refuses a type that no tensor can have.
func (t Type) Check() error {
	if !t.Elem.Valid() {
		return fmt.Errorf("%v is no element type", t.Elem)
	}
	if t.Rank() > MaxRank {
		return fmt.Errorf("%d axes are more than the %d that a tensor may have", t.Rank(), MaxRank)
	}
	count := 1
	for _, size := range t.Shape {
		if size < Any {
			return fmt.Errorf("shape %v has a negative size", t.Shape)
		}
		if size > MaxElements/count {
			return fmt.Errorf("shape %v is too large", t.Shape)
		}
		count *= max(size, 1)
	}
	return nil
}

func (t Type) String() string {
	if t.Elem == Unknown {
		return "unknown"
	}
	sizes := make([]string, len(t.Shape))
	for axis, size := range t.Shape {
		sizes[axis] = strconv.Itoa(size)
		if size == Any {
			sizes[axis] = "?"
		}
	}
	return t.Elem.String() + "[" + strings.Join(sizes, ", ") + "]"
}

// AppendKey appends bytes that are equal only for equal types.
func (t Type) AppendKey(key []byte) []byte { return appendInts(append(key, byte(t.Elem)), t.Shape) }

func appendInts(key []byte, list []int) []byte {
	key = append(key, byte(len(list)))
	for _, n := range list {
		key = binary.AppendVarint(key, int64(n))
	}
	return key
}

func mayEqual(a, b int) bool { return a == b || a == Any || b == Any }

// Product multiplies sizes.
func Product(sizes []int) int {
	product := 1
	for _, size := range sizes {
		product *= size
	}
	return product
}

// Strides returns the distances between neighbours along each axis, in row-major order.
func Strides(shape []int) []int {
	strides, stride := make([]int, len(shape)), 1
	for axis, size := range slices.Backward(shape) {
		strides[axis] = stride
		stride *= size
	}
	return strides
}
