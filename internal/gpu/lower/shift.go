package lower

import (
	"cmp"
	"maps"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/pipeline"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// shift lets the unaligned operands of dots run ahead. It works on a copy, since what uncovers their rectangles is of no
// use if there are none.
func (l *lowering) shift(f *ir.Func) {
	l.shiftNotes = nil
	if l.budget.Frugal || !plan.WantsShifts(f, l.config) || !l.budget.NoProducer && plan.AllByTMA(f, l.config) {
		return
	}
	trial := f.Clone()
	opt.CarryOffsets(trial, func(loop *ir.Op, _ *ir.Value) bool { return loop.ContainsCode(ir.OpDot) })
	opt.Clean(trial)
	opt.VersionBySign(trial)
	unaligned := plan.UnalignedLoads(trial, l.config)
	shifts := plan.Shifts(trial, l.config, unaligned, pipeline.SpellOut(trial, func(op *ir.Op) bool { return unaligned[op] != "" }))
	maps.DeleteFunc(shifts, func(_ *ir.Op, s *plan.Shift) bool { return !pipeline.CanShift(s) })
	if len(shifts) == 0 {
		return
	}
	l.shiftNotes = plan.ShiftNotes(trial, shifts)
	if l.config.Unraised == nil {
		l.config.Unraised = map[diag.Pos]plan.Reason{}
	}
	for load, s := range shifts {
		l.config.Unraised[load.Pos] = min(cmp.Or(l.config.Unraised[load.Pos], s.Why), s.Why)
	}
	pipeline.Shift(trial, shifts, l.config.Target.VectorBytes)
	opt.Clean(trial)
	opt.Hoist(trial)
	opt.Clean(trial)
	*f = *trial
}
