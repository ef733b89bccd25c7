package tile

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Distributed is a tile in the threads' registers. A scalar is a tile of which every thread holds a copy.
// Padding holds anything, and a register that has only padding in every thread is a constant.
type Distributed struct {
	layout.Layout
	Shape  layout.Shape
	Values []*ir.Value // by register
}

// Fill makes a tile of elements like those of t, with what element gives for the index of each register that is not padding.
func Fill(b *Builder, shape layout.Shape, t ir.Type, in layout.Layout, element func(index int) *ir.Value) Distributed {
	x := Distributed{in, shape, make([]*ir.Value, in.Len())}
	var padding *ir.Value
	for reg := range x.Values {
		if index := in.Index(reg); shape.Holds(index) {
			x.Values[reg] = element(index)
			continue
		}
		if padding == nil {
			padding = b.Zero(t)
		}
		x.Values[reg] = padding
	}
	return x
}

// Element returns the type of x's elements.
func (x Distributed) Element() ir.Type { return x.Values[0].Type }

// At returns the register that holds the element with the given index.
func (x Distributed) At(index int) *ir.Value { return x.Values[x.Reg(index)] }

// AtEach is At for several indices.
func (x Distributed) AtEach(indices []int) []*ir.Value {
	elements := make([]*ir.Value, len(indices))
	for i, index := range indices {
		elements[i] = x.At(index)
	}
	return elements
}

// Set changes the register that holds the element with the given index.
func (x Distributed) Set(index int, value *ir.Value) { x.Values[x.Reg(index)] = value }

// Clone returns a tile whose registers can be set apart from x's.
func (x Distributed) Clone() Distributed {
	x.Values = slices.Clone(x.Values)
	return x
}

// Places works out where the elements of a thread are in a tile. What it returns is emitted once, and so must be used in
// the block of the first call or inside it.
type Places struct {
	Layout layout.Layout
	Shape  layout.Shape

	b      *Builder
	starts []*ir.Value          // by axis
	checks map[[2]int]*ir.Value // by axis and coordinate
}

// PlacesOf returns the places of a layout.
func PlacesOf(b *Builder, shape layout.Shape, in layout.Layout) *Places {
	return &Places{in, shape, b, make([]*ir.Value, len(shape)), map[[2]int]*ir.Value{}}
}

// Start returns the thread's least coordinate along an axis.
func (p *Places) Start(axis int) *ir.Value {
	if p.starts[axis] == nil {
		p.starts[axis] = p.b.ThreadPart(p.Layout, p.Shape.Axis(axis))
	}
	return p.starts[axis]
}

// Coordinate returns the place of a register's element along an axis.
func (p *Places) Coordinate(index, axis int) *ir.Value {
	return p.b.AddImm(p.Start(axis), p.Shape.Coordinate(index, axis))
}

// InsideAlong returns whether a register's element is within the size of an axis, and so is no padding.
func (p *Places) InsideAlong(index, axis int) *ir.Value {
	if !p.Shape.Padded(axis) || p.Shape.Coordinate(index|layout.Mask(p.Layout.Threads()), axis) < p.Shape[axis] {
		return nil
	}
	key := [2]int{axis, p.Shape.Coordinate(index, axis)}
	if p.checks[key] == nil {
		p.checks[key] = p.b.CmpImm(ir.Lt, p.Start(axis), p.Shape[axis]-key[1])
	}
	return p.checks[key]
}

// Inside is InsideAlong for all axes.
func (p *Places) Inside(index int) (all *ir.Value) {
	for axis := range p.Shape {
		all = p.b.And(all, p.InsideAlong(index, axis))
	}
	return all
}
