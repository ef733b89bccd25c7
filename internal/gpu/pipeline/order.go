package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/ir"
)

// StartDotsEarly moves each asynchronous dot of a loop, with what it needs, up to the dot before it, unless it depends on
// that one. It then runs during the arithmetic that it has passed:
//
//	s = q·k; p = f(s); t = do·v; use p, t   =>   s = q·k; t = do·v; p = f(s); use p, t
func StartDotsEarly(f *ir.Func, c plan.Config) {
	for loop := range f.All() {
		if !loop.IsInnermostLoop() || !schedule.HoldsAllDots(c, loop) {
			continue
		}
		ops, previous := schedule.BodyOf(loop).Ops, -1
		for place := range ops {
			if !plan.IsAsyncDot(c, ops[place]) {
				continue
			}
			if previous >= 0 {
				place -= moveUp(ops[previous], ops[previous+1:place+1])
			}
			previous = place
		}
	}
}

// moveUp puts the last of some ops, and those that it needs, before the others, unless they need the dot that comes before
// them all, or the others have no slow function of its result to hide. It returns how many ops it has passed.
func moveUp(before *ir.Op, ops []*ir.Op) int {
	needed := map[*ir.Op]bool{ops[len(ops)-1]: true}
	for _, op := range slices.Backward(ops) {
		if op.Effects()&ir.Writes != 0 {
			return 0
		}
		if needed[op] {
			for _, v := range op.Inputs() {
				needed[v.Def] = true
			}
		}
	}
	passed := slices.DeleteFunc(slices.Clone(ops), func(op *ir.Op) bool { return needed[op] })
	if needed[before] || !slices.ContainsFunc(passed, func(op *ir.Op) bool { return op.Code == ir.OpMath && op.Result().Type == before.Result().Type }) {
		return 0
	}
	moved := slices.DeleteFunc(slices.Clone(ops), func(op *ir.Op) bool { return !needed[op] })
	copy(ops, slices.Concat(moved, passed))
	return len(passed)
}
