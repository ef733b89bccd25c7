package prove

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// number is an integer of a proof. It is computed later, at launch or by the program, and never wraps: it means nothing
// unless ok holds.
type number struct {
	value  *ir.Value         // i64
	ok     *ir.Value         // i1
	within analysis.Interval // what is known of it already, which spares most tests
	wild   bool              // it is a bound only because of its type's width, and so proves nothing
}

// span is the numbers from lo to hi.
type span struct{ lo, hi number }

func (s span) wild() bool { return s.lo.wild || s.hi.wild }

func (x number) constant() (n int64, ok bool) { return x.within.Min, x.within.Min == x.within.Max }

func (x number) is(n int64) bool { return x.within == analysis.Interval{Min: n, Max: n} }

var long, truth = ir.Scalar(ir.I64), ir.Scalar(ir.I1)

// summable bounds the numbers whose sum cannot overflow.
var summable = analysis.Interval{Min: -1 << 61, Max: 1 << 61}

// calculator emits the scalar ops of proofs into one block, each only once.
type calculator struct {
	*ir.Builder
	emitted map[operation]*ir.Value
}

type operation struct {
	code ir.Code
	t    ir.Type
	attr ir.Attr
	args [3]*ir.Value
}

func newCalculator(f *ir.Func, block *ir.Block) calculator {
	return calculator{&ir.Builder{Func: f, Block: block}, map[operation]*ir.Value{}}
}

func (c calculator) op(code ir.Code, t ir.Type, attr ir.Attr, args ...*ir.Value) *ir.Value {
	key := operation{code: code, t: t, attr: attr}
	copy(key.args[:], args)
	v := c.emitted[key]
	if v == nil {
		v = c.Value(code, t, attr, args...)
		c.emitted[key] = v
	}
	return v
}

func (c calculator) yes() *ir.Value { return c.op(ir.OpConst, truth, ir.Bits(1)) }
func (c calculator) no() *ir.Value  { return c.op(ir.OpConst, truth, ir.Bits(0)) }

func isFalse(v *ir.Value) bool {
	bits, known := v.Const()
	return known && bits == 0
}

func (c calculator) and(x, y *ir.Value) *ir.Value {
	switch {
	case x == y || y.IsTrue() || isFalse(x):
		return x
	case x.IsTrue() || isFalse(y):
		return y
	}
	return c.op(ir.OpAnd, truth, nil, x, y)
}

func (c calculator) or(x, y *ir.Value) *ir.Value {
	switch {
	case x == y || isFalse(y) || x.IsTrue():
		return x
	case isFalse(x) || y.IsTrue():
		return y
	}
	return c.op(ir.OpOr, truth, nil, x, y)
}

// equals returns whether the truth value x is want.
func (c calculator) equals(x *ir.Value, want bool) *ir.Value {
	switch {
	case want:
		return x
	case x.IsTrue():
		return c.no()
	case isFalse(x):
		return c.yes()
	}
	return c.op(ir.OpXor, truth, nil, x, c.yes())
}

func (c calculator) literal(n int64) number {
	return number{value: c.op(ir.OpConst, long, ir.Bits(n)), ok: c.yes(), within: analysis.Interval{Min: n, Max: n}}
}

// widen returns a scalar integer or pointer as a number.
func (c calculator) widen(v *ir.Value, within analysis.Interval) number {
	switch {
	case within.Min == within.Max:
		return c.literal(within.Min)
	case v.Type.Elem == ir.Ptr:
		v = c.op(ir.OpBitcast, long, nil, v)
	case v.Type.Elem != ir.I64:
		v = c.op(ir.OpSExt, long, nil, v)
	}
	return number{value: v, ok: c.yes(), within: within}
}

// provided returns x, which means nothing unless ok holds.
func (c calculator) provided(x number, ok *ir.Value) number {
	x.ok = c.and(x.ok, ok)
	return x
}

// derive returns the result of a binary op, which is known to be within an interval.
func (c calculator) derive(code ir.Code, x, y number, within analysis.Interval) number {
	z := number{ok: c.and(x.ok, y.ok), within: within, wild: x.wild || y.wild}
	if n, known := z.constant(); known {
		z.value = c.literal(n).value
	} else {
		z.value = c.op(code, long, nil, x.value, y.value)
	}
	return z
}

// atMost returns whether x ≤ y, if both mean something.
func (c calculator) atMost(x, y number) *ir.Value {
	switch {
	case x.within.Max <= y.within.Min || x.value == y.value:
		return c.yes()
	case x.within.Min > y.within.Max:
		return c.no()
	}
	return c.op(ir.OpCmp, truth, ir.Le, x.value, y.value)
}

// proves returns whether x ≤ y is certain.
func (c calculator) proves(x, y number) *ir.Value {
	if x.wild || y.wild {
		return c.no()
	}
	return c.and(c.and(x.ok, y.ok), c.atMost(x, y))
}

// fits returns whether s means something, and lies in room.
func (c calculator) fits(s span, room analysis.Interval) *ir.Value {
	return c.and(c.and(s.lo.ok, s.hi.ok), c.and(c.atMost(c.literal(room.Min), s.lo), c.atMost(s.hi, c.literal(room.Max))))
}

// confine returns x, which means nothing unless it lies in room.
func (c calculator) confine(x number, room analysis.Interval) number {
	x.ok, x.within = c.fits(span{x, x}, room), clamp(x.within, room)
	return x
}

func clamp(x, room analysis.Interval) analysis.Interval {
	return analysis.Interval{Min: min(max(x.Min, room.Min), room.Max), Max: max(min(x.Max, room.Max), room.Min)}
}

func (c calculator) add(x, y number) number {
	switch {
	case x.is(0):
		return c.provided(y, x.ok)
	case y.is(0):
		return c.provided(x, y.ok)
	case x.within.Plus(y.within) == analysis.Unbounded():
		x, y = c.confine(x, summable), c.confine(y, summable)
	}
	return c.derive(ir.OpAdd, x, y, x.within.Plus(y.within))
}

func (c calculator) sub(x, y number) number { return c.add(x, c.neg(y)) }
func (c calculator) neg(x number) number    { return c.mul(x, c.literal(-1)) }

func (c calculator) mul(x, y number) number {
	switch {
	case x.is(0) || y.is(1):
		return c.provided(x, y.ok)
	case y.is(0) || x.is(1):
		return c.provided(y, x.ok)
	}
	if within := x.within.Times(y.within); within != analysis.Unbounded() {
		return c.derive(ir.OpMul, x, y, within)
	}
	// Numbers with 67 leading zeros between them have a product of at most 61 bits.
	zeros := func(n number) *ir.Value { return c.op(ir.OpClz, long, nil, c.op(ir.OpAbs, long, nil, n.value)) }
	small := c.op(ir.OpCmp, truth, ir.Ge, c.op(ir.OpAdd, long, nil, zeros(x), zeros(y)), c.literal(67).value)
	within := summable
	if x.within.Min >= 0 && y.within.Min >= 0 {
		within.Min = 0
	}
	return c.provided(c.derive(ir.OpMul, x, y, within), small)
}

// div rounds towards zero, and needs a positive divisor.
func (c calculator) div(x, y number) number {
	if y.is(1) {
		return c.provided(x, y.ok)
	}
	y = c.confine(y, analysis.Interval{Min: 1, Max: analysis.Unbounded().Max})
	a, b := x.within, y.within
	return c.derive(ir.OpSDiv, x, y, analysis.Interval{Min: min(a.Min/b.Min, a.Min/b.Max), Max: max(a.Max/b.Min, a.Max/b.Max)})
}

func (c calculator) min(x, y number) number {
	a, b := x.within, y.within
	switch {
	case a.Max <= b.Min || x.value == y.value:
		return c.provided(x, y.ok)
	case b.Max <= a.Min:
		return c.provided(y, x.ok)
	}
	return c.derive(ir.OpSMin, x, y, analysis.Interval{Min: min(a.Min, b.Min), Max: min(a.Max, b.Max)})
}

func (c calculator) max(x, y number) number {
	a, b := x.within, y.within
	switch {
	case a.Min >= b.Max || x.value == y.value:
		return c.provided(x, y.ok)
	case b.Min >= a.Max:
		return c.provided(y, x.ok)
	}
	return c.derive(ir.OpSMax, x, y, analysis.Interval{Min: max(a.Min, b.Min), Max: max(a.Max, b.Max)})
}

// tighter returns the better of two upper bounds, or of two lower ones.
func (c calculator) tighter(x, y number, upper bool) number {
	switch {
	case y.wild:
		return x
	case x.wild:
		return y
	case upper:
		return c.min(x, y)
	}
	return c.max(x, y)
}

// choose returns x if cond holds, and else y. It means something if cond implies that x does, and y always does.
func (c calculator) choose(cond *ir.Value, x, y number) number {
	switch {
	case cond.IsTrue():
		return x
	case isFalse(cond):
		return y
	}
	return number{value: c.op(ir.OpSelect, long, nil, cond, x.value, y.value), ok: c.yes(), within: x.within.Union(y.within), wild: x.wild}
}

// wildFrom is the size from which a bound that only the compiler's ranges give is taken to say nothing.
const wildFrom = 1 << 24

// fixed returns an interval as a span.
func (c calculator) fixed(r analysis.Interval) span {
	s := span{c.literal(r.Min), c.literal(r.Max)}
	s.lo.wild, s.hi.wild = r.Min < -wildFrom && r.Min != r.Max, r.Max > wildFrom && r.Min != r.Max
	return s
}

// wrapped returns the span of a value of kind k whose bits are those of some number in s. It always means something.
func (c calculator) wrapped(s span, k ir.Kind) span {
	room := analysis.RangeOfKind(k)
	fits, all := c.fits(s, room), c.fixed(room)
	s.lo.within, s.hi.within = clamp(s.lo.within, room), clamp(s.hi.within, room)
	return span{c.choose(fits, s.lo, all.lo), c.choose(fits, s.hi, all.hi)}
}

func (c calculator) union(x, y span) span { return span{c.min(x.lo, y.lo), c.max(x.hi, y.hi)} }

// scaled returns the span of factor·x.
func (c calculator) scaled(x span, factor number) span {
	return span{c.scaledEnd(x, factor, false), c.scaledEnd(x, factor, true)}
}

// scaledEnd returns the upper or the lower end of factor·x.
func (c calculator) scaledEnd(x span, factor number, upper bool) number {
	rising, falling := factor.within.Min >= 0, factor.within.Max <= 0
	switch {
	case rising && upper || falling && !upper:
		return c.mul(factor, x.hi)
	case rising || falling:
		return c.mul(factor, x.lo)
	case upper:
		return c.max(c.mul(factor, x.lo), c.mul(factor, x.hi))
	}
	return c.min(c.mul(factor, x.lo), c.mul(factor, x.hi))
}
