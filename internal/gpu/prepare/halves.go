package prepare

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// IntegersToHalves converts tiles of small integers, such as quantised weights, to 16-bit floats by bit operations and a
// difference, which work on two elements at once. From 1024 to 2047 an f16 counts in ones, so for an x below 1024:
//
//	stof x   =>   bitcast(x ^ bits(1024)) − 1024
//
// A whole number that is then taken off, such as a zero point, joins the 1024.
func IntegersToHalves(f *ir.Func, t *target.Target) {
	converts := func(op *ir.Op) bool {
		return (op.Code == ir.OpSToF || op.Code == ir.OpUToF) && op.Result().Type.IsTile() && op.Args[0].Type.Elem != ir.I1 &&
			slices.Contains(t.Arithmetic.Computed, op.Result().Type.Elem)
	}
	if !t.Arithmetic.PairedFMA || !slices.ContainsFunc(slices.Collect(f.All()), converts) {
		return
	}
	facts, ranges := analysis.Analyze(f), map[*ir.Op]analysis.Interval{}
	for op := range f.All() {
		if converts(op) {
			ranges[op] = facts.Range(op.Args[0])
		}
	}
	made := map[*ir.Value]bool{}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		var x *ir.Value
		if bounds, ok := ranges[op]; ok {
			x = toHalves(&r.Builder, op, bounds)
			made[x] = true
		} else if op.Code == ir.OpSub && made[op.Args[0]] {
			x = joinDifferences(&r.Builder, op)
		}
		if x != nil {
			r.Replace(op, x)
		}
	})
}

// joinDifferences turns (x − a) − b into x − (a + b), for the x and a of toHalves. It returns nil unless both are constants
// and all of that is exact.
func joinDifferences(b *ir.Builder, op *ir.Op) *ir.Value {
	inner, t := op.Args[0].Def, op.Result().Type
	first, ok := inner.Args[1].Const()
	second, both := op.Args[1].Const()
	if !ok || !both {
		return nil
	}
	zero := scalar.ToFloat(t.Elem, second)
	sum := scalar.ToFloat(t.Elem, first) + zero
	if zero < 0 || zero != math.Trunc(zero) || scalar.ToFloat(t.Elem, scalar.FromFloat(t.Elem, sum)) != sum {
		return nil
	}
	return b.Arith(ir.OpSub, inner.Args[0], b.Const(t, scalar.FromFloat(t.Elem, sum)))
}

// toHalves returns nil if the integers, whose bounds are for a signed reading, may be too large.
func toHalves(b *ir.Builder, op *ir.Op, bounds analysis.Interval) *ir.Value {
	x, kind := op.Args[0], op.Result().Type.Elem
	unit, unitBits := int64(1024), int64(0x6400) // the least float whose last bit is worth 1
	if kind == ir.BF16 {
		unit, unitBits = 128, 0x4300
	}
	if op.Code == ir.OpUToF && bounds.Min < 0 {
		if x.Type.Elem != ir.I8 {
			return nil
		}
		bounds = analysis.Interval{Max: 255}
	}
	signed := bounds.Min < 0
	if signed && !bounds.Within(analysis.RangeOfKind(ir.I8)) || !signed && bounds.Max >= unit {
		return nil
	}
	words := x.Type.WithElem(ir.I32)
	float := func(mask, bits int64) *ir.Value {
		low := b.Arith(ir.OpAnd, b.Resize(ir.OpZExt, x, ir.I32), b.Int(words, mask))
		return b.Convert(ir.OpBitcast, b.Convert(ir.OpNarrow, b.Arith(ir.OpXor, low, b.Int(words, bits)), ir.I16), kind)
	}
	switch {
	case !signed:
		return b.Arith(ir.OpSub, float(-1, unitBits), b.Const(op.Result().Type, uint64(unitBits)))
	case kind == ir.F16: // flipping the sign bit adds 128
		return b.Arith(ir.OpSub, float(0xff, unitBits|0x80), b.Const(op.Result().Type, uint64(unitBits|0x80)))
	}
	return b.Arith(ir.OpSub, float(0x7f, unitBits), float(0x80, unitBits)) // the second is 128, or for a negative x 256
}
