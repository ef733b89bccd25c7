// Package simplify rewrites a static function into the form that fusion takes.
//
// Afterwards nothing is computed twice, broadcasts come as late as they can, and no op has an empty argument. There are no
// sorts or convolutions, every Dot suits the matrix units, and each of its operands is a constant, an Operand or Patches.
//
// The function is rebuilt from its arguments up, and each new node goes through the rules for its op. A rule returns nil
// to decline, and builds its result from nodes that go through the rules in turn.
package simplify

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/graph/eval"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Options are what the rewrites need to know of the device and the user's choices.
type Options struct {
	Units    int       // how many programs run at once
	CPU      bool      // and not a GPU
	Products prim.Elem // the type to which float32 operands of products are rounded, or Unknown
}

// Func returns f simplified.
func Func(f *prim.Func, o Options) *prim.Func {
	f = dropUnusedRows(f)
	for _, rules := range []*ruleTable{&algebra, &lowering} {
		f = rebuild(f, o, rules)
	}
	return f
}

type node = prim.Node

// rule gets a node that is not yet in the function.
type rule func(b *builder, n *node) *node

type ruleTable [prim.NumOps][]rule

// algebra shrinks the function. lowering also rewrites what fusion does not take, once all the uses of a node are known.
var algebra, lowering ruleTable

func init() {
	for op := range prim.NumOps {
		if op.IsElementwise() {
			algebra[op] = []rule{sinkBroadcasts, foldIdentity, foldByRange}
		}
		if op.IsView() {
			algebra[op] = []rule{foldView}
		}
	}
	algebra[prim.Const] = []rule{foldUniform}
	algebra[prim.Add] = append(algebra[prim.Add], raiseTanh)
	algebra[prim.Div] = append(algebra[prim.Div], divideByMultiplying)
	algebra[prim.Math] = append(algebra[prim.Math], expandPower, scaleByMultiplying)
	algebra[prim.Iota] = []rule{narrowIota}
	algebra[prim.Pad] = []rule{foldPad}
	algebra[prim.Concat] = []rule{foldConcat}
	algebra[prim.Gather] = []rule{foldGather, foldByRange}
	algebra[prim.Scatter] = []rule{foldScatter}
	algebra[prim.Reduce] = []rule{foldReduce, foldByRange, pickByOneHot}
	algebra[prim.Scan] = []rule{foldScan}
	algebra[prim.Dot] = []rule{foldEmptyProduct, findAttention, stackRows, orderRows}
	algebra[prim.Conv] = []rule{foldEmptyProduct}
	algebra[prim.Slice] = append(algebra[prim.Slice], sliceSort)

	lowering = algebra
	lowering[prim.Reduce] = append(slices.Clone(algebra[prim.Reduce]), splitReduce)
	lowering[prim.Dot] = []rule{expandProduct, signOperands, markOperands}
	lowering[prim.ArgSort] = []rule{expandSort}
	lowering[prim.Conv] = []rule{slideWindow, convolveByProduct}
	lowering[prim.Attention] = []rule{markValues, boundKeys}
}

type builder struct {
	Options
	rules  *ruleTable
	origin *prim.Origin // of the node that is being rebuilt
	ids    map[*node]int
	known  map[string]*node // by op, attributes and arguments
	ranges map[*node]interval
	key    []byte

	siblings map[*node]*family // by the nodes of the old function
	rebuilt  map[*node]*node
}

func rebuild(f *prim.Func, o Options, rules *ruleTable) *prim.Func {
	nodes := f.Nodes()
	b := &builder{
		Options: o, rules: rules, ids: make(map[*node]int, len(nodes)), known: make(map[string]*node, len(nodes)),
		ranges: map[*node]interval{}, rebuilt: make(map[*node]*node, len(nodes)),
	}
	if rules == &lowering {
		b.siblings = findSiblings(nodes, f.Results)
	}
	result := &prim.Func{Params: f.Params}
	for _, n := range f.Results {
		result.Results = append(result.Results, b.visit(n))
	}
	return result
}

func (b *builder) visit(old *node) *node {
	if n, ok := b.rebuilt[old]; ok {
		return n
	}
	if family := b.siblings[old]; family != nil {
		b.rebuilt[old] = family.member(b, old)
		return b.rebuilt[old]
	}
	n := old
	for i, arg := range old.Args {
		if rebuilt := b.visit(arg); rebuilt != arg {
			if n == old {
				n = new(*old)
				n.Args = slices.Clone(old.Args)
			}
			n.Args[i] = rebuilt
		}
	}
	if n != old && n.Op.IsPlain() { // an argument may have been folded
		n.Constant = !slices.ContainsFunc(n.Args, func(arg *node) bool { return !arg.Constant })
	}
	b.origin = old.Origin
	b.rebuilt[old] = b.add(n)
	return b.rebuilt[old]
}

// add returns what n simplifies to.
func (b *builder) add(n *node) *node {
	if n.Op == prim.Param || n.Op == prim.Kernel || n.Op == prim.Result {
		if _, ok := b.ids[n]; !ok {
			b.ids[n] = len(b.ids)
		}
		return n
	}
	key := b.keyOf(n)
	if found := b.known[key]; found != nil {
		return found
	}
	result := b.rewrite(n)
	if _, ok := b.ids[result]; !ok {
		b.ids[result] = len(b.ids)
	}
	b.known[key] = result
	return result
}

func (b *builder) rewrite(n *node) *node {
	if n.Op != prim.Const && n.Len() == 0 {
		return b.add(prim.NewConst(prim.NewArray(n.Type)))
	}
	if folded := eval.Fold(n); folded != n && n.Op != prim.Broadcast {
		return b.add(folded)
	}
	for _, r := range b.rules[n.Op] {
		result := r(b, n)
		if result == nil {
			continue
		}
		if result.Elem != n.Elem || !slices.Equal(result.Shape, n.Shape) {
			panic(fmt.Sprintf("a rule turned %v of %v into %v", n.Op, n.Type, result.Type))
		}
		return result
	}
	return n
}

func (b *builder) keyOf(n *node) string {
	key := append(b.key[:0], byte(n.Op))
	if n.Op == prim.Const {
		key = n.Attr.Data.AppendIdentity(key)
	} else {
		key = binary.AppendUvarint(key, uint64(len(n.Args)))
		for _, arg := range n.Args {
			key = binary.AppendUvarint(key, uint64(b.ids[arg]))
		}
		key = n.Attr.AppendKey(key)
	}
	b.key = key
	return string(key)
}

func (b *builder) make(op prim.Op, attr *prim.Attr, args ...*node) *node {
	return b.add(prim.Must(op, attr, b.origin, args...))
}

func (b *builder) op(op prim.Op, args ...*node) *node { return b.make(op, nil, args...) }

func (b *builder) scalar(e prim.Elem, bits uint64) *node {
	return b.add(prim.NewConst(prim.ScalarOf(e, bits)))
}

// number returns a scalar of x's element type.
func (b *builder) number(x *node, value float64) *node { return b.scalar(x.Elem, x.Elem.Bits(value)) }

func (b *builder) full(t prim.Type, bits uint64) *node {
	return b.broadcast(b.scalar(t.Elem, bits), t.Shape)
}

func (b *builder) broadcast(x *node, shape []int) *node {
	if slices.Equal(x.Shape, shape) {
		return x
	}
	return b.make(prim.Broadcast, &prim.Attr{Type: prim.Type{Shape: shape}}, x)
}

func (b *builder) reshape(x *node, shape ...int) *node {
	return b.make(prim.Reshape, &prim.Attr{Type: prim.Type{Shape: shape}}, x)
}

func (b *builder) transpose(x *node, order ...int) *node {
	return b.make(prim.Transpose, &prim.Attr{Axes: order}, x)
}

// moveAxis transposes x so that one axis gets a new place.
func (b *builder) moveAxis(x *node, from, to int) *node {
	return b.transpose(x, slices.Insert(slices.Delete(upTo(x.Rank()), from, from+1), to, from)...)
}

func (b *builder) slice(x *node, axis, start, size, step int) *node {
	return b.make(prim.Slice, &prim.Attr{Axis: axis, Start: start, Size: size, Step: step}, x)
}

func (b *builder) pad(x *node, axis, before, after int, fill uint64) *node {
	return b.make(prim.Pad, &prim.Attr{Axis: axis, Start: before, Extra: after, Step: 1}, x, b.scalar(x.Elem, fill))
}

func (b *builder) convert(x *node, to prim.Elem) *node {
	return b.make(prim.Convert, &prim.Attr{Type: prim.Type{Elem: to}}, x)
}

func (b *builder) bitcast(x *node, to prim.Elem) *node {
	return b.make(prim.Bitcast, &prim.Attr{Type: prim.Type{Elem: to}}, x)
}

func (b *builder) reduce(x *node, combine prim.Op, axes ...int) *node {
	return b.make(prim.Reduce, &prim.Attr{Axes: axes, Combine: combine}, x)
}

func (b *builder) iota(e prim.Elem, axis int, shape ...int) *node {
	return b.make(prim.Iota, &prim.Attr{Type: prim.Type{Elem: e, Shape: shape}, Axis: axis})
}

func (b *builder) dot(e prim.Elem, x, y *node) *node {
	return b.make(prim.Dot, &prim.Attr{Type: prim.Type{Elem: e}}, x, y)
}

func upTo(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// uniform returns the bits that all of n's elements are known to have.
func uniform(n *node) (bits uint64, ok bool) {
	if n.Op == prim.Broadcast {
		n = n.Args[0]
	}
	if n.Op != prim.Const || n.Len() != 1 {
		return 0, false
	}
	return n.Attr.Data.At(0), true
}

// is reports whether all of n's elements are known to be a number.
func is(n *node, value float64) bool {
	bits, ok := uniform(n)
	return ok && n.Elem.Float(bits) == value
}
