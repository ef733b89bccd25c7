package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

const (
	cacheLine = 64

	// margin lies before and after all tiles, since a vector that holds the end of a row reaches past it.
	margin = 256
)

// span is a range of scratch memory.
type span struct{ start, end int }

// arena hands out scratch memory, lowest first, so that what has just died is used again while it is cached.
type arena struct {
	taken []span // in order
	peak  int
}

func (a *arena) take(bytes int) span {
	bytes = roundUp(bytes, cacheLine)
	start, i := margin, 0
	for ; i < len(a.taken) && a.taken[i].start-start < bytes; i++ {
		start = a.taken[i].end
	}
	a.taken = slices.Insert(a.taken, i, span{start, start + bytes})
	a.peak = max(a.peak, start+bytes+margin)
	return a.taken[i]
}

func (a *arena) release(s span) {
	a.taken = slices.DeleteFunc(a.taken, func(other span) bool { return other == s })
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// buffer is a tile in scratch memory.
type buffer struct {
	span
	kind    ir.Kind // in memory, where a mask is bytes
	strides []int   // in bytes, by extent
	padded  bool    // rows hold whole vectors, so their ends can be written without a mask
}

// heldAs returns the kind that stands for k in the vector IR.
func heldAs(k ir.Kind) ir.Kind {
	if k == ir.Ptr {
		return ir.I64
	}
	return k
}

// storedAs returns the kind that stands for k in scratch memory.
func storedAs(k ir.Kind) ir.Kind {
	if k == ir.I1 {
		return ir.I8
	}
	return heldAs(k)
}

// layOut returns a row-major buffer at the start of memory, whose rows are a multiple of unit elements.
func layOut(t ir.Type, unit int) *buffer {
	sizes := extents(t.Shape)
	b := &buffer{kind: storedAs(t.Elem), strides: make([]int, len(sizes)), padded: unit > 1}
	b.end = b.kind.Bytes()
	for axis, size := range slices.Backward(sizes) {
		b.strides[axis] = b.end
		b.end *= roundUp(size, unit)
		unit = 1
	}
	return b
}

// allocate gives a layout its place.
func (l *lowering) allocate(b *buffer) *buffer {
	b.span = l.arena.take(b.end)
	return b
}

func (l *lowering) newBuffer(t ir.Type) *buffer { return l.allocate(layOut(t, l.ISA.Lanes)) }

func (l *lowering) startOf(s span) vec.Address { return vec.Address{Base: l.scratch, Disp: s.start} }

// addressIn returns the address of the element of b at the given coordinates.
func (l *lowering) addressIn(b *buffer, coords []coord) vec.Address {
	at := l.startOf(b.span)
	for axis, c := range coords {
		at = l.offset(at, c, b.strides[axis])
	}
	return at
}

// read returns elements of a buffer that holds kind k.
func (l *lowering) read(b *buffer, k ir.Kind, at *index) vectors {
	start := l.addressIn(b, at.coords)
	if at.along == nil {
		return vectors{l.fromStored(l.loadSettled(b.kind, start), k)}
	}
	stride := b.strides[at.axis] * at.step
	return at.along.each(func(u int) *ir.Value {
		var mask *ir.Value
		if stride != b.kind.Bytes() && stride != -b.kind.Bytes() {
			mask = at.along.live // other lanes stay within the margin
		}
		return l.fromStored(l.loadStrided(b.kind, l.vectorAt(start, at.along, u, stride), stride, mask), k)
	})
}

// write sets elements of a buffer.
func (l *lowering) write(b *buffer, at *index, x vectors) {
	start := l.addressIn(b, at.coords)
	if at.along == nil {
		l.Store(start, l.toStored(x[0]), nil)
		return
	}
	stride, mask := b.strides[at.axis]*at.step, at.along.live
	if b.padded {
		mask = nil
	}
	for u := range at.along.count {
		l.storeStrided(l.vectorAt(start, at.along, u, stride), stride, l.toStored(l.Splat(x.at(u))), mask)
	}
}

func (l *lowering) toStored(x *ir.Value) *ir.Value {
	return l.Convert(ir.OpZExt, x, storedAs(x.Type.Elem))
}

func (l *lowering) fromStored(x *ir.Value, k ir.Kind) *ir.Value {
	if k == ir.I1 {
		return l.Cmp(ir.Ne, x, l.Int(x.Type, 0))
	}
	return x
}
