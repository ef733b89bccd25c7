package schedule

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// HeldByConsumers plans the small loads that a producer's consumers do an iteration ahead, in registers. Gates and scales
// feed no dot, so the producer leaves them, and each iteration would wait for memory in spite of the rings.
func HeldByConsumers(f *ir.Func, c plan.Config) *Schedule {
	s, feeds, rare := &Schedule{Loops: map[*ir.Op]*Loop{}}, plan.Feeders(f), plan.RareOps(f)
	// Most kernels have no such load, and are spared the analyses.
	analyzed := sync.OnceValue(func() *kernel { return analyze(f, c) })
	layouts := sync.OnceValue(func() func(*ir.Value) layout.Layout { return plan.Layouts(analyzed().Kernel) })
	for loop := range f.All() {
		if !LoadsAhead(c.Target, loop) || rare[loop] {
			continue
		}
		loads := slices.DeleteFunc(candidates(c.Target, loop, feeds), func(load *ir.Op) bool {
			t := load.Result().Type
			return feeds[load] != nil || !t.IsTile() && !t.Elem.IsFloat() // the producer may need an integer for its addresses
		})
		if len(loads) == 0 || mostIterations(analyzed(), loop) < 2 {
			continue
		}
		k, planned := analyzed(), &Loop{}
		spare := min(heldRegisters, c.Target.RegisterLimit(1<<c.Machine.Warps+target.GroupWarps)-k.registers())
		for _, load := range loads {
			v, a := load.Result(), AheadOf(loop, load)
			registers := layouts()(v).Len() * max(layout.ElementBytes(v.Type)/4, 1)
			if registers <= spare && cmp.Or(aheadRefusal(k, loop, a), costRefusal(k, loop, a)) == "" {
				planned.Held, spare = append(planned.Held, load), spare-registers
				s.Loops[loop] = planned
			}
		}
	}
	return s
}

// crowdingRefusal keeps a producer from a loop whose threads would have to wait for tiles that feed no dot, having no
// registers to load them early. Without a producer those tiles join the ring.
func crowdingRefusal(k *kernel, loop *ir.Op, feeds map[*ir.Op]*ir.Op) plan.Reason {
	if !loop.Contains(func(op *ir.Op) bool { return feeds[op] != nil }) {
		return ""
	}
	for _, load := range candidates(k.Target, loop, feeds) {
		if feeds[load] != nil || !load.Result().Type.IsTile() || k.registers() <= k.Target.MaxRegisters {
			continue
		}
		if cmp.Or(plan.CopyRefusal(k.Kernel, load), aheadRefusal(k, loop, AheadOf(loop, load))) == "" {
			return plan.Because("beside a producer warp the load at %s could not run ahead, for want of registers", plan.Line(load))
		}
	}
	return ""
}
