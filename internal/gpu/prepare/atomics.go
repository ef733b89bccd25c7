package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/ir"
)

// Every core of a cluster repeats the ops whose tiles are not cut, which does no harm but for atomics. This file has those
// done once. A kernel that checks its accesses or asserts has one for each report.

func isAtomic(op *ir.Op) bool { return op.Code == ir.OpAtomic || op.Code == ir.OpCAS }

func isFirstCore(b *ir.Builder, cores int) *ir.Value {
	return b.Cmp(ir.Eq, rank(b, cores), b.Int(ir.Scalar(ir.I32), 0))
}

// updateOnce leaves an atomic that is not cut to the first core, which hands the old values to the others if they are used.
func updateOnce(r *ir.Rewriter, op *ir.Op, cut map[*ir.Value]int, cores int, used bool) {
	t := op.Result().Type
	if _, isCut := cut[op.Result()]; isCut {
		return
	}
	op.Args[len(op.Args)-1] = r.Arith(ir.OpAnd, op.Mask(), r.Broadcast(isFirstCore(&r.Builder, cores), t.Shape))
	if used {
		own := r.Reshape(r.Copy(op, ir.Mapping{})[0], ir.ShapeOf(1, t.Shape.Size()))
		all := async.Op{Code: async.ClusterAllGather}.Value(&r.Builder, t.WithShape(ir.ShapeOf(cores, t.Shape.Size())), own)
		r.Replace(op, r.Reshape(r.Slice(all, 0, 0, 1), t.Shape))
	}
}

// soloOps returns the ops that the first core can do with no word to the others, so that a producer warp is not held up.
// They are the bodies of ifs that have an atomic, yield nothing, and touch no cut tile, nor memory that other ops touch.
func soloOps(f *ir.Func, cut map[*ir.Value]int) map[*ir.Op]bool {
	isCut := func(v *ir.Value) bool {
		_, ok := cut[v]
		return ok
	}
	needsAll := func(op *ir.Op) bool {
		return op.Code == ir.OpBarrier || op.Code == ir.OpExit || op.Code == ir.OpDot || slices.ContainsFunc(slices.Concat(op.Args, op.Results), isCut)
	}
	solo := map[*ir.Op]bool{}
	for op := range f.All() {
		if op.Code != ir.OpIf || len(op.Results) > 0 || len(op.Blocks[1].Ops) > 0 || solo[op] {
			continue
		}
		body, _ := splitExit(op.Blocks[0])
		if inner := slices.Collect(body.All()); slices.ContainsFunc(inner, isAtomic) && !slices.ContainsFunc(inner, needsAll) {
			for _, op := range inner {
				solo[op] = true
			}
		}
	}
	memory := analysis.Memory(f)
	var inside, outside analysis.Groups
	for op := range f.All() {
		if solo[op] {
			inside |= memory.Touched(op)
		} else {
			outside |= memory.Touched(op)
		}
	}
	if inside&outside != 0 {
		return nil
	}
	return solo
}

// splitExit returns a block's ops but for an exit at its end, and that.
func splitExit(block *ir.Block) (body *ir.Block, exit []*ir.Op) {
	n := len(block.Ops)
	if n > 0 && block.Ops[n-1].Code == ir.OpExit {
		n--
	}
	return &ir.Block{Ops: block.Ops[:n:n]}, block.Ops[n:]
}

func isSoloIf(op *ir.Op, solo map[*ir.Op]bool) bool {
	return op.Code == ir.OpIf && len(op.Blocks[0].Ops) > 0 && solo[op.Blocks[0].Ops[0]]
}

// leaveToFirstCore rewrites an if whose body is solo:
//
//	if c { body; exit }   =>   if c { if rank == 0 { body }; exit }
func leaveToFirstCore(r *ir.Rewriter, op *ir.Op, cores int) {
	body, exit := splitExit(op.Blocks[0])
	op.Blocks[0] = r.NewBlock(nil, func([]*ir.Value) []*ir.Value {
		r.Emit(&ir.Op{Code: ir.OpIf, Args: []*ir.Value{isFirstCore(&r.Builder, cores)}, Blocks: []*ir.Block{body, {}}})
		r.Block.Ops = append(r.Block.Ops, exit...)
		return nil
	})
}
