package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

// predictor computes index arithmetic ahead of its place in the program, for prefetches. It may be wrong, as after the
// last iteration of a loop.
type predictor struct {
	*evaluator
	known map[*ir.Value]*ir.Value // the scalars so far, with nil for those that cannot be had yet
	later bool                    // the scalars that have been emitted may not hold
}

// thisTime returns the predictor for the rest of the block that is being emitted.
func thisTime(e *evaluator) predictor {
	return predictor{evaluator: e, known: map[*ir.Value]*ir.Value{}}
}

// nextTime returns the predictor for the next iteration of the depth-th loop from the outside, or with 0 for the next program.
// The loops within start again.
func nextTime(e *evaluator, depth int) predictor {
	now, next := thisTime(e), thisTime(e)
	next.later = true
	carry := func(loop *ir.Op, by predictor, values []*ir.Value) {
		for i, v := range values {
			if v.Type.IsScalar() && !v.Type.Elem.IsFloat() {
				next.known[loop.Carried()[i]] = by.element(v, &index{})
			}
		}
	}
	if depth == 0 {
		id := e.Value(ir.OpProgramID, ir.Scalar(ir.I32), ir.Axis(0))
		// What follows the last program's memory may be unmapped, and a prefetch there is slow.
		last := e.with(ir.OpSub, e.Value(ir.OpNumPrograms, id.Type, ir.Axis(0)), 1)
		next.known[id] = e.Arith(ir.OpSMin, e.with(ir.OpAdd, id, 1), last)
	} else if loop := e.loops[depth-1]; loop.Code == ir.OpFor {
		next.known[loop.Counter()] = nextCount(e, loop)
		carry(loop, now, loop.Next())
	}
	for _, loop := range e.loops[depth:] {
		next.known[loop.Counter()] = next.element(loop.From(), &index{})
		carry(loop, next, loop.Init())
	}
	return next
}

func nextCount(e *evaluator, loop *ir.Op) *ir.Value {
	return e.add(e.scalars[loop.Counter().ID], e.scalars[loop.Step().ID])
}

// afterLoops corrects where an access starts next for the last iterations of the loops around it. A product has few steps, and
// would otherwise wait for the first operands of each tile.
func afterLoops(e *evaluator, access *ir.Op, start *ir.Value) *ir.Value {
	const mostLoops = 2
	var ended *ir.Value
	for depth := len(e.loops) - 1; depth >= max(len(e.loops)-mostLoops, 0) && e.loops[depth].Code == ir.OpFor; depth-- {
		loop := e.loops[depth]
		outer, ok := regionOf(nextTime(e, depth), access, coord{})
		if !ok {
			break
		}
		last := e.Cmp(ir.Ge, nextCount(e, loop), e.scalars[loop.To().ID])
		if ended != nil {
			last = e.Arith(ir.OpAnd, last, ended)
		}
		start, ended = e.Select(last, outer.start, start), last
	}
	return start
}

// element returns an element of index arithmetic, or nil.
func (p predictor) element(v *ir.Value, at *index) *ir.Value {
	if !affine.IsSingle(v) {
		if !p.facts.IsCheap(v) {
			return nil
		}
		return p.derive(v.Def, at)
	}
	x, seen := p.known[v]
	if seen {
		return x
	}
	if v.Def != nil && !v.Type.Elem.IsFloat() && (p.later || p.scalars[v.ID] == nil) {
		x = p.derive(v.Def, &index{})
	}
	if x == nil {
		x = p.scalars[v.ID]
	}
	p.known[v] = x
	return x
}

func (p predictor) derive(op *ir.Op, at *index) *ir.Value {
	switch {
	case op.Code == ir.OpProgramID:
		id := p.compute(op, at)[0]
		if moved := p.known[id]; moved != nil {
			return moved
		}
		return id
	case op.Code == ir.OpConst || op.Code == ir.OpIota:
		return p.compute(op, at)[0]
	case affine.IsIndexArithmetic(op):
		args := make([]*ir.Value, len(op.Args))
		for i, arg := range op.Args {
			args[i] = p.element(arg, at)
			if args[i] == nil {
				return nil
			}
		}
		return p.apply(op, args)
	case len(op.Results) == 1 && p.facts.Map(op.Result()) != nil && op.Code != ir.OpGather:
		return p.element(op.Args[0], p.source(op, at))
	}
	return nil
}
