package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/ir"
)

// use sums up where a value's elements are wanted.
type use struct {
	owner *ir.Op    // the op with a step that wants them, if any
	block *ir.Block // the owner's
	epoch int       // the owner's: how many ops that a load may not pass come after it
	fence int       // likewise, without the barriers that only order the kernel's own stores
	stop  int       // likewise, of just the barriers that the kernel asks for, before which arithmetic is finished too
	via   *ir.Op    // the nearest op between the two that rearranges the elements
	again bool      // they are wanted in more than one such way, or more than once each
	whole bool      // they must be in scratch memory
	apart bool      // each fills a row of vectors, and so is wanted as a scalar
}

// chooseInlining decides which values are computed by the steps that use them, and which get a step of their own.
func chooseInlining(p *Plan) { inliner{p, analysis.Memory(p.Func)}.inlineBlock(p.Func.Body, nil) }

type inliner struct {
	*Plan
	memory *analysis.Aliases
}

// inlineBlock goes backwards, so that it has seen all the uses of a value when it comes to its op.
func (p inliner) inlineBlock(block *ir.Block, parent *ir.Op) {
	for _, v := range block.Yields {
		p.want(v, use{owner: parent, whole: true})
	}
	epoch, fence, stop := 0, 0, 0
	for _, op := range slices.Backward(block.Ops) {
		if ordersLoads(op) {
			epoch++
			if op.Code != ir.OpBarrier || !op.Has(ir.Implied) {
				fence++
			}
		}
		if op.Code == ir.OpBarrier && !op.Has(ir.Implied) {
			stop++
		}
		here := use{owner: op, block: block, epoch: epoch, fence: fence, stop: stop}
		if !isUsed(p.Plan, op) {
			continue
		}
		if len(op.Results) == 1 {
			inlined := p.tryInline(op, here)
			if inlined && !p.Of(op.Result()).hasStep {
				continue
			}
		}
		for _, v := range op.Results {
			p.Of(v).hasStep = true
		}
		for i, arg := range op.Args {
			p.want(arg, useOf(op, i, here))
		}
		for _, inner := range op.Blocks {
			p.inlineBlock(inner, op)
		}
	}
}

// isUsed reports whether op has an effect, or a result that something with an effect needs.
func isUsed(p *Plan, op *ir.Op) bool {
	return op.MustRun() || slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return p.Of(v).use.owner != nil })
}

// ordersLoads reports whether loads before op must happen before it.
func ordersLoads(op *ir.Op) bool { return op.Code != ir.OpStore && op.Effects()&ir.Writes != 0 }

// useOf returns how op wants one of its arguments, given how its own elements are wanted.
func useOf(op *ir.Op, arg int, own use) use {
	own.whole = false
	switch {
	case op.Code == ir.OpGather:
		own.whole = arg == 0
	case matmul.IsMicrokernel(op):
		own.whole = arg == 2 && op.Args[2].Splat() == nil
	case len(op.Results) == 1 && matmul.WindowsOf(op.Result()) != nil:
		own.whole = true
	case op.Code == ir.OpAtomic, op.Code == ir.OpCAS:
		own.again = true // they go an element at a time, which their operands need not
	}
	if isControl(op) || op.Code == ir.OpConcat || matmul.IsMicrokernel(op) {
		own.via = &ir.Op{} // each argument is a tile of its own
	}
	return own
}

// want adds a use of v to those that it has.
func (p inliner) want(v *ir.Value, u use) {
	known := &p.Of(v).use
	if known.owner != nil {
		u.again = u.again || known.again || known.owner != u.owner || known.via != u.via
		u.whole, u.apart = u.whole || known.whole, u.apart && known.apart
	}
	*known = u
}

// tryInline makes op's result inline if that repeats no work but index arithmetic, and moves no load past a barrier that it needs.
// So an inline load is wanted in only one place, and in one direction.
func (p inliner) tryInline(op *ir.Op, here use) bool {
	v := op.Result()
	indexMap, place := p.Facts.Map(v), p.Of(v)
	wanted := place.use
	once := !wanted.again && !wanted.whole && wanted.block == here.block
	switch {
	case affine.IsSingle(v):
		return false
	case p.Facts.IsCheap(v):
		place.hasStep = wanted.whole
	case matmul.WindowsOf(v) != nil:
	case transposes(p.Plan, op):
		return false
	case op.Code == ir.OpLoad:
		if !once || wanted.fence != here.fence || wanted.epoch != here.epoch && !p.memory.ReadOnly(op) || op.Has(ir.Volatile) {
			return false
		}
	case op.Code.IsElementwise() || op.Code == ir.OpGather || matmul.IsQuads(op):
		if !once || wanted.stop != here.stop {
			return false
		}
	case indexMap == nil || wanted.whole || wanted.again && !wanted.apart && leavesGaps(op):
		return false
	}
	place.Inline = true
	if indexMap != nil && op.Code != ir.OpGather && !indexMap.IsIdentity() {
		wanted.via = op
		wanted.again = wanted.again || op.Code == ir.OpBroadcast && !spreadsColumn(p.Plan, op)
		wanted.apart = wanted.apart || op.Code == ir.OpBroadcast && fillsRows(p.Plan, op)
	}
	for i, arg := range op.Args {
		p.want(arg, useOf(op, i, wanted))
	}
	return true
}

// leavesGaps reports whether op takes one element from each row, which is shuffles or a gather each time it is read.
func leavesGaps(op *ir.Op) bool {
	cut, ok := op.Attr.(ir.Cut)
	return ok && op.Args[0].Type.Shape.Stride(cut.Axis) == 1 && op.Result().Type.Shape.Dim(cut.Axis) == 1
}

// fillsRows reports whether a broadcast repeats each element over several vectors.
func fillsRows(p *Plan, op *ir.Op) bool {
	sizes := affine.Squeeze(op.Result().Type.Shape)
	return sizes[len(sizes)-1] >= 2*p.ISA.Lanes && p.Facts.Map(op.Result()).Follow(affine.AlongRows(op.Result())).By == 0
}

// spreadsColumn reports whether a broadcast fills short rows with one element each, which a step of its own would gather.
// It is better loaded by each row.
func spreadsColumn(p *Plan, op *ir.Op) bool {
	x, sizes := op.Args[0], affine.Squeeze(op.Result().Type.Shape)
	length := sizes[len(sizes)-1]
	if length > affine.ShortRow || x.Type.Shape.Size()*length != op.Result().Type.Shape.Size() ||
		p.Facts.Map(op.Result()).Follow(affine.AlongRows(op.Result())).By != 0 {
		return false
	}
	const many = 8 // narrow floats, which are better converted together
	for x.Is(ir.OpReshape) || x.Is(ir.OpFConvert) && x.Type.Shape.Size() < many {
		x = x.Def.Args[0]
	}
	return x.Is(ir.OpLoad) && x.Def.Mask().IsTrue() && !p.Facts.Slope(x.Def.Args[0], affine.AlongRows(x)).Known
}

// transposes reports whether op is a permutation that changes the axis along which vectors lie, and is worth a step.
func transposes(p *Plan, op *ir.Op) bool {
	if op.Code != ir.OpPermute || affine.IsSingle(op.Result()) || p.Facts.IsCheap(op.Result()) {
		return false
	}
	from, to := affine.Squeeze(op.Args[0].Type.Shape), affine.Squeeze(op.Result().Type.Shape)
	last := len(to) - 1
	return p.Facts.Map(op.Result()).Directions[last].Axis != last &&
		affine.WorthTransposing(from[last], p.ISA.Lanes) && affine.WorthTransposing(to[last], p.ISA.Lanes)
}
