package prove

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// scope is where a proof is computed, and so which of the kernel's values it may use.
type scope interface {
	calc() calculator
	// value returns the scope's copy of a scalar, and whether that is sure to equal it; or nil.
	value(v *ir.Value) (copied, sure *ir.Value)
	// programs bounds a program's id.
	programs(id *ir.Op) span
	// extremes bounds a tile by looking at it, if that is possible and pays.
	extremes(v *ir.Value) (span, bool)
	// runsInside reports whether the proof is computed anew in each iteration of a loop.
	runsInside(loop *ir.Op) bool
}

// prover writes the proof of one obligation. It takes elements apart into affine forms, and bounds those over all programs,
// iterations and elements in which its conditions hold.
type prover struct {
	*Kernel
	scope
	calculator

	forms     map[element]form
	assumed   map[element]form // what stands for carried values while their increments are being found
	variables map[any]form
	names     int  // of indices, so far
	budget    *int // of elements to take apart

	limits      map[element][]limit
	constraints []form    // none of which is negative
	unreached   *ir.Value // whether the conditions are sure not to hold
}

// limit says that an element is at most other + by, or at least that.
type limit struct {
	other element
	by    int64
	upper bool
}

// maxElements keeps a proof short, and so the time of compiling and of a launch.
const maxElements = 400

func newProver(k *Kernel, s scope) *prover {
	budget := maxElements
	return &prover{
		Kernel: k, scope: s, calculator: s.calc(), budget: &budget, unreached: s.calc().no(),
		forms: map[element]form{}, assumed: map[element]form{}, variables: map[any]form{}, limits: map[element][]limit{},
	}
}

// known returns an integer or a pointer that is the same wherever the proof applies.
func (p *prover) known(v *ir.Value) (_ number, ok bool) {
	if n, ok := v.ConstInt(); ok {
		return p.literal(n), true
	}
	copied, sure := p.value(v)
	if copied == nil || isFalse(sure) {
		return number{}, false
	}
	return p.provided(p.widen(copied, p.Facts.Range(v)), sure), true
}

// assume makes the prover rely on all that holds where c is reached.
func (p *prover) assume(c *Obligation) {
	var conditions []condition
	if c.Mask != nil {
		conditions = p.conjuncts(condition{anyElement(c.Mask, 1), true})
	}
	for _, given := range slices.Backward(c.Given) {
		if shape := given.Cond.Type.Shape; shape.Size() == 1 || shape == c.subject().Type.Shape {
			conditions = append(conditions, p.conjuncts(condition{anyElement(given.Cond, 1), given.Holds})...)
		}
	}
	var inequalities []inequality
	for _, cond := range conditions {
		if cond.v.Is(ir.OpConst) && cond.v.IsTrue() != cond.holds {
			p.unreached = p.yes()
		} else if copied, sure := p.value(cond.v); copied != nil {
			p.unreached = p.or(p.unreached, p.and(sure, p.equals(copied, !cond.holds)))
		} else {
			inequalities = append(inequalities, p.inequalities(cond)...)
		}
	}
	for _, q := range inequalities {
		if q.x.v != nil {
			x := q.x.unextended()
			p.limits[x] = append(p.limits[x], limit{q.y, -q.gap, true})
		}
		y := q.y.unextended()
		p.limits[y] = append(p.limits[y], limit{q.x, q.gap, false})
	}
	for _, loop := range c.Loops {
		p.assumeCounter(loop)
	}
	// Those of the mask, which is the last to cut, go first.
	counters := len(p.constraints)
	for _, q := range inequalities {
		room := form{offset: p.literal(-q.gap)}
		if q.x.v != nil {
			room = p.minus(room, p.exact(q.x))
		}
		room = p.plus(room, p.literal(1), p.exact(q.y))
		if !room.wild() {
			p.constraints = slices.Insert(p.constraints, len(p.constraints)-counters, room)
		}
	}
}

// inequality is x + gap ≤ y. An x with no value is zero.
type inequality struct {
	x, y element
	gap  int64
}

func (p *prover) inequalities(c condition) []inequality {
	x, pred, y, ok := c.comparison()
	switch {
	case !ok || pred == ir.Ne:
	case pred == ir.Eq:
		return []inequality{{x, y, 0}, {y, x, 0}}
	case pred == ir.Lt || pred == ir.Le:
		return []inequality{{x, y, int64(ir.Le - pred)}}
	case p.Facts.Range(y.v).Min >= 0:
		return []inequality{{x, y, int64(ir.ULe - pred)}, {y: x}}
	}
	return nil
}

// assumeCounter adds that a loop's counter is below its end, unless the count of iterations says so already.
func (p *prover) assumeCounter(loop *ir.Op) {
	if p.runsInside(loop) {
		return
	}
	last, multiple := p.exact(element{v: loop.To()}), p.Facts.Divisor(loop.Counter())
	p.unreached = p.or(p.unreached, p.proves(p.end(p.minus(last, p.exact(element{v: loop.From()})), true), p.literal(0)))
	switch {
	case len(last.terms) > 0:
		last.offset = p.sub(last.offset, p.literal(min(multiple, p.Facts.Divisor(loop.To()))))
	case len(p.formOf(element{v: loop.From()}).terms) == 0:
		return
	default:
		below := p.sub(last.offset, p.literal(1))
		last.offset = p.derive(ir.OpAnd, below, p.literal(-multiple), analysis.Interval{Min: below.within.Min & -multiple, Max: below.within.Max})
	}
	if room := p.minus(last, p.formOf(element{v: loop.Counter()})); !room.wild() {
		p.constraints = append(p.constraints, room)
	}
}

// limited returns a variable for an element that nothing bounds but the conditions on it, such as an index from memory.
func (p *prover) limited(e element, f form) form {
	limits := p.limits[e]
	if !slices.ContainsFunc(limits, func(l limit) bool { return l.upper }) {
		return f
	}
	s := p.wrapped(span{p.end(f, false), p.end(f, true)}, e.v.Type.Elem)
	for _, l := range limits {
		other := span{p.literal(0), p.literal(0)}
		if l.other.v != nil {
			other = p.spanOf(l.other)
		}
		if l.upper {
			s.hi = p.tighter(s.hi, p.add(other.hi, p.literal(l.by)), true)
		} else {
			s.lo = p.tighter(s.lo, p.add(other.lo, p.literal(l.by)), false)
		}
	}
	return p.variable(s)
}

// end returns the greatest or the least value of a form, if its variables are independent.
func (p *prover) end(f form, upper bool) number {
	sum := f.offset
	for _, t := range f.terms {
		sum = p.add(sum, p.scaledEnd(*t.variable, t.scale, upper))
	}
	return sum
}

// bound is end, tightened by the constraints. If g ≥ 0 then f ≤ f + λ·g for any λ ≥ 0, and the λ that cancels a variable
// is often the best: with g = n − 1 − (64·program + iota), it turns stride·(64·program + iota) into stride·(n − 1).
func (p *prover) bound(f form, upper bool) number {
	sign, relaxed, changed := int64(-1), f, false
	if upper {
		sign = 1
	}
	for _, g := range p.constraints {
		pivot, scale := pivotOf(relaxed, g)
		if pivot < 0 {
			continue
		}
		lambda := p.max(p.mul(relaxed.terms[pivot].scale, p.literal(-sign*scale/max(scale, -scale))), p.literal(0))
		if lambda.is(0) {
			continue
		}
		// A constraint whose sides may wrap is not used.
		lambda = p.div(lambda, p.literal(max(scale, -scale)))
		lambda = p.choose(p.and(g.offset.ok, lambda.ok), lambda, p.literal(0))
		g.offset.ok = p.yes()
		relaxed, changed = p.plus(relaxed, p.mul(lambda, p.literal(sign)), g), true
	}
	if !changed {
		return p.end(f, upper)
	}
	return p.tighter(p.end(f, upper), p.end(relaxed, upper), upper)
}

// pivotOf returns the term of f, or −1, whose variable has the smallest constant scale in g, and that scale.
func pivotOf(f, g form) (pivot int, scale int64) {
	pivot = -1
	for _, t := range g.terms {
		n, constant := t.scale.constant()
		if i := f.find(t.variable); i >= 0 && constant && n != 0 && summable.Contains(n) && (pivot < 0 || max(n, -n) < max(scale, -scale)) {
			pivot, scale = i, n
		}
	}
	return pivot, scale
}

// spanOf bounds an element, read as signed.
func (p *prover) spanOf(e element) span {
	f := p.formOf(e)
	return p.wrapped(span{p.bound(f, false), p.bound(f, true)}, e.v.Type.Elem)
}

// inside returns whether each element that c accesses is sure to lie in a buffer.
func (p *prover) inside(c *Obligation, b Buffer) *ir.Value {
	size, all := p.literal(int64(c.Pointer.Type.Pointee.Bytes())), analysis.Unbounded()
	var address form
	if c.Index != nil {
		address = p.plus(p.formOf(element{v: c.Origin}), size, p.formOf(anyElement(c.Index, 1)))
	} else {
		address = p.formOf(anyElement(c.Pointer, 1))
	}
	end := p.add(p.bound(address, true), size)
	return p.and(p.proves(p.widen(b.Start, all), p.bound(address, false)), p.proves(end, p.widen(b.End, all)))
}

// certain returns whether a condition is sure to hold.
func (p *prover) certain(c condition) *ir.Value {
	c.element = p.unchanged(c.element)
	*p.budget--
	if copied, sure := p.value(c.v); copied != nil {
		return p.and(sure, p.equals(copied, c.holds))
	}
	switch v := c.v; {
	case *p.budget < 0:
	case v.Is(ir.OpXor) && v.Def.Args[1].IsTrue():
		return p.certain(condition{c.arg(0), !c.holds})
	case v.Is(ir.OpAnd) && c.holds, v.Is(ir.OpOr) && !c.holds:
		return p.and(p.certain(condition{c.arg(0), c.holds}), p.certain(condition{c.arg(1), c.holds}))
	case v.Is(ir.OpAnd), v.Is(ir.OpOr):
		return p.or(p.certain(condition{c.arg(0), c.holds}), p.certain(condition{c.arg(1), c.holds}))
	}
	x, pred, y, ok := c.comparison()
	if !ok {
		return p.no()
	}
	left := p.exact(x)
	gap := p.minus(p.exact(y), left)
	atLeast := func(n int64) *ir.Value { return p.proves(p.literal(n), p.bound(gap, false)) }
	atMost := func(n int64) *ir.Value { return p.proves(p.bound(gap, true), p.literal(n)) }
	switch pred {
	case ir.Eq:
		return p.and(atLeast(0), atMost(0))
	case ir.Ne:
		return p.or(atLeast(1), atMost(-1))
	case ir.Lt, ir.Le:
		return atLeast(int64(ir.Le - pred))
	}
	return p.and(atLeast(int64(ir.ULe-pred)), p.proves(p.literal(0), p.bound(left, false)))
}
