package sym

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// emitter makes and combines values.
type emitter struct {
	reporter
	Typed *typed.Builder // emits through the reporter's builder
}

// Integer returns a signed scalar.
func (e *emitter) Integer(kind ir.Kind, n int64) Value {
	return NumberOf(e.Typed.Int(typed.Elem{Kind: kind}, n))
}

// Boolean returns a known truth value.
func (e *emitter) Boolean(holds bool) Value { return NumberOf(e.Typed.Bool(holds)) }

// MapLeaves returns v with each number replaced.
func (e *emitter) MapLeaves(v Value, replace func(leaf Value) Value) Value {
	e.Spend()
	if v.Form == NumberForm {
		return replace(v)
	}
	if len(v.Parts) > 0 {
		parts := make([]Value, len(v.Parts))
		for i, part := range v.Parts {
			parts[i] = e.MapLeaves(part, replace)
		}
		v.Parts = parts
	}
	return v
}

// EachLeaf visits the numbers in v.
func (e *emitter) EachLeaf(v Value, visit func(leaf Value)) {
	e.Spend()
	if v.Form == NumberForm {
		visit(v)
	}
	for _, part := range v.Parts {
		e.EachLeaf(part, visit)
	}
}

// Leaves returns the numbers in v.
func (e *emitter) Leaves(v Value) (leaves []*ir.Value) {
	e.EachLeaf(v, func(leaf Value) { leaves = append(leaves, leaf.IR) })
	return leaves
}

// WithLeaves undoes leaves, and takes the ones it uses off the list.
func (e *emitter) WithLeaves(v Value, leaves *[]*ir.Value) Value {
	return e.MapLeaves(v, func(leaf Value) Value {
		leaf, *leaves = leaf.With((*leaves)[0]), (*leaves)[1:]
		return leaf
	})
}

// Zip combines the leaves of two values, between which something called what chooses at run time.
func (e *emitter) Zip(a, b Value, what string, combine func(x, y Value) Value) Value {
	e.Spend()
	switch {
	case a.Form == PoisonForm || b.Form == PoisonForm:
		panic(BadStatement)
	case a.Form == NilForm && (b.Form == PointerForm || b.Form == TensorForm || b.Form == TilesForm):
		a = e.zeroLike(b)
	case b.Form == NilForm && (a.Form == PointerForm || a.Form == TensorForm || a.Form == TilesForm):
		b = e.zeroLike(a)
	}
	if problem := Mismatch(a, b); problem != "" {
		e.FailUnknown(e.Errorf("%s cannot choose at run time between %s", what, problem), Value{})
	}
	if a.Form == NumberForm {
		return combine(a, b)
	}
	if len(a.Parts) > 0 {
		parts := make([]Value, len(a.Parts))
		for i := range parts {
			parts[i] = e.Zip(a.Parts[i], b.Parts[i], what, combine)
		}
		a.Parts = parts
	}
	return a
}

// zeroLike returns what a Ptr, a Tensor or a Tiles like v is before it is set. The tensor is empty. The pointer is null
// and not masked off, so that an access through it is an error.
func (e *emitter) zeroLike(v Value) Value {
	if v.Form == NumberForm {
		return v.With(e.Const(v.IR.Type.Element(), 0))
	}
	v.Parts = slices.Clone(v.Parts)
	for i, part := range v.Parts {
		v.Parts[i] = e.zeroLike(part)
	}
	if v.Form == PointerForm {
		p := PointerIn(v)
		p.Mask = e.Boolean(true).IR
		return PointerOf(p)
	}
	return v
}

// ShapeOf returns the common shape of all the numbers in the operands.
func (e *emitter) ShapeOf(operands ...Value) (shape ir.Shape) {
	for _, operand := range operands {
		e.EachLeaf(operand, func(leaf Value) { shape = e.Typed.Unify(shape, leaf.Shape()) })
	}
	return shape
}

// BroadcastAll gives all the numbers in v one shape.
func (e *emitter) BroadcastAll(v Value, shape ir.Shape) Value {
	return e.MapLeaves(v, func(leaf Value) Value { return leaf.With(e.Broadcast(leaf.IR, shape)) })
}
