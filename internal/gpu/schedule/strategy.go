package schedule

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// Strategy says how a kernel as a whole hides the time that its loads take.
type Strategy struct {
	Pipelined   bool                 // loads may run ahead, and dots beside other work
	Specialized bool                 // a producer thread starts the loads, by TMA, for consumer warps that do all the rest
	Rotations   map[*ir.Op]*Rotation // by loop
	Notes       []diag.Note

	budget Budget
	noTMA  map[*ir.Op]plan.Reason // by load, if the target has TMA and the kernel is not specialised
}

// ChooseStrategy specialises the warps of a kernel whose loops can load all their dots' operands by TMA. If only some
// could, the rest would not run ahead at all, whereas cp.async can serve them together.
func ChooseStrategy(f *ir.Func, c plan.Config, b Budget) *Strategy {
	feeds := plan.Feeders(f)
	s := &Strategy{Pipelined: len(feeds) > 0 && !b.Frugal, budget: b}
	if len(feeds) == 0 || !c.Target.BulkCopy {
		return s
	}
	k := analyze(f, c)
	s.noTMA = producerRefusals(k, feeds, reachOf(k))
	general := specializationRefusal(f, c, b)
	refused := cmp.Or(general, loopsRefusal(k, feeds, s.noTMA))
	if refused != "" {
		for load := range feeds {
			s.noTMA[load] = cmp.Or(general, s.noTMA[load], refused)
		}
		return s
	}
	s.Specialized, s.noTMA = true, nil
	s.Rotations, s.Notes = rotationsOf(k)
	return s
}

const (
	oneStage plan.Reason = "Stages is 1"
	noRoom   plan.Reason = "shared memory has no room for two stages"
)

// specializationRefusal holds the reasons against a producer that have nothing to do with any one load.
func specializationRefusal(f *ir.Func, c plan.Config, b Budget) plan.Reason {
	switch {
	case c.Stages == 1:
		return oneStage
	case b.NoProducer || b.Frugal:
		return noRoom
	case 2*c.Threads() > c.Target.MaxThreads:
		return plan.Because("%d warps leave no room for a producer warp", 1<<c.Machine.Warps)
	}
	for op := range f.All() {
		if async.Is(op, async.ClusterAllGather) || async.Is(op, async.ClusterBarrier) {
			return plan.Because("the cores of its cluster wait for each other at %s, and a producer warp would not come", plan.Line(op))
		}
	}
	if op := strayExit(f.Body.Ops); op != nil {
		return plan.Because("the program may end at %s, where a producer warp could not follow it", plan.Line(op))
	}
	return ""
}

// loopsRefusal says why the loads in innermost loops cannot all be left to a producer.
func loopsRefusal(k *kernel, feeds map[*ir.Op]*ir.Op, noTMA map[*ir.Op]plan.Reason) plan.Reason {
	refused := plan.Reason("no innermost loop loads an operand of a dot")
	rare := plan.RareOps(k.Func)
	for loop := range k.Func.All() {
		if !loop.IsInnermostLoop() || rare[loop] {
			continue
		}
		for _, block := range loop.Blocks {
			for load := range block.All() {
				if noTMA[load] != "" {
					return plan.Because("the load at %s cannot use TMA, and a kernel's loops use it for all operands or for none", plan.Line(load))
				}
				if feeds[load] != nil {
					refused = ""
				}
			}
		}
		if crowded := crowdingRefusal(k, loop, feeds); crowded != "" {
			return crowded
		}
	}
	return refused
}

// Guard takes apart an if that has no results and an arm that ends the program.
func Guard(op *ir.Op) (leaves, stays *ir.Block, ok bool) {
	side := slices.IndexFunc(op.Blocks, func(arm *ir.Block) bool { return len(arm.Ops) > 0 && arm.Ops[len(arm.Ops)-1].Code == ir.OpExit })
	if op.Code != ir.OpIf || len(op.Results) > 0 || side < 0 {
		return nil, nil, false
	}
	return op.Blocks[side], op.Blocks[1-side], true
}

// strayExit returns an exit among a program's last ops that nesting the guards would not remove, or nil.
func strayExit(ops []*ir.Op) *ir.Op {
	for place, op := range ops {
		if leaves, stays, ok := Guard(op); ok {
			return cmp.Or(strayExit(leaves.Ops[:len(leaves.Ops)-1]), strayExit(slices.Concat(stays.Ops, ops[place+1:])))
		}
		if op.Code == ir.OpIf && place == len(ops)-1 && len(op.Results) == 0 {
			return cmp.Or(strayExit(op.Blocks[0].Ops), strayExit(op.Blocks[1].Ops))
		}
		for inner := range (&ir.Block{Ops: ops[place : place+1]}).All() {
			if inner.Code == ir.OpExit {
				return inner
			}
		}
	}
	return nil
}
