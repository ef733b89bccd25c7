package fuse

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// isInIntegers reports whether a CPU does a Dot with quantised weights in integers. A few rows always gain by that, since it
// spares converting the codes.
func (o Options) isInIntegers(dot *prim.Node) bool {
	const few = 8
	return dot.Args[1].Elem.IsNarrow() && (o.Pairs || dot.Shape[dot.Rank()-2] <= few)
}

// grouping is a left operand, the number of groups in each of its rows, and a factor for their totals.
type grouping struct {
	x              *prim.Node
	groups, factor int
}

// inIntegers returns such a Dot, whose arguments are the left operand's steps, the weights, and its totals and multiples.
// Products with the same left operand share those.
func (o Options) inIntegers(dot, x, weights *prim.Node) *prim.Node {
	from := grouping{x, weights.Args[2].Shape[weights.Args[2].Rank()-1], 1}
	if hasOffsets := len(weights.Args) > 3; !hasOffsets {
		from.factor = -1 << (weights.Attr.Size - 1)
	}
	if o.rounded[from] == nil {
		o.rounded[from] = from.inSteps()
	}
	n := new(*dot)
	n.Args = slices.Insert(slices.Clone(o.rounded[from]), 1, weights)
	return n
}

// inSteps rounds each group of terms to int16 multiples of a step. It returns the steps and the multiples' totals, [..., groups, 1],
// and the multiples, [..., groups, terms of a group]. One kernel makes all three.
func (g grouping) inSteps() []*prim.Node {
	const steps, finest = 1<<15 - 1, 0x1p-133 // of which every narrow float is a multiple
	x, last := g.x, g.x.Rank()-1
	if x.Op == prim.Operand {
		x = as(prim.Convert, x.Args[0], x.Elem)
	}
	x = unprepared(as(prim.Convert, x, prim.Float32), append(x.WithDim(last, g.groups).Shape, x.Shape[last]/g.groups))
	reduced := func(x *prim.Node, how prim.Op) *prim.Node {
		return prim.Must(prim.Reduce, &prim.Attr{Axes: []int{last + 1}, Combine: how}, x.Origin, x)
	}
	float := func(x float64) *prim.Node { return prim.NewConst(prim.ScalarOf(prim.Float32, prim.Float32.Bits(x))) }
	largest := reduced(prim.Must(prim.Abs, nil, x.Origin, x), prim.Max)
	step := apply(prim.Max, apply(prim.Div, largest, float(steps)), float(finest))
	step = prim.Must(prim.Select, nil, x.Origin, apply(prim.Equal, largest, float(0)), float(1), step) // subnormal steps are slow
	// An infinite term saturates, and its step makes the products infinite.
	multiples := apply(prim.Div, x, apply(prim.Min, step, float(math.MaxFloat32)))
	multiples = as(prim.Convert, prim.Must(prim.RoundEven, nil, x.Origin, multiples), prim.Int16)
	total := reduced(as(prim.Convert, multiples, prim.Float32), prim.Add)
	return []*prim.Node{step, apply(prim.Mul, total, float(float64(g.factor))), multiples}
}

// productInIntegers fills in the arguments of the Product for such a Dot. All but the weights are the starts of dense rows.
func (f *fuser) productInIntegers(n *facts, r *request, e *Expr) *Expr {
	m, weights := e.Matrix, n.args[1]
	m.K.Size = weights.Shape[weights.Rank()-2]
	rowOf := func(x *facts) *Expr {
		at := append(slices.Clone(r.at[:len(r.at)-2]), m.Row, index.Form{}, index.Form{})
		return site{kernel: r.kernel, role: inWideOperand}.ask(x, broadcast(at, x.Shape))
	}
	w := f.marked(weights, r.kernel, m, inBatch(r.at, weights, m.K.Form(), m.Column))
	e.Args = []*Expr{rowOf(n.args[0]), w, rowOf(n.args[2]), rowOf(n.args[3])}
	return e
}
