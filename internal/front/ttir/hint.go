package ttir

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

// amend changes a copy of v's hint. A hint holds wherever the value is used, so a promise that is made only on some
// paths, or of a constant that others will share, is dropped.
func amend(l *lowerer, v *ir.Value, change func(*ir.Hint)) {
	if _, constant := v.Const(); constant || v.ID < l.certainFrom {
		return
	}
	var hint ir.Hint
	if v.Hint != nil {
		hint = *v.Hint
	}
	change(&hint)
	v.Hint = &hint
}

// applyHints records what multiple_of, max_contiguous and max_constancy promise.
func applyHints(l *lowerer, v value, list syntax.Attrs, pos diag.Pos) {
	if len(list) == 0 || v.typ.Class != syntax.Plain || v.typ.IR.Elem.IsFloat() {
		return
	}
	shape := v.typ.IR.Shape
	perAxis := func(name string, isLength bool) []int64 {
		given, axes := list.Get(name).Integers(pos), max(shape.Rank(), 1)
		if len(given) == 1 {
			given = slices.Repeat(given, axes)
		}
		if len(given) != axes || slices.Min(given) < 1 {
			return nil
		}
		numbers := make([]int64, axes)
		for axis, n := range given {
			if isLength && shape.Rank() == 0 {
				n = 1
			} else if isLength {
				n = min(n, shape.Dim(axis))
			}
			numbers[axis] = int64(n & -n)
		}
		return numbers
	}
	if numbers := perAxis("tt.divisibility", false); numbers != nil {
		amend(l, v.parts[0], func(h *ir.Hint) { h.Divisibility = numbers })
	}
	if numbers := perAxis("tt.contiguity", true); numbers != nil {
		amend(l, v.parts[0], func(h *ir.Hint) { h.Contiguity = numbers })
	}
	if numbers := perAxis("tt.constancy", true); numbers != nil {
		amend(l, v.parts[0], func(h *ir.Hint) { h.Constancy = numbers })
	}
}

func assume(l *lowerer, op instance) {
	assumeTrue(l, l.flatten("the condition is", op.args, []*syntax.Type{l.truth})[0], maxConjunctions)
}

// maxConjunctions is how deep assumeTrue looks into "a and b".
const maxConjunctions = 4

// assumeTrue turns a signed comparison with a constant into a range.
func assumeTrue(l *lowerer, cond *ir.Value, depth int) {
	switch {
	case cond.Is(ir.OpAnd) && depth > 0:
		assumeTrue(l, cond.Def.Args[0], depth-1)
		assumeTrue(l, cond.Def.Args[1], depth-1)
	case cond.Is(ir.OpCmp):
		x, y, pred := cond.Def.Args[0], cond.Def.Args[1], cond.Def.Attr.(ir.Pred)
		bound(l, x, pred, y)
		bound(l, y, pred.Swapped(), x)
	}
}

func bound(l *lowerer, x *ir.Value, pred ir.Pred, limit *ir.Value) {
	n, known := limit.ConstInt()
	if !known || n == math.MinInt64 || n == math.MaxInt64 {
		return
	}
	most := int64(x.Type.Elem.Wrap(math.MaxUint64) >> 1)
	r := ir.Range{Min: -most - 1, Max: most}
	if x.Hint != nil && x.Hint.Range != nil {
		r = *x.Hint.Range
	}
	switch pred {
	case ir.Eq:
		r = ir.Range{Min: n, Max: n}
	case ir.Gt:
		r.Min = max(r.Min, n+1)
	case ir.Ge:
		r.Min = max(r.Min, n)
	case ir.Lt:
		r.Max = min(r.Max, n-1)
	case ir.Le:
		r.Max = min(r.Max, n)
	default:
		return
	}
	if r.Min <= r.Max {
		amend(l, x, func(h *ir.Hint) { h.Range = &r })
	}
}
