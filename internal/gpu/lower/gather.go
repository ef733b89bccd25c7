package lower

import (
	"fmt"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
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

// numbers returns a function from a register's index to its element's number.
func (p *places) numbers(n numbering) func(index int) *ir.Value {
	first := p.I32(n.start)
	for axis, stride := range n.strides {
		first = p.Arith(ir.OpAdd, first, p.with(ir.OpMul, p.start(axis), stride))
	}
	return func(index int) *ir.Value {
		offset := 0
		for axis, stride := range n.strides {
			offset += p.shape.Coordinate(index, axis) * stride
		}
		return p.plus(first, offset)
	}
}

// rearranges reports whether op is a move that layouts cannot describe: a gather, or a reshape, slice or join that cuts
// across bits.
func rearranges(op *ir.Op) bool {
	switch op.Code {
	case ir.OpReshape, ir.OpSlice, ir.OpConcat, ir.OpGather:
		return sourceBits(op) == nil
	}
	return false
}

// maxVisits bounds the code of one rearrangement, in which a thread visits each of its elements once for each window.
const maxVisits = 1 << 15

func (d device) checkRearranging(op *ir.Op) error {
	if !rearranges(op) {
		return nil
	}
	source, result := op.Args[0].Type, op.Result().Type
	if op.Code == ir.OpConcat {
		source = result
	}
	bytes, each := source.Shape.Size()*sizeOf(source), max(source.Shape.Size(), result.Shape.Size())/d.threads()
	window := scratchWithin(d.target.SharedBytes / 2)
	if bytes/window*each <= maxVisits {
		return nil
	}
	return fmt.Errorf("%w: %w", thread.ErrTooLarge, diag.Errorf(op.Pos,
		"a tile of %v needs %d bytes moved through shared memory, and %s moves %d at a time: use smaller tiles or more warps",
		source.Shape, bytes, d.target.Name, window))
}

// rearrange writes op's sources to a flat array in shared memory, a window at a time, and each element looks itself up.
func (l *lowering) rearrange(op *ir.Op) {
	v, whole, parts := op.Result(), op.Args[0].Type.Shape, op.Args[:1]
	if op.Code == ir.OpConcat {
		whole, parts = v.Type.Shape, op.Args
	}
	sources := make([]tile, len(parts))
	for i, part := range parts {
		sources[i] = l.home(part)
	}
	wanted, size := l.lookups(op), sizeOf(v.Type)
	window := min(whole.Size(), l.scratchBytes/size)
	b := l.claim(window*size, 16)
	locate := func(number *ir.Value, start int) (addr, inside *ir.Value) {
		number = l.plus(number, -start)
		return l.Arith(ir.OpAdd, b.addr, l.with(ir.OpMul, number, size)), l.compare(ir.ULt, number, min(window, whole.Size()-start))
	}
	var result tile
	for start := 0; start < whole.Size(); start += window {
		if start > 0 {
			l.barrier()
		}
		n := rowMajor(whole)
		for _, t := range sources {
			places := l.placesOf(t.shape, t.Layout)
			number, owner := places.numbers(n), l.threadIs(t.Copies(), 0)
			for reg, x := range t.regs {
				if index := t.Index(reg); t.shape.Holds(index) {
					addr, inside := locate(number(index), start)
					l.StoreShared(addr, l.both(inside, owner, places.real(index)), l.toWords([]*ir.Value{x})...)
				}
			}
			if op.Code == ir.OpConcat {
				n.start += t.shape[op.Axis()] * n.strides[op.Axis()]
			}
		}
		l.barrier()
		result = l.fill(v, wanted.Layout, func(index int) *ir.Value {
			addr, inside := locate(wanted.at(index), start)
			x := l.fromWords(l.LoadShared(storable(v.Type), 1, addr, inside), v.Type)[0]
			if start > 0 {
				return l.Select(inside, x, result.at(index))
			}
			return x
		})
	}
	l.release(b)
	l.set(v, result)
}

// lookups returns, for each element of op's result, its number in the flat array.
func (l *lowering) lookups(op *ir.Op) tile {
	v, n := op.Result(), rowMajor(op.Args[0].Type.Shape)
	in, step := l.plan.layoutOf(v), 0
	switch op.Code {
	case ir.OpSlice:
		cut := op.Attr.(ir.Cut)
		n.start = cut.Start * n.strides[cut.Axis]
	case ir.OpGather:
		step, n.strides[op.Axis()] = n.strides[op.Axis()], 0
	default:
		n = rowMajor(v.Type.Shape)
	}
	number := l.placesOf(shapeOf(v), in).numbers(n)
	if op.Code != ir.OpGather {
		return l.fillShape(shapeOf(v), ir.Scalar(ir.I32), in, number)
	}
	picks := l.tile(op.Args[1], in)
	return l.fillShape(shapeOf(v), ir.Scalar(ir.I32), in, func(index int) *ir.Value {
		return l.Arith(ir.OpAdd, number(index), l.with(ir.OpMul, l.Resize(ir.OpSExt, picks.at(index), ir.I32), step))
	})
}

// histogram counts with atomic additions in shared memory.
func (l *lowering) histogram(op *ir.Op) {
	x, v := l.home(op.Args[0]), op.Result()
	mask, places := l.tile(op.Args[1], x.Layout), l.placesOf(x.shape, x.Layout)
	in, shape, bins := l.plan.layoutOf(v), shapeOf(v), v.Type.Shape.Size()
	counts := stored{shape: shape, element: v.Type.Element(), buffer: l.claim(4<<shape.Bits(), 16)}
	counts.addr, counts.Shared = counts.buffer.addr, layout.Dense(shape.Order(0), shape.Bits(), 4)
	zero := l.I32(0)
	l.write(counts, l.fill(v, in, func(int) *ir.Value { return zero }), nil, nil)
	l.barrier()
	for reg, bin := range x.regs {
		if index := x.Index(reg); x.shape.Holds(index) {
			bin = l.Resize(ir.OpZExt, bin, max(bin.Type.Elem, ir.I32))
			on := l.both(mask.regs[reg], l.compare(ir.ULt, bin, bins), places.real(index), l.threadIs(x.Copies(), 0))
			l.AtomicShared(l.Arith(ir.OpAdd, counts.addr, l.with(ir.OpShl, l.Resize(ir.OpZExt, bin, ir.I32), 2)), on, l.I32(1))
		}
	}
	l.barrier()
	l.set(v, l.read(counts, in).all())
	l.release(counts.buffer)
}
