package opt

import (
	"github.com/tilego/tilego/internal/ir"
)

// overlap says how the elements of two accesses can meet.
type overlap uint8

const (
	apart    overlap = iota
	lanewise         // each element meets only the one at its own place in the other tile
	anyhow
)

// overlapOf compares the addresses of two accesses. If loop is not nil, earlier is from an earlier trip of it.
func overlapOf(earlier, later *ir.Op, loop *trips, facts *Facts) overlap {
	if !earlier.Code.IsAccess() || !later.Code.IsAccess() {
		return anyhow
	}
	p, q := earlier.Args[0], later.Args[0]
	same := func(a, b *ir.Value) bool { return a == b && (loop == nil || loop.invariant(a)) }
	switch {
	case p.Type.Elem == ir.View && same(p, q):
		return viewOverlap(earlier.ViewAccess(), later.ViewAccess(), same, loop, facts)
	case p.Type.Elem == ir.View || q.Type.Elem == ir.View || p.Type.Pointee != q.Type.Pointee:
		return anyhow
	case same(p, q) && isOneRun(p, facts):
		return lanewise
	case neverEqual(facts.linear(p, nil), facts.linear(q, nil), loop, facts):
		return apart
	}
	return anyhow
}

// isOneRun reports whether a tile of pointers is a line of consecutive addresses.
func isOneRun(p *ir.Value, facts *Facts) bool {
	axes := longAxes(p.Type.Shape)
	return len(axes) == 0 || len(axes) == 1 && facts.of(p).axes[axes[0]].run == whole(p.Type.Shape, axes[0])
}

// viewOverlap compares two tiles of one view. Strides may be zero or interleave, so different indices are known to have
// different addresses only along one line.
func viewOverlap(a, b ir.ViewAccess, same func(a, b *ir.Value) bool, loop *trips, facts *Facts) overlap {
	result, lines := lanewise, 0
	for axis := range a.Offsets {
		extent := linear{rest: interval{0, extentOf(a, axis) - 1}, bits: 64}
		aligned := same(a.Offsets[axis], b.Offsets[axis])
		if aligned && extent.rest.max == 0 {
			continue
		}
		if lines++; lines > 1 || facts.of(a.Strides[axis]).contains(0) {
			return anyhow
		}
		if !aligned {
			result = anyhow
			if neverEqual(facts.linear(a.Offsets[axis], nil).plus(extent), facts.linear(b.Offsets[axis], nil).plus(extent), loop, facts) {
				result = apart
			}
		}
	}
	return result
}

// neverEqual reports whether no element of x equals one of y. If loop is not nil, x is from an earlier trip of it.
func neverEqual(x, y linear, loop *trips, facts *Facts) bool {
	difference := y.plus(x.times(-1))
	if difference.bits == 0 || len(difference.terms) > 0 {
		return false
	}
	distance := difference.rest
	if loop != nil {
		slope, ok := loop.slope(x)
		if !ok {
			return false
		}
		if slope != 0 {
			counter := facts.of(loop.counter)
			step := max(facts.of(loop.loop.Args[2]).min, 1)
			moved := interval{step, max(counter.plus(counter.negated()).max, step)}
			distance = distance.plus(moved.times(interval{slope, slope}))
		}
	}
	return !distance.contains(0) && distance.magnitude() < float64(uint64(1)<<min(difference.bits, 60))
}

// commute reports whether the order of two atomics cannot be told: they make the same update, and their results are unused.
func commute(a, b *ir.Op, uses []int) bool {
	first, isAtomic := a.Attr.(ir.Atomic)
	second, bothAtomic := b.Attr.(ir.Atomic)
	if !isAtomic || !bothAtomic {
		return false
	}
	blind := func(op *ir.Op) bool { return op.Code == ir.OpAtomic && uses[op.Result().ID] == 0 }
	return first.Update == second.Update && first.Update != ir.Exchange && a.Result().Type.Elem == b.Result().Type.Elem &&
		blind(a) && blind(b)
}
