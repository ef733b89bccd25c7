package prove

import "github.com/tilego/tilego/internal/ir"

// element is one element of a value: the one that goes into a given, but arbitrary, element of an access or an
// assertion. Of a line i, the elements that go into i[:, None] and into i[None, :] differ, and a mask on one says nothing
// of the other.
type element struct {
	v *ir.Value
	// indices names the index along each axis. Equal names are equal indices, and 0 is for an axis of size 1.
	indices [ir.MaxRank]int16
}

// anyElement returns an element of v whose indices have the names from first on.
func anyElement(v *ir.Value, first int) element {
	e := element{v: v}
	for axis := range v.Type.Shape.Rank() {
		if v.Type.Shape.Dim(axis) > 1 {
			e.indices[axis] = int16(first + axis)
		}
	}
	return e
}

// of returns the same element of another value of that shape.
func (e element) of(v *ir.Value) element { return element{v, e.indices} }

// arg returns the element of an argument of the elementwise op that gives e.
func (e element) arg(i int) element { return e.of(e.v.Def.Args[i]) }

// source follows e back through the ops that only move or rename it.
func (e element) source() element {
	for e.v.Def != nil && len(e.v.Def.Args) == 1 {
		op, from := e.v.Def, element{v: e.v.Def.Args[0]}
		shape := from.v.Type.Shape
		switch op.Code {
		case ir.OpBitcast:
			if from.v.Type.Elem != e.v.Type.Elem {
				return e
			}
			from.indices = e.indices
		case ir.OpBroadcast:
			for axis := range shape.Rank() {
				if shape.Dim(axis) > 1 {
					from.indices[axis] = e.indices[axis]
				}
			}
		case ir.OpPermute:
			for axis := range shape.Rank() {
				from.indices[op.Attr.(ir.Perm).At(axis)] = e.indices[axis]
			}
		case ir.OpReshape:
			if !from.keepAxes(e) {
				return e
			}
		default:
			return e
		}
		e = from
	}
	return e
}

// keepAxes gives e the indices of its reshaped form, and reports whether the two differ only in axes of size 1.
func (e *element) keepAxes(reshaped element) bool {
	from, to, at := e.v.Type.Shape, reshaped.v.Type.Shape, 0
	for axis := range from.Rank() {
		if from.Dim(axis) == 1 {
			continue
		}
		for to.Dim(at) == 1 {
			at++
		}
		if to.Dim(at) != from.Dim(axis) {
			return false
		}
		e.indices[axis] = reshaped.indices[at]
		at++
	}
	return true
}

// unextended is source, but also looks through sign extensions.
func (e element) unextended() element {
	e = e.source()
	for e.v.Is(ir.OpSExt) {
		e = e.arg(0).source()
	}
	return e
}

// condition is an element of a mask with the value that it has.
type condition struct {
	element
	holds bool
}

// comparison returns a condition on integers as "x pred y", where pred is neither greater nor greater or equal.
func (c condition) comparison() (x element, pred ir.Pred, y element, ok bool) {
	if !c.v.Is(ir.OpCmp) || !isInteger(c.v.Def.Args[0]) {
		return x, pred, y, false
	}
	x, pred, y = c.arg(0), c.v.Def.Attr.(ir.Pred), c.arg(1)
	if !c.holds {
		pred = [...]ir.Pred{ir.Ne, ir.Eq, ir.Ge, ir.Gt, ir.Le, ir.Lt, ir.UGe, ir.UGt, ir.ULe, ir.ULt}[pred]
	}
	if pred == ir.Gt || pred == ir.Ge || pred == ir.UGt || pred == ir.UGe {
		return y, pred.Swapped(), x, true
	}
	return x, pred, y, true
}

func isInteger(v *ir.Value) bool { return v.Type.Elem.IsInt() && v.Type.Elem != ir.I1 }
