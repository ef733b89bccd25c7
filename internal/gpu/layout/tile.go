package layout

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// ShapeOf returns the shape of a value of the tile IR.
func ShapeOf(v *ir.Value) Shape { return v.Type.Shape.Dims() }

// StoredKind returns the kind as which elements of type t lie in memory.
func StoredKind(t ir.Type) ir.Kind {
	switch t.Elem {
	case ir.I1:
		return ir.I8
	case ir.Ptr:
		return ir.I64
	}
	return t.Elem
}

// ElementBytes returns the room that one element of type t takes in memory.
func ElementBytes(t ir.Type) int { return StoredKind(t).Bytes() }

// Bytes returns the room that a tile takes with its padding.
func Bytes(v *ir.Value) int { return ElementBytes(v.Type) << ShapeOf(v).Bits() }

// SourceBits maps the bits of a result's index onto those of the op's first argument, if the op only moves elements, and
// in a way that bits can describe. Otherwise it returns nil. Such an op costs nothing: it is a change of layout.
func SourceBits(op *ir.Op) []int {
	if len(op.Args) == 0 || len(op.Results) != 1 {
		return nil
	}
	switch op.Code {
	case ir.OpBroadcast, ir.OpReshape, ir.OpPermute, ir.OpSlice, ir.OpConcat:
		return sourceBits(op, ShapeOf(op.Result()), ShapeOf(op.Args[0]))
	}
	return nil
}

func sourceBits(op *ir.Op, to, from Shape) []int {
	switch op.Code {
	case ir.OpReshape:
		if !slices.Equal(unpaddedRuns(to), unpaddedRuns(from)) {
			return nil
		}
		return Span(0, to.Bits())
	case ir.OpPermute:
		bits := make([]int, to.Bits())
		for axis := range to {
			copy(bits[to.Start(axis):], from.Axis(op.Attr.(ir.Perm).At(axis)))
		}
		return bits
	case ir.OpSlice:
		// The rest of the source is held in registers too, so it must not be much.
		if cut := op.Attr.(ir.Cut); cut.Start%(1<<Log(to[cut.Axis])) != 0 || from.Bits()-to.Bits() > 2 {
			return nil
		}
	case ir.OpConcat:
		unlike := func(part *ir.Value) bool { return part.Type != op.Args[0].Type }
		if from.Padded(op.Axis()) || slices.ContainsFunc(op.Args, unlike) {
			return nil
		}
	}
	return to.Into(from)
}

// unpaddedRuns merges each axis with those after it that have no padding. Shapes with equal runs number their elements alike.
func unpaddedRuns(shape Shape) []int {
	merged := []int{1}
	for axis, size := range shape {
		if shape.Padded(axis) && merged[len(merged)-1] > 1 {
			merged = append(merged, 1)
		}
		merged[len(merged)-1] *= size
	}
	return merged
}

// Rearranges reports whether op moves elements in a way that bits cannot describe: a gather, or a reshape, slice or
// concatenation that cuts across them.
func Rearranges(op *ir.Op) bool {
	switch op.Code {
	case ir.OpReshape, ir.OpSlice, ir.OpConcat, ir.OpGather:
		return SourceBits(op) == nil
	}
	return false
}

// Transposition returns the axis of op's result for each axis of its source, if it only reorders axes or adds and drops
// those of size 1, which get None. The op may be nil.
func Transposition(op *ir.Op) (axes []int, ok bool) {
	if op == nil || op.Code != ir.OpPermute && op.Code != ir.OpReshape || SourceBits(op) == nil {
		return nil, false
	}
	from, to, bits := ShapeOf(op.Args[0]), ShapeOf(op.Result()), SourceBits(op)
	axes = slices.Repeat([]int{None}, len(from))
	for axis, size := range to {
		if size == 1 {
			continue
		}
		source := slices.IndexFunc(Span(0, len(from)), func(i int) bool { return from[i] > 1 && from.Start(i) == bits[to.Start(axis)] })
		if source < 0 || from[source] != size {
			return nil, false
		}
		axes[source] = axis
	}
	return axes, len(from) > 0
}

// StacksRows reports whether op makes a matrix of the rows of a loaded tile, which run along its last axis. In shared
// memory the two are the same. The op may be nil.
func StacksRows(op *ir.Op) bool {
	if op == nil || op.Code != ir.OpReshape || SourceBits(op) == nil {
		return false
	}
	from, to, load := ShapeOf(op.Args[0]), ShapeOf(op.Result()), op.Args[0].Def
	last := len(from) - 1
	switch {
	case len(to) != 2 || last < 2 || to[1] != from[last] || to[1] == 1 || load == nil:
		return false
	case op.Args[0].Is(ir.OpViewLoad):
		return slices.IndexFunc(Span(0, len(from)), load.ViewAccess().HasUnitStride) == last
	}
	read, ok := load.Attr.(interface{ ReadsAlong(axis int) bool })
	return ok && read.ReadsAlong(last)
}

// Untransposed returns the tile of which v is a transposition, or whose rows it stacks, or else v.
func Untransposed(v *ir.Value) *ir.Value {
	if _, ok := Transposition(v.Def); ok || StacksRows(v.Def) {
		return Untransposed(v.Def.Args[0])
	}
	return v
}

// TransposedAxis returns what an axis of Untransposed(v) has become in v.
func TransposedAxis(v *ir.Value, axis int) int {
	if axes, ok := Transposition(v.Def); ok {
		return axes[TransposedAxis(v.Def.Args[0], axis)]
	}
	if StacksRows(v.Def) {
		return axis / (v.Def.Args[0].Type.Shape.Rank() - 1)
	}
	return axis
}

// ContiguousAxis returns the axis of a tile along which a thread, or else a warp, holds neighbours.
func (l Layout) ContiguousAxis(shape Shape) int {
	for _, bit := range slices.Concat(l.Regs[:min(len(l.Regs), 1)], l.Lanes) {
		for axis, size := range shape {
			if size > 1 && bit == shape.Start(axis) {
				return axis
			}
		}
	}
	return len(shape) - 1
}

// Vector returns as many of the leading bits of run as a thread holds in registers, for a vector of up to most elements.
func (l Layout) Vector(run []int, most int) []int {
	n := 0
	for n < len(run) && 1<<n < most && slices.Contains(l.Regs, run[n]) {
		n++
	}
	return run[:n]
}
