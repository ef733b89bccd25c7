package threadtest

import (
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// negations keeps a negated float across the barriers of a loop, where one OpenCL runtime loses it.
func negations(t *target.Target) Sample {
	a := &answers{Builder: New(2, 0, "out"), lanes: t.WarpSize}
	x := a.Convert(ir.OpSToF, a.With(ir.OpAdd, a.Thread, 1), ir.F32)
	iterations := a.Linear(a.Value(ir.OpNumPrograms, ir.Scalar(ir.I32), ir.Axis(0)), 3, 0)
	for _, minus := range []*ir.Value{a.Arith(ir.OpNeg, x), a.Arith(ir.OpMul, x, a.Float(x.Type, -1))} {
		sum := a.For(a.I32(0), iterations, a.I32(1), []*ir.Value{x}, func(_ *ir.Value, sum []*ir.Value) []*ir.Value {
			a.Barrier()
			return []*ir.Value{a.Arith(ir.OpFMA, sum[0], a.Float(x.Type, 3), minus)}
		})[0]
		a.expect("a negation after barriers", a.Convert(ir.OpFToS, sum, ir.I32), func(thread int) int { return 14 * (thread + 1) })
	}
	return a.sample("negations")
}
