package sym

import (
	"cmp"
	"go/types"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

// variables holds the variables, and can undo what is assigned to them.
type variables struct {
	emitter
	Scope    *Variable    // the innermost variable in scope
	declared int          // how many variables have been declared
	journal  []Change     // every assignment, with the value that it replaced
	Reads    *[]*Variable // if set, collects the variables that are read
}

// Variable is one instance of a Go variable, and a link in the list of those in scope.
type Variable struct {
	Obj   *types.Var // nil for the compiler's own
	What  string     // names one of the compiler's own
	Value Value
	id    int // rises with the time of declaration
	outer *Variable

	Assigned bool // since its declaration, in any attempt
	ReadOnly bool // an element of a slice that no array holds
}

func (v *Variable) Name() string {
	if v.Obj != nil && v.Obj.Name() != "" {
		return v.Obj.Name()
	}
	return v.What
}

// Change is a variable with its old or its new value.
type Change struct {
	Variable *Variable
	Value    Value
}

// NewVariable returns a variable of the compiler's own, which is in no scope.
func (s *variables) NewVariable(what string, v Value) *Variable {
	s.declared++
	return &Variable{What: what, Value: v, id: s.declared}
}

// Declare brings a variable into scope.
func (s *variables) Declare(obj *types.Var, v Value) *Variable {
	declared := s.NewVariable("", v)
	declared.Obj, declared.outer, s.Scope = obj, s.Scope, declared
	s.nameValue(declared, v)
	return declared
}

// CopyScope replaces the variables inside outer by copies, as Go does for each iteration of a loop.
func (s *variables) CopyScope(outer *Variable) {
	if v := s.Scope; v != outer {
		s.Scope = v.outer
		s.CopyScope(outer)
		s.Declare(v.Obj, v.Value)
	}
}

// nameValue names IR values after the first of the user's variables to hold them.
func (s *variables) nameValue(holder *Variable, v Value) {
	if v.Form == NumberForm && holder.Obj != nil && !s.InLibrary(holder.Obj) && v.IR.Name == "" && !v.IR.Is(ir.OpConst) {
		v.IR.Name = strings.TrimLeft(holder.Obj.Name(), "_")
	}
}

// Lookup returns the innermost instance of a variable.
func (s *variables) Lookup(obj types.Object) *Variable {
	for v := s.Scope; v != nil; v = v.outer {
		if v.Obj == obj {
			return v
		}
	}
	panic(BadStatement) // its declaration had a mistake
}

func (s *variables) read(v *Variable) Value {
	if s.Reads != nil {
		*s.Reads = append(*s.Reads, v)
	}
	if v.Value.Form == PoisonForm {
		panic(BadStatement)
	}
	return v.Value
}

// Set assigns to a variable, in a way that can be undone.
func (s *variables) Set(v *Variable, to Value) {
	s.journal = append(s.journal, Change{v, v.Value})
	v.Value, v.Assigned = to, true
	s.nameValue(v, to)
}

// Apply makes changes that were undone.
func (s *variables) Apply(changes []Change) {
	for _, change := range changes {
		s.Set(change.Variable, change.Value)
	}
}

func (s *variables) undo(mark int) {
	for _, old := range slices.Backward(s.journal[mark:]) {
		old.Variable.Value = old.Value
	}
	s.journal = s.journal[:mark]
}

func sortChanges(changes []Change) []Change {
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Variable.id, b.Variable.id) })
	return slices.CompactFunc(changes, func(a, b Change) bool { return a.Variable == b.Variable })
}

// ValueAfter returns what v would hold after sorted changes, and whether they include it.
func ValueAfter(v *Variable, changes []Change) (Value, bool) {
	if at, found := slices.BinarySearchFunc(changes, v.id, func(a Change, id int) int { return a.Variable.id - id }); found {
		return changes[at].Value, true
	}
	return v.Value, false
}
