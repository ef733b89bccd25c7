package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// linear describes every element of an integer or a pointer as a sum: scalars, read as signed and scaled, plus a number
// in rest. The element equals the sum in its low bits. Pointers are counted in pointees.
type linear struct {
	terms []term
	rest  interval
	bits  int // 0 if nothing is known
}

type term struct {
	value *ir.Value
	scale int64
}

// Limits that keep a linear form short, and its arithmetic far from overflow.
const (
	maxLinearOps = 48
	maxScale     = 1 << 40
	maxSum       = 1 << 60
)

// linearizer takes values apart, but for the scalars that it is told to leave whole.
type linearizer struct {
	facts  *Facts
	whole  func(*ir.Value) bool
	budget int
}

func (facts *Facts) linear(v *ir.Value, whole func(*ir.Value) bool) linear {
	l := linearizer{facts: facts, whole: whole, budget: maxLinearOps}
	return l.of(v)
}

func (l *linearizer) of(v *ir.Value) linear {
	known, width := l.facts.of(v).interval, v.Type.Elem.Bits()
	if known.min == known.max {
		return linear{rest: known, bits: width}
	}
	if l.budget--; l.budget > 0 && v.Def != nil && (!v.Type.IsScalar() || l.whole == nil || !l.whole(v)) {
		if sum := l.split(v.Def); sum.bits > 0 {
			sum.bits = min(sum.bits, width)
			return sum
		}
	}
	switch {
	case v.Type.IsScalar():
		return linear{terms: []term{{v, 1}}, bits: width}
	case known.magnitude() < maxSum:
		return linear{rest: known, bits: width}
	}
	return linear{}
}

func (l *linearizer) split(op *ir.Op) linear {
	switch op.Code {
	case ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpNarrow:
		return l.of(op.Args[0])
	case ir.OpAdd:
		return l.of(op.Args[0]).plus(l.of(op.Args[1]))
	case ir.OpSub:
		return l.of(op.Args[0]).plus(l.of(op.Args[1]).times(-1))
	case ir.OpNeg:
		return l.of(op.Args[0]).times(-1)
	case ir.OpAddPtr:
		return l.of(op.Args[0]).plus(l.extended(op.Args[1], true))
	case ir.OpSExt, ir.OpZExt:
		return l.extended(op.Args[0], op.Code == ir.OpSExt)
	case ir.OpMul:
		if n, ok := op.Args[1].ConstInt(); ok {
			return l.of(op.Args[0]).times(n)
		}
	case ir.OpShl:
		if n, ok := op.Args[1].ConstInt(); ok && 0 <= n && n < 40 {
			return l.of(op.Args[0]).times(1 << n)
		}
	}
	return linear{}
}

// extended returns the form of v made wider. It holds in all the bits only if the sum cannot wrap.
func (l *linearizer) extended(v *ir.Value, signed bool) linear {
	sum, room := l.of(v), rangeOfKind(v.Type.Elem)
	if !signed {
		room.min = 0
	}
	if sum.bits == v.Type.Elem.Bits() && sum.bounds(l.facts).within(room) {
		sum.bits = 64
	}
	return sum
}

func (x linear) plus(y linear) linear {
	sum := linear{terms: slices.Clone(x.terms), rest: x.rest.plus(y.rest), bits: min(x.bits, y.bits)}
	for _, t := range y.terms {
		if i := slices.IndexFunc(sum.terms, func(u term) bool { return u.value == t.value }); i >= 0 {
			sum.terms[i].scale += t.scale
		} else {
			sum.terms = append(sum.terms, t)
		}
	}
	sum.terms = slices.DeleteFunc(sum.terms, func(t term) bool { return t.scale == 0 })
	if sum.rest.magnitude() >= maxSum {
		return linear{}
	}
	return sum
}

func (x linear) times(n int64) linear {
	factor := interval{n, n}
	product := linear{rest: x.rest.times(factor), bits: x.bits}
	for _, t := range x.terms {
		if factor.times(interval{t.scale, t.scale}).magnitude() > maxScale {
			return linear{}
		}
		product.terms = append(product.terms, term{t.value, t.scale * n})
	}
	if product.rest.magnitude() >= maxSum {
		return linear{}
	}
	return product
}

// bounds returns the range of the sum, before it wraps.
func (x linear) bounds(facts *Facts) interval {
	sum := x.rest
	for _, t := range x.terms {
		part := facts.of(t.value).times(interval{t.scale, t.scale})
		if sum = sum.plus(part); max(part.magnitude(), sum.magnitude()) >= maxSum {
			return unbounded()
		}
	}
	return sum
}

// trips describes a loop to those who compare one of its trips with another.
type trips struct {
	loop    *ir.Op
	counter *ir.Value // nil for a while
	varies  map[*ir.Value]bool
}

func tripsOf(loop *ir.Op) *trips {
	t := &trips{loop: loop, varies: map[*ir.Value]bool{}}
	if loop.Code == ir.OpFor {
		t.counter = loop.Blocks[0].Params[0]
	}
	t.note(loop.Blocks)
	return t
}

func (t *trips) note(blocks []*ir.Block) {
	for _, block := range blocks {
		for _, v := range block.Params {
			t.varies[v] = true
		}
		for _, op := range block.Ops {
			for _, v := range op.Results {
				t.varies[v] = true
			}
			t.note(op.Blocks)
		}
	}
}

func (t *trips) invariant(v *ir.Value) bool { return !t.varies[v] }

// slope returns the scale of the counter in x, and whether all other terms are the same in every trip.
func (t *trips) slope(x linear) (slope int64, ok bool) {
	for _, term := range x.terms {
		if term.value == t.counter {
			slope = term.scale
		} else if t.varies[term.value] {
			return 0, false
		}
	}
	return slope, x.bits > 0
}
