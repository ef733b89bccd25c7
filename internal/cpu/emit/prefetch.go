package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// region is memory in rows of one length that are evenly apart.
type region struct {
	start, pitch *ir.Value
	rows, bytes  int
}

// regionOf returns what an access of dense rows covers, from the given row on, if p can tell.
func regionOf(p predictor, access *ir.Op, row coord) (r region, ok bool) {
	pointers := access.Args[0]
	sizes := affine.Squeeze(pointers.Type.Shape)
	last := len(sizes) - 1
	rowStart := func(row coord) *ir.Value { return p.element(pointers, &index{coords: []coord{row, {}}[1-last:]}) }
	r = region{start: rowStart(row), pitch: p.long(0), rows: pointers.Type.Shape.Size() / sizes[last], bytes: sizes[last] * pointers.Type.Pointee.Bytes()}
	if r.start != nil && last > 0 {
		r.pitch = p.sub(rowStart(coord{n: 1}), rowStart(coord{}))
	}
	return r, r.start != nil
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
			streams := streamsFrom(e, prefetch.Access, r.start)
			r.start, r.pitch = e.Select(streams, e.scratch.base, r.start), e.Select(streams, e.long(0), r.pitch)
		}
		if left := e.packedFrom[prefetch.Access]; left.usable() && prefetch.Next {
			// What an earlier program left is likely to go on, and then the operand itself is never read.
			p := left.value
			r.start, r.pitch = e.Select(p.found, p.next, r.start), e.Select(p.found, e.long(r.bytes), r.pitch)
		}
		regions = append(regions, r)
	}
	return regions
}

// nextPanels returns the panels that a dot will read in place next, if it has the time to prefetch them: they are mostly
// weights, which no cache holds.
func nextPanels(e *evaluator, op *ir.Op) *region {
	p, load := op.Attr.(matmul.Microkernel).Packing, op.Args[1].Def
	if !p.InPlace() || p.M < 2*p.Block.Rows || e.step.Panels.Source != plan.Loaded {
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
	for offset := 0; offset < min(share, maxPart); offset += plan.CacheLine {
		b.Prefetch(vec.Address{Base: at, Disp: offset}, r.rows*r.bytes > plan.MaxIntoL1(b.ISA))
	}
}
