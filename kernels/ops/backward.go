package ops

import (
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tiling"
)

// AttentionBackward sets dq, dk and dv to the gradients of q, k and v, from dOut, the gradient of out. The arguments after
// that are those of an earlier [Attention], which must have had a LogSumExp, and no Pages.
func AttentionBackward[T tilego.F16 | tilego.BF16 | float32](
	s *tilego.Stream, dq, dk, dv, dOut, out, q, k, v *tilego.Tensor[T], scale float32, causal bool, options AttentionOptions,
) error {
	return plain("AttentionBackward", s, list{dq, dk, dv, dOut, out, q, k, v, scale, causal, options}, func(c *call) {
		a := attentionOf(out, q, k, v, scale, causal, options)
		g := gradients{arrayOf("dq", dq), arrayOf("dk", dk), arrayOf("dv", dv), arrayOf("dOut", dOut)}
		inputs := []array{g.out, a.out, a.q, a.k, a.v, a.bias, a.mask, a.lengths, a.logSumExp, g.q, g.k}
		if c.require(!a.pages.present(), "the keys cannot be in Pages") && a.check(c) && c.ranked(0, anyRank, a.logSumExp) &&
			c.shaped(g.q, a.q.shape...) && c.shaped(g.k, a.k.shape...) && c.shaped(g.v, a.v.shape...) && c.shaped(g.out, a.out.shape...) &&
			c.apart(g.q, 0, inputs[:9]...) && c.apart(g.k, 0, inputs[:10]...) && c.apart(g.v, 0, inputs...) {
			a.batched().backward(c, gradients{g.q.padded(4), g.k.padded(4), g.v.padded(4), g.out.padded(4)})
		}
	})
}

type gradients struct{ q, k, v, out array }

func (a attention) backward(c *call, g gradients) {
	if a.q.dim(0) == 0 || a.k.dim(1) == 0 {
		return
	}
	problem := a.problem()
	problem.Gathered = problem.Gathered || !g.out.aligned(3)
	plan := c.AttentionBackward(problem)
	d, dv := plan.Keys.BK, plan.Keys.BV
	stats := c.temporary(f32, a.q.dim(0), a.q.dim(1), 2, a.q.dim(2))
	block := max(4096/tiling.Cover(dv), 4)
	rows := tiling.Plan{Programs: a.q.dim(0) * a.q.dim(1) * cdiv(a.q.dim(2), block)}
	c.launch("PrepareBackward", rows, stats, a.logSumExp, a.out, g.out, dv, block)

	common := func(p tiling.AttentionPlan) []any {
		return []any{
			a.grouped(a.q), tidy(a.k), tidy(a.v), a.grouped(g.out), a.grouped(stats),
			a.scores(a.bias, f32), a.scores(a.mask, front.Elem{Kind: ir.I1}), a.lengths.or(a.out, i32, 1),
			a.scale, a.SoftCap, a.Window, p.Band, scoresForm(a.bias), scoresForm(a.mask),
			a.causal, a.AlignEnd, a.Window > 0, a.SoftCap > 0, a.lengths.present(), d, dv, p.BM, p.BN,
		}
	}
	dq, sums := absent(a.out, a.q.elem, 5), absent(a.out, f32, 5)
	if plan.Alone {
		dq, sums = a.grouped(g.q), a.grouped(c.temporary(f32, a.q.shape...))
	}
	dk, dValues, parts := g.k, g.v, plan.Keys.Parts
	if parts > 1 {
		partials := func(x array) array { return c.temporary(f32, parts*x.dim(0), x.dim(1), x.dim(2), x.dim(3)) }
		dk, dValues = partials(g.k), partials(g.v)
	}
	c.launch("KeyGradients", plan.Keys.Plan, slices.Concat([]any{tidy(dk), tidy(dValues), dq, sums, plan.Alone, parts}, common(plan.Keys))...)
	if parts > 1 {
		c.addParts(g.k, dk.split(0, parts))
		c.addParts(g.v, dValues.split(0, parts))
	}
	if !plan.Alone {
		c.launch("QueryGradients", plan.Queries.Plan, slices.Concat([]any{a.grouped(g.q)}, common(plan.Queries))...)
	}
}
