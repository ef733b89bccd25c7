package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// leastRaggedBytes is the length of row from which wide accesses make up for the way through shared memory.
const leastRaggedBytes = 1024

// raggedRow is a row of narrow elements in a view, which may start anywhere. A copy of it in shared memory starts as far
// into a vector as the row does, so that all but its ends move in whole, aligned vectors.
type raggedRow struct {
	*lowering
	places *places
	axis   int
	size   int // of an element
	width  int // of a vector

	member  *ir.Value // the thread's number among those that share the row
	members int
	global  *ir.Value // the start of the vector that holds the first element
	shared  *ir.Value // its copy
	buffer  *buffer
	start   *ir.Value // the bytes from there to the first element
	end     *ir.Value // and to the end of the last that is in the view
}

// raggedRowOf prepares an access whose rows each belong to whole warps, or returns nil if that is not so or would not pay.
func (l *lowering) raggedRowOf(op *ir.Op, p pattern, in layout.Layout) *raggedRow {
	if !isViewAccess(op) || op.Has(ir.Volatile) || p.run == 0 || p.size<<p.vector >= 4 || p.size*p.shape[p.axis] < leastRaggedBytes {
		return nil
	}
	a, along := op.ViewAccess(), p.shape.Axis(p.axis)
	r := &raggedRow{lowering: l, places: l.placesOf(p.shape, in), axis: p.axis, size: p.size, width: l.target.VectorBytes}
	rows, rowBytes := layout.Without(in.Warps, along), roundUp(p.size*p.shape[p.axis], r.width)+r.width
	if len(layout.Without(slices.Concat(in.Regs, in.Lanes), along)) > 0 || in.Copies() != 0 || rowBytes<<len(rows) > l.scratchBytes ||
		l.facts.Of(a.Offsets[a.Leading()+p.axis]).Min < 0 || l.target.WarpSize < 2*r.width/r.size || op.Args[0].Type.Pointee == ir.I1 {
		return nil
	}
	sharing := layout.Without(in.Threads(), rows)
	r.member, r.members = l.threadPart(in, sharing), 1<<len(sharing)
	r.buffer = l.claim(rowBytes<<len(rows), r.width)
	r.shared = l.Arith(ir.OpAdd, r.buffer.addr, l.with(ir.OpMul, l.threadPart(in, rows), rowBytes))

	first, inside := l.scalar(a.Base), r.places.real(0)
	var count *ir.Value
	for axis, offset := range l.scalars(a.Offsets) {
		own, size := axis-a.Leading(), l.scalar(a.Sizes[axis])
		if own == p.axis {
			count = l.clamped(l.Arith(ir.OpSub, size, offset), p.shape[own])
		} else {
			if own >= 0 {
				offset = l.Arith(ir.OpAdd, offset, l.Convert(ir.OpZExt, r.places.start(own), ir.I64))
			}
			if !a.Inside.Has(axis) {
				inside = l.both(inside, l.compare(ir.Ge, offset, 0), l.Cmp(ir.Lt, offset, size))
			}
		}
		first = l.Arith(ir.OpAddPtr, first, l.Arith(ir.OpMul, offset, l.scalar(a.Strides[axis])))
	}
	if a.Inside.Has(a.Leading() + p.axis) {
		count = l.I32(p.shape[p.axis])
	}
	r.start = l.with(ir.OpAnd, l.Convert(ir.OpNarrow, l.Cast(first, ir.Scalar(ir.I64)), ir.I32), r.width-r.size)
	r.end = l.Arith(ir.OpAdd, r.start, l.with(ir.OpMul, l.pick(inside, count, l.I32(0)), r.size))
	r.global = l.Arith(ir.OpAddPtr, l.Cast(first, ir.PointerTo(ir.I8)), l.Arith(ir.OpSub, l.I32(0), r.start))
	return r
}

// pieces calls move for each of the thread's vectors, and for its element of the two vectors that the row cuts.
func (r *raggedRow) pieces(move func(p, addr, on *ir.Value, k ir.Kind, n int)) {
	at := func(bytes *ir.Value, more int, on *ir.Value, k ir.Kind, n int) {
		p := r.Arith(ir.OpAddPtr, r.Arith(ir.OpAddPtr, r.global, bytes), r.I32(more))
		move(p, r.plus(r.Arith(ir.OpAdd, r.shared, bytes), more), on, k, n)
	}
	own := r.with(ir.OpMul, r.member, r.width)
	for first := 0; first < r.size*r.places.shape[r.axis]; first += r.members * r.width {
		on := r.compare(ir.Ge, r.Arith(ir.OpSub, r.end, own), first+r.width)
		if first == 0 {
			on = r.both(on, r.Cmp(ir.Ge, own, r.start))
		}
		at(own, first, on, ir.I32, r.width/4)
	}
	own = r.with(ir.OpMul, r.member, r.size)
	head, last := r.compare(ir.Lt, own, r.width), r.with(ir.OpAnd, r.end, -r.width)
	own = r.Select(head, own, r.Arith(ir.OpAdd, r.plus(own, -r.width), last))
	cut := r.Select(head, r.compare(ir.Gt, r.start, 0), r.Cmp(ir.Ge, last, r.start))
	at(own, 0, r.both(cut, r.Cmp(ir.Ge, own, r.start), r.Cmp(ir.Lt, own, r.end)), ir.IntKind(8*r.size), 1)
}

// element returns the shared address of a register's element, and whether that is past the row's end.
func (r *raggedRow) element(index int) (addr, beyond *ir.Value) {
	own := r.Arith(ir.OpAdd, r.start, r.with(ir.OpMul, r.places.start(r.axis), r.size))
	bytes := r.size * r.places.shape.Coordinate(index, r.axis)
	return r.plus(r.Arith(ir.OpAdd, r.shared, own), bytes), r.compare(ir.Le, r.Arith(ir.OpSub, r.end, own), bytes)
}

func (r *raggedRow) meet() {
	if r.members == r.target.WarpSize {
		r.SyncWarp()
	} else {
		r.barrier()
	}
}

func (r *raggedRow) load(op *ir.Op) tile {
	var writes []func()
	r.pieces(func(p, addr, on *ir.Value, k ir.Kind, n int) {
		words := r.LoadGlobal(r.flagsOf(op), k, n, p, on)
		writes = append(writes, func() { r.StoreShared(addr, on, words...) })
	})
	for _, write := range writes {
		write()
	}
	r.meet()
	defer r.release(r.buffer)
	// Most rows fill their tile. A shorter one is padded in the copy, so that reading needs no test for each element.
	pad, short := r.scalar(op.Args[1]), r.compare(ir.Lt, r.Arith(ir.OpSub, r.end, r.start), r.size*r.places.shape[r.axis])
	r.If(short, func() []*ir.Value {
		arm := *r
		arm.places = r.placesOf(r.places.shape, r.places.in) // what it remembers holds in this arm only
		arm.pad(pad)
		return nil
	}, nil)
	return r.fill(op.Result(), r.places.in, func(index int) *ir.Value {
		addr, _ := r.element(index)
		return r.LoadShared(op.Result().Type.Elem, 1, addr, r.places.realAlong(index, r.axis), pad)[0]
	})
}

// pad writes value to those of the thread's elements that are past the row's end.
func (r *raggedRow) pad(value *ir.Value) {
	for reg := range r.places.in.Len() {
		if index := r.places.in.Index(reg); r.places.shape.Holds(index) {
			addr, beyond := r.element(index)
			r.StoreShared(addr, r.both(beyond, r.places.realAlong(index, r.axis)), value)
		}
	}
}

func (r *raggedRow) store(op *ir.Op, x tile) {
	for reg, value := range x.regs {
		if index := x.Index(reg); x.shape.Holds(index) {
			addr, _ := r.element(index)
			r.StoreShared(addr, r.places.realAlong(index, r.axis), value)
		}
	}
	r.meet()
	r.pieces(func(p, addr, on *ir.Value, k ir.Kind, n int) {
		r.StoreGlobal(r.flagsOf(op), p, on, r.LoadShared(k, n, addr, on)...)
	})
	r.release(r.buffer)
}
