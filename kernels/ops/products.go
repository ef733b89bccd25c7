package ops

import (
	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels"
)

// MatMul sets c = a·b, summed in float32. It is fastest when b is a transposed view, whose columns are contiguous.
func MatMul[C tilego.Float, T tilego.F8E4M3 | tilego.F8E5M2 | tilego.F16 | tilego.BF16 | float32](
	s *tilego.Stream, c *tilego.Tensor[C], a, b *tilego.Tensor[T],
) error {
	n, err := check("MatMul", arg("c", c, "mn"), arg("a", a, "mk"), arg("b", b, "kn"))
	if err != nil {
		return err
	}
	transposed, err := b.Permute(1, 0)
	if err != nil {
		return err
	}
	t := productTiles(a, n)
	grid := tilego.Grid{cdiv(n['m'], t.m) * cdiv(n['n'], t.n)}
	if t.programs > 0 {
		grid[0] = min(grid[0], t.programs)
	}
	return kernels.LaunchMatMul(s, grid, c, a, transposed, t.m, t.n, t.k, false, t.options)
}

// Attention sets out = softmax(scale·q·kᵀ)·v. out and q are [heads, queries, d], and k and v are [heads, keys, d].
// If causal, query i sees only the keys up to i.
func Attention[T tilego.F16 | tilego.BF16 | float32](s *tilego.Stream, out, q, k, v *tilego.Tensor[T], scale float32, causal bool) error {
	n, err := check("Attention", arg("out", out, "hmd"), arg("q", q, "hmd"), arg("k", k, "hnd"), arg("v", v, "hnd"))
	if err != nil {
		return err
	}
	t, launch := attentionTiles(q, k, v, n), kernels.LaunchAttention[T]
	if scale > 0 {
		launch = kernels.LaunchFlashAttention[T]
	}
	return launch(s, tilego.Grid{cdiv(n['m'], t.m), n['h']}, out, q, k, v, scale, t.k, t.m, t.n, causal, t.options)
}
