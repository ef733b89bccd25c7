package ops

import (
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// PoolOptions describe a pooling. The lists are as in [ConvOptions], except that Stride is the window if it is empty.
type PoolOptions struct {
	Stride, Dilation, Padding []int

	Mean         bool // and not the maximum
	CountPadding bool // a mean divides by the whole window, and not only by its part in the image
}

// Pool sets each pixel of out to the maximum or the mean of a window of in. Both are [images, channels, size…], with one to three
// sizes, and window has as many. The maximum of a window that lies wholly in the padding is −∞.
func Pool[T Pixel](s *tilego.Stream, out, in *tilego.Tensor[T], window []int, options ...PoolOptions) error {
	return run("Pool", s, list{out, in, window}, options, func(c *call, o PoolOptions) {
		y, x := arrayOf("out", out), arrayOf("in", in)
		if !c.ranked(3, 5, x) || !c.require(len(window) == x.rank()-2, "the window is %v, but the images have %d axes", window, x.rank()-2) {
			return
		}
		if len(o.Stride) == 0 {
			o.Stride = window
		}
		w, ok := c.windowOf(window, o.Stride, o.Dilation, o.Padding)
		if !ok || !c.shaped(y, w.outputs(x.shape, x.dim(1))...) || !c.counts("pixels", 2*slices.Max(x.shape), w.taps()) || !c.apart(y, 0, x) {
			return
		}
		if y.len() > 0 && slices.Equal(window, x.shape[2:]) && !slices.ContainsFunc(w.axes[:], func(a axis) bool { return a.before+a.after > 0 }) {
			how := Max
			if o.Mean {
				how = Mean
			}
			c.reduceAxes(y, x, how)
			return
		}
		mode := library.Maximum
		switch {
		case o.Mean && o.CountPadding:
			mode = library.WholeMean
		case o.Mean:
			mode = library.Mean
		}
		convolution{window: w, y: channelsLast(y), x: channelsLast(x)}.upright().launchSlide(c, mode)
	})
}

// depthwise reports whether each channel is convolved by itself, which leaves a dot nothing to reuse.
func (v convolution) depthwise() bool {
	return v.groups > 1 && v.x.dim(4) == v.groups && v.y.dim(4) == v.groups
}

// isLarge reports whether the images are too large for the caches of a CPU's cores.
func (v convolution) isLarge(c *call) bool {
	const cache = 2 << 20
	return !c.GPU() && (v.x.len()+v.y.len())*v.x.bytes() > cache*c.Units
}

// upright swaps height and width if memory runs along the width, since the kernel's tiles span the height and the channels.
func (v convolution) upright() convolution {
	if v.x.strides[4] == 1 {
		return v
	}
	v.x, v.y, v.rank = v.x.move(3, 2), v.y.move(3, 2), max(v.rank, 2)
	v.axes[1], v.axes[2] = v.axes[2], v.axes[1]
	if v.weight.present() {
		v.weight = v.weight.move(3, 2)
	}
	return v
}

func (v convolution) slide(c *call) {
	v = v.upright()
	v.weight = v.weight.at(4, 0).move(0, 3)
	weight, ok := v.weight.flatten(0, 3)
	const large = 1 << 21 // elements, for which it pays to put the weights of neighbouring channels side by side
	if !ok || v.x.strides[4] == 1 && !c.streams(weight, 1) && (v.y.len() > large || !c.GPU()) {
		weight, _ = c.packed(v.weight).flatten(0, 3)
	}
	v.weight = weight
	if v.phases == 0 {
		v.launchSlide(c, library.Weighted)
		return
	}
	if !c.GPU() {
		v.slideRows(c)
		return
	}
	across := v.axes[2]
	plan := c.Slide([3]int(v.y.shape[2:]), v.y.dim(0)*v.y.dim(1), v.x.strides[4] == 1, across.size)
	width := roundUp(plan.BN, across.stride)
	plan.Programs = plan.Programs / cdiv(v.y.dim(3), plan.BN) * cdiv(v.y.dim(3), width)
	args := []any{
		v.y, v.x, v.weight, v.bias.or(v.y, f32, 1), number(widened(v.x.elem), 0), v.bias.present(),
		int(v.activation), across.before % across.stride, plan.BM, width, plan.BK,
	}
	c.launch("SlideTransposed", plan, append(args, v.arguments()...)...)
}

// slideRows makes all the phases of a depthwise transpose on a CPU.
func (v convolution) slideRows(c *call) {
	const mostPixels, mostChannels = 32, 256
	across, channels := v.axes[2], tiling.EvenChannels(v.groups, mostChannels)
	each := cdiv(v.y.dim(3)+across.before%across.stride, across.stride)
	tiles := cdiv(each, mostPixels)
	args := []any{v.y, v.x, v.weight, v.bias.or(v.y, f32, 1), number(widened(v.x.elem), 0), v.bias.present(), int(v.activation), cdiv(each, tiles), channels}
	c.launch("SlideTransposedRows", tiling.Plan{Programs: product(v.y.shape[:3]) * tiles * cdiv(v.groups, channels)}, append(args, v.arguments()...)...)
}

// slidesAtOnce reports whether one launch can make all the phases of a depthwise transpose.
func (v convolution) slidesAtOnce(c *call) bool {
	const mostPhases, mostTaps = 4, 25
	across := v.upright().axes[2]
	if !c.GPU() {
		return v.depthwise() && v.rank < 3 && v.axes[1].stride*across.stride <= mostPhases && v.taps() <= mostTaps && c.streams(v.x, 4) && c.streams(v.y, 4)
	}
	return v.depthwise() && across.size <= library.MostColumns && library.MostColumns%across.stride == 0
}

func (v convolution) launchSlide(c *call, mode int) {
	if v.y.len() == 0 {
		return
	}
	plan := c.Slide([3]int(v.y.shape[2:]), v.y.dim(0)*v.y.dim(1), v.x.strides[4] == 1, v.axes[2].size)
	height, width, channels := plan.BM, plan.BN, plan.BK
	args := []any{
		v.y, v.x, v.weight.or(v.y, v.y.elem, 2), v.bias.or(v.y, f32, 1), number(widened(v.x.elem), 0), v.bias.present(), v.isLarge(c),
		mode, int(v.activation), height, width, channels,
	}
	c.launch("Slide", plan, append(args, v.arguments()...)...)
}
