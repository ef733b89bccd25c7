package syntax

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// Class says how a Triton value is held in tile IR values, its parts.
type Class uint8

// The classes.
const (
	Plain        Class = iota // a scalar or a tile: one part
	BlockPointer              // base, then sizes, strides and offsets, all i64
	Descriptor                // base, then i64 sizes and strides, whether it rounds to TF32, and the scalar that pads it
)

// Type is a Triton type. The parser keeps one copy of each, so types compare as pointers.
type Type struct {
	Class    Class
	IR       ir.Type // of a plain value; for the others, of the base pointer
	Target   *Type   // what one pointer addresses; for the others, their tile
	Unsigned bool    // written "ui", which only a descriptor's elements are
	FNUZ     *FNUZ   // the format of numbers that are held as i8
}

type signature struct{ params, results []*Type }

// FNUZ is one of AMD's 8-bit floats, which have no infinity, and NaN in the place of negative zero. The tile IR has
// no kind for them, so they are held as i8, and an op that computes with them does so in f32.
type FNUZ struct {
	name           string
	Mantissa, Bias int64
	Largest        float64
}

var fnuzFormats = map[string]*FNUZ{
	"f8E4M3FNUZ": {"f8E4M3FNUZ", 3, 8, 240},
	"f8E5M2FNUZ": {"f8E5M2FNUZ", 2, 16, 57344},
}

// IsFNUZ reports whether t's numbers are AMD's 8-bit floats.
func (t *Type) IsFNUZ() bool { return t.FNUZ != nil }

// Stored returns the kind that stands for k in memory.
func Stored(k ir.Kind) ir.Kind {
	switch k {
	case ir.I1:
		return ir.I8
	case ir.Ptr:
		return ir.I64
	}
	return k
}

// Rank returns the number of axes of a block pointer or a descriptor.
func (t *Type) Rank() int { return t.Target.IR.Shape.Rank() }

// AppendParts appends the types of the tile IR values that hold a value of type t.
func (t *Type) AppendParts(parts []ir.Type) []ir.Type {
	parts = append(parts, t.IR)
	index := []ir.Type{ir.Scalar(ir.I64)}
	switch t.Class {
	case BlockPointer:
		return append(parts, slices.Repeat(index, 3*t.Rank())...)
	case Descriptor:
		return append(append(parts, slices.Repeat(index, 2*t.Rank())...), ir.Scalar(ir.I1), t.IR.Loaded())
	}
	return parts
}

// PartTypes returns the types of the tile IR values that hold values of the given types.
func PartTypes(types ...*Type) []ir.Type {
	var parts []ir.Type
	for _, t := range types {
		parts = t.AppendParts(parts)
	}
	return parts
}

func (t *Type) String() string {
	if t.Class == Descriptor {
		return fmt.Sprintf("!tt.tensordesc<%v>", t.Target)
	}
	element := t.IR.Elem.String()
	switch {
	case t.IsFNUZ():
		element = t.FNUZ.name
	case t.IR.Space != ir.Global:
		element = fmt.Sprintf("!tt.ptr<%v, %v>", t.Target, t.IR.Space)
	case t.Target != nil:
		element = fmt.Sprintf("!tt.ptr<%v>", t.Target)
	}
	if t.IR.IsScalar() {
		return element
	}
	return fmt.Sprintf("tensor<%sx%s>", strings.ReplaceAll(t.IR.Shape.List(), ", ", "x"), element)
}

// TypeSet holds the one copy of each type.
type TypeSet map[Type]*Type

// Intern returns the one copy of t.
func (set TypeSet) Intern(t Type) *Type {
	known, ok := set[t]
	if !ok {
		known = new(t)
		set[t] = known
	}
	return known
}

// Reshaped returns the type that has t's elements in another shape.
func (set TypeSet) Reshaped(t *Type, shape ir.Shape) *Type {
	changed := *t
	changed.IR.Shape = shape
	return set.Intern(changed)
}
