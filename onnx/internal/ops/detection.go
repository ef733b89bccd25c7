package ops

import "github.com/tilego/tilego/graph"

var detectionOps = table{
	"RoiAlign":          op(3, 3, "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale", roiAlign),
	"NonMaxSuppression": op(2, 5, "center_point_box", nonMaxSuppression),
}

// roiAlign takes samples of shape [region, channel, row, column, row within that, column within that].
func roiAlign(c *Call) value {
	const rank = 6
	x, regions, shift := widened(c.in(0)), widened(c.in(1)).Mul(c.float("spatial_scale", 1)), 0.0
	shape, used, total := c.shape(x, 4), c.Graph.Scalar(graph.Bool, true), like(x, 1)
	if c.Opset >= 16 && c.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel" {
		shift = 0.5
	}
	var axes [][]tap
	for i, bins := range []int{c.size("output_height", 1), c.size("output_width", 1)} {
		corner := func(k int) value { return along(regions.Strided(1, k, 1, 1), 0, rank).Sub(shift) }
		start, length := corner(1-i), corner(3-i).Sub(corner(1-i))
		if shift == 0 {
			length = length.Max(1)
		}
		bin, most := length.Div(bins), c.int("sampling_ratio", 0)
		count := like(x, most)
		if most <= 0 { // each region has as many as it needs
			count = bin.Ceil()
			most = c.knownInt(count.Reduce(graph.Maximum).Max(1).Convert(graph.Int64))
		}
		within, last := along(c.Graph.Iota(x.Elem(), 0, most), 4+i, rank), shape[2+i]-1
		at := start.Add(along(c.Graph.Iota(x.Elem(), 0, bins), 2+i, rank).Mul(bin)).Add(within.Add(0.5).Mul(bin).Div(count))
		outside := at.Less(-1).Or(at.Greater(last + 1))
		axes = append(axes, linearTaps(outside.Where(-2, at.Max(0).Min(last))))
		used, total = used.And(within.Less(count)), total.Mul(count)
	}
	terms := sample(x, []value{along(c.checked(c.in(2), x, 0), 0, rank), along(c.count(shape[1]), 1, rank)}, axes)
	y := used.Where(fold(terms, value.Add), 0).Sum(4, 5).Div(total.Max(1))
	if c.choice("mode", "avg", "max") == "max" {
		y = total.Greater(0).Where(used.Where(fold(terms, value.Max), never).Reduce(graph.Maximum, 4, 5), 0)
	}
	return y.Squeeze(4, 5).Convert(c.in(0).Elem())
}

// nonMaxSuppression takes the best box that is left, of all images and classes at once, until none is.
func nonMaxSuppression(c *Call) value {
	scores, most, overlap := c.in(1), 0, like(c.in(1), 0)
	shape := c.shape(scores, 3)
	if c.has(2) {
		most = min(c.knownInt(c.in(2)), shape[2])
	}
	if most <= 0 || product(shape) == 0 {
		return c.Graph.Scalar(graph.Int64, 0).Broadcast(0, 3)
	}
	if c.has(3) {
		overlap = c.in(3).Reshape()
	}
	if c.has(4) {
		scores = scores.Greater(c.in(4).Reshape()).Where(scores, never)
	}
	halves := c.cut(c.in(0).Reshape(shape[0], 1, shape[2], 4), 3, 2, 2)
	low, high := halves[0].Min(halves[1]), halves[0].Max(halves[1])
	if c.flag("center_point_box") {
		low, high = halves[0].Sub(halves[1].Div(2)), halves[0].Add(halves[1].Div(2))
	}
	area := func(low, high value) value { return high.Sub(low).Max(0).Reduce(graph.Product, 3).Squeeze(3) }
	_, stacks := c.iterate(most, true, []value{c.Graph.Scalar(graph.Bool, true), scores}, func(_ value, state []value) (next, rows []value) {
		left := state[1].As(scores.Elem(), shape...)
		best, isThere := left.ArgMax(2), left.Reduce(graph.Maximum, 2).Greater(never)
		ofBest := func(x value) value { return x.Gather(x.Indices(0), x.Indices(1), best.ExpandDims(3), x.Indices(3)) }
		common := area(low.Max(ofBest(low)), high.Min(ofBest(high)))
		union := area(low, high).Add(area(ofBest(low), ofBest(high))).Sub(common)
		left = common.Div(union).Greater(overlap).Or(left.Indices(2).Equal(best)).Where(never, left)
		return []value{left.Reduce(graph.Maximum).Greater(never).Reshape(), left}, []value{isThere.Where(best, -1)}
	})
	return c.later(func(c *Call) value {
		boxes := c.in(0).Transpose(1, 2, 0, 3)
		at, steps := c.found(boxes.GreaterEqual(0)).ExpandDims(1), c.dim(boxes, 2)
		return at.Div(steps*shape[1]).Concat(1, at.Div(steps).Rem(shape[1]), boxes.Reshape(-1).Gather(at))
	}, stacks[0])
}
