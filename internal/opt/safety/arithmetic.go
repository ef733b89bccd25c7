package safety

import (
	"fmt"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// checkArithmetic asserts that no scalar is divided by zero or picked from outside its tile, and gives the elements of
// a tile for which that happens the same value on every device.
func (k *kernel) checkArithmetic() {
	facts, combiners := analysis.Analyze(k.f), k.f.Combiners()
	open := map[*ir.Op]bool{}
	for op := range k.f.All() {
		switch {
		case op.Code.IsDivision():
			open[op] = facts.Range(op.Args[1]).Contains(0) && !k.ZeroDivisors
		case op.Code == ir.OpGather:
			open[op] = !facts.Range(op.Args[1]).Within(analysis.Interval{Max: int64(op.Args[0].Type.Shape.Dim(op.Axis()) - 1)})
		}
	}
	ir.Rewrite(k.f, func(r *ir.Rewriter, op *ir.Op) {
		if !open[op] {
			return
		}
		if op.Code == ir.OpGather {
			k.checkGather(r, op)
			return
		}
		divisor := op.Args[1]
		nonzero := r.Cmp(ir.Ne, divisor, r.Int(divisor.Type, 0))
		if !combiners[r.Block] && (divisor.Type.IsScalar() || k.Rules == Strict) {
			expect(&r.Builder, nonzero, "integer division by zero")
			return
		}
		op.Args[1] = r.Arith(ir.OpUMax, divisor, r.Int(divisor.Type, 1))
		k.clamps[op.Args[1].Def] = nonzero
	})
}

func (k *kernel) checkGather(r *ir.Rewriter, op *ir.Op) {
	x, index := op.Args[0], op.Args[1]
	size := int64(x.Type.Shape.Dim(op.Axis()))
	single := index.Splat() != nil && index.Type.Shape.Dim(op.Axis()) == 1
	if single {
		index = index.Splat()
	}
	wide := r.Convert(ir.OpSExt, index, max(index.Type.Elem, ir.I32))
	inRange := r.Cmp(ir.ULt, wide, r.Int(wide.Type, size))
	switch {
	case single || k.Rules == Strict:
		expect(&r.Builder, inRange, fmt.Sprintf("the index is %%d, but the axis has %d elements", size), wide)
	case x.Type.Elem == ir.Ptr:
		// A null pointer would belong to no argument. Its mask is gathered too, and so turns it off.
		op.Args[1] = r.Select(inRange, index, r.Int(index.Type, 0))
	default:
		r.Replace(op, r.Select(inRange, r.Gather(x, index, op.Axis()), r.Const(op.Result().Type, 0)))
	}
}
