package typed

import "github.com/tilego/tilego/internal/ir"

// Elem is an element type as users see it, with a sign.
type Elem struct {
	Kind     ir.Kind
	Unsigned bool
}

// Stored returns the kind as which an element lies in memory, where a truth value takes a byte.
func (e Elem) Stored() ir.Kind { return max(e.Kind, ir.I8) }

// Value is a scalar or a tile, and how to read its integers.
type Value struct {
	IR       *ir.Value
	Unsigned bool
}

// Of returns v with any integers read as signed.
func Of(v *ir.Value) Value { return Value{IR: v} }

// With returns another value of the same sign.
func (v Value) With(other *ir.Value) Value { return Value{other, v.Unsigned} }

// Elem returns the type of v's elements.
func (v Value) Elem() Elem { return Elem{v.IR.Type.Elem, v.Unsigned} }

// Shape returns v's shape, which is empty for a scalar.
func (v Value) Shape() ir.Shape { return v.IR.Type.Shape }

// Known returns a scalar integer or truth value that is known when compiling. The zero Value is not.
func (v Value) Known() (n int64, ok bool) {
	if v.IR == nil || !v.IR.Is(ir.OpConst) || !v.IR.Type.Elem.IsInt() {
		return 0, false
	}
	if bits, _ := v.IR.Const(); v.Unsigned || v.IR.Type.Elem == ir.I1 {
		return int64(bits), true
	}
	return v.IR.ConstInt()
}

// Is reports whether v is known to be the given truth value.
func (v Value) Is(holds bool) bool {
	n, ok := v.Known()
	return ok && (n != 0) == holds
}

// IsZero reports whether every bit of v is known to be zero.
func (v Value) IsZero() bool {
	bits, ok := v.IR.Const()
	return ok && bits == 0
}

// CommonShape returns the shape to which both a and b broadcast.
func CommonShape(a, b ir.Shape) (common ir.Shape, ok bool) {
	switch {
	case a == b || b.Rank() == 0:
		return a, true
	case a.Rank() == 0:
		return b, true
	case a.Rank() != b.Rank():
		return a, false
	}
	dims := a.Dims()
	for axis := range dims {
		dims[axis] = max(dims[axis], b.Dim(axis))
	}
	common = ir.ShapeOf(dims...)
	return common, a.BroadcastsTo(common) && b.BroadcastsTo(common)
}

func bySign[T any](isUnsigned bool, signed, unsigned T) T {
	if isUnsigned {
		return unsigned
	}
	return signed
}
