package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

func fillPaddings(e *evaluator) {
	for _, row := range e.plan.Paddings {
		e.repeat(row.Bytes(), e.ISA.Lanes*row.Kind.Bytes(), func(i coord) {
			e.Store(indexed(e.scratch.start(row.Span), i, 1), e.Const(e.Vector(row.Kind), row.Bits), nil)
		})
	}
}

// assumeMask is [run.assume] for the mask of an access. If that has a plan.Padding, it leaves out what holds for a whole row or not at all.
func (r *run) assumeMask(op *ir.Op, at *index) (rest []elements) {
	if r.plan.Access(op).Padding == nil {
		return r.assume(op.Mask(), at)
	}
	r.conjuncts(op.Mask(), at, func(part *ir.Value, at *index) {
		if !r.isPerRow(part, at) {
			rest = append(rest, r.assume(part, at)...)
		}
	})
	return rest
}

func (r *run) isPerRow(mask *ir.Value, at *index) bool {
	return r.facts.Slope(mask, at.direction) == affine.Slope{Known: true}
}

// orPadding returns the start of a load's row, or that of its padding if the mask turns the row off.
func (r *run) orPadding(load *ir.Op, at *index, start vec.Address) vec.Address {
	if r == nil || r.plan.Access(load).Padding == nil {
		return start
	}
	var conditions []*ir.Value
	r.conjuncts(load.Mask(), at, func(part *ir.Value, at *index) {
		if r.isPerRow(part, at) {
			conditions = append(conditions, r.scalar(part, at))
		}
	})
	inside, padding := r.combineScalars(ir.OpAnd, r.Bool(ir.Shape{}, true), conditions), r.scratch.start(r.plan.Access(load).Padding.Span)
	return vec.Address{Base: r.Select(inside, r.number(coord{start.Base, start.Disp}), r.number(coord{padding.Base, padding.Disp}))}
}
