package opt

import "github.com/tilego/tilego/internal/ir"

// threshold is a comparison that holds in all its elements while a loop's counter is low: slope·counter < gap.
type threshold struct {
	slope int64
	gap   linear // of scalars from outside the loop, and the counter, which is to be ignored; rest.min is its constant
	exact bool   // whether the comparison also fails from there on
}

// thresholdOf finds the threshold below which the comparison cmp gives want.
func thresholdOf(cmp *ir.Op, want bool, loop *trips, facts *Facts) (_ threshold, ok bool) {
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
	left, right := facts.linear(low, loop.invariant), facts.linear(high, loop.invariant)
	gap := right.plus(left.times(-1))
	slope, ok := loop.slope(gap)
	leftRange, rightRange, room := left.bounds(facts), right.bounds(facts), rangeOfKind(kind)
	// Where left < right holds of the sums, neither wraps, unless left is below the kind's range or right above it.
	if !ok || slope >= 0 || gap.bits < kind.Bits() || gap.bounds(facts) == unbounded() || leftRange == unbounded() ||
		rightRange == unbounded() || leftRange.min < room.min || rightRange.max > room.max || gap.rest.max-gap.rest.min > ir.MaxElements {
		return threshold{}, false
	}
	exact := gap.rest.min == gap.rest.max && leftRange.within(room) && rightRange.within(room)
	if pred == ir.Le {
		gap.rest.min++
	}
	return threshold{slope: -slope, gap: gap, exact: exact}, true
}

// emit computes, as an i64, the least counter that is not below the threshold.
func (t threshold) emit(b *ir.Builder, loop *trips) *ir.Value {
	wide := ir.Scalar(ir.I64)
	gap := b.Int(wide, t.gap.rest.min)
	for _, term := range t.gap.terms {
		if term.value != loop.counter {
			gap = b.Arith(ir.OpAdd, b.Arith(ir.OpMul, widened(b, term.value), b.Int(wide, term.scale)), gap)
		}
	}
	return ceilDiv(b, gap, t.slope)
}

func widened(b *ir.Builder, v *ir.Value) *ir.Value { return b.Convert(ir.OpSExt, v, ir.I64) }

func ceilDiv(b *ir.Builder, x *ir.Value, divisor int64) *ir.Value {
	if log, ok := (interval{divisor, divisor}).powerOfTwo(); ok {
		return b.Arith(ir.OpAShr, b.Arith(ir.OpAdd, x, b.Int(x.Type, divisor-1)), b.Int(x.Type, log))
	}
	quotient := b.Arith(ir.OpSDiv, x, b.Int(x.Type, divisor))
	short := b.Cmp(ir.Lt, b.Arith(ir.OpMul, quotient, b.Int(x.Type, divisor)), x)
	return b.Arith(ir.OpAdd, quotient, b.Convert(ir.OpZExt, short, ir.I64))
}

// clampToLoop returns the i64 bound as a new end for loop, which gives it no trips that it did not have.
func clampToLoop(b *ir.Builder, bound *ir.Value, loop *ir.Op) *ir.Value {
	from, to := loop.Args[0], loop.Args[1]
	bound = b.Arith(ir.OpSMin, b.Arith(ir.OpSMax, bound, widened(b, from)), widened(b, to))
	return b.Resize(ir.OpSExt, bound, to.Type.Elem)
}

// constantStep returns a loop's step, if that is a constant and the loop's bounds leave room to add it in i64.
func constantStep(loop *ir.Op, facts *Facts) (step int64, ok bool) {
	step, ok = loop.Args[2].ConstInt()
	return step, ok && 0 < step && step < maxScale && facts.of(loop.Args[0]).union(facts.of(loop.Args[1]).interval).magnitude() < maxSum
}

// counterHint keeps what is known of a counter for when its loop's bounds no longer show it.
func counterHint(counter *ir.Value, facts *Facts) *ir.Hint {
	known := facts.of(counter)
	return &ir.Hint{Divisibility: []int64{1 << known.every()}, Range: &ir.Range{Min: known.min, Max: known.max}}
}
