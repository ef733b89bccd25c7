package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

// run collects the conditions under which, from the start of a row, addresses follow their slopes and masks hold. Scalar
// code tests them once, and so finds how far the row can go with neither masks nor gathers.
type run struct {
	*evaluator
	needs   []*ir.Value // i1 scalars that must hold at the start
	lasts   []*ir.Value // unsigned i64 scalars: the last position that each condition allows
	guarded map[elements]bool
}

// elements is some elements of a value.
type elements struct {
	v  *ir.Value
	at *index
}

// length returns how many of the first n elements, at least one being asked for, meet the run's conditions.
func (r *run) length(n *ir.Value) *ir.Value {
	last := r.combineScalars(ir.OpUMin, r.with(ir.OpSub, n, 1), r.lasts)
	return r.Select(r.combineScalars(ir.OpAnd, r.Bool(ir.Shape{}, true), r.needs), r.with(ir.OpAdd, last, 1), r.long(0))
}

// covers returns whether the first n elements meet the run's conditions.
func (r *run) covers(n int) *ir.Value {
	last := r.combineScalars(ir.OpUMin, r.long(-1), r.lasts)
	return r.combineScalars(ir.OpAnd, r.Cmp(ir.UGe, last, r.long(n-1)), r.needs)
}

// combineScalars combines scalars, those of outer loops first so that their part moves out.
func (r *run) combineScalars(code ir.Code, first *ir.Value, rest []*ir.Value) *ir.Value {
	all := []*ir.Value{first}
	for _, x := range rest {
		if !slices.Contains(all, x) {
			all = append(all, x)
		}
	}
	slices.SortStableFunc(all, func(x, y *ir.Value) int { return r.depth(x) - r.depth(y) })
	total := all[0]
	for _, x := range all[1:] {
		total = r.Arith(code, total, x)
	}
	return total
}

// guard adds what it takes for v to follow its slope.
func (r *run) guard(v *ir.Value, at *index) {
	if !r.facts.Slope(v, at.direction).Guarded || r.guarded[elements{v, at}] {
		return
	}
	if r.guarded == nil {
		r.guarded = map[elements]bool{}
	}
	r.guarded[elements{v, at}] = true
	op := v.Def
	if r.facts.Map(v) != nil {
		r.guard(op.Args[0], r.source(op, at))
		return
	}
	for _, arg := range op.Args {
		r.guard(arg, at)
	}
	switch op.Code {
	case ir.OpSExt, ir.OpZExt:
		r.guardWrap(op.Args[0], at, op.Code == ir.OpSExt)
	case ir.OpAddPtr:
		if op.Args[1].Type.Elem != ir.I64 {
			r.guardWrap(op.Args[1], at, true)
		}
	case ir.OpSDiv, ir.OpUDiv, ir.OpLShr, ir.OpAShr, ir.OpSRem, ir.OpURem, ir.OpAnd:
		r.guardDivision(op, at)
	}
}

// allow lets something that moves by slope a step go as far as room, an unsigned scalar.
func (r *run) allow(room *ir.Value, slope int64) {
	r.lasts = append(r.lasts, r.with(ir.OpUDiv, r.Convert(ir.OpZExt, room, ir.I64), int(max(slope, -slope))))
}

// guardWrap ends the run before x leaves the range of its kind.
func (r *run) guardWrap(x *ir.Value, at *index, signed bool) {
	slope := r.facts.Slope(x, at.direction).By
	if slope == 0 || !r.facts.MayWrap(x, signed) {
		return
	}
	first, least := r.scalar(x, at), uint64(0)
	if signed {
		least = 1 << (first.Type.Elem.Bits() - 1)
	}
	if slope > 0 {
		r.allow(r.sub(r.Const(first.Type, least-1), first), slope)
	} else {
		r.allow(r.sub(first, r.Const(first.Type, least)), slope)
	}
}

// guardDivision ends the run before a dividend passes a multiple of the divisor.
func (r *run) guardDivision(op *ir.Op, at *index) {
	slope := r.facts.Slope(op.Args[0], at.direction).By
	if slope == 0 {
		return
	}
	x := r.scalar(op.Args[0], at)
	var divisor, remainder *ir.Value
	if op.Code.IsDivision() {
		divisor = r.scalar(op.Args[1], at)
		r.needs = append(r.needs, r.Cmp(ir.Ge, x, r.Int(x.Type, 0)), r.Cmp(ir.Gt, divisor, r.Int(x.Type, 0)))
		r.guardWrap(op.Args[0], at, true)
		code := ir.OpURem
		if op.Code == ir.OpSDiv || op.Code == ir.OpSRem {
			code = ir.OpSRem // the same here, and the kernel may need it anyway
		}
		remainder = r.Arith(code, x, divisor)
	} else {
		period, _ := affine.Period(op)
		divisor, remainder = r.Int(x.Type, period), r.with(ir.OpAnd, x, int(period-1))
	}
	if slope > 0 {
		remainder = r.sub(r.with(ir.OpSub, divisor, 1), remainder)
	}
	r.allow(remainder, slope)
}

// conjuncts visits the masks whose conjunction is mask.
func (r *run) conjuncts(mask *ir.Value, at *index, visit func(*ir.Value, *index)) {
	switch {
	case mask.IsTrue():
	case !r.plan.Of(mask).Inline:
		visit(mask, at)
	case mask.Is(ir.OpAnd):
		r.conjuncts(mask.Def.Args[0], at, visit)
		r.conjuncts(mask.Def.Args[1], at, visit)
	case r.facts.Map(mask) != nil && !mask.Is(ir.OpGather):
		r.conjuncts(mask.Def.Args[0], r.source(mask.Def, at), visit)
	default:
		visit(mask, at)
	}
}

// assume adds what it takes for the bounds in mask to hold, and from then on takes them to be true.
// It returns the rest of the mask.
func (r *run) assume(mask *ir.Value, at *index) (rest []elements) {
	r.conjuncts(mask, at, func(part *ir.Value, at *index) {
		if !r.facts.IsBound(part, at.direction) {
			rest = append(rest, elements{part, at})
			return
		}
		r.needs = append(r.needs, r.scalar(part, at))
		if r.facts.Slope(part, at.direction).Known {
			r.guard(part, at)
		} else {
			r.guardComparison(part.Def, at)
		}
		if at.chunk != nil {
			r.remember(part, at, vectors{r.Bool(ir.Shape{}, true)})
		}
	})
	return rest
}

// guardComparison ends the run before a comparison that holds at its start fails.
func (r *run) guardComparison(op *ir.Op, at *index) {
	x, limit, pred := op.Args[0], op.Args[1], op.Attr.(ir.Pred)
	if r.facts.Slope(x, at.direction).By == 0 {
		x, limit, pred = limit, x, pred.Swapped()
	}
	r.guard(x, at)
	r.guard(limit, at)
	slope := r.facts.Slope(x, at.direction).By
	below := pred == ir.Lt || pred == ir.Le || pred == ir.ULt || pred == ir.ULe
	if below != (slope > 0) {
		r.guardWrap(x, at, pred < ir.ULt)
		return
	}
	low, high := r.scalar(x, at), r.scalar(limit, at)
	if !below {
		low, high = high, low
	}
	room := r.sub(high, low)
	if pred == ir.Lt || pred == ir.Gt || pred == ir.ULt || pred == ir.UGt {
		room = r.with(ir.OpSub, room, 1)
	}
	r.allow(room, slope)
}
