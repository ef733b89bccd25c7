package ops

import (
	"math"
	"slices"

	"github.com/tilego/tilego/graph"
)

var resampleOps = table{
	"Resize": op(1, 4, "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "+
		"keep_aspect_ratio_policy mode nearest_mode", resize),
	"Upsample":   op(1, 2, "mode scales", resize),
	"GridSample": op(2, 2, "align_corners mode padding_mode", gridSample),
	"AffineGrid": op(2, 2, "align_corners", affineGrid),
	"DeformConv": op(3, 5, "dilations group kernel_shape offset_group pads strides", deformConv),
}

// maxTaps bounds the table of one axis of a Resize.
const maxTaps = 1 << 24

// stretch says how one axis is resized.
type stretch struct {
	from, to   int
	scale      float64
	start, end float64 // of the region, as fractions of the axis
}

func resize(c *Call) value {
	x, axes := c.in(0), c.ints("axes")
	if axes == nil {
		axes = span(0, x.Rank())
	}
	axes = c.axes(axes, x.Rank())
	if !x.Elem().IsFloat() && c.resizeMode() != "nearest" {
		x = x.Convert(graph.Float32)
	}
	x = widened(x)
	for i, s := range c.stretches(x, axes) {
		if s.to != s.from || s.scale != 1 || s.start != 0 || s.end != 1 {
			x = c.resizeAxis(x, axes[i], s)
		}
	}
	if x.Elem().IsFloat() && c.in(0).Elem().IsInt() {
		x = x.RoundToEven()
	}
	return x.Convert(c.in(0).Elem())
}

func (c *Call) resizeMode() string { return c.choice("mode", "nearest", "linear", "cubic") }

func (c *Call) transformation() string {
	if c.Opset < 11 {
		return "asymmetric"
	}
	return c.choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
		"tf_half_pixel_for_nn", "tf_crop_and_resize")
}

func (c *Call) stretches(x value, axes []int) []stretch {
	scales, sizes, region := c.attribute("scales").Floats, c.list(3, ""), []float64(nil)
	switch {
	case c.Opset < 11 && c.has(1):
		scales = c.knownFloats(c.in(1))
	case c.has(2):
		scales = c.knownFloats(c.in(2))
	}
	c.require(len(sizes) == len(axes) || len(sizes) == 0 && len(scales) == len(axes), "want a scale or a size for each of %d axes", len(axes))
	if c.transformation() == "tf_crop_and_resize" {
		region = c.knownFloats(c.in(1).Reshape(2 * len(axes)))
	}
	list, ratios := make([]stretch, len(axes)), make([]float64, len(sizes))
	for i, size := range sizes {
		ratios[i] = float64(size) / float64(c.dim(x, axes[i]))
	}
	policy := c.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	for i, axis := range axes {
		s := stretch{from: c.dim(x, axis), end: 1}
		switch {
		case len(sizes) == 0:
			s.scale = scales[i]
			s.to = int(min(float32(s.scale)*float32(s.from), maxSize)) // in float32, as exporters count on
		case sizes[i] == s.from && policy == "stretch":
			s.scale, s.to = 1, s.from
		case policy == "stretch":
			s.scale, s.to = ratios[i], sizes[i]
		default:
			s.scale = map[string]float64{"not_larger": slices.Min(ratios), "not_smaller": slices.Max(ratios)}[policy]
			s.to = int(min(s.scale*float64(s.from)+0.5, maxSize))
		}
		if region != nil {
			s.start, s.end = region[i], region[len(axes)+i]
		}
		c.require(s.to == 0 && s.scale >= 0 || s.to > 0 && s.scale > 0 && s.from > 0, "cannot resize axis %d of %v by %v", axis, x, s.scale)
		list[i] = s
	}
	return list
}

// source returns where in the input an element of the output lies.
func (s stretch) source(transformation string, i float64) float64 {
	last := float64(s.from - 1)
	switch {
	case s.to == 1 && transformation == "tf_crop_and_resize":
		return (s.start + s.end) / 2 * last
	case s.to == 1 && (transformation == "align_corners" || transformation == "pytorch_half_pixel"):
		return 0
	case transformation == "align_corners", transformation == "tf_crop_and_resize":
		return s.start*last + i*(s.end-s.start)*last/float64(s.to-1)
	case transformation == "asymmetric":
		return i / s.scale
	case transformation == "tf_half_pixel_for_nn":
		return (i + 0.5) / s.scale
	case transformation == "half_pixel_symmetric":
		return (float64(s.from)-float64(s.to)/s.scale)/2 + (i+0.5)/s.scale - 0.5
	}
	return (i+0.5)/s.scale - 0.5
}

var roundings = map[string]func(float64) float64{
	"round_prefer_floor": func(x float64) float64 { return math.Ceil(x - 0.5) },
	"round_prefer_ceil":  func(x float64) float64 { return math.Floor(x + 0.5) },
	"floor":              math.Floor,
	"ceil":               math.Ceil,
}

// filter returns the weight of an element at some distance, and the distance from which that is zero.
func (c *Call) filter() (weight func(distance float64) float64, radius float64) {
	if c.resizeMode() == "linear" {
		return func(d float64) float64 { return max(1-d, 0) }, 1
	}
	a := c.float("cubic_coeff_a", -0.75)
	return func(d float64) float64 {
		if d <= 1 {
			return ((a+2)*d-(a+3))*d*d + 1
		}
		d = min(d, 2)
		return a * (((d-5)*d+8)*d - 4)
	}, 2
}

// resizeAxis works out on the host which elements make each new one, and with what weights.
func (c *Call) resizeAxis(x value, axis int, s stretch) value {
	c.require(s.to <= maxTaps, "axis %d is too long to resize", axis)
	transformation, sources, inside := c.transformation(), make([]float64, s.to), make([]bool, s.to)
	for i := range sources {
		sources[i] = s.source(transformation, float64(i))
		inside[i] = 0 <= sources[i] && sources[i] <= float64(s.from-1)
	}
	switch {
	case s.to == 0:
		return x.Slice(axis, 0, 0)
	case c.resizeMode() == "nearest":
		x = c.nearest(x, axis, s, sources)
	default:
		x = c.interpolate(x, axis, s, sources)
	}
	if transformation == "tf_crop_and_resize" {
		return along(c.Graph.Constant(graph.FromSlice(inside)), axis, x.Rank()).Where(x, c.float("extrapolation_value", 0))
	}
	return x
}

func (c *Call) nearest(x value, axis int, s stretch, sources []float64) value {
	round := roundings[c.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")]
	switch {
	case c.Opset < 11 && s.scale < 1:
		round = math.Ceil
	case c.Opset < 11:
		round = math.Floor
	}
	indices, repeats := make([]int, s.to), s.to%s.from == 0
	for i, source := range sources {
		indices[i] = max(min(int(round(float64(float32(source)))), s.from-1), 0)
		repeats = repeats && indices[i] == i/(s.to/s.from)
	}
	if repeats {
		return c.repeat(x, axis, s.to/s.from, true)
	}
	return c.pick(x, axis, c.constantInts(indices))
}

func (c *Call) interpolate(x value, axis int, s stretch, sources []float64) value {
	weight, radius := c.filter()
	squeeze, excludes := 1.0, c.flag("exclude_outside")
	if c.flag("antialias") {
		squeeze = min(s.scale, 1)
	}
	c.require(2*radius/squeeze*float64(s.to) <= maxTaps, "axis %d is too long to resize", axis)
	taps := 2 * int(math.Ceil(radius/squeeze))
	indices, weights := make([]int, taps*s.to), make([]float64, taps*s.to)
	for i, source := range sources {
		total := 0.0
		for tap := range taps {
			at, k := int(math.Floor(source))-taps/2+1+tap, tap*s.to+i
			indices[k] = max(min(at, s.from-1), 0)
			if !excludes || at == indices[k] {
				weights[k] = weight(math.Abs(float64(at)-source) * squeeze)
			}
			total += weights[k]
		}
		for tap := range taps {
			weights[tap*s.to+i] /= total
		}
	}
	picked := c.pick(x, axis, c.constantInts(indices).Reshape(taps, s.to))
	factors := c.Graph.Constant(graph.FromSlice(weights)).Convert(x.Elem()).Reshape(append([]int{taps, s.to}, ones(x.Rank()-1-axis)...)...)
	return picked.Mul(factors).Sum(axis).Squeeze(axis)
}

// tap is an element along one axis, and its weight.
type tap struct{ at, weight value }

func linearTaps(at value) []tap {
	low := at.Floor()
	return []tap{{low, low.Add(1).Sub(at)}, {low.Add(1), at.Sub(low)}}
}

func cubicTaps(at value) []tap {
	const a = -0.75
	near := func(d value) value { return d.Mul(a + 2).Sub(a + 3).Mul(d).Mul(d).Add(1) }
	far := func(d value) value { return d.Sub(5).Mul(d).Add(8).Mul(d).Sub(4).Mul(a) }
	low := at.Floor()
	past, short := at.Sub(low), low.Add(1).Sub(at)
	return []tap{{low.Sub(1), far(past.Add(1))}, {low, near(past)}, {low.Add(1), near(short)}, {low.Add(2), far(short.Add(1))}}
}

// sample returns x's elements, weighted, for each choice of one tap along each axis that has no index yet. Outside x are zeros.
func sample(x value, indices []value, axes [][]tap) (terms []value) {
	if len(axes) == 0 {
		return []value{x.Gather(indices...)}
	}
	for _, t := range axes[0] {
		for _, term := range sample(x, append(slices.Clone(indices), t.at.Convert(graph.Int64)), axes[1:]) {
			terms = append(terms, term.Mul(t.weight))
		}
	}
	return terms
}

func gridSample(c *Call) value {
	x, aligned := asFloat(c.in(0)), c.flag("align_corners")
	grid, rank := c.in(1).Convert(x.Elem()), x.Rank()
	c.require(rank > 2 && rank <= 6 && c.shape(grid, rank)[rank-1] == rank-2 && c.dim(grid, 0) == c.dim(x, 0), "%v is no grid for %v", grid, x)
	mode, padding := c.choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic"), c.choice("padding_mode", "zeros", "border", "reflection")
	var axes [][]tap
	for i, size := range x.Shape()[2:] {
		last, margin := float64(size-1), 0.5
		if aligned {
			margin = 0
		}
		bound := func(at value) value {
			if padding == "reflection" {
				at = reflect(at, -margin, last+margin)
			}
			if padding != "zeros" {
				at = at.Max(0).Min(last)
			}
			return at
		}
		at := grid.Strided(-1, rank-3-i, 1, 1).Squeeze(-1).ExpandDims(1).Add(1).Mul(last/2 + margin).Sub(margin)
		switch mode {
		case "nearest":
			axes = append(axes, []tap{{bound(at).RoundToEven(), like(x, 1)}})
		case "linear", "bilinear":
			axes = append(axes, linearTaps(bound(at)))
		default:
			taps := cubicTaps(at)
			for k := range taps {
				taps[k].at = bound(taps[k].at)
			}
			axes = append(axes, taps)
		}
	}
	return fold(sample(x, places(x)[:2], axes), value.Add).Convert(c.in(0).Elem())
}

func affineGrid(c *Call) value {
	theta, size := widened(c.in(0)), c.known(c.in(1))
	n := len(size) - 2
	c.require(n > 0 && slices.Equal(c.shape(theta, 3), []int{size[0], n, n + 1}), "%v does not map a grid of %v", theta, size)
	column := func(k int) value {
		return theta.Strided(2, k, 1, 1).Reshape(slices.Concat(size[:1], ones(n), []int{n})...)
	}
	grid := column(n)
	for i, length := range size[2:] {
		at := along(c.Graph.Iota(theta.Elem(), 0, length), 1+i, n+2).Mul(2)
		if c.flag("align_corners") {
			at = at.Div(max(length-1, 1))
		} else {
			at = at.Add(1).Div(length)
		}
		grid = grid.Add(at.Sub(1).Mul(column(n - 1 - i)))
	}
	return grid.Convert(c.in(0).Elem())
}

// deformConv samples each window, and then is a convolution with windows of one element.
func deformConv(c *Call) value {
	x, weights, groups := widened(c.in(0)), widened(c.in(1)), c.size("offset_group", 1)
	w, in := c.window(x, c.leading(weights, 3)[2:]), x.Shape()
	n, out := len(w.sizes), c.shape(c.in(2), x.Rank())[2:]
	c.require(n <= 3 && in[1]%groups == 0, "%v cannot have %d groups of offsets", x, groups)
	// The samples are [batch, group, channel of it, element of the window, output…].
	shape, rank := slices.Concat([]int{in[0], groups, 1, product(w.sizes)}, out), 4+n
	offsets := widened(c.in(2)).Reshape(slices.Insert(slices.Clone(shape), 4, n)...)
	var axes [][]tap
	for i := range n {
		within := along(c.count(product(w.sizes)), 3, rank).Div(product(w.sizes[i+1:])).Rem(w.sizes[i]).Mul(w.dilations[i])
		at := along(c.count(out[i]), 4+i, rank).Mul(w.strides[i]).Sub(w.before[i]).Add(within)
		axes = append(axes, linearTaps(at.Convert(x.Elem()).Add(offsets.Strided(4, i, 1, 1).Squeeze(4))))
	}
	indices := []value{along(c.count(in[0]), 0, rank), c.count(in[1]).Reshape(append([]int{groups, in[1] / groups}, ones(1+n)...)...)}
	samples := fold(sample(x, indices, axes), value.Add)
	if c.has(4) {
		samples = samples.Mul(widened(c.in(4)).Reshape(shape...))
	}
	weights = weights.Reshape(append([]int{c.dim(weights, 0), product(weights.Shape()[1:])}, ones(n)...)...)
	return c.biased(samples.MergeAxes(1, 3).Conv(weights, graph.ConvOptions{Groups: c.size("group", 1)}), 3).Convert(c.in(0).Elem())
}
