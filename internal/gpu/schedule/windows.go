package schedule

import (
	"cmp"

	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// WantsWindows reports whether a producer could serve f, and only windows would let it do some loop's loads.
func WantsWindows(f *ir.Func, c plan.Config, b Budget) bool {
	if !c.Target.BulkCopy || c.Cores > 1 {
		return false
	}
	feeds := plan.Feeders(f)
	if len(feeds) == 0 || specializationRefusal(f, c, b) != "" {
		return false
	}
	for loop := range f.All() {
		if loop.IsInnermostLoop() && loop.Contains(func(op *ir.Op) bool { return feeds[op] != nil && plan.NeedsWindow(f, op) }) {
			return true
		}
	}
	return false
}

// fewIterations do not repay the start of a producer, nor the maps that each launch must encode.
const fewIterations = 4

// WindowsRefusal says why a kernel that has been given windows is better off without.
func WindowsRefusal(f *ir.Func, c plan.Config, b Budget) plan.Reason {
	k, feeds := analyze(f, c), plan.Feeders(f)
	if refused := cmp.Or(specializationRefusal(f, c, b), loopsRefusal(k, feeds, producerRefusals(k, feeds, reachOf(k)))); refused != "" {
		return refused
	}
	if 1<<c.Machine.Warps < target.GroupWarps {
		return plan.Because("a producer beside fewer than %d warps would leave room for fewer programs on a core", target.GroupWarps)
	}
	for loop := range f.All() {
		if loop.Code != ir.OpFor || !loop.Contains(func(op *ir.Op) bool { return feeds[op] != nil }) {
			continue
		}
		if span := k.Facts.Range(loop.To()).Plus(k.Facts.Range(loop.From()).Negated()); span.Max/fewIterations > k.Facts.Range(loop.Step()).Min {
			return ""
		}
	}
	return "its loop has too few iterations to repay a producer warp"
}
