package ir

import "fmt"

// Kind is the type of one element. Integers have no sign: ops say how to read them.
type Kind uint8

// The element kinds. F8E4M3 is the OCP format with no infinities.
const (
	Invalid Kind = iota
	I1
	I8
	I16
	I32
	I64
	F8E4M3
	F8E5M2
	F16
	BF16
	F32
	F64
	Ptr
	View
	numKinds
)

var kinds = [numKinds]struct {
	name string
	bits int
}{
	Invalid: {"invalid", 0},
	I1:      {"i1", 1},
	I8:      {"i8", 8},
	I16:     {"i16", 16},
	I32:     {"i32", 32},
	I64:     {"i64", 64},
	F8E4M3:  {"f8e4m3", 8},
	F8E5M2:  {"f8e5m2", 8},
	F16:     {"f16", 16},
	BF16:    {"bf16", 16},
	F32:     {"f32", 32},
	F64:     {"f64", 64},
	Ptr:     {"ptr", 64},
	View:    {"view", 0},
}

func (k Kind) String() string { return kinds[k].name }

// Bits returns the width of an element.
func (k Kind) Bits() int { return kinds[k].bits }

// Bytes returns the room that an element takes in memory.
func (k Kind) Bytes() int { return (k.Bits() + 7) / 8 }

// IsInt reports whether k is an integer, I1 included.
func (k Kind) IsInt() bool { return I1 <= k && k <= I64 }

// IsFloat reports whether k is a float of any width.
func (k Kind) IsFloat() bool { return F8E4M3 <= k && k <= F64 }

// IsNarrowFloat reports whether k is a float of fewer than 32 bits.
func (k Kind) IsNarrowFloat() bool { return F8E4M3 <= k && k <= BF16 }

// Wrap clears the bits above k's width, which gives the form in which elements are held in a uint64.
func (k Kind) Wrap(bits uint64) uint64 { return bits & (1<<k.Bits() - 1) }

// Signed reads an element of kind k as a two's complement integer.
func (k Kind) Signed(bits uint64) int64 {
	spare := 64 - k.Bits()
	return int64(bits<<spare) >> spare
}

// IntKind returns the integer kind of the given width, or Invalid.
func IntKind(bits int) Kind {
	for k := I1; k <= I64; k++ {
		if k.Bits() == bits {
			return k
		}
	}
	return Invalid
}

// Space is the address space of a pointer. Every space is a 64-bit name for the memory of the launch's buffers.
type Space uint8

// The address spaces.
const (
	Global   Space = iota
	Generic        // of unknown origin
	Constant       // never written during the launch
	numSpaces
)

var spaceNames = [numSpaces]string{"global", "generic", "constant"}

func (s Space) String() string { return spaceNames[s] }

// Type is the type of a value: a scalar, a tile or a view. Types compare with ==.
type Type struct {
	Elem    Kind
	Pointee Kind  // what a Ptr or a View addresses
	Space   Space // where a Ptr or a View points
	Shape   Shape // empty for a scalar; for a View, the shape of its tiles
}

// Scalar returns the type of one element of kind k.
func Scalar(k Kind) Type { return Type{Elem: k} }

// Tile returns the type of a tile of elements of kind k.
func Tile(k Kind, dims ...int) Type { return Type{Elem: k, Shape: ShapeOf(dims...)} }

// PointerTo returns the type of one pointer to global memory.
func PointerTo(k Kind) Type { return Type{Elem: Ptr, Pointee: k} }

// IsScalar reports whether t is a single element.
func (t Type) IsScalar() bool { return t.Shape.Rank() == 0 && t.Elem != View }

// IsTile reports whether t is a tile of numbers or pointers.
func (t Type) IsTile() bool { return t.Shape.Rank() > 0 && t.Elem != View }

// WithShape returns t's elements in another shape.
func (t Type) WithShape(s Shape) Type {
	t.Shape = s
	return t
}

// WithElem returns numbers of kind k in t's shape.
func (t Type) WithElem(k Kind) Type { return Type{Elem: k, Shape: t.Shape} }

// Element returns the type of one of t's elements.
func (t Type) Element() Type { return t.WithShape(Shape{}) }

// Loaded returns the type of what is read through pointers or a view of type t.
func (t Type) Loaded() Type { return t.WithElem(t.Pointee) }

func (t Type) String() string {
	text := t.Elem.String()
	switch {
	case t.Space != Global:
		text = fmt.Sprintf("%s<%v, %v>", text, t.Pointee, t.Space)
	case t.Elem == Ptr || t.Elem == View:
		text = fmt.Sprintf("%s<%v>", text, t.Pointee)
	}
	if t.Shape.Rank() > 0 {
		text += t.Shape.String()
	}
	return text
}
