package simplify

import (
	"slices"

	"github.com/tilego/tilego/internal/graph/prim"
)

// slideWindow writes a convolution as windows, a product and a sum, if its groups have too few filters for matrix units, as when it
// is depthwise, or if they do not take its types or so many axes.
func slideWindow(b *builder, n *node) *node {
	const fewFilters, mostAxes, manyGroups = 2, 3, 8
	x, w, c := n.Args[0], n.Args[1], n.Attr.Conv
	space, filters, channels := x.Rank()-2, w.Shape[0]/c.Groups, w.Shape[1]
	suits := n.Elem.IsFloat() || x.Elem.Bytes() == 1 && w.Elem.Bytes() == 1 && n.Elem.Bytes() <= 4
	// A CPU's vectors are better filled by many small groups than by the filters of one.
	acrossGroups := b.CPU && c.Groups >= manyGroups && max(filters, channels) < fewChannels && filters*channels > 1
	if suits && space <= mostAxes && filters > fewFilters && !acrossGroups {
		return nil
	}
	sum := sumType(x, n.Elem)
	if acrossGroups && channels > 1 {
		x = groupsLast(b, x, c.Groups)
	}
	x = b.reshape(windows(b, x, w.Shape[2:], c), slices.Concat([]int{x.Shape[0], c.Groups, 1, channels}, n.Shape[2:], w.Shape[2:])...)
	// With the groups last in memory, a depthwise filter's weights lie as the channels do.
	w = b.moveAxis(b.convert(b.reshape(w, c.Groups, w.Len()/c.Groups), sum), 0, 1)
	w = b.moveAxis(b.make(prim.Operand, &prim.Attr{Type: prim.Type{Elem: sum}, Size: 1}, w), 1, 0)
	w = b.reshape(w, slices.Concat([]int{c.Groups, filters, channels}, slices.Repeat([]int{1}, space), n.Args[1].Shape[2:])...)
	axes := append([]int{3}, upTo(x.Rank())[4+space:]...)
	y := b.convert(b.reshape(b.reduce(b.op(prim.Mul, b.convert(x, sum), w), prim.Add, axes...), n.Shape...), n.Elem)
	if acrossGroups && filters > 1 { // so that what follows has its channels last again
		y = b.moveAxis(b.rowMajor(b.moveAxis(y, 1, space+1)), space+1, 1)
	}
	return y
}

// rowMajor has x lie in memory along its last axis. Unlike an operand, it is not rounded.
func (b *builder) rowMajor(x *node) *node {
	return b.make(prim.Operand, &prim.Attr{Type: prim.Type{Elem: x.Elem}, Size: 1}, x)
}

// groupsLast returns images that lie in memory as [batch, space…, channels of a group, groups].
func groupsLast(b *builder, x *node, groups int) *node {
	last := x.Rank() - 1
	pixels := b.moveAxis(x, 1, last)
	turned := b.transpose(b.reshape(pixels, x.Len()/x.Shape[1], groups, x.Shape[1]/groups), 0, 2, 1)
	return b.moveAxis(b.reshape(b.transpose(b.rowMajor(turned), 0, 2, 1), pixels.Shape...), last, 1)
}

// windows returns the [batch, channels, outputs…, window…] that a convolution reads.
func windows(b *builder, x *node, window []int, c *prim.ConvAttr) *node {
	for i := range window {
		x = b.pad(x, 2+i, c.Low[i], c.High[i], 0)
	}
	for i, size := range window {
		x = b.make(prim.Windows, &prim.Attr{Axis: 2 + i, Size: size, Step: c.Strides[i], Dilation: c.Dilations[i]}, x)
	}
	return x
}

// convolveByProduct writes a convolution as a product of patches and filters, with the channels last. Its result lies so
// too, and the layout passes on from there to what uses it.
func convolveByProduct(b *builder, n *node) *node {
	x, w, c := n.Args[0], n.Args[1], n.Attr.Conv
	last, groups := x.Rank()-1, c.Groups
	if x.Elem == prim.Uint8 || w.Elem == prim.Uint8 {
		return signConvolution(b, n)
	}
	if x.Shape[1] < fewChannels && groups == 1 && slices.Equal(w.Shape[2:], c.Strides) {
		return multiplyTiles(b, n)
	}
	x, w = b.moveAxis(x, 1, last), b.moveAxis(w, 1, last)
	x, c = skipUnread(b, x, w, c)
	if b.CPU && x.Rank() == 4 && x.Shape[last] < fewChannels && groups == 1 && prim.Product(c.Dilations) == 1 && w.Shape[1] > 1 {
		x, w, c = stackWindowRows(b, x, w, c)
	}
	if !b.CPU || n.Elem != prim.Float32 || x.Elem != n.Elem || b.Products != prim.Unknown { // else the generated kernel joins the taps
		x, w, c = widenChannels(b, x, w, c)
	}
	window, taps := w.Shape[1:last], w.Len()/w.Shape[0]

	var patches *node
	if isPointwise(n) {
		patches = b.transpose(b.reshape(x, x.Len()/x.Shape[last], groups, taps), 1, 0, 2)
	} else {
		patches = b.make(prim.Patches, &prim.Attr{Conv: c, Axes: window}, b.operand(x, n.Elem, 1))
	}
	w = b.convert(w, patches.Elem) // which may have been rounded
	product := b.dot(n.Elem, patches, b.transpose(b.reshape(w, groups, w.Shape[0]/groups, taps), 0, 2, 1))
	return b.moveAxis(b.reshape(b.transpose(product, 1, 0, 2), slices.Concat(n.Shape[:1], n.Shape[2:], n.Shape[1:2])...), last, 1)
}

// fewChannels are too short a run of memory for a step of a product.
const fewChannels = 16

// multiplyTiles copies windows that do not overlap into the rows of a matrix, as for a vision transformer's patches.
func multiplyTiles(b *builder, n *node) *node {
	w, last := n.Args[1], n.Rank()-1
	taps := w.Len() / w.Shape[0]
	patches := b.moveAxis(windows(b, n.Args[0], w.Shape[2:], n.Attr.Conv), 1, last)
	product := b.dot(n.Elem, b.reshape(patches, patches.Len()/taps, taps), b.transpose(b.reshape(w, w.Shape[0], taps), 1, 0))
	return b.moveAxis(b.reshape(product, slices.Concat(n.Shape[:1], n.Shape[2:], n.Shape[1:2])...), last, 1)
}

// isPointwise reports whether each output pixel of a convolution comes from just the input pixel in its place.
func isPointwise(n *node) bool {
	return slices.Equal(n.Shape[2:], n.Args[0].Shape[2:]) && prim.Product(n.Args[1].Shape[2:]) == 1 && prim.Product(n.Attr.Conv.Strides) == 1
}

// skipUnread slices x along each axis on which the window has one tap, in place of a stride, which TMA does not take.
func skipUnread(b *builder, x, w *node, c *prim.ConvAttr) (*node, *prim.ConvAttr) {
	unit := *c
	unit.Strides = slices.Clone(c.Strides)
	for i, stride := range c.Strides {
		if w.Shape[1+i] == 1 && c.Low[i] == 0 && c.High[i] == 0 {
			x, unit.Strides[i] = b.slice(x, 1+i, 0, (x.Shape[1+i]+stride-1)/stride, stride), 1
		}
	}
	return x, &unit
}

// stackWindowRows copies the rows of flat images that each row of outputs reads into the channels of one (memory-efficient
// convolution). A whole window then lies side by side. Both x and w have their channels last.
func stackWindowRows(b *builder, x, w *node, c *prim.ConvAttr) (stackedX, stackedW *node, across *prim.ConvAttr) {
	x = b.make(prim.Windows, &prim.Attr{Axis: 1, Size: w.Shape[1], Step: c.Strides[0], Dilation: 1}, b.pad(x, 1, c.Low[0], c.High[0], 0))
	channels := x.Shape[3] * x.Shape[4]
	x = b.operand(b.reshape(x, x.Shape[0], x.Shape[1], x.Shape[2]*channels), prim.Unknown, 1)
	across = &prim.ConvAttr{Strides: []int{1, c.Strides[1]}, Dilations: c.Dilations, Low: []int{0, c.Low[1]}, High: []int{0, c.High[1]}, Groups: 1}
	return b.reshape(x, x.Shape[0], x.Shape[1], x.Shape[2]/channels, channels), b.reshape(b.moveAxis(w, 1, 3), w.Shape[0], 1, w.Shape[2], channels), across
}

// widenChannels takes a row of a window as one pixel if there are few channels, as in an image's three. Its taps are then
// neighbours in memory, and zeros pad them to whole vectors. Both x and w have their channels last.
func widenChannels(b *builder, x, w *node, c *prim.ConvAttr) (wideX, wideW *node, wide *prim.ConvAttr) {
	const vector, run = 8, 16
	last := x.Rank() - 1
	axis, i := last-1, last-2
	channels, taps, stride := x.Shape[last], w.Shape[axis], c.Strides[i]
	if channels >= fewChannels || c.Groups > 1 || c.Dilations[i] > 1 || taps == 1 {
		return x, w, c
	}
	padded, wideTaps := channels, taps
	for padded*stride%vector != 0 {
		padded++
	}
	for wideTaps*padded%run != 0 {
		wideTaps++
	}
	outputs := c.Outputs(x.Shape[1:last], w.Shape[1:last])[i]
	length := (outputs-1)*stride + wideTaps
	length += (stride - length%stride) % stride // so that each row starts at a whole vector
	x = b.pad(b.pad(x, last, 0, padded-channels, 0), axis, c.Low[i], max(length-c.Low[i]-x.Shape[axis], 0), 0)
	x = b.operand(b.reshape(x, append(slices.Clone(x.Shape[:axis]), x.Shape[axis]*padded)...), prim.Unknown, 1)
	x = b.slice(b.make(prim.Windows, &prim.Attr{Axis: axis, Size: wideTaps * padded, Step: stride * padded, Dilation: 1}, x), axis, 0, outputs, 1)

	w = b.pad(b.pad(w, last, 0, padded-channels, 0), axis, 0, wideTaps-taps, 0)
	w = b.reshape(w, append(slices.Clone(w.Shape[:axis]), 1, wideTaps*padded)...)
	but := func(list []int, value int) []int { return append(slices.Clone(list[:i]), value) }
	return x, w, &prim.ConvAttr{Strides: but(c.Strides, 1), Dilations: c.Dilations, Low: but(c.Low, 0), High: but(c.High, 0), Groups: 1,
		Unread: (wideTaps - taps) * padded} // a weight of zero would not hide a NaN there
}

// signConvolution is signOperands for a convolution. Padding is done first, since it must be zero before the shift.
func signConvolution(b *builder, n *node) *node {
	x, w, c := n.Args[0], n.Args[1], *n.Attr.Conv
	attr := &prim.Attr{Type: prim.Type{Elem: prim.Int32}, Conv: &c}
	var product, sums *node
	if x.Elem == prim.Uint8 {
		for i := range c.Low {
			x = b.pad(x, 2+i, c.Low[i], c.High[i], 0)
		}
		c.Low, c.High = make([]int, len(c.Low)), make([]int, len(c.Low))
		product = b.make(prim.Conv, attr, signed(b, x), w)
		sums = b.reshape(b.reduce(b.convert(w, prim.Int32), prim.Add, upTo(w.Rank())[1:]...), append(w.Shape[:1:1], slices.Repeat([]int{1}, len(c.Low))...)...)
	} else {
		product, sums = b.make(prim.Conv, attr, x, signed(b, w)), b.make(prim.Conv, attr, x, b.full(prim.Type{Elem: prim.Int8, Shape: w.Shape}, 1))
	}
	return b.convert(b.op(prim.Add, product, b.op(prim.Mul, sums, b.number(sums, 128))), n.Elem)
}
