package gosrc

import (
	"math"
	"slices"
	"strconv"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// tensor is a tl.Tensor. It keeps the axes that At has fixed, so that an access checks their bounds too.
type tensor struct {
	base           typed.Pointer
	sizes, strides []*ir.Value // of all axes
	fixed          []*ir.Value // the indices of the leading ones
	origin         *tensorParam
}

func (t tensor) value() value {
	return value{form: tensorForm, parts: []value{pointerOf(t.base), listOf(t.sizes), listOf(t.strides), listOf(t.fixed)}, static: t.origin}
}

func tensorIn(v value) tensor {
	return tensor{pointerIn(v.parts[0]), v.parts[1].numbers(), v.parts[2].numbers(), v.parts[3].numbers(), v.static.(*tensorParam)}
}

func (t tensor) rank() int { return len(t.sizes) - len(t.fixed) }

func (c *compiler) axisParams(origin *tensorParam, suffix string) []*ir.Value {
	params := make([]*ir.Value, origin.rank)
	for axis := range params {
		params[axis] = c.Func.AddParam(origin.name+suffix+strconv.Itoa(axis), ir.Scalar(ir.I64))
	}
	return params
}

func (c *call) tensorOf() value {
	base, sizes, strides := c.pointer(c.args[0]), c.scalarsArg(1), c.scalarsArg(2)
	switch {
	case !base.Address.Type.IsScalar() || !base.Mask.IsTrue():
		c.failf("%s needs a single pointer with no mask", c.name)
	case len(sizes) != len(strides) || len(sizes) > ir.MaxRank:
		c.failf("%s needs a stride for each size, and at most %d, but has %d and %d", c.name, ir.MaxRank, len(sizes), len(strides))
	}
	origin := &tensorParam{name: "the tensor", settled: true}
	return tensor{base: typed.PointerTo(c.typed, base.Address, base.Fill.Elem()), sizes: c.args[1].numbers(), strides: c.args[2].numbers(), origin: origin}.value()
}

// tensor returns the receiver, which must have the given number of axes left, or at least so many.
// If the rank of its parameter was only a guess, the build may start over.
func (c *call) tensor(axes int, exactly bool, need string) tensor {
	t := tensorIn(c.handle(c.callee.receiver))
	if origin := t.origin; !origin.settled && axes >= t.rank() && len(t.fixed)+axes <= ir.MaxRank {
		origin.settled = exactly
		if axes > t.rank() {
			origin.rank = len(t.fixed) + axes
			panic(newRank)
		}
	}
	if t.rank() < axes || exactly && t.rank() > axes {
		has := count(t.rank(), "axis", "axes")
		if len(t.fixed) > 0 {
			has += " left after At"
		}
		err := c.errorf("%s is given %s, but %s has %s", c.name, need, t.origin.name, has)
		if t.rank() > axes {
			advise(err, "give one for each axis, or fix the leading axes with At")
		}
		c.fail(err)
	}
	return t
}

// tensorAxis returns the receiver and the place among all its axes of the one that the first argument names.
func (c *call) tensorAxis() (tensor, int) {
	axis := c.intArg(0)
	if axis < 0 {
		c.fail(advise(c.errorf("%s is given axis %d", c.name, axis), "axes count from 0, outermost first"))
	}
	t := c.tensor(axis+1, false, "axis "+strconv.Itoa(axis))
	return t, len(t.fixed) + axis
}

func (c *call) dim() value {
	t, axis := c.tensorAxis()
	c.requireAtMost(t.sizes[axis], math.MaxInt32)
	return signed(c.Resize(ir.OpSExt, t.sizes[axis], ir.I32))
}

// requireAtMost keeps a size from being truncated: by refusing the launch if it is a parameter, or else by an assertion.
func (c *call) requireAtMost(size *ir.Value, limit int64) {
	switch {
	case upperBound(size) <= limit:
	case slices.Contains(c.Func.Body.Params, size):
		size.Hint = &ir.Hint{Range: &ir.Range{Max: limit}}
	default:
		fits := c.Cmp(ir.Le, size, c.Int(size.Type, limit))
		c.Do(ir.OpAssert, ir.Text("an axis of %d elements is too long for "+c.name), fits, size)
	}
}

func upperBound(v *ir.Value) int64 {
	switch n, known := v.ConstInt(); {
	case known:
		return n
	case v.Is(ir.OpSExt):
		return math.MaxInt32
	case v.Hint != nil && v.Hint.Range != nil:
		return v.Hint.Range.Max
	}
	return math.MaxInt64
}

func (c *call) dim64() value {
	t, axis := c.tensorAxis()
	return signed(t.sizes[axis])
}

func (c *call) stride() value {
	t, axis := c.tensorAxis()
	return signed(t.strides[axis])
}

func (c *call) base() value {
	t := c.tensor(0, false, "")
	for axis, index := range t.fixed {
		t.base.Address = c.Arith(ir.OpAddPtr, t.base.Address, c.Arith(ir.OpMul, index, t.strides[axis]))
	}
	return pointerOf(t.base)
}

func (c *call) widen64(v value) *ir.Value { return c.Resize(ir.OpSExt, v.IR, ir.I64) }

func (c *call) fixAxes() value {
	index := c.scalarsArg(0)
	t := c.tensor(len(index), false, count(len(index), "index", "indices"))
	for _, at := range index {
		t.fixed = append(t.fixed, c.widen64(at))
	}
	return t.value()
}

func (c *call) sliceTensor() value {
	t, axis := c.tensorAxis()
	c.checkScalar(c.args[1], 1)
	c.checkScalar(c.args[2], 2)
	size, zero := t.sizes[axis], c.integer(ir.I64, 0).IR
	start := c.Arith(ir.OpSMin, c.Arith(ir.OpSMax, c.args[1].IR, zero), size)
	end := c.Arith(ir.OpSMax, c.Arith(ir.OpSMin, c.args[2].IR, size), start)
	t.base.Address = c.Arith(ir.OpAddPtr, t.base.Address, c.Arith(ir.OpMul, start, t.strides[axis]))
	t.sizes[axis] = c.Arith(ir.OpSub, end, start)
	if !t.sizes[axis].Is(ir.OpConst) {
		t.sizes[axis].Hint = &ir.Hint{Range: &ir.Range{Max: max(min(upperBound(size), upperBound(c.args[2].IR)), 0)}}
	}
	return t.value()
}

func (c *call) permuteTensor() value {
	order := c.intsArg(0)
	t := c.tensor(len(order), true, count(len(order), "axis", "axes"))
	c.checkPermutation(order, t.rank())
	sizes, strides := slices.Clone(t.sizes[len(t.fixed):]), slices.Clone(t.strides[len(t.fixed):])
	for axis, source := range order {
		t.sizes[len(t.fixed)+axis], t.strides[len(t.fixed)+axis] = sizes[source], strides[source]
	}
	return t.value()
}

func (c *call) tensorElem() value {
	index := c.args[0].parts
	t := c.tensor(len(index), true, count(len(index), "index", "indices"))
	c.shapeOf(index...) // so that a mistake is told in the shapes of the indices
	return pointerOf(t.base.Element(c.typed, numbersIn(slices.Concat(listOf(t.fixed).parts, index)), t.sizes, t.strides))
}

// tiles is a tl.Tiles.
type tiles struct {
	tensor tensor
	pad    value
	shift  []*ir.Value
	tiling
}

type tiling struct {
	shape ir.Shape
	flags ir.Flags
}

func (t tiles) value() value {
	return value{form: tilesForm, parts: []value{t.tensor.value(), t.pad, listOf(t.shift)}, static: t.tiling}
}

func (c *call) tiles() tiles {
	v := c.handle(c.callee.receiver)
	return tiles{tensorIn(v.parts[0]), v.parts[1], v.parts[2].numbers(), v.static.(tiling)}
}

func (c *call) cutTiles() value {
	shape := c.shapeFrom(c.intsArg(0))
	if shape.Rank() == 0 {
		c.fail(advise(c.errorf("%s needs a size for each axis", c.name), "a tensor's own Load and Store access single elements"))
	}
	t := c.tensor(shape.Rank(), true, count(shape.Rank(), "size", "sizes"))
	return tiles{t, numberOf(c.typed.Bits(t.base.Fill.Elem(), 0)), slices.Repeat([]*ir.Value{c.integer(ir.I64, 0).IR}, shape.Rank()), tiling{shape: shape}}.value()
}

func (c *call) padTiles() value {
	t := c.tiles()
	c.checkScalar(c.args[0], 0)
	t.pad = c.args[0]
	return t.value()
}

func (c *call) streamTiles() value {
	t := c.tiles()
	t.flags |= ir.Streaming
	return t.value()
}

// perAxis returns a list of scalar arguments, one for each axis of a tile, as i64.
func (c *call) perAxis(t tiles, arg int, one, many string) []*ir.Value {
	list := c.scalarsArg(arg)
	if len(list) != t.shape.Rank() {
		c.failf("%s needs %s for tiles of shape %v, but has %d", c.name, count(t.shape.Rank(), one, many), t.shape, len(list))
	}
	wide := make([]*ir.Value, len(list))
	for axis, v := range list {
		wide[axis] = c.widen64(v)
	}
	return wide
}

func (c *call) shiftTiles() value {
	t := c.tiles()
	for axis, offset := range c.perAxis(t, 0, "offset", "offsets") {
		t.shift[axis] = c.sum(t.shift[axis], offset)
	}
	return t.value()
}

func (c *call) sum(x, y *ir.Value) *ir.Value {
	switch {
	case typed.Of(x).IsZero():
		return y
	case typed.Of(y).IsZero():
		return x
	}
	return c.Arith(ir.OpAdd, x, y)
}

func (c *call) countTiles() value {
	t := c.tiles()
	axis := c.checkAxis(c.intArg(0), t.shape)
	size, each := t.tensor.sizes[len(t.tensor.fixed)+axis], int64(t.shape.Dim(axis))
	c.requireAtMost(size, math.MaxInt32*each)
	tiles := c.Arith(ir.OpSDiv, c.Arith(ir.OpAdd, size, c.Int(size.Type, each-1)), c.Int(size.Type, each))
	return signed(c.Resize(ir.OpSExt, tiles, ir.I32))
}

// access returns the tile that a list of arguments indexes.
func (c *call) access(t tiles, arg int) ir.ViewAccess {
	offsets := t.tensor.fixed
	for axis, index := range c.perAxis(t, arg, "index", "indices") {
		offsets = append(offsets, c.sum(c.Arith(ir.OpMul, index, c.Int(index.Type, int64(t.shape.Dim(axis)))), t.shift[axis]))
	}
	return ir.ViewAccess{Base: t.tensor.base.Address, Sizes: t.tensor.sizes, Strides: t.tensor.strides, Offsets: offsets, Tile: t.shape}
}

func (c *call) loadTile() value {
	t := c.tiles()
	return numberOf(typed.LoadTile(c.typed, c.access(t, 0), t.flags, t.pad.number))
}

func (c *call) storeTile() value {
	t := c.tiles()
	typed.StoreTile(c.typed, c.access(t, 1), t.flags, c.fit(c.args[0], t.shape, c.name+" cannot write shape %v to a tile of shape %v"))
	return value{}
}

func (c *call) tileElems() value {
	t := c.tiles()
	address, mask := c.Pointers(c.access(t, 0))
	return pointerOf(typed.Pointer{Address: address, Mask: mask, Fill: c.typed.Broadcast(t.pad.number, t.shape), Flags: t.flags})
}
