package kernels

import "github.com/tilego/tilego/tl"

// Pack lays out b, of shape [n, k], for [MatMulPacked] and [MatMulPackedInt8]. packed is [⌈n/16⌉, 16·k], with k rounded up
// to a multiple of 4. The grid is ⌈n/16⌉, and bk is a multiple of 4.
func Pack[T int8 | tl.F16 | tl.BF16 | float32](packed, b tl.Tensor[T], bk tl.Const) {
	assertPacked(packed, b.Dim64(0), b.Dim64(1))
	tl.AssertGrid(packed.Dim64(0))
	tl.AssertApart(packed, b)

	j, in, out := tl.ProgramID(0), b.Tiles(tl.PanelColumns, bk), packed.Tiles(1, tl.PanelColumns*bk)
	for k := range in.Count(1) {
		out.Store(tl.ToPanels(tl.Trans(in.Load(j, k))), j, k)
	}
}

func assertPacked[T tl.Element](packed tl.Tensor[T], n, k int64) {
	tl.AssertShape("packed", packed, tileCount(n, tl.PanelColumns), tileCount(k, 4)*4*tl.PanelColumns)
}

// MatMulPacked is [MatMul] for a b that [Pack] has laid out, which saves the CPU from doing so in every launch. If a and b
// differ in type, both are converted to float32. bn is a multiple of 16, and bk of 4.
func MatMulPacked[C tl.Float, A tl.F16 | tl.BF16 | float32, B int8 | tl.F16 | tl.BF16 | float32](
	c tl.Tensor[C], a tl.Tensor[A], packed tl.Tensor[B], bm, bn, bk tl.Const,
) {
	assertPacked(packed, c.Dim64(1), a.Dim64(1))
	panels := packed.Tiles(bn/tl.PanelColumns, bk*tl.PanelColumns)
	multiplyTiles(c, a, packed, bm, bn, bk, func(x A, j, k int32, acc float32) float32 {
		y := tl.FromPanels(panels.Load(j, k))
		if tl.SameType[A, B]() {
			return tl.Dot(x, A(y), acc)
		}
		return tl.Dot(float32(x), float32(y), acc)
	})
}

// MatMulPackedInt8 is [MatMulPacked] for bytes, summed in int32.
func MatMulPackedInt8(c tl.Tensor[int32], a, packed tl.Tensor[int8], bm, bn, bk tl.Const) {
	assertPacked(packed, c.Dim64(1), a.Dim64(1))
	panels := packed.Tiles(bn/tl.PanelColumns, bk*tl.PanelColumns)
	multiplyTiles(c, a, packed, bm, bn, bk, func(x int8, j, k, acc int32) int32 {
		return tl.DotInt32(x, tl.FromPanels(panels.Load(j, k)), acc)
	})
}

// MatMulInt8 is [MatMul] for bytes, summed in int32.
func MatMulInt8(c tl.Tensor[int32], a, b tl.Tensor[int8], bm, bn, bk tl.Const) {
	tl.AssertShape("b", b, c.Dim64(1), a.Dim64(1))
	multiplyTiles(c, a, b, bm, bn, bk, func(x int8, j, k, acc int32) int32 {
		return tl.DotInt32(x, tl.Trans(b.Tiles(bn, bk).Load(j, k)), acc)
	})
}

// multiplyTiles shares out the tiles of c as [MatMul] does. step adds to a sum the product of a tile of a and tile (j, k) of b.
func multiplyTiles[C, A, B, Sum tl.Number](c tl.Tensor[C], a tl.Tensor[A], b tl.Tensor[B], bm, bn, bk tl.Const, step func(x A, j, k int32, acc Sum) Sum) {
	tl.AssertShape("c", c, a.Dim64(0), c.Dim64(1))
	tl.AssertGrid(min(c.Dim64(0), c.Dim64(1), 1))
	tl.AssertApart(c, a, b)

	left, out := a.Tiles(bm, bk), c.Tiles(bm, bn)
	rows, cols := out.Count(0), out.Count(1)
	for t := tl.ProgramID(0); t < rows*cols; t += tl.NumPrograms(0) {
		i, j := tl.Swizzle(t, rows, cols, band)
		acc := tl.Zeros[Sum](bm, bn)
		for k := range left.Count(1) {
			acc = step(left.Load(i, k), j, k, acc)
		}
		out.Store(C(acc), i, j)
	}
}
