package ops

import (
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/template"
)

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
	if !v.products.present() && v.hasFewOutputs(c) && v.axes[0].stride*v.axes[1].stride*v.axes[2].stride == 1 {
		v.products = v.tapProducts(c)
	}
	if v.products.present() {
		v.sumTaps(c)
		return
	}
	if p, ok := v.asPlanar(c, false); ok {
		p.slide(c)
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
	switch {
	case !v.depthwise():
		v.multiply(c)
	case c.GPU():
		v.slide(c)
	case v.slidesAlongSignals(c):
		v.slideSignals(c)
	default:
		v.x = c.vectors(v.x, 1)
		c.byChannels(v.y, func(y array) {
			v.y = y
			v.slide(c)
		})
	}
}

// extent returns the images, planes, rows and columns of the outputs of one phase.
func (v convolution) extent() [4]int {
	extent := [4]int(v.y.shape)
	for i, a := range v.axes {
		if v.phases > 0 {
			extent[1+i] = cdiv(extent[1+i], a.stride)
		}
	}
	return extent
}

// multiply sets y by a product whose rows are pixels.
func (v convolution) multiply(c *call) {
	if v.takesSlabs(c) {
		const manyTaps = 8
		v.x = v.slabImages(c, manyTaps)
		if v.multiplySlabs(c) {
			return
		}
	}
	if v.scatters(c) {
		y := v.y
		v.y = tidy(c.temporary(y.elem, y.shape...))
		defer c.copy(y, v.y)
	}
	v, channels, shape := v.laidOut(c)
	byTaps := channels > 0 && (channels%32 == 0 || !c.GPU() && channels <= 384)
	weight, flips := v.weights(c, shape, byTaps)
	bias := absent(v.y, f32, 2)
	if v.bias.present() {
		bias = v.bias.split(0, v.groups)
	}

	problem := v.problem()
	extent, phases := v.extent(), max(v.phases, 1)
	problem.M, problem.N, problem.K = product(extent[:]), v.y.dim(4)/v.groups, product(shape[1:])/phases
	long := cdiv(phases, 2) // the phases with the most taps must fill the device by themselves
	problem.Batches, problem.Unsplit = v.groups*long, v.phases > 0
	x, boxed := v.boxes(c, &problem.M, channels)
	problem.Gathered, problem.PowersOfTwo, problem.RightByRows = !boxed, boxed, weight.strides[4] != 1
	switch {
	case v.phases > 0: // short steps leave room for programs of several phases on a unit
		problem.BKDivides = min(channels&-channels, 128/v.x.bytes())
	case channels%32 == 0:
		problem.BKDivides = channels
	case byTaps: // a step that has one tap loads whole rows
		problem.BK = channels
	}
	plan := c.Product(problem)
	var box [4]int
	if boxed {
		var count int
		box, count = tiling.Box(plan.BM, extent)
		problem.M = count * plan.BM
		plan = c.Refit(problem, plan)
	}
	args := []any{
		v.y, x, weight, bias, v.bias.present(), v.fast, v.groups, problem.N,
		byTaps, v.phases > 0, flips, int(v.activation), channels, box[0], box[1], box[2], box[3],
	}
	if v.phases > 0 {
		plan.Programs = min(plan.Programs, plan.Whole/long)
		args = slices.Concat(args, v.arguments(), []any{absent(v.y, sums(x, x), 3), 0, 1, template.Unsplit, 0, plan.BM, plan.BN, plan.BK})
		c.note(plan)
		c.launchFrom(libraryProgram, "Conv", tilego.Grid{plan.Programs, phases}, tilego.Options{Warps: plan.Warps}, args)
		return
	}
	c.launchProduct("Conv", plan, sums(x, x), append(args, v.arguments()...)...)
}

// scatters reports whether tiles would store such short runs of y, whose channels are not last, that a copy is faster.
func (v convolution) scatters(c *call) bool {
	box, _ := tiling.Box(typicalBox, v.extent())
	return c.Producer && v.y.strides[4] != 1 && v.y.dim(4) > 1 && v.x.dim(4)/v.groups%32 == 0 && (box[3]*v.y.bytes() < tiling.Alignment || v.phases > 0)
}

// typicalBox is the pixels of a tile, before a plan has been chosen.
const typicalBox = 128

// weights returns the weights and their flips as library.Conv takes them. It copies them, to the given shape, if it must.
func (v convolution) weights(c *call, shape []int, byTaps bool) (weight array, flips int) {
	if slices.Equal(shape, v.weight.shape) && v.weight.dim(3) == v.axes[2].size {
		weight, flips = v.weight.forwards()
		if byTaps && c.loadsTaps(weight, v.groups) {
			return tidy(weight), flips
		}
	}
	weight, ok := v.weight.flatten(1, 5)
	if !ok || !slices.Equal(shape, v.weight.shape) || !c.streams(weight, 1) {
		weight = c.temporary(v.x.elem, shape[0], product(shape[1:]))
		c.copyWeights(unflatten(weight, shape), v.weight)
	}
	window := []int{1, 1, 1}
	if byTaps {
		window = []int{v.axes[0].size, v.axes[1].size, v.axes[2].size}
	}
	return tidy(unflatten(weight, slices.Concat(shape[:1], window, []int{weight.dim(1) / product(window)}))), 0
}

// loadsTaps reports whether each tap of some weights is a matrix that the device loads at full speed, either way round.
func (c *call) loadsTaps(weight array, groups int) bool {
	return c.streams(weight, 4) || groups == 1 && weight.dim(0) > 1 && c.streams(weight, 0)
}

// forwards reverses the axes of a window that run backwards in memory, and returns a bit for each.
func (a array) forwards() (_ array, flips int) {
	for axis := 1; axis <= 3; axis++ {
		if a.strides[axis] < 0 {
			flips |= 1 << (axis - 1)
		}
	}
	return a.flipped(flips), flips
}

// flipped reverses the axes of a window whose bits are in flips.
func (a array) flipped(flips int) array {
	for axis := 1; axis <= 3; axis++ {
		if flips>>(axis-1)&1 != 0 {
			a = a.slice(axis, a.dim(axis)-1, a.dim(axis), -1)
		}
	}
	return a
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
	_, count := tiling.Box(typicalBox, v.extent())
	if !c.Producer || channels == 0 || channels%32 != 0 || count*3 > cdiv(*pixels, typicalBox)*5 && count > c.Units {
		return v.x, false
	}
	x = v.x
	if sz, sy, sx := v.axes[0].stride, v.axes[1].stride, v.axes[2].stride; sz*sy*sx > 1 && v.phases == 0 {
		whole := []int{x.dim(0), x.dim(1), roundUp(x.dim(2), sy), roundUp(x.dim(3), sx), x.dim(4)}
		if grown := product(whole); v.rank < 3 && grown > x.len() && grown <= 2*x.len() { // zeros complete the last stride
			x = c.temporary(x.elem, whole...)
			c.pad(x, v.x, 0)
		}
		x = x.at(1, 0)
		if v.rank == 3 || x.dim(1)%sy != 0 || x.dim(2)%sx != 0 || sx > 1 && x.strides[2] != x.dim(3) || x.len() == 0 {
			return v.x, false
		}
		x = tidy(x.split(2, x.dim(2)/sx).merge(3).split(1, x.dim(1)/sy))
	}
	*pixels = count * typicalBox
	return x, true
}

// fewChannels make rows that are too short for a product.
const fewChannels = 16

// laidOut returns v with images that the device loads at full speed, how many channels the kernel is to see in a group, and the
// shape that the weights then need, with zeros for what is new.
//
// A few channels would make short rows. So the pixels under a row of the window, which lie side by side, count as the channels of one.
func (v convolution) laidOut(c *call) (_ convolution, channels int, weights []int) {
	weights, across := slices.Clone(v.weight.shape), v.axes[2]
	if !c.GPU() || v.x.dim(4) >= fewChannels || v.groups > 1 || across.size == 1 || across.dilation > 1 || v.x.len() == 0 || v.y.len() == 0 {
		v.x = c.vectors(v.x, v.groups)
		weights[4] = v.x.dim(4) / v.groups
		return v, weights[4], weights
	}
	each := tiling.Cover(v.x.dim(4))
	for each*across.stride*v.x.bytes()%tiling.Alignment != 0 {
		each *= 2
	}
	weights[3], weights[4] = roundUp(across.size*each, 32)/each, each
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
