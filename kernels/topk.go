package kernels

import "github.com/tilego/tilego/tl"

// TopK writes the k greatest elements of each row of in, greatest first, and their columns. Of equals, the first wins.
// Rows may be of any length from k up, and block must be at least k. Its grid is {in.Dim(0)}.
func TopK[T tl.Float](values tl.Tensor[T], columns tl.Tensor[int32], in tl.Tensor[T], k, block tl.Const) {
	tl.StaticAssert(k <= block, "k is %d, but must not exceed block, which is %d", k, block)
	tl.Assert(int64(k) <= in.Dim64(1), "k is %d, but in has rows of %d elements", k, in.Dim64(1))
	tl.AssertShape("values", values, in.Dim64(0), int64(k))
	tl.AssertShape("columns", columns, in.Dim64(0), int64(k))
	tl.AssertGrid(in.Dim64(0))
	tl.AssertApart(values, in)
	tl.AssertApart(columns, values, in)

	row := tl.ProgramID(0)
	least := tl.MinFinite[T]() // the padding, which loses to an equal since it comes last
	if !tl.SameType[T, tl.F8E4M3]() {
		least = -tl.Inf[T]()
	}
	tiles := in.At(row).Tiles(block).Pad(least)
	best, where := tl.TopK(tiles.Load(0), k, 0)
	for j := int32(1); j < tiles.Count(0); j++ {
		x := tiles.Load(j)
		if tl.All(x <= tl.Item(best, k-1)) {
			continue
		}
		top, from := tl.TopK(tl.Concat(0, best, x), k, 0)
		best, where = top, tl.Gather(tl.Concat(0, where, j*block+tl.Arange(block)), from, 0)
	}
	values.At(row).Tiles(k).Store(best, 0)
	columns.At(row).Tiles(k).Store(where, 0)
}
