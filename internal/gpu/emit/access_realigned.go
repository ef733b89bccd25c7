package emit

import (
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/tile"
	"github.com/tilego/tilego/internal/ir"
)

// realignedRow is a thread's row of an access that goes as [plan.Rows] says.
type realignedRow struct {
	*emitter
	places *tile.Places
	flags  thread.Flags
	axis   int
	size   int // of an element
	width  int // of a vector

	member  *ir.Value // the thread's number among those that share the row
	members int
	global  *ir.Value // the start of the vector that holds the first element
	shared  *ir.Value // its copy
	buffer  *ir.Value
	start   *ir.Value // the bytes from there to the first element
	end     *ir.Value // and to the end of the last that is in the view
}

func newRealignedRow(e *emitter, op *ir.Op, a *plan.Access) *realignedRow {
	in, rows := a.Layout, a.Rows
	r := &realignedRow{
		emitter: e, places: e.places(op.Args[0], in), flags: a.Flags, axis: a.Axis, size: op.Args[0].Type.Pointee.Bytes(), width: e.Target.VectorBytes,
	}
	sharing := layout.Without(in.Threads(), rows.Warps)
	r.member, r.members = e.ThreadPart(in, sharing), 1<<len(sharing)
	r.buffer = e.Claim(rows.Bytes<<len(rows.Warps), r.width)
	r.shared = e.Arith(ir.OpAdd, r.buffer, e.Imm(ir.OpMul, e.ThreadPart(in, rows.Warps), rows.Bytes))
	r.find(op.ViewAccess())
	return r
}

// find works out where the row starts and ends in global memory.
func (r *realignedRow) find(a ir.ViewAccess) {
	first, inside, length := r.scalar(a.Base), r.places.Inside(0), r.places.Shape[r.axis]
	var count *ir.Value
	for axis, offset := range r.scalars(a.Offsets) {
		own, size := axis-a.Leading(), r.scalar(a.Sizes[axis])
		if own == r.axis {
			count = r.Clamp(r.Arith(ir.OpSub, size, offset), length)
		} else {
			if own >= 0 {
				offset = r.Arith(ir.OpAdd, offset, r.Convert(ir.OpZExt, r.places.Start(own), ir.I64))
			}
			if !a.Inside.Has(axis) {
				inside = r.And(inside, r.CmpImm(ir.Ge, offset, 0), r.Cmp(ir.Lt, offset, size))
			}
		}
		first = r.Arith(ir.OpAddPtr, first, r.Arith(ir.OpMul, offset, r.scalar(a.Strides[axis])))
	}
	if a.Inside.Has(a.Leading() + r.axis) {
		count = r.I32(length)
	}
	r.start = r.Imm(ir.OpAnd, r.Convert(ir.OpNarrow, r.Cast(first, ir.Scalar(ir.I64)), ir.I32), r.width-r.size)
	r.end = r.Arith(ir.OpAdd, r.start, r.Imm(ir.OpMul, r.Pick(inside, count, r.I32(0)), r.size))
	r.global = r.Arith(ir.OpAddPtr, r.Cast(first, ir.PointerTo(ir.I8)), r.Arith(ir.OpSub, r.I32(0), r.start))
}

// pieces calls move for each of the thread's vectors, and for its element of the two vectors that the row cuts.
func (r *realignedRow) pieces(move func(p, addr, on *ir.Value, k ir.Kind, n int)) {
	at := func(bytes *ir.Value, more int, on *ir.Value, k ir.Kind, n int) {
		p := r.Arith(ir.OpAddPtr, r.Arith(ir.OpAddPtr, r.global, bytes), r.I32(more))
		move(p, r.AddImm(r.Arith(ir.OpAdd, r.shared, bytes), more), on, k, n)
	}
	own := r.Imm(ir.OpMul, r.member, r.width)
	for first := 0; first < r.size*r.places.Shape[r.axis]; first += r.members * r.width {
		on := r.CmpImm(ir.Ge, r.Arith(ir.OpSub, r.end, own), first+r.width)
		if first == 0 {
			on = r.And(on, r.Cmp(ir.Ge, own, r.start))
		}
		at(own, first, on, ir.I32, r.width/4)
	}
	own = r.Imm(ir.OpMul, r.member, r.size)
	head, last := r.CmpImm(ir.Lt, own, r.width), r.Imm(ir.OpAnd, r.end, -r.width)
	own = r.Select(head, own, r.Arith(ir.OpAdd, r.AddImm(own, -r.width), last))
	cut := r.Select(head, r.CmpImm(ir.Gt, r.start, 0), r.Cmp(ir.Ge, last, r.start))
	at(own, 0, r.And(cut, r.Cmp(ir.Ge, own, r.start), r.Cmp(ir.Lt, own, r.end)), ir.IntKind(8*r.size), 1)
}

// element returns the shared address of a register's element, and whether that is past the row's end.
func (r *realignedRow) element(index int) (addr, beyond *ir.Value) {
	own := r.Arith(ir.OpAdd, r.start, r.Imm(ir.OpMul, r.places.Start(r.axis), r.size))
	bytes := r.size * r.places.Shape.Coordinate(index, r.axis)
	return r.AddImm(r.Arith(ir.OpAdd, r.shared, own), bytes), r.CmpImm(ir.Le, r.Arith(ir.OpSub, r.end, own), bytes)
}

// syncRow waits for the threads that share the row.
func (r *realignedRow) syncRow() {
	if r.members == r.Target.WarpSize {
		r.SyncWarp()
	} else {
		r.Sync()
	}
}

func (r *realignedRow) load(op *ir.Op) tile.Distributed {
	var writes []func() // which come after all the loads, so that those are in flight together
	r.pieces(func(p, addr, on *ir.Value, k ir.Kind, n int) {
		words := r.LoadGlobal(r.flags, k, n, p, on)
		writes = append(writes, func() { r.StoreShared(addr, on, words...) })
	})
	for _, write := range writes {
		write()
	}
	r.syncRow()
	// Most rows fill their tile. A shorter one is padded in the copy, so that reading needs no test for each element.
	pad, short := r.scalar(op.Fill()), r.CmpImm(ir.Lt, r.Arith(ir.OpSub, r.end, r.start), r.size*r.places.Shape[r.axis])
	r.When(short, func() {
		arm := *r
		arm.places = tile.PlacesOf(r.Builder, r.places.Shape, r.places.Layout) // what it remembers holds in this arm only
		arm.pad(pad)
	})
	x := r.fill(op.Result(), r.places.Layout, func(index int) *ir.Value {
		addr, _ := r.element(index)
		return r.LoadShared(op.Result().Type.Elem, 1, addr, r.places.InsideAlong(index, r.axis), pad)[0]
	})
	r.Release(r.buffer)
	return x
}

// pad writes value to those of the thread's elements that are past the row's end.
func (r *realignedRow) pad(value *ir.Value) {
	for reg := range r.places.Layout.Len() {
		if index := r.places.Layout.Index(reg); r.places.Shape.Holds(index) {
			addr, beyond := r.element(index)
			r.StoreShared(addr, r.And(beyond, r.places.InsideAlong(index, r.axis)), value)
		}
	}
}

func (r *realignedRow) store(x tile.Distributed) {
	for reg, value := range x.Values {
		if index := x.Index(reg); x.Shape.Holds(index) {
			addr, _ := r.element(index)
			r.StoreShared(addr, r.places.InsideAlong(index, r.axis), value)
		}
	}
	r.syncRow()
	r.pieces(func(p, addr, on *ir.Value, k ir.Kind, n int) {
		r.StoreGlobal(r.flags, p, on, r.LoadShared(k, n, addr, on)...)
	})
	r.Release(r.buffer)
}
