package emit

import (
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// strips gives the addresses of a tile's rows, a few at a time, as a [plan.Rows] says.
type strips struct {
	*evaluator
	rows *plan.Rows
}

// from returns the addresses of count rows, of which the first starts at the given coordinates. If clamp is set some
// may be past the tile's end, and then repeat its last row.
func (s strips) from(start []coord, count int, clamp bool) []vec.Address {
	if s.rows.Source == plan.Windows {
		return s.windowsFrom(s.rows.Value, start[0], count)
	}
	row := func(i coord) []coord {
		c := s.advance(start[s.rows.Axis], i, 1)
		if clamp {
			c = coord{v: s.with(ir.OpSMin, s.number(c), affine.Squeeze(s.rows.Value.Type.Shape)[s.rows.Axis]-1)}
		}
		return withCoord(start, s.rows.Axis, c)
	}
	addresses := make([]vec.Address, count)
	switch {
	case s.rows.Source == plan.Stored:
		for i := range addresses {
			addresses[i] = s.scratch.address(s.plan.Of(s.rows.Value).Buffer, row(coord{n: i}))
		}
	case s.rows.Source == plan.Computed:
		s.repeat(count, 1, func(i coord) { s.computeRow(row(i), i) })
		for i := range addresses {
			addresses[i] = s.slot(coord{n: i})
		}
	case count == 1:
		addresses[0].Base = s.findRow(row(coord{}), coord{})
	default:
		s.fillTable(count, row)
		for i := range addresses {
			addresses[i] = s.fromTable(coord{n: i})
		}
	}
	return addresses
}

// fillTable records where count rows are, given the coordinates at which each starts.
func (s strips) fillTable(count int, row func(i coord) []coord) {
	s.repeat(count, 1, func(i coord) { s.Store(indexed(s.scratch.start(s.rows.Table), i, 8), s.findRow(row(i), i), nil) })
}

func (s strips) fromTable(i coord) vec.Address {
	return vec.Address{Base: s.Load(ir.Scalar(ir.I64), indexed(s.scratch.start(s.rows.Table), i, 8), nil)}
}

// evenRows is rows that are pitch bytes apart, as a tile register is loaded from.
type evenRows struct{ start, pitch *ir.Value }

// evenly returns count rows, which are whole cache lines. They are copied to the strip, unless the plan leaves them in place
// and they turn out to be evenly apart there, and aligned.
func (s strips) evenly(start []coord, count int) evenRows {
	strip := s.slot(coord{})
	copied := evenRows{s.number(coord{strip.Base, strip.Disp}), s.long(s.rows.Pitch)}
	if !s.rows.InPlace || count%vec.TileRows != 0 {
		s.fillSlots(start, count)
		return copied
	}
	s.fillTable(count, func(i coord) []coord { return withCoord(start, s.rows.Axis, s.advance(start[s.rows.Axis], i, 1)) })
	first := s.fromTable(coord{}).Base
	pitch := s.sub(s.fromTable(coord{n: 1}).Base, first)
	misaligned := s.with(ir.OpAnd, s.Arith(ir.OpOr, first, pitch), plan.CacheLine-1)
	uneven := s.loop(s.long(2), s.long(count), 1, []*ir.Value{misaligned}, func(i *ir.Value, uneven []*ir.Value) []*ir.Value {
		step := s.sub(s.fromTable(coord{v: i}).Base, s.fromTable(coord{i, -1}).Base)
		return []*ir.Value{s.Arith(ir.OpOr, uneven[0], s.sub(step, pitch))}
	})
	found := s.choose(s.Cmp(ir.Eq, uneven[0], s.long(0)), func() []*ir.Value { return []*ir.Value{first, pitch} }, func() []*ir.Value {
		s.repeat(count, 1, func(i coord) { s.copyLines(s.slot(i), s.fromTable(i), s.rows.Loop.Size*s.rows.Kind.Bytes()) })
		return []*ir.Value{copied.start, copied.pitch}
	})
	return evenRows{found[0], found[1]}
}

// fillSlots puts count rows, which are whole cache lines, in the strip.
func (s strips) fillSlots(start []coord, count int) {
	s.repeat(count, 1, func(i coord) {
		row := vec.Address{Base: s.findRow(withCoord(start, s.rows.Axis, s.advance(start[s.rows.Axis], i, 1)), i)}
		if s.rows.Source != plan.Computed {
			s.copyLines(s.slot(i), row, s.rows.Loop.Size*s.rows.Kind.Bytes())
		}
	})
}

// copyLines copies whole cache lines.
func (b *builder) copyLines(to, from vec.Address, bytes int) {
	step := 4 * plan.CacheLine
	for bytes%step != 0 {
		step /= 2
	}
	b.repeat(bytes, step, func(i coord) {
		for at := 0; at < step; at += b.ISA.Bytes() {
			b.Store(indexed(to, i.plus(at), 1), b.Load(b.Vector(ir.I32), indexed(from, i.plus(at), 1), nil), nil)
		}
	})
}

func (s strips) slot(i coord) vec.Address {
	return s.offset(s.scratch.start(s.rows.Strip), i, s.rows.Pitch)
}

// computeRow puts the row that starts at the given coordinates in slot i of the strip, and returns its address.
func (s strips) computeRow(start []coord, i coord) *ir.Value {
	slot := s.slot(i)
	walkRow(s.evaluator, s.rows.Loop, start, nil, func(at *index, _ []*ir.Value) []*ir.Value {
		x := s.eval(s.rows.Value, at)
		for u := range at.chunk.count {
			s.Store(indexed(slot, at.chunk.absolute.plus(u*s.ISA.Lanes), s.rows.Kind.Bytes()), s.scratch.toStored(s.Splat(x.at(u))), nil)
		}
		return nil
	})
	return s.number(coord{slot.Base, slot.Disp})
}

// findRow returns the address of a row. That of a loaded row is its own if all of it is there, side by side.
func (s strips) findRow(start []coord, i coord) *ir.Value {
	if s.rows.Source == plan.Stored {
		at := s.scratch.address(s.plan.Of(s.rows.Value).Buffer, start)
		return s.number(coord{at.Base, at.Disp})
	}
	load, at := s.rows.Value.Def, alongRow(start, &chunk{})
	compute := func() *ir.Value { return s.computeRow(start, i) }
	if s.rows.Source == plan.Computed || s.plan.Access(load).Method != plan.Contiguous {
		return compute()
	}
	whole := &run{evaluator: s.evaluator}
	unbounded := whole.assumeMask(load, at)
	if len(unbounded) > 0 {
		return compute()
	}
	whole.guard(load.Args[0], at)
	return s.either(whole.covers(s.rows.Loop.Size), func() *ir.Value {
		return whole.orPadding(load, at, vec.Address{Base: s.scalar(load.Args[0], at)}).Base
	}, compute)
}
