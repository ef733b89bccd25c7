package plan

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Strategy says how a kernel as a whole hides the time that its loads take.
type Strategy struct {
	Pipelined   bool                 // loads may run ahead, and dots beside other work
	Specialized bool                 // a producer thread starts the loads, by TMA, for consumer warps that do all the rest
	Rotations   map[*ir.Op]*Rotation // by loop
	Notes       []diag.Note

	budget Budget
	noTMA  map[*ir.Op]Reason // by load, if the target has TMA and the kernel is not specialised
}

// ChooseStrategy specialises the warps of a kernel whose loops can load all their dots' operands by TMA. If only some
// could, the rest would not run ahead at all, whereas cp.async can serve them together.
func ChooseStrategy(f *ir.Func, c Config, b Budget) *Strategy {
	feeds := Feeders(f)
	s := &Strategy{Pipelined: len(feeds) > 0 && !b.Frugal, budget: b}
	if len(feeds) == 0 || !c.Target.BulkCopy {
		return s
	}
	k := analyze(f, c)
	s.noTMA = producerRefusals(k, feeds, reachOf(k))
	general := specializationRefusal(k, b)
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

const (
	oneStage Reason = "Stages is 1"
	noRoom   Reason = "shared memory has no room for two stages"
)

// specializationRefusal holds the reasons against a producer that have nothing to do with any one load.
func specializationRefusal(k *kernel, b Budget) Reason {
	switch {
	case k.Stages == 1:
		return oneStage
	case b.NoProducer || b.Frugal:
		return noRoom
	case 2*k.Threads() > k.Target.MaxThreads:
		return because("%d warps leave no room for a producer warp", 1<<k.Machine.Warps)
	}
	for op := range k.f.All() {
		if async.Is(op, async.ClusterAllGather) || async.Is(op, async.ClusterBarrier) {
			return because("the cores of its cluster wait for each other at %s, and a producer warp would not come", Line(op))
		}
	}
	if op := strayExit(k.f.Body.Ops); op != nil {
		return because("the program may end at %s, where a producer warp could not follow it", Line(op))
	}
	return ""
}

// loopsRefusal says why the loads in innermost loops cannot all be left to a producer.
func loopsRefusal(k *kernel, feeds map[*ir.Op]*ir.Op, noTMA map[*ir.Op]Reason) Reason {
	refused := Reason("no innermost loop loads an operand of a dot")
	rare := rareOps(k.f)
	for loop := range k.f.All() {
		if !loop.IsInnermostLoop() || rare[loop] {
			continue
		}
		for _, block := range loop.Blocks {
			for load := range block.All() {
				if noTMA[load] != "" {
					return because("the load at %s cannot use TMA, and a kernel's loops use it for all operands or for none", Line(load))
				}
				if feeds[load] != nil {
					refused = ""
				}
			}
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
