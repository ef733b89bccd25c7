package ir

import "slices"

// ViewAccess is a viewload or a viewstore taken apart. Its slices have an entry for each axis of the view.
type ViewAccess struct {
	Base                    *Value
	Sizes, Strides, Offsets []*Value
	Tile                    Shape // covers the last Tile.Rank() axes
	Inside                  Axes  // the axes that need no bounds check
}

// ViewAccess takes apart a viewload or a viewstore.
func (op *Op) ViewAccess() ViewAccess {
	inside, _ := op.Attr.(Axes)
	return AccessOf(op.Args[0], op.Args[2:], inside)
}

// AccessOf describes the tile of view at offsets.
func AccessOf(view *Value, offsets []*Value, inside Axes) ViewAccess {
	args, axes := view.Def.Args, len(offsets)
	return ViewAccess{Base: args[0], Sizes: args[1 : 1+axes], Strides: args[1+axes:], Offsets: offsets, Tile: view.Type.Shape, Inside: inside}
}

// Leading returns how many of the view's axes come before the tile's own.
func (a ViewAccess) Leading() int { return len(a.Sizes) - a.Tile.Rank() }

// HasUnitStride reports whether the elements along an axis of the tile are known to be neighbours in memory.
func (a ViewAccess) HasUnitStride(axis int) bool {
	n, ok := a.Strides[a.Leading()+axis].ConstInt()
	return ok && n == 1
}

// View describes the strided array at base, to be accessed in tiles of the given shape.
func (b *Builder) View(base *Value, sizes, strides []*Value, tile Shape) *Value {
	t := base.Type.WithShape(tile)
	t.Elem = View
	return b.Value(OpView, t, nil, slices.Concat([]*Value{base}, sizes, strides)...)
}

// ViewLoad reads the tile of view at offsets, with the scalar fill outside.
func (b *Builder) ViewLoad(view, fill *Value, offsets []*Value, inside Axes) *Value {
	return b.Value(OpViewLoad, view.Type.Loaded(), inside.attr(), append([]*Value{view, fill}, offsets...)...)
}

// ViewStore writes x to the tile of view at offsets.
func (b *Builder) ViewStore(view, x *Value, offsets []*Value, inside Axes) {
	b.Do(OpViewStore, inside.attr(), append([]*Value{view, x}, offsets...)...)
}

func (a Axes) attr() Attr {
	if a == 0 {
		return nil
	}
	return a
}

// Pointers spells out an access as a tile of pointers and the mask of those inside the view.
func (b *Builder) Pointers(a ViewAccess) (pointers, mask *Value) {
	return b.PointersFrom(a, slices.Repeat([]*Value{b.Int(Scalar(I64), 0)}, len(a.Sizes)))
}

// PointersFrom is Pointers for a view whose indices begin at starts, where nil means that none is too low. The mask is
// worked out in the kind of the starts, sizes and offsets, which a caller who knows them to be small may have narrowed.
func (b *Builder) PointersFrom(a ViewAccess, starts []*Value) (pointers, mask *Value) {
	pointers, mask = b.Broadcast(a.Base, a.Tile), b.Bool(a.Tile, true)
	for axis, index := range a.Offsets {
		if own := axis - a.Leading(); own >= 0 {
			line := ShapeOf(slices.Repeat([]int{1}, a.Tile.Rank())...).WithDim(own, a.Tile.Dim(own))
			index = b.Arith(OpAdd, b.Broadcast(index, line), b.Convert(OpSExt, b.Iota(line, own), index.Type.Elem))
		}
		shape := index.Type.Shape
		steps := b.Arith(OpMul, b.Convert(OpSExt, index, I64), b.Broadcast(a.Strides[axis], shape))
		pointers = b.Arith(OpAddPtr, pointers, b.Broadcast(steps, a.Tile))
		if a.Inside.Has(axis) {
			continue
		}
		started := b.Bool(shape, true)
		if starts[axis] != nil {
			started = b.Cmp(Ge, index, b.Broadcast(starts[axis], shape))
		}
		within := b.Arith(OpAnd, started, b.Cmp(Lt, index, b.Broadcast(a.Sizes[axis], shape)))
		mask = b.Arith(OpAnd, mask, b.Broadcast(within, a.Tile))
	}
	return pointers, mask
}
