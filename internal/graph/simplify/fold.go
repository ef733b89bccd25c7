package simplify

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// foldUniform makes a constant whose elements are all alike a broadcast scalar.
func foldUniform(b *builder, n *node) *node {
	if n.Rank() == 0 || n.Len() == 0 || n.Attr.Data.Source != nil {
		return nil
	}
	for i := range n.Len() {
		if n.Attr.Data.At(i) != n.Attr.Data.At(0) {
			return nil
		}
	}
	return b.full(n.Type, n.Attr.Data.At(0))
}

// f(broadcast(x), y) => broadcast(f(x, y))
func sinkBroadcasts(b *builder, n *node) *node {
	if !slices.ContainsFunc(n.Args, func(arg *node) bool { return arg.Op == prim.Broadcast }) {
		return nil
	}
	args := slices.Clone(n.Args)
	for i, arg := range args {
		if arg.Op == prim.Broadcast {
			args[i] = arg.Args[0]
		}
	}
	return b.broadcast(b.make(n.Op, n.Attr, args...), n.Shape)
}

// x + 0, x·1, select(true, x, y) and the like => x. A sum with zero may keep a sign of zero that it would lose.
func foldIdentity(b *builder, n *node) *node {
	if same := unchanged(n); same != nil {
		return b.broadcast(same, n.Shape)
	}
	return nil
}

func unchanged(n *node) *node {
	x, y := n.Args[0], n.Args[len(n.Args)-1]
	switch n.Op {
	case prim.Add, prim.Mul, prim.And, prim.Or, prim.Xor:
		identity := n.Elem.Float(n.Elem.Identity(n.Op))
		if isExactly(y, identity) {
			return x
		}
		if isExactly(x, identity) {
			return y
		}
	case prim.Sub, prim.Shl, prim.Shr:
		if is(y, 0) {
			return x
		}
	case prim.Div:
		if is(y, 1) {
			return x
		}
	case prim.Select:
		if is(x, 1) || n.Args[1] == y {
			return n.Args[1]
		}
		if is(x, 0) {
			return y
		}
	case prim.Convert, prim.Bitcast:
		if x.Elem == n.Elem {
			return x
		}
		if x.Op == prim.Convert && n.Op == prim.Convert && x.Args[0].Elem == n.Elem && holds(x.Elem, n.Elem) {
			return x.Args[0]
		}
	}
	return nil
}

// isExactly is "is" for a value that a float64 may have rounded.
func isExactly(n *node, value float64) bool { return math.Abs(value) < 1<<53 && is(n, value) }

// holds reports whether each value of type narrow survives a conversion to wide and back.
func holds(wide, narrow prim.Elem) bool {
	return narrow == prim.Bool || wide.Bytes() > narrow.Bytes() && wide.IsFloat() == narrow.IsFloat() && narrow != prim.F8E5M2
}

// x/2ⁿ => x·2⁻ⁿ, which is exact. And where a row is divided by its norm, x/√y => x·(1/√y).
func divideByMultiplying(b *builder, n *node) *node {
	x, y := n.Args[0], n.Args[1]
	if !n.Elem.IsFloat() {
		return nil
	}
	if bits, ok := uniform(y); ok {
		inverse := 1 / n.Elem.Float(bits)
		if fraction, _ := math.Frexp(n.Elem.Float(bits)); math.Abs(fraction) == 0.5 && n.Elem.Float(n.Elem.Bits(inverse)) == inverse {
			return b.op(prim.Mul, x, b.number(x, inverse))
		}
	}
	if y.Op == prim.Sqrt && y.Len() < n.Len() && !n.Elem.IsNarrow() {
		return b.op(prim.Mul, x, b.op(prim.Div, b.number(x, 1), y))
	}
	return nil
}

// erf(x/c) => erf(x·(1/c)), and so for tanh: neither makes more of an error in its argument.
func scaleByMultiplying(b *builder, n *node) *node {
	x := n.Args[0]
	if n.Attr.Name != "erf" && n.Attr.Name != "tanh" || x.Op != prim.Div || n.Elem.IsNarrow() {
		return nil
	}
	bits, ok := uniform(x.Args[1])
	if c := math.Abs(n.Elem.Float(bits)); !ok || c < 0x1p-20 || c > 0x1p20 {
		return nil
	}
	return b.make(prim.Math, n.Attr, b.op(prim.Mul, x.Args[0], b.number(x, 1/n.Elem.Float(bits))))
}

// tanh(x) + 1 => 2/(1 + e⁻²ˣ), which does not cancel in a GELU's tail. With rounded products, speed counts for more.
func raiseTanh(b *builder, n *node) *node {
	tanh, one := n.Args[0], n.Args[1]
	if is(tanh, 1) {
		tanh, one = one, tanh
	}
	if tanh.Op != prim.Math || tanh.Attr.Name != "tanh" || !is(one, 1) || n.Elem.IsNarrow() || b.Products != prim.Unknown {
		return nil
	}
	power := b.make(prim.Math, &prim.Attr{Name: "exp"}, b.op(prim.Mul, tanh.Args[0], b.number(n, -2)))
	return b.op(prim.Div, b.number(n, 2), b.op(prim.Add, power, one))
}

// pow(x, 2) => x·x, and so for 1, 3 and −1
func expandPower(b *builder, n *node) *node {
	if n.Attr.Name != "pow" {
		return nil
	}
	switch x, y := n.Args[0], n.Args[1]; {
	case is(y, 1):
		return x
	case is(y, 2):
		return b.op(prim.Mul, x, x)
	case is(y, 3):
		return b.op(prim.Mul, b.op(prim.Mul, x, x), x)
	case is(y, -1):
		return b.op(prim.Div, b.number(x, 1), x)
	}
	return nil
}

// foldView drops a view that changes nothing, and joins two of a kind.
func foldView(b *builder, n *node) *node {
	x := n.Args[0]
	bits, isUniform := uniform(x)
	switch {
	case isUniform && (n.Op != prim.Broadcast || x.Rank() > 0):
		return b.full(n.Type, bits)
	case n.Op == prim.Transpose && slices.IsSorted(n.Attr.Axes):
		return x
	case n.Op == prim.Transpose && x.Op == prim.Transpose:
		order := make([]int, n.Rank())
		for i, axis := range n.Attr.Axes {
			order[i] = x.Attr.Axes[axis]
		}
		return b.transpose(x.Args[0], order...)
	case n.Op == prim.Transpose, n.Op == prim.Slice && n.Attr.Step < 0:
		return nil
	case slices.Equal(n.Shape, x.Shape):
		return x
	case n.Op == x.Op && (n.Op == prim.Reshape || n.Op == prim.Broadcast):
		return b.make(n.Op, n.Attr, x.Args[0])
	case n.Op == prim.Broadcast && n.Len() == x.Len() && !isUniform:
		return b.reshape(x, n.Shape...)
	}
	return nil
}

// narrowIota counts along one axis, and broadcasts along the others.
func narrowIota(b *builder, n *node) *node {
	axis := n.Attr.Axis
	switch size := n.Shape[axis]; size {
	case 1:
		return b.full(n.Type, 0)
	case n.Len():
		return nil
	default:
		shape := slices.Repeat([]int{1}, n.Rank())
		shape[axis] = size
		return b.broadcast(b.iota(n.Elem, axis, shape...), n.Shape)
	}
}

func foldPad(b *builder, n *node) *node {
	switch n.Args[0].Len() {
	case 0:
		return b.broadcast(n.Args[1], n.Shape)
	case n.Len():
		return n.Args[0]
	}
	return nil
}

// foldConcat drops empty parts, and makes a tree of many, since a kernel computes every part for each element.
func foldConcat(b *builder, n *node) *node {
	const mostParts = 8
	parts := slices.DeleteFunc(slices.Clone(n.Args), func(part *node) bool { return part.Len() == 0 })
	switch {
	case len(parts) == 1:
		return parts[0]
	case len(parts) > mostParts:
		var groups []*node
		for group := range slices.Chunk(parts, mostParts) {
			groups = append(groups, b.make(prim.Concat, n.Attr, group...))
		}
		return b.make(prim.Concat, n.Attr, groups...)
	case len(parts) < len(n.Args):
		return b.make(prim.Concat, n.Attr, parts...)
	}
	return nil
}

func foldGather(b *builder, n *node) *node {
	x := n.Args[0]
	if x.Len() == 0 {
		return b.full(n.Type, 0)
	}
	if bits, ok := uniform(x); ok && b.staysInside(n) {
		return b.full(n.Type, bits)
	}
	args := slices.Clone(n.Args)
	for i, index := range args[1:] {
		if index.Op == prim.Broadcast {
			args[1+i] = index.Args[0]
		}
	}
	if slices.Equal(args, n.Args) {
		return nil
	}
	return b.broadcast(b.op(prim.Gather, args...), n.Shape)
}

func foldScatter(_ *builder, n *node) *node {
	if slices.ContainsFunc(n.Args, func(arg *node) bool { return arg.Len() == 0 }) {
		return n.Args[0]
	}
	return nil
}

func foldReduce(b *builder, n *node) *node {
	switch n.Args[0].Len() {
	case 0:
		return b.full(n.Type, n.Elem.Identity(n.Attr.Combine))
	case n.Len():
		return n.Args[0]
	}
	return nil
}

func foldScan(_ *builder, n *node) *node {
	if n.Shape[n.Attr.Axis] == 1 {
		return n.Args[0]
	}
	return nil
}

// splitReduce reduces long rows in two steps if they are too few to keep the device busy:
//
//	sum(x[n]) => sum(sum(reshape(x, [parts, n/parts])))
//
// A last axis of moderate length is reduced first, since that can share the kernel of a norm that made x.
func splitReduce(b *builder, n *node) *node {
	const leastPart, rowsPerProgram, shortRow, longRow = 1 << 13, 64, 64, 1 << 13
	x, axes := n.Args[0], n.Attr.Axes
	programs := n.Len()
	if x.Shape[x.Rank()-1] == n.Shape[n.Rank()-1] { // neighbours in memory are in different sums, and go to one program
		programs = max(programs/rowsPerProgram, 1)
	}
	axis := slices.MaxFunc(axes, func(p, q int) int { return x.Shape[p] - x.Shape[q] })
	size := x.Shape[axis]
	parts := min(4*b.Units/programs, x.Len()/programs/leastPart, size/2)
	if parts < 4 || programs >= b.Units || x.Rank() == prim.MaxRank || x.Op == prim.Reshape && x.Args[0].Op == prim.Reduce {
		return nil
	}
	if last := x.Rank() - 1; len(axes) > 1 && axes[len(axes)-1] == last && x.Shape[last] >= shortRow && x.Shape[last] <= longRow {
		return b.convert(b.reduce(b.reduce(b.convert(x, carrier(x.Elem)), n.Attr.Combine, last), n.Attr.Combine, axes[:len(axes)-1]...), n.Elem)
	}
	if !b.CPU { // once the second launch is paid for, shorter parts need no loop
		parts = min(4*b.Units/programs, 4*parts, size/2)
	}
	for even := parts; even > parts/2; even-- {
		if size%even == 0 {
			parts = even
			break
		}
	}
	each, wide := (size+parts-1)/parts, carrier(x.Elem)
	x = b.pad(b.convert(x, wide), axis, 0, parts*each-size, wide.Identity(n.Attr.Combine))
	inner := slices.Clone(axes)
	for i := range inner {
		if inner[i] >= axis {
			inner[i]++
		}
	}
	split := b.reshape(x, slices.Replace(slices.Clone(x.Shape), axis, axis+1, parts, each)...)
	partial := b.reshape(b.reduce(split, n.Attr.Combine, inner...), n.WithDim(axis, parts).Shape...)
	return b.convert(b.reduce(partial, n.Attr.Combine, axis), n.Elem)
}

// carrier returns the type in which many elements of type e are combined.
func carrier(e prim.Elem) prim.Elem {
	if e.IsNarrow() {
		return prim.Float32
	}
	return e
}
