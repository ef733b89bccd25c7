package randprog

import (
	"fmt"

	"github.com/tilego/tilego/internal/ir"
)

// spell writes an access to a nest's matrices as Triton's authors do: with the matrix's place added to the base, and most
// often with offsets of 32 bits.
func (s *nest) spell(a ir.ViewAccess) (pointers, mask *ir.Value) {
	g, kind := s.generator, pick(s.generator, ir.I32, ir.I32, ir.I64)
	number := func(v *ir.Value) *ir.Value { return g.Convert(ir.OpNarrow, v, kind) }
	pointers, mask = g.Broadcast(s.matrixAt(a), a.Tile), g.Bool(a.Tile, true)
	for axis := range 2 {
		line := g.Convert(ir.OpSExt, g.line(a.Tile, axis), kind)
		spread := func(v *ir.Value) *ir.Value { return g.Broadcast(number(v), line.Type.Shape) }
		start, size := spread(a.Offsets[1+axis]), spread(a.Sizes[1+axis])
		index := g.Arith(ir.OpAdd, start, line)
		inside := pick(g,
			g.Cmp(ir.Lt, index, size), g.Cmp(ir.Lt, index, size), g.Cmp(ir.Gt, size, index), g.Cmp(ir.Lt, line, g.Arith(ir.OpSub, size, start)))
		if !a.HasUnitStride(axis) && g.chance(20) {
			inside = g.Cmp(ir.Le, index, g.with(ir.OpSub, size, 1))
		}
		inside = g.Arith(ir.OpAnd, inside, g.Cmp(ir.Ge, start, g.Int(line.Type, 0)))
		pointers = g.Arith(ir.OpAddPtr, pointers, g.Broadcast(g.Arith(ir.OpMul, index, spread(a.Strides[1+axis])), a.Tile))
		mask = g.Arith(ir.OpAnd, mask, g.Broadcast(inside, a.Tile))
	}
	return pointers, mask
}

func (s *nest) matrixAt(a ir.ViewAccess) *ir.Value {
	return s.at(a.Base, s.Arith(ir.OpMul, a.Offsets[0], a.Strides[0]))
}

// rebase writes such an access as block pointers do: to a view of the one matrix.
func (s *nest) rebase(a ir.ViewAccess) *ir.Value {
	return s.View(s.matrixAt(a), a.Sizes[1:], a.Strides[1:], a.Tile)
}

func (s *nest) loadByPointers(a ir.ViewAccess) *ir.Value {
	if s.chance(25) {
		return s.ViewLoad(s.rebase(a), s.Const(a.Base.Type.Loaded(), 0), a.Offsets[1:], 0)
	}
	pointers, mask := s.spell(a)
	return s.Load(pointers, mask, nil)
}

func (s *nest) storeByPointers(a ir.ViewAccess, x *ir.Value) {
	if s.chance(25) {
		s.ViewStore(s.rebase(a), x, a.Offsets[1:], 0)
		return
	}
	pointers, mask := s.spell(a)
	s.Store(pointers, x, mask)
}

// wrappedProduct is the product of Triton's tutorial, whose rows and columns wrap, and whose loop carries its pointers. It
// may start below zero, and its store may or may not discard what has wrapped.
func (s *nest) wrappedProduct() {
	g, depth := s.generator, s.a.Shape.Dim(1)
	const middle = 170 * 192
	stride, k, result := 192, g.given(ir.I32, pick(g, 96, 144, 192)), s.sum.Shape
	if s.ragged {
		stride, k = 191, g.given(ir.I32, pick(g, 97, 150, 191))
	}
	var starts, masks []*ir.Value
	for axis, t := range []ir.Type{s.a, s.b} {
		length := result.Dim(axis)
		first := g.Arith(ir.OpSDiv, g.with(ir.OpSub, g.with(ir.OpAnd, g.program, 3), pick(g, 0, 0, 0, 2)), g.given(ir.I32, pick(g, 1, 2)))
		line, size := g.line(t.Shape, axis), pick(g, 16, 48, 64, 128, 160, 133)
		spread := func(v *ir.Value) *ir.Value { return g.Broadcast(v, line.Type.Shape) }
		index, bound := g.Arith(ir.OpAdd, spread(g.with(ir.OpMul, first, length)), line), spread(g.given(ir.I32, size))
		wrapped := g.Arith(ir.OpSRem, index, bound)
		if g.chance(25) {
			index = g.Arith(ir.OpAdd, spread(g.with(ir.OpMul, g.program, length)), line)
			wrapped = g.Select(g.Cmp(ir.Lt, index, bound), index, g.Int(line.Type, 0))
		}
		rows := g.Broadcast(g.Arith(ir.OpMul, wrapped, spread(g.given(ir.I32, stride))), t.Shape)
		base := g.at(g.array(tame, t.Elem).pointers[0], g.i32(middle))
		starts = append(starts, g.at(base, g.Arith(ir.OpAdd, rows, g.Broadcast(g.line(t.Shape, 1-axis), t.Shape))))
		kept := pick(g, bound, bound, bound, bound, bound, bound, bound, g.with(ir.OpAdd, bound, 16))
		masks = append(masks, g.Broadcast(g.Cmp(ir.Lt, index, kept), result))
	}
	sum := g.For(g.i32(0), k, g.i32(depth), append(starts, g.Const(s.sum, 0)), func(i *ir.Value, carried []*ir.Value) (next []*ir.Value) {
		var tiles []*ir.Value
		for axis, p := range carried[:2] {
			line := g.line(p.Type.Shape, 1-axis)
			inside := g.Cmp(ir.Lt, line, g.Broadcast(g.Arith(ir.OpSub, k, i), line.Type.Shape))
			tiles = append(tiles, g.Load(p, g.Broadcast(inside, p.Type.Shape), nil))
			next = append(next, g.Arith(ir.OpAddPtr, p, g.Broadcast(g.i32(depth), p.Type.Shape)))
		}
		return append(next, g.Dot(tiles[0], tiles[1], carried[2], s.flags))
	})[2]
	out := &buffer{fmt.Sprint("matrix", len(g.buffers)), s.sum.Elem, make([]byte, g.programs()*result.Size()*s.sum.Elem.Bytes())}
	place := g.Arith(ir.OpAdd, g.Broadcast(g.with(ir.OpMul, g.line(result, 0), result.Dim(1)), result), g.Broadcast(g.line(result, 1), result))
	g.Store(g.at(g.at(s.parameter(out), g.with(ir.OpMul, g.program, result.Size())), place), sum, g.Arith(ir.OpAnd, masks[0], masks[1]))
}
