package prepare

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/occupancy"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// The most that a thread should hold of the dots of one loop, and of any other tile, before a program takes more cores.
const (
	mostAccumulators = 192
	mostElements     = 128
)

// Cluster shares a program whose tiles are too large for one core among the cores of a cluster, and returns how many.
// Each core gets a part of one axis: the rows of the dots, or else the longest axis of the largest tile. Operands that all
// of them need can then be loaded once for all, and reductions along the axis meet in each other's shared memory.
// All other values are the same in every core, so all take the same way through loops and ifs.
//
// A program takes at least so many cores, if the target has clusters.
func Cluster(f *ir.Func, c plan.Config, least int) (cores int, notes []diag.Note) {
	seed, axis, cores := oversized(f, c)
	cores = min(max(cores, least), c.Target.MaxCluster)
	if cores == 1 || seed == nil {
		return 1, nil
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) { // a constant may serve tiles that are cut in different ways
		for i, arg := range op.Args {
			if x := arg.Splat(); x != nil {
				op.Args[i] = r.Broadcast(x, arg.Type.Shape)
			}
		}
	})
	defer opt.Clean(f)
	cut, refused := cutOf(f, seed, axis, cores)
	if refused != "" {
		text := fmt.Sprintf("a tile of %v is not shared among a cluster of %d cores, since %s", seed.Type.Shape, cores, refused)
		return 1, []diag.Note{{Pos: seed.Def.Pos, Text: text}}
	}
	for v, axis := range cut {
		v.Type.Shape, v.Hint = v.Type.Shape.WithDim(axis, v.Type.Shape.Dim(axis)/cores), nil
	}
	solo, uses := soloOps(f, cut), f.UseCounts()
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch {
		case solo[op]:
		case isSoloIf(op, solo):
			leaveToFirstCore(r, op, cores)
		case isAtomic(op):
			updateOnce(r, op, cut, cores, uses[op.Result().ID] > 0)
		case op.Code == ir.OpBarrier && !seed.Is(ir.OpDot):
			async.Op{Code: async.ClusterBarrier}.Do(&r.Builder)
			r.Replace(op)
		default:
			takePart(r, op, cut, cores)
		}
	})
	return cores, nil
}

// oversized returns the tile and the axis to cut, and into how many parts.
func oversized(f *ir.Func, c plan.Config) (seed *ir.Value, axis, cores int) {
	registers, most := 0, mostElements
	for op := range f.All() {
		for _, v := range op.Results {
			switch {
			case !v.Type.IsTile() || most == mostAccumulators: // the first dot decides
			case v.Is(ir.OpDot):
				seed, axis, registers, most = v, v.Type.Shape.Rank()-2, layout.Bytes(v)/4, mostAccumulators
			case v.Type.Shape.Size() > registers && v.Splat() == nil:
				shape := layout.ShapeOf(v)
				seed, axis, registers = v, slices.Index(shape, slices.Max(shape)), v.Type.Shape.Size()
			}
		}
	}
	if all := occupancy.AccumulatorRegisters(f); all > registers {
		registers = all
	} else if most == mostAccumulators && plan.IsAsyncDot(c, seed.Def) { // whose columns of padding take no registers
		cols := seed.Type.Shape.Dim(axis + 1)
		registers = registers * cols >> layout.Log(cols)
	}
	room := min(most*c.Threads(), c.Target.RegistersPerCore*3/4)
	return seed, axis, 1 << layout.Log(max((registers+room-1)/room, 1))
}

// cutOf returns the axis to cut of each tile that must be cut with the seed.
func cutOf(f *ir.Func, seed *ir.Value, axis, cores int) (cut map[*ir.Value]int, refused plan.Reason) {
	if length := seed.Type.Shape.Dim(axis); length%cores != 0 {
		return nil, plan.Reason(fmt.Sprintf("its axis of %d does not divide among them", length))
	}
	cut, obstacle := analysis.AxesLike(f, seed, axis)
	if obstacle != nil {
		return nil, plan.Reason(fmt.Sprintf("the %v at %s needs that axis whole", obstacle.Code, plan.Line(obstacle)))
	}
	if op := ordering(f, cut, seed.Is(ir.OpDot)); op != nil {
		return nil, plan.Reason(fmt.Sprintf("the cores would have to keep in step for the %v at %s", op.Code, plan.Line(op)))
	}
	return cut, ""
}

// ordering returns an op for which the parts of a program would have to wait for each other where they cannot, or nil.
// With dots they cannot wait at all, because a producer would not come to the barrier. So the only order that is allowed then
// is that of a store with itself, if its tiles lie on a grid: each place is then always written by the same core.
func ordering(f *ir.Func, cut map[*ir.Value]int, hasDots bool) *ir.Op {
	memory, facts := analysis.Memory(f), analysis.Analyze(f)
	solo, ordered := soloOps(f, cut), false
	for op := range f.All() {
		ordered = ordered || op.Code == ir.OpBarrier
	}
	for op := range f.All() {
		switch atomic, _ := op.Attr.(ir.Atomic); {
		case atomic.Order != ir.Relaxed, op.Code == ir.OpAsm, op.Has(ir.Volatile):
			return op
		case !hasDots, solo[op]:
		case op.Code == ir.OpBarrier && !op.Has(ir.Implied), ordered && (op.Code == ir.OpStore || isAtomic(op)):
			return op
		case op.Code == ir.OpViewStore && ordered:
			a := op.ViewAccess()
			axis, isCut := cut[op.Args[1]]
			fixed := !slices.ContainsFunc(op.Args[0].Def.Args, func(v *ir.Value) bool { return !v.Is(ir.OpConst) && !slices.Contains(f.Body.Params, v) })
			if !isCut || !fixed || plan.Observer(f, memory, op) != nil || facts.Divisor(a.Offsets[a.Leading()+axis])%int64(a.Tile.Dim(axis)) != 0 {
				return op
			}
		}
	}
	return nil
}

func rank(b *ir.Builder, cores int) *ir.Value {
	v := async.Op{Code: async.ClusterRank}.Value(b, ir.Scalar(ir.I32))
	v.Hint = &ir.Hint{Range: &ir.Range{Max: int64(cores - 1)}}
	return v
}

// takePart makes an op, whose tiles have been cut already, work on the part of its own core.
func takePart(r *ir.Rewriter, op *ir.Op, cut map[*ir.Value]int, cores int) {
	start := func(v *ir.Value, k ir.Kind) *ir.Value {
		return r.Arith(ir.OpMul, r.Convert(ir.OpSExt, rank(&r.Builder, cores), k), r.Int(ir.Scalar(k), int64(v.Type.Shape.Dim(cut[v]))))
	}
	isCut := func(v *ir.Value, along int) bool {
		axis, ok := cut[v]
		return ok && axis == along
	}
	switch op.Code {
	case ir.OpIota:
		if v := op.Result(); isCut(v, op.Axis()) {
			r.Replace(op, r.Arith(ir.OpAdd, r.Iota(v.Type.Shape, op.Axis()), r.Broadcast(start(v, ir.I32), v.Type.Shape)))
		}
	case ir.OpViewLoad, ir.OpViewStore:
		v, a := op.Args[1], op.ViewAccess()
		if op.Code == ir.OpViewLoad {
			v = op.Result()
		}
		if axis, ok := cut[v]; ok {
			op.Args[0] = r.View(a.Base, a.Sizes, a.Strides, v.Type.Shape)
			a.Offsets[a.Leading()+axis] = r.Arith(ir.OpAdd, a.Offsets[a.Leading()+axis], start(v, ir.I64))
		}
	case ir.OpReduce:
		if isCut(op.Args[0], op.Axis()) {
			for i, own := range r.Copy(op, ir.Mapping{}) {
				all := own.Type.WithShape(own.Type.Shape.WithDim(op.Axis(), cores))
				op.Args[i] = async.Op{Code: async.ClusterAllGather, Axis: op.Axis()}.Value(&r.Builder, all, own)
			}
		}
	}
}
