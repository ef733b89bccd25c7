package schedule

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// Ahead is the part of a loop that can run some iterations before the rest: certain loads, what their addresses need,
// and all that decides whether the program reaches them. So it reads nothing that the program would not.
type Ahead struct {
	Loads   []*ir.Op
	Ops     map[*ir.Op]bool    // that it needs whole, the loads among them
	Opened  map[*ir.Op]bool    // the ifs of which it needs only a part
	Values  map[*ir.Value]bool // that it uses
	Carried []int              // the places of those among them that the loop carries
}

// Carrying is how a for or a while passes values from one iteration to the next. The lists are the loop's own.
type Carrying struct{ Init, Params, Next []*ir.Value }

// CarryingOf takes a loop apart.
func CarryingOf(loop *ir.Op) Carrying {
	if loop.Code == ir.OpFor {
		return Carrying{loop.Init(), loop.Carried(), loop.Next()}
	}
	return Carrying{loop.Args, loop.Blocks[0].Params, loop.Blocks[1].Yields}
}

// BodyOf returns the block of a for, or the second of a while.
func BodyOf(loop *ir.Op) *ir.Block { return loop.Blocks[len(loop.Blocks)-1] }

// slicer follows a loop's dependences backwards.
type slicer struct {
	*Ahead
	loop   *ir.Op
	around map[*ir.Op]*ir.Op // for each op that is in the loop or its ifs, the if or the loop that holds it
}

// AheadOf collects what some loads of a loop need.
func AheadOf(loop *ir.Op, loads ...*ir.Op) *Ahead {
	a := &Ahead{Loads: loads, Ops: map[*ir.Op]bool{}, Opened: map[*ir.Op]bool{}, Values: map[*ir.Value]bool{}}
	s, roots := slicer{a, loop, map[*ir.Op]*ir.Op{}}, slices.Clone(loads)
	eachOwnOp(loop, func(op, around *ir.Op) {
		s.around[op] = around
		if op.Code == ir.OpExit || op.IsLoop() && op.ContainsCode(ir.OpExit) {
			roots = append(roots, op)
		}
	})
	for _, op := range roots {
		s.include(op)
	}
	if loop.Code == ir.OpWhile {
		s.need(loop.Blocks[0].Yields[0])
	}
	return a
}

// eachOwnOp visits the ops of a loop and of its ifs, each with the op that holds it.
func eachOwnOp(holder *ir.Op, visit func(op, around *ir.Op)) {
	for _, block := range holder.Blocks {
		for _, op := range block.Ops {
			visit(op, holder)
			if op.Code == ir.OpIf {
				eachOwnOp(op, visit)
			}
		}
	}
}

func (s slicer) include(op *ir.Op) {
	s.Ops[op] = true
	s.open(s.around[op])
	for _, v := range op.Inputs() {
		s.need(v)
	}
}

func (s slicer) open(branch *ir.Op) {
	for ; branch != s.loop; branch = s.around[branch] {
		s.Opened[branch] = true
		s.need(branch.Args[0])
	}
}

func (s slicer) need(v *ir.Value) {
	if s.Values[v] {
		return
	}
	s.Values[v] = true
	c, op := CarryingOf(s.loop), v.Def
	switch place := slices.Index(c.Params, v); {
	case place >= 0:
		s.Carried = append(s.Carried, place)
		s.need(c.Next[place])
	case s.loop.Code == ir.OpWhile && slices.Contains(s.loop.Blocks[1].Params, v):
		s.need(s.loop.Blocks[0].Yields[1+slices.Index(s.loop.Blocks[1].Params, v)])
	case s.around[op] == nil:
	case op.Code == ir.OpIf && op.Contains(s.splitsIf):
		s.open(op)
		for _, arm := range op.Blocks {
			s.need(arm.Yields[slices.Index(op.Results, v)])
		}
	default:
		s.include(op)
	}
}

// splitsIf reports whether an if that holds op cannot run ahead as a whole.
func (s slicer) splitsIf(op *ir.Op) bool {
	return op.Code == ir.OpDot || op.Code == ir.OpExit || op.Effects()&ir.Writes != 0 || slices.Contains(s.Loads, op)
}

// each visits the ops that run ahead, at any depth, in the order of the loop.
func (a *Ahead) each(loop *ir.Op, visit func(op *ir.Op)) {
	eachOwnOp(loop, func(op, _ *ir.Op) {
		if a.Ops[op] {
			for inner := range (&ir.Block{Ops: []*ir.Op{op}}).All() {
				visit(inner)
			}
		}
	})
}

// aheadRefusal says why a part of a loop cannot run in an earlier iteration.
func aheadRefusal(k *kernel, loop *ir.Op, a *Ahead) (refused plan.Reason) {
	a.each(loop, func(op *ir.Op) {
		switch {
		case op.IsLoad() && !k.Memory.Stable(op, loop):
			refused = cmp.Or(refused, plan.Because("the loop may write what %s reads", plan.Line(op)))
		case op.IsLoop() && op.ContainsCode(ir.OpExit):
			refused = cmp.Or(refused, plan.Because("the program may end in the inner loop at %s", plan.Line(op)))
		case op.Code == ir.OpDot || !op.IsLoad() && op.Code != ir.OpExit && len(op.Blocks) == 0 && op.Effects() != 0:
			refused = cmp.Or(refused, plan.Because("its addresses, or whether it is reached, depend on the %v at %s", op.Code, plan.Line(op)))
		}
	})
	return refused
}
