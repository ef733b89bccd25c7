package lower

import (
	"cmp"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/pipeline"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// raise gives windows to a copy of f, and keeps that if it then gets a producer which repays them. Without one, pointers
// are as fast as views.
func (l *lowering) raise(f *ir.Func) {
	l.config.Unraised = nil
	if !schedule.WantsWindows(f, l.config, l.budget) {
		return
	}
	trial := f.Clone()
	opt.CarryOffsets(trial, func(loop *ir.Op, _ *ir.Value) bool { return loop.ContainsCode(ir.OpDot) })
	opt.Clean(trial)
	opt.VersionBySign(trial)
	windows, refused := plan.Windows(trial, l.config, pipeline.SpellOut(trial, func(op *ir.Op) bool { return plan.NeedsWindow(trial, op) }))
	reasons := map[diag.Pos]plan.Reason{}
	if len(windows) > 0 {
		pipeline.Raise(trial, windows)
		opt.Clean(trial)
		opt.Hoist(trial)
		opt.Clean(trial)
		if whole := schedule.WindowsRefusal(trial, l.config, l.budget); whole == "" {
			*f = *trial
		} else {
			for op := range windows {
				if op.IsLoad() {
					reasons[op.Pos] = whole
				}
			}
		}
	}
	for op, why := range refused {
		reasons[op.Pos] = min(cmp.Or(reasons[op.Pos], why), why)
	}
	l.config.Unraised = reasons
}
