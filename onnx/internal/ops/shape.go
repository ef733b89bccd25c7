package ops

import (
	"math"
	"slices"

	"github.com/tilego/tilego/graph"
)

var shapeOps = table{
	"Shape":           op(1, 1, "start end", shapeOf),
	"Size":            op(1, 1, "", func(c *Call) value { return c.Graph.Scalar(graph.Int64, product(c.in(0).Shape())) }),
	"ConstantOfShape": op(1, 1, "value", constantOfShape),
	"Range":           op(3, 3, "stash_type", rangeOf),
	"EyeLike":         op(1, 1, "dtype k", eyeLike),
	"Trilu":           op(1, 2, "upper", trilu),
	"Reshape":         op(2, 2, "allowzero", reshape),
	"Flatten":         op(1, 1, "axis", func(c *Call) value { return c.flatten(c.in(0), c.int("axis", 1)) }),
	"Squeeze":         op(1, 2, "axes", squeeze),
	"Unsqueeze":       op(1, 2, "axes", unsqueeze),
	"Transpose":       op(1, 1, "perm", transpose),
	"Expand":          op(2, 2, "", func(c *Call) value { return c.expand(c.in(0), c.known(c.in(1))) }),
	"Tile":            op(2, 2, "", tile),
	"Concat":          op(1, many, "axis", func(c *Call) value { return concat(c.int("axis", 0), c.all()) }),
	"Split":           tuple(1, 2, many, "axis split num_outputs", split),
	"Slice":           op(1, 5, "starts ends axes", slice),
	"Pad":             op(1, 4, "mode pads value", pad),
	"CenterCropPad":   op(2, 2, "axes", centerCropPad),
	"DepthToSpace":    op(1, 1, "blocksize mode", depthToSpace),
	"SpaceToDepth":    op(1, 1, "blocksize mode", spaceToDepth),

	// An optional that is a tensor has an element, unless it is left out.
	"OptionalHasElement": op(0, 1, "", func(c *Call) value { return c.Graph.Scalar(graph.Bool, c.has(0)) }),
	"OptionalGetElement": op(1, 1, "", func(c *Call) value { return c.in(0) }),
}

// clamp counts a negative position from the end, and keeps it from low to high.
func clamp(at, size, low, high int) int {
	if at < 0 {
		at += size
	}
	return max(min(at, high), low)
}

func shapeOf(c *Call) value {
	rank := c.in(0).Rank()
	start := clamp(c.int("start", 0), rank, 0, rank)
	return c.constantInts(c.in(0).Shape()[start:clamp(c.int("end", rank), rank, start, rank)])
}

func constantOfShape(c *Call) value {
	fill := c.Graph.Scalar(graph.Float32, 0)
	if t := c.Tensors["value"]; t != nil {
		fill = c.Graph.Constant(t).Reshape()
	}
	return fill.Broadcast(c.known(c.in(0))...)
}

func rangeOf(c *Call) value {
	start, limit, delta := widened(c.in(0)).Reshape(), widened(c.in(1)).Reshape(), widened(c.in(2)).Reshape()
	if start.Elem().IsInt() {
		start, limit, delta = start.Convert(graph.Int64), limit.Convert(graph.Int64), delta.Convert(graph.Int64)
	}
	// Only the length is asked for, so that a start which moves needs no new plan.
	length := limit.Sub(start).Convert(graph.Float64).Div(delta.Convert(graph.Float64)).Ceil().Max(0)
	n := c.knownInt(delta.Equal(0).Where(-1, length.Convert(graph.Int64)))
	c.require(n >= 0, "the step is zero")
	return c.Graph.Iota(start.Elem(), 0, n).Mul(delta).Add(start).Convert(c.in(0).Elem())
}

// diagonals numbers the diagonals of matrices, with 0 for the main one.
func diagonals(x value) value { return x.Indices(-1).Sub(x.Indices(-2)) }

func eyeLike(c *Call) value {
	c.shape(c.in(0), 2)
	return diagonals(c.in(0)).Equal(c.int("k", 0)).Convert(c.elem("dtype", c.in(0).Elem()))
}

func trilu(c *Call) value {
	x, k := c.in(0), c.Graph.Scalar(graph.Int64, 0)
	if c.has(1) {
		k = c.in(1).Reshape()
	}
	if c.int("upper", 1) != 0 {
		return diagonals(x).GreaterEqual(k).Where(x, 0)
	}
	return diagonals(x).LessEqual(k).Where(x, 0)
}

func reshape(c *Call) value {
	x, shape := c.in(0), c.known(c.in(1))
	for axis, size := range shape {
		if size == 0 && !c.flag("allowzero") {
			shape[axis] = c.dim(x, axis)
		}
	}
	if open := slices.Index(shape, -1); open >= 0 && slices.Contains(shape, 0) && slices.Contains(x.Shape(), 0) {
		// An empty tensor leaves the size open, and ONNX Runtime takes it from the other axes.
		isZero := func(size int) bool { return size == 0 }
		shape[open] = product(slices.DeleteFunc(x.Shape(), isZero)) / max(-product(slices.DeleteFunc(slices.Clone(shape), isZero)), 1)
	}
	return x.Reshape(shape...)
}

// flatten returns a matrix whose columns are x's axes from one on.
func (c *Call) flatten(x value, axis int) value {
	if axis != x.Rank() {
		axis = c.axis(axis, x.Rank())
	}
	return x.Reshape(product(x.Shape()[:axis]), product(x.Shape()[axis:]))
}

func squeeze(c *Call) value {
	x, axes := c.in(0), c.list(1, "axes")
	if len(axes) == 0 {
		return x.Reshape(slices.DeleteFunc(x.Shape(), func(size int) bool { return size == 1 })...)
	}
	return x.Squeeze(axes...)
}

func unsqueeze(c *Call) value {
	axes, shape := c.list(1, "axes"), c.in(0).Shape()
	c.require(len(axes) <= maxRank, "there are too many axes")
	for _, axis := range slices.Sorted(slices.Values(c.axes(axes, len(shape)+len(axes)))) {
		shape = slices.Insert(shape, axis, 1)
	}
	return c.in(0).Reshape(shape...)
}

const maxRank = 16

func transpose(c *Call) value {
	order := c.ints("perm")
	if order == nil {
		order = span(0, c.in(0).Rank())
		slices.Reverse(order)
	}
	return c.in(0).Transpose(order...)
}

// moveAxis takes an axis out, and puts it in at another place.
func (c *Call) moveAxis(x value, from, to int) value {
	from, to = c.axis(from, x.Rank()), c.axis(to, x.Rank())
	if from == to {
		return x
	}
	return x.Transpose(slices.Insert(slices.Delete(span(0, x.Rank()), from, from+1), to, from)...)
}

// expand broadcasts x and a shape together.
func (c *Call) expand(x value, shape []int) value {
	shape = append(ones(max(x.Rank()-len(shape), 0)), shape...)
	for i, size := range x.Shape() {
		if other := &shape[len(shape)-x.Rank()+i]; *other == 1 {
			*other = size
		}
	}
	return x.Broadcast(shape...)
}

// repeat gives an axis n times its size: with each element n times in a row, or else with the whole n times.
func (c *Call) repeat(x value, axis, n int, inARow bool) value {
	if n == 1 {
		return x
	}
	axis = c.axis(axis, x.Rank())
	added := axis
	if inARow {
		added++
	}
	return x.ExpandDims(added).Broadcast(slices.Insert(x.Shape(), added, n)...).MergeAxes(axis, axis+1)
}

func tile(c *Call) value {
	x, repeats := c.in(0), c.known(c.in(1))
	c.shape(x, len(repeats))
	for axis, n := range repeats {
		x = c.repeat(x, axis, n, false)
	}
	return x
}

func concat(axis int, parts []value) value {
	// PyTorch lets an empty vector stand for an empty part of any rank.
	kept := slices.DeleteFunc(slices.Clone(parts), func(x value) bool { return slices.Equal(x.Shape(), []int{0}) })
	switch len(kept) {
	case 0:
		return parts[0]
	case 1:
		return kept[0]
	}
	return kept[0].Concat(axis, kept[1:]...)
}

func split(c *Call) []value {
	x, sizes := c.in(0), c.list(1, "split")
	axis := c.axisOf(x, 0)
	if length := c.dim(x, axis); len(sizes) == 0 {
		c.require(c.int("num_outputs", len(c.Wanted)) == len(c.Wanted), "num_outputs is not the number of outputs")
		each := ceilDiv(length, len(c.Wanted))
		for i := range c.Wanted {
			sizes = append(sizes, max(min(each, length-i*each), 0))
		}
	}
	return c.cut(x, axis, sizes...)
}

// cut returns parts of x that make up all of an axis.
func (c *Call) cut(x value, axis int, sizes ...int) (parts []value) {
	start := 0
	for _, size := range sizes {
		parts, start = append(parts, x.Strided(axis, start, size, 1)), start+size
	}
	c.require(start == c.dim(x, axis), "parts of sizes %v do not make up axis %d of %v", sizes, axis, x)
	return parts
}

func slice(c *Call) value {
	x, starts, ends, axes, steps := c.in(0), c.list(1, "starts"), c.list(2, "ends"), c.list(3, "axes"), c.list(4, "")
	if axes == nil {
		axes = span(0, len(starts))
	}
	if steps == nil {
		steps = ones(len(starts))
	}
	c.require(len(ends) == len(starts) && len(axes) == len(starts) && len(steps) == len(starts), "the starts, ends, axes and steps differ in length")
	for i, axis := range c.axes(axes, x.Rank()) {
		size := c.dim(x, axis)
		step := max(min(steps[i], size+1), -size-1)
		c.require(step != 0, "a step is zero")
		start, end := clamp(starts[i], size, 0, size), clamp(ends[i], size, 0, size)
		count := ceilDiv(end-start, step)
		if step < 0 {
			if ends[i] == math.MaxInt64 || ends[i] == math.MaxInt32 { // exporters write these for no end
				ends[i] = math.MinInt64
			}
			start, end = clamp(starts[i], size, 0, size-1), clamp(ends[i], size, -1, size-1)
			count = ceilDiv(start-end, -step)
		}
		if count = max(min(count, size), 0); count != size || step != 1 {
			x = x.Strided(axis, start, count, step)
		}
	}
	return x
}

// frame adds elements at both ends of an axis, or for a negative count removes them.
func (c *Call) frame(x value, axis, before, after int, fill any) value {
	size := c.dim(x, axis)
	c.require(min(before, after) >= -maxSize && max(before, after) <= maxSize && size+before+after >= 0, "cannot pad %v by %d and %d", x, before, after)
	if before > 0 || after > 0 {
		x = x.Pad(axis, max(before, 0), max(after, 0), 0, fill)
	}
	if before < 0 || after < 0 {
		x = x.Strided(axis, max(-before, 0), size+before+after, 1)
	}
	return x
}

func pad(c *Call) value {
	x, pads, axes := c.in(0), c.list(1, "pads"), c.list(3, "")
	if axes == nil {
		axes = span(0, x.Rank())
	}
	c.require(len(pads) == 2*len(axes), "there are %d pads for %d axes", len(pads), len(axes))
	mode, fill := c.choice("mode", "constant", "reflect", "edge", "wrap"), like(x, c.float("value", 0))
	if c.has(2) && product(c.in(2).Shape()) > 0 {
		fill = c.in(2).Reshape()
	}
	for i, axis := range c.axes(axes, x.Rank()) {
		before, after := pads[i], pads[len(axes)+i]
		if mode == "constant" || max(before, after) <= 0 {
			x = c.frame(x, axis, before, after, fill)
			continue
		}
		x = c.frame(x, axis, min(before, 0), min(after, 0), fill)
		size := c.dim(x, axis)
		c.require(size > 0 && max(before, after) <= maxSize, "cannot pad %v by %d and %d", x, before, after)
		at := c.count(size + max(before, 0) + max(after, 0)).Sub(max(before, 0))
		switch mode {
		case "edge":
			at = at.Max(0).Min(size - 1)
		case "wrap":
			at = flooredMod(at, like(at, size))
		default:
			at = reflect(at, 0, float64(size-1))
		}
		x = c.pick(x, axis, at)
	}
	return x
}

// reflect folds positions back into the range from low to high, as two mirrors there do.
func reflect(at value, low, high float64) value {
	if high <= low {
		return like(at, low).Broadcast(at.Shape()...)
	}
	return like(at, high).Sub(at.Sub(low).Abs().Rem(2 * (high - low)).Sub(high - low).Abs())
}

func centerCropPad(c *Call) value {
	x, sizes, axes := c.in(0), c.known(c.in(1)), c.ints("axes")
	if axes == nil {
		axes = span(0, x.Rank())
	}
	c.require(len(sizes) == len(axes), "there are %d sizes for %d axes", len(sizes), len(axes))
	for i, axis := range axes {
		more := sizes[i] - c.dim(x, axis)
		x = c.frame(x, axis, more/2, more-more/2, 0)
	}
	return x
}

func depthToSpace(c *Call) value {
	s, b := c.shape(c.in(0), 4), c.size("blocksize", 0)
	x := c.in(0).Reshape(s[0], b, b, s[1]/(b*b), s[2], s[3]).Transpose(0, 3, 4, 1, 5, 2)
	if c.choice("mode", "DCR", "CRD") == "CRD" {
		x = c.in(0).Reshape(s[0], s[1]/(b*b), b, b, s[2], s[3]).Transpose(0, 1, 4, 2, 5, 3)
	}
	return x.MergeAxes(4, 5).MergeAxes(2, 3)
}

func spaceToDepth(c *Call) value {
	s, b := c.shape(c.in(0), 4), c.size("blocksize", 0)
	x := c.in(0).Reshape(s[0], s[1], s[2]/b, b, s[3]/b, b)
	if c.choice("mode", "DCR", "CRD") == "CRD" {
		return x.Transpose(0, 1, 3, 5, 2, 4).MergeAxes(1, 3)
	}
	return x.Transpose(0, 3, 5, 1, 2, 4).MergeAxes(1, 3)
}
