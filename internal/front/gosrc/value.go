package gosrc

import (
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// form says what kind of thing a value is.
type form uint8

const (
	nilForm      form = iota // the zero value of all but numbers, records and strings
	numberForm               // a scalar or a tile
	recordForm               // a struct, an array or the results of a call
	listForm                 // a slice, whose length is known when compiling
	pointerForm              // a tl.Ptr
	tensorForm               // a tl.Tensor
	tilesForm                // a tl.Tiles
	functionForm             // static is a *closure
	stringForm               // static is a string
	addressForm              // a Go pointer: static is a *place
	poisonForm               // the result of a mistake that has been reported
)

// value is a Go value while compiling: a tree whose leaves are IR values. It never changes once built.
type value struct {
	form    form
	open    bool // a zero that takes the shape of what is first assigned to it
	carried bool // a leaf that a loop changes
	number       // of a numberForm
	parts   []value
	static  any // what exists only when compiling; it compares with ==
}

// number is a scalar or a tile.
type number = typed.Value

// numberOf returns a number as a value.
func numberOf(n number) value { return value{form: numberForm, number: n} }

// signed returns a number whose integers, if it has any, are signed.
func signed(v *ir.Value) value { return numberOf(typed.Of(v)) }

func recordOf(parts ...value) value { return value{form: recordForm, parts: parts} }

// listOf returns a slice of signed numbers.
func listOf(numbers []*ir.Value) value {
	parts := make([]value, len(numbers))
	for i, v := range numbers {
		parts[i] = signed(v)
	}
	return value{form: listForm, parts: parts}
}

// numbers undoes listOf.
func (v value) numbers() []*ir.Value {
	numbers := make([]*ir.Value, len(v.parts))
	for i, part := range v.parts {
		numbers[i] = part.IR
	}
	return numbers
}

// with returns another number of the same sign.
func (v value) with(other *ir.Value) value { return numberOf(v.With(other)) }

// mapLeaves returns v with each number replaced.
func (c *compiler) mapLeaves(v value, replace func(leaf value) value) value {
	c.step()
	if v.form == numberForm {
		return replace(v)
	}
	if len(v.parts) > 0 {
		parts := make([]value, len(v.parts))
		for i, part := range v.parts {
			parts[i] = c.mapLeaves(part, replace)
		}
		v.parts = parts
	}
	return v
}

func (c *compiler) eachLeaf(v value, visit func(leaf value)) {
	c.step()
	if v.form == numberForm {
		visit(v)
	}
	for _, part := range v.parts {
		c.eachLeaf(part, visit)
	}
}

func (c *compiler) leaves(v value) (leaves []*ir.Value) {
	c.eachLeaf(v, func(leaf value) { leaves = append(leaves, leaf.IR) })
	return leaves
}

// withLeaves undoes leaves, and takes the ones it uses off the list.
func (c *compiler) withLeaves(v value, leaves *[]*ir.Value) value {
	return c.mapLeaves(v, func(leaf value) value {
		leaf, *leaves = leaf.with((*leaves)[0]), (*leaves)[1:]
		return leaf
	})
}

// zip combines the leaves of two values, between which something called what chooses at run time.
func (c *compiler) zip(a, b value, what string, combine func(x, y value) value) value {
	c.step()
	switch {
	case a.form == poisonForm || b.form == poisonForm:
		panic(badStmt)
	case a.form == nilForm && (b.form == pointerForm || b.form == tensorForm || b.form == tilesForm):
		a = c.zeroLike(b)
	case b.form == nilForm && (a.form == pointerForm || a.form == tensorForm || a.form == tilesForm):
		b = c.zeroLike(a)
	}
	if problem := mismatch(a, b); problem != "" {
		c.failUnknown(c.errorf("%s cannot choose at run time between %s", what, problem), value{})
	}
	if a.form == numberForm {
		return combine(a, b)
	}
	if len(a.parts) > 0 {
		parts := make([]value, len(a.parts))
		for i := range parts {
			parts[i] = c.zip(a.parts[i], b.parts[i], what, combine)
		}
		a.parts = parts
	}
	return a
}

func (c *compiler) zeroLike(v value) value {
	return c.mapLeaves(v, func(leaf value) value { return leaf.with(c.Const(leaf.IR.Type.Element(), 0)) })
}

// mismatch says how two values differ in what must be known when compiling.
func mismatch(a, b value) string {
	switch form := max(a.form, b.form); {
	case a.form == tensorForm && b.form == tensorForm:
		if len(tensorIn(a).sizes) == len(tensorIn(b).sizes) && len(tensorIn(a).fixed) == len(tensorIn(b).fixed) {
			return ""
		}
		return "tensors of different ranks"
	case a.form == b.form && len(a.parts) == len(b.parts) && a.static == b.static &&
		(form != numberForm || a.IR.Type.Element() == b.IR.Type.Element()):
		return ""
	case form == listForm:
		return "slices of different lengths"
	case form == pointerForm:
		return "pointers that differ in Volatile or Streaming"
	case form == tilesForm:
		return "tiles that differ in shape or in Streaming"
	case form == functionForm:
		return "functions"
	case form == stringForm:
		return "strings"
	case form == addressForm:
		return "the addresses of variables"
	}
	return "values of different types"
}

// shapeOf returns the common shape of all the numbers in the operands.
func (c *compiler) shapeOf(operands ...value) (shape ir.Shape) {
	for _, operand := range operands {
		c.eachLeaf(operand, func(leaf value) { shape = c.typed.Unify(shape, leaf.Shape()) })
	}
	return shape
}

// broadcast gives all the numbers in v one shape.
func (c *compiler) broadcast(v value, shape ir.Shape) value {
	return c.mapLeaves(v, func(leaf value) value { return leaf.with(c.Broadcast(leaf.IR, shape)) })
}

// numbersIn returns the numbers that values are.
func numbersIn(values []value) []number {
	numbers := make([]number, len(values))
	for i, v := range values {
		numbers[i] = v.number
	}
	return numbers
}
