package sym

import (
	"slices"

	"github.com/tilego/tilego/internal/diag"
)

// Place is a variable or a part of one.
type Place struct {
	Variable *Variable
	Path     []int
}

// Part returns the place of a field or an element.
func (p Place) Part(index int) Place { return Place{p.Variable, append(slices.Clip(p.Path), index)} }

// AddressOf returns a Go pointer to p.
func AddressOf(p Place) Value { return Value{Form: AddressForm, Static: &p} }

// ValueAt returns what a place holds now.
func (s *variables) ValueAt(p Place) Value {
	v := s.read(p.Variable)
	for _, index := range p.Path {
		v = v.Parts[index]
	}
	return v
}

// Field follows a path of field numbers, through pointers too.
func (s *variables) Field(p Place, path []int) Place {
	for _, index := range path {
		p = s.Indirect(p).Part(index)
	}
	return p
}

// Indirect returns what p points at if it holds a Go pointer, and else p.
func (s *variables) Indirect(p Place) Place {
	if v := s.ValueAt(p); v.Form == AddressForm || v.Form == NilForm {
		return s.Follow(s.Operand(p))
	}
	return p
}

// Follow returns the place that a Go pointer points at.
func (s *variables) Follow(address Value) Place {
	if address.Form != AddressForm {
		s.Failf("this follows a nil pointer, or indexes a nil slice")
	}
	return *address.Static.(*Place)
}

// Operand reads a place for an expression.
func (s *variables) Operand(p Place) Value {
	v := s.ValueAt(p)
	if !s.Frame.Fn.Library {
		s.Frame.Operands = append(s.Frame.Operands, operand{p, v})
	}
	return v
}

// CheckOrder refuses a call that has changed what its statement read earlier, as in x + increment(&x).
// Go does not say which of the two comes first, and its compiler seldom goes from left to right.
func (s *variables) CheckOrder() {
	for _, read := range s.Frame.Operands {
		if !identical(read.value, s.ValueAt(read.place)) {
			err := s.Errorf("this call changes %s, which its statement also reads, and Go leaves the order of the two open", read.place.Variable.Name())
			s.Fail(diag.Advise(err, "make the call in a statement of its own"))
		}
	}
}

// Window is the static part of a slice that is cut from an array. Its parts are the addresses of the array's elements.
type Window struct{}

// WindowOn returns a slice of a whole array.
func (s *variables) WindowOn(array Place) Value {
	parts := make([]Value, len(s.ValueAt(array).Parts))
	s.Steps += len(parts) / 16
	for i := range parts {
		parts[i] = AddressOf(array.Part(i))
	}
	return Value{Form: ListForm, Parts: parts, Static: Window{}}
}

// ElementOf returns what a sequence holds now at index i.
func (s *variables) ElementOf(sequence Value, i int) Value {
	if sequence.Static == (Window{}) {
		return s.ValueAt(s.Follow(sequence.Parts[i]))
	}
	return sequence.Parts[i]
}

// Snapshot turns the windows in a value into lists of what they hold now.
func (s *variables) Snapshot(v Value) Value { return s.snapshotAt(v, 0) }

func (s *variables) snapshotAt(v Value, depth int) Value {
	if v.Form != ListForm && v.Form != RecordForm {
		return v
	}
	s.Spend()
	if depth > MaxDepth {
		s.Failf("a kernel cannot use a slice that holds itself")
	}
	parts := make([]Value, len(v.Parts))
	for i := range parts {
		parts[i] = s.snapshotAt(s.ElementOf(v, i), depth+1)
	}
	return Value{Form: v.Form, Parts: parts}
}
