package analysis

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// This file says how each op changes runs, constancy and alignment.

// transfer returns the fact of a result of type t of any op but a loop or an if.
func (facts *Facts) transfer(op *ir.Op, t ir.Type) fact {
	out := facts.blank(t)
	switch {
	case op.Code.IsElementwise():
		var args [3]fact
		for i, arg := range op.Args[:min(len(op.Args), len(args))] {
			args[i] = facts.of(arg)
		}
		for axis := range out.axes {
			a := elementwiseAxis(op, &args, axis)
			a.same, a.unit = max(a.same, facts.sameInAll(op.Args, axis)), unitOf(t)
			out.axes[axis] = a
		}
		if t.Elem.IsInt() {
			out.Interval = elementwiseRange(op, args[0].Interval, args[1].Interval, args[2].Interval)
		}
	case op.Code == ir.OpLoad && !op.Has(ir.Volatile):
		for axis := range out.axes {
			out.axes[axis].same = facts.sameInAll(op.Args, axis)
		}
	case op.Code == ir.OpIota:
		for axis := range out.axes {
			out.axes[axis].same = maxLog
		}
		out.axes[op.Axis()] = axisFact{run: maxLog, align: maxLog}
		out.Interval = Interval{0, int64(t.Shape.Dim(op.Axis()) - 1)}
	case op.Code == ir.OpConcat:
		facts.concat(op, &out)
	case ir.OpBroadcast <= op.Code && op.Code <= ir.OpSlice:
		x := facts.of(op.Args[0])
		for axis := range out.axes {
			out.axes[axis] = movedAxis(op, x, axis)
		}
		out.Interval = x.Interval
	case t.Elem.IsInt():
		out.Interval = otherRange(facts, op, t.Elem)
	}
	return out
}

func (facts *Facts) sameInAll(values []*ir.Value, axis int) uint8 {
	same := uint8(maxLog)
	for _, v := range values {
		same = min(same, facts.of(v).axes[axis].same)
	}
	return same
}

// operand is one axis of an integer argument.
type operand struct {
	axisFact
	Interval
	kind ir.Kind
}

// block returns the logarithm of the length of the pieces that count through all values of their low bits, from zero,
// while their other bits stay the same. Such a piece never wraps, and never changes sign.
func (x operand) block() uint8 { return min(x.run, x.align, uint8(x.kind.Bits()-1)) }

// against returns the length of x's blocks that no multiple of y splits.
func (x operand) against(y operand) uint8 { return min(x.block(), y.same, y.at(0)) }

// extended returns x's axis after a sign or zero extension, which breaks a run where it steps from last to first.
func (x operand) extended(last, first int64) axisFact {
	if x.Contains(last) && x.Contains(first) {
		return x.cut(x.block())
	}
	return x.axisFact
}

func (x operand) signExtended() axisFact {
	all := RangeOfKind(x.kind)
	return x.extended(all.Max, all.Min)
}

// elementwiseAxis returns what op gives along an axis, apart from the constancy that all its arguments share.
func elementwiseAxis(op *ir.Op, args *[3]fact, axis int) axisFact {
	arg := func(i int) operand { return operand{args[i].axes[axis], args[i].Interval, op.Args[i].Type.Elem} }
	x, to := arg(0), op.Result().Type
	if x.kind.IsFloat() || to.Elem.IsFloat() {
		return axisFact{}
	}
	switch op.Code {
	case ir.OpNeg, ir.OpAbs:
		return axisFact{align: x.at(0)}
	case ir.OpSExt:
		return x.signExtended()
	case ir.OpZExt:
		return x.extended(-1, 0)
	case ir.OpNarrow:
		return x.axisFact
	case ir.OpBitcast:
		if x.unit != unitOf(to) {
			return x.cut(0)
		}
		return x.axisFact
	case ir.OpSelect:
		a := arg(1).either(arg(2).axisFact).cut(x.same)
		a.same = 0
		return a
	}
	if len(op.Args) != 2 {
		return axisFact{}
	}
	return binaryAxis(op, x, arg(1))
}

func binaryAxis(op *ir.Op, x, y operand) axisFact {
	switch op.Code {
	case ir.OpAdd:
		return sumAxis(x.axisFact, y.axisFact, 0)
	case ir.OpAddPtr:
		if y.kind < ir.I32 {
			y.axisFact = y.signExtended()
		}
		return sumAxis(x.axisFact, y.axisFact, x.unit)
	case ir.OpSub:
		run, same := min(x.run, y.same), min(x.run, y.run)
		return axisFact{run: run, same: same, align: min(x.at(max(run, same)), y.at(max(run, same)))}
	case ir.OpMul:
		return axisFact{align: x.at(0) + y.at(0)}
	case ir.OpShl:
		return axisFact{align: x.at(0) + leastShift(y)}
	case ir.OpLShr, ir.OpAShr:
		return axisFact{same: min(x.block(), y.same, leastShift(y)), align: shiftedOut(x.at(0), y.Interval)}
	case ir.OpSDiv, ir.OpUDiv:
		var a axisFact
		// Signed division rounds towards zero, so below zero it splits a block after its first element.
		if op.Code == ir.OpUDiv || x.Min >= 0 {
			a.same = x.against(y)
		}
		if log, ok := y.PowerOfTwo(); ok {
			a.align = shiftedOut(x.at(0), Interval{log, log})
		}
		return a
	case ir.OpSRem, ir.OpURem:
		var run uint8
		if op.Code == ir.OpURem || x.Min >= 0 {
			run = x.against(y)
		}
		return axisFact{run: run, align: min(x.at(run), y.at(0))}
	case ir.OpAnd:
		run := max(keptBy(x, y), keptBy(y, x))
		return axisFact{run: run, same: max(x.against(y), y.against(x)), align: max(x.at(run), y.at(run))}
	case ir.OpOr, ir.OpXor:
		run := max(x.against(y), y.against(x))
		return axisFact{run: run, align: min(x.at(run), y.at(run))}
	case ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax:
		return axisFact{align: min(x.at(0), y.at(0))}
	case ir.OpCmp:
		return axisFact{same: comparisonSame(op.Attr.(ir.Pred), x, y)}
	}
	return axisFact{}
}

// sumAxis returns the axis of x + y·2^scale.
func sumAxis(x, y axisFact, scale uint8) axisFact {
	run := max(min(x.run, y.same), min(x.same, y.run))
	return axisFact{run: run, align: min(x.at(run), y.at(run)+scale)}
}

func leastShift(count operand) uint8 { return uint8(min(max(count.Min, 0), maxLog)) }

// shiftedOut returns what is left of an alignment after a shift to the right.
func shiftedOut(align uint8, count Interval) uint8 {
	if count.Min < 0 {
		return 0
	}
	return uint8(max(int64(align)-count.Max, 0))
}

// keptBy returns the length of x's blocks whose low bits a constant mask keeps.
func keptBy(x, mask operand) uint8 {
	if mask.Min != mask.Max {
		return 0
	}
	return min(x.block(), uint8(bits.TrailingZeros64(^uint64(mask.Min))))
}

// comparisonSame uses that a block is wholly below a multiple of its length, or not at all.
func comparisonSame(pred ir.Pred, x, y operand) uint8 {
	if !x.kind.IsInt() {
		return 0
	}
	switch pred {
	case ir.Lt, ir.Ge, ir.ULt, ir.UGe:
		return x.against(y)
	case ir.Gt, ir.Le, ir.UGt, ir.ULe:
		return y.against(x)
	}
	return 0
}

// movedAxis returns an axis of the result of a broadcast, reshape, permute or slice of x.
func movedAxis(op *ir.Op, x fact, axis int) axisFact {
	from, to := op.Args[0].Type.Shape, op.Result().Type.Shape
	plain := axisFact{align: x.every(), unit: x.axes[0].unit}
	switch op.Code {
	case ir.OpPermute:
		return x.axes[op.Attr.(ir.Perm).At(axis)]
	case ir.OpSlice:
		if cut := op.Attr.(ir.Cut); cut.Axis == axis {
			return x.axes[axis].regrouped(zeros(int64(cut.Start)))
		}
		return x.axes[axis]
	case ir.OpBroadcast:
		if from.Rank() > 0 && from.Dim(axis) == to.Dim(axis) {
			return x.axes[axis]
		}
		plain.same = maxLog
		return plain
	}
	for source := range from.Rank() {
		if to.Rank() == 0 || to.Dim(axis) == 1 || from.Dim(source) == 1 || from.Stride(source) != to.Stride(axis) {
			continue
		}
		if from.Dim(source) == to.Dim(axis) {
			return x.axes[source]
		}
		return x.axes[source].regrouped(zeros(int64(from.Dim(source) | to.Dim(axis))))
	}
	return plain
}

// regrouped returns what is left of a when its elements move by multiples of 2^group.
func (a axisFact) regrouped(group uint8) axisFact {
	a = a.cut(group)
	a.same = min(a.same, group)
	return a
}

func (facts *Facts) concat(op *ir.Op, out *fact) {
	first := facts.of(op.Args[0])
	copy(out.axes, first.axes)
	out.Interval = first.Interval
	for i, part := range op.Args[1:] {
		x := facts.of(part)
		for axis, a := range out.axes {
			out.axes[axis] = a.either(x.axes[axis])
		}
		out.axes[op.Axis()] = out.axes[op.Axis()].regrouped(zeros(int64(op.Args[i].Type.Shape.Dim(op.Axis()))))
		out.Interval = out.Union(x.Interval)
	}
}
