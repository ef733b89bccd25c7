package smem

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Buffer is a piece of shared memory that has its place. Those that are never in use together may overlap.
type Buffer struct {
	Pos           diag.Pos
	Offset, Bytes int
}

// buffer is a Buffer with its life, counted in ops.
type buffer struct {
	request
	pos         diag.Pos
	first, last int
	offset      int
}

func (b *buffer) overlaps(other *buffer) bool {
	return b.offset < other.offset+other.bytes && other.offset < b.offset+b.bytes
}

type allocator struct {
	f       *ir.Func
	users   Users
	buffers map[*ir.Value]*buffer // by address
	clock   int
}

// Allocate gives f's buffers their places, and returns them with the bytes that they take. None of this package's ops is left.
func Allocate(f *ir.Func, users Users) (placed []Buffer, bytes int) {
	a := &allocator{f: f, users: users, buffers: map[*ir.Value]*buffer{}}
	a.measureLives(f.Body)
	if len(a.buffers) == 0 {
		return nil, 0
	}
	buffers := slices.SortedFunc(maps.Values(a.buffers), func(x, y *buffer) int { return x.id - y.id })
	bytes = place(buffers)
	a.separate(f.Body, nil)
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch op.Attr.(type) {
		case mark:
			r.Replace(op)
		case request:
			op.Code, op.Attr = ir.OpConst, ir.Bits(a.buffers[op.Result()].offset)
		}
	})
	for _, b := range buffers {
		placed = append(placed, Buffer{b.pos, b.offset, b.bytes})
	}
	return placed, bytes
}

// measureLives returns the buffers that a block releases. One that a loop releases but does not claim lives to the loop's end.
func (a *allocator) measureLives(block *ir.Block) (released []*buffer) {
	for _, op := range block.Ops {
		a.clock++
		start := a.clock
		switch op.Attr {
		case claim:
			a.buffers[op.Args[0]] = &buffer{request: op.Args[0].Def.Attr.(request), pos: op.Pos, first: start, last: start}
		case release:
			b := a.buffers[op.Args[0]]
			b.last = start
			released = append(released, b)
		}
		var inner []*buffer
		for _, block := range op.Blocks {
			inner = append(inner, a.measureLives(block)...)
		}
		for _, b := range inner {
			if b.first < start && op.IsLoop() {
				b.last = a.clock
			}
		}
		released = append(released, inner...)
	}
	return released
}

// Buffers of up to smallBuffer bytes do not share memory until they add up to smallBuffers, which saves barriers between reductions.
const (
	smallBuffer  = 512
	smallBuffers = 2048
)

// place puts each buffer, from the largest down, at the lowest offset that is free while it lives.
func place(buffers []*buffer) (total int) {
	buffers = slices.Clone(buffers)
	slices.SortStableFunc(buffers, func(a, b *buffer) int { return cmp.Or(b.align-a.align, b.bytes-a.bytes) })
	small := 0
	for i, b := range buffers {
		if b.bytes <= smallBuffer {
			small += b.bytes
		}
		conflicts := func(other *buffer) bool {
			liveTogether := other.first <= b.last && b.first <= other.last
			return b.overlaps(other) && (liveTogether || small <= smallBuffers && max(b.bytes, other.bytes) <= smallBuffer)
		}
		for moved := true; moved; {
			moved = false
			for _, other := range buffers[:i] {
				if conflicts(other) {
					b.offset, moved = layout.RoundUp(other.offset+other.bytes, b.align), true
				}
			}
		}
		total = max(total, b.offset+b.bytes)
	}
	return total
}

// separate puts a barrier before each claim of memory that another thread may still be reading. It takes the buffers that
// have been released since the last barrier before a block, and returns those after it.
func (a *allocator) separate(block *ir.Block, reading []*buffer) []*buffer {
	old := block.Ops
	block.Ops = make([]*ir.Op, 0, len(old))
	for _, op := range old {
		switch {
		case op.Attr == release:
			reading = union(reading, []*buffer{a.buffers[op.Args[0]]})
		case op.Attr == claim && slices.ContainsFunc(reading, a.buffers[op.Args[0]].overlaps):
			a.users.Barrier(&thread.Builder{Builder: ir.Builder{Func: a.f, Block: block, Pos: op.Pos}}, ir.SharedOnly)
			reading = nil
		case a.users.isBarrier(op):
			reading = nil
		case op.Code == ir.OpIf:
			reading = union(a.separate(op.Blocks[0], reading), a.separate(op.Blocks[1], reading))
		case op.IsLoop():
			reading = a.separateLoop(op, reading)
		}
		block.Ops = append(block.Ops, op)
	}
	return reading
}

// separateLoop goes round a loop until no more buffers reach its start.
func (a *allocator) separateLoop(loop *ir.Op, reading []*buffer) []*buffer {
	for known := -1; known != len(reading); {
		known = len(reading)
		after := reading
		for _, block := range loop.Blocks {
			after = a.separate(block, after)
			reading = union(reading, after)
		}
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
