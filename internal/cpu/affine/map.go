package affine

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Map says which element of its first argument each element of an op's result is.
type Map struct {
	Directions []Direction // what a step along each squeezed axis of the result is in the argument
	Offsets    []int       // the argument's coordinates of the result's first element
}

// Follow returns what a step through the result is in the argument.
func (m *Map) Follow(d Direction) Direction {
	if d.By == 0 {
		return d
	}
	to := m.Directions[d.Axis]
	return Direction{to.Axis, to.By * d.By}
}

// IsIdentity reports whether each element keeps its coordinates.
func (m *Map) IsIdentity() bool {
	for axis, d := range m.Directions {
		if d != (Direction{axis, 1}) {
			return false
		}
	}
	return len(m.Directions) == len(m.Offsets) && !slices.ContainsFunc(m.Offsets, func(n int) bool { return n != 0 })
}

// mapOf returns how op rearranges its first argument, or nil if that is not affine. For a gather, it leaves
// out the gathered axis.
func mapOf(op *ir.Op) *Map {
	if len(op.Args) == 0 || len(op.Results) != 1 {
		return nil
	}
	from, to := op.Args[0].Type.Shape, op.Result().Type.Shape
	source := func(axis int) int { return axis }
	_, flips := op.Attr.(Flip)
	switch {
	case op.Code == ir.OpReshape:
		return splitting(Squeeze(from), Squeeze(to))
	case op.Code == ir.OpPermute:
		source = op.Attr.(ir.Perm).At
	case op.Code != ir.OpBroadcast && op.Code != ir.OpSlice && op.Code != ir.OpGather && !flips:
		return nil
	}
	m := &Map{Offsets: make([]int, len(Squeeze(from)))}
	for axis := range to.Rank() {
		switch {
		case to.Dim(axis) == 1:
		case from.Rank() == 0 || from.Dim(source(axis)) == 1 || op.Code == ir.OpGather && axis == op.Axis():
			m.Directions = append(m.Directions, Direction{})
		default:
			m.Directions = append(m.Directions, Direction{SqueezedAxis(from, source(axis)), 1})
		}
	}
	switch attr := op.Attr.(type) {
	case ir.Cut:
		if attr.Start > 0 {
			m.Offsets[SqueezedAxis(from, attr.Axis)] = attr.Start
		}
	case Flip:
		axis := SqueezedAxis(from, attr.Axis)
		m.Directions[axis].By, m.Offsets[axis] = -1, from.Dim(attr.Axis)-1
	}
	return m
}

// splitting returns the Map of a reshape that only splits axes, or nil.
func splitting(from, to []int) *Map {
	m := &Map{Offsets: make([]int, len(from))}
	for axis, rest := range from {
		for rest > 1 {
			size := to[len(m.Directions)]
			if rest%size != 0 {
				return nil
			}
			rest /= size
			m.Directions = append(m.Directions, Direction{axis, rest})
		}
	}
	return m
}

// Flip is the intrinsic that reverses a tile along an axis.
type Flip struct{ Axis int }

func (f Flip) String() string { return fmt.Sprintf("flip %d", f.Axis) }

// Effects says that a flip has none.
func (Flip) Effects() ir.Effects { return 0 }

// Check applies the type rule.
func (f Flip) Check(op *ir.Op) error {
	if len(op.Args) != 1 || len(op.Results) != 1 || op.Result().Type != op.Args[0].Type || f.Axis >= op.Result().Type.Shape.Rank() {
		return fmt.Errorf("%v cannot turn %v into %v", f, ir.TypesOf(op.Args), ir.TypesOf(op.Results))
	}
	return nil
}
