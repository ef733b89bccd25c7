package ttir

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

func (l *lowerer) makeRange(op instance) *ir.Value {
	start, end, t := op.integer("start"), op.integer("end"), op.result()
	if t.Shape != ir.ShapeOf(end-start) {
		l.fail("the range from %d to %d does not fill %v", start, end, op.types[0])
	}
	indices := l.Iota(t.Shape, 0)
	if start == 0 {
		return indices
	}
	return l.Arith(ir.OpAdd, indices, l.Int(indices.Type, int64(start)))
}

func (l *lowerer) reshape(op instance) *ir.Value {
	return l.Reshape(l.plain(op.args[0]), op.result().Shape)
}

func (l *lowerer) expandDims(op instance) *ir.Value {
	x, axis := l.plain(op.args[0]), op.integer("axis")
	if axis < 0 || axis > x.Type.Shape.Rank() {
		l.fail("cannot put axis %d into %v", axis, op.args[0].typ)
	}
	return l.withAxis(x, axis)
}

// withAxis inserts an axis of size 1.
func (l *lowerer) withAxis(x *ir.Value, axis int) *ir.Value {
	return l.Reshape(x, ir.ShapeOf(slices.Insert(x.Type.Shape.Dims(), axis, 1)...))
}

// withoutAxis drops an axis of size 1.
func (l *lowerer) withoutAxis(x *ir.Value, axis int) *ir.Value {
	return l.Reshape(x, ir.ShapeOf(slices.Delete(x.Type.Shape.Dims(), axis, axis+1)...))
}

func (l *lowerer) transpose(op instance) *ir.Value {
	order := op.integers("order")
	if len(order) > 0 && slices.Min(order) < 0 {
		l.fail("%v is no order of axes", order)
	}
	return l.same(op, ir.OpPermute, 0, ir.PermOf(order...))
}

func (l *lowerer) concat(op instance) *ir.Value { return l.same(op, ir.OpConcat, 0, ir.Axis(0)) }

func (l *lowerer) join(op instance) *ir.Value {
	halves := l.flatten("joins", op.args, []*typ{op.args[0].typ, op.args[0].typ})
	return l.interleave([]*ir.Value{l.plain(op.args[0]), halves[len(halves)-1]})
}

// interleave stacks tiles of one shape along a new last axis.
func (l *lowerer) interleave(tiles []*ir.Value) *ir.Value {
	last := tiles[0].Type.Shape.Rank()
	columns := make([]*ir.Value, len(tiles))
	for i, tile := range tiles {
		columns[i] = l.withAxis(tile, last)
	}
	return l.Concat(last, columns...)
}

func (l *lowerer) split(op instance) []*ir.Value {
	x := l.plain(op.args[0])
	if rank := x.Type.Shape.Rank(); rank == 0 || x.Type.Shape.Dim(rank-1) != 2 {
		l.fail("the last axis of %v is not of size 2", op.args[0].typ)
	}
	return l.columns(x)
}

// columns undoes interleave.
func (l *lowerer) columns(x *ir.Value) []*ir.Value {
	last := x.Type.Shape.Rank() - 1
	columns := make([]*ir.Value, x.Type.Shape.Dim(last))
	for i := range columns {
		columns[i] = l.withoutAxis(l.Slice(x, last, i, i+1), last)
	}
	return columns
}

func (l *lowerer) gather(op instance) *ir.Value {
	return l.same(op, ir.OpGather, 0, ir.Axis(op.integer("axis")))
}

func (l *lowerer) histogram(op instance) *ir.Value {
	x := l.plain(op.args[0])
	return l.Value(ir.OpHistogram, op.result(), nil, x, l.mask(op, 1))
}

// mask returns the operand at index i, or, if there are fewer, true in the shape of the first.
func (l *lowerer) mask(op instance, i int) *ir.Value {
	if mask := l.optional(op, i); mask != nil {
		return mask
	}
	return l.Bool(op.args[0].typ.ir.Shape, true)
}
