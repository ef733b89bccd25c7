// Package emit turns a pipelined kernel into thread IR, in one sweep that follows its [plan.Plan]. Given 128 threads and
//
//	%x = viewload %v, %pad, %at : f32[1024]
//	%s = reduce<0> %x
//
// the plan says that each thread takes two vectors of four. So emit gives two loads, and has package tile add up the
// registers, the lanes and the warps.
//
// It chooses nothing: it runs no analysis, and each access and dot is a switch on the way in its record. What it does keep
// is a table of the forms in which each value has been emitted, so that no conversion is repeated.
//
// Every thread holds a copy of each scalar, and all that hold tiles take the same way through loops and ifs. Shared memory
// is only claimed here; package smem places it.
package emit

import (
	"fmt"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/smem"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// Result is an emitted kernel whose buffers have no places yet.
type Result struct {
	Kernel  *thread.Kernel
	Builder *tile.Builder // for the passes that add to it
	Tiles   []Placement
}

// Placement is a layout in which a tile is held. A tile that is converted has several.
type Placement struct {
	Value  *ir.Value
	Layout layout.Layout
}

// emitter is the state of the sweep. Its methods, in values.go, keep the table of values.
type emitter struct {
	*tile.Builder
	plan   *plan.Plan
	kernel *thread.Kernel

	forms    [][]form                   // by value ID
	inRings  map[*ir.Value]tile.Shared  // the results of ring.read
	staged   map[*ir.Value][]stagedCopy // see stage
	inFlight map[*ir.Value]*inFlight    // by the result of a dot that a dot.wait will take
	rings    rings
	stores   tmaStores

	consumers *ir.Block // their code, once it has been emitted, if warps are specialised
}

// Emit replaces the body of f, which has been planned, by its thread IR.
func Emit(f *ir.Func, p *plan.Plan) Result {
	source := f.TakeBody()
	e := &emitter{
		Builder: tile.NewBuilder(f, tile.Config{Target: p.Target, Machine: p.Machine, Users: smem.Users{Threads: p.Threads(), All: true}, Scratch: p.Scratch}),
		plan:    p, kernel: &thread.Kernel{Func: f, Warps: 1 << p.Machine.Warps},
		forms: make([][]form, source.NumValues()), inRings: map[*ir.Value]tile.Shared{},
		staged: map[*ir.Value][]stagedCopy{}, inFlight: map[*ir.Value]*inFlight{},
		rings: rings{unfenced: map[*ir.Value]bool{}},
	}
	if p.Cores > 1 {
		e.kernel.Cluster = p.Cores
	}
	for i, param := range source.Body.Params {
		e.setScalar(param, f.Body.Params[i])
	}
	block(e, source.Body)
	e.stores.finish(e)
	e.rings.finish(e)
	return Result{e.kernel, e.Builder, e.placements(source)}
}

func block(e *emitter, block *ir.Block) {
	for _, op := range block.Ops {
		if op.Pos.Known() {
			e.Pos = op.Pos
		}
		if len(op.Results) != 1 || !e.plan.OnDemand(op.Result()) {
			operation(e, op)
		}
	}
}

func operation(e *emitter, op *ir.Op) {
	switch op.Code {
	case ir.OpConst, ir.OpProgramID, ir.OpNumPrograms:
		x := e.Value(op.Code, op.Result().Type, op.Attr)
		if op.Attr == ir.Axis(0) && e.plan.Cores > 1 { // the cores of a cluster are neighbours along the grid's first axis
			x = e.Imm(ir.OpLShr, x, layout.Log(e.plan.Cores))
		}
		e.setScalar(op.Result(), x)
	case ir.OpReshape, ir.OpSlice, ir.OpConcat, ir.OpGather:
		if layout.Rearranges(op) {
			rearrange(e, op)
		} else {
			e.set(op.Result(), derive(e, op, e.plan.Layout(op.Result())))
		}
	case ir.OpHistogram:
		histogram(e, op)
	case ir.OpReduce:
		combine(e, op, tile.Reduce)
	case ir.OpScan:
		combine(e, op, tile.Scan)
	case ir.OpDot:
		dot(e, op)
	case ir.OpLoad, ir.OpViewLoad:
		load(e, op)
	case ir.OpStore, ir.OpViewStore:
		store(e, op)
	case ir.OpAtomic, ir.OpCAS:
		atomic(e, op)
	case ir.OpView: // its users read its arguments
	case ir.OpBarrier:
		if op.Has(ir.Tiling) { // a warp always stores the same part of a tile, so warp groups need not fall into step
			e.SyncWarp()
		} else {
			e.SyncGlobal()
		}
		e.stores.waitBeforeLast(e)
	case ir.OpExit:
		e.Do(ir.OpExit, nil)
		e.stores.waitBeforeLast(e)
	case ir.OpAsm:
		asm(e, op)
	case ir.OpIntrinsic:
		asyncOp(e, op, async.Of(op))
	case ir.OpFor:
		forLoop(e, op)
	case ir.OpWhile:
		whileLoop(e, op)
	case ir.OpIf:
		branch(e, op)
	default:
		if !op.Code.IsElementwise() {
			panic(fmt.Sprintf("no lowering for %v", op.Code))
		}
		e.set(op.Result(), elementwise(e, op, e.plan.Layout(op.Result())))
	}
}

// combine emits a reduction or a scan.
func combine(e *emitter, op *ir.Op, with func(*tile.Builder, *ir.Op, ir.Mapping, []tile.Distributed) []tile.Distributed) {
	outer := ir.Mapping{}
	for _, v := range op.Blocks[0].FreeValues() {
		outer[v] = e.scalar(v)
	}
	var operands []tile.Distributed
	for _, arg := range op.Args {
		operands = append(operands, e.in(arg, e.plan.Layout(op.Args[0])))
	}
	for i, x := range with(e.Builder, op, outer, operands) {
		e.set(op.Results[i], x)
	}
}
