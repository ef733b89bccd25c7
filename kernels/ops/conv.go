package ops

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego"
)

// Pixel is any element of an image that can be convolved.
type Pixel interface {
	tilego.F16 | tilego.BF16 | float32 | float64
}

// ConvOptions describe a convolution. Stride, Dilation and Padding have a number for each axis of an image, or one for all.
type ConvOptions struct {
	Stride, Dilation []int // 1 if empty
	Padding          []int // zeros on both sides; or all the numbers before the image, and then all those after it
	Groups           int   // of channels, which are convolved apart; 0 stands for 1

	Bias       Tensor // floats, one for each channel of out
	Activation Activation
	Fast       bool // tensor cores may cut float32 to tf32

	Tuning *tilego.Tuning // as in [MatMulOptions]
}

// Conv convolves images of one to three axes, as neural networks do. in is [images, inputs, size…], weight is
// [outputs, inputs/Groups, window…], and out is [images, outputs, size…].
//
// For channels last, pass permuted views. That is the fastest order, also for the weights: others may be copied first.
func Conv[T Pixel](s *tilego.Stream, out, in, weight *tilego.Tensor[T], options ...ConvOptions) error {
	return run("Conv", s, list{out, in, weight}, options, func(c *call, o ConvOptions) {
		y, x, w := arrayOf("out", out), arrayOf("in", in), arrayOf("weight", weight)
		if v, ok := c.convolutionOf(y, x, w, o); ok && v.checkBias(c, y) && c.apart(y, 0, x, w, v.bias) {
			v.forward(c)
		}
	})
}

// ConvTransposed is the transpose of [Conv], and so the gradient of its input. out and in change places: they have the shapes of
// Conv's in and out, and weight is [channels of in, channels of out/Groups, window…].
func ConvTransposed[T Pixel](s *tilego.Stream, out, in, weight *tilego.Tensor[T], options ...ConvOptions) error {
	return run("ConvTransposed", s, list{out, in, weight}, options, func(c *call, o ConvOptions) {
		x, y, w := arrayOf("out", out), arrayOf("in", in), arrayOf("weight", weight)
		if v, ok := c.convolutionOf(y, x, w, o); ok && v.checkBias(c, x) && c.apart(x, 0, y, w, v.bias) {
			v.transposed(c)
		}
	})
}

// ConvWeightGradient sets weight to the gradient of the weights of [Conv], from its input and the gradient of its output.
func ConvWeightGradient[T Pixel](s *tilego.Stream, weight, in, gradient *tilego.Tensor[T], options ...ConvOptions) error {
	return run("ConvWeightGradient", s, list{weight, in, gradient}, options, func(c *call, o ConvOptions) {
		y, x, w := arrayOf("gradient", gradient), arrayOf("in", in), arrayOf("weight", weight)
		v, ok := c.convolutionOf(y, x, w, o)
		if ok && c.require(!v.bias.present() && o.Activation == 0, "a gradient has no Bias or Activation") && c.apart(w, 0, x, y) {
			v.weightGradient(c)
		}
	})
}

// axis is one axis of a window.
type axis struct{ size, stride, dilation, before, after int }

// window has three axes, of which the last rank are the images' own.
type window struct {
	axes [3]axis
	rank int
}

// windowOf checks the options of a window of the given sizes.
func (c *call) windowOf(sizes, stride, dilation, padding []int) (w window, ok bool) {
	w.rank = len(sizes)
	pick := func(name string, list []int, i, least int) int {
		switch {
		case len(list) == 0:
			return least
		case len(list) == 1:
			i = 0
		case len(list) == w.rank:
			i %= w.rank
		case name != "Padding" || len(list) != 2*w.rank:
			c.require(false, "%s is %v, but the images have %d axes", name, list, w.rank)
			return least
		}
		const most = 1 << 20
		c.require(list[i] >= least && list[i] <= most, "%s is %v, want numbers from %d to %d", name, list, least, most)
		return list[i]
	}
	w.axes = [3]axis{{1, 1, 1, 0, 0}, {1, 1, 1, 0, 0}, {1, 1, 1, 0, 0}}
	for i, size := range sizes {
		c.require(size > 0, "the window has shape %v, and so no elements", sizes)
		w.axes[3-w.rank+i] = axis{
			size, pick("Stride", stride, i, 1), pick("Dilation", dilation, i, 1), pick("Padding", padding, i, 0), pick("Padding", padding, i+w.rank, 0),
		}
	}
	return w, c.err == nil
}

// outputs returns the shape of the result for images of the given shape, with so many channels.
func (w window) outputs(in []int, channels int) []int {
	shape := []int{in[0], channels}
	for i, a := range w.axes[3-w.rank:] {
		places := in[2+i] + a.before + a.after - (a.size-1)*a.dilation
		shape = append(shape, cdiv(max(places, 0), a.stride))
	}
	return shape
}

func (w window) taps() int { return w.axes[0].size * w.axes[1].size * w.axes[2].size }

// arguments returns the window as the kernels take it.
func (w window) arguments() []any {
	z, y, x := w.axes[0], w.axes[1], w.axes[2]
	return []any{w.rank, z.size, z.stride, z.dilation, y.size, y.stride, y.dilation, x.size, x.stride, x.dilation, z.before, y.before, x.before}
}

// channelsLast turns [images, channels, size…] into [images, depth, height, width, channels].
func channelsLast(a array) array {
	a = a.move(1, a.rank()-1)
	for a.rank() < 5 {
		a = a.insert(1)
	}
	return tidy(a)
}

// convolution has its arrays with channels last.
type convolution struct {
	window
	y, x, weight, bias array
	products           array // if present, from [convolution.tapProducts]
	groups             int
	activation         Activation
	fast               bool
	phases             int // if not 0, this is a transpose whose x and y have changed places, and one launch makes all its phases
}

// convolutionOf checks the shapes of y = x ⋆ w.
func (c *call) convolutionOf(y, x, w array, o ConvOptions) (v convolution, ok bool) {
	groups := cmp.Or(o.Groups, 1)
	if !c.ranked(3, 5, x) || !c.ranked(x.rank(), x.rank(), w, y) || !c.knows(o.Activation) ||
		!c.require(groups > 0 && x.dim(1)%groups == 0 && w.dim(0)%groups == 0,
			"Groups is %d, which must divide the %d channels of %s and the %d of %s", groups, x.dim(1), x.name, w.dim(0), y.name) ||
		!c.shaped(w, slices.Concat([]int{w.dim(0), x.dim(1) / groups}, w.shape[2:])...) {
		return v, false
	}
	window, ok := c.windowOf(w.shape[2:], o.Stride, o.Dilation, o.Padding)
	if !ok || !c.shaped(y, window.outputs(x.shape, w.dim(0))...) ||
		!c.counts("pixels or weights", 2*x.dim(0)*product(x.shape[2:]), 2*y.dim(0)*product(y.shape[2:]), w.len()) {
		return v, false
	}
	return convolution{window, channelsLast(y), channelsLast(x), channelsLast(w), arrayOf("Bias", o.Bias), array{}, groups, o.Activation, o.Fast, 0}, true
}

func (v convolution) checkBias(c *call, out array) bool {
	return !v.bias.present() || c.shaped(v.bias, out.dim(1)) && c.floats(v.bias)
}
