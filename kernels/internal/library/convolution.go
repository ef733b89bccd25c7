package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// Images are [images, depth, height, width, channels] here, whatever their order in memory.

// windowOf describes a window that makes out. With rank below 3 the first axes are not there.
func windowOf[T tl.Element](out tl.Tensor[T], rank tl.Const, z, y, x [4]int32) (w template.Window) {
	for axis, a := range [3][4]int32{z, y, x} {
		w[axis] = template.Flat()
		if int32(axis) >= 3-rank {
			w[axis] = template.Axis{Out: out.Dim(int32(axis) + 1), Window: a[0], Stride: a[1], Dilation: a[2], Padding: a[3]}
		}
	}
	return w
}

// patches is [template.Patches] of one group of in's channels.
func patches[T tl.Float](in tl.Tensor[T], w template.Window, group, i, j int32, rows, cols, channels tl.Const) T {
	return template.Patches(w, channels, i, j, rows, cols, channels%cols == 0, func(p template.Pixel, c int32) T {
		return in.Elem(p.Image, p.Z, p.Y, p.X, group*channels+c).Mask(c < channels).Load()
	})
}

// inputBox loads what a box of outputs reads at one tap. Where there are strides, the images are flat, and in is
// [images, height/sy, sy, width/sx, sx·channels], so that the box's pixels are neighbours again.
func inputBox[T tl.Float](in tl.Tensor[T], w template.Window, box template.Box, corner template.Pixel, tap, channel int32, channels tl.Const) T {
	p, sy, sx := w.Input(corner, tap), w[1].Stride, w[2].Stride
	if sy > 1 || sx > 1 {
		modulo := func(i, n int32) int32 { return (i%n + n) % n }
		y, x := modulo(p.Y, sy), modulo(p.X, sx)
		box.Depth, box.Height = box.Height, 1
		p.Z, p.Y, p.X = (p.Y-y)/sy, y, (p.X-x)/sx
		if sx > 1 {
			channel += x * (in.Dim(4) / (16 * sx) * 16) // which shows that it is aligned
		}
	}
	return template.LoadBox(in, box, p, channel, channels)
}

// Conv sets out = activation(in ⋆ weight + bias). weight is [groups, outputs, taps·channels], and bias [groups, outputs].
// If images is not 0, a tile is a box of so many images, planes, rows and columns, with one tap's
// channels. Otherwise it is a run of pixels, whose patches are gathered.
func Conv[T, D tl.Float, S float32 | float64](
	out, in, weight tl.Tensor[T], bias tl.Tensor[D], hasBias, fast tl.Flag, activation, channels, images, depth, height, width tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
	partials tl.Tensor[S], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	box, outputs := template.Box{Images: images, Depth: depth, Height: height, Width: width}, weight.Dim(1)
	p := template.Product{Batches: weight.Dim(0), M: out.Dim(0) * w.Pixels(), N: outputs, K: weight.Dim(2), BM: bm, BN: bn, BK: bk}
	if images > 0 {
		p.M = box.Count(w, out.Dim(0)) * bm
	}
	step := func(t template.Tile, k int32, sum S) S {
		left := func() T {
			if images > 0 {
				each := channels / bk
				return inputBox(in, w, box, box.Corner(w, t.Row), k/each, t.Batch*channels+k%each*bk, bk)
			}
			return patches(in, w, t.Batch, t.Row, k, bm, bk, channels)
		}()
		return template.Dot(left, tl.Trans(weight.At(t.Batch).Tiles(bn, bk).Load(t.Col, k)), sum, fast)
	}
	split := template.Split[S]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum S) {
		if hasBias {
			sum += S(bias.Tiles(1, t.Cols).Load(t.Batch, t.Col))
		}
		x, group := T(activate(sum, activation)), out.Slice(4, int64(t.Batch*outputs), int64((t.Batch+1)*outputs))
		if images > 0 {
			template.StoreBox(group, box, box.Corner(w, t.Row), t.Col*t.Cols, x)
			return
		}
		at := w.Output(t.Row*bm + tl.Rows(bm))
		group.Store(x, at.Image, at.Z, at.Y, at.X, t.Col*t.Cols+tl.Cols(t.Cols))
	})
}

// ConvWeightGradient sets weight to the gradient of the weights of [Conv], from that of its result, in out. The pixels are
// the terms of the sum here, so a box has bk of them.
func ConvWeightGradient[T tl.Float, S float32 | float64](
	weight, out, in tl.Tensor[T], fast tl.Flag, channels, images, depth, height, width tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
	partials tl.Tensor[S], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	box, outputs := template.Box{Images: images, Depth: depth, Height: height, Width: width}, weight.Dim(1)
	p := template.Product{Batches: weight.Dim(0), M: outputs, N: weight.Dim(2), K: out.Dim(0) * w.Pixels(), BM: bm, BN: bn, BK: bk}
	if images > 0 {
		p.K = box.Count(w, out.Dim(0)) * bk
	}
	step := func(t template.Tile, k int32, sum S) S {
		first := t.Batch*outputs + t.Row*bm // rows past the group's are not stored
		if images > 0 {
			corner, each := box.Corner(w, k), channels/bn
			right := inputBox(in, w, box, corner, t.Col/each, t.Batch*channels+t.Col%each*bn, bn)
			return template.Dot(tl.Trans(template.LoadBox(out, box, corner, first, bm)), right, sum, fast)
		}
		at := w.Output(k*bk + tl.Rows(bk))
		left := out.Load(at.Image, at.Z, at.Y, at.X, first+tl.Cols(bm))
		return template.Dot(tl.Trans(left), patches(in, w, t.Batch, k, t.Col, bk, bn, channels), sum, fast)
	}
	split := template.Split[S]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum S) {
		weight.At(t.Batch).Tiles(t.Rows, t.Cols).Store(T(sum), t.Row, t.Col)
	})
}

// What [Slide] makes of a window.
const (
	Weighted = iota // a depthwise convolution, whose weight is [taps, channels]
	Maximum
	Mean // of the part in the image
	WholeMean
)

// Slide slides a window over each channel by itself, and computes in S. A program makes one tile of a plane.
func Slide[T, D tl.Float, S float32 | float64](
	out, in, weight tl.Tensor[T], bias tl.Tensor[D], _ S, hasBias tl.Flag, mode, activation, height, width, channels tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	blocks := max(tl.CDiv(out.Dim(4), channels), 1)
	block := tl.ProgramID(0) % blocks
	corner := template.Box{Images: 1, Depth: 1, Height: height, Width: width}.Corner(w, tl.ProgramID(0)/blocks)
	y, x := corner.Y+tl.Iota(0, height, 1, 1), corner.X+tl.Iota(1, 1, width, 1)
	channel := block*channels + tl.Iota(2, 1, 1, channels)
	pixel := template.Pixel{Image: corner.Image, Z: corner.Z, Y: y, X: x}

	pad, count := T(0), tl.Zeros[int32](height, width, 1)
	if mode == Maximum {
		pad = -tl.Inf[T]()
	}
	sum := tl.Full(S(pad), height, width, channels)
	for row := range kz * ky {
		column := func(tap int32) {
			at := w.Input(pixel, tap)
			value := S(in.Elem(at.Image, at.Z, at.Y, at.X, channel).Pad(pad).Load())
			switch mode {
			case Weighted:
				sum += value * S(weight.Load(tap, channel))
			case Maximum:
				sum = max(sum, value)
			default:
				sum += value
				count += tl.Where[int32](inside(at.Z, in.Dim(1)) && inside(at.Y, in.Dim(2)) && inside(at.X, in.Dim(3)), 1, 0)
			}
		}
		const mostUnrolled = 7
		if kx <= mostUnrolled {
			for i := range tl.Unroll(kx) {
				column(row*kx + i)
			}
		} else {
			for i := range kx {
				column(row*kx + i)
			}
		}
	}
	switch mode {
	case Mean:
		sum /= S(count)
	case WholeMean:
		sum /= S(w.Taps())
	}
	if hasBias {
		sum += S(bias.Load(channel))
	}
	out.Store(T(activate(sum, activation)), corner.Image, corner.Z, y, x, channel)
}

func inside(i, n int32) bool { return i >= 0 && i < n }
