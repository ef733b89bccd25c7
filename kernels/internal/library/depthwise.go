package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// MostTaps is how many taps a program of [SlideGradient] can take.
const MostTaps = 64

// SlideGradient leaves parts of the gradient of the weights of [Slide], from that of its result, in out. partials is [parts, taps,
// channels], and the grid is ⌈channels⌉ · taps/(rows·cols) · parts. A program takes so many rows and columns of the window, for its
// share of the tiles of out. Like Slide it keeps a tile's columns apart, and so many neighbouring rows (deep), so that their windows share loads.
// An output past the end must not multiply its zero by an infinite pixel. ragged says that those rows or columns can differ in that.
func SlideGradient[T tl.Float, S float32 | float64](
	partials tl.Tensor[S], out, in tl.Tensor[T], inRuns, large, ragged tl.Flag, rows, cols, deep, height, width, channels tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
) {
	if rows*cols > MostTaps || deep*width > 2*MostColumns { // which would take long to unroll
		tl.StaticAssert(false, "a program has too many taps or pixels")
		return
	}
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	box := template.Box{Images: 1, Depth: 1, Height: height * deep, Width: width}
	blocks, chunks, id := max(tl.CDiv(out.Dim(4), channels), 1), kz*ky*kx/(rows*cols), tl.ProgramID(0)
	channel, first, part := id%blocks*channels+tl.Cols(channels), id/blocks%chunks*rows*cols, id/blocks/chunks

	var sums [MostTaps]S
	for tap := range tl.Unroll(rows * cols) {
		sums[tap] = tl.Zeros[S](height, channels)
	}
	start, end, step := part, box.Count(w, out.Dim(0)), max(partials.Dim(0), 1)
	if inRuns { // a CPU's core has caches of its own, in which neighbouring tiles find each other's rows
		each := tl.CDiv(end, step)
		start, end, step = part*each, min((part+1)*each, end), 1
	}
	for tile := start; tile < end; tile += step {
		corner := box.Corner(w, tile)
		y := corner.Y + tl.Rows(height)*deep
		at := w.Input(template.Pixel{Image: corner.Image, Z: corner.Z, Y: y, X: corner.X}, first)
		for tap := range tl.Unroll(rows * cols) {
			for pixel := range tl.Unroll(deep * width) {
				i, j := pixel/width, pixel%width
				gradient := S(streamed(out.Elem(corner.Image, corner.Z, y+i, corner.X+j, channel), large).Load())
				input := in.Elem(at.Image, at.Z, at.Y+(i*sy+tap/cols*dy), at.X+(j*sx+tap%cols*dx), channel).Mask(y < out.Dim(2))
				x := S(streamed(input, large && tap/cols >= rows-sy).Load()) // the tiles above have read the other rows
				sums[tap] += gradient * tl.Where(!ragged || y+i < out.Dim(2) && corner.X+j < out.Dim(3), x, 0)
			}
		}
	}
	for tap := range tl.Unroll(rows * cols) {
		partials.Store(tl.ReduceSum(sums[tap], 0), part, first+tap, channel)
	}
}

// SlideTransposed is the transpose of a weighted [Slide] from out to in. A program makes one tile of a plane, whose width is a
// multiple of sx, so that each column knows which taps reach it. skew is px%sx.
func SlideTransposed[T, D tl.Float, S float32 | float64](
	out, in, weight tl.Tensor[T], bias tl.Tensor[D], _ S, hasBias tl.Flag, activation, skew, height, width, channels tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	blocks := max(tl.CDiv(out.Dim(4), channels), 1)
	corner := template.Box{Images: 1, Depth: 1, Height: height, Width: width}.Corner(w, tl.ProgramID(0)/blocks)
	y, channel := corner.Y+tl.Rows(height), tl.ProgramID(0)%blocks*channels+tl.Cols(channels)
	source := func(a template.Axis, i, tap int32) int32 { // or −1 if the tap falls between two
		i += a.Padding - tap*a.Dilation
		return tl.Where(i >= 0 && uint32(i)%uint32(a.Stride) == 0, int32(uint32(i)/uint32(a.Stride)), -1)
	}
	var sums [MostColumns]S
	for i := range tl.Unroll(width) {
		sums[i] = tl.Zeros[S](height, channels)
	}
	for row := range kz * ky {
		fromZ, fromY, fromX := source(w[0], corner.Z, row/ky), source(w[1], y, row%ky), (corner.X+px)/sx
		for tap := range tl.Unroll(kx) {
			factor := tl.Where(fromZ >= 0 && fromY >= 0, S(weight.Load(row*kx+tap, channel)), 0) // which may be infinite
			for i := range tl.Unroll(width) {
				if offset := i + skew - tap*dx; offset%sx == 0 {
					sums[i] += S(in.Load(corner.Image, fromZ, fromY, fromX+offset/sx, channel)) * factor
				}
			}
		}
	}
	for i := range tl.Unroll(width) {
		if hasBias {
			sums[i] += S(bias.Load(channel))
		}
		out.Store(T(activate(sums[i], activation)), corner.Image, corner.Z, y, corner.X+i, channel)
	}
}

// SlideTransposedRows is [SlideTransposed] for a CPU and flat images. A program makes part of one row, and has code for each phase of it
// that knows which taps reach that. Its tile has so many pixels of each phase, counted from the start of the padding.
func SlideTransposedRows[T, D tl.Float, S float32 | float64](
	out, in, weight tl.Tensor[T], bias tl.Tensor[D], _ S, hasBias tl.Flag, activation, pixels, channels tl.Const,
	_, _, _, _, ky, sy, dy, kx, sx, dx tl.Const, _, py, px int32,
) {
	at := template.Window{{Out: out.Dim(2)}, {Out: tl.CDiv(out.Dim(3)+px%sx, pixels*sx)}, {Out: tl.CDiv(out.Dim(4), channels)}}.Output(tl.ProgramID(0))
	y, x, channel := at.Z+py, at.Y*pixels+px/sx+tl.Rows(pixels), at.X*channels+tl.Cols(channels)
	for phase := range tl.Unroll(sy * sx) {
		if y%sy != phase/sx {
			continue
		}
		sum := tl.Zeros[S](pixels, channels)
		for tap := range tl.Unroll(ky * kx) {
			if down, across := phase/sx-tap/kx*dy, phase%sx-tap%kx*dx; down%sy == 0 && across%sx == 0 {
				sum += S(in.Load(at.Image, 0, y/sy+down/sy, x+across/sx, channel)) * S(weight.Load(tap, channel))
			}
		}
		if hasBias {
			sum += S(bias.Load(channel))
		}
		out.Store(T(activate(sum, activation)), at.Image, 0, at.Z, x*sx+phase%sx-px, channel)
	}
}
