package library

import "github.com/tilego/tilego/tl"

// Copy converts in to out, for tensors of five axes. Where out is the larger, it gets zeros, of which so many rows come
// before in's. A program takes one tile of the last two axes, and the grid has one axis.
func Copy[To, From tl.Number](out tl.Tensor[To], in tl.Tensor[From], before, rows, cols tl.Const) {
	id := tl.ProgramID(0)
	next := func(n int32) int32 {
		i := id % max(n, 1)
		id /= max(n, 1)
		return i
	}
	tiles := out.At(0, 0, 0).Tiles(rows, cols)
	col := next(tiles.Count(1))
	row := next(tiles.Count(0))
	k := next(out.Dim(2))
	j := next(out.Dim(1))
	out.At(id, j, k).Tiles(rows, cols).Store(To(in.At(id, j, k).Tiles(rows, cols).Shift(-before, 0).Load(row, col)), row, col)
}
