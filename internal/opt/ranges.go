package opt

import "github.com/tilego/tilego/internal/ir"

// useRanges folds what the ranges of integers decide: values that are constant, comparisons among them; clamps that never
// bite; signed ops on numbers that are never negative; loops of at most one trip; and the bounds checks of views.
func useRanges(f *ir.Func, facts *Facts) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch {
		case op.Code == ir.OpFor:
			foldShortLoop(r, op, facts)
		case op.Code == ir.OpViewLoad || op.Code == ir.OpViewStore:
			markInside(op, facts)
		case op.Code.IsElementwise() && op.Result().Type.Elem.IsInt() || op.Code == ir.OpProgramID || op.Code == ir.OpNumPrograms:
			if v := foldByRange(&r.Builder, op, facts); v != nil {
				r.Replace(op, v)
			}
		}
	})
}

func foldByRange(b *ir.Builder, op *ir.Op, facts *Facts) *ir.Value {
	t := op.Result().Type
	if result := facts.of(op.Result()); result.min == result.max {
		return b.Int(t, result.min)
	}
	if len(op.Args) == 0 || op.Result().Hint != nil {
		return nil
	}
	first, second := op.Args[0], op.Args[len(op.Args)-1]
	x, y := facts.of(first), facts.of(second)
	natural := x.min >= 0 && y.min >= 0
	switch op.Code {
	case ir.OpAbs:
		if natural {
			return first
		}
	case ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax:
		if ordered := x.max <= y.min || y.max <= x.min; ordered && (natural || op.Code <= ir.OpSMax) {
			if isMin := op.Code == ir.OpSMin || op.Code == ir.OpUMin; isMin == (x.max <= y.min) {
				return first
			}
			return second
		}
	case ir.OpSRem, ir.OpURem:
		if natural && x.max < y.min {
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
		if natural && y.min == y.max && y.max&(y.max+1) == 0 && x.max <= y.max {
			return first
		}
	case ir.OpSExt:
		if wide := argsOf(first, ir.OpNarrow); wide != nil && facts.of(wide[0]).within(rangeOfKind(first.Type.Elem)) {
			return b.Resize(ir.OpSExt, wide[0], t.Elem)
		}
	}
	return nil
}

// foldShortLoop gives a loop of no trips or exactly one the bounds from which simplify sees that.
func foldShortLoop(r *ir.Rewriter, loop *ir.Op, facts *Facts) {
	from, to, step := facts.of(loop.Args[0]), facts.of(loop.Args[1]), facts.of(loop.Args[2])
	switch length := to.plus(from.negated()); {
	case from.min >= to.max || step.max <= 0:
		r.Replace(loop, loop.Init()...)
	case length.min > 0 && length.max <= step.min:
		body, t := loop.Blocks[0], loop.Args[0].Type
		replaceUses(body, ir.Mapping{body.Params[0]: loop.Args[0]})
		loop.Args[0], loop.Args[1], loop.Args[2] = r.Int(t, 0), r.Int(t, 1), r.Int(t, 1)
	}
}

func markInside(op *ir.Op, facts *Facts) {
	access := op.ViewAccess()
	for axis, offset := range access.Offsets {
		if at := facts.of(offset).plus(interval{0, extentOf(access, axis) - 1}); at.min >= 0 && at.max < facts.of(access.Sizes[axis]).min {
			access.Inside |= 1 << axis
			op.Attr = access.Inside
		}
	}
}

// extentOf returns how many elements an access covers along an axis of its view.
func extentOf(access ir.ViewAccess, axis int) int64 {
	if axis < access.Leading() {
		return 1
	}
	return int64(access.Tile.Dim(axis - access.Leading()))
}
