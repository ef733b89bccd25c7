package simplify

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// MaxHead is the widest row of queries, keys or values that attention holds in a tile.
const MaxHead = 256

// findAttention rewrites dot(softmax(s), v) => attention(s, v). Fusion then computes s inside that, however it is spelt.
func findAttention(b *builder, n *node) *node {
	weights, values := n.Args[0], n.Args[1]
	if !n.Elem.IsFloat() || n.Elem == prim.Float64 || values.Elem == prim.Float64 || values.Elem.Bytes() == 1 || n.Shape[n.Rank()-1] > MaxHead {
		return nil
	}
	p, zeros := peel(weights), 0
	if p.Op == prim.Select && is(p.Args[1], 0) && slices.Equal(p.Args[2].Shape, weights.Shape) && isPerRow(p.Args[0]) && softmaxOf(peel(p.Args[2])) != nil {
		// Rows that are cleared, as for queries that see no key, are cleared afterwards.
		return b.op(prim.Select, p.Args[0], b.number(n, 0), b.dot(n.Elem, b.convert(p.Args[2], weights.Elem), values))
	}
	if guarded := withoutNaNGuard(p); guarded != nil {
		p, zeros = peel(guarded), 1
	}
	scores := softmaxOf(p)
	if scores == nil || scores.Elem == prim.Float64 {
		return nil
	}
	scores = b.reshape(hoistScales(b, scores, 0), weights.Shape...)
	return b.make(prim.Attention, &prim.Attr{Type: n.Attr.Type, Size: zeros}, scores, values)
}

// isPerRow reports whether n broadcasts along the last axis.
func isPerRow(n *node) bool { return n.Rank() == 0 || n.Shape[n.Rank()-1] == 1 }

// peel looks through conversions between floats, and reshapes that keep the rows.
func peel(n *node) *node {
	for {
		switch {
		case n.Op == prim.Convert && n.Args[0].Elem.IsFloat() && n.Elem.Bytes() > 1:
		case n.Op == prim.Reshape && n.Rank() > 0 && n.Args[0].Rank() > 0 && n.Shape[n.Rank()-1] == n.Args[0].Shape[n.Args[0].Rank()-1]:
		default:
			return n
		}
		n = n.Args[0]
	}
}

// withoutNaNGuard returns p from select(p == p, p, 0), or from the same with the test negated.
func withoutNaNGuard(n *node) *node {
	if n.Op != prim.Select {
		return nil
	}
	test, p, zero := n.Args[0], n.Args[1], n.Args[2]
	if test.Op == prim.Xor && is(test.Args[1], 1) {
		test, p, zero = test.Args[0], zero, p
	}
	if test.Op != prim.Equal || test.Args[0] != p || test.Args[1] != p || !is(zero, 0) {
		return nil
	}
	return p
}

// reduces reports whether n combines the rows of x.
func reduces(n *node, combine prim.Op, x *node) bool {
	n = peel(n)
	return n.Op == prim.Reduce && n.Attr.Combine == combine && slices.Equal(n.Attr.Axes, []int{n.Rank() - 1}) && peel(n.Args[0]) == peel(x)
}

// softmaxOf returns s from e/Σe or e·(1/Σe), where e is exp(s − max s), or else nil.
func softmaxOf(n *node) *node {
	if n.Op != prim.Div && n.Op != prim.Mul {
		return nil
	}
	e, sum := n.Args[0], n.Args[1]
	if n.Op == prim.Mul {
		if e.Len() < sum.Len() {
			e, sum = sum, e
		}
		if sum.Op != prim.Div || !is(sum.Args[0], 1) {
			return nil
		}
		sum = sum.Args[1]
	}
	if !isColumnOf(sum, e) || !reduces(sum, prim.Add, e) {
		return nil
	}
	e = peel(e)
	if e.Op != prim.Math || e.Attr.Name != "exp" {
		return nil
	}
	shifted := peel(e.Args[0])
	if shifted.Op != prim.Sub || !isColumnOf(shifted.Args[1], shifted.Args[0]) || !reduces(shifted.Args[1], prim.Max, shifted.Args[0]) {
		return nil
	}
	return shifted.Args[0]
}

// isColumnOf reports whether column has an element for each row of x.
func isColumnOf(column, x *node) bool {
	return x.Rank() > 0 && slices.Equal(column.Shape, x.WithDim(x.Rank()-1, 1).Shape)
}

// hoistScales rewrites dot(q·a, k·b) => dot(q, k)·(a·b) for scalars, a few ops below the scores, so that queries and keys
// can be read where their product left them.
func hoistScales(b *builder, n *node, depth int) *node {
	const deepest = 8
	switch {
	case n.Op == prim.Dot && n.Elem.IsFloat():
		x, first := unscaled(b, n.Args[0])
		y, second := unscaled(b, n.Args[1])
		if first == 1 && second == 1 {
			return n
		}
		product := b.dot(carrier(n.Elem), x, y)
		return b.convert(b.op(prim.Mul, product, b.number(product, first*second)), n.Elem)
	case depth == deepest || !n.Op.IsElementwise() && n.Op != prim.Reshape:
		return n
	}
	args := slices.Clone(n.Args)
	for i, arg := range args {
		if arg.Len() == n.Len() {
			args[i] = hoistScales(b, arg, depth+1)
		}
	}
	return b.make(n.Op, n.Attr, args...)
}

// unscaled takes a moderate scalar factor out of x, also through views.
func unscaled(b *builder, x *node) (*node, float64) {
	const moderate = 1 << 10
	switch {
	case x.Op.IsView():
		inner, scale := unscaled(b, x.Args[0])
		return b.make(x.Op, x.Attr, inner), scale
	case x.Op == prim.Mul || x.Op == prim.Div:
		bits, ok := uniform(x.Args[1])
		scale := x.Elem.Float(bits)
		if x.Op == prim.Div {
			scale = 1 / scale
		}
		if ok && scale > 1.0/moderate && scale < moderate {
			return x.Args[0], scale
		}
	}
	return x, 1
}

func markValues(b *builder, n *node) *node {
	values := b.operand(n.Args[1], n.Elem, 2)
	if values == n.Args[1] {
		return nil
	}
	return b.make(prim.Attention, n.Attr, slices.Replace(slices.Clone(n.Args), 1, 2, values)...)
}
