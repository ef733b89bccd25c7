package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// This file holds the rules for loops and ifs. Each goes through the op's blocks, and returns nil if the op stays.
// A result or a parameter that is replaced is left in place, unused, for removeDead.

func (s *simplifier) foldFor(op *ir.Op) []*ir.Value {
	body, init := op.Body(), op.Init()
	from, knownFrom := op.From().ConstInt()
	to, knownTo := op.To().ConstInt()
	step, knownStep := op.Step().ConstInt()
	switch {
	case op.From() == op.To() || knownStep && step <= 0 || knownFrom && knownTo && from >= to:
		return dropped(init...)
	case knownFrom && knownTo && knownStep && uint64(to-from) <= uint64(step):
		s.replace(body.Params, append([]*ir.Value{op.From()}, init...))
		return s.inline(body)
	}
	params := op.Carried()
	keep := func(i int) {
		s.replacement[params[i].ID], s.replacement[op.Results[i].ID], body.Yields[i] = init[i], init[i], init[i]
	}
	for i := range params {
		if body.Yields[i] == params[i] || body.Yields[i] == init[i] {
			keep(i)
		}
	}
	s.loopBlocks(op)
	for i, param := range params {
		if body.Yields[i] == param || body.Yields[i] == init[i] && s.replacement[param.ID] == nil {
			s.again = true
		}
	}
	return nil
}

func (s *simplifier) loopBlocks(op *ir.Op) {
	if op.Effects()&ir.Writes != 0 {
		s.known.writes++ // an earlier iteration may have written
	}
	for _, block := range op.Blocks {
		s.block(block)
	}
}

func (s *simplifier) foldWhile(op *ir.Op) []*ir.Value {
	test, body := op.Blocks[0], op.Blocks[1]
	if isInt(test.Yields[0], 0) {
		s.replace(test.Params, op.Args)
		return s.inline(test)[1:]
	}
	for j, passed := range test.Yields[1:] {
		// A value that goes round unchanged. Front ends pass the carried values on in their order.
		if j < len(test.Params) && passed == test.Params[j] && body.Yields[j] == body.Params[j] {
			s.replacement[passed.ID], s.replacement[body.Params[j].ID], s.replacement[op.Results[j].ID] = op.Args[j], op.Args[j], op.Args[j]
		}
	}
	s.loopBlocks(op)
	s.again = s.again || isInt(test.Yields[0], 0)
	return nil
}

func (s *simplifier) foldIf(op *ir.Op) []*ir.Value {
	cond, then, otherwise := op.Args[0], op.Blocks[0], op.Blocks[1]
	if holds, ok := cond.Const(); ok {
		return s.inline(op.Blocks[1-holds])
	}
	s.block(then)
	s.block(otherwise)
	// An if on a parameter stays, since it may be how a loop ends early.
	if (cond.Def != nil || len(then.Ops)+len(otherwise.Ops) == 0) && len(op.Results) <= maxSpeculated && isCheap(then) && isCheap(otherwise) {
		s.Block.Ops = append(append(s.Block.Ops, then.Ops...), otherwise.Ops...)
		s.again = s.again || len(then.Ops)+len(otherwise.Ops) > 0
		results := dropped()
		for i, x := range then.Yields {
			results = append(results, s.Select(cond, x, otherwise.Yields[i]))
		}
		return results
	}
	for i, result := range op.Results {
		switch x, y := then.Yields[i], otherwise.Yields[i]; {
		case x == y:
			s.replacement[result.ID] = x
		case result.Type != cond.Type:
		case (x == cond || x.IsTrue()) && (y == cond || isInt(y, 0)):
			s.replacement[result.ID] = cond
		case isInt(x, 0) && y.IsTrue():
			s.replacement[result.ID] = s.Not(cond)
		}
	}
	return nil
}

// maxSpeculated bounds the ops of a branch, and the results of an if, that may become selects.
const maxSpeculated = 4

// isCheap reports whether a branch is a few quick ops on scalars, which may as well always run.
func isCheap(branch *ir.Block) bool {
	quick := []ir.Code{
		ir.OpConst, ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpNeg, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpCmp, ir.OpSelect,
		ir.OpSExt, ir.OpZExt, ir.OpNarrow,
	}
	isTile := func(v *ir.Value) bool { return !v.Type.IsScalar() }
	return len(branch.Ops) <= maxSpeculated && !slices.ContainsFunc(branch.Yields, isTile) &&
		!slices.ContainsFunc(branch.Ops, func(op *ir.Op) bool {
			return !slices.Contains(quick, op.Code) || isTile(op.Result()) || op.Result().Hint != nil
		})
}
