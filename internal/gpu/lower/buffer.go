package lower

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// buffer is a piece of shared memory. It lives from its claim to its last release, and whoever claims it orders the
// accesses in between. [lowering.allocate] orders them with those of other buffers in the same place.
type buffer struct {
	addr         *ir.Value
	bytes, align int

	first, last int // when it lives, counted in ops
	offset      int
}

// mark is the Attr of an op that claims or releases a buffer. No mark outlasts allocation.
type mark struct {
	*buffer
	claims bool
}

func (mark) String() string      { return "mark" }
func (mark) Effects() ir.Effects { return ir.Writes }
func (mark) Check(*ir.Op) error  { return nil }

// claim returns a buffer that every thread may write at once.
func (l *lowering) claim(bytes, align int) *buffer {
	b := &buffer{bytes: bytes, align: align, addr: l.I32(0)}
	l.Do(ir.OpIntrinsic, mark{b, true})
	l.buffers = append(l.buffers, b)
	return b
}

// release says that the thread has read b. A buffer may be released many times.
func (l *lowering) release(b *buffer) {
	if b != nil {
		l.Do(ir.OpIntrinsic, mark{buffer: b})
	}
}

// barrier waits for the threads that share tiles, and orders their accesses to shared memory.
func (l *lowering) barrier() { l.barrierWith(ir.SharedOnly) }

// fullBarrier orders global memory too, for which some GPUs wait for every load in flight.
func (l *lowering) fullBarrier() { l.barrierWith(0) }

func (l *lowering) barrierWith(flags ir.Flags) {
	if l.helpers == 0 {
		l.Emit(&ir.Op{Code: ir.OpBarrier, Flags: flags})
		return
	}
	l.BarrierSync(l.I32(1), l.threads())
}

// allocate gives the buffers their places, puts a barrier before each claim of memory that another thread may still be
// reading, and returns the bytes needed.
func (l *lowering) allocate() int {
	clock := 0
	measureLives(l.Func.Body, &clock)
	total := place(l.buffers)
	for _, b := range l.buffers {
		b.addr.Def.Attr = ir.Bits(b.offset)
	}
	l.separate(l.Func.Body, nil)
	ir.Rewrite(l.Func, func(r *ir.Rewriter, op *ir.Op) {
		if _, ok := op.Attr.(mark); ok {
			r.Replace(op)
		}
	})
	return total
}

// measureLives returns the buffers that a block releases. One that a loop releases but does not claim lives to its end.
func measureLives(block *ir.Block, clock *int) (released []*buffer) {
	for _, op := range block.Ops {
		*clock++
		start := *clock
		if m, ok := op.Attr.(mark); ok {
			if m.last = start; m.claims {
				m.first = start
			} else {
				released = append(released, m.buffer)
			}
		}
		var inner []*buffer
		for _, block := range op.Blocks {
			inner = append(inner, measureLives(block, clock)...)
		}
		for _, b := range inner {
			if b.first < start && op.Code != ir.OpIf {
				b.last = *clock
			}
		}
		released = append(released, inner...)
	}
	return released
}

// smallBuffers is the room within which buffers do not share memory, which saves barriers between reductions.
const smallBuffers = 2048

// place puts each buffer, from the largest down, at the lowest offset that is free while it lives.
func place(buffers []*buffer) (total int) {
	buffers = slices.Clone(buffers)
	slices.SortStableFunc(buffers, func(a, b *buffer) int { return cmp.Or(b.align-a.align, b.bytes-a.bytes) })
	small := 0
	for i, b := range buffers {
		if b.bytes <= smallBuffers/4 {
			small += b.bytes
		}
		apart := func(other *buffer) bool {
			return other.first <= b.last && b.first <= other.last || small <= smallBuffers && max(b.bytes, other.bytes) <= smallBuffers/4
		}
		for moved := true; moved; {
			moved = false
			for _, other := range buffers[:i] {
				if b.overlaps(other) && apart(other) {
					b.offset, moved = (other.offset+other.bytes+b.align-1)/b.align*b.align, true
				}
			}
		}
		total = max(total, b.offset+b.bytes)
	}
	return total
}

func (b *buffer) overlaps(other *buffer) bool {
	return b.offset < other.offset+other.bytes && other.offset < b.offset+b.bytes
}

// separate goes through a block with the buffers that have been released since the last barrier, and returns those after it.
func (l *lowering) separate(block *ir.Block, reading []*buffer) []*buffer {
	old := block.Ops
	block.Ops = make([]*ir.Op, 0, len(old))
	for _, op := range old {
		switch m, marks := op.Attr.(mark); {
		case marks && !m.claims:
			reading = union(reading, []*buffer{m.buffer})
		case marks && slices.ContainsFunc(reading, m.overlaps):
			l.Block, reading = block, nil
			l.barrier()
		case op.Code == ir.OpBarrier || thread.CodeOf(op) == thread.BarrierSync && op.Attr.(thread.Intrinsic).Count == l.threads():
			reading = nil
		case op.Code == ir.OpIf:
			reading = union(l.separate(op.Blocks[0], reading), l.separate(op.Blocks[1], reading))
		case len(op.Blocks) > 0:
			for known := -1; known != len(reading); {
				known = len(reading)
				after := reading
				for _, inner := range op.Blocks {
					after = l.separate(inner, after)
					reading = union(reading, after)
				}
			}
		}
		block.Ops = append(block.Ops, op)
	}
	return reading
}

func union(list, more []*buffer) []*buffer {
	for _, b := range more {
		if !slices.Contains(list, b) {
			list = append(slices.Clip(list), b)
		}
	}
	return list
}
