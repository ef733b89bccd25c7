package analysis

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// valueAxis is one axis of a tile.
type valueAxis struct {
	v    *ir.Value
	axis int
}

// uncut is tied to every axis that cannot be cut.
var uncut valueAxis

// AxesLike returns the axis of each tile that must be cut if the given one is, or else an op that does not allow that.
// Dots are cut between their rows, or if the seed is the columns of a dot, between their columns.
func AxesLike(f *ir.Func, seed *ir.Value, axis int) (cut map[*ir.Value]int, obstacle *ir.Op) {
	type edge struct {
		to valueAxis
		op *ir.Op
	}
	edges, byColumns := map[valueAxis][]edge{}, seed.Is(ir.OpDot) && axis == seed.Type.Shape.Rank()-1
	for op := range f.All() {
		tieAxes(op, byColumns, func(a, b valueAxis) {
			edges[a], edges[b] = append(edges[a], edge{b, op}), append(edges[b], edge{a, op})
		})
	}
	cut = map[*ir.Value]int{seed: axis}
	for queue := []valueAxis{{seed, axis}}; len(queue) > 0; queue = queue[1:] {
		for _, e := range edges[queue[0]] {
			switch old, seen := cut[e.to.v]; {
			case e.to == uncut || seen && old != e.to.axis:
				return nil, e.op
			case !seen:
				cut[e.to.v], queue = e.to.axis, append(queue, e.to)
			}
		}
	}
	return cut, nil
}

// tieAxes calls tie for the axes that op lines up with one another.
func tieAxes(op *ir.Op, byColumns bool, tie func(a, b valueAxis)) {
	alike := func(values ...*ir.Value) {
		values = slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return !v.Type.IsTile() })
		for _, v := range values {
			for axis, size := range v.Type.Shape.Dims() {
				if size > 1 && size == values[0].Type.Shape.Dim(axis) {
					tie(valueAxis{values[0], axis}, valueAxis{v, axis})
				}
			}
		}
	}
	keepWhole := func(except int, values ...*ir.Value) {
		for _, v := range values {
			for axis := range v.Type.Shape.Rank() {
				if axis != except {
					tie(valueAxis{v, axis}, uncut)
				}
			}
		}
	}
	all := slices.Concat(op.Args, op.Results)
	switch {
	case op.Code == ir.OpPermute:
		for axis, size := range op.Result().Type.Shape.Dims() {
			if size > 1 {
				tie(valueAxis{op.Args[0], op.Attr.(ir.Perm).At(axis)}, valueAxis{op.Result(), axis})
			}
		}
	case op.Code == ir.OpReshape:
		tieReshape(op.Args[0], op.Result(), tie)
	case op.Code == ir.OpDot:
		c := op.Result()
		parted, shared, axis := op.Args[0], op.Args[1], c.Type.Shape.Rank()-2
		if byColumns {
			parted, shared, axis = shared, parted, axis+1
		}
		alike(c, op.Args[2])
		tie(valueAxis{parted, axis}, valueAxis{c, axis})
		keepWhole(axis, parted, c)
		keepWhole(-1, shared)
	case op.IsLoop(), op.Code == ir.OpIf:
		for first, other := range op.Flows() {
			alike(first, other)
		}
	case op.Code.IsElementwise(), op.Code.IsAccess(), op.Code == ir.OpBroadcast, op.Code == ir.OpReduce, op.Code == ir.OpIota:
		alike(all...)
	default:
		keepWhole(-1, all...)
	}
}

// tieReshape ties the axes of two tiles with the same elements, if they differ only in axes of size 1.
func tieReshape(from, to *ir.Value, tie func(a, b valueAxis)) {
	long := func(v *ir.Value) (axes []valueAxis) {
		for axis, size := range v.Type.Shape.Dims() {
			if size > 1 {
				axes = append(axes, valueAxis{v, axis})
			}
		}
		return axes
	}
	x, y := long(from), long(to)
	if slices.EqualFunc(x, y, func(a, b valueAxis) bool { return from.Type.Shape.Dim(a.axis) == to.Type.Shape.Dim(b.axis) }) {
		for i := range x {
			tie(x[i], y[i])
		}
		return
	}
	for _, a := range slices.Concat(x, y) {
		tie(a, uncut)
	}
}
