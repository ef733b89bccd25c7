package ops

import (
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// planar is a depthwise convolution on a CPU whose images run along their pixels, as library.SlidePlanar takes it.
type planar struct {
	convolution
	spread         [2]int // of the rows and columns of x
	flipped        bool
	planeY, planeX array // [images, channels, pixels]
}

// asPlanar reports whether v is such a convolution. With transposed its x and y change places.
func (v convolution) asPlanar(c *call, transposed bool) (p planar, ok bool) {
	const widest, mostSpread, mostReach = 512, 4, 32
	p = planar{convolution: v, spread: [2]int{1, 1}, flipped: transposed}
	if transposed {
		p.x, p.y = v.y, v.x
		for i, a := range v.axes[1:] {
			p.spread[i], p.axes[1+i].stride, p.axes[1+i].before = a.stride, 1, (a.size-1)*a.dilation-a.before
		}
	}
	ok = !c.GPU() && v.depthwise() && v.rank == 2 && v.x.elem != f64 && p.spread[0]*p.spread[1] <= mostSpread
	for _, a := range v.axes[1:] {
		ok = ok && a.size <= library.MostPlanarWindow && a.stride+(a.size-1)*a.dilation <= mostReach
	}
	planes := func(a array) array {
		flat, merges := a.move(4, 1).flatten(2, 5)
		ok = ok && merges && a.len() > 0 && flat.strides[2] == 1 && a.strides[4] != 1 && a.dim(3) <= widest
		return flat
	}
	p.planeX, p.planeY = planes(p.x), planes(p.y)
	return p, ok
}

// bands returns the launch's plan, the bands of an image, and the kernels' last arguments.
func (p planar) bands(c *call) (plan tiling.Plan, bands int, args []any) {
	down, across, blocks := p.axes[1], p.axes[2], p.y.dim(0)*cdiv(p.groups, library.PlanarChannels)
	rows := c.Band(p.y.dim(2), p.x.dim(3)*down.stride*p.spread[1], blocks)
	held := min(cdiv((rows-1)*down.stride+(down.size-1)*down.dilation+1, p.spread[0]), p.x.dim(2))
	bands = cdiv(p.y.dim(2), rows)
	return tiling.Plan{Programs: blocks * bands}, bands, []any{
		rows, p.y.dim(3), p.x.dim(3), held, down.size, down.stride, down.dilation, across.size, across.stride, across.dilation, down.before, across.before,
	}
}

func (p planar) slide(c *call) {
	weight, ok := p.weight.flatten(1, 5)
	if !ok {
		weight, _ = c.packed(p.weight.at(4, 0)).flatten(1, 4)
	}
	plan, _, geometry := p.bands(c)
	args := []any{p.planeY, p.planeX, weight, p.bias.or(p.y, f32, 1), p.bias.present(), p.flipped, int(p.activation), p.spread[0], p.spread[1]}
	c.launch("SlidePlanar", plan, append(args, geometry...)...)
}

func (p planar) weightGradient(c *call) {
	plan, bands, geometry := p.bands(c)
	partials := c.temporary(f32, p.y.dim(0), bands, p.taps(), p.groups)
	c.launch("SlideGradientPlanar", plan, append([]any{partials, p.planeY, p.planeX}, geometry...)...)
	p.sumParts(c, partials.merge(0))
}

// slidesAlongSignals reports whether v is a depthwise convolution of one axis, along which a CPU finds long runs of memory.
func (v convolution) slidesAlongSignals(c *call) bool {
	const shortest, mostTaps, mostReach = 64, 64, 1024
	a := v.axes[2]
	return !c.GPU() && v.depthwise() && v.rank == 1 && v.x.elem != f64 && v.x.strides[3] == 1 && v.y.strides[3] == 1 &&
		a.stride == 1 && v.y.dim(3) >= shortest && a.size <= mostTaps && a.size*a.dilation <= mostReach
}

func (v convolution) slideSignals(c *call) {
	const longest = 2048
	signals := func(a array) array { return a.at(1, 0).at(1, 0).transposed() }
	a, samples := v.axes[2], c.rowWidth(cdiv(v.y.dim(3), cdiv(v.y.dim(3), longest)))
	c.launch("SlideSignals", tiling.Plan{Programs: v.y.dim(0) * v.groups * cdiv(v.y.dim(3), samples)}, signals(v.y), signals(v.x), signals(v.weight).at(1, 0),
		v.bias.or(v.y, f32, 1), v.bias.present(), int(v.activation), samples, a.size, a.dilation, a.before)
}
