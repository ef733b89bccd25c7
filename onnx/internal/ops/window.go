package ops

import (
	"math"
	"slices"

	"github.com/tilego/tilego/graph"
)

const windowAttributes = "auto_pad dilations kernel_shape pads strides "

var windowOps = table{
	"Conv":                op(2, 3, windowAttributes+"group", conv),
	"ConvTranspose":       op(2, 3, windowAttributes+"group output_padding output_shape", convTranspose),
	"CausalConvWithState": tuple(2, 4, 2, "activation dilation", causalConv),
	"MaxPool":             tuple(1, 1, 2, windowAttributes+"ceil_mode storage_order", maxPool),
	"AveragePool":         activation(windowAttributes+"ceil_mode count_include_pad", averagePool),
	"LpPool":              activation(windowAttributes+"ceil_mode p", lpPool),
	"GlobalAveragePool":   activation("", func(c *Call, x value) value { return x.Mean(c.space(x)...) }),
	"GlobalMaxPool":       op(1, 1, "", func(c *Call) value { return c.in(0).Reduce(graph.Maximum, c.space(c.in(0))...) }),
	"GlobalLpPool":        activation("p", func(c *Call, x value) value { return lpNorm(x, c.size("p", 2), c.space(x)...) }),
	"MaxUnpool":           op(2, 3, "kernel_shape pads strides", maxUnpool),
	"Col2Im":              op(3, 3, "dilations pads strides", col2Im),
}

// space returns the axes that follow the batch and the channels.
func (c *Call) space(x value) []int { return span(2, len(c.leading(x, 3))) }

// window says how a window slides. Each list has a number for each axis of space.
type window struct {
	sizes, strides, dilations []int
	before, after             []int
	extra                     []int // the padding that ceil_mode adds, past after
}

// reach returns how many elements the window covers along an axis.
func (w window) reach(axis int) int { return (w.sizes[axis]-1)*w.dilations[axis] + 1 }

// declaredWindow reads the attributes of a window, but for auto_pad and ceil_mode.
func (c *Call) declaredWindow(sizes []int) window {
	n := len(sizes)
	c.require(n > 0 && n <= maxRank && slices.Min(sizes) > 0 && slices.Max(sizes) <= maxSize, "%v is no shape of a window", sizes)
	pads := c.sizes("pads", 2*n, 0)
	return window{sizes, c.sizes("strides", n, 1), c.sizes("dilations", n, 1), pads[:n], pads[n:], make([]int, n)}
}

func (c *Call) autoPad() string {
	if slices.Equal(c.attribute("auto_pad").Strings, []string{""}) {
		return "NOTSET"
	}
	return c.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
}

// share splits padding between the ends of an axis.
func share(total int, moreAfter bool) (before, after int) {
	if moreAfter {
		return total >> 1, total - total>>1
	}
	return total - total>>1, total >> 1
}

func (c *Call) window(x value, sizes []int) window {
	w, mode := c.declaredWindow(sizes), c.autoPad()
	for i, length := range c.shape(x, 2+len(sizes))[2:] {
		stride := w.strides[i]
		switch mode {
		case "VALID":
			w.before[i], w.after[i] = 0, 0
		case "SAME_UPPER", "SAME_LOWER":
			w.before[i], w.after[i] = share(max((ceilDiv(length, stride)-1)*stride+w.reach(i)-length, 0), mode == "SAME_UPPER")
		}
		room := w.before[i] + length + w.after[i] - w.reach(i)
		if last := ceilDiv(room, stride) * stride; c.flag("ceil_mode") && last < w.before[i]+length { // no window starts in the padding
			w.extra[i] = last - room
		}
		c.require(room+w.extra[i] >= 0, "a window of %v does not fit in %v", sizes, x)
	}
	return w
}

// slide pads x, and adds an axis for each of the window's. It returns those axes too.
func (c *Call) slide(w window, x value, fill, extraFill any) (value, []int) {
	for i := range w.sizes {
		x = c.frame(x, 2+i, w.before[i], w.after[i], fill)
	}
	for i := range w.sizes {
		x = c.frame(x, 2+i, 0, w.extra[i], extraFill)
	}
	for i, size := range w.sizes {
		x = x.Windows(2+i, size, w.strides[i], w.dilations[i])
	}
	return x, span(2+len(w.sizes), 2+2*len(w.sizes))
}

// convolve applies the node's convolution to any operands.
func (c *Call) convolve(x, weights value, to graph.Elem) value {
	w := c.window(x, c.leading(weights, 3)[2:])
	return x.Conv(weights, graph.ConvOptions{Strides: w.strides, Dilations: w.dilations, Before: w.before, After: w.after, Groups: c.size("group", 1), Elem: to})
}

// biased adds an input, if it is there, to each channel.
func (c *Call) biased(y value, input int) value {
	if !c.has(input) {
		return y
	}
	return y.Add(along(c.in(input).Convert(y.Elem()), 1, len(c.leading(y, 2))))
}

func conv(c *Call) value {
	x := c.in(0)
	return c.biased(c.convolve(x, c.in(1), widened(x).Elem()), 2).Convert(x.Elem())
}

// convTranspose is made of plain convolutions. With a stride of s, output s·q + r takes only the weights r, r + s, r + 2s…,
// so each phase r gets a filter of its own, and the results are interleaved.
func convTranspose(c *Call) value {
	x, weights, groups := c.in(0), c.in(1), c.size("group", 1)
	shape := c.leading(weights, 3)
	w, n := c.declaredWindow(shape[2:]), len(shape)-2
	in, phases, interleaved := c.shape(x, 2+n), slices.Clone(w.strides), []int{0, 1}
	for i := range n {
		if w.dilations[i] > 1 { // zeros go between the inputs instead
			x, phases[i] = x.Pad(2+i, 0, 0, w.strides[i]-1, 0), 1
		}
		interleaved = append(interleaved, 2+n+i, 2+i)
	}
	options := graph.ConvOptions{Dilations: w.dilations, Groups: groups, Elem: widened(x).Elem()}
	y := c.byPhases(x, weights.SplitAxis(0, groups, shape[0]/groups), phases, options).Transpose(interleaved...)
	wanted, extra, mode := c.ints("output_shape"), c.sizes("output_padding", n, 0), c.autoPad()
	c.require(wanted == nil || len(wanted) >= n, "output_shape has too few axes")
	for i := range n {
		y = y.MergeAxes(2+i, 3+i)
		full := (in[2+i]-1)*w.strides[i] + w.reach(i) + extra[i]
		length := full - w.before[i] - w.after[i]
		switch {
		case wanted != nil:
			length = wanted[len(wanted)-n+i]
		case mode == "SAME_UPPER" || mode == "SAME_LOWER":
			length = in[2+i] * w.strides[i]
		}
		if wanted != nil || mode == "SAME_UPPER" || mode == "SAME_LOWER" {
			w.before[i], _ = share(max(full-length, 0), mode == "SAME_UPPER")
		}
		y = c.frame(y, 2+i, -w.before[i], w.before[i]+length-c.dim(y, 2+i), 0)
	}
	return c.biased(y, 2).Convert(x.Elem())
}

// byPhases returns [batch, filters, phases…, space…] for weights of [groups, channels, filters, window…]. Each call splits
// one more axis of the window into taps and phases. Phases with a tap fewer get a convolution of their own, since a weight
// of zero would not hide a NaN.
func (c *Call) byPhases(x, weights value, phases []int, o graph.ConvOptions) value {
	n, i := len(phases), len(o.Before)
	if i == n {
		order, counts := []int{0, 2}, []int{o.Groups * c.dim(weights, 2)}
		var taps []int
		for i := range n {
			order, taps, counts = append(order, 4+2*i), append(taps, 3+2*i), append(counts, c.dim(weights, 4+2*i))
		}
		return x.Conv(weights.Transpose(slices.Concat(order, []int{1}, taps)...).MergeAxes(0, 1+n), o).SplitAxis(1, counts...)
	}
	axis := 3 + 2*i
	size := c.dim(weights, axis)
	taps := ceilDiv(size, phases[i])
	weights = weights.Pad(axis, 0, taps*phases[i]-size, 0, 0).SplitAxis(axis, taps, phases[i])
	part := func(first, end, count int) value {
		o := o
		o.Before, o.After = append(slices.Clip(o.Before), (count-1)*o.Dilations[i]), append(slices.Clip(o.After), (taps-1)*o.Dilations[i])
		return c.byPhases(x, weights.Slice(axis+1, first, end).Slice(axis, 0, count).Reverse(axis), phases, o)
	}
	full := size - (taps-1)*phases[i]
	if full == phases[i] || taps == 1 {
		return part(0, full, taps).Pad(2+i, 0, phases[i]-full, 0, 0)
	}
	return part(0, full, taps).Concat(2+i, part(full, phases[i], taps-1))
}

func causalConv(c *Call) []value {
	x, dilation := c.in(0), c.size("dilation", 1)
	shape, history := c.shape(x, 3), (c.shape(c.in(1), 3)[2]-1)*dilation
	whole := c.frame(x, 2, history, 0, 0)
	if c.has(3) {
		whole = c.in(3).Concat(2, x)
	}
	y := c.biased(whole.Conv(c.in(1), graph.ConvOptions{Dilations: []int{dilation}, Groups: shape[1], Elem: widened(x).Elem()}), 2)
	if c.choice("activation", "none", "silu", "swish") != "none" {
		y = y.Mul(y.Sigmoid())
	}
	return []value{y.Convert(x.Elem()), whole.Strided(2, shape[2], history, 1)}
}

func maxPool(c *Call) []value {
	x := c.in(0)
	w, lowest := c.window(x, c.ints("kernel_shape")), c.Graph.Lowest(x.Elem())
	windows, axes := c.slide(w, x, lowest, lowest)
	top := windows.Reduce(graph.Maximum, axes...)
	if !c.wants(1) {
		return []value{top.Squeeze(axes...)}
	}
	shape := x.Shape()
	numbers, _ := c.slide(w, c.count(product(shape)).Reshape(shape...), math.MaxInt64, math.MaxInt64)
	first := windows.Equal(top).Or(windows.IsNaN()).Where(numbers, math.MaxInt64).Reduce(graph.Minimum, axes...).Squeeze(axes...)
	if c.flag("storage_order") {
		flipped := span(0, len(shape))
		slices.Reverse(flipped[2:])
		slices.Reverse(shape[2:])
		first = c.count(product(shape)).Reshape(shape...).Transpose(flipped...).Reshape(product(shape)).Gather(first)
	}
	return []value{top.Squeeze(axes...), first}
}

func averagePool(c *Call, x value) value {
	w := c.window(x, c.ints("kernel_shape"))
	windows, axes := c.slide(w, x, 0, 0)
	if slices.Max(slices.Concat(w.before, w.after, w.extra)) == 0 {
		return windows.Mean(axes...).Squeeze(axes...)
	}
	// Whether the padding that ceil_mode adds is counted is left open. PyTorch, which has no dilations, does not count it,
	// and ONNX's reference does for a window that has them.
	padding, extra := min(max(c.int("count_include_pad", 0), 0), 1), 0
	if slices.Max(w.dilations) > 1 {
		extra = padding
	}
	counted, _ := c.slide(w, like(x, 1).Broadcast(append(ones(2), x.Shape()[2:]...)...), padding, extra)
	return windows.Sum(axes...).Div(counted.Sum(axes...)).Squeeze(axes...)
}

func lpPool(c *Call, x value) value {
	windows, axes := c.slide(c.window(x, c.ints("kernel_shape")), x, 0, 0)
	return lpNorm(windows, c.size("p", 2), axes...).Squeeze(axes...)
}

func maxUnpool(c *Call) value {
	x, w := c.in(0), c.declaredWindow(c.ints("kernel_shape"))
	shape := c.shape(x, 2+len(w.sizes))
	for i := range w.sizes {
		shape[2+i] = (shape[2+i]-1)*w.strides[i] + w.sizes[i] - w.before[i] - w.after[i]
	}
	if c.has(2) {
		shape = c.known(c.in(2))
	}
	y := like(x, 0).Broadcast(shape...).Reshape(product(shape))
	return c.reshape(y.Scatter(graph.Replace, x, c.checked(c.in(1), y, 0)), shape...)
}

func col2Im(c *Call) value {
	x, image, w := c.in(0), c.known(c.in(1)), c.declaredWindow(c.known(c.in(2)))
	n := len(w.sizes)
	c.require(len(image) == n, "the image has %d axes, and a block %d", len(image), n)
	counts := make([]int, n)
	for i, length := range image {
		counts[i] = (w.before[i]+length+w.after[i]-w.reach(i))/w.strides[i] + 1
	}
	c.shape(x, 3)
	x = x.SplitAxis(2, counts...).SplitAxis(1, append([]int{-1}, w.sizes...)...)
	shape, indices := c.shape(x, 2+2*n), places(x)
	for i := range n {
		indices[2+i] = indices[2+i].Mul(w.dilations[i]).Add(indices[2+n+i].Mul(w.strides[i])).Sub(w.before[i])
	}
	return like(x, 0).Broadcast(append(shape[:2], image...)...).Scatter(combining(graph.Sum, x), x, indices[:2+n]...)
}
