package analysis

import (
	"github.com/tilego/tilego/internal/ir"
)

// Overlap says how the elements of two accesses can meet.
type Overlap uint8

// The ways to meet, from best to worst.
const (
	Apart    Overlap = iota
	Lanewise         // each element meets only the one at its own place in the other tile
	Anyhow
)

// OverlapOf compares the addresses of two accesses. If loop is not nil, earlier is from an earlier iteration of it.
func OverlapOf(earlier, later *ir.Op, loop *Loop, facts *Facts) Overlap {
	if !earlier.Code.IsAccess() || !later.Code.IsAccess() {
		return Anyhow
	}
	p, q := earlier.Args[0], later.Args[0]
	same := func(a, b *ir.Value) bool { return a == b && (loop == nil || loop.Invariant(a)) }
	switch {
	case p.Type.Elem == ir.View && same(p, q):
		return viewOverlap(earlier.ViewAccess(), later.ViewAccess(), same, loop, facts)
	case p.Type.Elem == ir.View || q.Type.Elem == ir.View || p.Type.Pointee != q.Type.Pointee:
		return Anyhow
	case same(p, q) && isOneRun(p, facts):
		return Lanewise
	case neverEqual(LinearOf(facts, p, nil), LinearOf(facts, q, nil), loop, facts):
		return Apart
	}
	return Anyhow
}

// isOneRun reports whether a tile of pointers is a line of consecutive addresses.
func isOneRun(p *ir.Value, facts *Facts) bool {
	shape := p.Type.Shape
	for axis := range shape.Rank() {
		if shape.Dim(axis) == shape.Size() {
			return facts.of(p).axes[axis].run == whole(shape, axis)
		}
	}
	return shape.Rank() == 0
}

// viewOverlap compares two tiles of one view. Strides may be zero or interleave, so different indices are known to have
// different addresses only along one line.
func viewOverlap(a, b ir.ViewAccess, same func(a, b *ir.Value) bool, loop *Loop, facts *Facts) Overlap {
	result, lines := Lanewise, 0
	for axis := range a.Offsets {
		extent := Linear{Rest: Interval{0, ExtentOf(a, axis) - 1}, Bits: 64}
		aligned := same(a.Offsets[axis], b.Offsets[axis])
		if aligned && extent.Rest.Max == 0 {
			continue
		}
		lines++
		if lines > 1 || facts.of(a.Strides[axis]).Contains(0) {
			return Anyhow
		}
		if !aligned {
			result = Anyhow
			if neverEqual(LinearOf(facts, a.Offsets[axis], nil).Plus(extent), LinearOf(facts, b.Offsets[axis], nil).Plus(extent), loop, facts) {
				result = Apart
			}
		}
	}
	return result
}

// neverEqual reports whether no element of x equals one of y. If loop is not nil, x is from an earlier iteration of it.
func neverEqual(x, y Linear, loop *Loop, facts *Facts) bool {
	difference := y.Plus(x.Times(-1))
	if difference.Bits == 0 || len(difference.Terms) > 0 {
		return false
	}
	distance := difference.Rest
	if loop != nil {
		slope, ok := loop.Slope(x)
		if !ok {
			return false
		}
		if slope != 0 {
			counter := facts.of(loop.Counter)
			step := max(facts.of(loop.Op.Step()).Min, 1)
			moved := Interval{step, max(counter.Plus(counter.Negated()).Max, step)}
			distance = distance.Plus(moved.Times(Interval{slope, slope}))
		}
	}
	return !distance.Contains(0) && distance.Magnitude() < float64(uint64(1)<<min(difference.Bits, 60))
}

// Commute reports whether the order of two atomics cannot be told: they make the same update, and their results are unused.
func Commute(a, b *ir.Op, uses []int) bool {
	first, isAtomic := a.Attr.(ir.Atomic)
	second, bothAtomic := b.Attr.(ir.Atomic)
	if !isAtomic || !bothAtomic {
		return false
	}
	blind := func(op *ir.Op) bool { return op.Code == ir.OpAtomic && uses[op.Result().ID] == 0 }
	return first.Update == second.Update && first.Update != ir.Exchange && a.Result().Type.Elem == b.Result().Type.Elem &&
		blind(a) && blind(b)
}

// ExtentOf returns how many elements an access covers along an axis of its view.
func ExtentOf(access ir.ViewAccess, axis int) int64 {
	if axis < access.Leading() {
		return 1
	}
	return int64(access.Tile.Dim(axis - access.Leading()))
}
