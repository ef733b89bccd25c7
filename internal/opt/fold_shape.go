package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// This file holds the rules for ops that move elements. In their normal form a broadcast comes last, so that work is done
// on the small shape, and tiles of indices are computed in the shape in which they are used.

// sinkBroadcasts turns op(broadcast x, broadcast y) into broadcast(op(x, y)), where that leaves fewer elements to compute.
func (s *simplifier) sinkBroadcasts(op *ir.Op) *ir.Value {
	full, small := op.Result().Type.Shape, ir.Shape{}
	for _, arg := range op.Args {
		if argsOf(arg, ir.OpBroadcast) == nil {
			return nil
		}
		small = covering(small, arg.Def.Args[0].Type.Shape)
	}
	if small == full {
		return nil
	}
	args := make([]*ir.Value, len(op.Args))
	for i, arg := range op.Args {
		args[i] = s.Broadcast(arg.Def.Args[0], small)
	}
	return s.Broadcast(s.like(op, small, args), full)
}

// covering returns the least shape to which both a and b broadcast.
func covering(a, b ir.Shape) ir.Shape {
	switch {
	case a.BroadcastsTo(b):
		return b
	case b.BroadcastsTo(a):
		return a
	}
	dims := a.Dims()
	for axis := range dims {
		dims[axis] = max(dims[axis], b.Dim(axis))
	}
	return ir.ShapeOf(dims...)
}

func (s *simplifier) foldMove(op *ir.Op) *ir.Value {
	t := op.Result().Type
	if op.Code == ir.OpIota {
		return s.foldIota(t, op.Axis())
	}
	x := op.Args[0]
	if splat := x.Splat(); splat != nil && len(op.Args) == 1 && (op.Code != ir.OpBroadcast || splat != x) {
		return s.Broadcast(splat, t.Shape)
	}
	switch op.Code {
	case ir.OpBroadcast:
		if inner := argsOf(x, ir.OpBroadcast); inner != nil {
			return s.Broadcast(inner[0], t.Shape)
		}
	case ir.OpReshape:
		if x.Type != t {
			return s.foldReshape(x, t.Shape)
		}
	case ir.OpPermute:
		return s.foldPermute(x, op.Attr.(ir.Perm).Order(), t.Shape)
	case ir.OpSlice:
		if x.Type != t {
			return s.foldSlice(x, op.Attr.(ir.Cut), t.Shape)
		}
	case ir.OpGather:
		return nil
	}
	if x.Type == t {
		return x
	}
	return nil
}

// foldIota leaves only iotas along a line.
func (s *simplifier) foldIota(t ir.Type, axis int) *ir.Value {
	switch length := t.Shape.Dim(axis); {
	case length == 1:
		return s.Int(t, 0)
	case length < t.Shape.Size():
		line := ir.ShapeOf(slices.Repeat([]int{1}, t.Shape.Rank())...).WithDim(axis, length)
		return s.Broadcast(s.Iota(line, axis), t.Shape)
	}
	return nil
}

func (s *simplifier) foldReshape(x *ir.Value, to ir.Shape) *ir.Value {
	if inner := argsOf(x, ir.OpReshape); inner != nil {
		return s.Reshape(inner[0], to)
	}
	from, target := longAxes(x.Type.Shape), longAxes(to)
	if to.Rank() == 0 || !slices.EqualFunc(from, target, func(a, b int) bool { return x.Type.Shape.Dim(a) == to.Dim(b) }) {
		return nil
	}
	// Only axes of size 1 come and go.
	order := slices.Repeat([]int{-1}, to.Rank())
	for i, axis := range target {
		order[axis] = from[i]
	}
	return s.moveInside(x, order, func(v *ir.Value) *ir.Value { return s.Reshape(v, reordered(v.Type.Shape, order)) })
}

func (s *simplifier) foldPermute(x *ir.Value, order []int, to ir.Shape) *ir.Value {
	if inner := argsOf(x, ir.OpPermute); inner != nil {
		for axis, source := range order {
			order[axis] = x.Def.Attr.(ir.Perm).At(source)
		}
		return s.Permute(inner[0], order...)
	}
	if slices.IsSorted(slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return x.Type.Shape.Dim(axis) == 1 })) {
		return s.Reshape(x, to)
	}
	return s.moveInside(x, order, func(v *ir.Value) *ir.Value { return s.Permute(v, order...) })
}

// longAxes returns the axes that have more than one element.
func longAxes(shape ir.Shape) (axes []int) {
	for axis := range shape.Rank() {
		if shape.Dim(axis) > 1 {
			axes = append(axes, axis)
		}
	}
	return axes
}

// reordered returns the shape whose axis i is shape's axis order[i], or of size 1 where that is −1.
func reordered(shape ir.Shape, order []int) ir.Shape {
	dims := make([]int, len(order))
	for axis, source := range order {
		dims[axis] = 1
		if source >= 0 {
			dims[axis] = shape.Dim(source)
		}
	}
	return ir.ShapeOf(dims...)
}

// moveInside applies move, which reorders axes, to what x is made from, where that is cheaper than applying it to x.
func (s *simplifier) moveInside(x *ir.Value, order []int, move func(*ir.Value) *ir.Value) *ir.Value {
	to, budget := reordered(x.Type.Shape, order), maxIndexOps
	switch {
	case x.Hint != nil:
		return nil
	case x.Is(ir.OpBroadcast):
		return s.Broadcast(move(x.Def.Args[0]), to)
	case x.Is(ir.OpIota) && slices.Contains(order, x.Def.Axis()):
		return s.Iota(to, slices.Index(order, x.Def.Axis()))
	case x.Def == nil || !x.Def.Code.IsElementwise() || !isIndex(x, &budget):
		return nil
	}
	args := make([]*ir.Value, len(x.Def.Args))
	for i, arg := range x.Def.Args {
		args[i] = move(arg)
	}
	return s.like(x.Def, to, args)
}

// maxIndexOps bounds the ops that are computed again in another shape.
const maxIndexOps = 24

// isIndex reports whether v is a few integer ops on iotas and scalars.
func isIndex(v *ir.Value, budget *int) bool {
	if v.Splat() != nil {
		return true
	}
	*budget--
	if *budget < 0 || v.Def == nil || v.Hint != nil || v.Type.Elem.IsFloat() {
		return false
	}
	code := v.Def.Code
	return (code.IsElementwise() || code == ir.OpIota || code == ir.OpBroadcast) &&
		!slices.ContainsFunc(v.Def.Args, func(arg *ir.Value) bool { return !isIndex(arg, budget) })
}

func (s *simplifier) foldSlice(x *ir.Value, cut ir.Cut, to ir.Shape) *ir.Value {
	if x.Def == nil {
		return nil
	}
	start, length := cut.Start, to.Dim(cut.Axis)
	switch op := x.Def; {
	case op.Code == ir.OpIota && op.Axis() == cut.Axis:
		return s.Arith(ir.OpAdd, s.Iota(to, cut.Axis), s.Int(x.Type.WithShape(to), int64(start)))
	case op.Code == ir.OpBroadcast && op.Args[0].Type.Shape.Dim(cut.Axis) == 1:
		return s.Broadcast(op.Args[0], to)
	case op.Code == ir.OpBroadcast:
		return s.Broadcast(s.Slice(op.Args[0], cut.Axis, start, start+length), to)
	case op.Code == ir.OpSlice && op.Attr.(ir.Cut).Axis == cut.Axis:
		start += op.Attr.(ir.Cut).Start
		return s.Slice(op.Args[0], cut.Axis, start, start+length)
	case op.Code == ir.OpConcat && op.Axis() == cut.Axis:
		for _, part := range op.Args {
			size := part.Type.Shape.Dim(cut.Axis)
			if start >= 0 && start+length <= size {
				return s.Slice(part, cut.Axis, start, start+length)
			}
			start -= size
		}
	}
	return nil
}
