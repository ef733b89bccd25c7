package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// run gathers the conditions under which, from the start of a line, addresses follow their slopes and masks hold.
type run struct {
	needs   []*ir.Value // i1 scalars that must hold at the start
	lasts   []*ir.Value // unsigned i64 scalars: the last position that each condition allows
	guarded map[element]bool
}

type element struct {
	v  *ir.Value
	at *index
}

// length returns how many of the first n elements, at least one being asked for, meet the run's conditions.
func (l *lowering) length(r *run, n *ir.Value) *ir.Value {
	last := l.gather(ir.OpUMin, l.with(ir.OpSub, n, 1), r.lasts)
	return l.Select(l.gather(ir.OpAnd, l.Bool(ir.Shape{}, true), r.needs), l.with(ir.OpAdd, last, 1), l.long(0))
}

// covers returns whether the first n elements meet the run's conditions.
func (l *lowering) covers(r *run, n int) *ir.Value {
	last := l.gather(ir.OpUMin, l.long(-1), r.lasts)
	return l.gather(ir.OpAnd, l.Cmp(ir.UGe, last, l.long(n-1)), r.needs)
}

// gather combines scalars, those of outer loops first so that their part moves out.
func (l *lowering) gather(code ir.Code, first *ir.Value, rest []*ir.Value) *ir.Value {
	all := []*ir.Value{first}
	for _, x := range rest {
		if !slices.Contains(all, x) {
			all = append(all, x)
		}
	}
	slices.SortStableFunc(all, func(x, y *ir.Value) int { return l.depth(x) - l.depth(y) })
	total := all[0]
	for _, x := range all[1:] {
		total = l.Arith(code, total, x)
	}
	return total
}

// guard adds to r what it takes for v to follow its slope.
func (l *lowering) guard(r *run, v *ir.Value, at *index) {
	if !l.facts.slopeAt(v, at).guarded || r.guarded[element{v, at}] {
		return
	}
	if r.guarded == nil {
		r.guarded = map[element]bool{}
	}
	r.guarded[element{v, at}] = true
	op := v.Def
	if l.facts.of(v).reindexing != nil {
		l.guard(r, op.Args[0], l.source(op, at))
		return
	}
	for _, arg := range op.Args {
		l.guard(r, arg, at)
	}
	switch op.Code {
	case ir.OpSExt, ir.OpZExt:
		l.guardWrap(r, op.Args[0], at, op.Code == ir.OpSExt)
	case ir.OpAddPtr:
		if op.Args[1].Type.Elem != ir.I64 {
			l.guardWrap(r, op.Args[1], at, true)
		}
	case ir.OpSDiv, ir.OpUDiv, ir.OpLShr, ir.OpAShr, ir.OpSRem, ir.OpURem, ir.OpAnd:
		l.guardDivision(r, op, at)
	}
}

// allow lets something that moves by slope a step go as far as room, an unsigned scalar.
func (l *lowering) allow(r *run, room *ir.Value, slope int64) {
	r.lasts = append(r.lasts, l.with(ir.OpUDiv, l.Convert(ir.OpZExt, room, ir.I64), int(max(slope, -slope))))
}

// guardWrap ends the run before x leaves the range of its kind.
func (l *lowering) guardWrap(r *run, x *ir.Value, at *index, signed bool) {
	slope := l.facts.slopeAt(x, at).by
	if slope == 0 || !l.facts.mayWrap(x, signed) {
		return
	}
	first, least := l.scalar(x, at), uint64(0)
	if signed {
		least = 1 << (first.Type.Elem.Bits() - 1)
	}
	if slope > 0 {
		l.allow(r, l.sub(l.Const(first.Type, least-1), first), slope)
	} else {
		l.allow(r, l.sub(first, l.Const(first.Type, least)), slope)
	}
}

// guardDivision ends the run before a dividend passes a multiple of the divisor.
func (l *lowering) guardDivision(r *run, op *ir.Op, at *index) {
	slope := l.facts.slopeAt(op.Args[0], at).by
	if slope == 0 {
		return
	}
	x := l.scalar(op.Args[0], at)
	var divisor, remainder *ir.Value
	if isDivision(op) {
		divisor = l.scalar(op.Args[1], at)
		r.needs = append(r.needs, l.Cmp(ir.Ge, x, l.Int(x.Type, 0)), l.Cmp(ir.Gt, divisor, l.Int(x.Type, 0)))
		l.guardWrap(r, op.Args[0], at, true)
		code := ir.OpURem
		if op.Code == ir.OpSDiv || op.Code == ir.OpSRem {
			code = ir.OpSRem // the same here, and the kernel may need it anyway
		}
		remainder = l.Arith(code, x, divisor)
	} else {
		period, _ := periodOf(op)
		divisor, remainder = l.Int(x.Type, period), l.with(ir.OpAnd, x, int(period-1))
	}
	if slope > 0 {
		remainder = l.sub(l.with(ir.OpSub, divisor, 1), remainder)
	}
	l.allow(r, remainder, slope)
}

// conjuncts visits the masks whose conjunction is mask.
func (l *lowering) conjuncts(mask *ir.Value, at *index, visit func(*ir.Value, *index)) {
	switch {
	case mask.IsTrue():
	case !l.plan.isLazy(mask):
		visit(mask, at)
	case mask.Is(ir.OpAnd):
		l.conjuncts(mask.Def.Args[0], at, visit)
		l.conjuncts(mask.Def.Args[1], at, visit)
	case l.facts.of(mask).reindexing != nil && !mask.Is(ir.OpGather):
		l.conjuncts(mask.Def.Args[0], l.source(mask.Def, at), visit)
	default:
		visit(mask, at)
	}
}

// isBound reports whether a run can vouch for mask: it is the same along the line, or sets a slope against a limit.
func (l *lowering) isBound(mask *ir.Value, at *index) bool {
	if l.facts.slopeAt(mask, at).known {
		return true
	}
	if !mask.Is(ir.OpCmp) || !l.facts.of(mask).cheap || mask.Def.Attr.(ir.Pred) <= ir.Ne || mask.Def.Args[0].Type.Elem == ir.Ptr {
		return false
	}
	x, y := l.facts.slopeAt(mask.Def.Args[0], at), l.facts.slopeAt(mask.Def.Args[1], at)
	return x.known && y.is(0) || y.known && x.is(0)
}

// assume adds to r what it takes for the bounds in mask to hold, and from then on takes them to be true.
// It returns the rest of the mask.
func (l *lowering) assume(r *run, mask *ir.Value, at *index) (rest []element) {
	l.conjuncts(mask, at, func(part *ir.Value, at *index) {
		if !l.isBound(part, at) {
			rest = append(rest, element{part, at})
			return
		}
		r.needs = append(r.needs, l.scalar(part, at))
		if l.facts.slopeAt(part, at).known {
			l.guard(r, part, at)
		} else {
			l.guardComparison(r, part.Def, at)
		}
		if at.along != nil {
			l.remember(part, at, vectors{l.Bool(ir.Shape{}, true)})
		}
	})
	return rest
}

// guardComparison ends the run before a comparison that holds at its start fails.
func (l *lowering) guardComparison(r *run, op *ir.Op, at *index) {
	x, limit, pred := op.Args[0], op.Args[1], op.Attr.(ir.Pred)
	if l.facts.slopeAt(x, at).by == 0 {
		x, limit, pred = limit, x, pred.Swapped()
	}
	l.guard(r, x, at)
	l.guard(r, limit, at)
	slope := l.facts.slopeAt(x, at).by
	below := pred == ir.Lt || pred == ir.Le || pred == ir.ULt || pred == ir.ULe
	if below != (slope > 0) {
		l.guardWrap(r, x, at, pred < ir.ULt)
		return
	}
	low, high := l.scalar(x, at), l.scalar(limit, at)
	if !below {
		low, high = high, low
	}
	room := l.sub(high, low)
	if pred == ir.Lt || pred == ir.Gt || pred == ir.ULt || pred == ir.UGt {
		room = l.with(ir.OpSub, room, 1)
	}
	l.allow(r, room, slope)
}
