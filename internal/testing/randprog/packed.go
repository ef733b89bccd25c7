package randprog

import (
	"fmt"

	"github.com/tilego/tilego/internal/ir"
)

// This file holds the operands and the sums of a nest that GPUs handle several elements to an instruction.

// unpacked returns an operand of type t from fields of quantised words, each of which serves several rows.
func (s *nest) unpacked(t ir.Type) *ir.Value {
	g, kind := s.generator, pick(s.generator, ir.I32, ir.I8)
	perWord, width := kind.Bits()/4, t.Shape.Dim(1)
	rows := g.Iota(t.Shape, 0)
	row := g.Arith(ir.OpAdd, g.with(ir.OpSDiv, rows, perWord), g.Broadcast(g.with(ir.OpAnd, s.index(), 3), t.Shape))
	at := g.Arith(ir.OpAdd, g.with(ir.OpMul, row, width), g.Iota(t.Shape, 1))
	words := g.Load(g.Arith(ir.OpAddPtr, g.Broadcast(g.array(tame, kind).pointers[0], t.Shape), at), nil, nil)
	shift := pick(g, g.with(ir.OpMul, g.with(ir.OpSRem, rows, perWord), 4), g.Int(rows.Type, 1))
	fields := g.with(ir.OpAnd, g.Arith(pick(g, ir.OpAShr, ir.OpLShr), words, g.Resize(ir.OpZExt, shift, kind)), 3)
	x := g.Convert(pick(g, ir.OpSToF, ir.OpUToF), fields, t.Elem)
	return pick(g, x, g.Arith(ir.OpSub, x, g.Float(t, 2)), g.Arith(ir.OpMul, x, g.Float(t, -1)))
}

// accumulate adds small numbers that come of a sum to a matrix that all programs share.
func (s *nest) accumulate(x *ir.Value) {
	g, shape := s.generator, x.Type.Shape
	if x.Type.Elem.IsFloat() {
		x = g.Select(g.Cmp(ir.Gt, x, g.Const(x.Type, 0)), g.Float(x.Type, 1), g.Float(x.Type, -1))
		x = g.Convert(ir.OpFConvert, x, pick(g, ir.F32, ir.F32, ir.F16))
	}
	b := &buffer{fmt.Sprint("sums", len(s.buffers)), x.Type.Elem, make([]byte, shape.Size()*x.Type.Elem.Bytes())}
	base := s.Program.Func.AddParam(b.name, ir.PointerTo(x.Type.Elem))
	s.buffers, s.args = append(s.buffers, b), append(s.args, argument{buffer: len(s.buffers)})
	base.Hint = &ir.Hint{Alias: len(s.buffers), Divisibility: []int64{16}}
	at := g.Arith(ir.OpAdd, g.with(ir.OpMul, g.Iota(shape, 0), shape.Dim(1)), g.Iota(shape, 1))
	mask := g.Cmp(ir.Lt, g.Iota(shape, 1), g.Int(at.Type, int64(shape.Dim(1)-pick(g, 0, 0, 8, 3))))
	how := ir.Atomic{Update: ir.Add, Order: pick(g, ir.Relaxed, ir.AcqRel)}
	g.Value(ir.OpAtomic, x.Type, how, g.Arith(ir.OpAddPtr, g.Broadcast(base, shape), at), x, mask)
}
