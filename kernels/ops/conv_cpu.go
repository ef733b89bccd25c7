package ops

import (
	"slices"

	"github.com/tilego/tilego/internal/tiling"
)

// hasFewOutputs reports whether v's outputs would leave most of a CPU's lanes idle, which its outputs times its taps would not.
func (v convolution) hasFewOutputs(c *call) bool {
	const most, mostGrowth = 4, 8
	inputs, outputs := v.x.dim(4), v.y.dim(4)
	_, flat := v.x.flatten(1, 4)
	return !c.GPU() && flat && v.groups == 1 && v.x.len() > 0 && v.taps() > 1 && outputs <= most && inputs >= fewChannels && outputs*v.taps() <= mostGrowth*inputs
}

// tapProducts returns each pixel of x times each tap's weights, as [outputs, window…, images, size…].
func (v convolution) tapProducts(c *call) array {
	pixels, _ := v.x.flatten(1, 4)
	weight, ok := v.weight.flatten(0, 4)
	if !ok {
		weight, _ = c.packed(v.weight).flatten(0, 4)
	}
	products := c.temporary(widened(v.x.elem), slices.Concat(v.weight.shape[:4], v.x.shape[:4])...)
	matrices, _ := products.flatten(5, 8)
	matrices, _ = matrices.flatten(0, 4)
	matMul{c: matrices.move(1, 0), a: weight, b: pixels.transposed(), scale: 1}.run(c)
	return products
}

// sumTaps sets y from its products, for a window with no strides.
func (v convolution) sumTaps(c *call) {
	const size = 1024
	cols := min(c.rowWidth(v.y.dim(3)), size)
	rows := min(size/tiling.Cover(cols), tiling.Cover(v.y.dim(2)))
	plan := tiling.Plan{Programs: v.y.dim(0) * v.y.dim(1) * cdiv(v.y.dim(2), rows) * cdiv(v.y.dim(3), cols)}
	z, y, x := v.axes[0], v.axes[1], v.axes[2]
	c.launch("SumTaps", plan, v.y, v.products, v.bias.or(v.y, f32, 1), v.bias.present(), int(v.activation), rows, cols,
		z.dilation, y.dilation, x.dilation, z.before, y.before, x.before)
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
