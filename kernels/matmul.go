package kernels

import "github.com/tilego/tilego/tl"

// band is how many rows of tiles are finished together, so that programs which run at once share their operands in the cache.
const band = 8

// MatMul sets c = a·bᵀ, for a of shape [m, k] and b of shape [n, k]. For a·b, pass a transposed view of b.
// With fast it uses [tl.FastDot].
//
// The programs share out the ⌈m/bm⌉·⌈n/bn⌉ tiles of c, so any grid of one axis will do: a program for each tile, or one
// for each of the device's units.
func MatMul[C tl.Float, T tl.F8E4M3 | tl.F8E5M2 | tl.F16 | tl.BF16 | float32](c tl.Tensor[C], a, b tl.Tensor[T], bm, bn, bk tl.Const, fast tl.Flag) {
	tl.AssertShape("b", b, b.Dim64(0), a.Dim64(1))
	tl.AssertShape("c", c, a.Dim64(0), b.Dim64(0))
	tl.AssertGrid(min(c.Dim64(0), c.Dim64(1), 1))
	tl.AssertApart(c, a, b)

	left, right, out := a.Tiles(bm, bk), b.Tiles(bn, bk), c.Tiles(bm, bn)
	rows, cols := out.Count(0), out.Count(1)
	for t := tl.ProgramID(0); t < rows*cols; t += tl.NumPrograms(0) {
		i, j := tl.Swizzle(t, rows, cols, band)
		acc := tl.Zeros[float32](bm, bn)
		for k := range left.Count(1) {
			x, y := left.Load(i, k), tl.Trans(right.Load(j, k))
			if fast {
				acc = tl.FastDot(x, y, acc)
			} else {
				acc = tl.Dot(x, y, acc)
			}
		}
		out.Store(C(acc), i, j)
	}
}
