package schedule

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// reach is what a producer can work out by itself. It is one thread that runs ahead of the others, so it has no tiles,
// and can read only memory that never changes.
type reach struct {
	k       *kernel
	unknown map[*ir.Value]bool
	lost    map[*ir.Op]bool // the loads of which it cannot tell whether, or how often, they run
}

func reachOf(k *kernel) *reach {
	r := &reach{k, map[*ir.Value]bool{}, map[*ir.Op]bool{}}
	for before := -1; before != len(r.unknown); { // until nothing new comes round a loop
		before = len(r.unknown)
		r.block(k.Func.Body, false)
	}
	return r
}

func (r *reach) lacks(values ...*ir.Value) bool {
	return slices.ContainsFunc(values, func(v *ir.Value) bool { return v.Type.IsTile() || r.unknown[v] })
}

func (r *reach) mark(unknown bool, values ...*ir.Value) {
	for _, v := range values {
		if unknown {
			r.unknown[v] = true
		}
	}
}

// block takes and returns whether the producer has lost track of the way that the program takes.
func (r *reach) block(block *ir.Block, lost bool) bool {
	for _, op := range block.Ops {
		switch op.Code {
		case ir.OpFor:
			uncounted := r.lacks(op.Bounds()...)
			r.mark(uncounted, op.Counter())
			for i, carried := range op.Carried() {
				r.mark(uncounted || r.lacks(op.Init()[i], op.Next()[i]), carried, op.Results[i])
			}
			r.block(op.Body(), lost || uncounted)
		case ir.OpIf:
			undecided, lostInside := r.lacks(op.Args[0]), false
			for _, arm := range op.Blocks {
				lostInside = r.block(arm, lost || undecided) || lostInside
				for i, v := range op.Results {
					r.mark(undecided || r.lacks(arm.Yields[i]), v)
				}
			}
			lost = lost || lostInside && op.ContainsCode(ir.OpExit)
		default:
			r.op(op, lost)
		}
	}
	return lost
}

func (r *reach) op(op *ir.Op, lost bool) {
	hasTiles := func(op *ir.Op) bool {
		return slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type.IsTile() })
	}
	repeatable := op.Effects() == 0 || op.IsLoad() && r.k.Memory.ReadOnly(op)
	r.mark(!repeatable || hasTiles(op) || op.Contains(hasTiles) || r.lacks(op.Inputs()...), op.Results...)
	if lost && op.IsLoad() {
		r.lost[op] = true
	}
}

// producerRefusals says, for each load that feeds a dot, why a producer could not do it by TMA.
func producerRefusals(k *kernel, feeds map[*ir.Op]*ir.Op, r *reach) map[*ir.Op]plan.Reason {
	refused, rare := map[*ir.Op]plan.Reason{}, plan.RareOps(k.Func)
	var visit func(block *ir.Block, counted bool)
	visit = func(block *ir.Block, counted bool) {
		for _, op := range block.Ops {
			for _, inner := range op.Blocks {
				visit(inner, counted && op.Code != ir.OpWhile)
			}
			if feeds[op] != nil && rare[op] {
				refused[op] = plan.RarelyRuns
			} else if feeds[op] != nil {
				refused[op] = cmp.Or(plan.TMARefusal(k.Kernel, op), plan.PaddingRefusal(op), r.refusal(op, block, counted))
			}
		}
	}
	visit(k.Func.Body, true)
	return refused
}

const uncountedLoop plan.Reason = "its loop ends on a condition, and not on a count"

func (r *reach) refusal(load *ir.Op, block *ir.Block, counted bool) plan.Reason {
	switch {
	case !counted:
		return uncountedLoop
	case !r.k.Memory.ReadOnly(load):
		return "the kernel may write what it reads"
	case slices.ContainsFunc(block.Yields, func(v *ir.Value) bool { return readsFrom(v, load) }):
		return "its tile is kept beyond the iteration or the branch that loads it"
	case r.lacks(load.Args...):
		return "its place depends on a tile, or on memory that the kernel writes"
	case r.lost[load]:
		return "whether it runs depends on a tile, or on memory that the kernel writes"
	}
	return ""
}

// readsFrom reports whether v is a load's tile, or only moves its elements, and so is read from the ring where it is used.
func readsFrom(v *ir.Value, load *ir.Op) bool {
	return v.Def == load || v.Def != nil && v.Type.IsTile() && layout.SourceBits(v.Def) != nil &&
		slices.ContainsFunc(v.Def.Args, func(arg *ir.Value) bool { return readsFrom(arg, load) })
}
