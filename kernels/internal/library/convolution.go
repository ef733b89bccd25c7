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
			w[axis] = axisOf(out.Dim(int32(axis)+1), a[0], a[1], a[2], a[3])
		}
	}
	return w
}

func axisOf(out, window, stride, dilation, padding int32) template.Axis {
	return template.Axis{Out: out, Window: window, Stride: stride, Dilation: dilation, Padding: padding}
}

// patches is [template.Patches] of one group of in's channels.
func patches[T tl.Float](in tl.Tensor[T], w template.Window, group, i, j int32, rows, cols, channels tl.Const) T {
	return template.Patches(w, channels, i, j, rows, cols, channels%cols == 0 || w.Taps() == 1, func(p template.Pixel, c int32) T {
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

// phase says which outputs along an axis a program makes, and which taps of the weights it takes.
type phase struct{ first, step, firstTap, tapStep int32 }

func (p phase) place(i int32) int32 { return p.first + i*p.step }

// phaseOf turns the transpose of a convolution with no dilation into a plain one, for the outputs of the phase that the
// grid's second axis names. Those lie a stride apart, and take the same taps.
func phaseOf(w template.Window, phases [3]phase) (template.Window, [3]phase) {
	id := tl.NumPrograms(1) - 1 - tl.ProgramID(1) // with the usual padding, the last have the most taps
	for axis := range w {
		a, p := w[axis], phases[axis]
		first := id % a.Stride
		id /= a.Stride
		tap, input := (first+a.Padding)%a.Stride, (first+a.Padding)/a.Stride
		w[axis] = template.Axis{Out: tl.CDiv(a.Out, a.Stride), Window: tl.CDiv(max(a.Window-tap, 0), a.Stride), Stride: 1, Dilation: -1, Padding: -input}
		phases[axis] = phase{first, a.Stride, p.firstTap + tap*p.tapStep, a.Stride * p.tapStep}
	}
	return w, phases
}

// Conv sets out = activation(in ⋆ weight + bias). bias is [groups, outputs]. With byTaps, bk divides the channels, and weight is [groups·outputs,
// depth, height, width, channels], with the axes of the window reversed whose bits are in flips. Otherwise all its taps are on the last axis.
// If images is not 0, a tile is a box of so many images, planes, rows and columns, with one tap's
// channels. Otherwise it is a run of pixels, whose patches are gathered.
//
// With transposed, which needs byTaps, the window is that of a convolution from out to in; see [phaseOf].
func Conv[T, D tl.Float, S float32 | float64](
	out, in, weight tl.Tensor[T], bias tl.Tensor[D], hasBias, fast tl.Flag, groups, outputs int32,
	byTaps, transposed tl.Flag, flips, activation, channels, images, depth, height, width tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
	partials tl.Tensor[S], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	var phases [3]phase
	for axis := range phases {
		phases[axis] = phase{0, 1, 0, 1}
		if flips>>axis&1 != 0 {
			phases[axis] = phase{0, 1, w[axis].Window - 1, -1}
		}
	}
	if transposed {
		w, phases = phaseOf(w, phases)
	}
	box := template.Box{Images: images, Depth: depth, Height: height, Width: width}
	p := template.Product{Batches: groups, M: out.Dim(0) * w.Pixels(), N: outputs, K: w.Taps() * channels, BM: bm, BN: bn, BK: bk}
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
		var tap [3]int32
		if byTaps {
			rest := k / (channels / bk)
			k %= channels / bk
			for _, axis := range [3]int{2, 1, 0} {
				taps := max(w[axis].Window, 1)
				tap[axis], rest = phases[axis].firstTap+rest%taps*phases[axis].tapStep, rest/taps
			}
		}
		right := weight.Permute(1, 2, 3, 0, 4).At(tap[0], tap[1], tap[2]).Tiles(bn, bk).Shift(t.Batch*outputs, 0).Load(t.Col, k)
		return template.Dot(left, tl.Trans(right), sum, fast)
	}
	split := template.Split[S]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum S) {
		if hasBias {
			sum += S(bias.Tiles(1, t.Cols).Load(t.Batch, t.Col))
		}
		x, group := T(activate(sum, activation)), out.Slice(4, int64(t.Batch*outputs), int64((t.Batch+1)*outputs))
		if images > 0 && !transposed {
			template.StoreBox(group, box, box.Corner(w, t.Row), t.Col*t.Cols, x)
			return
		}
		at := func() template.Pixel {
			if images > 0 {
				return box.Pixels(box.Corner(w, t.Row))
			}
			return w.Output(t.Row*bm + tl.Rows(bm))
		}()
		group.Store(x, at.Image, phases[0].place(at.Z), phases[1].place(at.Y), phases[2].place(at.X), t.Col*t.Cols+tl.Cols(t.Cols))
	})
}

// ConvWeightGradient sets weight to the gradient of the weights of [Conv], from that of its result, in out. The pixels are
// the terms of the sum here, so a box has bk of them. weight is [groups, taps, outputs, channels], and each tap is a product of
// its own. Without boxes it has all taps on its last axis instead.
func ConvWeightGradient[T tl.Float, S float32 | float64](
	weight, out, in tl.Tensor[T], fast tl.Flag, channels, images, depth, height, width tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
	partials tl.Tensor[S], whole, parts int32, pass, strip, bm, bn, bk tl.Const,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	box, taps, outputs := template.Box{Images: images, Depth: depth, Height: height, Width: width}, max(weight.Dim(1), 1), weight.Dim(2)
	p := template.Product{Batches: weight.Dim(0) * taps, M: outputs, N: weight.Dim(3), K: out.Dim(0) * w.Pixels(), BM: bm, BN: bn, BK: bk}
	if images > 0 {
		p.K = box.Count(w, out.Dim(0)) * bk
	}
	step := func(t template.Tile, k int32, sum S) S {
		group := t.Batch / taps
		first := group*outputs + t.Row*bm // rows and columns past the group's are not stored
		if images > 0 {
			corner := box.Corner(w, k)
			right := inputBox(in, w, box, corner, t.Batch%taps, group*channels+t.Col*bn, bn)
			return template.Dot(tl.Trans(template.LoadBox(out, box, corner, first, bm)), right, sum, fast)
		}
		return addPixels(sum, out, in, w, group, first, k, t.Col, fast, channels, bk)
	}
	split := template.Split[S]{Pass: pass, Whole: whole, Parts: parts, Partials: partials, Strip: strip}
	template.AccumulateSplit(p, split, step, func(t template.Tile, sum S) {
		weight.At(t.Batch/taps, t.Batch%taps).Tiles(t.Rows, t.Cols).Store(T(sum), t.Row, t.Col)
	})
}

// addPixels adds the k-th bk pixels to a tile of a group's gradient, whose rows start at an output and whose columns are tile j.
func addPixels[T tl.Float, S float32 | float64](
	sum S, out, in tl.Tensor[T], w template.Window, group, output, k, j int32, fast tl.Flag, channels, bk tl.Const,
) S {
	at := w.Output(k*bk + tl.Rows(bk))
	left := out.Load(at.Image, at.Z, at.Y, at.X, output+tl.Cols(tl.Shape(sum)[0]))
	return template.Dot(tl.Trans(left), patches(in, w, group, k, j, bk, tl.Shape(sum)[1], channels), sum, fast)
}

// MendGradient follows a [ConvWeightGradient] whose boxes overhang the outputs, and so multiply zeros by pixels that may be infinite.
// A program takes one square of weight, [groups, outputs, taps·channels], and sums it again without boxes if it has a NaN.
func MendGradient[T tl.Float, S float32 | float64](
	weight, out, in tl.Tensor[T], _ S, fast tl.Flag, channels, side tl.Const, rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
) {
	const bk = 16
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	at := template.Window{template.Flat(), {Out: tl.CDiv(weight.Dim(1), side)}, {Out: tl.CDiv(weight.Dim(2), side)}}.Output(tl.ProgramID(0))
	tiles := weight.At(at.Image).Tiles(side, side)
	if tl.All(S(tiles.Load(at.Y, at.X)) >= -tl.Inf[S]()) {
		return
	}
	sum := tl.Zeros[S](side, side)
	for k := range tl.CDiv(out.Dim(0)*w.Pixels(), bk) {
		sum = addPixels(sum, out, in, w, at.Image, at.Image*weight.Dim(1)+at.Y*side, k, at.X, fast, channels, bk)
	}
	tiles.Store(T(sum), at.Y, at.X)
}

// SumTaps finishes a convolution with few outputs and no strides. products is [outputs, window…, images, size…], and has each input pixel
// times each tap's weights. A program takes one tile of a plane.
func SumTaps[T, S, D tl.Float](
	out tl.Tensor[T], products tl.Tensor[S], bias tl.Tensor[D], hasBias tl.Flag, activation, rows, cols tl.Const, dz, dy, dx, pz, py, px int32,
) {
	at := template.Window{{Out: out.Dim(1)}, {Out: tl.CDiv(out.Dim(2), rows)}, {Out: tl.CDiv(out.Dim(3), cols)}}.Output(tl.ProgramID(0))
	taps := template.Window{{Out: products.Dim(1)}, {Out: products.Dim(2)}, {Out: products.Dim(3)}}
	for output := range out.Dim(4) {
		sum := tl.Zeros[S](rows, cols)
		for i := range taps.Pixels() {
			tap := taps.Output(i)
			plane := products.At(output, tap.Z, tap.Y, tap.X, at.Image, at.Z+tap.Z*dz-pz)
			sum += plane.Tiles(rows, cols).Shift(tap.Y*dy-py, tap.X*dx-px).Load(at.Y, at.X)
		}
		if hasBias {
			sum += S(bias.Load(output))
		}
		out.Permute(0, 1, 4, 2, 3).At(at.Image, at.Z, output).Tiles(rows, cols).Store(T(activate(sum, activation)), at.Y, at.X)
	}
}

// What [Slide] makes of a window.
const (
	Weighted = iota // a depthwise convolution, whose weight is [taps, channels]
	Maximum
	Mean // of the part in the image
	WholeMean
)

// MostColumns is the greatest width of [Slide].
const MostColumns = 8

// Slide slides a window over each channel by itself, and computes in S. A program makes one tile of a plane. It keeps the
// tile's columns apart, so that those whose windows overlap share their loads.
func Slide[T, D tl.Float, S float32 | float64](
	out, in, weight tl.Tensor[T], bias tl.Tensor[D], _ S, hasBias, large tl.Flag, mode, activation, height, width, channels tl.Const,
	rank, kz, sz, dz, ky, sy, dy, kx, sx, dx tl.Const, pz, py, px int32,
) {
	w := windowOf(out, rank, [4]int32{kz, sz, dz, pz}, [4]int32{ky, sy, dy, py}, [4]int32{kx, sx, dx, px})
	blocks := max(tl.CDiv(out.Dim(4), channels), 1)
	corner := template.Box{Images: 1, Depth: 1, Height: height, Width: width}.Corner(w, tl.ProgramID(0)/blocks)
	y, channel := corner.Y+tl.Rows(height), tl.ProgramID(0)%blocks*channels+tl.Cols(channels)
	pad := T(0)
	if mode == Maximum {
		pad = -tl.Inf[T]()
	}
	var sums [MostColumns]S
	var counts [MostColumns]int32
	for i := range tl.Unroll(width) {
		sums[i], counts[i] = tl.Full(S(pad), height, channels), tl.Zeros[int32](height, 1)
	}

	const mostUnrolled, mostPrefetched = 8, 4          // taller windows have the time to wait, and would ask for each row many times
	taps := tl.Where[int32](kx <= mostUnrolled, kx, 1) // of a row, that an iteration takes
	take := func(step int32, streams tl.Flag) {
		at := w.Input(template.Pixel{Image: corner.Image, Z: corner.Z, Y: y, X: corner.X}, step*taps)
		if taps == kx {
			at.X = corner.X*sx - px // which the loop does not change
		}
		for tap := range tl.Unroll(taps) {
			for i := range tl.Unroll(width) {
				x := at.X + (i*sx + tap*dx)
				value := S(streamed(in.Elem(at.Image, at.Z, at.Y, x, channel), streams).Pad(pad).Load())
				switch mode {
				case Weighted:
					sums[i] += value * S(weight.Load(step*taps+tap, channel))
				case Maximum:
					sums[i] = max(sums[i], value)
				default:
					sums[i] += value
					counts[i] += tl.Where[int32](inside(at.Z, in.Dim(1)) && inside(at.Y, in.Dim(2)) && inside(x, in.Dim(3)), 1, 0)
				}
			}
		}
	}
	steps := kz * ky * kx / taps
	if large && steps <= 3 {
		for step := range tl.Unroll(steps) {
			take(step, step >= steps-sy) // the tiles above have read the other rows
			tl.Barrier()                 // so that a loop holds only one row
		}
	} else {
		for step := range steps {
			take(step, large && ky <= mostPrefetched)
		}
	}
	for i := range tl.Unroll(width) {
		switch mode {
		case Mean:
			sums[i] /= S(counts[i])
		case WholeMean:
			sums[i] /= S(w.Taps())
		}
		if hasBias {
			sums[i] += S(bias.Load(channel))
		}
		streamed(out.Elem(corner.Image, corner.Z, y, corner.X+i, channel), large).Store(T(activate(sums[i], activation)))
	}
}

// streamed has a CPU prefetch for an access to images that are too large for its caches.
func streamed[T tl.Float](p tl.Ptr[T], large tl.Flag) tl.Ptr[T] {
	if large {
		return p.Streaming()
	}
	return p
}

func inside(i, n int32) bool { return i >= 0 && i < n }
