package sym

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// form says what kind of thing a value is.
type form uint8

// The forms.
const (
	NilForm      form = iota // the zero value of all but numbers, records and strings
	NumberForm               // a scalar or a tile
	RecordForm               // a struct, an array or the results of a call
	ListForm                 // a slice, whose length is known when compiling
	PointerForm              // a tl.Ptr
	TensorForm               // a tl.Tensor
	TilesForm                // a tl.Tiles
	FunctionForm             // static is a *closure
	StringForm               // static is a string
	AddressForm              // a Go pointer: static is a *place
	PoisonForm               // the result of a mistake that has been reported
)

// Value is a Go value while compiling: a tree whose leaves are IR values. It never changes once built.
type Value struct {
	Form    form
	Open    bool // a zero that takes the shape of what is first assigned to it
	carried bool // a leaf that a loop changes
	Number       // of a NumberForm
	Parts   []Value
	Static  any // what exists only when compiling; it compares with ==
}

// Number is a scalar or a tile.
type Number = typed.Value

// NumberOf returns a number as a value.
func NumberOf(n Number) Value { return Value{Form: NumberForm, Number: n} }

// SignedOf returns a number whose integers, if it has any, are signed.
func SignedOf(v *ir.Value) Value { return NumberOf(typed.Of(v)) }

// RecordOf returns a struct or an array.
func RecordOf(parts ...Value) Value { return Value{Form: RecordForm, Parts: parts} }

// ListOf returns a slice of signed numbers.
func ListOf(numbers []*ir.Value) Value {
	parts := make([]Value, len(numbers))
	for i, v := range numbers {
		parts[i] = SignedOf(v)
	}
	return Value{Form: ListForm, Parts: parts}
}

// Numbers undoes ListOf.
func (v Value) Numbers() []*ir.Value {
	numbers := make([]*ir.Value, len(v.Parts))
	for i, part := range v.Parts {
		numbers[i] = part.IR
	}
	return numbers
}

// NumbersIn returns the numbers that values are.
func NumbersIn(values []Value) []Number {
	numbers := make([]Number, len(values))
	for i, v := range values {
		numbers[i] = v.Number
	}
	return numbers
}

// With returns another number of the same sign.
func (v Value) With(other *ir.Value) Value { return NumberOf(v.Number.With(other)) }

// Mismatch says how two values differ in what must be known when compiling.
func Mismatch(a, b Value) string {
	switch form := max(a.Form, b.Form); {
	case a.Form == TensorForm && b.Form == TensorForm:
		if len(TensorIn(a).Sizes) == len(TensorIn(b).Sizes) && len(TensorIn(a).Fixed) == len(TensorIn(b).Fixed) {
			return ""
		}
		return "tensors of different ranks"
	case a.Form == b.Form && len(a.Parts) == len(b.Parts) && a.Static == b.Static &&
		(form != NumberForm || a.IR.Type.Element() == b.IR.Type.Element()):
		return ""
	case form == ListForm:
		return "slices of different lengths"
	case form == PointerForm:
		return "pointers that differ in Volatile or Streaming"
	case form == TilesForm:
		return "tiles that differ in shape or in Streaming"
	case form == FunctionForm:
		return "functions"
	case form == StringForm:
		return "strings"
	case form == AddressForm:
		return "the addresses of variables"
	}
	return "values of different types"
}

// identical reports whether two values are the same in every leaf.
func identical(a, b Value) bool {
	if a.Form != b.Form || a.IR != b.IR || a.Static != b.Static || len(a.Parts) != len(b.Parts) {
		return false
	}
	return len(a.Parts) == 0 || &a.Parts[0] == &b.Parts[0] || slices.EqualFunc(a.Parts, b.Parts, identical)
}
