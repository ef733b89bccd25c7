package schedule

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/occupancy"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// heldRegisters is the most that a thread spends on the next iteration's loads, on a target with rings. The rest are
// better left to the dots, or to more programs.
const heldRegisters = 16

// schedulePrefetches plans each loop of a kernel with no producer, so that all threads start its loads early.
func schedulePrefetches(k *kernel, s *Schedule, feeds map[*ir.Op]*ir.Op, strategy *Strategy) {
	for loop := range k.Func.All() {
		if !loop.IsLoop() {
			continue
		}
		p := prefetchPlanner{k, s, loop, feeds, strategy.budget}
		loads := candidates(k.Target, loop, feeds)
		for _, load := range loads {
			if feeds[load] == nil {
				s.Loads[load] = &Load{Decision: plan.Decision{Way: plan.Registers}}
			} else if k.Target.BulkCopy {
				s.Loads[load].Try(plan.TMA, strategy.noTMA[load])
			}
		}
		p.schedule(loads)
	}
}

// LoadsAhead reports whether a loop has loads that are worth starting early, though they may feed no dot.
func LoadsAhead(t *target.Target, loop *ir.Op) bool {
	return t.AsyncCopy && loop.IsInnermostLoop() && loop.Contains((*ir.Op).IsLoad)
}

// AnyLoadsAhead reports whether [LoadsAhead] holds for some loop of f.
func AnyLoadsAhead(f *ir.Func, t *target.Target) bool {
	for op := range f.All() {
		if LoadsAhead(t, op) {
			return true
		}
	}
	return false
}

type prefetchPlanner struct {
	k      *kernel
	s      *Schedule
	loop   *ir.Op
	feeds  map[*ir.Op]*ir.Op
	budget Budget
}

// candidates returns the loads of a loop's body that feed dots, and then the others that are worth a try.
func candidates(t *target.Target, loop *ir.Op, feeds map[*ir.Op]*ir.Op) []*ir.Op {
	var feeders, others []*ir.Op
	all := LoadsAhead(t, loop)
	eachOwnOp(&ir.Op{Blocks: []*ir.Block{BodyOf(loop)}}, func(op, _ *ir.Op) {
		switch {
		case !op.IsLoad() || t.BlockAccess && op.IsViewAccess():
		case feeds[op] != nil:
			feeders = append(feeders, op)
		case all:
			others = append(others, op)
		}
	})
	return append(feeders, others...)
}

// try is [plan.Decision.Try] for loads that go the same way.
func (p prefetchPlanner) try(loads []*ir.Op, way plan.Way, against plan.Reason) bool {
	for _, load := range loads {
		p.s.Loads[load].Try(way, against)
	}
	return against == ""
}

// loopRefusal says why no load of the loop can run ahead.
func (p prefetchPlanner) loopRefusal() plan.Reason {
	switch {
	case p.k.Stages == 1 && !p.k.StagesHinted:
		return oneStage
	case p.budget.Frugal:
		return noRoom
	case mostIterations(p.k, p.loop) < 2:
		return "its loop has only one iteration"
	case p.k.Stages == 0 && stridesOverGrid(p.loop):
		return "its loop strides over the grid, and may have only one iteration; set Stages if it has more"
	}
	return ""
}

// stridesOverGrid reports whether the programs share out the iterations of a loop with no dot.
func stridesOverGrid(loop *ir.Op) bool {
	if loop.Code != ir.OpFor || loop.ContainsCode(ir.OpDot) {
		return false
	}
	step := loop.Step()
	if step.Is(ir.OpSExt) {
		step = step.Def.Args[0]
	}
	return step.Is(ir.OpNumPrograms)
}

func (p prefetchPlanner) schedule(loads []*ir.Op) {
	way, indices := plan.CopyWay(p.k.Target), map[*ir.Op]bool{}
	loads = slices.DeleteFunc(loads, func(load *ir.Op) bool {
		a := AheadOf(p.loop, load)
		if refused := cmp.Or(p.loopRefusal(), aheadRefusal(p.k, p.loop, a), costRefusal(p.k, p.loop, a)); refused != "" {
			return !p.s.Loads[load].Try(cmp.Or(way, plan.RegistersAhead), refused)
		}
		a.each(p.loop, func(op *ir.Op) { indices[op] = indices[op] || op != load || a.Values[load.Result()] })
		return false
	})
	if len(loads) == 0 {
		return
	}
	if refused := p.unrollRefusal(loads, indices); refused != "" {
		p.try(loads, way, refused)
		return
	}
	planned := &Loop{}
	if way != "" {
		p.throughRing(planned, loads, indices)
	}
	p.throughRegisters(planned, slices.DeleteFunc(loads, func(load *ir.Op) bool { return slices.Contains(planned.Copied, load) }))
	if len(planned.Copied)+len(planned.Held) > 0 {
		p.s.Loops[p.loop] = planned
	}
}

// unrollRefusal leaves alone a loop that only accumulates and has no branch, which the assembler unrolls to do several
// iterations' loads at once. Only a ring beats that, and only if it takes all the loads of a long or heavy loop, or if
// the kernel's registers leave a core few warps to fill the waits.
func (p prefetchPlanner) unrollRefusal(loads []*ir.Op, indices map[*ir.Op]bool) plan.Reason {
	const unrolledIterations, lightBytes = 64, 64 // for a thread in an iteration
	if !p.k.Target.AsyncCopy || !occupancy.OnlyAccumulates(p.loop) || p.loop.ContainsCode(ir.OpIf) {
		return ""
	}
	uncopied := slices.ContainsFunc(loads, func(load *ir.Op) bool { return indices[load] || plan.CopyRefusal(p.k.Kernel, load) != "" })
	light := mostIterations(p.k, p.loop) <= unrolledIterations && ringOf(p.k, loads).SlotBytes <= lightBytes*p.k.Threads()
	if uncopied || light && p.k.registers() <= p.k.Target.MaxRegisters/2 {
		return "the assembler does the loads of several iterations at once"
	}
	return ""
}

// costRefusal keeps the early part from repeating work that is dearer than the wait.
func costRefusal(k *kernel, loop *ir.Op, a *Ahead) (refused plan.Reason) {
	a.each(loop, func(op *ir.Op) {
		large := op.IsLoad() && (op != a.Loads[0] || a.Values[op.Result()]) && op.Result().Type.Shape.Size() > plan.FewElements*k.Threads()
		if large || (op.Code == ir.OpReduce || op.Code == ir.OpScan) && op.Args[0].Type.Elem.IsFloat() {
			refused = plan.Because("the %v at %s would be done twice", op.Code, plan.Line(op))
		}
	})
	return refused
}

// throughRing takes the loads that can be copied, and for which there is room. One that gives another its addresses is
// left to registers, where it runs an iteration further ahead.
func (p prefetchPlanner) throughRing(planned *Loop, loads []*ir.Op, indices map[*ir.Op]bool) {
	k, way, depth := p.k, plan.CopyWay(p.k.Target), depthPlannerOf(p.k, p.loop, p.budget)
	refusal := func(load *ir.Op) plan.Reason {
		if indices[load] {
			return "the addresses of a load depend on it"
		}
		return cmp.Or(plan.CopyRefusal(k.Kernel, load), repeatRefusal(k, load))
	}
	var taken []*ir.Op
	for _, load := range loads {
		refused := refusal(load)
		if refused != "" && way == plan.LinearCopy { // a wait for the copies would wait for this load too
			p.try(loads, way, plan.Because("for the load at %s, %s", plan.Line(load), refused))
			return
		}
		if refused == "" && p.feeds[load] == nil && len(taken) > 0 && p.feeds[taken[0]] != nil {
			refused = depth.guestRefusal(taken, load)
		}
		if refused == "" {
			taken = append(taken, load)
		} else {
			p.s.Loads[load].Try(way, refused)
		}
	}
	if len(taken) == 0 {
		return
	}
	slots, why := depth.slots(taken)
	if slots < 2 {
		p.try(taken, way, why)
		return
	}
	ring := ringOf(k, taken)
	ring.Slots = slots
	for i, load := range taken {
		p.s.Loads[load].Way, p.s.Loads[load].Ring, p.s.Loads[load].Tile = way, ring, i
	}
	planned.Copied, planned.Ring, planned.Shallow = taken, ring, why
	planned.AllAtOnce, planned.RefillBefore = depth.iterations <= ring.Slots && way == plan.AsyncCopy, refillPoint(BodyOf(p.loop))
	if p.loop.Code == ir.OpFor && !p.loop.ContainsCode(ir.OpExit) {
		planned.Chained, planned.Unchained = chain(k, p.s, p.loop)
	}
	if share := depth.share(taken, ring.Slots); share > 0 && ring.Bytes() >= p.s.RingBytes {
		p.s.Share = share
	}
	p.s.Rings, p.s.RingBytes = append(p.s.Rings, ring), max(p.s.RingBytes, ring.Bytes())
}

// refillPoint returns the wait for a body's first dot, if that can start at once and so hide the starting of the copies.
// If several dots start together it is the wait for the last, which the copies' branch then keeps the assembler from
// moving up past the arithmetic on the first.
func refillPoint(body *ir.Block) *ir.Op {
	wait := slices.IndexFunc(body.Ops, func(op *ir.Op) bool { return async.Is(op, async.DotWait) })
	if wait < 0 {
		return nil
	}
	for _, op := range body.Ops[:slices.Index(body.Ops, body.Ops[wait].Args[0].Def)] {
		if op.IsLoop() || op.Effects()&ir.Writes != 0 || op.Code.IsElementwise() && op.Result().Type.IsTile() && op.Result().Type.Elem.IsFloat() {
			return nil
		}
	}
	for place := wait; place < len(body.Ops) && body.Ops[place].Code != ir.OpDot; place++ {
		if async.Is(body.Ops[place], async.DotWait) {
			wait = place
		}
	}
	return body.Ops[wait]
}

// repeatRefusal keeps out of a ring a load that reads each element several times, such as that of packed weights.
func repeatRefusal(k *kernel, load *ir.Op) plan.Reason {
	if load.Code == ir.OpLoad && layout.Bytes(load.Result()) > layout.PanelAlignment && slices.Max(k.Facts.Of(load.Args[0]).Constancy) > 1 {
		return "its addresses repeat, and shared memory would hold each repeat"
	}
	return ""
}

// throughRegisters takes the loads for which the threads have registers to spare.
func (p prefetchPlanner) throughRegisters(planned *Loop, loads []*ir.Op) {
	k := p.k
	if !k.Target.AsyncCopy {
		if len(loads) > 0 && p.try(loads, plan.RegistersAhead, p.registersRefusal(ringOf(k, loads).SlotBytes)) {
			planned.Held = loads
		}
		return
	}
	spare := min(heldRegisters, k.Target.RegisterLimit(1<<k.Machine.Warps)-k.registers())
	for _, load := range loads {
		registers := max(load.Result().Type.Shape.Size()*max(layout.ElementBytes(load.Result().Type), 4)/4/k.Threads(), 1)
		if registers <= spare && !plan.MayRealign(load) {
			p.s.Loads[load].Way, planned.Held, spare = plan.RegistersAhead, append(planned.Held, load), spare-registers
		}
	}
}

// registersRefusal says why the threads cannot hold the given bytes of the next iteration's tiles.
func (p prefetchPlanner) registersRefusal(bytes int) plan.Reason {
	most, threads := p.k.Target.MaxRegisters, p.k.Threads()
	spare := occupancy.TileRegisters(p.k.Target) - most/6
	for _, op := range BodyOf(p.loop).Ops {
		if op.Code == ir.OpDot {
			spare -= layout.Bytes(op.Result()) / 4 / threads
		}
	}
	spare = min(spare, most/4)
	if bytes/4 > threads*spare {
		return plan.Because("the next iteration's tiles would take %d registers of each thread, and %d are spare", bytes/4/threads, max(spare, 0))
	}
	return ""
}
