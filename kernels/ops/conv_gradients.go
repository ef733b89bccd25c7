package ops

import (
	"slices"

	"github.com/tilego/tilego/internal/tiling"
)

// transposed sets x from y. The pixels of x that lie a stride apart take the same taps, so each such phase is a plain
// convolution of y with those taps, in reverse.
func (v convolution) transposed(c *call) {
	if v.x.len() == 0 {
		return
	}
	if p, ok := v.asPlanar(c, true); ok {
		p.slide(c)
		return
	}
	if c.GPU() && !v.depthwise() && v.taps() > 1 {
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
	if v.hasFewOutputs(c) {
		v.products = v.tapProducts(c)
		v.eachPhase(0, func(phase convolution) { phase.forward(c) })
		return
	}
	phases, dilated := v.axes[0].stride*v.axes[1].stride*v.axes[2].stride, slices.ContainsFunc(v.axes[:], func(a axis) bool { return a.dilation > 1 })
	switch {
	case v.taps() == 1 || v.depthwise() || c.loadsTaps(v.weight, v.groups):
	case c.GPU():
		v.weight = c.packed(v.weight)
	case phases > 1:
		v.weight = byTaps(v.weight, c.packed) // once for all phases
	}
	const mostPhases = 64
	if phases > 1 && v.slidesAtOnce(c) {
		v.phases = phases
		v.slide(c)
		return
	}
	if channels := v.weight.dim(4); c.GPU() && phases > 1 && phases <= mostPhases && !dilated && channels > 0 && channels%32 == 0 {
		v.phases = phases // each alone might not fill the device
		v.multiply(c)
		return
	}
	allPhases := func(y array) {
		v.y = y
		v.eachPhase(0, func(phase convolution) { phase.forward(c) })
	}
	if c.GPU() || phases == 1 {
		allPhases(v.y)
		return
	}
	v.x = c.vectors(v.x, v.groups) // once for all phases
	c.byChannels(v.y, allPhases)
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
			taps, part.products = []int{0}, array{}
		}
		step := 1
		if len(taps) > 1 {
			step = taps[0] - taps[1]
		}
		part.weight = part.weight.slice(1+i, taps[0], len(taps), -step)
		if part.products.present() {
			part.products = part.products.slice(1+i, taps[0], len(taps), -step)
		}
		part.axes[i] = axis{size: len(taps), stride: 1, dilation: max(step*a.dilation/a.stride, 1), before: (taps[0]*a.dilation - phase - a.before) / a.stride}
		part.eachPhase(i+1, visit)
	}
}

func (v convolution) weightGradient(c *call) {
	if v.weight.len() == 0 {
		return
	}
	if v.y.len() == 0 { // a sum of nothing, whatever x holds
		v.x, v.y = v.x.slice(0, 0, 0, 1), v.y.slice(0, 0, 0, 1)
	}
	if p, ok := v.asPlanar(c, false); ok {
		p.weightGradient(c)
		return
	}
	if v.depthwise() {
		if !c.GPU() {
			v.x, v.y = c.vectors(v.x, 1), c.vectors(v.y, 1)
		}
		v.slideGradient(c)
		return
	}
	v = v.withoutIdleStrides()
	if _, _, plain := v.pixels(); !plain && v.takesSlabs(c) {
		v.x = v.slabImages(c, 1)
		if v.slabGradient(c) {
			return
		}
	}
	if together := v.together(c); together > 1 {
		v.blockGradient(c, together)
		return
	}
	const lanes = 8 // of a CPU's vectors, which run along the channels here
	if x, y, ok := v.pixels(); ok && c.suitsPlanarGradient(x, y) {
		v.planarGradient(c, x, y)
		return
	}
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
	taps := 1
	switch {
	case boxed:
		taps = problem.N / channels
		problem.Batches, problem.N = v.groups*taps, channels
	case !c.GPU() && channels%lanes == 0:
		problem.BNDivides = channels
	}
	plan := c.Product(problem)
	var box [4]int
	if boxed {
		box, _ = tiling.Box(plan.BK, [4]int(v.y.shape))
	}
	args := []any{tidy(weight.split(0, v.groups).split(2, taps).move(2, 1)), v.y, x, v.fast, channels, box[0], box[1], box[2], box[3]}
	c.launchProduct("ConvWeightGradient", plan, sums(x, x), append(args, v.arguments()...)...)
	if boxed && v.y.dim(1)%box[1]+v.y.dim(2)%box[2]+v.y.dim(3)%box[3] > 0 {
		const side = 64
		args = []any{tidy(weight.split(0, v.groups)), v.y, v.x, number(sums(x, x), 0), v.fast, channels, side}
		c.launch("MendGradient", tiling.Plan{Programs: v.groups * cdiv(problem.M, side) * cdiv(weight.dim(1), side)}, append(args, v.arguments()...)...)
	}
	if !direct {
		c.copy(v.weight, unflatten(weight, shape).slice(3, 0, v.weight.dim(3), 1).slice(4, 0, v.weight.dim(4), 1))
	}
}

func (c *call) suitsPlanarGradient(x, y array) bool {
	least := c.choose(32, 192) // pixels that an image needs for steps within it to waste little
	return (c.Producer || !c.GPU()) && c.streams(x, 1) && c.streams(y, 1) && x.dim(1) >= least
}

// planarGradient is for a window of one tap, and images [images, pixels, channels] that run along their pixels. TMA or
// a CPU loads those where they lie.
func (v convolution) planarGradient(c *call, x, y array) {
	problem := v.problem()
	problem.M, problem.N, problem.BK, problem.PowersOfTwo = y.dim(2), x.dim(2), 128/x.bytes(), true
	problem.K = x.dim(0) * roundUp(x.dim(1), problem.BK)
	boxes := 1
	if !c.GPU() {
		const deepest = 256
		boxes, problem.PowersOfTwo = 0, false
		problem.K, problem.BK = x.dim(0)*x.dim(1), cdiv(x.dim(1), cdiv(x.dim(1), deepest))
	}
	weight, images := v.weight.at(1, 0).at(1, 0).at(1, 0).padded(4), func(a array) array { return tidy(a.insert(1).insert(1)) }
	args := []any{tidy(weight), images(y), images(x), v.fast, problem.N, boxes, 1, 1, problem.BK}
	c.launchProduct("ConvWeightGradient", c.Product(problem), sums(x, x), append(args, v.arguments()...)...)
}

// slideGradient is for a depthwise convolution. Programs sum over parts of the images, and a reduction adds those up.
func (v convolution) slideGradient(c *call) {
	v = v.upright()
	rows, cols := v.axes[1].size, v.axes[2].size
	plan := c.SlideGradient([3]int(v.y.shape[2:]), v.y.dim(0)*v.y.dim(1), v.x.strides[4] == 1, [3]int{v.axes[0].size, rows, cols})
	partials := c.temporary(widened(v.x.elem), plan.Parts, v.taps(), v.groups)
	ragged := v.y.dim(2)%plan.Ways != 0 || v.y.dim(3)%plan.BN != 0
	args := []any{partials, v.y, v.x, !c.GPU(), v.isLarge(c), ragged, plan.Rows, plan.Cols, plan.Ways, plan.BM, plan.BN, plan.BK}
	c.launch("SlideGradient", plan.Plan, append(args, v.arguments()...)...)
	v.sumParts(c, partials)
}

// sumParts sets depthwise weights to the sum of partials, [parts, taps, channels].
func (v convolution) sumParts(c *call, partials array) {
	weight := v.weight.at(4, 0).move(0, 3)
	sums, direct := weight.flatten(0, 3)
	if !direct {
		sums = c.temporary(weight.elem, v.taps(), v.groups)
	}
	c.reduce(sums, partials.move(0, 2).insert(2), Sum, 1)
	if !direct {
		c.copy(weight, sums.split(0, weight.dim(0)).split(1, v.axes[1].size))
	}
}

// together returns how many groups it takes to fill a dot.
func (v convolution) together(c *call) int {
	n := min(v.groups, c.choose(16, 64)/max(v.weight.dim(4), v.weight.dim(0)/v.groups))
	for n > 1 && v.groups%n != 0 {
		n--
	}
	return n
}

// blockGradient treats so many small groups as one, and keeps the blocks on the diagonal of its gradient.
func (v convolution) blockGradient(c *call, together int) {
	whole, inputs := v, v.weight.dim(4)
	whole.groups = v.groups / together
	shape := append(slices.Clone(v.weight.shape[:4]), together*inputs)
	whole.weight = unflatten(c.temporary(v.x.elem, shape[0], product(shape[1:])), shape)
	whole.weightGradient(c)

	blocks := func(a array) array { return a.split(0, whole.groups).split(1, together) }
	diagonal := blocks(whole.weight.slice(4, 0, inputs, 1))
	diagonal.strides[1] += inputs
	c.copy(blocks(v.weight), diagonal)
}
