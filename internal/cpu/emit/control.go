package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// control emits a for, a while or an if. Only scalars and the tiles that are held in registers pass through the vector
// IR's own control flow: the plan has put the other tiles in buffers, and its copies move them.
func control(e *evaluator, s *plan.Step) {
	op := s.Ops[0]
	if op.IsLoop() {
		rewind(e, op)
		e.loops = append(e.loops, op)
		defer func() { e.loops = e.loops[:len(e.loops)-1] }()
	}
	inner := func(i int, params []*ir.Value) []*ir.Value {
		return e.within(s.Unrolled, func() []*ir.Value {
			bindScalars(e, op.Blocks[i].Params, params)
			return block(e, s.Blocks[i])
		})
	}
	for _, c := range s.Copies {
		copyValue(e, c)
	}
	var results []*ir.Value
	switch op.Code {
	case ir.OpIf:
		results = e.If(e.scalars[op.Args[0].ID], func() []*ir.Value { return inner(0, nil) }, func() []*ir.Value { return inner(1, nil) })
	case ir.OpFor:
		results = countedLoop(e, s, inner)
	case ir.OpWhile:
		results = e.While(scalarsOf(e, op.Args), func(params []*ir.Value) []*ir.Value {
			e.Poll()
			return inner(0, params)
		}, func(params []*ir.Value) []*ir.Value { return inner(1, params) })
	}
	bindScalars(e, op.Results, results)
}

// countedLoop emits a for, and returns its scalar results.
func countedLoop(e *evaluator, s *plan.Step, body func(block int, params []*ir.Value) []*ir.Value) []*ir.Value {
	bounds, state := scalarsOf(e, s.Ops[0].Bounds()), scalarsOf(e, s.Ops[0].Init())
	scalars := len(state)
	var places []vec.Address
	var starts []int // of each held tile's vectors in the state, and then its end
	for _, v := range s.Held {
		b := e.plan.Of(v).Buffer
		starts = append(starts, len(state))
		for _, at := range e.scratch.vectorsOf(b, v.Type.Shape) {
			places, state = append(places, at), append(state, e.Load(e.Vector(b.Kind), at, nil))
		}
	}
	starts = append(starts, len(state))
	state = e.For(bounds[0], bounds[1], bounds[2], state, func(i *ir.Value, carried []*ir.Value) []*ir.Value {
		e.Poll()
		carried = slices.Clone(carried)
		for j, v := range s.Held {
			e.scratch.held[e.plan.Of(v).Buffer] = carried[starts[j]:starts[j+1]]
		}
		next := body(0, append([]*ir.Value{i}, carried[:scalars]...))
		clear(e.scratch.held)
		return append(next, carried[scalars:]...)
	})
	for i, at := range places {
		e.Store(at, state[scalars+i], nil)
	}
	return state[:scalars]
}

// scalarsOf returns what stands for those of values that have one element.
func scalarsOf(e *evaluator, values []*ir.Value) (scalars []*ir.Value) {
	for _, v := range values {
		if affine.IsSingle(v) {
			scalars = append(scalars, e.scalars[v.ID])
		}
	}
	return scalars
}

// bindScalars lets scalars stand, in order, for those of values that have one element.
func bindScalars(e *evaluator, values, scalars []*ir.Value) {
	for _, v := range values {
		if affine.IsSingle(v) {
			e.scalars[v.ID], scalars = scalars[0], scalars[1:]
		}
	}
}
