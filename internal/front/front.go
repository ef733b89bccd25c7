// Package front is what the front ends have in common: a kernel before it is bound to a launch's types and constants.
package front

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// Kernel is a parsed and checked kernel. It is safe for use by many goroutines.
type Kernel interface {
	Name() string
	Params() []Param         // the kernel's own list, not a copy
	TypeParams() []TypeParam // likewise

	// Build returns new tile IR for one binding. Its parameters follow Params in order: one for a Scalar or a Pointer,
	// none for a Const, and for a Tensor its base pointer, then its sizes, then its strides in elements, all i64.
	// A parameter whose Hint has a Range must be launched within it.
	Build(Binding) (*ir.Func, error)
}

// Class says what kind of argument a parameter takes.
type Class uint8

// The classes.
const (
	Scalar  Class = iota
	Const         // an int32 or a bool that is known when compiling
	Pointer       // the address of a tensor's first element
	Tensor        // a tensor with its sizes and strides: a tl.Tensor, or a Triton tensor descriptor
)

// Elem is an element type as users see it, with a sign.
type Elem = typed.Elem

// Param is a parameter as the kernel's author wrote it.
type Param struct {
	Name      string
	Class     Class
	Elem      Elem   // its Kind is Invalid if TypeParam is set
	Signless  bool   // integers of either sign will do, as in Triton IR
	TypeParam string // the type parameter that gives the element type, if any
	Rank      int    // of a Tensor, or 0 if the binding says
}

// TypeParam is a type parameter with the element types that it may be.
type TypeParam struct {
	Name    string
	Allowed []Elem
}

// HasTypeParam reports whether one of k's type parameters has this name.
func HasTypeParam(k Kernel, name string) bool {
	return slices.ContainsFunc(k.TypeParams(), func(p TypeParam) bool { return p.Name == name })
}

// Binding is all that a kernel's IR depends on.
type Binding struct {
	Types  map[string]Elem  // by type parameter
	Consts map[string]int32 // by parameter; a flag is 0 or 1
	Ranks  map[string]int   // by tensor parameter; a rank left out follows from the kernel's use of the tensor
}
