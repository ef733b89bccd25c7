package visa

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// jumpIf sends the lanes in which guard holds to a label. All lanes agree on a guard of one channel.
func (s *selector) jumpIf(guard, label operand) {
	op := opGoto
	if guard.count == 1 {
		op = opJump
	}
	s.emit(op, operand{}, label).guard = guard
}

func (s *selector) jumpUnless(v *ir.Value, label operand) {
	s.jumpIf(s.holds(v, s.width(s.of(v))).minus(), label)
}

// variablesFor places values that are assigned at several points, and starts their lives.
func (s *selector) variablesFor(values []*ir.Value) []operand {
	for _, v := range values {
		o := s.place(v, s.lanes)
		if !o.of.mutable {
			o.of.mutable = true
			s.emit(opLifetime, o)
		}
	}
	return s.all(values)
}

// assign copies values to their variables, all at once.
func (s *selector) assign(to []operand, values []*ir.Value) {
	from, written := s.all(values), map[*variable]bool{}
	for i, o := range from {
		if to[i].samePlace(o) {
			continue
		}
		if o.form == region && written[o.of] {
			from[i] = s.fresh(o.typ, o.count)
			s.move(from[i], o)
		}
		written[to[i].of] = true
	}
	for i, o := range from {
		s.move(to[i], o)
	}
}

func (s *selector) defineAll(values []*ir.Value, operands []operand) {
	for i, v := range values {
		s.define(v, operands[i])
	}
}

// countedLoop tests once at the top, and then at the bottom by the distance that is left, which cannot wrap.
func (s *selector) countedLoop(op *ir.Op) {
	body, top, end := op.Body(), s.freshLabel(), s.freshLabel()
	from, to, step := s.of(op.From()).signed(), s.of(op.To()).signed(), s.of(op.Step()).signed()
	counter := s.fresh(typeD, s.width(from, to, step))
	counter.of.mutable, s.values[op.Counter().ID] = true, counter.as(typeUD)
	s.planCarried(body, op.Carried())
	carried := s.variablesFor(op.Carried())
	s.assign(carried, op.Init())
	s.move(counter, from)
	s.jumpIf(s.test(counter.count, "ge", counter, to), end)
	if !thread.StepsForward(op) {
		s.jumpIf(s.test(counter.count, "le", step, constant(typeD, 0)), end)
	}

	s.emit(opLabel, operand{}, top)
	s.block(body)
	s.assign(carried, body.Yields)
	left := s.value(opAdd, typeD, to, counter.minus())
	s.emit(opAdd, counter, counter, step)
	s.jumpIf(s.test(counter.count, "gt", left.as(typeUD), step.as(typeUD)), top)
	s.emit(opLabel, operand{}, end)
	s.defineAll(op.Results, carried)
}

func (s *selector) whileLoop(op *ir.Op) {
	test, body, top, end := op.Blocks[0], op.Blocks[1], s.freshLabel(), s.freshLabel()
	s.planCarried(body, body.Params)
	carried, passed := s.variablesFor(test.Params), s.variablesFor(body.Params)
	s.assign(carried, op.Args)
	s.emit(opLabel, operand{}, top)
	s.block(test)
	s.assign(passed, test.Yields[1:])
	s.jumpUnless(test.Yields[0], end)
	s.block(body)
	s.assign(carried, body.Yields)
	s.emit(opJump, operand{}, top)
	s.emit(opLabel, operand{}, end)
	s.defineAll(op.Results, passed)
}

func (s *selector) branch(op *ir.Op) {
	then, otherwise, skip := op.Blocks[0], op.Blocks[1], s.freshLabel()
	results := s.variablesFor(op.Results)
	for _, block := range op.Blocks {
		s.planYields(block, results)
	}
	s.jumpUnless(op.Args[0], skip)
	s.block(then)
	s.assign(results, then.Yields)
	if len(otherwise.Ops)+len(results) == 0 {
		s.emit(opLabel, operand{}, skip)
		return
	}
	end := s.freshLabel()
	s.emit(opJump, operand{}, end)
	s.emit(opLabel, operand{}, skip)
	s.block(otherwise)
	s.assign(results, otherwise.Yields)
	s.emit(opLabel, operand{}, end)
}

// tuples returns the lists of op's operands that must lie in consecutive registers.
func (s *selector) tuples(op *ir.Op) [][]*ir.Value {
	switch thread.CodeOf(op) {
	case thread.MMA:
		const rows = 8
		b := len(op.Args) - 2*rows
		return [][]*ir.Value{op.Args[:b], op.Args[b : b+rows], op.Args[b+rows:]}
	case thread.Store, thread.StoreShared, thread.BlockStore:
		if values := thread.Rest(op); len(values) > 1 && values[0].Type.Elem.Bytes() >= 4 {
			return [][]*ir.Value{values}
		}
	}
	return nil
}

// planTuples has the values of a tuple computed straight into it, if the block computes them all.
func (s *selector) planTuples(block *ir.Block) {
	for _, op := range block.Ops {
		for _, tuple := range s.tuples(op) {
			s.plan(tuple, func(v *ir.Value) bool {
				return s.blocks[v.ID] == block && v.Def != nil && (writesResult(v.Def) || v.Is(ir.OpIf))
			})
		}
		for _, v := range op.Results {
			s.blocks[v.ID] = block
		}
	}
}

// writesResult reports whether op can put its result anywhere at no cost.
func writesResult(op *ir.Op) bool {
	code := thread.CodeOf(op)
	return op.Code.IsElementwise() && op.Code != ir.OpBitcast || code == thread.Pack || code == thread.ConvertPair || code == thread.BlockLoad ||
		(code == thread.Load || code == thread.LoadShared) && len(op.Results) == 1
}

// planYields has an arm of an if compute its results in their places.
func (s *selector) planYields(block *ir.Block, results []operand) {
	for _, op := range block.Ops {
		for _, v := range op.Results {
			s.blocks[v.ID] = block
		}
	}
	for i, v := range block.Yields {
		if s.blocks[v.ID] == block && s.uses[v.ID] == 1 && writesResult(v.Def) {
			s.values[v.ID] = results[i]
		}
	}
}

// planCarried carries sums round a loop in the tuples in which products take them.
func (s *selector) planCarried(body *ir.Block, params []*ir.Value) {
	for _, v := range params {
		s.blocks[v.ID] = body
	}
	for op := range body.All() {
		for _, tuple := range s.tuples(op) {
			s.plan(tuple, func(v *ir.Value) bool { return v.Def == nil && s.blocks[v.ID] == body })
		}
	}
}

func (s *selector) plan(tuple []*ir.Value, suits func(*ir.Value) bool) {
	for i, v := range tuple {
		if !suits(v) || s.of(v).form != absent || slices.Contains(tuple[:i], v) {
			return
		}
	}
	whole := s.fresh(typeOf(tuple[0]), len(tuple)*s.lanes)
	for i, v := range tuple {
		s.values[v.ID] = whole.elements(i*s.lanes, s.lanes)
	}
}
