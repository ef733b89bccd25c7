// Package lower turns tile IR into thread IR, for any [target.Target].
//
// It first rewrites the tile IR, so that loads which feed dots run ahead of their loops. Then a plan gives each tile a
// layout, and one sweep emits what a thread does. Given 128 threads and
//
//	%x = viewload %v, %pad, %at : f32[1024]
//	%s = reduce<0> %x
//
// each thread loads two vectors of four and adds them up, each warp adds across its lanes with five shuffles, and the
// four warps meet in shared memory. Last, the buffers that the sweep asked for get their places and their barriers.
//
// Every thread holds a copy of each scalar, and all take the same way through loops and ifs.
package lower

import (
	"cmp"
	"fmt"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/legal"
	"github.com/tilego/tilego/internal/opt"
)

// Options never change what a kernel means. Zero leaves the choice to the lowering.
type Options struct {
	Warps, Stages int
	Verify        bool     // the tile IR is verified after each rewrite
	Choices       *Choices // filled in, if not nil
}

// device is a target with the number of warps that share each tile.
type device struct {
	target  *target.Target
	machine layout.Machine
	verify  bool
	frugal  bool // whether each dot gives up its shared memory when it ends
	explain *Choices
	cores   int // that share a program
}

func (d device) threads() int { return 1 << (d.machine.Lanes + d.machine.Warps) }

type lowering struct {
	*emitter
	device
	source *ir.Func
	kernel *thread.Kernel
	facts  *analysis.Facts
	memory *analysis.Aliases
	plan   *plan
	uses   []int

	scalarLayout layout.Layout
	scratchBytes int // the most that a conversion takes at once
	helpers      int // warps beyond those that share tiles

	copies  [][]copyOf           // by value ID
	stored  map[*ir.Value]stored // values that arrive in shared memory
	staged  map[*ir.Value][]stagedCopy
	buffers []*buffer

	lasting []*buffer // those that live to the end

	fetched     map[*ir.Value]bool     // loads that a fetch does
	running     map[*ir.Value]*running // by the operand of a settle
	mbarriers   map[*ring]*ir.Value
	fork        *ir.Value // the condition that parts consumers from the producer
	storing     bool      // whether there are bulk stores
	orders      []*ir.Op  // the barriers that order global memory
	setUp       *ir.Block // where one thread makes the mbarriers
	firstThread *ir.Value // see uniformThread
}

// Lower returns the thread IR of f, which has been optimised. It changes f.
func Lower(f *ir.Func, t *target.Target, o Options) (*thread.Kernel, error) {
	warps, err := chooseWarps(f, t, o.Warps)
	if err != nil {
		return nil, err
	}
	d := device{target: t, machine: layout.Machine{Lanes: layout.Log(t.WarpSize), Warps: layout.Log(warps)}, verify: o.Verify, explain: o.Choices, cores: 1}
	d.cores = d.spread(f)
	d.prepareDots(f)
	if err := legal.Legalize(f, t.Native); err != nil {
		return nil, err
	}
	d.clean(f)
	if err := d.checkSizes(f); err != nil {
		return nil, err
	}
	if len(feeders(f)) == 0 {
		return d.orFrugal(f, d.lower(f, nil, t.SharedBytes/2)), nil
	}
	carryOffsets(f)
	d.clean(f)
	// What else needs shared memory is known only afterwards, so a kernel that overflows tries again with smaller rings.
	for room := t.SharedBytes - minScratch; ; {
		k, ringBytes := d.pipelined(f, o.Stages, room)
		if k.SharedBytes <= t.SharedBytes || ringBytes == 0 {
			return d.orFrugal(f, k), nil
		}
		room = ringBytes - (k.SharedBytes - t.SharedBytes)
	}
}

// clean verifies first, since cleaning can hide what a rewrite has broken.
func (d device) clean(f *ir.Func) {
	if d.verify {
		if err := ir.Verify(f); err != nil {
			panic(fmt.Errorf("bad tile IR: %w", err))
		}
	}
	opt.Clean(f)
}

// orFrugal returns k if it fits in shared memory, and otherwise lowers f again so that it needs the least.
func (d device) orFrugal(f *ir.Func, k *thread.Kernel) *thread.Kernel {
	if d.frugal = k.SharedBytes > d.target.SharedBytes; d.frugal {
		return d.lower(f, nil, d.target.SharedBytes/8)
	}
	return k
}

// Stages of a pipeline by default: with a producer they cost nothing but shared memory.
const (
	teamStages   = 6
	threadStages = 3
)

// pipelined lowers f with rings that fit in the given room, and returns how much of it they take.
func (d device) pipelined(f *ir.Func, stages, room int) (k *thread.Kernel, ringBytes int) {
	split, rings := d.split(f, stages, room)
	for _, r := range rings {
		f, ringBytes = split, ringBytes+r.bytes()
	}
	if split == nil {
		f = f.Clone()
		d.settleLate(f, f.Body)
		ringBytes = d.prefetch(f, cmp.Or(stages, threadStages), room)
		if len(d.target.Cooperative) > 0 && !d.target.SlowCompiler {
			skipMasks(f)
		}
		d.clean(f)
	}
	return d.lower(f, rings, min(d.target.SharedBytes/2, d.target.SharedBytes-ringBytes-minScratch/4)), ringBytes
}

// lower emits f, which has a producer if there are rings for one.
func (d device) lower(f *ir.Func, rings []*ring, scratch int) *thread.Kernel {
	l := &lowering{
		emitter: newEmitter(ir.NewFunc(f.Name)), device: d, source: f, facts: analysis.Analyze(f), memory: analysis.Memory(f), uses: f.UseCounts(),
		scalarLayout: d.machine.Scalar(), scratchBytes: scratchWithin(scratch),
		copies: make([][]copyOf, f.NumValues()), stored: map[*ir.Value]stored{}, staged: map[*ir.Value][]stagedCopy{},
		fetched: map[*ir.Value]bool{}, running: map[*ir.Value]*running{}, mbarriers: map[*ring]*ir.Value{},
	}
	l.kernel = &thread.Kernel{Func: l.Func, Warps: 1 << d.machine.Warps}
	if d.cores > 1 {
		l.kernel.Cluster = d.cores
	}
	l.plan = makePlan(f, d, l.facts)
	for _, param := range f.Body.Params {
		copied := l.Func.AddParam(param.Name, param.Type)
		copied.Hint = param.Hint
		l.setScalar(param, copied)
	}
	l.tid = l.ThreadID()
	l.findFetched(f)
	if len(rings) > 0 {
		l.hire(f)
		l.meet(rings)
	}
	l.block(f.Body)
	if l.storing {
		l.orderBulkStores()
	}
	if len(rings) > 0 {
		l.prefetchMaps()
	}
	if len(rings) > 0 && d.cores > 1 {
		l.ClusterBarrier() // no core may leave while another can still arrive at its mbarriers
	}
	for _, b := range l.lasting {
		l.release(b)
	}
	if len(d.target.Cooperative) > 0 {
		l.openPassages()
	}
	l.kernel.SharedBytes = l.allocate()
	if d.explain != nil {
		*d.explain = l.choices()
	}
	opt.Clean(l.Func)
	return l.kernel
}

const (
	minScratch   = 2 << 10
	maxScratch   = 32 << 10
	maxRegisters = 1 << 13 // of one tile in a thread; far beyond what is fast, and a bound on the size of the code
)

// scratchWithin returns the power of two of bytes that a conversion may take out of room.
func scratchWithin(room int) int { return 1 << (layout.Log(min(room, maxScratch)+1) - 1) }

// chooseWarps checks the number of warps, or picks one that leaves each thread a fair share of the largest tile.
func chooseWarps(f *ir.Func, t *target.Target, warps int) (int, error) {
	most := t.MaxThreads / t.WarpSize
	if warps < 0 || warps > most || warps&(warps-1) != 0 {
		return 0, fmt.Errorf("%d warps do not suit %s, which takes a power of two up to %d", warps, t.Name, most)
	} else if warps > 0 && t.WarpSize >= 32 {
		return warps, nil
	}
	share, largest := 32, 1
	for op := range f.All() {
		if op.Code == ir.OpDot {
			share = tileRegisters(t) / 3
		}
		for _, v := range op.Results {
			largest = max(largest, v.Type.Shape.Size())
		}
	}
	threads := min(largest, 128)
	if t.WarpSize < 32 {
		// Kernels are tuned for warps of 32 threads with twice these registers, so a number that is given is only a start.
		threads = max(cmp.Or(32*warps, threads), min(largest/(t.MaxRegisters/8), t.MaxThreads))
	}
	for threads < 512 && largest > threads*share && (share == 32 || threads < 256 || largest > 2*threads*share) {
		threads *= 2
	}
	return min(1<<layout.Log(max(threads/t.WarpSize, 1)), most), nil
}

func (d device) checkSizes(f *ir.Func) error {
	for op := range f.All() {
		for _, v := range op.Results {
			if each := 1 << shapeOf(v).Bits() / d.threads(); each > maxRegisters {
				return fmt.Errorf("%w: %w", thread.ErrTooLarge, diag.Errorf(op.Pos,
					"a tile of %v needs %d elements in each of %d threads; a thread of %s has %d registers, and spills up to %d elements: use smaller tiles or more warps",
					v.Type.Shape, each, d.threads(), d.target.Name, d.target.MaxRegisters, maxRegisters))
			}
		}
		if err := d.checkRearranging(op); err != nil {
			return err
		}
	}
	return nil
}

func (l *lowering) block(block *ir.Block) {
	for _, op := range block.Ops {
		if op.Pos.Known() {
			l.Pos = op.Pos
		}
		if len(op.Results) != 1 || !l.plan.onDemand(op.Result()) && !l.fetched[op.Result()] {
			l.op(op)
		}
	}
}

func (l *lowering) op(op *ir.Op) {
	switch op.Code {
	case ir.OpConst, ir.OpProgramID, ir.OpNumPrograms:
		x := l.Value(op.Code, op.Result().Type, op.Attr)
		if op.Attr == ir.Axis(0) && l.cores > 1 {
			x = l.with(ir.OpLShr, x, layout.Log(l.cores))
		}
		l.setScalar(op.Result(), x)
	case ir.OpReshape, ir.OpSlice, ir.OpConcat, ir.OpGather:
		if rearranges(op) {
			l.rearrange(op)
		} else {
			l.set(op.Result(), l.derive(op.Result(), l.plan.layoutOf(op.Result())))
		}
	case ir.OpHistogram:
		l.histogram(op)
	case ir.OpReduce:
		l.reduce(op)
	case ir.OpScan:
		l.scan(op)
	case ir.OpDot:
		l.dot(op)
	case ir.OpLoad, ir.OpViewLoad:
		l.load(op)
	case ir.OpStore, ir.OpViewStore:
		l.store(op)
	case ir.OpAtomic, ir.OpCAS:
		l.atomic(op)
	case ir.OpView: // its users read its arguments
	case ir.OpBarrier:
		l.fullBarrier()
		l.orders = append(l.orders, l.Block.Ops[len(l.Block.Ops)-1])
	case ir.OpExit:
		l.Do(ir.OpExit, nil)
	case ir.OpAsm:
		l.asm(op)
	case ir.OpIntrinsic:
		l.step(op, stepOf(op))
	case ir.OpFor:
		l.loop(op)
	case ir.OpWhile:
		l.while(op)
	case ir.OpIf:
		l.branch(op)
	default:
		if !op.Code.IsElementwise() {
			panic(fmt.Sprintf("no lowering for %v", op.Code))
		}
		l.set(op.Result(), l.elementwise(op, l.plan.layoutOf(op.Result())))
	}
}
