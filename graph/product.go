package graph

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// MatMul multiplies matrices as NumPy does: leading axes broadcast, and a vector is a row on the left or a column on
// the right. Narrow floats are summed in float32.
func (x Value) MatMul(y Value) Value {
	if x.Elem() != y.Elem() {
		return x.Graph().fail("the element types differ; got %v, %v", x, y)
	}
	return x.MatMulTo(x.Elem(), y)
}

// MatMulTo is MatMul with a result of another type: any float from floats of one type, or any integer from any integers,
// such as Int32 from Uint8 and Int8.
func (x Value) MatMulTo(elem Elem, y Value) Value {
	switch {
	case y.Rank() == 1:
		return x.MatMulTo(elem, y.ExpandDims(1)).Squeeze(-1)
	case x.Rank() == 1:
		return x.ExpandDims(0).MatMulTo(elem, y).Squeeze(-2)
	}
	return op(prim.Dot, &prim.Attr{Type: typeOf(elem, nil)}, x, y)
}

// ConvOptions describe a convolution. Each list has a number for each axis of space, or is nil for the default.
type ConvOptions struct {
	Strides, Dilations []int // 1 by default
	Before, After      []int // how many zeros pad each axis
	Groups             int   // 1 by default
	Elem               Elem  // of the result, as for [Value.MatMulTo]; x's by default
}

// Conv correlates x, of shape [batch, channels, space…], with weights of shape [filters, channels/groups, window…].
// The compiler chooses how they lie in memory.
func (x Value) Conv(weights Value, o ConvOptions) Value {
	or := func(list []int, each int) []int {
		if list == nil {
			return slices.Repeat([]int{each}, max(x.Rank()-2, 0))
		}
		return slices.Clone(list)
	}
	c := &prim.ConvAttr{Strides: or(o.Strides, 1), Dilations: or(o.Dilations, 1), Low: or(o.Before, 0), High: or(o.After, 0), Groups: o.Groups}
	if o.Groups == 0 {
		c.Groups = 1
	}
	if o.Elem == 0 {
		o.Elem = x.Elem()
	}
	return op(prim.Conv, &prim.Attr{Type: typeOf(o.Elem, nil), Conv: c}, x, weights)
}
