package ops

import (
	"slices"

	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/tl"
)

// stacked returns v with each window side by side, as the channels of one pixel. That copies x about as many times as the window
// is high (memory-efficient convolution), and gives a CPU long rows where x has few channels.
func (v convolution) stacked(c *call) convolution {
	const cols = 64
	down, across, channels := v.axes[1], v.axes[2], v.x.dim(4)
	each, width := down.size*channels, (v.y.dim(3)-1)*across.stride+across.size
	rows := c.temporary(v.x.elem, v.x.dim(0), v.x.dim(1), v.y.dim(2), width, each)
	if !c.streams(v.x, 3) {
		v.x = c.packed(v.x.move(4, 1)).move(1, 4)
	}
	plan := tiling.Plan{Programs: product(rows.shape[:3]) * cdiv(width, cols)}
	c.launch("StackWindowRows", plan, rows.merge(3), v.x, down.size, down.stride, down.dilation, channels, cols, down.before, across.before)

	rows.shape[3], rows.shape[4], rows.strides[3] = v.y.dim(3), across.size*each, across.stride*each
	v.x, v.axes[1], v.axes[2] = rows, axis{size: 1, stride: 1, dilation: 1}, axis{size: 1, stride: 1, dilation: 1}
	if down.size > 1 {
		v.weight = v.weight.move(2, 3)
	}
	return v
}

// isPlanar reports whether the pixels of each channel of some images are one run, and their channels are not.
func isPlanar(images array) bool {
	planes, ok := images.flatten(1, 4)
	return ok && planes.strides[1] == 1 && planes.strides[2] != 1
}

// suitsPanels reports whether [convolution.multiplyPanels] takes v, which has been laid out.
func (v convolution) suitsPanels(c *call) bool {
	const longest = 1 << 30 // row of x whose elements an int32 can count
	x, across := v.x, v.axes[2]
	reach := (x.dim(3) + across.before + across.size*across.dilation + (v.y.dim(3)+1)*across.stride) * x.strides[3]
	unpadded := across.before == 0 && (v.y.dim(3)-1)*across.stride+(across.size-1)*across.dilation < x.dim(3)
	apart := x.strides[3] >= x.dim(4) // so that a pixel in the padding has no element in the row
	return !c.GPU() && x.elem == f32 && v.groups == 1 && x.len() > 0 && tiling.StepOf(x.dim(4)) >= min(x.dim(4), tl.PanelColumns) &&
		(x.dim(3) == 1 || (apart || unpadded && x.strides[3] > 0) && reach < longest)
}

// multiplyPanels packs the weights once, where other products do so for each tile.
func (v convolution) multiplyPanels(c *call) {
	if !v.panels.present() {
		v.panels = c.packPanels(v.weight)
	}
	across, run, pitch := v.axes[2], v.x.dim(4), v.x.strides[3]
	if v.x.dim(3) == 1 {
		pitch = run
	}
	x := v.x.at(3, 0)
	x.shape[3] = (v.x.dim(3)-1)*pitch + run
	if pitch == run && across.dilation == 1 && v.panels.merges(3) && run <= tiling.MostJoined { // a row of the window is one run
		run, across.size = run*across.size, 1
	}
	panels := v.panels
	if panels.dim(4) != run*tl.PanelColumns { // its taps are joined as the window's are
		panels = panels.merge(3).insert(3)
	}
	if panels.dim(4) != run*tl.PanelColumns {
		panels = panels.merge(3).merge(2).insert(2).insert(2)
	}
	v.axes[2] = axis{size: across.size, stride: across.stride * pitch, dilation: across.dilation * pitch, before: across.before * pitch}

	planar := isPlanar(v.y)
	multiply := func(y array) {
		plan := c.Product(tiling.Product{
			Batches: 1, M: product(y.shape[:4]), N: y.dim(4), K: v.taps() * run, Bytes: x.bytes(), Packed: true, Gathered: true, BK: tiling.StepOf(run),
		})
		args := []any{y, x, panels, v.bias.or(y, f32, 1).insert(0), v.bias.present(), planar, int(v.activation), run}
		c.launchProduct("ConvPanels", plan, f32, append(args, v.arguments()...)...)
	}
	if planar {
		multiply(v.y)
	} else {
		c.byChannels(v.y, multiply)
	}
}

// byChannels has fill write images that run along their channels, and copies those to out if it does not.
func (c *call) byChannels(out array, fill func(array)) {
	if c.streams(out, 4) {
		fill(out)
		return
	}
	images := c.temporary(out.elem, out.shape...)
	fill(images)
	c.copy(out, images)
}

// packPanels returns weights of float32, [outputs, window…, channels], as [⌈outputs/16⌉, window…, channels·16] for tl.FromPanels.
func (c *call) packPanels(weight array) array {
	const width, terms = tl.PanelColumns, 256
	outputs, channels, taps := weight.dim(0), weight.dim(4), product(weight.shape[1:4])
	panels := c.temporary(f32, slices.Concat([]int{cdiv(outputs, width)}, weight.shape[1:], []int{width})...)
	pack := func(kernel string, matrix array) {
		block := min(cdiv(terms, taps), channels)
		byTaps, _ := panels.merge(4).flatten(1, 4)
		c.launch(kernel, tiling.Plan{Programs: panels.dim(0) * cdiv(channels, block)}, byTaps, matrix, taps, block)
	}
	straight, isStraight := weight.move(4, 1).flatten(1, 5)
	turned, isTurned := weight.move(4, 0).flatten(1, 5)
	switch whole := outputs / width; {
	case isStraight && straight.strides[1] == 1 && weight.strides[4] > 1:
		pack("PackPanels", straight)
	case isTurned && turned.strides[1] == 1 && taps > 1 && taps <= terms:
		pack("PackTurnedPanels", turned)
	default:
		c.copy(panels.slice(0, 0, whole, 1), weight.slice(0, 0, whole*width, 1).split(0, whole).move(1, 5))
		if rest := outputs % width; rest > 0 {
			c.copy(panels.at(0, whole), weight.slice(0, whole*width, rest, 1).move(0, 4))
		}
	}
	return panels.merge(4)
}
