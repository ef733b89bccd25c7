package ops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

// window is a problem's geometry, with a number for each axis in each list, and two in padding.
type window struct{ in, out, size, stride, dilation, padding []int }

func drawWindow(d draw) (w window) {
	rank, plain, pointwise := pick(d, 1, 2, 2, 2, 3), d.oneIn(2), d.oneIn(6)
	w.padding = make([]int, 2*rank)
	for axis := range rank {
		in, size, stride, dilation := d.size([]int{60, 12, 5}[rank-1]), pick(d, 1, 2, 3, 3), 1, 1
		if !plain {
			stride, dilation = pick(d, 1, 2, 2, 3), pick(d, 1, 1, 2)
		}
		if pointwise {
			size = 1
		} else {
			w.padding[axis], w.padding[rank+axis] = d.IntN(3), d.IntN(3)
		}
		w.add(in, size, stride, dilation)
	}
	d.Logf("%+v", w)
	return w
}

// add adds an axis, whose padding is there already.
func (w *window) add(in, size, stride, dilation int) {
	axis := len(w.in)
	places := in + w.padding[axis] + w.padding[len(w.padding)/2+axis] - (size-1)*dilation
	w.in, w.out = append(w.in, in), append(w.out, (max(places, 0)+stride-1)/stride)
	w.size, w.stride, w.dilation = append(w.size, size), append(w.stride, stride), append(w.dilation, dilation)
}

// taps visits the taps of an output pixel that lie in the image.
func (w window) taps(out []int, visit func(tap, in []int)) {
	in := make([]int, len(out))
	zeros(w.size...).each(func(tap []int, _ *float64) {
		for axis := range in {
			in[axis] = out[axis]*w.stride[axis] - w.padding[axis] + tap[axis]*w.dilation[axis]
			if in[axis] < 0 || in[axis] >= w.in[axis] {
				return
			}
		}
		visit(tap, in)
	})
}

func shape(a, b int, rest []int) []int { return append([]int{a, b}, rest...) }

func TestConv(t *testing.T) {
	eachDraw(t, 48, func(d draw) {
		pick(d, convolve[float32], convolve[f16], convolve[bf16], convolve[f16], convolve[float64])(d)
	})
}

func convolve[T ops.Pixel](d draw) {
	w, groups, inputs, outputs := drawWindow(d), pick(d, 1, 1, 1, 2), pick(d, 3, 8, 32, 64, 128, d.size(20)), pick(d, 32, 32, d.size(40))
	if d.oneIn(4) {
		groups, inputs, outputs = 1+d.size(70), pick(d, 1, 1, 1, 2), pick(d, 1, 1, 1, 3)
	}
	checkConv[T](d, w, d.IntN(3), d.size(3), groups, inputs, outputs)
}

// With strides, TMA loads the phases of an image, and one launch makes all those of a transpose.
func TestStridedLayers(t *testing.T) {
	withTMA(t, channelsLast, func(d draw) {
		for _, layer := range []struct{ size, inputs int }{{3, 32}, {5, 3}, {3, 96}} {
			for which := range 3 {
				checkConv[f16](d, square(layer.size, 2), which, 2, 1, layer.inputs, 32)
			}
		}
	})
}

// Images that end within a stride are padded, so that TMA can load their phases too.
func TestOddImages(t *testing.T) {
	withTMA(t, channelsLast, func(d draw) {
		w := window{padding: []int{1, 1, 1, 1}}
		w.add(7, 3, 2, 1)
		w.add(9, 3, 2, 1)
		checkConv[bf16](d, w, 0, 3, 1, 32, 16)
		checkConv[bf16](d, w, 2, 3, 2, 32, 16)
	})
}

// With channels first, narrow boxes and phases are stored with channels last, and then copied.
func TestPlanarOutputs(t *testing.T) {
	withTMA(t, rowMajor, func(d draw) {
		checkConv[bf16](d, square(3, 1), 0, 8, 1, 32, 16)
		checkConv[bf16](d, square(3, 2), 1, 2, 1, 16, 32)
	})
}

// With channels first, the gradient of a window of one tap needs no copy of the images.
func TestPlanarGradient(t *testing.T) {
	withTMA(t, rowMajor, func(d draw) {
		w := window{padding: make([]int, 4)}
		w.add(10, 1, 1, 1)
		w.add(20, 1, 1, 1)
		checkConv[bf16](d, w, 2, 3, 1, 40, 70)
	})
}

// A window of 9×9 has too many taps for one program.
func TestDepthwiseGradients(t *testing.T) {
	eachDraw(t, 8, func(d draw) {
		checkConv[f16](d, square(pick(d, 3, 3, 5, 9), pick(d, 1, 2)), 2, 2, 2+d.IntN(20), 1, 1)
		checkConv[f16](d, square(pick(d, 2, 3, 5), pick(d, 2, 4)), 1, 2, 2+d.IntN(20), 1, 1)
	})
}

// Tiles that overhang the outputs must not multiply their zeros by pixels that are there.
func TestInfinityInDepthwiseGradient(t *testing.T) {
	eachDraw(t, 12, func(d draw) {
		d.order = pick(d, rowMajor, channelsLast)
		height, width := pick(d, 5, 16, 43), pick(d, 6, 13, 21)
		x, y, want := zeros(1, 2, height, width), zeros(1, 2, height-2, width-2), zeros(2, 1, 3, 3)
		y.each(func(_ []int, y *float64) { *y = 1 })
		*x.at(0, 1, height-1, width-1), *want.at(1, 0, 2, 2) = math.Inf(1), math.Inf(1)
		weight := output[float32](d, want.shape...)
		d.succeeds(ops.ConvWeightGradient(d.s, weight, place[float32](d, x), place[float32](d, y), ops.ConvOptions{Groups: 2}))
		holds(d, weight, want)
	})
}

// Nor must the boxes that TMA loads, also where it takes a row of the window as one pixel.
func TestInfinityInBoxedGradient(t *testing.T) {
	withTMA(t, channelsLast, func(d draw) {
		for _, inputs := range []int{32, 3} {
			x, y, want := zeros(1, inputs, 9, 9), zeros(1, 32, 7, 7), zeros(32, inputs, 3, 3)
			for _, n := range []numbers{x, y} {
				n.each(func(_ []int, x *float64) { *x = 1 })
			}
			want.each(func(_ []int, w *float64) { *w = 49 })
			*x.at(0, 1, 8, 8) = math.Inf(1)
			for output := range 32 {
				*want.at(output, 1, 2, 2) = math.Inf(1)
			}
			weight := output[bf16](d, want.shape...)
			d.succeeds(ops.ConvWeightGradient(d.s, weight, place[bf16](d, x), place[bf16](d, y)))
			holds(d, weight, want)
		}
	})
}

// An infinity reaches only the results of whose sums it is a term.
func TestInfinityBetweenStrides(t *testing.T) {
	eachDraw(t, 6, func(d draw) {
		d.order = pick(d, rowMajor, channelsLast)
		y, weight, want := zeros(1, 2, 3, 4), zeros(2, 1, 2, 2), zeros(1, 2, 6, 8)
		y.each(func(_ []int, y *float64) { *y = 1 })
		copy(weight.data, []float64{math.Inf(1), 1, 2, 3, 4, 5, 6, math.Inf(-1)})
		want.each(func(i []int, x *float64) { *x = *weight.at(i[1], 0, i[2]%2, i[3]%2) })
		out := output[float32](d, want.shape...)
		d.succeeds(ops.ConvTransposed(d.s, out, place[float32](d, y), place[float32](d, weight), ops.ConvOptions{Groups: 2, Stride: []int{2}}))
		holds(d, out, want)

		gradient := output[float32](d, 2, 1, 3, 3) // of no outputs
		d.succeeds(ops.ConvWeightGradient(d.s, gradient, place[float32](d, weight), place[float32](d, zeros(2, 2, 0, 0))))
		holds(d, gradient, zeros(2, 1, 3, 3))
	})
}

func square(size, stride int) window {
	w := window{padding: slices.Repeat([]int{size / 2}, 4)}
	w.add(10, size, stride, 1)
	w.add(12, size, stride, 1)
	return w
}

// checkConv checks a convolution, its transpose, or the gradient of its weights, for which of 0, 1 or 2.
func checkConv[T ops.Pixel](d draw, w window, which, images, groups, inputs, outputs int) {
	x, y := d.eighths(shape(images, groups*inputs, w.in)...), d.eighths(shape(images, groups*outputs, w.out)...)
	weight := d.eighths(shape(groups*outputs, inputs, w.size)...)
	o := ops.ConvOptions{Stride: w.stride, Dilation: w.dilation, Padding: w.padding, Groups: groups, Fast: images == 1}

	// Each of the three is a sum of products of the other two.
	want := []numbers{y, x, weight}[which]
	clear(want.data)
	y.each(func(at []int, y *float64) {
		w.taps(at[2:], func(tap, in []int) {
			pixel, tap := shape(at[0], 0, in), shape(at[1], 0, tap)
			for i := range inputs {
				pixel[1], tap[1] = at[1]/outputs*inputs+i, i
				three := [3]*float64{y, x.at(pixel...), weight.at(tap...)}
				*three[which] += *three[(which+1)%3] * *three[(which+2)%3]
			}
		})
	})
	if which < 2 && d.oneIn(2) {
		bias := d.eighths(want.shape[1])
		o.Bias, o.Activation = place[T](d, bias), d.activation()
		want.each(func(at []int, x *float64) { *x = activate(*x+*bias.at(at[1]), o.Activation) })
	}
	out := output[T](d, want.shape...)
	switch which {
	case 0:
		d.succeeds(ops.Conv(d.s, out, place[T](d, x), place[T](d, weight), o))
	case 1:
		d.succeeds(ops.ConvTransposed(d.s, out, place[T](d, y), place[T](d, weight), o))
	default:
		d.succeeds(ops.ConvWeightGradient(d.s, out, place[T](d, x), place[T](d, y), o))
	}
	holds(d, out, want)
}

func TestPool(t *testing.T) {
	eachDraw(t, 21, func(d draw) {
		w, images, channels := drawWindow(d), d.size(2), d.size(40)
		if d.oneIn(4) { // one window is the whole image
			w = window{padding: make([]int, 4)}
			w.add(5, 5, 1, 1)
			w.add(7, 7, 2, 1)
		}
		o := ops.PoolOptions{Stride: w.stride, Dilation: w.dilation, Padding: w.padding, Mean: d.oneIn(2), CountPadding: d.oneIn(2)}
		x, want := d.eighths(shape(images, channels, w.in)...), zeros(shape(images, channels, w.out)...)
		want.each(func(at []int, y *float64) {
			values, sum := []float64{math.Inf(-1)}, 0.0
			w.taps(at[2:], func(_, in []int) {
				values = append(values, *x.at(shape(at[0], at[1], in)...))
				sum += values[len(values)-1]
			})
			switch {
			case !o.Mean:
				*y = slices.Max(values)
			case o.CountPadding:
				*y = sum / float64(len(zeros(w.size...).data))
			default:
				*y = sum / float64(len(values)-1)
			}
		})
		out := output[f16](d, want.shape...)
		d.succeeds(ops.Pool(d.s, out, place[f16](d, x), w.size, o))
		holds(d, out, want)
	})
}

func TestMistakesInConvolutions(t *testing.T) {
	dev := tilegotest.Open(t, "interp")
	s, x := dev.Stream(), maker[float32](t, dev)
	with := func(o ops.ConvOptions) error { return ops.Conv(s, x(1, 4, 3, 3), x(1, 6, 5, 5), x(4, 6, 3, 3), o) }
	refuses(t, map[string]error{
		"ops.Conv: out has shape [1 4 3 3], want [1 4 5 5]":                              with(ops.ConvOptions{Padding: []int{1}}),
		"ops.Conv: weight has shape [4 6 3 3], want [4 3 3 3]":                           with(ops.ConvOptions{Groups: 2}),
		"ops.Conv: Groups is 3, which must divide the 6 channels of in and the 4 of out": with(ops.ConvOptions{Groups: 3}),
		"ops.Conv: Stride is [1 0], want numbers from 1 to 1048576":                      with(ops.ConvOptions{Stride: []int{1, 0}}),
		"ops.Conv: Dilation is [1 1 1], but the images have 2 axes":                      with(ops.ConvOptions{Dilation: []int{1, 1, 1}}),
		"ops.Conv: Bias has shape [6], want [4]":                                         with(ops.ConvOptions{Bias: x(6)}),
		"ops.Pool: out has shape [1 1 3], want [1 1 2]":                                  ops.Pool(s, x(1, 1, 3), x(1, 1, 4), []int{2}),
		"ops.Pool: the window is [2 2], but the images have 1 axes":                      ops.Pool(s, x(1, 1, 2), x(1, 1, 4), []int{2, 2}),
	})
}
