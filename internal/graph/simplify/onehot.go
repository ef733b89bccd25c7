package simplify

import "github.com/tilego/tilego/internal/graph/prim"

// pickByOneHot takes the one term of a sum that a one-hot factor leaves, as in a cross-entropy:
//
//	sum(convert(iota == i)·x) => x[i]
//
// The other terms can then no longer make it NaN, so this is only for users who have traded precision for speed.
func pickByOneHot(b *builder, n *node) *node {
	terms, negated := n.Args[0], n.Args[0].Op == prim.Neg
	if negated {
		terms = terms.Args[0]
	}
	if b.Products == prim.Unknown || n.Attr.Combine != prim.Add || len(n.Attr.Axes) != 1 || terms.Op != prim.Mul {
		return nil
	}
	axis := n.Attr.Axes[0]
	for i, factor := range terms.Args {
		hot := hotIndex(factor, axis, terms.Shape)
		if hot == nil {
			continue
		}
		inside := b.op(prim.And, b.op(prim.LessEqual, b.number(hot, 0), hot), b.op(prim.Less, hot, b.number(hot, float64(terms.Shape[axis]))))
		picked := b.broadcast(b.op(prim.Select, inside, b.elementAt(terms.Args[1-i], axis, hot, terms.Shape, 0), b.number(n, 0)), n.Shape)
		if negated {
			return b.op(prim.Neg, picked)
		}
		return picked
	}
	return nil
}

// elementAt returns the elements of x, broadcast to a shape, at an index along an axis. It gathers beneath a few elementwise ops.
func (b *builder) elementAt(x *node, axis int, index *node, shape []int, depth int) *node {
	const deepest = 4
	if own := axis + x.Rank() - len(shape); own < 0 || x.Shape[own] == 1 {
		return x
	}
	var args []*node
	if x.Op.IsElementwise() && depth < deepest {
		for _, arg := range x.Args {
			args = append(args, b.elementAt(arg, axis, index, shape, depth+1))
		}
		return b.make(x.Op, x.Attr, args...)
	}
	x = b.broadcast(x, shape)
	for i := range shape {
		args = append(args, b.iota(index.Elem, i, x.WithDim(axis, 1).Shape...))
	}
	args[axis] = index
	return b.op(prim.Gather, append([]*node{x}, args...)...)
}

// hotIndex returns i from convert(iota == i), if that counts along an axis of a shape and i does not change along it. Else it returns nil.
func hotIndex(n *node, axis int, shape []int) *node {
	if n.Op != prim.Convert || n.Args[0].Op != prim.Equal {
		return nil
	}
	for i, count := range n.Args[0].Args {
		hot := n.Args[0].Args[1-i]
		counts := count.Op == prim.Iota && count.Rank() == len(shape) && count.Attr.Axis == axis && count.Shape[axis] == shape[axis]
		if counts && (count.Elem == prim.Int32 || count.Elem == prim.Int64) && hot.Rank() == len(shape) && hot.Shape[axis] == 1 {
			return hot
		}
	}
	return nil
}
