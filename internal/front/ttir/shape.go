package ttir

import (
	"slices"

	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

func makeRange(l *lowerer, op instance) *ir.Value {
	start, end, t := op.integer("start"), op.integer("end"), op.Result()
	if t.Shape != ir.ShapeOf(end-start) {
		l.fail("the range from %d to %d does not fill %v", start, end, op.Types[0])
	}
	indices := l.Iota(t.Shape, 0)
	if start == 0 {
		return indices
	}
	return l.Arith(ir.OpAdd, indices, l.Int(indices.Type, int64(start)))
}

func reshape(l *lowerer, op instance) *ir.Value {
	return l.Reshape(l.plain(op.args[0]), op.Result().Shape)
}

func expandDims(l *lowerer, op instance) *ir.Value {
	x, axis := l.plain(op.args[0]), op.integer("axis")
	if axis < 0 || axis > x.Type.Shape.Rank() {
		l.fail("cannot put axis %d into %v", axis, op.args[0].typ)
	}
	return withAxis(l, x, axis)
}

// withAxis inserts an axis of size 1.
func withAxis(l *lowerer, x *ir.Value, axis int) *ir.Value {
	return l.Reshape(x, ir.ShapeOf(slices.Insert(x.Type.Shape.Dims(), axis, 1)...))
}

// withoutAxis drops an axis of size 1.
func withoutAxis(l *lowerer, x *ir.Value, axis int) *ir.Value {
	return l.Reshape(x, ir.ShapeOf(slices.Delete(x.Type.Shape.Dims(), axis, axis+1)...))
}

func transpose(l *lowerer, op instance) *ir.Value {
	order := op.integers("order")
	if len(order) > 0 && slices.Min(order) < 0 {
		l.fail("%v is no order of axes", order)
	}
	return same(l, op, ir.OpPermute, 0, ir.PermOf(order...))
}

func concat(l *lowerer, op instance) *ir.Value { return same(l, op, ir.OpConcat, 0, ir.Axis(0)) }

func join(l *lowerer, op instance) *ir.Value {
	halves := l.flatten("joins", op.args, []*syntax.Type{op.args[0].typ, op.args[0].typ})
	return interleave(l, []*ir.Value{l.plain(op.args[0]), halves[len(halves)-1]})
}

// interleave stacks tiles of one shape along a new last axis.
func interleave(l *lowerer, tiles []*ir.Value) *ir.Value {
	last := tiles[0].Type.Shape.Rank()
	columns := make([]*ir.Value, len(tiles))
	for i, tile := range tiles {
		columns[i] = withAxis(l, tile, last)
	}
	return l.Concat(last, columns...)
}

func split(l *lowerer, op instance) []*ir.Value {
	x := l.plain(op.args[0])
	if rank := x.Type.Shape.Rank(); rank == 0 || x.Type.Shape.Dim(rank-1) != 2 {
		l.fail("the last axis of %v is not of size 2", op.args[0].typ)
	}
	return columnsOf(l, x)
}

// columnsOf undoes interleave.
func columnsOf(l *lowerer, x *ir.Value) []*ir.Value {
	last := x.Type.Shape.Rank() - 1
	columns := make([]*ir.Value, x.Type.Shape.Dim(last))
	for i := range columns {
		columns[i] = withoutAxis(l, l.Slice(x, last, i, i+1), last)
	}
	return columns
}

func gather(l *lowerer, op instance) *ir.Value {
	return same(l, op, ir.OpGather, 0, ir.Axis(op.integer("axis")))
}

func histogram(l *lowerer, op instance) *ir.Value {
	x := l.plain(op.args[0])
	return l.Value(ir.OpHistogram, op.Result(), nil, x, maskOf(l, op, 1))
}

// maskOf returns the operand at index i, or, if there are fewer, true in the shape of the first.
func maskOf(l *lowerer, op instance, i int) *ir.Value {
	if mask := l.optional(op, i); mask != nil {
		return mask
	}
	return l.Bool(op.args[0].typ.IR.Shape, true)
}
