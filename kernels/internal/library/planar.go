package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// These kernels slide a window over images that are [images, channels, pixels], on a CPU. A program takes a band of rows of a
// few channels, and transposes it, so that vectors run along the channels however narrow the image is.

// The channels that a program takes, and the greatest side of a window.
const (
	PlanarChannels   = 16
	MostPlanarWindow = 9
)

// band is a program's part of the outputs: so many whole rows, from the first on.
type band struct {
	image, block, first int32
	rows, cols          tl.Const
	down, across        template.Axis
}

func bandOf[T tl.Float](out tl.Tensor[T], rows, cols tl.Const, down, across template.Axis) band {
	blocks := template.Window{template.Flat(), {Out: tl.CDiv(out.Dim(1), PlanarChannels)}, {Out: tl.CDiv(out.Dim(2), rows*cols)}}
	at := blocks.Output(tl.ProgramID(0))
	return band{at.Image, at.Y, at.X * rows, rows, cols, down, across}
}

// padded returns all that a band reads of in, as [rows, stride, columns, stride, channels]. in has rows of the given width, of
// which the band needs at most held. Its pixels are spread out by sy and sx, with zeros between them, as for a transposed convolution.
func padded[T tl.Float](in tl.Tensor[T], b band, width, held, sy, sx tl.Const) float32 {
	reach := func(a template.Axis, outputs tl.Const) tl.Const { return outputs + (a.Window-1)*a.Dilation/a.Stride }
	rows, cols := reach(b.down, b.rows), reach(b.across, b.cols)
	top, height := b.first*b.down.Stride-b.down.Padding, in.Dim(2)/width
	first := max(min(tl.CDiv(max(top, 0), sy), height-held), 0)
	pixels := tl.Trans(float32(in.At(b.image).Tiles(PlanarChannels, held*width).Shift(0, first*width).Load(b.block, 0)))

	y, x := top-first*sy+tl.Rows(rows*b.down.Stride), tl.Cols(cols*b.across.Stride)-b.across.Padding
	inside := y >= 0 && y < held*sy && y%sy == 0 && x >= 0 && x < width*sx && x%sx == 0
	count := rows * b.down.Stride * cols * b.across.Stride
	place := tl.Reshape(tl.Where(inside, y/sy*width+x/sx, -1), count, 1)
	picked := tl.Gather(pixels, min(max(place, 0), held*width-1), 0)
	return tl.Reshape(tl.Where(place >= 0, picked, 0), rows, b.down.Stride, cols, b.across.Stride, PlanarChannels)
}

// tap returns what the outputs of a band read of [padded] pixels at one tap.
func (b band) tap(pixels float32, y, x tl.Const) float32 {
	along := func(pixels float32, axis tl.Const, a template.Axis, tap, outputs tl.Const) float32 {
		start, phase := tap*a.Dilation/a.Stride, tap*a.Dilation%a.Stride
		return tl.Slice(tl.Slice(pixels, axis, start, start+outputs), axis+1, phase, phase+1)
	}
	return tl.Reshape(along(along(pixels, 0, b.down, y, b.rows), 2, b.across, x, b.cols), b.rows, b.cols, PlanarChannels)
}

// SlidePlanar is a weighted [Slide]. weight is [channels, taps], and with flipped its taps count from the last.
func SlidePlanar[T, D tl.Float](
	out, in, weight tl.Tensor[T], bias tl.Tensor[D], hasBias, flipped tl.Flag, activation, spreadY, spreadX tl.Const,
	rows, cols, width, held, ky, sy, dy, kx, sx, dx tl.Const, py, px int32,
) {
	down := template.Axis{Window: ky, Stride: sy, Dilation: dy, Padding: py}
	b := bandOf(out, rows, cols, down, template.Axis{Window: kx, Stride: sx, Dilation: dx, Padding: px})
	const mostFused = 9
	pixels := padded(in, b, width, held, spreadY, spreadX)
	weights := tl.Trans(float32(weight.Tiles(PlanarChannels, ky*kx).Load(b.block, 0)))
	slide := func(skipsGaps tl.Flag) {
		sum := tl.Zeros[float32](rows, cols, PlanarChannels)
		for y := range tl.Unroll(ky) {
			if y > 0 && ky*kx > mostFused { // so that only one row of weights needs registers
				tl.Barrier()
			}
			for x := range tl.Unroll(kx) {
				tap := tl.Where(flipped, (ky-y)*kx-1-x, y*kx+x)
				isPixel := (b.first-py+y*dy+tl.Iota(0, rows, 1, 1))%spreadY == 0 && (x*dx-px+tl.Iota(1, 1, cols, 1))%spreadX == 0
				sum += b.tap(pixels, y, x) * tl.Where(!skipsGaps || isPixel, tl.Reshape(tl.Slice(weights, 0, tap, tap+1), 1, 1, PlanarChannels), 0)
			}
		}
		planes := tl.Trans(tl.Reshape(sum, rows*cols, PlanarChannels))
		if hasBias {
			planes += float32(bias.Load(b.block*PlanarChannels + tl.Rows(PlanarChannels)))
		}
		out.At(b.image).Tiles(PlanarChannels, rows*cols).Store(T(activate(planes, activation)), b.block, b.first/rows)
	}
	if spreadY*spreadX == 1 || tl.All(tl.Abs(weights) < tl.Inf[float32]()) { // otherwise the zeros between the pixels would give NaN
		slide(false)
	} else {
		slide(true)
	}
}

// SlideGradientPlanar is [SlideGradient] for [SlidePlanar]. partials is [images, bands, taps, channels].
func SlideGradientPlanar[T tl.Float](
	partials tl.Tensor[float32], out, in tl.Tensor[T], rows, cols, width, held, ky, sy, dy, kx, sx, dx tl.Const, py, px int32,
) {
	down := template.Axis{Window: ky, Stride: sy, Dilation: dy, Padding: py}
	b := bandOf(out, rows, cols, down, template.Axis{Window: kx, Stride: sx, Dilation: dx, Padding: px})
	pixels := padded(in, b, width, held, 1, 1)
	planes := tl.Trans(float32(out.At(b.image).Tiles(PlanarChannels, rows*cols).Load(b.block, b.first/rows)))
	gradient := tl.Reshape(planes, rows, cols, PlanarChannels)
	inside := (b.first+tl.Iota(0, rows, 1, 1))*cols < out.Dim(2) // another row's zeros may meet an infinite pixel
	sums := partials.At(b.image, b.first/rows).Tiles(1, PlanarChannels)
	for y := range tl.Unroll(ky) {
		var taps [MostPlanarWindow]float32
		for x := range tl.Unroll(kx) {
			taps[x] = tl.ReduceSum(gradient*b.tap(pixels, y, x), 1)
		}
		for x := range tl.Unroll(kx) {
			sums.Store(tl.Reshape(tl.ReduceSum(tl.Where(inside, taps[x], 0), 0), 1, PlanarChannels), y*kx+x, b.block)
		}
	}
}

// SlideSignals is a weighted [Slide] with no stride over signals that are [images, channels, samples], whose vectors run along the
// samples. weight is [channels, taps]. A program takes so many samples of one channel.
func SlideSignals[T, D tl.Float](out, in, weight tl.Tensor[T], bias tl.Tensor[D], hasBias tl.Flag, activation, samples, taps, dilation tl.Const, before int32) {
	at := template.Window{template.Flat(), {Out: out.Dim(1)}, {Out: tl.CDiv(out.Dim(2), samples)}}.Output(tl.ProgramID(0))
	x, sum := float32(in.At(at.Image, at.Y).Tiles(samples+(taps-1)*dilation).Shift(at.X*samples-before).Load(0)), tl.Zeros[float32](samples)
	for tap := range tl.Unroll(taps) {
		sum += tl.Slice(x, 0, tap*dilation, tap*dilation+samples) * float32(weight.Load(at.Y, tap))
	}
	if hasBias {
		sum += float32(bias.Load(at.Y))
	}
	out.At(at.Image, at.Y).Tiles(samples).Store(T(activate(sum, activation)), at.X)
}
