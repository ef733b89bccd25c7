package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// plan says of each value whether it is computed where it is used or in a step of its own.
type plan struct {
	facts  *facts
	values []placement // by value ID
}

type placement struct {
	lazy   bool  // computed by each step that uses it
	kept   bool  // computed by the step that holds its op; a cheap value may be lazy too
	stored bool  // read from scratch memory by some other step
	step   *step // that computes it, if it is kept
	use    use
}

// use sums up where a value's elements are wanted.
type use struct {
	owner *ir.Op    // the op with a step that wants them, if any
	block *ir.Block // the owner's
	epoch int       // the owner's: it changes at everything that a load may not pass
	via   *ir.Op    // the nearest op between the two that rearranges the elements
	again bool      // they are wanted in more than one such way, or more than once each
	whole bool      // they must be in scratch memory
}

func (p *plan) of(v *ir.Value) *placement { return &p.values[v.ID] }

func (p *plan) isLazy(v *ir.Value) bool { return p.of(v).lazy }

// placeValues decides which of f's values are lazy.
func placeValues(f *ir.Func, known *facts) *plan {
	p := &plan{facts: known, values: make([]placement, f.NumValues())}
	p.placeBlock(f.Body, nil)
	return p
}

// placeBlock goes backwards, so that it has seen all the uses of a value when it comes to its op.
func (p *plan) placeBlock(block *ir.Block, parent *ir.Op) {
	for _, v := range block.Yields {
		p.want(v, use{owner: parent, whole: true})
	}
	epoch := 0
	for _, op := range slices.Backward(block.Ops) {
		here := use{owner: op, block: block, epoch: epoch}
		if ordersLoads(op) {
			epoch++
			here.epoch = epoch
		}
		if !p.isUsed(op) {
			continue
		}
		if len(op.Results) == 1 && p.placeLazily(op, here) && !p.of(op.Result()).kept {
			continue
		}
		for _, v := range op.Results {
			p.of(v).kept = true
		}
		for i, arg := range op.Args {
			p.want(arg, wantOf(op, i, here))
		}
		for _, inner := range op.Blocks {
			p.placeBlock(inner, op)
		}
	}
}

func (p *plan) isUsed(op *ir.Op) bool {
	return op.Effects()&ir.Writes != 0 || slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return p.of(v).use.owner != nil })
}

// ordersLoads reports whether loads before op must happen before it.
func ordersLoads(op *ir.Op) bool { return op.Code != ir.OpStore && op.Effects()&ir.Writes != 0 }

// wantOf returns how op wants one of its arguments, given how its own elements are wanted.
func wantOf(op *ir.Op, arg int, own use) use {
	own.whole = false
	switch op.Code {
	case ir.OpGather:
		own.whole = arg == 0
	case ir.OpDot:
		own.whole = arg == 2 && op.Args[2].Splat() == nil
	case ir.OpAtomic, ir.OpCAS, ir.OpHistogram:
		own.again = true // they go an element at a time, which their operands need not
	}
	if isControl(op) || op.Code == ir.OpConcat || op.Code == ir.OpDot {
		own.via = &ir.Op{} // each argument is a tile of its own
	}
	return own
}

func (p *plan) want(v *ir.Value, u use) {
	known := &p.of(v).use
	if known.owner != nil {
		u.again = u.again || known.again || known.owner != u.owner || known.via != u.via
		u.whole = u.whole || known.whole
	}
	*known = u
}

// placeLazily makes op's result lazy if that repeats no work but index arithmetic, and moves no load past a barrier.
func (p *plan) placeLazily(op *ir.Op, here use) bool {
	v := op.Result()
	known, place := p.facts.of(v), p.of(v)
	wanted := place.use
	once := !wanted.again && !wanted.whole && wanted.block == here.block
	switch {
	case isSingle(v):
		return false
	case known.cheap:
		place.kept = wanted.whole
	case p.transposes(op):
		return false
	case op.Code == ir.OpLoad:
		if !once || wanted.epoch != here.epoch || op.Has(ir.Volatile) {
			return false
		}
	case op.Code.IsElementwise() || op.Code == ir.OpGather:
		if !once {
			return false
		}
	case known.reindexing == nil || wanted.whole:
		return false
	}
	place.lazy = true
	if known.reindexing != nil && op.Code != ir.OpGather && !known.reindexing.isIdentity() {
		wanted.via = op
		wanted.again = wanted.again || op.Code == ir.OpBroadcast
	}
	for i, arg := range op.Args {
		p.want(arg, wantOf(op, i, wanted))
	}
	return true
}

// transposes reports whether op is a permutation that changes the axis along which vectors lie, and is worth a step.
func (p *plan) transposes(op *ir.Op) bool {
	if op.Code != ir.OpPermute || isSingle(op.Result()) || p.facts.of(op.Result()).cheap {
		return false
	}
	from, to := extents(op.Args[0].Type.Shape), extents(op.Result().Type.Shape)
	last := len(to) - 1
	return p.facts.of(op.Result()).reindexing.moves[last].axis != last &&
		worthTransposing(from[last], p.facts.lanes) && worthTransposing(to[last], p.facts.lanes)
}
