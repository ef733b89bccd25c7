package ops

import (
	"slices"

	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/tl"
)

// inStrips returns v with each window's rows side by side, as the channels of one pixel. That copies x about as many times
// as the window is wide (memory-efficient convolution), and gives a CPU long rows where x has few channels.
func (v convolution) inStrips(c *call) convolution {
	const rows = 8
	down, across, channels := v.axes[1], v.axes[2], v.x.dim(4)
	run, height := across.size*channels, (v.y.dim(2)-1)*down.stride+(down.size-1)*down.dilation+1
	strips := c.temporary(v.x.elem, v.x.dim(0), v.x.dim(1), v.y.dim(3), height, run)
	if !v.x.merges(3) || !c.streams(v.x.merge(3), 3) {
		v.x = c.packed(v.x)
	}
	plan := tiling.Plan{Programs: product(strips.shape[:3]) * cdiv(height, rows)}
	c.launch("Strips", plan, strips, v.x.merge(3), across.stride*channels, across.before*channels, down.before, rows, run)

	v.x, v.axes[1].before, v.axes[2] = strips.move(2, 3), 0, axis{size: 1, stride: 1, dilation: 1}
	if down.dilation == 1 {
		v.x.shape[2], v.x.shape[4], v.x.strides[2], v.axes[1] = v.y.dim(2), down.size*run, down.stride*run, v.axes[2]
	}
	return v
}

// suitsPanels reports whether [convolution.multiplyPanels] takes v, which has been laid out.
func (v convolution) suitsPanels(c *call) bool {
	const longest = 1 << 30 // row of x whose elements an int32 can count
	x, across := v.x, v.axes[2]
	reach := (x.dim(3) + across.before + across.size*across.dilation + (v.y.dim(3)+1)*across.stride) * x.strides[3]
	return !c.GPU() && x.elem == f32 && v.groups == 1 && x.len() > 0 && tiling.StepOf(x.dim(4)) >= min(x.dim(4), tl.PanelColumns) &&
		(x.dim(3) == 1 || x.strides[3] >= x.dim(4) && reach < longest)
}

// multiplyPanels packs the weights once, where other products do so for each tile.
func (v convolution) multiplyPanels(c *call) {
	across, run, pitch := v.axes[2], v.x.dim(4), v.x.strides[3]
	if v.x.dim(3) == 1 {
		pitch = run
	}
	x := v.x.at(3, 0)
	x.shape[3] = (v.x.dim(3)-1)*pitch + run
	if pitch == run && across.dilation == 1 { // a row of the window is one run
		run, across.size = run*across.size, 1
	}
	v.axes[2] = axis{size: across.size, stride: across.stride * pitch, dilation: across.dilation * pitch, before: across.before * pitch}

	c.byChannels(v.y, func(y array) {
		plan := c.Product(tiling.Product{
			Batches: 1, M: product(y.shape[:4]), N: y.dim(4), K: v.taps() * run, Bytes: x.bytes(), Packed: true, Gathered: true, BK: tiling.StepOf(run),
		})
		args := []any{y, x, c.panels(v.weight), v.bias.or(y, f32, 1).insert(0), v.bias.present(), int(v.activation), run}
		c.launchProduct("ConvPanels", plan, f32, append(args, v.arguments()...)...)
	})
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

// panels returns weights of float32, [outputs, terms…], as tl.FromPanels takes them.
func (c *call) panels(weight array) array {
	const width = tl.PanelColumns
	outputs, channels, last := weight.dim(0), weight.dim(-1), weight.rank()-1
	panels := c.temporary(f32, slices.Concat([]int{cdiv(outputs, width)}, weight.shape[1:], []int{width})...)
	flat, _ := panels.flatten(1, last+2)
	if matrix, ok := weight.move(last, 1).flatten(1, last+1); ok && matrix.strides[1] == 1 && weight.strides[last] > 1 {
		const terms = 256
		taps := matrix.dim(1) / channels
		block, byTaps := min(cdiv(terms, taps), channels), flat.split(1, taps).split(2, channels)
		c.launch("PackPanels", tiling.Plan{Programs: panels.dim(0) * cdiv(channels, block)}, byTaps, matrix, taps, block)
		return flat
	}
	whole := outputs / width
	c.copy(panels.slice(0, 0, whole, 1), weight.slice(0, 0, whole*width, 1).split(0, whole).move(1, last+1))
	if rest := outputs % width; rest > 0 {
		c.copy(panels.at(0, whole), weight.slice(0, whole*width, rest, 1).move(0, last))
	}
	return flat
}
