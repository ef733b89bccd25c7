package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// mostRepeated is how many elementwise ops are better computed again than stored and loaded.
const mostRepeated = 16

// mostRepeaters is how many kernels may each compute a costly op. The sines that all layers of a model share are better stored.
const mostRepeaters = 3

// origin says that a node is a few elementwise ops on one tensor of its size, and on smaller ones. A backward pass wants many
// such values of the forward pass, as the normalised input of a layer norm, or the tanh within a GELU. If it computes them again
// from that tensor, it loads no more, and they take no memory in between.
type origin struct {
	tensor *facts // nil if the node is nothing of the kind
	ops    int
}

func originOf(n *facts) (o origin) {
	if !n.Op.IsElementwise() && !n.view || n.closes || n.stored || n.pinned || n.isFree() {
		return origin{}
	}
	for _, arg := range n.args {
		if arg.Len() < n.Len() || arg.isFree() {
			continue
		}
		from := arg.origin
		if from.tensor == nil {
			from = origin{tensor: arg}
		}
		if o.tensor != nil && o.tensor != from.tensor {
			return origin{}
		}
		o = origin{from.tensor, max(o.ops, from.ops)}
	}
	if !n.view {
		o.ops++
	}
	if o.tensor == nil || o.ops > mostRepeated || o.tensor.Len() > n.Len() {
		return origin{}
	}
	return o
}

// isRecomputed reports whether each of the several kernels that want n can compute it, and so load no more than n's bytes.
func isRecomputed(n *facts, requests []*request) bool {
	if from := n.origin.tensor; from == nil || n.statistic || n.Len() == 1 || from.Elem.Bytes() > n.Elem.Bytes() {
		return false
	}
	kernels := map[*Kernel]bool{}
	for _, r := range requests {
		kernels[r.kernel] = true
	}
	if isCostly(n.Op) && len(kernels) > mostRepeaters {
		return false
	}
	return !slices.ContainsFunc(requests, func(r *request) bool {
		own := slices.DeleteFunc(slices.Clone(requests), func(other *request) bool { return other.kernel != r.kernel })
		return obstacle(n, own) != ""
	})
}

// takeRows makes the variables with which r asks for n the rows of k, and the others its columns, if nothing has chosen them yet.
// A norm's kernel can then store its factor for the backward pass, before the sweep has come to the reduction behind that.
func (k *Kernel) takeRows(n *facts, r *request) bool {
	all, rows := current(k.Rows), VariablesOf(r.at...)
	if k.Anchor != nil || len(k.Columns) > 0 || len(rows) == 0 || len(without(rows, all)) > 0 || !covers(n, r, rows) {
		return false
	}
	terms := n
	for terms.Op != prim.Reduce {
		terms = terms.args[slices.IndexFunc(terms.args, func(arg *facts) bool { return arg.reduces })]
	}
	if terms.Len() != n.Len() || terms.Args[0].Len() != extent(all) {
		return false
	}
	k.Rows, k.Columns = rows, without(all, rows)
	return true
}
