package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Feeders returns the loads whose tiles reach a dot's operands, perhaps moved or changed element by element, each with
// the first such dot. They are the loads that are worth running ahead.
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
	}
	return dots
}
