package opt

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// threshold is a comparison that holds in all its elements while a loop's counter is low: slope·counter < gap.
type threshold struct {
	slope int64
	gap   analysis.Linear // of scalars from outside the loop, and the counter, which is to be ignored; rest.min is its constant
	exact bool            // whether the comparison also fails from there on
}

// thresholdOf finds the threshold below which the comparison cmp gives want.
func thresholdOf(cmp *ir.Op, want bool, loop *analysis.Loop, facts *analysis.Facts) (_ threshold, ok bool) {
	pred, low, high := cmp.Attr.(ir.Pred), cmp.Args[0], cmp.Args[1]
	kind := low.Type.Elem
	if !kind.IsInt() || pred < ir.Lt || pred > ir.Ge {
		return threshold{}, false
	}
	if !want {
		pred = opposite(pred)
	}
	if pred >= ir.Gt {
		pred, low, high = pred.Swapped(), high, low
	}
	left, right := analysis.LinearOf(facts, low, loop.Invariant), analysis.LinearOf(facts, high, loop.Invariant)
	gap := right.Plus(left.Times(-1))
	slope, ok := loop.Slope(gap)
	leftRange, rightRange, room := left.Bounds(facts), right.Bounds(facts), analysis.RangeOfKind(kind)
	// Where left < right holds of the sums, neither wraps, unless left is below the kind's range or right above it.
	if !ok || slope >= 0 || gap.Bits < kind.Bits() || gap.Bounds(facts) == analysis.Unbounded() || leftRange == analysis.Unbounded() ||
		rightRange == analysis.Unbounded() || leftRange.Min < room.Min || rightRange.Max > room.Max || gap.Rest.Max-gap.Rest.Min > ir.MaxElements {
		return threshold{}, false
	}
	exact := gap.Rest.Min == gap.Rest.Max && leftRange.Within(room) && rightRange.Within(room)
	if pred == ir.Le {
		gap.Rest.Min++
	}
	return threshold{slope: -slope, gap: gap, exact: exact}, true
}

// emit computes, as an i64, the least counter that is not below the threshold.
func (t threshold) emit(b *ir.Builder, loop *analysis.Loop) *ir.Value {
	wide := ir.Scalar(ir.I64)
	gap := b.Int(wide, t.gap.Rest.Min)
	for _, term := range t.gap.Terms {
		if term.Value != loop.Counter {
			gap = b.Arith(ir.OpAdd, b.Arith(ir.OpMul, widened(b, term.Value), b.Int(wide, term.Scale)), gap)
		}
	}
	return ceilDiv(b, gap, t.slope)
}

func widened(b *ir.Builder, v *ir.Value) *ir.Value { return b.Convert(ir.OpSExt, v, ir.I64) }

func ceilDiv(b *ir.Builder, x *ir.Value, divisor int64) *ir.Value {
	if log, ok := (analysis.Interval{Min: divisor, Max: divisor}).PowerOfTwo(); ok {
		return b.Arith(ir.OpAShr, b.Arith(ir.OpAdd, x, b.Int(x.Type, divisor-1)), b.Int(x.Type, log))
	}
	quotient := b.Arith(ir.OpSDiv, x, b.Int(x.Type, divisor))
	short := b.Cmp(ir.Lt, b.Arith(ir.OpMul, quotient, b.Int(x.Type, divisor)), x)
	return b.Arith(ir.OpAdd, quotient, b.Convert(ir.OpZExt, short, ir.I64))
}

// clampToLoop returns the i64 bound as a new end for loop, which gives it no iterations that it did not have.
func clampToLoop(b *ir.Builder, bound *ir.Value, loop *ir.Op) *ir.Value {
	from, to := loop.From(), loop.To()
	bound = b.Arith(ir.OpSMin, b.Arith(ir.OpSMax, bound, widened(b, from)), widened(b, to))
	return b.Resize(ir.OpSExt, bound, to.Type.Elem)
}

// constantStep returns a loop's step, if that is a constant and the loop's bounds leave room to add it in i64.
func constantStep(loop *ir.Op, facts *analysis.Facts) (step int64, ok bool) {
	step, ok = loop.Step().ConstInt()
	return step, ok && 0 < step && step < analysis.MaxScale && facts.Range(loop.From()).Union(facts.Range(loop.To())).Magnitude() < analysis.MaxSum
}

// counterHint keeps what is known of a counter for when its loop's bounds no longer show it.
func counterHint(counter *ir.Value, facts *analysis.Facts) *ir.Hint {
	known := facts.Range(counter)
	return &ir.Hint{Divisibility: []int64{facts.Divisor(counter)}, Range: &ir.Range{Min: known.Min, Max: known.Max}}
}
