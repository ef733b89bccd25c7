package template

import "github.com/tilego/tilego/tl"

// Winograd runs a convolution with a flat 3×3 window, and no stride or dilation, by Winograd's F(2×2, 3×3). A square of four outputs
// then takes 16 products for each channel, and not 36. Along one axis, from weights g, and inputs d that are halved so that their sums stay finite:
//
//	m0 = (d0 − d2)·2·g0    m1 = (d1 + d2)·(g0 + g1 + g2)    m2 = (d1 − d2)·(g1 − g0 − g2)    m3 = (d3 − d1)·2·g2
//	y0 = m0 + m1 + m2    y1 = m1 − m2 + m3
//
// p has a row for each square, and K is the channels, which BK must divide. load is as for [Patches]. weights returns the k-th BK rows of
// the transformed weights, [4·4·K, N]. store gets one output of each square, at pixels that may lie outside the images.
// The grid has a program for each tile.
func Winograd(
	p Product, w Window, load func(at Pixel, channel int32) float32, weights func(t Tile, k int32) float32, store func(t Tile, at Pixel, sum float32),
) {
	squares, blocks := Box{1, 1, 2, 2}, p.K/p.BK
	t := p.tile(tl.ProgramID(0))
	corner := squares.Corner(w, t.Row*p.BM+tl.Rows(p.BM))
	at, zero := w.Input(corner, 0), tl.Zeros[float32](p.BM, p.BN)
	y := [4]float32{zero, zero, zero, zero}
	for step := range 4 * blocks { // each makes one m of the vertical transform, and all four of the horizontal one
		i, block := divide(step, blocks)
		first, second := tl.Where(i == 3, 3, min(i, 1)), tl.Where[int32](i == 3, 1, 2)
		sign, channel := tl.Where[float32](i == 1, 0.25, -0.25), block*p.BK+tl.Cols(p.BK)
		var d, m [4]float32
		for j := range tl.Unroll(4) {
			d[j] = 0.25*load(Pixel{at.Image, at.Z, at.Y + first, at.X + j}, channel) + sign*load(Pixel{at.Image, at.Z, at.Y + second, at.X + j}, channel)
		}
		lefts := [4]float32{d[0] - d[2], d[1] + d[2], d[1] - d[2], d[3] - d[1]}
		tl.Barrier() // so that one loop makes all four
		for j, left := range lefts {
			m[j] = tl.Dot(left, weights(t, (4*i+int32(j))*blocks+block), zero)
		}
		for j, row := range [2]float32{m[0] + m[1] + m[2], m[1] - m[2] + m[3]} {
			y[j] += tl.Where(i < 3, row, 0)
			y[2+j] += tl.Where(i > 0, row, 0) * tl.Where[float32](i == 2, -1, 1)
		}
	}
	for j, sum := range y {
		store(t, Pixel{corner.Image, corner.Z, corner.Y + int32(j/2), corner.X + int32(j%2)}, sum)
	}
}
