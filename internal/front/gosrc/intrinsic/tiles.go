package intrinsic

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

// tiles is a tl.Tiles.
type tiles struct {
	tensor sym.Tensor
	pad    sym.Value
	shift  []*ir.Value
	tiling
}

type tiling struct {
	shape ir.Shape
	flags ir.Flags
}

func (t tiles) value() sym.Value {
	return sym.Value{Form: sym.TilesForm, Parts: []sym.Value{t.tensor.AsValue(), t.pad, sym.ListOf(t.shift)}, Static: t.tiling}
}

func tilesReceiver(c *Call) tiles {
	v := c.handle(c.Callee.Receiver)
	return tiles{sym.TensorIn(v.Parts[0]), v.Parts[1], v.Parts[2].Numbers(), v.Static.(tiling)}
}

func cutTiles(c *Call) sym.Value {
	shape := c.shapeFrom(c.intsArg(0))
	if shape.Rank() == 0 {
		c.Fail(diag.Advise(c.Errorf("%s needs a size for each axis", c.Name), "a tensor's own Load and Store access single elements"))
	}
	t := tensorReceiver(c, shape.Rank(), true, count(shape.Rank(), "size", "sizes"))
	unshifted := slices.Repeat([]*ir.Value{c.Integer(ir.I64, 0).IR}, shape.Rank())
	return tiles{t, sym.NumberOf(t.Base.Fill), unshifted, tiling{shape: shape}}.value()
}

func padTiles(c *Call) sym.Value {
	t := tilesReceiver(c)
	c.checkScalar(c.Args[0], 0)
	t.pad = c.Args[0]
	return t.value()
}

func streamTiles(c *Call) sym.Value {
	t := tilesReceiver(c)
	t.flags |= ir.Streaming
	return t.value()
}

// perAxis returns a list of scalar arguments, one for each axis of a tile, as i64.
func perAxis(c *Call, t tiles, arg int, one, many string) []*ir.Value {
	list := c.scalarsArg(arg)
	if len(list) != t.shape.Rank() {
		c.Failf("%s needs %s for tiles of shape %v, but has %d", c.Name, count(t.shape.Rank(), one, many), t.shape, len(list))
	}
	wide := make([]*ir.Value, len(list))
	for axis, v := range list {
		wide[axis] = widen64(c, v)
	}
	return wide
}

func shiftTiles(c *Call) sym.Value {
	t := tilesReceiver(c)
	for axis, offset := range perAxis(c, t, 0, "offset", "offsets") {
		t.shift[axis] = sum(c, t.shift[axis], offset)
	}
	return t.value()
}

func sum(c *Call, x, y *ir.Value) *ir.Value {
	switch {
	case typed.Of(x).IsZero():
		return y
	case typed.Of(y).IsZero():
		return x
	}
	return c.Arith(ir.OpAdd, x, y)
}

func countTiles(c *Call) sym.Value {
	t := tilesReceiver(c)
	axis := c.checkAxis(c.intArg(0), t.shape)
	size, each := t.tensor.Sizes[len(t.tensor.Fixed)+axis], int64(t.shape.Dim(axis))
	requireAtMost(c, size, math.MaxInt32*each)
	tiles := c.Arith(ir.OpSDiv, c.Arith(ir.OpAdd, size, c.Int(size.Type, each-1)), c.Int(size.Type, each))
	return sym.SignedOf(c.Resize(ir.OpSExt, tiles, ir.I32))
}

// tileAccess returns the tile that a list of arguments indexes.
func tileAccess(c *Call, t tiles, arg int) ir.ViewAccess {
	offsets := t.tensor.Fixed
	for axis, index := range perAxis(c, t, arg, "index", "indices") {
		offsets = append(offsets, sum(c, c.Arith(ir.OpMul, index, c.Int(index.Type, int64(t.shape.Dim(axis)))), t.shift[axis]))
	}
	return ir.ViewAccess{Base: t.tensor.Base.Address, Sizes: t.tensor.Sizes, Strides: t.tensor.Strides, Offsets: offsets, Tile: t.shape}
}

func loadTile(c *Call) sym.Value {
	t := tilesReceiver(c)
	return sym.NumberOf(typed.LoadTile(c.Typed, tileAccess(c, t, 0), t.flags, t.pad.Number))
}

func storeTile(c *Call) sym.Value {
	t := tilesReceiver(c)
	typed.StoreTile(c.Typed, tileAccess(c, t, 1), t.flags, c.fit(c.Args[0], t.shape, c.Name+" cannot write shape %v to a tile of shape %v"))
	return sym.Value{}
}

func tileElems(c *Call) sym.Value {
	t := tilesReceiver(c)
	address, mask := c.Pointers(tileAccess(c, t, 0))
	return sym.PointerOf(typed.Pointer{Address: address, Mask: mask, Fill: c.Typed.Broadcast(t.pad.Number, t.shape), Flags: t.flags})
}
