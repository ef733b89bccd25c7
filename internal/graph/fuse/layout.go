package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// layout says where a node's elements would be if its base were in memory. A node that is no view is its own base.
type layout struct {
	base    *facts // nil if no strides can say it
	offset  int
	strides []int
}

// layOut gives a node the order of axes that its largest argument has, so that a kernel reads and writes alike.
// That is how the channels stay last from one convolution to the next.
func (f *fuser) layOut(n *facts) {
	if n.Op == prim.Operand && !n.stored && !n.weight {
		n.view = f.servesAsOperand(n)
	}
	if n.view {
		n.layout = viewLayout(n.Node, n.args[0].layout)
		return
	}
	n.layout = layout{base: n, strides: prim.Strides(n.Shape)}
	switch op := n.Op; {
	case n.stored || n.weight:
	case op == prim.Dot && n.Args[0].Op == prim.Patches:
		n.strides = []int{n.Shape[2], n.Shape[0] * n.Shape[2], 1}
	case op.IsElementwise(), op == prim.Pad, op == prim.Concat, op == prim.Reduce, op == prim.Scan:
		leader := slices.MaxFunc(n.args, func(a, b *facts) int { return a.pull() - b.pull() })
		n.strides = inOrderOf(n.Shape, append(make([]int, n.Rank()-leader.Rank()), leader.strides...), leader.Shape)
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

func viewLayout(n *prim.Node, x layout) layout {
	a, from, old := n.Attr, n.Args[0].Shape, x.strides
	x.strides = slices.Clone(old)
	switch n.Op {
	case prim.Broadcast:
		x.strides = make([]int, n.Rank())
		for axis, size := range from {
			if size > 1 {
				x.strides[n.Rank()-len(from)+axis] = old[axis]
			}
		}
	case prim.Transpose:
		for i, axis := range a.Axes {
			x.strides[i] = old[axis]
		}
	case prim.Slice:
		x.offset += a.Start * old[a.Axis]
		x.strides[a.Axis] *= a.Step
	case prim.Windows:
		x.strides = append(x.strides, a.Dilation*old[a.Axis])
		x.strides[a.Axis] *= a.Step
	case prim.Reshape:
		x.strides = reshapeStrides(from, old, n.Shape)
		if x.strides == nil {
			return layout{strides: prim.Strides(n.Shape)}
		}
	}
	return x
}

// reshapeStrides returns nil if axes that become one are not evenly spaced.
func reshapeStrides(from, strides, to []int) []int {
	result := make([]int, len(to))
	for _, g := range index.Groups(from, to) {
		unit, count := strides[g.FromEnd-1], 1
		for axis := g.FromEnd - 1; axis >= g.From; axis-- {
			if from[axis] > 1 && strides[axis] != unit*count {
				return nil
			}
			count *= from[axis]
		}
		for axis := g.ToEnd - 1; axis >= g.To; axis-- {
			result[axis] = unit
			unit *= to[axis]
		}
	}
	return result
}

// servesAsOperand reports whether a product can read the argument of an Operand where it lies. If rounding is all that
// is lacking, it has the base stored rounded.
func (f *fuser) servesAsOperand(n *facts) bool {
	x, contiguous := n.args[0], false
	for axis := n.Rank() - n.Attr.Size; axis < n.Rank(); axis++ {
		if x.Shape[axis] > 1 && x.strides[axis] <= 0 {
			return false
		}
		contiguous = contiguous || x.Shape[axis] == 1 || x.strides[axis] == 1
	}
	switch {
	case x.base == nil || !contiguous || x.base.Len() == 1:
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
