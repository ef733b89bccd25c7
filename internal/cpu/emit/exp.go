package emit

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// exp returns eˣ or 2ˣ as p(r)·2ⁿ, stage by stage for all of xs. Scaling takes any n, so only r needs bounds, which
// keep p positive and finite where x is too large for r to mean anything. A NaN passes through n.
func exp(b *builder, op *ir.Op, xs vectors) vectors {
	number := func(c float64) *ir.Value { return b.Float(b.Vector(ir.F32), c) }
	stage := func(emit func(u int) *ir.Value) vectors { return (&chunk{count: len(xs)}).each(emit) }
	bounded := func(r *ir.Value, pred ir.Pred, limit float64) *ir.Value {
		return b.Select(b.Cmp(pred, r, number(limit)), r, number(limit))
	}
	x := b.splats(xs)
	var n, r vectors
	var terms []float64
	if op.Attr == ir.Text("exp2") {
		n = stage(func(u int) *ir.Value { return b.Arith(ir.OpRoundEven, x[u]) })
		r = stage(func(u int) *ir.Value { return bounded(b.sub(x[u], n[u]), ir.Lt, 1) })
		terms = []float64{1, 0.69314718, 0.24022648, 0.055503324, 0.009618437, 0.0013398875, 0.00015353362}
	} else {
		const rounder, high = 3 << 22, float64(float32(math.Ln2))
		n = stage(func(u int) *ir.Value {
			return b.sub(b.Arith(ir.OpFMA, x[u], number(math.Log2E), number(rounder)), number(rounder))
		})
		r = stage(func(u int) *ir.Value {
			return b.Arith(ir.OpFMA, n[u], number(high-math.Ln2), b.Arith(ir.OpFMA, n[u], number(-high), x[u]))
		})
		r = stage(func(u int) *ir.Value { return bounded(bounded(r[u], ir.Lt, 1), ir.Gt, -1) })
		terms = []float64{1, 1, 0.49999994, 0.16666521, 0.04166839, 0.00836871, 0.0013814613}
	}
	p := vectors{number(terms[len(terms)-1])}
	for _, term := range slices.Backward(terms[:len(terms)-1]) {
		p = stage(func(u int) *ir.Value { return b.Arith(ir.OpFMA, p.at(u), r[u], number(term)) })
	}
	return stage(func(u int) *ir.Value {
		y := b.Scale(p[u], n[u])
		if xs.isUniform() {
			return b.Extract(y, 0)
		}
		return y
	})
}
