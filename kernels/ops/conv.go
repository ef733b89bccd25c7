package ops

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tiling"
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
}

// Conv convolves images of one to three axes, as neural networks do. in is [images, inputs, size…], weight is
// [outputs, inputs/Groups, window…], and out is [images, outputs, size…].
//
// For channels last, pass permuted views. That is the fastest order, also for the weights: others are copied first.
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
	groups             int
	activation         Activation
	fast               bool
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
	return convolution{window, channelsLast(y), channelsLast(x), channelsLast(w), arrayOf("Bias", o.Bias), groups, o.Activation, o.Fast}, true
}

func (v convolution) checkBias(c *call, out array) bool {
	return !v.bias.present() || c.shaped(v.bias, out.dim(1)) && c.floats(v.bias)
}

// withoutIdleStrides moves into the view of x the strides of axes that have one tap and no padding.
func (v convolution) withoutIdleStrides() convolution {
	for i, a := range v.axes {
		if a.size == 1 && a.before == 0 {
			v.x = v.x.slice(1+i, 0, min(cdiv(v.x.dim(1+i), a.stride), v.y.dim(1+i)), a.stride)
			v.axes[i].stride, v.axes[i].dilation = 1, 1
		}
	}
	return v
}

// pixels returns x and y as batches of matrices with a row for each pixel, if the convolution is a plain product of those.
func (v convolution) pixels() (x, y array, ok bool) {
	for i, a := range v.axes {
		if a.size > 1 || a.before != 0 || v.x.dim(1+i) != v.y.dim(1+i) {
			return x, y, false
		}
	}
	x, okX := v.x.flatten(1, 4)
	y, okY := v.y.flatten(1, 4)
	return x, y, okX && okY && v.groups == 1
}

func (v convolution) forward(c *call) {
	if v.y.len() == 0 {
		return
	}
	v = v.withoutIdleStrides()
	if x, y, ok := v.pixels(); ok {
		p := matMul{c: y, a: x, b: v.weight.at(1, 0).at(1, 0).at(1, 0).transposed(), bias: v.bias, scale: 1, activation: v.activation, fast: v.fast}
		if y.strides[2] != 1 {
			p.c, p.a, p.b = p.c.transposed(), p.b.transposed(), p.a.transposed()
			if v.bias.present() {
				p.bias = v.bias.insert(1)
			}
		}
		p.run(c)
		return
	}
	if v.depthwise() {
		v.slide(c)
		return
	}
	v, channels, shape := v.laidOut(c)
	weight, ok := v.weight.flatten(1, 5)
	if !ok || !slices.Equal(shape, v.weight.shape) || !c.streams(weight, 1) {
		weight = c.temporary(v.x.elem, shape[0], product(shape[1:]))
		c.copyWeights(unflatten(weight, shape), v.weight)
	}
	bias := absent(v.y, f32, 2)
	if v.bias.present() {
		bias = v.bias.split(0, v.groups)
	}

	problem := v.problem()
	problem.M, problem.N, problem.K = product(v.y.shape[:4]), v.y.dim(4)/v.groups, weight.dim(1)
	x, boxed := v.boxes(c, &problem.M, channels)
	problem.Gathered, problem.PowersOfTwo = !boxed, boxed
	switch {
	case channels%32 == 0:
		problem.BKDivides = channels
	case !c.GPU() && channels <= 384: // a step that has one tap loads whole rows
		problem.BK = channels
	}
	plan := c.Product(problem)
	var box [4]int
	if boxed {
		var count int
		box, count = tiling.Box(plan.BM, [4]int(v.y.shape))
		problem.M = count * plan.BM
		plan = c.Refit(problem, plan)
	}
	args := []any{v.y, x, tidy(weight.split(0, v.groups)), bias, v.bias.present(), v.fast, int(v.activation), channels, box[0], box[1], box[2], box[3]}
	c.launchProduct("Conv", plan, sums(x, x), append(args, v.arguments()...)...)
}

func (v convolution) problem() tiling.Product {
	return tiling.Product{Batches: v.groups, Bytes: v.x.bytes(), Fast: v.fast}
}

// unflatten gives a matrix a shape of more axes, of which the first is its own.
func unflatten(a array, shape []int) array {
	a = array{a.name, a.buffer, a.elem, a.offset, slices.Clone(shape), slices.Concat(a.strides[:1], make([]int, len(shape)-1))}
	for axis := 1; axis < len(shape); axis++ {
		a.strides[axis] = product(shape[axis+1:])
	}
	return a
}

func (c *call) copyWeights(out, in array) {
	if out.dim(3) == in.dim(3) {
		c.copy(out, in)
	} else {
		c.pad(out, in, 0)
	}
}

// boxes reports whether to cut the pixels into boxes. TMA can load those, but they may overhang the images. If so it rounds up
// the number of pixels, and returns x as library.inputBox takes it.
func (v convolution) boxes(c *call, pixels *int, channels int) (x array, ok bool) {
	const typical = 128
	_, count := tiling.Box(typical, [4]int(v.y.shape))
	if !c.Producer || channels == 0 || channels%32 != 0 || count*3 > cdiv(*pixels, typical)*5 && count > c.Units {
		return v.x, false
	}
	x = v.x
	if sz, sy, sx := v.axes[0].stride, v.axes[1].stride, v.axes[2].stride; sz*sy*sx > 1 {
		x = x.at(1, 0)
		if v.rank == 3 || x.dim(1)%sy != 0 || x.dim(2)%sx != 0 || sx > 1 && x.strides[2] != x.dim(3) || x.len() == 0 {
			return v.x, false
		}
		x = tidy(x.split(2, x.dim(2)/sx).merge(3).split(1, x.dim(1)/sy))
	}
	*pixels = count * typical
	return x, true
}

// laidOut returns v with images that the device loads at full speed, how many channels the kernel is to see in a group, and the
// shape that the weights then need, with zeros for what is new.
//
// A few channels would make short rows. So the pixels under a row of the window, which lie side by side, count as the channels of one.
func (v convolution) laidOut(c *call) (_ convolution, channels int, weights []int) {
	const few = 16
	weights, across := slices.Clone(v.weight.shape), v.axes[2]
	if v.x.dim(4) >= few || v.groups > 1 || across.size == 1 || across.dilation > 1 || v.x.len() == 0 || v.y.len() == 0 {
		v.x = c.vectors(v.x, v.groups)
		weights[4] = v.x.dim(4) / v.groups
		return v, weights[4], weights
	}
	each := v.x.dim(4)
	if c.GPU() {
		each = tiling.Cover(each)
		for each*across.stride*v.x.bytes()%tiling.Alignment != 0 {
			each *= 2
		}
		weights[3] = roundUp(across.size*each, 32) / each
	}
	weights[4] = each
	shape := []int{v.x.dim(0), v.x.dim(1), roundUp(v.x.dim(2), v.axes[1].stride), (v.y.dim(3)-1)*across.stride + across.size, each}
	rows := c.temporary(v.x.elem, shape[0], shape[1], shape[2], shape[3]*each).split(3, shape[3])
	rows.strides[3] = each
	c.pad(rows, v.x, across.before)
	rows.shape[3], rows.shape[4], rows.strides[3] = v.y.dim(3), across.size*each, across.stride*each
	v.x, v.axes[2] = tidy(rows), axis{size: 1, stride: 1, dilation: 1}
	return v, weights[3] * each, weights
}

// streams reports whether the device loads a at full speed along an axis.
func (c *call) streams(a array, axis int) bool {
	if c.GPU() {
		return a.aligned(axis)
	}
	return a.strides[axis] == 1
}

// vectors returns images in which each group's channels are whole vectors. It copies them, and adds channels of zeros, if it must.
func (c *call) vectors(x array, groups int) array {
	channels := roundUp(x.dim(4)/groups, c.choose(1, tiling.Alignment/x.bytes()))
	if channels*groups == x.dim(4) && c.streams(x, 4) {
		return x
	}
	padded := c.temporary(x.elem, append(slices.Clone(x.shape[:4]), groups*channels)...)
	c.copy(padded.split(4, groups), x.split(4, groups))
	return tidy(padded)
}

// transposed sets x from y. The pixels of x that lie a stride apart take the same taps, so each such phase is a plain
// convolution of y with those taps, in reverse.
func (v convolution) transposed(c *call) {
	if v.x.len() == 0 {
		return
	}
	if !v.depthwise() && v.taps() > 1 {
		if channels := v.y.dim(4) / v.groups; channels*v.y.bytes()%tiling.Alignment == 0 {
			v.y = c.vectors(v.y, v.groups) // once for all phases
		}
	}
	// [groups·outputs, taps…, inputs] becomes [groups·inputs, taps…, outputs].
	turned := v.weight.split(0, v.groups).permute(0, 5, 2, 3, 4, 1)
	if !turned.merges(0) {
		turned = c.packed(turned)
	}
	v.x, v.y, v.weight = v.y, v.x, turned.merge(0)
	v.eachPhase(0, func(phase convolution) { phase.forward(c) })
}

// eachPhase is for a convolution whose x and y have changed places, and whose axes before i are done.
func (v convolution) eachPhase(i int, visit func(convolution)) {
	if i == len(v.axes) {
		visit(v)
		return
	}
	a, size := v.axes[i], v.y.dim(1+i)
	for phase := range min(a.stride, size) {
		var taps []int // with which output phase + stride·j reads input j + (phase + before − tap·dilation)/stride
		for tap := a.size - 1; tap >= 0; tap-- {
			if (phase+a.before-tap*a.dilation)%a.stride == 0 {
				taps = append(taps, tap)
			}
		}
		part := v
		part.y = v.y.slice(1+i, phase, cdiv(size-phase, a.stride), a.stride)
		if len(taps) == 0 { // a sum of nothing
			part.x, part.weight = v.x.slice(4, 0, 0, 1), v.weight.slice(4, 0, 0, 1)
			taps = []int{0}
		}
		step := 1
		if len(taps) > 1 {
			step = taps[0] - taps[1]
		}
		part.weight = part.weight.slice(1+i, taps[0], len(taps), -step)
		part.axes[i] = axis{size: len(taps), stride: 1, dilation: max(step*a.dilation/a.stride, 1), before: (taps[0]*a.dilation - phase - a.before) / a.stride}
		part.eachPhase(i+1, visit)
	}
}

func (v convolution) weightGradient(c *call) {
	if v.weight.len() == 0 {
		return
	}
	v = v.withoutIdleStrides()
	v, channels, shape := v.laidOut(c)
	if !c.streams(v.y, 4) {
		v.y = tidy(c.packed(v.y))
	}
	if x, y, ok := v.pixels(); ok && v.weight.dim(3) == 1 && x.merges(0) && y.merges(0) {
		weight := v.weight.at(1, 0).at(1, 0).at(1, 0)
		matMul{c: weight, a: y.merge(0).transposed(), b: x.merge(0).slice(1, 0, weight.dim(1), 1), scale: 1, fast: v.fast}.run(c)
		return
	}
	weight, direct := v.weight.flatten(1, 5)
	direct = direct && slices.Equal(shape, v.weight.shape)
	if !direct {
		weight = c.temporary(v.x.elem, shape[0], product(shape[1:]))
	}

	problem := v.problem()
	problem.M, problem.N, problem.K = v.y.dim(4)/v.groups, weight.dim(1), product(v.y.shape[:4])
	x, boxed := v.x, false
	if v.groups == 1 || problem.M%16 == 0 {
		x, boxed = v.boxes(c, &problem.K, channels)
	}
	problem.Gathered, problem.PowersOfTwo, problem.RightByRows = !boxed, boxed, true
	if boxed || !c.GPU() && channels%16 == 0 {
		problem.BNDivides = channels
	}
	plan := c.Product(problem)
	var box [4]int
	if boxed {
		box, _ = tiling.Box(plan.BK, [4]int(v.y.shape))
	}
	args := []any{tidy(weight.split(0, v.groups)), v.y, x, v.fast, channels, box[0], box[1], box[2], box[3]}
	c.launchProduct("ConvWeightGradient", plan, sums(x, x), append(args, v.arguments()...)...)
	if !direct {
		c.copy(v.weight, unflatten(weight, shape).slice(3, 0, v.weight.dim(3), 1).slice(4, 0, v.weight.dim(4), 1))
	}
}
