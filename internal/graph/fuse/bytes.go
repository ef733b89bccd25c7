package fuse

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/index"
	"github.com/tilego/tilego/internal/graph/prim"
)

// mostRowsInBytes is how many rows a CPU multiplies by the codes one at a time, before it pays to unpack those for all of them.
const mostRowsInBytes = 8

// inBytes returns a Dot with quantised weights that a CPU does with its products of bytes. Each group of terms becomes whole
// multiples of a step, with 15 bits in two bytes. The Dot's arguments are the steps, the weights, the groups' totals and the bytes.
func inBytes(dot, x, weights *prim.Node) *prim.Node {
	const steps = 127 << 8
	if x.Op == prim.Operand {
		x = as(prim.Convert, x.Args[0], x.Elem)
	}
	last, groups := x.Rank()-1, weights.Args[2].Shape[weights.Args[2].Rank()-1]
	ofGroups := x.WithDim(last, groups).Shape
	grouped := reshaped(as(prim.Convert, x, prim.Float32), append(slices.Clone(ofGroups), x.Shape[last]/groups)...)
	reduced := func(x *prim.Node, how prim.Op) *prim.Node {
		return prim.Must(prim.Reduce, &prim.Attr{Axes: []int{x.Rank() - 1}, Combine: how}, dot.Origin, x)
	}

	twice := broadcastTo(grouped, append([]int{2}, grouped.Shape...)) // so that one kernel makes both bytes
	tiny := prim.NewConst(prim.ScalarOf(prim.Float32, prim.Float32.Bits(0x1p-100)))
	step := apply(prim.Div, apply(prim.Max, reduced(prim.Must(prim.Abs, nil, dot.Origin, twice), prim.Max), tiny), number(prim.Float32, steps))
	whole := as(prim.Convert, prim.Must(prim.RoundEven, nil, dot.Origin, apply(prim.Div, twice, step)), prim.Int32)
	high := apply(prim.Shr, apply(prim.Add, whole, number(prim.Int32, 128)), number(prim.Int32, 8))
	isHigh := apply(prim.Equal, counting(prim.Int32, append([]int{2}, slices.Repeat([]int{1}, grouped.Rank())...)...), number(prim.Int32, 0))
	digits := reshaped(prim.Must(prim.Select, nil, dot.Origin, isHigh, high, whole), append([]int{2}, x.Shape...)...)

	n := new(*dot)
	n.Args = []*prim.Node{
		reshaped(prim.Must(prim.Slice, &prim.Attr{Size: 1, Step: 1}, dot.Origin, step), ofGroups...), weights,
		reshaped(reduced(grouped, prim.Add), ofGroups...), as(prim.Convert, digits, prim.Int8),
	}
	return n
}

// productInBytes fills in the arguments of the Product for such a Dot, as packed.SumBytes takes them.
func (f *fuser) productInBytes(n *facts, r *request, e *Expr) *Expr {
	m, steps, weights := e.Matrix, n.args[0], n.args[1]
	m.K.Size = weights.Shape[weights.Rank()-2]
	w := f.marked(weights, r.kernel, m, inBatch(r.at, weights, m.K.Form(), m.Column))
	p, codes := w.Packing, w.Args[0]
	p.Byte, p.BytesInStrip = &index.Atom{Size: 4, Rigid: true}, &index.Atom{Size: 4 * p.InStrip.Size, Rigid: true}
	codes.Elem, codes.Buffer.Elem = prim.Uint8, prim.Uint8
	codes.Address = p.BytesInStrip.Form().Add(4, codes.Address.Add(-1, p.InStrip.Form()))

	stored := site{kernel: r.kernel, role: inWideOperand}
	ofGroup := func(x *facts) *Expr { return stored.ask(x, inBatch(r.at, x, m.Row, p.Groups.Form())) }
	e.Args = []*Expr{ofGroup(steps), w, ofGroup(n.args[2])}
	for digit := range 2 {
		for first := 0; first < 32/p.Bits; first += 4 {
			at := inBatch(r.at, steps, m.Row, index.Form{})
			at[len(at)-1] = p.Byte.Form().Plus(first).Add(32/p.Bits, p.Words.Form())
			e.Args = append(e.Args, stored.ask(n.args[3], append([]index.Form{{Const: digit}}, at...)))
		}
	}
	return e
}
