package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// MostTaps is how many taps a program of [SlideGradient] can take.
const MostTaps = 64

// SlideGradient leaves parts of the gradient of the weights of [Slide], from that of its result, in out. partials is [parts, taps,
// channels], and the grid is ⌈channels⌉ · taps/(rows·cols) · parts. A program takes so many rows and columns of the window, for its
// share of the tiles of out. Like Slide it keeps a tile's columns apart, so that their windows share loads.
func SlideGradient[T tl.Float, S float32 | float64](
	partials tl.Tensor[S], out, in tl.Tensor[T], rows, cols, height, width, channels tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	box := template.Box{Images: 1, Depth: 1, Height: height, Width: width}
	blocks, chunks, id := max(tl.CDiv(out.Dim(4), channels), 1), kz*ky*kx/(rows*cols), tl.ProgramID(0)
	channel, first, part := id%blocks*channels+tl.Cols(channels), id/blocks%chunks*rows*cols, id/blocks/chunks

	var sums [MostTaps]S
	for tap := range tl.Unroll(rows * cols) {
		sums[tap] = tl.Zeros[S](height, channels)
	}
	for tile := part; tile < box.Count(w, out.Dim(0)); tile += max(partials.Dim(0), 1) {
		corner := box.Corner(w, tile)
		y := corner.Y + tl.Rows(height)
		at := w.Input(template.Pixel{Image: corner.Image, Z: corner.Z, Y: y, X: corner.X}, first)
		for tap := range tl.Unroll(rows * cols) {
			for i := range tl.Unroll(width) {
				gradient := S(out.Load(corner.Image, corner.Z, y, corner.X+i, channel))
				sums[tap] += gradient * S(in.Load(at.Image, at.Z, at.Y+tap/cols*dy, at.X+(i*sx+tap%cols*dx), channel))
			}
		}
	}
	for tap := range tl.Unroll(rows * cols) {
		partials.Store(tl.ReduceSum(sums[tap], 0), part, first+tap, channel)
	}
}
