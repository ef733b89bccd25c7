// Package eval says what every plain op of a tensor graph means, one element at a time and with no regard for speed.
// It folds constants, runs graphs on device interp, and is the oracle for fused kernels.
//
// Narrow floats round after every op. Reductions, scans and products of floats are carried in float64, and round once.
package eval

import (
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// maxElements bounds one result, since the runtime does not survive an allocation that fails.
const maxElements = 1 << 28

// Caller runs a user's kernel.
type Caller func(kernel *prim.Node, args []*prim.Array) ([]*prim.Array, error)

// Func applies a static function.
func Func(ctx context.Context, f *prim.Func, args []*prim.Array, call Caller) (_ []*prim.Array, err error) {
	values, tuples := map[*prim.Node]*prim.Array{}, map[*prim.Node][]*prim.Array{}
	for i, param := range f.Params {
		values[param] = args[i]
	}
	nodes := f.Nodes()[len(f.Params):]
	lastUse := map[*prim.Node]*prim.Node{}
	for _, n := range nodes {
		for _, arg := range n.Args {
			lastUse[arg] = n
		}
	}
	for _, result := range f.Results {
		delete(lastUse, result)
	}
	for _, n := range nodes {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		switch {
		case n.Op == prim.Const:
			values[n], err = n.Attr.Data.Loaded()
		case n.Op == prim.Kernel:
			tuples[n], err = call(n, pick(values, n.Args))
		case n.Op == prim.Result:
			values[n] = tuples[n.Args[0]][n.Attr.Size]
		case n.Len() > maxElements:
			err = fmt.Errorf("%v is too large for the evaluator", n.Type)
		default:
			values[n] = compute(n, pick(values, n.Args))
		}
		if err != nil {
			return nil, n.Origin.Wrap(err)
		}
		for _, arg := range n.Args {
			if lastUse[arg] == n {
				delete(values, arg)
			}
		}
	}
	return pick(values, f.Results), nil
}

func pick(values map[*prim.Node]*prim.Array, nodes []*prim.Node) []*prim.Array {
	picked := make([]*prim.Array, len(nodes))
	for i, n := range nodes {
		picked[i] = values[n]
	}
	return picked
}

// Constant returns the value of a node that is Constant.
func Constant(n *prim.Node) (*prim.Array, error) {
	if n.Op == prim.Const {
		return n.Attr.Data.Loaded()
	}
	if work(n) > maxElements {
		return nil, n.Origin.Wrap(fmt.Errorf("%v is needed for compiling, and is too much work for that", n.Type))
	}
	results, err := Func(context.Background(), &prim.Func{Results: []*prim.Node{n}}, nil, nil)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// work returns about how many elements' time it takes to evaluate root.
func work(root *prim.Node) (sum float64) {
	const termsPerElement = 8
	for _, n := range prim.Order(root) {
		terms := 1
		switch n.Op {
		case prim.Dot:
			terms += n.Args[0].Shape[n.Args[0].Rank()-1] / termsPerElement
		case prim.Conv:
			terms += prim.Product(n.Args[1].Shape[1:]) / termsPerElement
		case prim.ArgSort:
			terms = bits.Len(uint(n.Len()))
		}
		sum += float64(n.Len()) * float64(terms)
	}
	return sum
}

// Fold returns a Const in place of a small op of small constants, such as arithmetic on shapes, and any other node as it is.
// Weights are left to the device.
func Fold(n *prim.Node) *prim.Node {
	const small = 16
	stays := func(arg *prim.Node) bool { return arg.Op != prim.Const || arg.Len() > small }
	if !n.Op.IsPlain() || n.Op == prim.Iota || slices.ContainsFunc(n.Args, stays) || n.Len() > small {
		return n
	}
	args := make([]*prim.Array, len(n.Args))
	for i, arg := range n.Args {
		args[i] = arg.Attr.Data
	}
	return prim.NewConst(compute(n, args))
}

// compute applies a plain op. The result may share an argument's memory.
func compute(n *prim.Node, args []*prim.Array) *prim.Array {
	if n.Op == prim.Reshape {
		return &prim.Array{Type: n.Type, Data: args[0].Data}
	}
	out := prim.NewArray(n.Type)
	switch {
	case n.Len() == 0:
	case n.Op.IsElementwise():
		elementwise(out, n, args)
	case n.Op.IsView():
		view(out, n, args[0])
	default:
		others[n.Op](out, n.Attr, args)
	}
	return out
}

var others = [prim.NumOps]func(out *prim.Array, a *prim.Attr, args []*prim.Array){
	prim.Iota: count, prim.Pad: pad, prim.Concat: concat, prim.Gather: gather, prim.Scatter: scatter,
	prim.Reduce: reduce, prim.Scan: scan, prim.ArgSort: argSort, prim.Dot: dot, prim.Conv: conv,
	prim.Dequantize: dequantize,
}

// walk calls visit for each element of a shape, in row-major order, with its number and its offset by each list of strides.
func walk(shape []int, strides [][]int, visit func(i int, offsets []int)) {
	index, offsets := make([]int, len(shape)), make([]int, len(strides))
	for i := range prim.Product(shape) {
		visit(i, offsets)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			step := 1
			if index[axis]+1 == shape[axis] {
				step = -index[axis]
			}
			index[axis] += step
			for k := range offsets {
				offsets[k] += step * strides[k][axis]
			}
			if step == 1 {
				break
			}
		}
	}
}

// spread returns the strides that broadcast a row-major shape to a rank.
func spread(shape []int, rank int) []int {
	strides := append(make([]int, rank-len(shape), rank), prim.Strides(shape)...)
	for axis, size := range shape {
		if size == 1 {
			strides[rank-len(shape)+axis] = 0
		}
	}
	return strides
}

func spreadAll(arrays []*prim.Array, rank int) [][]int {
	strides := make([][]int, len(arrays))
	for i, a := range arrays {
		strides[i] = spread(a.Shape, rank)
	}
	return strides
}
