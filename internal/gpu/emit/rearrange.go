package emit

import (
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// numbering says where the elements of a tile are in a flat array.
type numbering struct {
	start   int
	strides []int
}

func rowMajor(shape ir.Shape) numbering {
	n := numbering{strides: make([]int, shape.Rank())}
	for axis := range n.strides {
		n.strides[axis] = shape.Stride(axis)
	}
	return n
}

// of returns a function from a register's index to its element's number.
func (n numbering) of(e *emitter, places *tile.Places) func(index int) *ir.Value {
	first := e.I32(n.start)
	for axis, stride := range n.strides {
		first = e.Arith(ir.OpAdd, first, e.Imm(ir.OpMul, places.Start(axis), stride))
	}
	return func(index int) *ir.Value {
		offset := 0
		for axis, stride := range n.strides {
			offset += places.Shape.Coordinate(index, axis) * stride
		}
		return e.AddImm(first, offset)
	}
}

// rearrange does a move that layouts cannot describe. It writes op's sources to a flat array in shared memory, a window
// at a time, and each element of the result looks itself up.
func rearrange(e *emitter, op *ir.Op) {
	v, whole, parts := op.Result(), op.Args[0].Type.Shape, op.Args[:1]
	if op.Code == ir.OpConcat {
		whole, parts = v.Type.Shape, op.Args
	}
	sources := make([]tile.Distributed, len(parts))
	for i, part := range parts {
		sources[i] = e.planned(part)
	}
	wanted, size := lookups(e, op), layout.ElementBytes(v.Type)
	window := min(whole.Size(), e.Scratch/size)
	buffer := e.Claim(window*size, 16)
	locate := func(number *ir.Value, start int) (addr, inside *ir.Value) {
		number = e.AddImm(number, -start)
		return e.Arith(ir.OpAdd, buffer, e.Imm(ir.OpMul, number, size)), e.CmpImm(ir.ULt, number, min(window, whole.Size()-start))
	}
	var result tile.Distributed
	for start := 0; start < whole.Size(); start += window {
		if start > 0 {
			e.Sync()
		}
		n := rowMajor(whole)
		for _, x := range sources {
			places := tile.PlacesOf(e.Builder, x.Shape, x.Layout)
			number, owns := n.of(e, places), e.Owns(x.Layout)
			for reg, element := range x.Values {
				if index := x.Index(reg); x.Shape.Holds(index) {
					addr, inside := locate(number(index), start)
					e.StoreShared(addr, e.And(inside, owns, places.Inside(index)), tile.ToWords(e.Builder, element)...)
				}
			}
			if op.Code == ir.OpConcat {
				n.start += x.Shape[op.Axis()] * n.strides[op.Axis()]
			}
		}
		e.Sync()
		result = e.fill(v, wanted.Layout, func(index int) *ir.Value {
			addr, inside := locate(wanted.At(index), start)
			x := tile.FromWords(e.Builder, e.LoadShared(layout.StoredKind(v.Type), 1, addr, inside), v.Type)[0]
			if start > 0 {
				return e.Select(inside, x, result.At(index))
			}
			return x
		})
	}
	e.Release(buffer)
	e.set(v, result)
}

// lookups returns, for each element of op's result, its number in the flat array.
func lookups(e *emitter, op *ir.Op) tile.Distributed {
	v, n := op.Result(), rowMajor(op.Args[0].Type.Shape)
	in, step := e.plan.Layout(v), 0
	switch op.Code {
	case ir.OpSlice:
		cut := op.Attr.(ir.Cut)
		n.start = cut.Start * n.strides[cut.Axis]
	case ir.OpGather:
		step, n.strides[op.Axis()] = n.strides[op.Axis()], 0
	default:
		n = rowMajor(v.Type.Shape)
	}
	number := n.of(e, e.places(v, in))
	if op.Code != ir.OpGather {
		return tile.Fill(e.Builder, layout.ShapeOf(v), ir.Scalar(ir.I32), in, number)
	}
	picks := e.in(op.Args[1], in)
	return tile.Fill(e.Builder, layout.ShapeOf(v), ir.Scalar(ir.I32), in, func(index int) *ir.Value {
		return e.Arith(ir.OpAdd, number(index), e.Imm(ir.OpMul, e.Resize(ir.OpSExt, picks.At(index), ir.I32), step))
	})
}

// histogram counts with atomic additions in shared memory.
func histogram(e *emitter, op *ir.Op) {
	x, v := e.planned(op.Args[0]), op.Result()
	mask, places := e.in(op.Args[1], x.Layout), e.places(op.Args[0], x.Layout)
	in, shape, bins := e.plan.Layout(v), layout.ShapeOf(v), v.Type.Shape.Size()
	counts := tile.NewShared(e.Builder, shape, v.Type, layout.Dense(shape.Order(0), shape.Bits(), 4), layout.Bytes(v), 16)
	zero := e.I32(0)
	counts.Write(e.Builder, e.fill(v, in, func(int) *ir.Value { return zero }))
	e.Sync()
	for reg, bin := range x.Values {
		if index := x.Index(reg); x.Shape.Holds(index) {
			bin = e.Resize(ir.OpZExt, bin, max(bin.Type.Elem, ir.I32))
			on := e.And(mask.Values[reg], e.CmpImm(ir.ULt, bin, bins), places.Inside(index), e.Owns(x.Layout))
			e.AtomicShared(e.Arith(ir.OpAdd, counts.Addr, e.Imm(ir.OpShl, e.Resize(ir.OpZExt, bin, ir.I32), 2)), on, e.I32(1))
		}
	}
	e.Sync()
	e.set(v, counts.Read(e.Builder, in))
	e.Release(counts.Buffer)
}
