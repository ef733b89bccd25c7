package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// facts is a node with what the sweep from the arguments up has found, and what its users have asked of it.
type facts struct {
	*prim.Node
	args    []*facts
	uses    int
	strides []int // in memory, unless it is a view

	view   bool // it only says where its argument's elements are
	stored bool // it must be in memory, in row-major order
	pinned bool // it must be in memory
	narrow bool // there, its type is that of products' operands

	merges int // how many reshapes that join axes could be fused with it, one after another

	work   int  // if it comes from counting and scalars alone, by how many ops; else more than cheap
	source int  // if it comes from weights by ops that are the same for every plan, how many elements those have; else −1
	weight bool // it is prepared once

	active    bool    // it comes from a product
	reduces   bool    // a reduction could be fused with it
	statistic bool    // it is a reduction, or comes from those alone
	masked    bool    // a mask may have put numbers in it that no narrow type holds
	region    *region // of the product whose epilogue it could be in
	closes    bool    // all that is made of that product comes together here
	origin    origin

	requests []*request
	buffer   *Buffer
}

// cheap is how many ops on indices and scalars are better repeated than loaded.
const cheap = 12

// region is the ops that follow a product element by element.
type region struct {
	order int
	open  int // how many uses of them are by nodes that are not among them, or not yet
}

func (n *facts) isFree() bool { return n.work <= cheap }

func isCostly(op prim.Op) bool {
	return op == prim.Math || op == prim.Div || op == prim.Rem || op == prim.Sqrt
}

// learn works out the facts of the node that has the given place in the function.
func (f *fuser) learn(n *facts, order int) {
	n.work, n.source, n.merges = workOf(n), sourceOf(n), mergesOf(n)
	if n.merges > mostMerges {
		n.pinned, n.work, n.merges = true, cheap+1, 0
	}
	n.view = n.Op.IsView() && !n.stored && !n.pinned
	n.weight = n.Op == prim.Const && n.Len() > 1 || f.Prepare && !n.view && !n.stored && !n.isFree() && n.source > 0

	n.active = n.Op == prim.Dot || n.Op == prim.Attention || slices.ContainsFunc(n.args, func(arg *facts) bool { return arg.active })
	n.statistic = n.Op == prim.Reduce || slices.ContainsFunc(n.args, func(arg *facts) bool { return arg.statistic }) &&
		!slices.ContainsFunc(n.args, func(arg *facts) bool { return !arg.statistic && arg.Len() > 1 })
	n.reduces = n.Op == prim.Reduce || (n.Op.IsElementwise() || n.Op.IsView()) &&
		slices.ContainsFunc(n.args, func(arg *facts) bool { return arg.reduces && !arg.stored })
	n.narrow = f.Products != prim.Unknown && n.active && !n.statistic && n.mayNarrow() && n.Op != prim.Scan
	n.masked = isMasked(n)
	if n.Op == prim.Sub && n.args[1].Op == prim.Reduce && n.args[1].Attr.Combine == prim.Max { // a softmax
		n.args[0].keepWide()
	}
	if n.Op == prim.Math && n.Attr.Name == "exp" || n.Op == prim.Mul && n.args[0] == n.args[1] {
		n.narrow = false // it has a wider range than what it comes from, and mostly goes into a sum
	}
	f.layOut(n)
	n.joinRegion(order)
	n.origin = originOf(n)
}

// mostMerges bounds the divisions in an index, which may triple with each.
const mostMerges = 4

func mergesOf(n *facts) (merges int) {
	if n.Op == prim.Dot || n.Op == prim.Attention || n.Op == prim.Kernel || n.isWeighted() {
		return 0
	}
	for _, arg := range n.args {
		merges = max(merges, arg.merges)
	}
	joins := func(g index.Group) bool { return g.FromEnd-g.From > 1 }
	if n.Op == prim.Reshape && n.Len() > 0 && slices.ContainsFunc(index.Groups(n.Args[0].Shape, n.Shape), joins) {
		merges++
	}
	return merges
}

// isMasked reports whether n is a product into which something other than a row of weights has been added or selected.
func isMasked(n *facts) bool {
	if !n.active || !n.Op.IsElementwise() && !n.Op.IsView() {
		return false
	}
	return slices.ContainsFunc(n.args, func(arg *facts) bool {
		isBias := arg.source > 0 && arg.Rank() > 0 && arg.Len() == arg.Shape[arg.Rank()-1]
		return arg.masked || !arg.active && (n.Op == prim.Select || (n.Op == prim.Add || n.Op == prim.Sub) && !isBias)
	})
}

// keepWide has masked scores stored as they are. Rounded, the lowest float is −∞, and a row of those gives NaN.
func (n *facts) keepWide() {
	if n.masked {
		n.masked, n.narrow = false, false
		for _, arg := range n.args {
			arg.keepWide()
		}
	}
}

func workOf(n *facts) int {
	if n.Op == prim.Const && n.Len() == 1 {
		return 0
	}
	if n.Op != prim.Iota && !n.Op.IsView() && !n.Op.IsElementwise() || isCostly(n.Op) {
		return cheap + 1
	}
	work := 0
	if !n.Op.IsView() {
		work = 1
	}
	for _, arg := range n.args {
		work += arg.work
	}
	return min(work, cheap+1)
}

// sourceOf leaves out counting, slices and large broadcasts, which mostly follow the sizes of the inputs.
func sourceOf(n *facts) int {
	switch {
	case n.Op == prim.Const:
		return n.Len()
	case !n.Constant || n.Op == prim.Iota || n.Op == prim.Slice:
		return -1
	case n.Op == prim.Operand:
		return n.Len()
	}
	sum := 0
	for _, arg := range n.args {
		if arg.source < 0 && arg.work > 0 {
			return -1
		}
		sum += max(arg.source, 0)
	}
	if n.Len() > 4*sum {
		return -1
	}
	return min(sum, n.Len())
}

func (n *facts) joinRegion(order int) {
	switch op := n.Op; {
	case op == prim.Dot || op == prim.Attention:
		n.region, n.closes = &region{order, n.uses}, true
		return
	case !op.IsElementwise() && op != prim.Reshape && op != prim.Transpose && op != prim.Operand:
		return
	}
	for _, arg := range n.args {
		if arg.region != nil && arg.Len() == n.Len() && (n.region == nil || arg.region.order > n.region.order) {
			n.region = arg.region
		}
	}
	if n.region == nil {
		return
	}
	for _, arg := range n.args {
		if arg.region == n.region {
			n.region.open--
		}
	}
	n.closes = n.region.open == 0
	n.region.open += n.uses
}
