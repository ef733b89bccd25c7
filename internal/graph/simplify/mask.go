package simplify

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// QueryGroup is how many queries share the bounds on the keys that they see.
const QueryGroup = 64

// boundKeys gives an Attention whose scores are masked the runs of keys that the masks leave, and those that they do not
// touch. The bounds are reductions of the masks, so any mask will do: causal, a window, padding, or an input. Layers that
// share a mask share them.
func boundKeys(b *builder, n *node) *node {
	const fewKeys = 128 // are one tile
	scores := n.Args[0]
	if len(n.Args) > 2 || scores.Shape[scores.Rank()-1] <= fewKeys {
		return nil
	}
	masked := scores
	for keepsMatrices(masked) {
		masked = masked.Args[0]
	}
	m, ok := b.unmask(masked)
	if !ok || m.bias == nil || m.bias.Rank() == 0 || m.bias.Shape[m.bias.Rank()-1] == 1 {
		return nil
	}
	if m.bias.Len() == masked.Len() && !m.bias.Constant { // reading it twice could cost more than is saved
		return nil
	}
	args := []*node{scores, n.Args[1], b.reshape(m.scores, scores.Shape...)}
	for _, bound := range b.bounds(m) {
		last := bound.Shape[bound.Rank()-2:]
		bound = b.broadcast(bound, slices.Concat(masked.Shape[:masked.Rank()-2], last))
		args = append(args, b.reshape(bound, slices.Concat(scores.Shape[:scores.Rank()-2], last)...))
	}
	return b.make(prim.Attention, n.Attr, args...)
}

func keepsMatrices(n *node) bool {
	if n.Op == prim.Convert {
		return n.Args[0].Elem.IsFloat()
	}
	return n.Op == prim.Reshape && n.Args[0].Rank() >= 2 && slices.Equal(n.Shape[n.Rank()-2:], n.Args[0].Shape[n.Args[0].Rank()-2:])
}

// mask is what some sums and selections do to scores. Both of its tensors are nil if there are none.
type mask struct {
	scores    *node // before them
	bias      *node // what they make of a score of zero
	untouched *node // where they change no score
}

// unmask takes the masks off a product. It fails if there is more under them than ops with scalars, since a term that
// it has not seen could outweigh them.
func (b *builder) unmask(n *node) (m mask, ok bool) {
	if isPlainScore(n) {
		return mask{scores: n}, true
	}
	if n.Op != prim.Add && n.Op != prim.Select && n.Op != prim.Convert || !n.Args[len(n.Args)-1].Elem.IsFloat() {
		return m, false
	}
	i := slices.IndexFunc(n.Args, func(arg *node) bool { return arg.Elem.IsFloat() && !arg.Constant && slices.Equal(arg.Shape, n.Shape) })
	if i < 0 {
		return m, false
	}
	m, ok = b.unmask(n.Args[i])
	if !ok {
		return m, false
	}
	args := slices.Clone(n.Args)
	if m.bias == nil {
		m.bias, m.untouched = b.number(args[i], 0), b.scalar(prim.Bool, 1)
	}
	switch {
	case n.Op == prim.Add:
		m.untouched = b.op(prim.And, m.untouched, b.op(prim.Equal, args[1-i], b.number(n, 0)))
	case n.Op == prim.Select:
		m.untouched = b.op(prim.And, m.untouched, b.op(prim.Xor, args[0], b.scalar(prim.Bool, uint64(i-1))))
	}
	args[i] = m.bias
	m.bias = b.make(n.Op, n.Attr, args...)
	return m, true
}

// isPlainScore reports whether n is a product, or one that is scaled or capped.
func isPlainScore(n *node) bool {
	for n.Op != prim.Dot {
		tensors := slices.DeleteFunc(slices.Clone(n.Args), func(arg *node) bool { return arg.Len() == 1 })
		if len(tensors) != 1 || !slices.Contains([]prim.Op{prim.Mul, prim.Div, prim.Math, prim.Convert, prim.Reshape}, n.Op) {
			return false
		}
		n = tensors[0]
	}
	return true
}

// bounds returns, for each group of queries, the arguments of template.SpanOf.
func (b *builder) bounds(m mask) []*node {
	gap := 1e8 // below a row's greatest bias, which scores cannot make up for
	if m.bias.Elem == prim.F16 {
		gap = 65000
	}
	shape := append(slices.Repeat([]int{1}, max(2-m.bias.Rank(), 0)), m.bias.Shape...)
	last := len(shape) - 1
	bias, untouched := b.convert(b.reshape(m.bias, shape...), prim.Float32), b.broadcast(m.untouched, shape)
	hidden := b.op(prim.Less, b.op(prim.Sub, bias, b.reduce(bias, prim.Max, last)), b.number(bias, -gap))

	key := b.iota(prim.Int32, 0, shape[last])
	none := b.number(key, float64(shape[last]))
	start := b.reduce(b.op(prim.Select, hidden, none, key), prim.Min, last)
	end := b.reduce(b.op(prim.Select, hidden, b.number(key, 0), b.op(prim.Add, key, b.number(key, 1))), prim.Max, last)
	wholeStart := b.reduce(b.op(prim.Select, untouched, key, none), prim.Min, last)
	wholeEnd := b.reduce(b.op(prim.Select, b.op(prim.Or, untouched, b.op(prim.Less, key, wholeStart)), none, key), prim.Min, last)
	return []*node{b.byGroups(start, prim.Min), b.byGroups(wholeStart, prim.Max), b.byGroups(wholeEnd, prim.Min), b.byGroups(end, prim.Max)}
}

// byGroups combines the numbers of each group of queries.
func (b *builder) byGroups(column *node, combine prim.Op) *node {
	axis := column.Rank() - 2
	queries := column.Shape[axis]
	if queries <= QueryGroup {
		return b.reduce(column, combine, axis)
	}
	groups := (queries + QueryGroup - 1) / QueryGroup
	padded := b.pad(column, axis, 0, groups*QueryGroup-queries, column.Elem.Identity(combine))
	return b.reduce(b.reshape(padded, append(slices.Clone(column.Shape[:axis]), groups, QueryGroup)...), combine, axis+1)
}
