package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// scratch reads and writes the buffers of the plan.
type scratch struct {
	*builder
	base *ir.Value
	held map[*plan.Buffer]vectors // the buffers that the present loop keeps in registers, with all their vectors

	unchanged map[*plan.Buffer]bool // those that the present step reads, and does not write
}

func (s scratch) start(span plan.Span) vec.Address {
	return vec.Address{Base: s.base, Disp: span.Start}
}

// address returns that of the element of b at the given coordinates.
func (s scratch) address(b *plan.Buffer, coords []coord) vec.Address {
	at := s.start(b.Span)
	for axis, c := range coords {
		at = s.offset(at, c, b.Strides[axis])
	}
	return at
}

// read returns elements of a buffer that holds kind k.
func (s scratch) read(b *plan.Buffer, k ir.Kind, at *index) vectors {
	if s.held[b] != nil {
		return each(s.registers(b, at), func(x *ir.Value) *ir.Value { return s.fromStored(x, k) })
	}
	start := s.address(b, at.coords)
	if at.chunk == nil {
		return vectors{s.fromStored(s.loadInvariant(ir.Scalar(b.Kind), start), k)}
	}
	stride := b.Strides[at.direction.Axis] * at.direction.By
	method := plan.LoadMethod(stride, b.Kind)
	var mask *ir.Value
	if method != plan.Contiguous && method != plan.Reversed {
		mask = at.chunk.live // without gaps, the lanes past a row's end stay within the margin of scratch memory
	}
	return at.chunk.each(func(u int) *ir.Value {
		if first := s.vectorAt(start, at.chunk, u, stride); method == plan.Contiguous && s.isFixed(b, first) {
			return s.fromStored(s.loadInvariant(s.Vector(b.Kind), first), k)
		}
		return s.fromStored(loadStrided(s.builder, method, b.Kind, s.vectorAt(start, at.chunk, u, stride), stride, mask), k)
	})
}

// isFixed reports whether every row of a nest reads the same vector at an address, as where a short row is broadcast.
func (s scratch) isFixed(b *plan.Buffer, at vec.Address) bool {
	return s.unchanged[b] && at.Base == s.base && at.Index == nil
}

// write sets elements of a buffer.
func (s scratch) write(b *plan.Buffer, at *index, x vectors) {
	start := s.address(b, at.coords)
	if at.chunk == nil {
		s.Store(start, s.toStored(x[0]), nil)
		return
	}
	if s.held[b] != nil {
		for u := range at.chunk.count {
			s.registers(b, at)[u] = s.toStored(s.Splat(x.at(u)))
		}
		return
	}
	stride, mask := b.Strides[at.direction.Axis]*at.direction.By, at.chunk.live
	if b.Padded {
		mask = nil
	}
	method := plan.StoreMethod(stride, b.Kind, s.ISA)
	for u := range at.chunk.count {
		storeStrided(s.builder, method, s.vectorAt(start, at.chunk, u, stride), stride, s.toStored(s.Splat(x.at(u))), mask)
	}
}

// writePairs sets whole vectors of a buffer that holds every other element, and the elements between those.
func (s scratch) writePairs(b *plan.Buffer, at *index, even, odd vectors) {
	start, lanes, size := s.address(b, at.coords), s.ISA.Lanes, b.Kind.Bytes()
	for u := range at.chunk.count {
		x, y := s.toStored(s.Splat(even.at(u))), s.toStored(s.Splat(odd.at(u)))
		for half := range 2 {
			pairs := s.Shuffle(x, y, func(lane int) int { return lane%2*lanes + (half*lanes+lane)/2 })
			s.Store(s.vectorAt(start, at.chunk, u, 2*size).Plus(half*lanes*size), pairs, nil)
		}
	}
}

// registers returns the vectors of a chunk of a buffer that is held.
func (s scratch) registers(b *plan.Buffer, at *index) vectors {
	first := (s.address(b, at.coords).Disp-b.Start)/b.Kind.Bytes() + at.chunk.position.n
	return s.held[b][first/s.ISA.Lanes:][:at.chunk.count]
}

// vectorsOf returns the address of each of the vectors of a tile in a padded buffer.
func (s scratch) vectorsOf(b *plan.Buffer, shape ir.Shape) (addresses []vec.Address) {
	sizes := affine.Squeeze(shape)
	length := sizes[len(sizes)-1]
	for i := 0; i < shape.Size()/length*plan.RoundUp(length, s.ISA.Lanes); i += s.ISA.Lanes {
		addresses = append(addresses, s.start(b.Span).Plus(i*b.Kind.Bytes()))
	}
	return addresses
}

// copy copies between buffers of one layout, as far as the shorter goes.
func (s scratch) copy(to, from *plan.Buffer) {
	s.repeat(min(to.Bytes(), from.Bytes()), s.ISA.Bytes(), func(i coord) {
		s.Store(indexed(s.start(to.Span), i, 1), s.Load(s.Vector(ir.I32), indexed(s.start(from.Span), i, 1), nil), nil)
	})
}

// toStored turns a mask into bytes, and fromStored turns them back.
func (s scratch) toStored(x *ir.Value) *ir.Value {
	return s.Convert(ir.OpZExt, x, plan.StoredAs(x.Type.Elem))
}

func (s scratch) fromStored(x *ir.Value, k ir.Kind) *ir.Value {
	if k == ir.I1 {
		return s.Cmp(ir.Ne, x, s.Int(x.Type, 0))
	}
	return x
}
