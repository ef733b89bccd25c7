package codegen

import (
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/tiling"
)

// winograd writes a convolution whose weights have been transformed for template.Winograd.
func (p *multiplication) winograd() Launch {
	c := p.newConvolution()
	squares := tiling.Squares(c.outputs)
	best, least := p.WinogradWith(squares, c.channels, p.N.Size, p.Winograd(squares, c.channels, p.N.Size))
	p.plan = p.choose([2]int{c.channels, p.N.Size}, best, func(earlier tiling.Plan) (tiling.Plan, float64) {
		plan, cost := p.WinogradWith(squares, c.channels, p.N.Size, earlier)
		return plan, cost / least
	})
	p.bm, p.bn, p.bk = p.constant(p.plan.BM), p.constant(p.plan.BN), p.constant(p.plan.BK)
	c.declare()
	p.line("p := template.Product{Batches: 1, M: %s, N: %s, K: %s, BM: %s, BN: %s, BK: %s}", p.size(squares), p.size(p.N.Size), c.channelCount, p.bm, p.bn, p.bk)
	p.line("load := func(at template.Pixel, c int32) float32 { return %s.Load(at.Image, at.Z, at.Y, at.X, c) }", c.image)
	p.block("weights := func(t template.Tile, k int32) float32", func() { p.line("return %s", p.panels(nil)) }, "}")
	p.block("store := func(t template.Tile, at template.Pixel, sum float32)", func() {
		pixel := p.let("(at.Image*window[1].Out+at.Y)*window[2].Out + at.X")
		rows := axis{Atom: p.M, tile: "t.Rows", values: p.let("tl.Where(at.Y < window[1].Out && at.X < window[2].Out, %s, %s)", pixel, p.size(p.M.Size))}
		p.newFrame(nil, rows, axis{Atom: p.N, tile: "t.Cols", block: "t.Col"}).finish(value{"sum", prim.Float32, true})
	}, "}")
	p.line("template.Winograd(p, window, load, weights, store)")
	return p.launch(p.plan)
}
