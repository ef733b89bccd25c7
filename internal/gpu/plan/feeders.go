package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Feeders returns the loads whose tiles reach a dot's operands, perhaps moved or changed element by element, each with
// the first such dot. They are the loads that are worth running ahead. So are the scales of quantised weights, also where
// they multiply the dot's result.
func Feeders(f *ir.Func) map[*ir.Op]*ir.Op {
	dots, seen := map[*ir.Op]*ir.Op{}, map[*ir.Value]bool{}
	var trace func(v *ir.Value, dot *ir.Op)
	trace = func(v *ir.Value, dot *ir.Op) {
		if seen[v] || v.Def == nil || !v.Type.IsTile() {
			return
		}
		seen[v] = true
		switch {
		case v.Def.IsLoad():
			long := slices.DeleteFunc(layout.ShapeOf(v), func(n int) bool { return n == 1 })
			if len(long) >= 2 && v.Type.Elem != ir.I1 {
				dots[v.Def] = dot
			}
		case v.Def.Code.IsElementwise() || layout.SourceBits(v.Def) != nil || async.Is(v.Def, async.Shift):
			for _, arg := range v.Def.Args {
				trace(arg, dot)
			}
		}
	}
	for op := range f.All() {
		if op.Code == ir.OpDot {
			trace(op.Args[0], op)
			trace(op.Args[1], op)
		}
		if op.Code == ir.OpMul || op.Code == ir.OpFMA {
			for side, v := range op.Args[:2] {
				if scales := op.Args[1-side]; v.Is(ir.OpDot) && isUnpacking(v.Def, dots) {
					trace(scales, v.Def)
				}
			}
		}
	}
	if len(dots) == 0 {
		addUnpackingLoops(f, dots)
	}
	return dots
}

// addUnpackingLoops finds the loops that stream integers, as do products of packed weights and a vector with no dot.
// All that such a loop streams feeds the loop itself.
func addUnpackingLoops(f *ir.Func, feeds map[*ir.Op]*ir.Op) {
	streams := func(op *ir.Op) bool { return op.Code == ir.OpViewLoad && op.Has(ir.Streaming) }
	streamsIntegers := func(op *ir.Op) bool {
		return streams(op) && op.Result().Type.Elem.IsInt() && op.Result().Type.Shape.Rank() >= 3
	}
	for loop := range f.All() {
		if loop.Code != ir.OpFor || !loop.IsInnermostLoop() || !loop.Contains(streamsIntegers) {
			continue
		}
		for op := range loop.Body().All() {
			if streams(op) {
				feeds[op] = loop
			}
		}
	}
}

// isUnpacking reports whether a dot of floats is fed by a load of integers, as by quantised weights.
func isUnpacking(dot *ir.Op, feeds map[*ir.Op]*ir.Op) bool {
	for load, fed := range feeds {
		if fed == dot && !load.Result().Type.Elem.IsFloat() && dot.Result().Type.Elem.IsFloat() {
			return true
		}
	}
	return false
}
