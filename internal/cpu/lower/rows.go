package lower

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// rows gives the addresses of a tile's rows, a few at a time, to a step that wants to go along several at once.
// A row that lies whole in memory is left there. Any other is computed into a strip that stays in the first cache.
type rows struct {
	*lowering
	v      *ir.Value
	axis   int     // the extent along which the rows of a strip follow each other
	kind   ir.Kind // in memory
	length int
	strip  span
	table  span // of the addresses
}

// rowsOf starts on v, at most count rows at a time. The caller must call done.
func (l *lowering) rowsOf(v *ir.Value, axis, count int) *rows {
	for l.plan.isLazy(v) && v.Is(ir.OpReshape) && l.facts.of(v).reindexing.isIdentity() {
		v = v.Def.Args[0]
	}
	sizes := extents(v.Type.Shape)
	r := &rows{lowering: l, v: v, axis: axis, kind: storedAs(v.Type.Elem), length: sizes[len(sizes)-1], table: l.arena.take(8 * count)}
	if l.plan.isLazy(v) {
		r.strip = l.arena.take(count * r.pitch())
	}
	return r
}

func (r *rows) done() {
	r.arena.release(r.table)
	r.arena.release(r.strip)
}

// pitch returns the distance between rows of the strip: an odd number of lines, so that they fall in different sets.
func (r *rows) pitch() int {
	return roundUp(roundUp(r.length, r.ISA.Lanes)*r.kind.Bytes(), cacheLine) | cacheLine
}

// inMemory reports whether the rows may lie in the kernel's own memory.
func (r *rows) inMemory() bool { return r.plan.isLazy(r.v) && r.v.Is(ir.OpLoad) }

// from returns the addresses of count rows, of which the first starts at the given coordinates. If ragged is set some
// may be past the tile's end, and then repeat its last row.
func (r *rows) from(start []coord, count int, ragged bool) []vec.Address {
	row := func(i coord) []coord {
		c := r.advance(start[r.axis], i, 1)
		if ragged {
			c = coord{v: r.with(ir.OpSMin, r.number(c), extents(r.v.Type.Shape)[r.axis]-1)}
		}
		return (&index{coords: start}).moved(r.axis, c).coords
	}
	addresses := make([]vec.Address, count)
	switch {
	case !r.plan.isLazy(r.v):
		for i := range addresses {
			addresses[i] = r.addressIn(r.buffers[r.v.ID], row(coord{n: i}))
		}
	case !r.inMemory():
		r.repeat(count, 1, func(i coord) { r.computeRow(row(i), i) })
		for i := range addresses {
			addresses[i] = r.slot(coord{n: i})
		}
	case count == 1:
		addresses[0].Base = r.findRow(row(coord{}), coord{})
	default:
		table := r.startOf(r.table)
		r.repeat(count, 1, func(i coord) { r.Store(indexed(table, i, 8), r.findRow(row(i), i), nil) })
		for i := range addresses {
			addresses[i].Base = r.Load(ir.Scalar(ir.I64), table.Plus(8*i), nil)
		}
	}
	return addresses
}

// stripAt returns the memory from which some rows are loaded, unless the step fetches all of the tile ahead.
func (r *rows) stripAt(row coord, count int) (strips []region) {
	for _, load := range r.workloadOf(nil, r.v).accesses {
		if load.Result().Type.Shape != r.v.Type.Shape || r.step.fetches(load) {
			continue
		}
		if strip, ok := r.present().regionOf(load.Args[0], row); ok {
			strip.rows = count
			strips = append(strips, strip)
		}
	}
	return strips
}

func (r *rows) slot(i coord) vec.Address { return r.offset(r.startOf(r.strip), i, r.pitch()) }

// computeRow puts the row that starts at the given coordinates in slot i of the strip, and returns its address.
func (r *rows) computeRow(start []coord, i coord) *ir.Value {
	slot := r.slot(i)
	r.walk(line{r.workloadOf(nil, r.v), r.length, func(at *index, _ []*ir.Value) []*ir.Value {
		x := r.eval(r.v, at)
		for u := range at.along.count {
			r.Store(indexed(slot, at.along.absolute.plus(u*r.ISA.Lanes), r.kind.Bytes()), r.toStored(r.Splat(x.at(u))), nil)
		}
		return nil
	}}, start, nil)
	return r.number(coord{slot.Base, slot.Disp})
}

// findRow returns the address of a loaded row: its own if all of it is there, side by side.
func (r *rows) findRow(start []coord, i coord) *ir.Value {
	var whole run
	pointers, at := r.v.Def.Args[0], &index{coords: start, along: &stretch{}, axis: len(start) - 1, step: 1}
	compute := func() *ir.Value { return r.computeRow(start, i) }
	if !r.facts.slopeAt(pointers, at).is(r.kind.Bytes()) || len(r.assume(&whole, maskOf(r.v.Def), at)) > 0 {
		return compute()
	}
	r.guard(&whole, pointers, at)
	return r.either(r.covers(&whole, r.length), func() *ir.Value { return r.scalar(pointers, at) }, compute)
}

// overVectors emits body for each vector of a row of n elements, with a mask if it is a partial one.
func (l *lowering) overVectors(n int, body func(i coord, width int, mask *ir.Value)) {
	lanes := l.ISA.Lanes
	l.repeat(n/lanes*lanes, lanes, func(i coord) { body(i, lanes, nil) })
	if rest := n % lanes; rest > 0 {
		body(coord{n: n - rest}, rest, l.FirstLanes(l.long(rest)))
	}
}
