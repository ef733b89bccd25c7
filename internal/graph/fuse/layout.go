package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// layout says where a node's elements would be if its base were in memory. A node that is no view is its own base.
type layout struct {
	base    *facts
	address index.Form
	strides []int // between the first two elements along each axis, or 0 if there is no saying
}

// layoutOf follows a node's views down to their base. The last so many axes keep their variables whole, so that the
// address is affine only if those are evenly spaced.
func layoutOf(n *facts, even int) layout {
	if !n.view {
		return layout{base: n, strides: n.strides}
	}
	at, l := make([]index.Form, n.Rank()), layout{base: n, strides: make([]int, n.Rank())}
	for axis, size := range n.Shape {
		if size > 1 {
			at[axis] = (&index.Atom{Size: size, Rigid: axis >= n.Rank()-even}).Form()
		}
	}
	inner := at
	for ; l.base.view; l.base = l.base.args[0] {
		inner = through(l.base.Node, inner)
	}
	l.address = index.Offset(inner, l.base.strides)
	for axis, f := range at {
		if digits := f.Resolved().Variables(); len(digits) > 0 {
			l.strides[axis] = l.address.Coef(digits[len(digits)-1])
		}
	}
	return l
}

// layOut gives a node the order of axes that its largest argument has, so that a kernel reads and writes alike.
// That is how the channels stay last from one convolution to the next.
func (f *fuser) layOut(n *facts) {
	if n.Op == prim.Operand && !n.stored && !n.weight {
		n.view = f.servesAsOperand(n)
	}
	switch op := n.Op; {
	case n.view:
	case n.stored || n.weight || n.Len() <= 1:
		n.strides = prim.Strides(n.Shape)
	case op == prim.Dot && n.Args[0].Op == prim.Patches:
		n.strides = []int{n.Shape[2], n.Shape[0] * n.Shape[2], 1}
	case op.IsElementwise(), op == prim.Pad, op == prim.Concat, op == prim.Reduce, op == prim.Scan:
		leader := slices.MaxFunc(n.args, func(a, b *facts) int { return a.pull() - b.pull() })
		n.strides = inOrderOf(n.Shape, append(make([]int, n.Rank()-leader.Rank()), layoutOf(leader, 0).strides...), leader.Shape)
	default:
		n.strides = prim.Strides(n.Shape)
	}
}

// pull says how much a node's order counts with its users.
func (n *facts) pull() int {
	if n.Constant {
		return n.Len() / 2
	}
	return n.Len()
}

// inOrderOf returns strides with no gaps that order the axes as others do, which are for a shape that broadcasts to this one.
func inOrderOf(shape, others, otherShape []int) []int {
	order := make([]int, len(shape))
	var places []int // of the axes on which the others have a say
	for axis := range order {
		order[axis] = axis
		if others[axis] != 0 && otherShape[axis-len(shape)+len(otherShape)] > 1 {
			places = append(places, axis)
		}
	}
	size := func(axis int) int { return max(others[axis], -others[axis]) }
	for i, axis := range slices.SortedStableFunc(slices.Values(places), func(a, b int) int { return size(b) - size(a) }) {
		order[places[i]] = axis
	}
	strides, stride := make([]int, len(shape)), 1
	for _, axis := range slices.Backward(order) {
		strides[axis] = stride
		stride *= shape[axis]
	}
	return strides
}

// servesAsOperand reports whether a product can read the argument of an Operand where it lies. If rounding is all that
// is lacking, it has the base stored rounded.
func (f *fuser) servesAsOperand(n *facts) bool {
	even := n.Attr.Size // a matrix's batch may be several loops, but an image has a stride for each axis
	if even == 1 {
		even = n.Rank()
	}
	x, contiguous := layoutOf(n.args[0], even), false
	for axis := n.Rank() - n.Attr.Size; axis < n.Rank(); axis++ {
		if n.Shape[axis] > 1 && x.strides[axis] <= 0 {
			return false
		}
		contiguous = contiguous || n.Shape[axis] == 1 || x.strides[axis] == 1
	}
	switch {
	case !x.address.IsAffine() || !contiguous || x.base.Len() == 1:
		return false
	case x.base.Elem != n.Elem && n.Elem == f.Products && x.base.mayNarrow():
		x.base.narrow = true
		return true
	}
	return x.base.Elem == n.Elem
}

func (n *facts) mayNarrow() bool {
	return n.Elem == prim.Float32 && !n.stored && !n.Constant && n.Op != prim.Param && n.Op != prim.Result && n.Op != prim.Scatter
}
