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
		indices := make([]*node, n.Rank())
		for j := range indices {
			indices[j] = b.iota(hot.Elem, j, n.Shape...)
		}
		indices[axis] = hot
		picked := b.op(prim.Gather, append([]*node{b.broadcast(terms.Args[1-i], terms.Shape)}, indices...)...)
		if negated {
			return b.op(prim.Neg, picked)
		}
		return picked
	}
	return nil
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
