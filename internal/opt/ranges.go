package opt

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// useRanges folds what the ranges of integers decide: values that are constant, comparisons among them; clamps that never
// bite; signed ops on numbers that are never negative; ops on i64 that fit in i32; loops of at most one iteration;
// and the bounds checks of views.
func useRanges(f *ir.Func, facts *analysis.Facts) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch {
		case op.Code == ir.OpFor:
			foldShortLoop(r, op, facts)
		case op.Code == ir.OpViewLoad || op.Code == ir.OpViewStore:
			markInside(op, facts)
		case op.Code.IsElementwise() && op.Result().Type.Elem.IsInt() || op.Code == ir.OpProgramID || op.Code == ir.OpNumPrograms:
			v := foldByRange(&r.Builder, op, facts)
			if v != nil {
				r.Replace(op, v)
			} else if op.Code.IsElementwise() {
				narrowToWords(&r.Builder, op, facts)
			}
		}
	})
}

func foldByRange(b *ir.Builder, op *ir.Op, facts *analysis.Facts) *ir.Value {
	t := op.Result().Type
	if result := facts.Range(op.Result()); result.Min == result.Max {
		return b.Int(t, result.Min)
	}
	if len(op.Args) == 0 || op.Result().Hint != nil {
		return nil
	}
	first, second := op.Args[0], op.Args[len(op.Args)-1]
	x, y := facts.Range(first), facts.Range(second)
	natural := x.Min >= 0 && y.Min >= 0
	switch op.Code {
	case ir.OpAbs:
		if natural {
			return first
		}
	case ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax:
		if ordered := x.Max <= y.Min || y.Max <= x.Min; ordered && (natural || op.Code <= ir.OpSMax) {
			if isMin := op.Code == ir.OpSMin || op.Code == ir.OpUMin; isMin == (x.Max <= y.Min) {
				return first
			}
			return second
		}
	case ir.OpSRem, ir.OpURem:
		if natural && x.Max < y.Min {
			return first
		}
		if natural {
			op.Code = ir.OpURem
		}
	case ir.OpSDiv:
		if natural {
			op.Code = ir.OpUDiv
		}
	case ir.OpAnd:
		if natural && y.Min == y.Max && y.Max&(y.Max+1) == 0 && x.Max <= y.Max {
			return first
		}
	case ir.OpSExt:
		if wide := argsOf(first, ir.OpNarrow); wide != nil && facts.Range(wide[0]).Within(analysis.RangeOfKind(first.Type.Elem)) {
			return b.Resize(ir.OpSExt, wide[0], t.Elem)
		}
	}
	return nil
}

// foldShortLoop gives a loop of no iterations or exactly one the bounds from which simplify sees that.
func foldShortLoop(r *ir.Rewriter, loop *ir.Op, facts *analysis.Facts) {
	from, to, step := facts.Range(loop.From()), facts.Range(loop.To()), facts.Range(loop.Step())
	switch length := to.Plus(from.Negated()); {
	case from.Min >= to.Max || step.Max <= 0:
		r.Replace(loop, loop.Init()...)
	case length.Min > 0 && length.Max <= step.Min:
		body, t := loop.Body(), loop.From().Type
		body.ReplaceUses(ir.Mapping{loop.Counter(): loop.From()})
		loop.SetBounds(r.Int(t, 0), r.Int(t, 1), r.Int(t, 1))
	}
}

func markInside(op *ir.Op, facts *analysis.Facts) {
	access := op.ViewAccess()
	for axis, offset := range access.Offsets {
		at := facts.Range(offset).Plus(analysis.Interval{Min: 0, Max: analysis.ExtentOf(access, axis) - 1})
		if at.Min >= 0 && at.Max < facts.Range(access.Sizes[axis]).Min {
			access.Inside |= 1 << axis
			op.Attr = access.Inside
		}
	}
}
