package plan

import (
	"maps"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Shift is the record of a load whose rows may start anywhere. It copies the aligned vectors that hold its elements, and
// each row is then shifted into place. The copies may so take in up to a vector's worth of a row's neighbours.
type Shift struct {
	Pointers
	Axis   int              // the contiguous one
	Limits []analysis.Limit // along it
	Why    Reason
}

// WantsShifts reports whether some loop of f loads an operand of a dot too narrowly for cp.async.
func WantsShifts(f *ir.Func, c Config) bool {
	narrow := func(op *ir.Op) bool { return op.IsLoad() && op.Result().Type.Elem.Bytes() < leastCopyBytes }
	if !c.Target.AsyncCopy || c.Stages == 1 || !slices.ContainsFunc(slices.Collect(maps.Keys(Feeders(f))), narrow) {
		return false
	}
	return len(UnalignedLoads(f, c)) > 0
}

// AllByTMA reports whether TMA could load all the operands of f's dots. It needs rows to start aligned, but not to end so.
func AllByTMA(f *ir.Func, c Config) bool {
	if !c.Target.BulkCopy {
		return false
	}
	k := Analyze(f, c)
	for load := range Feeders(f) {
		if TMARefusal(k, load) != "" || PaddingRefusal(load) != "" {
			return false
		}
	}
	return true
}

// UnalignedLoads returns the loads of matrices for dots, in loops, that are too narrow for cp.async, each with the reason.
func UnalignedLoads(f *ir.Func, c Config) map[*ir.Op]Reason {
	k, feeds, rare, loads := Analyze(f, c), Feeders(f), RareOps(f), map[*ir.Op]Reason{}
	for loop := range f.All() {
		if !loop.IsLoop() {
			continue
		}
		for op := range loop.Blocks[len(loop.Blocks)-1].All() {
			if feeds[op] == nil || rare[op] || op.Result().Type.Shape.Rank() != 2 || !k.Memory.ReadOnly(op) {
				continue
			}
			if p := patternOf(k, op); p.size<<p.vector < leastCopyBytes {
				loads[op] = p.narrow
			}
		}
	}
	return loads
}

// Shifts plans those of the unaligned loads that read rectangles, given their pointers and masks.
func Shifts(f *ir.Func, c Config, unaligned map[*ir.Op]Reason, spelled map[*ir.Op]Pointers) map[*ir.Op]*Shift {
	k, shifts := Analyze(f, c), map[*ir.Op]*Shift{}
	for op, why := range unaligned {
		r, _, bounded := k.Facts.RectangleOf(spelled[op].Pointers, spelled[op].Mask)
		s, t := &Shift{Pointers: spelled[op], Axis: slices.Index(r.Slopes[:], analysis.Slope{Scale: 1}), Why: why}, op.Result().Type
		if !bounded || s.Axis < 0 || r.Narrow && overflowRefusal(k, op) != "" || op.Fill().Type.IsTile() && op.Fill().Splat() == nil {
			continue
		}
		across := func(l analysis.Limit) bool { return l.Axis != s.Axis }
		kept := func(l analysis.Limit) bool { return !across(l) && !k.Facts.Discards(f, op.Result(), l) }
		padded := t.Shape.Size() != 1<<layout.ShapeOf(op.Result()).Bits()
		if !padded && t.Shape.Dim(s.Axis)*t.Elem.Bytes() >= 2*c.Target.VectorBytes && !slices.ContainsFunc(r.Wraps, kept) {
			s.Limits, shifts[op] = slices.DeleteFunc(slices.Concat(r.Limits, r.Wraps), across), s
		}
	}
	return shifts
}

// ShiftLayout returns the layout in which rows are shifted. Each thread has as long a run of a row as can be, since it
// reads one more vector than it keeps, and lanes have different rows, which the swizzle puts in different banks.
func ShiftLayout(c Config, shift *ir.Op) layout.Layout {
	shape, axis := layout.ShapeOf(shift.Result()), async.Of(shift).Axis
	along, vector := shape.Axis(axis), layout.Log(c.Target.VectorBytes/shift.Result().Type.Elem.Bytes())
	run := min(max(shape.Bits()-c.Machine.Lanes-c.Machine.Warps, vector), len(along))
	return c.Machine.Blocked(slices.Concat(along[:run], shape.Axis(1-axis), along[run:]), run)
}

func shiftAnchor(k *Kernel, shift *ir.Op) anchor {
	return anchor{shift.Results, [3]int{0, shift.Result().Type.Shape.Size(), 1}, func() layout.Layout { return ShiftLayout(k.Config, shift) }}
}

// ShiftNotes tells the author which loads are shifted.
func ShiftNotes(f *ir.Func, shifts map[*ir.Op]*Shift) []diag.Note {
	var n Notes
	for op := range f.All() {
		if s := shifts[op]; s != nil {
			n.Add(op, "loaded in aligned vectors and shifted into place", s.Why)
		}
	}
	return n
}
