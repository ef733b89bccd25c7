package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// markWeights returns the results with no Dequantize left. One that a product takes becomes a Weights, as do constant matrices
// that are picked by data, and any other becomes elementwise ops. On a GPU, a product of one row with weights becomes a reduction,
// so that several share a kernel, and with them the row's norm:
//
//	dot(x, w) => sum(xᵀ · weights(w))
func (o Options) markWeights(results []*prim.Node) []*prim.Node {
	rebuilt := map[*prim.Node]*prim.Node{}
	o.rounded = map[grouping][]*prim.Node{}
	var visit func(old *prim.Node) *prim.Node
	visit = func(old *prim.Node) *prim.Node {
		if old.Constant || len(old.Args) == 0 {
			return old
		}
		if rebuilt[old] == nil {
			rebuilt[old] = o.mark(old, visit)
		}
		return rebuilt[old]
	}
	return mapped(results, visit)
}

func mapped(nodes []*prim.Node, change func(*prim.Node) *prim.Node) []*prim.Node {
	changed := make([]*prim.Node, len(nodes))
	for i, n := range nodes {
		changed[i] = change(n)
	}
	return changed
}

func (o Options) mark(old *prim.Node, visit func(*prim.Node) *prim.Node) *prim.Node {
	if old.Op == prim.Dot && o.Prepare && old.Args[0].Op != prim.Patches && multipliesInFloat32(old.Args[1].Elem) {
		isMatVec := !o.Panels && old.Shape[old.Rank()-2] == 1 && fitsRegisters(old.Args[1].Shape[old.Args[1].Rank()-2])
		w := weightsOf(old.Args[1], visit)
		switch {
		case w != nil && isMatVec:
			return matVec(old, visit(old.Args[0]), w)
		case w != nil && o.Panels && w.Attr.Size > 0 && o.isInIntegers(old):
			return o.inIntegers(old, visit(old.Args[0]), w)
		case w != nil && !old.Args[1].Constant:
			return prim.Must(prim.Dot, old.Attr, old.Origin, visit(old.Args[0]), w)
		}
	}
	n := old
	if args := mapped(old.Args, visit); !slices.Equal(args, old.Args) {
		n = new(*old)
		n.Args = args
	}
	if n.Op == prim.Dequantize {
		return expanded(n)
	}
	return n
}

// fitsRegisters reports whether a program can hold a row of so many weights, in whole vectors.
func fitsRegisters(terms int) bool { return terms%8 == 0 && terms <= 1<<15 }

func multipliesInFloat32(e prim.Elem) bool {
	return e == prim.F16 || e == prim.BF16 || e == prim.Float32
}

// weightsOf returns the Weights that a right operand is, or nil. Its first argument has the number of each matrix among the rest.
func weightsOf(right *prim.Node, visit func(*prim.Node) *prim.Node) *prim.Node {
	var pick *prim.Node
	x, turned := right, false
	for !x.Constant && x.Op != prim.Dequantize {
		switch {
		case x.Op == prim.Operand, x.Op == prim.Reshape && pick == nil && keepsMatrices(x):
		case x.Op == prim.Transpose && turnsMatrices(x):
			turned = !turned
		case x.Op == prim.Gather && pick == nil && picksMatrices(x):
			pick = reshaped(broadcastTo(visit(x.Args[1]), x.WithDim(x.Rank()-1, 1).WithDim(x.Rank()-2, 1).Shape), right.Shape[:right.Rank()-2]...)
		default:
			return nil
		}
		x = x.Args[0]
	}
	if batch := right.Shape[:right.Rank()-2]; pick == nil {
		pick = reshaped(counting(prim.Int32, prim.Product(batch)), batch...)
	}
	attr := &prim.Attr{Type: right.Type}
	if x.Op == prim.Dequantize {
		if !turned || slices.ContainsFunc(x.Args, func(arg *prim.Node) bool { return !arg.Constant }) {
			return nil
		}
		attr.Size = x.Attr.Size
		return prim.Must(prim.Weights, attr, x.Origin, append([]*prim.Node{pick}, x.Args...)...)
	}
	if turned {
		x = turn(x)
	}
	if x.Op != prim.Operand {
		x = prim.Must(prim.Operand, &prim.Attr{Type: prim.Type{Elem: right.Elem}, Size: 2}, x.Origin, x)
	}
	return prim.Must(prim.Weights, attr, x.Origin, pick, x)
}

func keepsMatrices(n *prim.Node) bool {
	x := n.Args[0]
	return x.Rank() >= 2 && slices.Equal(x.Shape[x.Rank()-2:], n.Shape[n.Rank()-2:])
}

func turnsMatrices(n *prim.Node) bool {
	order, last := n.Attr.Axes, n.Rank()-1
	return order[last] == last-1 && order[last-1] == last && slices.IsSorted(order[:last-1])
}

// picksMatrices reports whether a Gather takes whole matrices from a stack of them.
func picksMatrices(n *prim.Node) bool {
	if len(n.Args) != 4 || n.Rank() < 2 || !keepsMatrices(n) {
		return false
	}
	counts := func(x *prim.Node, after int) bool {
		for x.Op == prim.Broadcast {
			x = x.Args[0]
		}
		return x.Op == prim.Iota && x.Rank()-1-x.Attr.Axis == after && x.Shape[x.Attr.Axis] == n.Shape[n.Rank()-1-after]
	}
	within := n.Args[1].Shape[max(n.Args[1].Rank()-2, 0):]
	return prim.Product(within) == 1 && counts(n.Args[2], 1) && counts(n.Args[3], 0)
}

// matVec returns a Dot of one row as a reduction. The row is put in memory first, since each program would compute all of it again.
// Only its norm is worth that, to save a launch, and multiplies the sums and not the terms.
func matVec(dot, row, weights *prim.Node) *prim.Node {
	if row.Op == prim.Operand {
		row = as(prim.Convert, row.Args[0], row.Elem)
	}
	const longest = 4096 // of a row whose norm costs less than a launch, unless unpacking takes most of the time anyway
	var rest, factor *prim.Node
	if row.Len() <= longest || weights.Attr.Size > 0 {
		rest, factor = factored(row)
	}
	switch {
	case factor != nil:
		row = rest
	case !isInMemory(row):
		row = prim.Must(prim.Operand, &prim.Attr{Type: prim.Type{Elem: row.Elem}}, dot.Origin, row)
	}
	products := &prim.Node{Op: prim.Mul, Attr: &prim.Attr{}, Origin: dot.Origin, Args: []*prim.Node{turn(row), weights}}
	products.Type = prim.Type{Elem: prim.Float32, Shape: dot.WithDim(dot.Rank()-2, row.Shape[row.Rank()-1]).Shape}
	sum := prim.Must(prim.Reduce, &prim.Attr{Axes: []int{dot.Rank() - 2}, Combine: prim.Add}, dot.Origin, products)
	if factor != nil {
		sum = apply(prim.Mul, reshaped(factor), sum)
	}
	return as(prim.Convert, sum, dot.Elem)
}

func isInMemory(n *prim.Node) bool {
	for n.Op.IsView() {
		n = n.Args[0]
	}
	return n.Constant || n.Op == prim.Param || n.Op == prim.Result
}

// factored takes a vector apart into the rest and a factor of one number from the model's inputs, both in float32, if its last
// steps are products that include one.
func factored(n *prim.Node) (rest, factor *prim.Node) {
	if n.Constant || !multipliesInFloat32(n.Elem) {
		return nil, nil
	}
	wide := func(x *prim.Node) *prim.Node { return as(prim.Convert, unprepared(x, x.Shape), prim.Float32) }
	switch n.Op {
	case prim.Convert, prim.Reshape:
		rest, factor = factored(n.Args[0])
		if factor != nil {
			return reshaped(rest, n.Shape...), factor
		}
	case prim.Mul:
		for i, arg := range n.Args {
			other := n.Args[1-i]
			if !arg.Constant && arg.Len() == 1 {
				return reshaped(wide(other), n.Shape...), as(prim.Convert, arg, prim.Float32)
			}
			rest, factor = factored(arg)
			if factor != nil && other.Constant {
				return apply(prim.Mul, rest, wide(other)), factor
			}
		}
	}
	return nil, nil
}

// isWeighted reports whether n is weights or their products with a row, which only their reduction can compute.
func (n *facts) isWeighted() bool {
	return n.Op == prim.Weights || n.Op == prim.Mul && n.Args[1].Op == prim.Weights
}

// expanded returns a Dequantize as elementwise ops, which are computed where they are used.
func expanded(n *prim.Node) *prim.Node {
	bits, groups := n.Attr.Size, append(slices.Clone(n.Args[1].Shape), 1)
	ofGroups := func(x *prim.Node) *prim.Node { return as(prim.Convert, unprepared(x, groups), prim.Float32) }
	codes := fields(unprepared(n.Args[0], n.Args[0].Shape), bits)
	groupShape := append(slices.Clone(n.Args[1].Shape), n.Len()/n.Args[1].Len())
	x := as(prim.Convert, reshaped(codes, groupShape...), prim.Float32)
	if len(n.Args) > 2 {
		x = apply(prim.Add, apply(prim.Mul, x, ofGroups(n.Args[1])), ofGroups(n.Args[2]))
	} else {
		x = apply(prim.Mul, apply(prim.Sub, x, number(prim.Float32, 1<<(bits-1))), ofGroups(n.Args[1]))
	}
	return reshaped(as(prim.Convert, x, n.Elem), n.Shape...)
}

// unprepared returns x in a shape, as a node of which nothing is prepared ahead.
func unprepared(x *prim.Node, shape []int) *prim.Node {
	x = reshaped(x, shape...)
	x.Constant = false
	return x
}

// fields returns the codes in some bytes as uint32, with one more axis for those of a byte, or of three if they have six bits.
func fields(bytes *prim.Node, bits int) *prim.Node {
	last, run := bytes.Rank()-1, 1
	if bits == 6 {
		run = 3
	}
	runs := reshaped(bytes, append(bytes.WithDim(last, bytes.Shape[last]/run).Shape, run)...)
	x := as(prim.Convert, runs, prim.Uint32)
	if bits == 8 {
		return x
	}
	if run > 1 {
		at := func(i int) *prim.Node { return apply(prim.Shl, sliced(x, last+1, i, 1), number(prim.Uint32, 8*i)) }
		x = apply(prim.Or, apply(prim.Or, at(0), at(1)), at(2))
	}
	return apply(prim.And, apply(prim.Shr, x, multiples(bits, 8*run/bits)), number(prim.Uint32, 1<<bits-1))
}

// multiples returns 0, step, 2·step… as uint32, along the first axis of a shape.
func multiples(step int, shape ...int) *prim.Node {
	return apply(prim.Mul, counting(prim.Uint32, shape...), number(prim.Uint32, step))
}

func counting(e prim.Elem, shape ...int) *prim.Node {
	return prim.Must(prim.Iota, &prim.Attr{Type: prim.Type{Elem: e, Shape: shape}}, nil)
}

func number(e prim.Elem, n int) *prim.Node {
	return prim.NewConst(prim.ScalarOf(e, e.Bits(float64(n))))
}

func apply(op prim.Op, x, y *prim.Node) *prim.Node { return prim.Must(op, nil, x.Origin, x, y) }

func broadcastTo(x *prim.Node, shape []int) *prim.Node {
	return prim.Must(prim.Broadcast, &prim.Attr{Type: prim.Type{Shape: shape}}, x.Origin, x)
}

// turn swaps the last two axes.
func turn(x *prim.Node) *prim.Node {
	order := make([]int, x.Rank())
	for axis := range order {
		order[axis] = axis
	}
	slices.Reverse(order[x.Rank()-2:])
	return transposed(x, order...)
}
