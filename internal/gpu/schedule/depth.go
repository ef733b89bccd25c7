package schedule

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/occupancy"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

const (
	dotStages    = 3 // hide the latency of memory behind a dot's iterations
	plainStages  = 4 // in a loop with no dot
	tinyStages   = 8 // likewise, if a slot takes at most tinyBytes
	tinyBytes    = 1 << 10
	enoughBytes  = 56 << 10 // in flight keep a core's share of the memory busy
	enoughWarps  = 8        // on a core fill each other's waits in a long loop
	shortLoop    = 4        // iterations: the start and the end of a program, which only other programs hide, count as much
	mostWarps    = 64       // on a core
	mostPrograms = 32       // likewise
	systemBytes  = 1 << 10  // of shared memory that the driver adds to each program
)

const fewerPrograms plan.Reason = "more shared memory would leave room for fewer programs on a core"

// depthPlanner chooses how many slots a ring that all threads fill has. Each slot hides more latency, and takes shared
// memory from the other programs of the core, which hide latency too.
type depthPlanner struct {
	k          *kernel
	loop       *ir.Op
	budget     Budget
	iterations int
	most       int // programs on a core, by their threads and registers
}

func depthPlannerOf(k *kernel, loop *ir.Op, b Budget) depthPlanner {
	registers := min(k.registers(), k.Target.MaxRegisters)
	if !loop.ContainsCode(ir.OpDot) { // the assembler works through such tiles a part at a time
		registers = (registers + occupancy.OwnRegisters/2) / 2
	}
	most := min(k.Target.RegistersPerCore/(registers*k.Threads()), mostWarps>>k.Machine.Warps, mostPrograms)
	return depthPlanner{k, loop, b, mostIterations(k, loop), max(most, 1)}
}

// mostIterations bounds a loop's iterations.
func mostIterations(k *kernel, loop *ir.Op) int {
	if loop.Code != ir.OpFor {
		return math.MaxInt32
	}
	span := float64(k.Facts.Range(loop.To()).Max) - float64(k.Facts.Range(loop.From()).Min)
	return int(min(math.Ceil(max(span, 0)/float64(max(k.Facts.Range(loop.Step()).Min, 1))), math.MaxInt32))
}

// programs estimates how many fit on a core, given a ring for some loads.
func (p depthPlanner) programs(loads []*ir.Op, slots int) int {
	bytes, passing, staged := systemBytes+slots*ringOf(p.k, loads).SlotBytes, 0, map[*ir.Value]bool{}
	inside := map[*ir.Op]bool{}
	eachOwnOp(p.loop, func(op, _ *ir.Op) {
		inside[op] = true
		if op.Code != ir.OpDot {
			return
		}
		for side, v := range op.Args[:2] {
			switch v = layout.Untransposed(v); {
			case staged[v] || slices.Contains(loads, v.Def):
			case !inside[v.Def]:
				staged[v], bytes = true, bytes+layout.Bytes(v)
			case side == 1:
				passing = max(passing, layout.Bytes(v))
			}
		}
	})
	return min(p.most, p.k.Target.SharedPerCore/(bytes+passing))
}

// share returns the most shared memory that a program can take before a shallower ring would be better, or 0 if it never is.
func (p depthPlanner) share(loads []*ir.Op, slots int) int {
	programs := p.programs(loads, slots)
	if !p.weighs() || slots == 2 || programs < 2 || !p.costs(programs, programs-1) {
		return 0
	}
	return p.k.Target.SharedPerCore/programs - systemBytes
}

// given reports whether the depth is the user's choice.
func (p depthPlanner) given() bool { return p.k.Stages > 0 && !p.k.StagesHinted }

// weighs reports whether the ring feeds dots, and is as deep as the programs on a core allow.
func (p depthPlanner) weighs() bool { return !p.given() && p.loop.ContainsCode(ir.OpDot) }

// costs reports whether going from so many programs on a core to so many loses more than running ahead gains.
func (p depthPlanner) costs(before, after int) bool {
	return after < before && (p.iterations <= shortLoop || after<<p.k.Machine.Warps < enoughWarps)
}

// guestRefusal says why a load that feeds no dot should not join the ring of those that do.
func (p depthPlanner) guestRefusal(loads []*ir.Op, guest *ir.Op) plan.Reason {
	with := append(slices.Clip(loads), guest)
	switch {
	case 2*ringOf(p.k, with).SlotBytes > p.budget.Rings:
		return noRoom
	case p.costs(p.programs(loads, 2), p.programs(with, 2)):
		return fewerPrograms
	}
	return ""
}

// slots returns the depth of the ring for some loads, which is under 2 if there should be none, and why it is no deeper.
func (p depthPlanner) slots(loads []*ir.Op) (slots int, why plan.Reason) {
	k, bytes := p.k, ringOf(p.k, loads).SlotBytes
	limit := func(most int, since plan.Reason) {
		if most < slots {
			slots, why = most, since
		}
	}
	switch {
	case p.given():
		slots = k.Stages
	case p.weighs():
		slots = max(k.Stages, dotStages)
	default:
		slots = plainStages
		if bytes <= tinyBytes {
			slots = tinyStages
		}
		limit(1+enoughBytes/bytes, "an iteration's own loads keep memory busy")
		limit((k.Target.SharedPerCore/p.most-systemBytes)/bytes, fewerPrograms)
	}
	if plan.CopyWay(k.Target) == plan.LinearCopy {
		limit(2, "a wait for this target's copies waits for them all")
	}
	limit(p.iterations, plan.Because("the loop has only %d iterations", p.iterations))
	limit(p.budget.Rings/bytes, plan.Because("each takes %d bytes of shared memory", bytes))
	for p.weighs() && slots > 2 && (slots*bytes > p.budget.Deep || p.costs(p.programs(loads, 2), p.programs(loads, slots))) {
		limit(slots-1, fewerPrograms)
	}
	if p.budget.Rings < 2*bytes {
		why = noRoom
	}
	return slots, why
}
