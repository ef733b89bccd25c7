// Package fuse cuts a simplified function into kernels.
//
// One sweep goes from the results back to the arguments. A kernel starts at a node that must be in memory, with a loop
// variable for each axis, and asks the node's arguments for their elements at some index. A view passes the request on
// with another index. Any other node, once it has heard from all its users, is either computed where it is wanted, or
// starts a kernel of its own and is loaded:
//
//	y = exp(x) / sum(exp(x), axis 1)
//
// The kernel of y asks for exp(x) at (i, j) and the sum at (i, 0). The sum does not depend on j, and has as many terms as
// j has values, so it runs over j, and asks for exp(x) at (i, j) too. That is one request, and all is one kernel.
//
// A kernel has at most one set of columns for its reductions, or else one product or attention, of which the rest is the
// epilogue. No rule knows a layer by name.
package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// Options are what fusion needs to know of the device and the user's choices.
type Options struct {
	InPlace  bool // some results overwrite arguments
	GPU      bool
	Panels   bool      // products read constant right operands in panels, as on a CPU
	Products prim.Elem // the type of products' rounded operands, in which what comes of products is also stored; or Unknown
	Fast     bool      // products of float32 may be rough
	Prepare  bool      // ops on weights are left to be prepared once
	Pairs    bool      // a CPU multiplies int16 faster than narrow floats

	rounded map[grouping][]*prim.Node // see inIntegers
}

// Func returns the kernels of f, which has been simplified. Each result gets a buffer of its own.
func Func(fn *prim.Func, o Options) *Program {
	results := o.markWeights(fn.Results)
	for i, n := range results {
		if n.Op == prim.Param || n.Op == prim.Const || slices.Contains(results[:i], n) {
			results[i] = prim.Must(prim.Reshape, &prim.Attr{Type: n.Type}, n.Origin, n)
		}
	}
	f := &fuser{Options: o, calls: map[*facts][]*facts{}}
	order, all := survey(prim.Order(slices.Concat(fn.Params, results)...))
	for _, n := range results {
		all[n].stored = true
		all[n].uses++
	}
	for i, n := range order {
		f.learn(n, i)
	}
	for _, n := range slices.Backward(order) {
		f.visit(n)
	}
	slices.Reverse(f.Kernels)
	for _, k := range f.Kernels {
		k.finish()
	}
	for _, n := range fn.Params {
		f.Params = append(f.Params, f.bufferOf(all[n]))
	}
	for _, n := range results {
		f.Results = append(f.Results, f.bufferOf(all[n]))
	}
	return &f.Program
}

func survey(nodes []*prim.Node) (order []*facts, all map[*prim.Node]*facts) {
	all, room := make(map[*prim.Node]*facts, len(nodes)), make([]facts, len(nodes))
	for i, node := range nodes {
		n := &room[i]
		n.Node, n.args = node, make([]*facts, len(node.Args))
		for j, arg := range node.Args {
			n.args[j] = all[arg]
			n.args[j].uses++
			if node.Op == prim.Kernel && arg.Op != prim.Const || node.Op == prim.Dot && len(node.Args) > 2 && arg.Op != prim.Weights {
				n.args[j].stored = true
			}
		}
		all[node], order = n, append(order, n)
	}
	return order, all
}

type fuser struct {
	Options
	Program                     // with the kernels last first, during the sweep
	calls   map[*facts][]*facts // the results of each user's kernel that are used
}

// role says which part of a kernel wants a value.
type role uint8

const (
	inBody        role = iota
	inScores           // of attention
	inOperand          // of a product that reads each element about once
	inWideOperand      // of one that reads it for many tiles
)

// site is the part of a kernel that wants a value.
type site struct {
	kernel *Kernel
	role   role
	guards []index.Bound // outside which the value is not used
}

// request asks a node for its element at an index, which is to be put in expr.
type request struct {
	site
	at   []index.Form
	expr *Expr
}

func (s site) ask(n *facts, at []index.Form) *Expr {
	e := &Expr{}
	n.requests = append(n.requests, &request{s, at, e})
	if !n.isFree() {
		s.kernel.edges++
	}
	return e
}

// distinct answers the requests that repeat an earlier one, and returns the others.
func distinct(n *facts) (requests []*request) {
	latest := map[*Kernel][]*request{}
	for _, r := range n.requests {
		for i, f := range r.at {
			r.at[i] = f.Resolved()
		}
		peers := latest[r.kernel]
		if i := slices.IndexFunc(peers, r.equal); i >= 0 {
			*r.expr = Expr{Kind: same, Args: []*Expr{peers[i].expr}}
			if !n.isFree() {
				r.kernel.edges--
			}
			continue
		}
		requests, latest[r.kernel] = append(requests, r), append(peers, r)
	}
	n.requests = nil
	return requests
}

func (r *request) equal(other *request) bool {
	sameBound := func(a, b index.Bound) bool { return a.Size == b.Size && a.Resolved().Equal(b.Resolved()) }
	return r.role == other.role && slices.EqualFunc(r.at, other.at, index.Form.Equal) && slices.EqualFunc(r.guards, other.guards, sameBound)
}

func (f *fuser) bufferOf(n *facts) *Buffer {
	if n.buffer == nil {
		n.buffer = &Buffer{Node: n.Node, Elem: n.Elem, Strides: n.strides, Constant: n.weight || n.Op == prim.Const}
		if n.narrow {
			n.buffer.Elem = f.Products
		}
	}
	return n.buffer
}

func (f *fuser) access(n *facts, at []index.Form, guards []index.Bound) Access {
	return Access{f.bufferOf(n), index.Offset(at, n.strides), slices.Clone(guards)}
}

func (f *fuser) load(n *facts, requests []*request) {
	for _, r := range requests {
		*r.expr = Expr{Kind: Load, Elem: n.Elem, Access: f.access(n, r.at, r.guards)}
	}
}

// visit decides where n is computed, now that all its users have asked.
func (f *fuser) visit(n *facts) {
	requests := distinct(n)
	switch {
	case n.Op == prim.Kernel:
		f.call(n)
		return
	case n.Op == prim.Result:
		f.calls[n.args[0]] = append(f.calls[n.args[0]], n)
		fallthrough
	case n.weight, n.Op == prim.Param:
		f.load(n, requests)
		return
	case n.Len() == 0, len(requests) == 0 && !n.stored && !n.pinned:
		return
	}
	reason := obstacle(n, requests)
	if reason == "" {
		for _, r := range requests {
			f.compute(n, r)
		}
		return
	}
	if host := f.hostOf(n, requests); host != nil {
		host.kernel.Stores = append(host.kernel.Stores, &Store{Access: f.access(n, host.at, nil), Value: host.expr})
		f.compute(n, host)
		f.load(n, slices.DeleteFunc(requests, func(r *request) bool { return r == host }))
		return
	}
	f.load(n, requests)
	if k := f.siblingOf(n, requests); k != nil {
		f.store(n, k)
		return
	}
	f.start(n, reason)
}

// newKernel returns a kernel that runs over a shape.
func (f *fuser) newKernel(root *facts, shape []int, reason string) *Kernel {
	k := &Kernel{Root: root.Node, Reason: reason, onGPU: f.GPU, order: len(f.Kernels), shape: shape, at: make([]index.Form, len(shape))}
	f.Kernels = append(f.Kernels, k)
	for axis, size := range shape {
		if size > 1 {
			v := index.NewVariable(size)
			k.Rows, k.at[axis] = append(k.Rows, v), v.Form()
		}
	}
	return k
}

// start makes the kernel that puts n in memory.
func (f *fuser) start(n *facts, reason string) {
	const worthLaunches = 1 << 16
	if n.Op == prim.Concat && n.Len() >= worthLaunches {
		f.storeParts(n, reason)
		return
	}
	if n.Op == prim.Scatter {
		f.scatter(n, reason)
		reason = "a scatter starts from it"
	}
	f.store(n, f.newKernel(n, n.Shape, reason))
}

// store has a kernel that runs over n's shape put it in memory.
func (f *fuser) store(n *facts, k *Kernel) {
	store := &Store{Access: f.access(n, k.at, nil), Value: &Expr{}}
	k.Stores = append(k.Stores, store)
	k.edges++
	f.compute(n, &request{site{kernel: k}, slices.Clone(k.at), store.Value})
}

// storeParts has a kernel write each part of a concatenation in its place.
func (f *fuser) storeParts(n *facts, reason string) {
	axis, start := n.Attr.Axis, 0
	for _, part := range n.args {
		k := f.newKernel(n, part.Shape, reason)
		at := slices.Clone(k.at)
		at[axis] = at[axis].Plus(start)
		k.Nodes, k.Stores = []*prim.Node{n.Node}, []*Store{{Access: f.access(n, at, nil), Value: site{kernel: k}.ask(part, slices.Clone(k.at))}}
		start += part.Shape[axis]
	}
}

func (f *fuser) call(n *facts) {
	k := f.newKernel(n, nil, "it is a user's kernel")
	k.Call, k.sealed, k.Nodes = n.Node, true, []*prim.Node{n.Node}
	for i, t := range n.Attr.Launch.Results {
		if used := slices.IndexFunc(f.calls[n], func(result *facts) bool { return result.Attr.Size == i }); used >= 0 {
			k.Operand = append(k.Operand, f.bufferOf(f.calls[n][used]))
		} else {
			k.Operand = append(k.Operand, &Buffer{Node: prim.NewParam(t), Elem: t.Elem})
		}
	}
	for _, arg := range n.args {
		k.Operand = append(k.Operand, f.bufferOf(arg))
	}
}
