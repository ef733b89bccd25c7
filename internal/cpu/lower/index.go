package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// extents returns the sizes of a shape that exceed 1. Indices, slopes and strides speak only of those axes, so that
// reshapes which add or drop the others change nothing. The last is the axis along which vectors lie.
func extents(shape ir.Shape) []int {
	return slices.DeleteFunc(shape.Dims(), func(size int) bool { return size == 1 })
}

// extentOf returns the place of an axis among the shape's extents, or -1 if its size is 1.
func extentOf(shape ir.Shape, axis int) int {
	if shape.Dim(axis) == 1 {
		return -1
	}
	place := 0
	for before := range axis {
		if shape.Dim(before) > 1 {
			place++
		}
	}
	return place
}

// isSingle reports whether v has one element, and so is held in a scalar.
func isSingle(v *ir.Value) bool { return v.Type.Shape.Size() == 1 }

// index names the elements of a tile that are wanted: one, or those of a stretch along a line.
type index struct {
	coords []coord  // of the element, or of the start of the line
	along  *stretch // nil for one element
	axis   int      // along which the line runs
	step   int      // how far along it neighbouring lanes are

	first   *index
	sources map[*ir.Op]scoped[*index]
	values  map[*ir.Value]scoped[vectors]
}

// start returns the index of the one element at which the line starts.
func (at *index) start() *index {
	if at.along == nil {
		return at
	}
	if at.first == nil {
		at.first = &index{coords: at.coords}
	}
	return at.first
}

// moved returns at with one coordinate replaced.
func (at *index) moved(axis int, to coord) *index {
	coords := slices.Clone(at.coords)
	coords[axis] = to
	return &index{coords: coords, along: at.along, axis: at.axis, step: at.step}
}

// reindexing says which element of its argument each element of an op's result is.
type reindexing struct {
	moves   []move // by extent of the result
	offsets []int  // by extent of the argument
}

// move is what one step along an axis of the result does to the index of the argument.
type move struct{ axis, by int }

func (r *reindexing) isIdentity() bool {
	for axis, m := range r.moves {
		if m != (move{axis, 1}) {
			return false
		}
	}
	return len(r.moves) == len(r.offsets) && !slices.ContainsFunc(r.offsets, func(n int) bool { return n != 0 })
}

// reindexingOf returns how op rearranges its first argument, or nil if that is not linear. For a gather, it leaves
// out the gathered axis.
func reindexingOf(op *ir.Op) *reindexing {
	if len(op.Args) == 0 || len(op.Results) != 1 {
		return nil
	}
	from, to := op.Args[0].Type.Shape, op.Result().Type.Shape
	source := func(axis int) int { return axis }
	switch {
	case op.Code == ir.OpReshape:
		return splitting(extents(from), extents(to))
	case op.Code == ir.OpPermute:
		source = op.Attr.(ir.Perm).At
	case op.Code != ir.OpBroadcast && op.Code != ir.OpSlice && op.Code != ir.OpGather && !isFlip(op):
		return nil
	}
	r := &reindexing{offsets: make([]int, len(extents(from)))}
	for axis := range to.Rank() {
		switch {
		case to.Dim(axis) == 1:
		case from.Rank() == 0 || from.Dim(source(axis)) == 1 || op.Code == ir.OpGather && axis == op.Axis():
			r.moves = append(r.moves, move{})
		default:
			r.moves = append(r.moves, move{extentOf(from, source(axis)), 1})
		}
	}
	switch attr := op.Attr.(type) {
	case ir.Cut:
		if attr.Start > 0 {
			r.offsets[extentOf(from, attr.Axis)] = attr.Start
		}
	case flip:
		axis := extentOf(from, attr.axis)
		r.moves[axis].by, r.offsets[axis] = -1, from.Dim(attr.axis)-1
	}
	return r
}

// splitting returns the reindexing of a reshape that only splits axes, or nil.
func splitting(from, to []int) *reindexing {
	r := &reindexing{offsets: make([]int, len(from))}
	for axis, rest := range from {
		for rest > 1 {
			size := to[len(r.moves)]
			if rest%size != 0 {
				return nil
			}
			rest /= size
			r.moves = append(r.moves, move{axis, rest})
		}
	}
	return r
}

// source returns the elements of op's first argument that at names in its result.
func (l *lowering) source(op *ir.Op, at *index) *index {
	r := l.facts.of(op.Result()).reindexing
	if r.isIdentity() {
		return at
	}
	if known := at.sources[op]; known.usable() {
		return known.value
	}
	if at.sources == nil {
		at.sources = map[*ir.Op]scoped[*index]{}
	}
	from := l.reindex(r, at)
	at.sources[op] = scoped[*index]{from, l.scope()}
	return from
}

func (l *lowering) reindex(r *reindexing, at *index) *index {
	from := &index{coords: make([]coord, len(r.offsets))}
	for axis, offset := range r.offsets {
		from.coords[axis].n = offset
	}
	for axis, m := range r.moves {
		if m.by == 0 {
			continue
		}
		from.coords[m.axis] = l.advance(from.coords[m.axis], at.coords[axis], m.by)
		if at.along != nil && axis == at.axis {
			from.along, from.axis, from.step = at.along, m.axis, at.step*m.by
		}
	}
	return from
}
