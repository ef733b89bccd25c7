package analysis

import (
	"math"
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// This file says how each op changes the range of an integer.

// Interval is the integers from min to max, both included.
type Interval struct{ Min, Max int64 }

// Unbounded also stands for a result that overflowed.
func Unbounded() Interval { return Interval{math.MinInt64, math.MaxInt64} }

// RangeOfKind returns all that an integer kind holds, read as signed.
func RangeOfKind(k ir.Kind) Interval {
	if !k.IsInt() {
		return Unbounded()
	}
	return Interval{-1 << (k.Bits() - 1), 1<<(k.Bits()-1) - 1}
}

// Contains reports whether n is in x.
func (x Interval) Contains(n int64) bool { return x.Min <= n && n <= x.Max }

// Within reports whether all of x is in y.
func (x Interval) Within(y Interval) bool { return y.Min <= x.Min && x.Max <= y.Max }

// Union returns the least interval that holds x and y.
func (x Interval) Union(y Interval) Interval { return Interval{min(x.Min, y.Min), max(x.Max, y.Max)} }

// Plus returns the range of a sum.
func (x Interval) Plus(y Interval) Interval {
	sum := Interval{x.Min + y.Min, x.Max + y.Max}
	if (sum.Min < x.Min) != (y.Min < 0) || (sum.Max < x.Max) != (y.Max < 0) {
		return Unbounded()
	}
	return sum
}

// Negated returns the range of −x.
func (x Interval) Negated() Interval {
	if x.Min == math.MinInt64 {
		return Unbounded()
	}
	return Interval{-x.Max, -x.Min}
}

// Times returns the range of a product.
func (x Interval) Times(y Interval) Interval {
	if x.Magnitude()*y.Magnitude() >= 1<<63-1<<20 {
		return Unbounded()
	}
	return corners(x.Min*y.Min, x.Min*y.Max, x.Max*y.Min, x.Max*y.Max)
}

// Magnitude returns the largest absolute value in x.
func (x Interval) Magnitude() float64 { return max(-float64(x.Min), float64(x.Max)) }

func corners(a, b, c, d int64) Interval { return Interval{min(a, b, c, d), max(a, b, c, d)} }

// multiplesOf shrinks x to its multiples of 2^log, if it has any.
func (x Interval) multiplesOf(log uint8) Interval {
	low := int64(1)<<min(log, maxLog) - 1
	if x.Max&^low < x.Min {
		return x
	}
	return Interval{(x.Min + low) &^ low, x.Max &^ low}
}

// PowerOfTwo returns the logarithm of x, if x is one positive power of two.
func (x Interval) PowerOfTwo() (log int64, ok bool) {
	return int64(bits.TrailingZeros64(uint64(x.Min))), x.Min == x.Max && x.Min > 0 && x.Min&(x.Min-1) == 0
}

// unsigned returns the range of x's bits read without a sign, and whether that fits an interval.
func (x Interval) unsigned(k ir.Kind) (Interval, bool) {
	switch {
	case x.Min >= 0:
		return x, true
	case k == ir.I64:
		return Unbounded(), false
	case x.Max < 0:
		return Interval{x.Min + 1<<k.Bits(), x.Max + 1<<k.Bits()}, true
	}
	return Interval{0, 1<<k.Bits() - 1}, true
}

// elementwiseRange returns the range of op's integer result, given those of its arguments.
func elementwiseRange(op *ir.Op, x, y, z Interval) Interval {
	all := RangeOfKind(op.Result().Type.Elem)
	if from := op.Args[0].Type.Elem; from.IsInt() {
		if exact := exactRange(op, from, x, y, z); exact.Within(all) {
			return exact
		}
	}
	return all
}

// exactRange is elementwiseRange before the result wraps.
func exactRange(op *ir.Op, k ir.Kind, x, y, z Interval) Interval {
	switch op.Code {
	case ir.OpAdd:
		return x.Plus(y)
	case ir.OpSub:
		return x.Plus(y.Negated())
	case ir.OpMul:
		return x.Times(y)
	case ir.OpNeg:
		return x.Negated()
	case ir.OpAbs:
		if x.Min > math.MinInt64 {
			return Interval{max(x.Min, -x.Max, 0), max(-x.Min, x.Max)}
		}
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		return divisionRange(op.Code, k, x, y)
	case ir.OpAnd, ir.OpOr, ir.OpXor:
		return bitwiseRange(op.Code, x, y)
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		return shiftRange(op.Code, k, x, y)
	case ir.OpSMin:
		return Interval{min(x.Min, y.Min), min(x.Max, y.Max)}
	case ir.OpSMax:
		return Interval{max(x.Min, y.Min), max(x.Max, y.Max)}
	case ir.OpUMin, ir.OpUMax:
		return x.Union(y)
	case ir.OpClz, ir.OpPopCount:
		return Interval{0, int64(k.Bits())}
	case ir.OpCmp:
		return comparisonRange(op.Attr.(ir.Pred), k, x, y)
	case ir.OpSelect:
		return y.Union(z)
	case ir.OpSExt, ir.OpNarrow, ir.OpBitcast:
		return x
	case ir.OpZExt:
		x, _ = x.unsigned(k)
		return x
	}
	return Unbounded()
}

func divisionRange(code ir.Code, k ir.Kind, x, y Interval) Interval {
	if y.Contains(0) {
		return Unbounded()
	}
	if code == ir.OpUDiv || code == ir.OpURem {
		var fits bool
		x, fits = x.unsigned(k)
		switch {
		case y.Min < 0 || !fits && code == ir.OpUDiv:
			return Unbounded()
		case !fits:
			return Interval{0, y.Max - 1}
		}
	}
	switch {
	case code == ir.OpSRem || code == ir.OpURem:
		largest := max(y.Max-1, -(y.Min + 1))
		return Interval{max(min(x.Min, 0), -largest), min(max(x.Max, 0), largest)}
	case x.Min == math.MinInt64 && y.Contains(-1):
		return Unbounded()
	}
	return corners(x.Min/y.Min, x.Min/y.Max, x.Max/y.Min, x.Max/y.Max)
}

func bitwiseRange(code ir.Code, x, y Interval) Interval {
	if x.Min < 0 && y.Min >= 0 {
		x, y = y, x
	}
	ones := int64(1)<<bits.Len64(uint64(max(x.Max, y.Max, ^x.Min, ^y.Min))) - 1
	switch {
	case code == ir.OpAnd && y.Min >= 0:
		return Interval{0, min(x.Max, y.Max)}
	case code == ir.OpAnd && x.Min >= 0:
		return Interval{0, x.Max}
	case y.Min >= 0:
		return Interval{0, ones}
	}
	return Interval{^ones, ones}
}

func shiftRange(code ir.Code, k ir.Kind, x, count Interval) Interval {
	if count.Min < 0 {
		count = Interval{0, 64}
	}
	switch code {
	case ir.OpShl:
		if count.Max > 62 {
			return Unbounded()
		}
		return x.Times(Interval{1 << count.Min, 1 << count.Max})
	case ir.OpLShr:
		var fits bool
		x, fits = x.unsigned(k)
		if !fits && count.Min == 0 {
			return Unbounded()
		}
		if !fits {
			return Interval{0, int64(uint64(math.MaxUint64) >> count.Min)}
		}
	}
	return corners(x.Min>>count.Min, x.Min>>count.Max, x.Max>>count.Min, x.Max>>count.Max)
}

func comparisonRange(pred ir.Pred, k ir.Kind, x, y Interval) Interval {
	if pred >= ir.ULt {
		var xFits, yFits bool
		x, xFits = x.unsigned(k)
		y, yFits = y.unsigned(k)
		if !xFits || !yFits {
			return Unbounded()
		}
		pred -= ir.ULt - ir.Lt
	}
	var always, never bool
	switch pred {
	case ir.Eq, ir.Ne:
		always, never = x == y && x.Min == x.Max, x.Max < y.Min || y.Max < x.Min
	case ir.Lt, ir.Ge:
		always, never = x.Max < y.Min, x.Min >= y.Max
	default:
		always, never = x.Max <= y.Min, x.Min > y.Max
	}
	switch inverted := pred == ir.Ne || pred == ir.Ge || pred == ir.Gt; {
	case !always && !never:
		return Unbounded()
	case always != inverted:
		return Interval{-1, -1}
	}
	return Interval{}
}

// otherRange returns the range of an integer result of an op that is neither elementwise nor a move.
func otherRange(facts *Facts, op *ir.Op, k ir.Kind) Interval {
	switch op.Code {
	case ir.OpConst:
		n := k.Signed(uint64(op.Attr.(ir.Bits)))
		return Interval{n, n}
	case ir.OpProgramID:
		return Interval{0, math.MaxInt32 - 1}
	case ir.OpNumPrograms:
		return Interval{1, math.MaxInt32}
	case ir.OpHistogram:
		return Interval{0, int64(op.Args[0].Type.Shape.Size())}
	case ir.OpReduce, ir.OpScan:
		x, length := facts.of(op.Args[0]), int64(op.Args[0].Type.Shape.Dim(op.Axis()))
		switch code, simple := op.Combiner(); {
		case simple && ir.OpSMin <= code && code <= ir.OpUMax:
			return x.Interval
		case simple && code == ir.OpAdd && x.Times(Interval{1, length}).Within(RangeOfKind(k)):
			return x.Times(Interval{1, length})
		}
	}
	return RangeOfKind(k)
}
