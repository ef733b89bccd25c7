package simplify

import (
	"math"

	"github.com/tilego/tilego/internal/graph/prim"
)

// interval holds all the elements of a tensor of integers or bools. Floats have room for any product of two.
type interval struct{ low, high float64 }

// exact bounds the numbers that an interval is trusted with.
const exact = 1 << 52

func (r interval) union(s interval) interval { return interval{min(r.low, s.low), max(r.high, s.high)} }

func wholeRange(e prim.Elem) interval {
	if e.IsFloat() || e.Bytes() == 8 {
		return interval{math.Inf(-1), math.Inf(1)}
	}
	return interval{e.Float(e.Identity(prim.Max)), e.Float(e.Identity(prim.Min))}
}

// foldByRange makes a constant of what can have only one value. So the masks and checks of indices that come from counting go.
func foldByRange(b *builder, n *node) *node {
	if r := b.rangeOf(n); r.low == r.high {
		return b.full(n.Type, n.Elem.Bits(r.low))
	}
	return nil
}

func (b *builder) rangeOf(n *node) interval {
	whole := wholeRange(n.Elem)
	if n.Elem.IsFloat() {
		return whole
	}
	r, ok := b.ranges[n]
	if !ok {
		r = b.computeRange(n)
		fits := r.low >= max(whole.low, -exact) && r.high <= min(whole.high, exact) && (r.low >= 0 || !n.Elem.IsUnsigned())
		if !fits {
			r = whole
		}
		b.ranges[n] = r
	}
	return r
}

func truth(always, never bool) interval {
	switch {
	case always:
		return interval{1, 1}
	case never:
		return interval{0, 0}
	}
	return interval{0, 1}
}

// computeRange allows for no wrapping.
func (b *builder) computeRange(n *node) interval {
	whole := wholeRange(n.Elem)
	switch {
	case n.Op == prim.Const && n.Bytes() <= prim.Resident:
		r := interval{math.Inf(1), math.Inf(-1)}
		for i := range n.Len() {
			value := n.Elem.Float(n.Attr.Data.At(i))
			r = r.union(interval{value, value})
		}
		return r
	case n.Op == prim.Iota:
		return interval{0, float64(n.Shape[n.Attr.Axis] - 1)}
	case !n.Op.IsPlain():
		return whole
	}
	x, y := b.rangeOf(n.Args[0]), b.rangeOf(n.Args[len(n.Args)-1])
	switch op := n.Op; {
	case op.IsView(), op == prim.Convert && n.Elem != prim.Bool, op == prim.Gather && b.staysInside(n):
		return x
	case op == prim.Reduce && n.Elem == prim.Bool && n.Attr.Combine != prim.Xor:
		return x
	case n.Args[0].Elem.IsFloat():
		return whole
	case op == prim.Convert:
		return truth(x.low > 0 || x.high < 0, x == interval{})
	case op == prim.Add:
		return interval{x.low + y.low, x.high + y.high}
	case op == prim.Sub:
		return interval{x.low - y.high, x.high - y.low}
	case op == prim.Mul && x.low >= 0 && y.low >= 0:
		return interval{x.low * y.low, x.high * y.high}
	case op == prim.Select:
		return b.rangeOf(n.Args[1]).union(y)
	case op == prim.Less:
		return truth(x.high < y.low, x.low >= y.high)
	case op == prim.LessEqual:
		return truth(x.high <= y.low, x.low > y.high)
	case op == prim.Equal:
		return truth(false, x.high < y.low || x.low > y.high)
	case op == prim.And && n.Elem == prim.Bool:
		return interval{min(x.low, y.low), min(x.high, y.high)}
	case op == prim.Or && n.Elem == prim.Bool:
		return interval{max(x.low, y.low), max(x.high, y.high)}
	}
	return whole
}

// staysInside reports whether all the indices of a Gather are known to be in range.
func (b *builder) staysInside(n *node) bool {
	for axis, size := range n.Args[0].Shape {
		if r := b.rangeOf(n.Args[1+axis]); r.low < 0 || r.high >= float64(size) {
			return false
		}
	}
	return true
}
