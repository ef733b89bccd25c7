package opt

import (
	"math"
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// This file says how each op changes the range of an integer.

// interval is the integers from min to max, both included.
type interval struct{ min, max int64 }

// unbounded also stands for a result that overflowed.
func unbounded() interval { return interval{math.MinInt64, math.MaxInt64} }

func rangeOfKind(k ir.Kind) interval {
	if !k.IsInt() {
		return unbounded()
	}
	return interval{-1 << (k.Bits() - 1), 1<<(k.Bits()-1) - 1}
}

func (x interval) contains(n int64) bool  { return x.min <= n && n <= x.max }
func (x interval) within(y interval) bool { return y.min <= x.min && x.max <= y.max }

func (x interval) union(y interval) interval { return interval{min(x.min, y.min), max(x.max, y.max)} }

func (x interval) plus(y interval) interval {
	sum := interval{x.min + y.min, x.max + y.max}
	if (sum.min < x.min) != (y.min < 0) || (sum.max < x.max) != (y.max < 0) {
		return unbounded()
	}
	return sum
}

func (x interval) negated() interval {
	if x.min == math.MinInt64 {
		return unbounded()
	}
	return interval{-x.max, -x.min}
}

func (x interval) times(y interval) interval {
	if x.magnitude()*y.magnitude() >= 1<<63-1<<20 {
		return unbounded()
	}
	return corners(x.min*y.min, x.min*y.max, x.max*y.min, x.max*y.max)
}

func (x interval) magnitude() float64 { return max(-float64(x.min), float64(x.max)) }

func corners(a, b, c, d int64) interval { return interval{min(a, b, c, d), max(a, b, c, d)} }

// multiplesOf shrinks x to its multiples of 2^log, if it has any.
func (x interval) multiplesOf(log uint8) interval {
	low := int64(1)<<min(log, maxLog) - 1
	if x.max&^low < x.min {
		return x
	}
	return interval{(x.min + low) &^ low, x.max &^ low}
}

// powerOfTwo returns the logarithm of x, if x is one positive power of two.
func (x interval) powerOfTwo() (log int64, ok bool) {
	return int64(bits.TrailingZeros64(uint64(x.min))), x.min == x.max && x.min > 0 && x.min&(x.min-1) == 0
}

// unsigned returns the range of x's bits read without a sign, and whether that fits an interval.
func (x interval) unsigned(k ir.Kind) (interval, bool) {
	switch {
	case x.min >= 0:
		return x, true
	case k == ir.I64:
		return unbounded(), false
	case x.max < 0:
		return interval{x.min + 1<<k.Bits(), x.max + 1<<k.Bits()}, true
	}
	return interval{0, 1<<k.Bits() - 1}, true
}

// elementwiseRange returns the range of op's integer result, given those of its arguments.
func elementwiseRange(op *ir.Op, x, y, z interval) interval {
	all := rangeOfKind(op.Result().Type.Elem)
	if from := op.Args[0].Type.Elem; from.IsInt() {
		if exact := exactRange(op, from, x, y, z); exact.within(all) {
			return exact
		}
	}
	return all
}

// exactRange is elementwiseRange before the result wraps.
func exactRange(op *ir.Op, k ir.Kind, x, y, z interval) interval {
	switch op.Code {
	case ir.OpAdd:
		return x.plus(y)
	case ir.OpSub:
		return x.plus(y.negated())
	case ir.OpMul:
		return x.times(y)
	case ir.OpNeg:
		return x.negated()
	case ir.OpAbs:
		if x.min > math.MinInt64 {
			return interval{max(x.min, -x.max, 0), max(-x.min, x.max)}
		}
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		return divisionRange(op.Code, k, x, y)
	case ir.OpAnd, ir.OpOr, ir.OpXor:
		return bitwiseRange(op.Code, x, y)
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		return shiftRange(op.Code, k, x, y)
	case ir.OpSMin:
		return interval{min(x.min, y.min), min(x.max, y.max)}
	case ir.OpSMax:
		return interval{max(x.min, y.min), max(x.max, y.max)}
	case ir.OpUMin, ir.OpUMax:
		return x.union(y)
	case ir.OpClz, ir.OpPopCount:
		return interval{0, int64(k.Bits())}
	case ir.OpCmp:
		return comparisonRange(op.Attr.(ir.Pred), k, x, y)
	case ir.OpSelect:
		return y.union(z)
	case ir.OpSExt, ir.OpNarrow, ir.OpBitcast:
		return x
	case ir.OpZExt:
		x, _ = x.unsigned(k)
		return x
	}
	return unbounded()
}

func divisionRange(code ir.Code, k ir.Kind, x, y interval) interval {
	if y.contains(0) {
		return unbounded()
	}
	if code == ir.OpUDiv || code == ir.OpURem {
		var fits bool
		switch x, fits = x.unsigned(k); {
		case y.min < 0 || !fits && code == ir.OpUDiv:
			return unbounded()
		case !fits:
			return interval{0, y.max - 1}
		}
	}
	switch {
	case code == ir.OpSRem || code == ir.OpURem:
		largest := max(y.max-1, -(y.min + 1))
		return interval{max(min(x.min, 0), -largest), min(max(x.max, 0), largest)}
	case x.min == math.MinInt64 && y.contains(-1):
		return unbounded()
	}
	return corners(x.min/y.min, x.min/y.max, x.max/y.min, x.max/y.max)
}

func bitwiseRange(code ir.Code, x, y interval) interval {
	if x.min < 0 && y.min >= 0 {
		x, y = y, x
	}
	ones := int64(1)<<bits.Len64(uint64(max(x.max, y.max, ^x.min, ^y.min))) - 1
	switch {
	case code == ir.OpAnd && y.min >= 0:
		return interval{0, min(x.max, y.max)}
	case code == ir.OpAnd && x.min >= 0:
		return interval{0, x.max}
	case y.min >= 0:
		return interval{0, ones}
	}
	return interval{^ones, ones}
}

func shiftRange(code ir.Code, k ir.Kind, x, count interval) interval {
	if count.min < 0 {
		count = interval{0, 64}
	}
	switch code {
	case ir.OpShl:
		if count.max > 62 {
			return unbounded()
		}
		return x.times(interval{1 << count.min, 1 << count.max})
	case ir.OpLShr:
		var fits bool
		if x, fits = x.unsigned(k); !fits && count.min == 0 {
			return unbounded()
		} else if !fits {
			return interval{0, int64(uint64(math.MaxUint64) >> count.min)}
		}
	}
	return corners(x.min>>count.min, x.min>>count.max, x.max>>count.min, x.max>>count.max)
}

func comparisonRange(pred ir.Pred, k ir.Kind, x, y interval) interval {
	if pred >= ir.ULt {
		var xFits, yFits bool
		x, xFits = x.unsigned(k)
		if y, yFits = y.unsigned(k); !xFits || !yFits {
			return unbounded()
		}
		pred -= ir.ULt - ir.Lt
	}
	var always, never bool
	switch pred {
	case ir.Eq, ir.Ne:
		always, never = x == y && x.min == x.max, x.max < y.min || y.max < x.min
	case ir.Lt, ir.Ge:
		always, never = x.max < y.min, x.min >= y.max
	default:
		always, never = x.max <= y.min, x.min > y.max
	}
	switch inverted := pred == ir.Ne || pred == ir.Ge || pred == ir.Gt; {
	case !always && !never:
		return unbounded()
	case always != inverted:
		return interval{-1, -1}
	}
	return interval{}
}

// otherRange returns the range of an integer result of an op that is neither elementwise nor a move.
func (facts *Facts) otherRange(op *ir.Op, k ir.Kind) interval {
	switch op.Code {
	case ir.OpConst:
		n := k.Signed(uint64(op.Attr.(ir.Bits)))
		return interval{n, n}
	case ir.OpProgramID:
		return interval{0, math.MaxInt32 - 1}
	case ir.OpNumPrograms:
		return interval{1, math.MaxInt32}
	case ir.OpHistogram:
		return interval{0, int64(op.Args[0].Type.Shape.Size())}
	case ir.OpReduce, ir.OpScan:
		x, length := facts.of(op.Args[0]), int64(op.Args[0].Type.Shape.Dim(op.Axis()))
		switch code, simple := op.Combiner(); {
		case simple && ir.OpSMin <= code && code <= ir.OpUMax:
			return x.interval
		case simple && code == ir.OpAdd && x.times(interval{1, length}).within(rangeOfKind(k)):
			return x.times(interval{1, length})
		}
	}
	return rangeOfKind(k)
}
