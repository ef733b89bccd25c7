// Package lower is the GPU back end's list of passes. It turns tile IR into thread IR, for any [target.Target], in phases:
//
//   - package prepare fits the kernel to the target;
//   - package schedule decides which loads run ahead, and package pipeline rewrites the loops so, into the dialect of package async;
//   - package plan decides layouts and how each access and dot is done, and records why no faster way is;
//   - package emit follows the plan in one sweep, and package smem then places what that has asked of shared memory.
//
// How much shared memory a kernel needs is known only at the end. One that needs more than planned goes through all but the first
// phase again with a smaller [schedule.Budget], so a watcher may see those passes more than once.
package lower

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/coop"
	"github.com/tilego/tilego/internal/gpu/emit"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/occupancy"
	"github.com/tilego/tilego/internal/gpu/pipeline"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/prepare"
	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/gpu/smem"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/legal"
	"github.com/tilego/tilego/internal/opt"
)

// Options never change what a kernel means. Zero leaves the choice to the lowering.
type Options struct {
	Warps, Stages int
	WarpsHinted   bool // the lowering may know better
	StagesHinted  bool // likewise
	Cores         int  // of a cluster, that should share a program
	MaxRegisters  int  // of a thread
	Start         thread.Start
	Overlap       bool   // the launch may start before the stream's previous one has ended, if the target can do that
	Lead          bool   // with Overlap, the next launch may start as soon as this one has
	Settled       uint64 // with Overlap, a bit for each pointer among the parameters: whether no earlier launch still writes there
	Watch         ir.Watcher
	WatchPlan     func(fmt.Stringer) // sees the plan that is about to be emitted
	Choices       *Choices           // filled in, if not nil
}

// lowering is what the passes hand on beside the function.
type lowering struct {
	Options
	config plan.Config
	err    error // of a pass that has refused the kernel

	notes      []diag.Note // of the passes that run once
	shiftNotes []diag.Note
	budget     schedule.Budget
	strategy   *schedule.Strategy
	schedule   *schedule.Schedule
	plan       *plan.Plan
	emitted    emit.Result
	buffers    []smem.Buffer
}

// passes returns the list in three parts: what is done once, what an attempt does until it knows whether its rings fit, and the rest.
func (l *lowering) passes() (once, scheduling, emitting []ir.Pass) {
	t := l.config.Target
	pipelined := func() bool { return l.strategy.Pipelined }
	specialized := func() bool { return l.strategy.Specialized }
	prefetched := func() bool { return len(l.schedule.Loops) > 0 && !specialized() }
	cooperative := func() bool { return len(t.Cooperative) > 0 }
	slowDivision := func() bool { return t.Arithmetic.SlowDivision }
	unmasked := func() bool { return pipelined() && !specialized() && cooperative() && !t.SlowCompiler }

	once = []ir.Pass{
		{Name: "orders", Run: prepare.WeakenOrders},
		{Name: "cluster", Run: l.cluster},
		{Name: "dots", Run: func(f *ir.Func) { l.notes = append(l.notes, prepare.Dots(f, l.config)...) }},
		{Name: "halves", Run: func(f *ir.Func) { prepare.IntegersToHalves(f, t) }},
		{Name: "legalize", Run: func(f *ir.Func) { l.err = legal.Legalize(f, t.Native) }},
		{Name: "clean", Run: opt.Clean},
		{Name: "scales", Run: func(f *ir.Func) { prepare.FoldScales(f, l.config) }},
		{Name: "partials", Run: func(f *ir.Func) { prepare.CarryPartialSums(f, l.config) }},
		{Name: "offsets", Run: func(f *ir.Func) { prepare.CarryOffsets(f, t) }},
		{Name: "repeats", Run: pipeline.LoadOnce},
	}
	scheduling = []ir.Pass{
		{Name: "raise", Run: l.raise},
		{Name: "shift", Run: l.shift},
		{Name: "strategy", Run: func(f *ir.Func) { l.strategy = schedule.ChooseStrategy(f, l.config, l.budget) }},
		{Name: "guards", Run: when(specialized, pipeline.NestGuards)},
		{Name: "rotate", Run: when(specialized, func(f *ir.Func) { pipeline.Rotate(f, l.strategy.Rotations) })},
		{Name: "clean", Run: when(specialized, opt.Clean)},
		{Name: "hold", Run: when(specialized, l.hold)},
		{Name: "order", Run: when(pipelined, func(f *ir.Func) { pipeline.StartDotsEarly(f, l.config) })},
		{Name: "waits", Run: when(pipelined, func(f *ir.Func) { pipeline.WaitForDots(f, l.config) })},
		{Name: "schedule", Run: func(f *ir.Func) { l.schedule = schedule.Loops(f, l.config, l.strategy) }},
	}
	emitting = []ir.Pass{
		{Name: "roles", Run: when(specialized, func(f *ir.Func) { pipeline.Specialize(f, l.schedule) })},
		{Name: "prefetch", Run: when(prefetched, func(f *ir.Func) { pipeline.Prefetch(f, l.schedule) })},
		{Name: "masks", Run: when(unmasked, pipeline.SkipMasks)},
		{Name: "pipeline", Run: when(func() bool { return pipelined() || prefetched() }, opt.Clean)},
		{Name: "widen", Run: when(func() bool { return !pipelined() }, prepare.WidenLate)},
		{Name: "copies", Run: pipeline.OrderCopies},
		{Name: "layouts", Run: l.planTiles},
		{Name: "emit", Run: func(f *ir.Func) { l.emitted = emit.Emit(f, l.plan) }},
		{Name: "accumulators", Run: when(cooperative, coop.KeepAccumulators)},
		{Name: "cooperative", Run: when(cooperative, func(*ir.Func) { coop.Expand(l.emitted.Builder) })},
		{Name: "allocate", Run: func(f *ir.Func) { l.buffers, l.emitted.Kernel.SharedBytes = smem.Allocate(f, l.emitted.Builder.Users) }},
		{Name: "division", Run: when(slowDivision, legal.ExpandDivisions)},
		{Name: "reciprocals", Run: when(slowDivision, legal.HoistDivisions)},
		{Name: "thread", Run: opt.Clean},
		{Name: "overlap", Run: when(func() bool { return l.Overlap && t.Overlap }, func(*ir.Func) { overlap(l.emitted.Kernel, l.Settled, l.Lead) })},
	}
	return once, scheduling, emitting
}

func when(wanted func() bool, run func(*ir.Func)) func(*ir.Func) {
	return func(f *ir.Func) {
		if wanted() {
			run(f)
		}
	}
}

func (l *lowering) reconsider(f *ir.Func, t *target.Target, warps int) int {
	better, why := occupancy.BetterWarps(f, t, warps)
	if first := slices.IndexFunc(f.Body.Ops, func(op *ir.Op) bool { return op.Pos.Known() }); better != warps && first >= 0 {
		l.notes = append(l.notes, diag.Note{Pos: f.Body.Ops[first].Pos, Text: fmt.Sprintf("warps is %d instead of %d, since %s", better, warps, why)})
	}
	return better
}

func (l *lowering) cluster(f *ir.Func) {
	cores, notes := prepare.Cluster(f, l.config, l.Cores)
	l.config.Cores, l.notes = cores, append(l.notes, notes...)
}

// hold comes before the schedule, which refers to a block's ops by their places.
func (l *lowering) hold(f *ir.Func) {
	if held := schedule.HeldByConsumers(f, l.config); len(held.Loops) > 0 {
		pipeline.Prefetch(f, held)
		opt.Clean(f)
	}
}

func (l *lowering) planTiles(f *ir.Func) {
	l.plan = plan.Tiles(f, l.config, l.schedule.Scratch, l.schedule.Frugal)
	if l.WatchPlan != nil {
		l.WatchPlan(l.plan)
	}
}

// Lower returns the thread IR of f, which has been optimised. It changes f. A kernel that does not fit in shared memory
// even when frugal is returned all the same, for [thread.Kernel.Fits] to refuse.
func Lower(f *ir.Func, t *target.Target, o Options) (*thread.Kernel, error) {
	if err := prepare.Check(f); err != nil {
		return nil, err
	}
	warps, err := occupancy.Warps(f, t, o.Warps)
	if err != nil {
		return nil, err
	}
	l := &lowering{Options: o, budget: schedule.FullBudget(t)}
	// Who limits registers, or has all programs run at once, has counted how many a core holds.
	counted := o.MaxRegisters > 0 || o.Start.Cooperative
	if counted {
		plain := *t
		plain.MaxCluster, t, l.budget.NoProducer = 1, &plain, true
	}
	if o.WarpsHinted && !counted {
		warps = l.reconsider(f, t, warps)
	}
	l.config = plan.Config{Target: t, Machine: layout.Machine{Lanes: layout.Log(t.WarpSize), Warps: layout.Log(warps)}, Cores: 1, Stages: o.Stages}
	l.config.StagesHinted = o.StagesHinted
	if o.Choices != nil {
		l.config.Arguments = o.Choices.Arguments
	}
	once, scheduling, emitting := l.passes()
	ir.RunPasses(f, once, o.Watch)
	if err := cmp.Or(l.err, prepare.CheckSizes(f, l.config)); err != nil {
		return nil, err
	}
	for {
		attempt := f.Clone()
		ir.RunPasses(attempt, scheduling, o.Watch)
		if l.schedule.Overflows {
			l.budget.NoProducer = true
			continue
		}
		ir.RunPasses(attempt, emitting, o.Watch)
		excess := l.emitted.Kernel.SharedBytes - t.SharedBytes
		if tighter, ok := l.budget.ForPrograms(l.schedule, l.emitted.Kernel.SharedBytes); ok && excess <= 0 {
			l.budget = tighter
			continue
		}
		if excess <= 0 || l.budget.Frugal {
			break
		}
		l.budget = l.budget.Less(l.schedule, excess)
	}
	l.emitted.Kernel.Start = thread.Start{Cooperative: o.Start.Cooperative, Dependent: o.Start.Dependent || o.Overlap && t.Overlap}
	if o.MaxRegisters > 0 {
		l.emitted.Kernel.MaxRegisters = min(o.MaxRegisters, t.RegisterLimit(warps))
	}
	if o.Choices != nil {
		o.Choices.fill(l)
	}
	return l.emitted.Kernel, nil
}
