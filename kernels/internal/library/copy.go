package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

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

// CopyShortRows is [Copy] for a CPU, between matrices of which one is the other's transpose and has short rows with no gaps. That one
// has its last two axes as one, so that its tiles are one run. A tile has whole rows of it, each of size elements.
func CopyShortRows[To, From tl.Number](out tl.Tensor[To], in tl.Tensor[From], shortOut tl.Flag, size, rows tl.Const) {
	length := tl.Where(shortOut, in.Dim(4), out.Dim(4))
	at := template.Window{{Out: out.Dim(1)}, {Out: out.Dim(2)}, {Out: tl.CDiv(length, rows)}}.Output(tl.ProgramID(0))
	to, from := out.At(at.Image, at.Z, at.Y), in.At(at.Image, at.Z, at.Y)
	if shortOut {
		to.Tiles(1, rows*size).Store(To(tl.Reshape(tl.Trans(from.Tiles(size, rows).Load(0, at.X)), 1, rows*size)), 0, at.X)
	} else {
		run := from.Tiles(1, rows*size).Load(0, at.X)
		tl.Barrier() // so that it is loaded as one
		to.Tiles(size, rows).Store(To(tl.Trans(tl.Reshape(run, rows, size))), 0, at.X)
	}
}
