package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// coord is a position along an axis: an i64 that may be nil, plus a constant.
type coord struct {
	v *ir.Value
	n int
}

func (c coord) plus(n int) coord { return coord{c.v, c.n + n} }

// advance returns c + times·by.
func (b *builder) advance(c, by coord, times int) coord {
	c.n += by.n * times
	if by.v == nil || times == 0 {
		return c
	}
	scaled := b.with(ir.OpMul, by.v, times)
	if c.v != nil {
		scaled = b.add(c.v, scaled)
	}
	return coord{scaled, c.n}
}

// number returns c as an i64.
func (b *builder) number(c coord) *ir.Value {
	if c.v == nil {
		return b.long(c.n)
	}
	return b.with(ir.OpAdd, c.v, c.n)
}

// offset returns the address that is i elements of the given size past the base and displacement of at.
func (b *builder) offset(at vec.Address, i coord, size int) vec.Address {
	moved := b.advance(coord{at.Base, at.Disp}, i, size)
	return vec.Address{Base: moved.v, Disp: moved.n}
}

// indexed is offset for the counter of an innermost loop, which addressing modes can scale.
func indexed(at vec.Address, i coord, size int) vec.Address {
	return vec.Address{Base: at.Base, Index: i.v, Scale: size, Disp: at.Disp + i.n*size}
}

// vectorAt returns the address of the first lane of one of a chunk's vectors, given that of the start of the row.
func (b *builder) vectorAt(start vec.Address, c *chunk, u, stride int) vec.Address {
	if stride == 1 || stride == 2 || stride == 4 || stride == 8 {
		return indexed(start, c.vector(u), stride)
	}
	return b.offset(start, c.vector(u), stride)
}

// overAll emits body for all coordinates within sizes, in row-major order.
func (b *builder) overAll(sizes []int, body func(coords []coord)) {
	coords := make([]coord, len(sizes))
	var from func(axis int)
	from = func(axis int) {
		if axis == len(sizes) {
			body(slices.Clone(coords))
			return
		}
		b.repeat(sizes[axis], 1, func(i coord) {
			coords[axis] = i
			from(axis + 1)
		})
	}
	from(0)
}

// overEach is overAll with no loops.
func overEach(sizes []int, body func(coords []coord)) {
	shape := ir.ShapeOf(sizes...)
	for i := range shape.Size() {
		coords := make([]coord, len(sizes))
		for axis, size := range sizes {
			coords[axis].n = i / shape.Stride(axis) % size
		}
		body(coords)
	}
}
