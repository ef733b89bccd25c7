package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// valueAxis is one axis of a tile.
type valueAxis struct {
	v    *ir.Value
	axis int
}

// whole is tied to every axis that cannot be cut.
var whole valueAxis

// axesLike returns the axis of each tile that must be cut if the given one is, or else an op that does not allow that.
func axesLike(f *ir.Func, seed *ir.Value, axis int) (cut map[*ir.Value]int, obstacle *ir.Op) {
	type edge struct {
		to valueAxis
		op *ir.Op
	}
	edges := map[valueAxis][]edge{}
	for op := range f.All() {
		tieAxes(op, func(a, b valueAxis) {
			edges[a], edges[b] = append(edges[a], edge{b, op}), append(edges[b], edge{a, op})
		})
	}
	cut = map[*ir.Value]int{seed: axis}
	for queue := []valueAxis{{seed, axis}}; len(queue) > 0; queue = queue[1:] {
		for _, e := range edges[queue[0]] {
			switch old, seen := cut[e.to.v]; {
			case e.to == whole || seen && old != e.to.axis:
				return nil, e.op
			case !seen:
				cut[e.to.v], queue = e.to.axis, append(queue, e.to)
			}
		}
	}
	return cut, nil
}

// tieAxes calls tie for the axes that op lines up with one another.
func tieAxes(op *ir.Op, tie func(a, b valueAxis)) {
	alike := func(values ...*ir.Value) {
		values = slices.DeleteFunc(slices.Clone(values), func(v *ir.Value) bool { return !v.Type.IsTile() })
		for _, v := range values {
			for axis, size := range layout.ShapeOf(v) {
				if size > 1 && size == values[0].Type.Shape.Dim(axis) {
					tie(valueAxis{values[0], axis}, valueAxis{v, axis})
				}
			}
		}
	}
	all := slices.Concat(op.Args, op.Results)
	switch axes, transposes := layout.Transposition(op); {
	case transposes:
		for from, to := range axes {
			if to != layout.None {
				tie(valueAxis{op.Args[0], from}, valueAxis{op.Result(), to})
			}
		}
	case op.Code == ir.OpDot:
		a, b, c, rows := op.Args[0], op.Args[1], op.Result(), op.Result().Type.Shape.Rank()-2
		alike(c, op.Args[2])
		tie(valueAxis{a, rows}, valueAxis{c, rows})
		for axis := range rows + 2 {
			tie(valueAxis{b, axis}, whole)
			if axis != rows {
				tie(valueAxis{a, axis}, whole)
				tie(valueAxis{c, axis}, whole)
			}
		}
	case op.IsLoop(), op.Code == ir.OpIf:
		for first, other := range op.Flows() {
			alike(first, other)
		}
	case op.Code.IsElementwise(), op.Code.IsAccess(), op.Code == ir.OpBroadcast, op.Code == ir.OpReduce, op.Code == ir.OpIota:
		alike(all...)
	default:
		for _, v := range all {
			for axis := range layout.ShapeOf(v) {
				tie(valueAxis{v, axis}, whole)
			}
		}
	}
}
