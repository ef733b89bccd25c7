package analysis

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Linear describes every element of an integer or a pointer as a sum: scalars, read as signed and scaled, plus a number
// in Rest. The element equals the sum in its low bits. Pointers are counted in pointees.
type Linear struct {
	Terms []Term
	Rest  Interval
	Bits  int // 0 if nothing is known
}

// Term is a scaled scalar.
type Term struct {
	Value *ir.Value
	Scale int64
}

// Limits that keep a linear form short, and its arithmetic far from overflow.
const (
	MaxLinearOps = 48
	MaxScale     = 1 << 40
	MaxSum       = 1 << 60
)

// linearizer takes values apart, but for the scalars that it is told to leave whole.
type linearizer struct {
	facts  *Facts
	whole  func(*ir.Value) bool
	budget int
}

// LinearOf takes v apart, but for the scalars that whole, if it is not nil, accepts.
func LinearOf(facts *Facts, v *ir.Value, whole func(*ir.Value) bool) Linear {
	l := linearizer{facts: facts, whole: whole, budget: MaxLinearOps}
	return l.of(v)
}

func (l *linearizer) of(v *ir.Value) Linear {
	known, width := l.facts.of(v).Interval, v.Type.Elem.Bits()
	if known.Min == known.Max {
		return Linear{Rest: known, Bits: width}
	}
	l.budget--
	if l.budget > 0 && v.Def != nil && (!v.Type.IsScalar() || l.whole == nil || !l.whole(v)) {
		if sum := l.split(v.Def); sum.Bits > 0 {
			sum.Bits = min(sum.Bits, width)
			return sum
		}
	}
	switch {
	case v.Type.IsScalar():
		return Linear{Terms: []Term{{v, 1}}, Bits: width}
	case known.Magnitude() < MaxSum:
		return Linear{Rest: known, Bits: width}
	}
	return Linear{}
}

func (l *linearizer) split(op *ir.Op) Linear {
	switch op.Code {
	case ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpNarrow:
		return l.of(op.Args[0])
	case ir.OpAdd:
		return l.of(op.Args[0]).Plus(l.of(op.Args[1]))
	case ir.OpSub:
		return l.of(op.Args[0]).Plus(l.of(op.Args[1]).Times(-1))
	case ir.OpNeg:
		return l.of(op.Args[0]).Times(-1)
	case ir.OpAddPtr:
		return l.of(op.Args[0]).Plus(l.extended(op.Args[1], true))
	case ir.OpSExt, ir.OpZExt:
		return l.extended(op.Args[0], op.Code == ir.OpSExt)
	case ir.OpMul:
		if n, ok := op.Args[1].ConstInt(); ok {
			return l.of(op.Args[0]).Times(n)
		}
	case ir.OpShl:
		if n, ok := op.Args[1].ConstInt(); ok && 0 <= n && n < 40 {
			return l.of(op.Args[0]).Times(1 << n)
		}
	}
	return Linear{}
}

// extended returns the form of v made wider. It holds in all the bits only if the sum cannot wrap.
func (l *linearizer) extended(v *ir.Value, signed bool) Linear {
	sum, room := l.of(v), RangeOfKind(v.Type.Elem)
	if !signed {
		room.Min = 0
	}
	if sum.Bits == v.Type.Elem.Bits() && sum.Bounds(l.facts).Within(room) {
		sum.Bits = 64
	}
	return sum
}

// Plus returns x + y.
func (x Linear) Plus(y Linear) Linear {
	sum := Linear{Terms: slices.Clone(x.Terms), Rest: x.Rest.Plus(y.Rest), Bits: min(x.Bits, y.Bits)}
	for _, t := range y.Terms {
		if i := slices.IndexFunc(sum.Terms, func(u Term) bool { return u.Value == t.Value }); i >= 0 {
			sum.Terms[i].Scale += t.Scale
		} else {
			sum.Terms = append(sum.Terms, t)
		}
	}
	sum.Terms = slices.DeleteFunc(sum.Terms, func(t Term) bool { return t.Scale == 0 })
	if sum.Rest.Magnitude() >= MaxSum {
		return Linear{}
	}
	return sum
}

// Times returns n·x.
func (x Linear) Times(n int64) Linear {
	factor := Interval{n, n}
	product := Linear{Rest: x.Rest.Times(factor), Bits: x.Bits}
	for _, t := range x.Terms {
		if factor.Times(Interval{t.Scale, t.Scale}).Magnitude() > MaxScale {
			return Linear{}
		}
		product.Terms = append(product.Terms, Term{t.Value, t.Scale * n})
	}
	if product.Rest.Magnitude() >= MaxSum {
		return Linear{}
	}
	return product
}

// Bounds returns the range of the sum, before it wraps.
func (x Linear) Bounds(facts *Facts) Interval {
	sum := x.Rest
	for _, t := range x.Terms {
		part := facts.of(t.Value).Times(Interval{t.Scale, t.Scale})
		sum = sum.Plus(part)
		if max(part.Magnitude(), sum.Magnitude()) >= MaxSum {
			return Unbounded()
		}
	}
	return sum
}

// Loop describes a loop to those who compare one of its iterations with another.
type Loop struct {
	Op      *ir.Op
	Counter *ir.Value // nil for a while
	varies  map[*ir.Value]bool
}

// LoopOf describes a counted loop or a while.
func LoopOf(loop *ir.Op) *Loop {
	t := &Loop{Op: loop, varies: map[*ir.Value]bool{}}
	if loop.Code == ir.OpFor {
		t.Counter = loop.Counter()
	}
	t.note(loop.Blocks)
	return t
}

func (t *Loop) note(blocks []*ir.Block) {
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

// Invariant reports whether v comes from outside the loop.
func (t *Loop) Invariant(v *ir.Value) bool { return !t.varies[v] }

// Slope returns the scale of the counter in x, and whether all other terms are the same in every iteration.
func (t *Loop) Slope(x Linear) (slope int64, ok bool) {
	for _, term := range x.Terms {
		if term.Value == t.Counter {
			slope = term.Scale
		} else if t.varies[term.Value] {
			return 0, false
		}
	}
	return slope, x.Bits > 0
}
