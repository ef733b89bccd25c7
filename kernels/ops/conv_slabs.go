package ops

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// takesSlabs reports whether the kernels that work on slabs suit v. They multiply in float32 or float64.
func (v convolution) takesSlabs(c *call) bool {
	halves := v.x.elem.Kind == ir.BF16 && v.x.dim(4)/v.groups >= fewChannels && c.MultipliesHalves()
	return !c.GPU() && v.x.len() > 0 && v.y.len() > 0 && !halves
}

// slabImages returns x, or a copy with the channels last unless slabs are as fast with its rows. A row must repay its
// masks, and each of its cache lines must serve so many taps.
func (v convolution) slabImages(c *call, leastTaps int) array {
	const leastWidth, few = 7, 8
	if v.x.strides[3] == 1 && (v.x.dim(3) >= leastWidth && v.taps() >= leastTaps || v.x.dim(4)/v.groups < few) {
		return v.x
	}
	return c.vectors(v.x, v.groups)
}

// slabs describes v, whose images are from [convolution.slabImages], to the cost model.
func (v convolution) slabs() tiling.Slabs {
	const longest = 1 << 24 // row whose elements an int32 can count
	p := tiling.Slabs{
		Extent: [4]int(v.y.shape), Groups: v.groups, Inputs: v.x.dim(4) / v.groups, Outputs: v.y.dim(4) / v.groups, Bytes: widened(v.x.elem).Kind.Bytes(),
		Planar: v.x.strides[3] == 1 && (v.x.strides[4] != 1 || v.x.dim(4) == 1), PlanarOutputs: v.y.strides[3] == 1 && v.y.strides[4] != 1,
	}
	for i, a := range v.axes {
		p.Window[i], p.Stride[i], p.Reach[i] = a.size, a.stride, (a.size-1)*a.dilation+1
	}
	p.Joined = !p.Planar && v.groups == 1 && p.Inputs < 2*fewChannels && v.x.merges(3) && v.x.dim(3) < longest
	return p
}

// slabArguments returns the images and the last arguments of a kernel that works on slabs.
func (v convolution) slabArguments(p tiling.Slabs, plan tiling.SlabPlan) (x array, args []any) {
	x, layout, box := v.x, library.ByPixels, plan.Box
	switch {
	case p.Planar:
		layout = library.ByPlanes
	case p.Joined && plan.Pitch == p.Inputs:
		x, layout = x.merge(3).insert(3), library.ByRows
	}
	return x, append([]any{p.Extent[1], p.Extent[2], p.Extent[3], layout, plan.Channels, plan.Pitch, box[0], box[1], box[2], box[3]}, v.arguments()...)
}

// terms returns weights, [outputs, window…, channels], as library.ConvSlabs reads them where they lie, if it can. It adds to p how that is.
func (c *call) terms(weight array, p *tiling.Slabs) (_ array, ok bool) {
	const leastRun, mostTaps = 32, 32
	matrices, taps := weight.move(0, 4), product(weight.shape[1:4])
	first, firstFlat := matrices.move(3, 0).flatten(0, 4)
	last, lastFlat := matrices.flatten(0, 4)
	interleaved, interleaves := weight.move(4, 0).flatten(1, 5)
	streams := func(a array) bool { return c.streams(a, a.rank()-2) || c.streams(a, a.rank()-1) }
	p.ChannelsFirst, p.Interleaved, p.Run = false, false, taps*p.Inputs
	switch {
	case lastFlat && streams(last):
		weight = last
	case firstFlat && streams(first):
		weight, p.ChannelsFirst = first, true
	case interleaves && c.streams(interleaved, 1) && taps <= mostTaps:
		weight, p.ChannelsFirst, p.Interleaved = interleaved, true, true
	case p.Inputs >= leastRun && streams(matrices):
		weight, p.Run = matrices, p.Inputs
	default:
		return weight, false
	}
	p.RightByRows = !c.streams(weight, weight.rank()-2)
	return weight.padded(5), true
}

// byTaps has pack make weights whose taps are matrices, with the outputs or the channels last, whichever lie closer together now.
func byTaps(weight array, pack func(array) array) array {
	weight, flips := weight.forwards()
	if order := axesByStride(weight); slices.Index(order, 0) > slices.Index(order, 4) {
		return pack(weight.permute(4, 1, 2, 3, 0)).permute(4, 1, 2, 3, 0).flipped(flips)
	}
	return pack(weight).flipped(flips)
}

// asPacked returns an array with the strides that a copy of a would have, to plan with.
func asPacked(a array) array {
	a = a.clone()
	for axis := range a.strides {
		a.strides[axis] = product(a.shape[axis+1:])
	}
	return a
}

// slabProduct is a convolution with its plan.
type slabProduct struct {
	convolution
	problem tiling.Slabs
	plan    tiling.SlabPlan
	copies  bool // the weights
}

// slabProduct plans v with its weights where they lie, or with a copy that allows longer steps.
func (v convolution) slabProduct(c *call) (best slabProduct, ok bool) {
	p := v.slabs()
	forwards, _ := v.weight.forwards()
	for i, weight := range []array{forwards, byTaps(forwards, asPacked)} {
		if _, inPlace := c.terms(weight, &p); !inPlace {
			continue
		}
		plan, planned := c.Slabs(p)
		plan.Cycles += float64(i) * c.CopyCycles(weight.len()*weight.bytes())
		if planned && (!ok || plan.Cycles < best.plan.Cycles) {
			best, ok = slabProduct{v, p, plan, i > 0}, true
		}
	}
	return best, ok
}

// multiplySlabs is [convolution.multiply] as a CPU does it fastest, and reports whether it could. Where many taps lie in the padding,
// it makes the edges of the images apart, with only the other taps.
func (v convolution) multiplySlabs(c *call) bool {
	whole, ok := v.slabProduct(c)
	if !ok {
		return false
	}
	sliced, copying := v, 0.0
	if !c.streams(v.weight, 0) && !c.streams(v.weight, 4) { // one copy serves all parts; it transposes, which takes twice as long
		sliced.weight, copying = byTaps(v.weight, asPacked), 2*c.CopyCycles(v.weight.len()*v.weight.bytes())
	}
	const worthwhile = 0.97
	best, least := 0, whole.plan.Cycles*worthwhile
	for axes := 1; axes <= len(v.axes); axes++ {
		parts, cycles := sliced.slabProducts(c, axes), copying
		for _, part := range parts {
			cycles += part.plan.Cycles
		}
		if len(parts) > 1 && cycles < least {
			best, least = axes, cycles
		}
	}
	if best > 0 && copying > 0 {
		v.weight = byTaps(v.weight, c.packed)
	}
	for _, part := range v.slabProducts(c, best) {
		part.launch(c)
	}
	return true
}

// slabProducts plans the parts of v, when its first so many axes are cut at their edges. It returns none if they are many, or one has no plan.
func (v convolution) slabProducts(c *call, axes int) (products []slabProduct) {
	const mostParts = 9
	parts := []convolution{v}
	for i := range axes {
		var finer []convolution
		for _, part := range parts {
			finer = append(finer, part.edges(i)...)
		}
		parts = finer
	}
	if len(parts) > mostParts {
		return nil
	}
	for _, part := range parts {
		s, ok := part.slabProduct(c)
		if !ok {
			return nil
		}
		products = append(products, s)
	}
	return products
}

// edges cuts the outputs along an axis wherever a tap enters or leaves the image, unless that makes many parts or saves little.
func (v convolution) edges(i int) (parts []convolution) {
	const mostTaps, leastSaved = 5, 0.02
	a, outputs := v.axes[i], v.y.dim(1+i)
	if a.size > mostTaps {
		return []convolution{v}
	}
	reaching := func(place, tap int) int { return min(cdiv(max(place+a.before-tap*a.dilation, 0), a.stride), outputs) } // the first output to read there
	cuts := []int{0, outputs}
	for tap := range a.size {
		cuts = append(cuts, reaching(0, tap), reaching(v.x.dim(1+i), tap))
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	terms := 0
	for j, first := range cuts[:len(cuts)-1] {
		var taps []int
		for tap := range a.size {
			if reaching(0, tap) <= first && first < reaching(v.x.dim(1+i), tap) {
				taps = append(taps, tap)
			}
		}
		if len(taps) == 0 {
			return []convolution{v}
		}
		part := v
		part.y, part.weight = v.y.slice(1+i, first, cuts[j+1]-first, 1), v.weight.slice(1+i, taps[0], len(taps), 1)
		part.axes[i].size, part.axes[i].before = len(taps), a.before-first*a.stride-taps[0]*a.dilation
		parts, terms = append(parts, part), terms+len(taps)*part.y.dim(1+i)
	}
	if float64(terms) > (1-leastSaved)*float64(a.size*outputs) {
		return []convolution{v}
	}
	return parts
}

func (s slabProduct) launch(c *call) {
	v, p, plan := s.convolution, s.problem, s.plan
	weight, flips := v.weight.forwards()
	if s.copies {
		weight = byTaps(weight, c.packed)
	}
	weight, _ = c.terms(weight, &p)
	x, last := v.slabArguments(p, plan)
	bias := absent(v.y, f32, 2)
	if v.bias.present() {
		bias = v.bias.split(0, v.groups)
	}
	multiply := func(y array) {
		joined := plan.Box[3] == y.dim(3) && y.merges(2)
		if joined {
			y = y.merge(2).insert(2)
		}
		c.launch("ConvSlabs", plan.Plan, append([]any{
			y, x, weight, bias, number(widened(x.elem), 0), v.bias.present(), joined, p.ChannelsFirst, p.Interleaved,
			flips, int(v.activation), p.Run, plan.Together, plan.Band, plan.BN, plan.BK, v.groups, p.Outputs,
		}, last...)...)
	}
	if p.PlanarOutputs {
		multiply(v.y)
	} else {
		c.byChannels(v.y, multiply)
	}
}

// slabGradient is [convolution.weightGradient] as a CPU does it fastest, and reports whether it could.
func (v convolution) slabGradient(c *call) bool {
	const manyPixels = 128 // of an image, for a step to stay within one
	const fewPixels, wide = 256, 64
	p := v.slabs()
	if product(p.Extent[:]) <= fewPixels && c.streams(v.weight, 4) && p.Inputs%wide == 0 { // to transpose the result would cost more than slabs save
		return false
	}
	planes, flat := v.y.flatten(1, 4)
	p.PlanarOutputs = flat && planes.strides[1] == 1 && planes.strides[2] != 1 && planes.dim(1) >= manyPixels
	p.RightByRows = !p.PlanarOutputs
	first, firstFlat := v.weight.move(4, 1).flatten(1, 5)
	p.ChannelsFirst = firstFlat && c.streams(first, 1)
	plan, ok := c.SlabGradient(p)
	if !ok {
		return false
	}
	if !p.PlanarOutputs {
		if !flat || !planes.merges(0) || !c.streams(v.y, 4) {
			planes, _ = c.packed(v.y).flatten(1, 4)
		}
		planes = planes.merge(0).insert(0)
	}
	weight, direct := v.weight.flatten(1, 4)
	switch {
	case p.ChannelsFirst:
		weight, direct = first.insert(1), true
	case !direct:
		weight = c.temporary(v.x.elem, v.weight.dim(0), v.taps(), p.Inputs)
	}
	runs := weight
	if plan.Channels == p.Inputs && runs.merges(1) {
		runs = runs.merge(1).insert(1)
	}
	x, last := v.slabArguments(p, plan)
	args := []any{runs.split(0, v.groups), planes, x, p.ChannelsFirst, runs.dim(1), p.Inputs}
	c.launchProduct("SlabGradient", plan.Plan, widened(x.elem), append(args, last...)...)
	if !direct {
		c.copy(v.weight, unflatten(weight.merge(1), v.weight.shape))
	}
	return true
}
