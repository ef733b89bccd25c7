package emit

import (
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// locator gives the pointer to a register's element, and whether to access it, which is nil for true.
type locator func(index int) (p, on *ir.Value)

func locate(e *emitter, op *ir.Op, in layout.Layout) locator {
	places := e.places(op.Args[0], in)
	if op.IsViewAccess() {
		return newViewLocator(e, op.ViewAccess(), places).locate
	}
	pointers, mask := e.in(op.Args[0], in), e.in(op.Mask(), in)
	return func(index int) (p, on *ir.Value) {
		return pointers.At(index), e.And(mask.At(index), places.Inside(index))
	}
}

// viewLocator keeps apart what differs between tiles, threads and registers, which a tile of pointers cannot. So along a
// contiguous axis a register costs one 32-bit comparison with a constant, and its offset is a constant too. Along the
// others each pointer follows from the one before, so that a loop holds a few steps in registers rather than every offset.
type viewLocator struct {
	e       *emitter
	view    ir.ViewAccess
	places  *tile.Places
	strides []*ir.Value // by axis of the tile
	bounds  []*bound    // likewise; nil where none is needed
	order   []int       // in which axes are tested: the one that changes most slowly comes last
	whole   *ir.Value   // whether the axes that the tile does not run along are inside

	pointer  *ir.Value // to the element before, but for its place along contiguous axes
	previous int       // its index
}

// bound is the part of an axis that is inside a view, in coordinates from the thread's first.
type bound struct{ start, end *ir.Value }

func newViewLocator(e *emitter, a ir.ViewAccess, places *tile.Places) *viewLocator {
	base, strides, offsets := e.scalar(a.Base), e.scalars(a.Strides), e.scalars(a.Offsets)
	l := &viewLocator{e: e, view: a, places: places, strides: strides[a.Leading():], bounds: make([]*bound, len(places.Shape))}
	tileStart := e.Int(ir.Scalar(ir.I64), 0)
	for axis, stride := range strides {
		tileStart = e.Arith(ir.OpAdd, tileStart, e.Arith(ir.OpMul, offsets[axis], stride))
		own := axis - a.Leading()
		if own >= 0 {
			base = e.Arith(ir.OpAddPtr, base, e.Arith(ir.OpMul, e.Convert(ir.OpZExt, places.Start(own), ir.I64), stride))
		}
		switch {
		case a.Inside.Has(axis):
		case own < 0 || places.Shape[own] == 1:
			l.whole = e.And(l.whole, e.Cmp(ir.Lt, offsets[axis], e.scalar(a.Sizes[axis])))
			if e.mayBeNegative(a.Offsets[axis]) {
				l.whole = e.And(l.whole, e.CmpImm(ir.Ge, offsets[axis], 0))
			}
		default:
			l.bounds[own] = l.boundOf(axis)
		}
	}
	l.pointer = e.Arith(ir.OpAddPtr, base, tileStart)

	var slowest []int
	for axis := range places.Shape {
		if places.Shape.Coordinate(layout.Mask(places.Layout.Regs), axis) != 0 && (slowest == nil || !a.HasUnitStride(axis)) {
			slowest = []int{axis}
		}
	}
	l.order = append(layout.Without(layout.Span(0, len(places.Shape)), slowest), slowest...)
	return l
}

func (l *viewLocator) boundOf(axis int) *bound {
	e, own, offset := l.e, axis-l.view.Leading(), l.e.scalar(l.view.Offsets[axis])
	relative := func(edge *ir.Value) *ir.Value {
		return e.Arith(ir.OpSub, e.Clamp(e.Arith(ir.OpSub, edge, offset), l.places.Shape[own]), l.places.Start(own))
	}
	b := &bound{}
	if e.mayBeNegative(l.view.Offsets[axis]) {
		b.start = relative(e.Zero(offset.Type))
	}
	b.end = relative(e.scalar(l.view.Sizes[axis]))
	return b
}

func (l *viewLocator) locate(index int) (p, on *ir.Value) {
	e, shape, along := l.e, l.places.Shape, 0
	for axis, stride := range l.strides {
		coordinate := shape.Coordinate(index, axis)
		if step := coordinate - shape.Coordinate(l.previous, axis); l.view.HasUnitStride(axis) {
			along += coordinate
		} else if step != 0 {
			l.pointer = e.Arith(ir.OpAddPtr, l.pointer, e.Imm(ir.OpMul, stride, step))
		}
	}
	l.previous, on = index, l.whole
	for _, axis := range l.order {
		b, coordinate := l.bounds[axis], shape.Coordinate(index, axis)
		if b == nil {
			on = e.And(on, l.places.InsideAlong(index, axis))
			continue
		}
		on = e.CmpImm(ir.Gt, e.Pick(on, b.end, e.I32(0)), coordinate)
		if b.start != nil {
			on = e.And(on, e.CmpImm(ir.Le, b.start, coordinate))
		}
	}
	return e.Arith(ir.OpAddPtr, l.pointer, e.I32(along)), on
}
