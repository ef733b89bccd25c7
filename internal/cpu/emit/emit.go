// Package emit turns a plan into vector IR, in one sweep over its steps.
//
// Code is emitted on demand: a step asks for some elements of a value, and gets them from scratch memory or has them
// computed there and then. So pointers, indices and masks take no memory. For y[i] = x[i] * x[i] where i < n, a row becomes
//
//	done = how many elements from the start have i < n, in whole iterations    scalar code
//	for 0 … done { load; multiply; store }                                     the main loop: unrolled, with no masks
//	for done … size { mask = i < n; masked load; multiply; masked store }      the general loop
//
// The package has three layers. A builder emits vector IR, and folds, shares and hoists it. An evaluator gives the elements
// of tile IR values that an index names. On those stand a function or a small type for each kind of step and of access.
//
// The choices are the plan's. What is left here is what the builder can fold, and what is tested as the kernel runs.
package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// Emit returns the vector IR of a plan: one program, whose parameters are those of the plan's function.
func Emit(p *plan.Plan) *ir.Func {
	out := ir.NewFunc(p.Func.Name)
	e := &evaluator{builder: newBuilder(out, p.ISA), plan: p, facts: p.Facts, scalars: make([]*ir.Value, p.Func.NumValues())}
	e.packed, e.packedFrom = map[*ir.Value]vec.Address{}, map[*ir.Op]scoped[panels]{}
	for _, param := range p.Func.Body.Params {
		e.scalars[param.ID] = out.AddParam(param.Name, ir.Scalar(plan.HeldAs(param.Type.Elem)))
	}
	e.scratch = scratch{e.builder, e.Scratch(), map[*plan.Buffer]vectors{}, nil}
	fillPaddings(e)
	block(e, p.Body)
	removeUnused(out.Body, make([]bool, out.NumValues()))
	return out
}

// block emits the steps of a block, and returns the scalars that it yields.
func block(e *evaluator, b *plan.Block) []*ir.Value {
	for _, s := range b.Steps {
		step(e, s)
	}
	for _, c := range b.Copies {
		e.begin(nil)
		copyValue(e, c)
	}
	return scalarsOf(e, b.Source.Yields)
}

func step(e *evaluator, s *plan.Step) {
	op := s.Ops[0]
	e.begin(s)
	e.Pos = op.Pos
	switch s.Kind {
	case plan.Nest:
		emitNest(e)
	case plan.Scalar:
		scalarOp(e, op)
	case plan.Control:
		control(e, s)
	case plan.Rearrange:
		for _, c := range s.Copies {
			copyValue(e, c)
		}
	case plan.Transpose:
		transpose(e, op)
	case plan.Pack:
		pack(e, op)
	case plan.Dot:
		dot(e, op)
	case plan.Atomic:
		atomic(e, op)
	case plan.Histogram:
		histogram(e, op)
	}
}

func scalarOp(e *evaluator, op *ir.Op) {
	switch op.Code {
	case ir.OpExit:
		e.Do(ir.OpExit, nil)
	case ir.OpClock:
		e.scalars[op.Result().ID] = e.Value(ir.OpClock, op.Result().Type, nil)
	case ir.OpStore:
		store(e, op, &index{})
	default:
		e.scalars[op.Result().ID] = e.compute(op, &index{})[0]
	}
}

func copyValue(e *evaluator, c plan.Copy) {
	switch {
	case c.From != nil:
		e.scratch.copy(c.To, c.From)
	case affine.IsSingle(c.Value):
		e.scratch.write(c.To, &index{}, e.eval(c.Value, nil))
	default:
		starts := affine.Squeeze(c.Value.Type.Shape)
		starts[len(starts)-1] = 1
		e.overAll(starts, func(start []coord) {
			walkRow(e, c.Loop, start, nil, func(at *index, _ []*ir.Value) []*ir.Value {
				if c.Partner != nil {
					e.scratch.writePairs(c.To, at, e.eval(c.Value, at), e.eval(c.Partner, at))
				} else {
					e.scratch.write(c.To, at, e.eval(c.Value, at))
				}
				return nil
			})
		})
	}
}

// removeUnused drops the addresses and conditions that were worked out and then not wanted.
func removeUnused(block *ir.Block, used []bool) {
	mark := func(values []*ir.Value) {
		for _, v := range values {
			used[v.ID] = true
		}
	}
	mark(block.Yields)
	for i, op := range slices.Backward(block.Ops) {
		if len(op.Blocks) == 0 && op.Effects()&ir.Writes == 0 && !used[op.Result().ID] {
			block.Ops[i] = nil
			continue
		}
		mark(op.Args)
		for _, inner := range op.Blocks {
			removeUnused(inner, used)
		}
	}
	block.Ops = slices.DeleteFunc(block.Ops, func(op *ir.Op) bool { return op == nil })
}
