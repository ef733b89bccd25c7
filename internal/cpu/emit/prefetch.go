package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// region is memory in rows of one length that are evenly apart, or several such matrices.
type region struct {
	start, pitch *ir.Value
	rows, bytes  int
	outer        []jump
}

// jump is how many more bytes lie between two rows of a region, once in so many rows.
type jump struct {
	bytes *ir.Value
	rows  int
}

// regionOf returns what an access of dense rows covers, from the given row on, if p can tell.
func regionOf(p predictor, access *ir.Op, row coord) (r region, ok bool) {
	pointers := access.Args[0]
	sizes := affine.Squeeze(pointers.Type.Shape)
	last := len(sizes) - 1
	along := func(axis int, to coord) *ir.Value {
		return p.element(pointers, &index{coords: withCoord(make([]coord, len(sizes)), axis, to)})
	}
	if last == 0 {
		row = coord{}
	}
	r = region{start: along(0, row), pitch: p.long(0), rows: pointers.Type.Shape.Size() / sizes[last], bytes: sizes[last] * pointers.Type.Pointee.Bytes()}
	if r.start == nil || last == 0 {
		return r, r.start != nil
	}
	pitch := func(axis int) *ir.Value { return p.sub(along(axis, coord{n: 1}), along(axis, coord{})) }
	r.pitch = pitch(last - 1)
	for axis := range last - 1 {
		r.outer = append(r.outer, jump{p.sub(pitch(axis), p.with(ir.OpMul, pitch(axis+1), sizes[axis+1])), ir.ShapeOf(sizes[axis+1 : last]...).Size()})
	}
	return r, true
}

// unless returns r, or if a condition holds as many rows from another start on, which are pitch bytes apart.
func (r region) unless(b *builder, cond, start *ir.Value, pitch int) region {
	r.start, r.pitch = b.Select(cond, start, r.start), b.Select(cond, b.long(pitch), r.pitch)
	r.outer = each(r.outer, func(j jump) jump { return jump{b.Select(cond, b.long(0), j.bytes), j.rows} })
	return r
}

// regionsAhead returns the memory that the present step prefetches, but for what stays the same each time and so is cached.
func regionsAhead(e *evaluator) (regions []region) {
	if len(e.step.Prefetches) == 0 {
		return nil
	}
	present, future := thisTime(e), nextTime(e, len(e.loops))
	for _, prefetch := range e.step.Prefetches {
		r, ok := regionOf(present, prefetch.Access, coord{})
		next, okNext := regionOf(future, prefetch.Access, coord{})
		if okNext && prefetch.Next && e.step.Kind == plan.Dot && r.start != next.start {
			next.start = afterLoops(e, prefetch.Access, next.start)
		}
		if !ok || !okNext || r.start == next.start {
			continue
		}
		if prefetch.Next {
			r = next
		}
		if e.plan.Access(prefetch.Access).Streams {
			// Reading that memory would undo what streaming saves, so the prefetches go to some that is cached anyway.
			r = r.unless(e.builder, streamsFrom(e, prefetch.Access, r.start), e.scratch.base, 0)
		}
		if left := e.packedFrom[prefetch.Access]; left.usable() && prefetch.Next {
			// What an earlier program left is likely to go on, and then the operand itself is never read.
			r = r.unless(e.builder, left.value.found, left.value.next, r.bytes)
		}
		regions = append(regions, r)
	}
	return regions
}

// nextPanels returns the panels that a dot will read in place next, if it has the time to prefetch them: they are mostly
// weights, which no cache holds.
func nextPanels(e *evaluator, op *ir.Op) *region {
	p, load := op.Attr.(matmul.Microkernel).Packing, op.Args[1].Def
	if !p.ByRows && (!p.InPlace() || p.M < 2*p.Block.Rows) || e.step.Panels.Source != plan.Loaded {
		return nil
	}
	r, ok := regionOf(nextTime(e, len(e.loops)), load, coord{})
	if !ok {
		return nil
	}
	r.start = afterLoops(e, load, r.start)
	return &r
}

// maxPart bounds the bytes of a region that are asked for at once.
const maxPart = 16 * plan.CacheLine

// prefetch asks for one of a number of equal parts of the region.
func (r region) prefetch(b *builder, part *ir.Value, parts int) {
	perRow := max(parts/r.rows, 1)
	share := (r.bytes + perRow - 1) / perRow
	if perRow*r.rows < parts {
		part = b.with(ir.OpUMin, part, perRow*r.rows-1)
	}
	at := b.add(r.start, b.with(ir.OpMul, part, share))
	if r.rows > 1 {
		at = b.add(at, b.Arith(ir.OpMul, b.quotient(part, perRow), b.with(ir.OpSub, r.pitch, perRow*share)))
	}
	for _, j := range r.outer {
		at = b.add(at, b.Arith(ir.OpMul, b.quotient(part, perRow*j.rows), j.bytes))
	}
	for offset := 0; offset < min(share, maxPart); offset += plan.CacheLine {
		b.Prefetch(vec.Address{Base: at, Disp: offset}, r.rows*r.bytes > plan.MaxIntoL1(b.ISA))
	}
}
