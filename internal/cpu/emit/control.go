package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// control emits a for, a while or an if. Only scalars pass through the vector IR's own control flow: the plan has put the
// tiles in buffers, and its copies move them.
func control(e *evaluator, s *plan.Step) {
	op := s.Ops[0]
	if op.IsLoop() {
		e.loops = append(e.loops, op)
		defer func() { e.loops = e.loops[:len(e.loops)-1] }()
	}
	inner := func(i int, params []*ir.Value) []*ir.Value {
		return e.within(false, func() []*ir.Value {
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
		bounds := scalarsOf(e, op.Bounds())
		results = e.For(bounds[0], bounds[1], bounds[2], scalarsOf(e, op.Init()), func(i *ir.Value, carried []*ir.Value) []*ir.Value {
			e.Poll()
			return inner(0, append([]*ir.Value{i}, carried...))
		})
	case ir.OpWhile:
		results = e.While(scalarsOf(e, op.Args), func(params []*ir.Value) []*ir.Value {
			e.Poll()
			return inner(0, params)
		}, func(params []*ir.Value) []*ir.Value { return inner(1, params) })
	}
	bindScalars(e, op.Results, results)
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
