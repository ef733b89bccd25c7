package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/simplify"
)

// Limits that keep a kernel quick to compile, and its arguments within what a launch can pass.
const (
	mostNodes  = 256
	mostEdges  = 24
	mostPlaces = 3 // at which one kernel computes one node
)

// mostEpilogueStores keeps an optimiser's update out of the product for a gradient, on a GPU.
const mostEpilogueStores = 2

// obstacle says why n is not simply computed wherever it is wanted, or returns "".
func obstacle(n *facts, requests []*request) string {
	switch {
	case n.stored:
		return "it is a result, or an argument of a user's kernel"
	case n.pinned:
		return "a convolution reads it, or its index has come through many reshapes"
	case n.view, n.isFree(), n.Op == prim.Const, n.isWeighted():
		return ""
	case n.Op == prim.Gather && n.args[0].active && n.args[0].uses > 1 && n.Len() <= n.args[0].Len()>>12:
		return "it keeps a few elements of a large tensor, whose memory can then be used again"
	case n.Op == prim.Operand:
		return "a product needs it in another layout or type"
	case n.Op == prim.Scatter || n.Op == prim.Scan || n.Op == prim.Sort:
		return "a scatter, a scan or a sort ends its kernel"
	}
	r := requests[0]
	k := r.kernel
	switch {
	case slices.ContainsFunc(requests, func(r *request) bool { return r.role == inWideOperand }):
		return "a product would compute it again for each tile"
	case n.Op == prim.Convert && n.Elem.Bytes() > n.Args[0].Elem.Bytes() && !n.closes:
		return ""
	case slices.ContainsFunc(requests, func(r *request) bool { return r.kernel != k }):
		if isRecomputed(n, requests) {
			return ""
		}
		return "several kernels use it"
	case len(requests) > mostPlaces || len(requests) > 1 && (n.closes || n.Op == prim.Reduce):
		return "it is used at several indices"
	case len(k.Nodes) > mostNodes || k.edges+len(n.args) > mostEdges:
		return "its user's kernel is full"
	case n.closes:
		return anchorObstacle(n, r)
	case n.Op == prim.Reduce:
		return reduceObstacle(n, r)
	case isCostly(n.Op) && !n.statistic && isRepeated(n, k):
		return "its user would compute it many times over"
	}
	return ""
}

// isRepeated reports whether repeating n in k would cost more than a launch.
func isRepeated(n *facts, k *Kernel) bool {
	const often, launch = 4, 1 << 17
	iterations := extent(k.Rows) * extent(k.Columns)
	return n.Len() > 1 && iterations > often*n.Len() && iterations > launch
}

// covers reports whether r asks for each element of n just once, as the given variables run.
func covers(n *facts, r *request, variables []*index.Atom) bool {
	flat := index.Flatten(r.at, n.Shape)
	return len(r.guards) == 0 && flat.Counts(n.Len()) && len(flat.Terms) == len(variables) && len(without(variables, flat.Variables())) == 0
}

// anchorObstacle says why r's kernel cannot be built around the product that n is, or is the epilogue of.
func anchorObstacle(n *facts, r *request) string {
	k := r.kernel
	if r.role == inScores {
		return scoresObstacle(n, r)
	}
	switch {
	case k.Anchor != nil:
		return "its user's kernel has a product already"
	case k.onGPU && len(k.Stores) > mostEpilogueStores:
		return "its user stores so much that the matrix units would wait"
	case k.sealed || len(k.Columns) > 0:
		return "a product cannot share a kernel with a reduction, a scan or a scatter"
	case !covers(n, r, current(k.Rows)) || slices.ContainsFunc(r.at, func(f index.Form) bool { return !f.IsAffine() }):
		return "its user does not take each element once"
	}
	return ""
}

func scoresObstacle(n *facts, r *request) string {
	attention := r.kernel.Anchor
	batchAndRows := without(current(r.kernel.Rows), VariablesOf(attention.Column))
	if attention.K.Size > 1 {
		batchAndRows = append(batchAndRows, attention.K)
	}
	if attention.Scores != nil || !covers(n, r, batchAndRows) || n.Op == prim.Attention {
		return "it does not line up with the scores of the attention that uses it"
	}
	if n.Op != prim.Dot {
		return ""
	}
	left, last := n.Args[0], n.Rank()-1
	linesUp := r.at[last-1].Equal(attention.Row.Resolved()) && r.at[last].Equal(attention.K.Form())
	isPlain := left.Op != prim.Patches && n.Args[1].Op != prim.Weights
	if !linesUp || !isPlain || left.Shape[left.Rank()-1] > simplify.MaxHead || !left.Elem.IsFloat() || left.Elem == prim.Float64 {
		return "attention cannot hold a row of its operands in a tile"
	}
	return ""
}

// reduceObstacle allows a reduction whose results are the kernel's rows, and whose terms are as many as its columns.
// The first one chooses which variables are which.
func reduceObstacle(n *facts, r *request) string {
	k := r.kernel
	if k.sealed || k.Anchor != nil {
		return "a reduction cannot share a kernel with a product, a scan or a scatter"
	}
	rows, columns := current(k.Rows), current(k.Columns)
	if k.MatVec > 0 && n.Len() == 1 && n.Args[0].Len() == extent(columns) { // such as the vector's norm, which every program repeats
		return ""
	}
	if x := n.args[0]; k.MatVec > 0 && x.isWeighted() && bitsOf(x.args[1]) != k.MatVec {
		return "its user's kernel has weights of another width"
	}
	if len(columns) == 0 {
		used := VariablesOf(r.at...)
		rows, columns = used, without(rows, used)
	}
	if !covers(n, r, rows) || len(without(rows, current(k.Rows))) > 0 || len(columns) > 0 && extent(columns) != n.Args[0].Len()/n.Len() {
		return "its user's kernel runs over other rows"
	}
	return ""
}

// hostOf returns the request of the first kernel that uses n, if that can compute it, and also store it for the others.
func (f *fuser) hostOf(n *facts, requests []*request) *request {
	if len(requests) == 0 || n.pinned || n.isFree() || !n.Op.IsElementwise() && n.Op != prim.Reduce {
		return nil
	}
	host := slices.MaxFunc(requests, func(a, b *request) int { return a.kernel.order - b.kernel.order })
	k := host.kernel
	switch {
	case k.sealed, host.role != inBody, len(k.Nodes) > mostNodes, k.edges+len(n.args)+len(k.Stores) > mostEdges:
	case slices.ContainsFunc(requests, func(r *request) bool { return r != host && r.kernel == k }):
	case n.stored && f.usedByCallAfter(n, k):
	case n.closes && anchorObstacle(n, host) != "":
	case n.Op == prim.Reduce:
		if reduceObstacle(n, host) == "" {
			return host
		}
	case covers(n, host, current(k.Rows)), covers(n, host, current(slices.Concat(k.Rows, k.Columns))):
		return host
	case n.statistic && n.reduces && k.takeRows(n, host):
		return host
	}
	return nil
}

// siblingOf returns a kernel of n's shape that can also store n, which saves a launch, and the loads that they share.
// It must run before all that use n, and not keep a product or a reduction from fusing with n.
func (f *fuser) siblingOf(n *facts, requests []*request) *Kernel {
	const lookedAt = 4
	if f.InPlace && n.stored { // such updates are joined whole, later, and here one could be cut in two
		return nil
	}
	if n.closes || n.pinned || n.Op == prim.Operand || n.Op != prim.Reduce && (n.reduces || !n.Op.IsElementwise()) {
		return nil
	}
	for _, k := range slices.Backward(f.Kernels[max(len(f.Kernels)-lookedAt, 0):]) {
		switch {
		case k.Call != nil || slices.ContainsFunc(requests, func(r *request) bool { return r.kernel == k }):
			return nil
		case k.sealed || k.Anchor != nil || len(k.Nodes) > mostNodes/2 || k.edges+len(k.Stores) > mostEdges/2:
		case !slices.Equal(k.shape, n.Shape) || !slices.Equal(k.Stores[0].Buffer.Strides, n.strides):
		case n.Op != prim.Reduce || len(k.Columns) > 0 && reduceObstacle(n, &request{site: site{kernel: k}, at: k.at}) == "":
			return k
		}
	}
	return nil
}

// usedByCallAfter reports whether a user's kernel that the sweep has met after k, and which so runs before it, takes n.
func (f *fuser) usedByCallAfter(n *facts, k *Kernel) bool {
	return n.buffer != nil && slices.ContainsFunc(f.Kernels[k.order:], func(call *Kernel) bool { return slices.Contains(call.Operand, n.buffer) })
}
