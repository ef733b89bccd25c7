package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// product is one way to do a dot.
type product interface {
	// result returns the layout of the accumulator. If chained, a warp should keep whole rows.
	result(op *ir.Op, chained bool) layout.Layout
	emit(l *lowering, op *ir.Op, acc tile) tile
}

// productOf returns the fastest way that the device has to do a dot.
func (d device) productOf(op *ir.Op) product {
	a, b, k := op.Args[0].Type.Elem, op.Args[1].Type.Elem, depthOf(op)
	if p, ok := d.cooperativeProductOf(op); ok {
		return p
	}
	m, ok := d.target.Matrix(a, b)
	if a == ir.F32 && !op.Has(ir.TF32) {
		m, ok = d.target.ExactMatrix()
	}
	if !ok || 1<<layout.Log(k) < m.K {
		return scalarProduct{d}
	}
	if group, ok := d.groupProductOf(op); ok {
		return group
	}
	return warpProduct{d, m}
}

// depthOf returns the length of the axis that a dot sums over.
func depthOf(op *ir.Op) int { return op.Args[0].Type.Shape.Dim(op.Args[0].Type.Shape.Rank() - 1) }

func (l *lowering) dot(op *ir.Op) {
	p := l.productOf(op)
	l.set(op.Result(), p.emit(l, op, l.tile(op.Args[2], p.result(op, l.plan.chained))))
	if l.frugal {
		clear(l.staged)
	}
}

// prepareDots widens operands to a kind that the device can multiply, and cuts dots whose operands would not fit in
// shared memory.
func (d device) prepareDots(f *ir.Func) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpDot {
			return
		}
		acc, kind := op.Args[2], op.Result().Type.Elem
		if kind.IsNarrowFloat() {
			acc = r.Convert(ir.OpFConvert, acc, ir.F32)
		}
		r.Replace(op, r.Convert(ir.OpFConvert, d.inPieces(&r.Builder, op.Args[0], op.Args[1], acc, op.Flags), kind))
	})
}

func bytesOf(v *ir.Value) int { return sizeOf(v.Type) << shapeOf(v).Bits() }

func (d device) fits(a, b *ir.Value) bool { return bytesOf(a)+bytesOf(b) <= d.target.SharedBytes*3/4 }

// inPieces widens each piece by itself, since one may be too shallow for the matrix unit that suits the whole.
func (d device) inPieces(b *ir.Builder, x, y, acc *ir.Value, flags ir.Flags) *ir.Value {
	convert := func(k ir.Kind) { x, y = b.Convert(ir.OpFConvert, x, k), b.Convert(ir.OpFConvert, y, k) }
	isScalar := func() bool {
		_, scalar := d.productOf(&ir.Op{Code: ir.OpDot, Flags: flags, Args: []*ir.Value{x, y, acc}, Results: []*ir.Value{acc}}).(scalarProduct)
		return scalar
	}
	if isScalar() && x.Type.Elem.IsNarrowFloat() && x.Type.Elem.Bits() == 8 {
		convert(ir.F32)
		convert(ir.F16)
	}
	if isScalar() && x.Type.Elem.IsNarrowFloat() {
		convert(ir.F32)
	}
	last := x.Type.Shape.Rank() - 1
	k := x.Type.Shape.Dim(last)
	// A product with a vector has too few sums to occupy the threads, so they share each sum.
	if shape := acc.Type.Shape; isScalar() && x.Type.Elem == acc.Type.Elem && shape.Size()*k <= d.threads()*d.target.MaxRegisters/2 {
		if shape.Dim(last-1) == 1 {
			return b.Arith(ir.OpAdd, acc, b.Reshape(b.TimesVector(y, last-1, x), shape))
		} else if shape.Dim(last) == 1 {
			return b.Arith(ir.OpAdd, acc, b.Reshape(b.TimesVector(x, last, y), shape))
		}
	}
	if d.fits(x, y) || k == 1 {
		return b.Dot(x, y, acc, flags)
	}
	half := 1 << (layout.Log(k) - 1)
	acc = d.inPieces(b, b.Slice(x, last, 0, half), b.Slice(y, last-1, 0, half), acc, flags)
	return d.inPieces(b, b.Slice(x, last, half, k), b.Slice(y, last-1, half, k), acc, flags)
}

// matrix names the bits of a dot's operand or result.
type matrix struct {
	shape             layout.Shape
	batch, rows, cols []int
}

func matrixOf(v *ir.Value) matrix { return matrixIn(shapeOf(v)) }

func matrixIn(shape layout.Shape) matrix {
	last := len(shape) - 1
	return matrix{shape, layout.Span(shape.Start(last-2), shape.Bits()), shape.Axis(last - 1), shape.Axis(last)}
}

// index returns the index of an element. Rows and columns beyond the matrix wrap round, and so are copies.
func (m matrix) index(batch, row, col int) int {
	return layout.Deposit(batch, m.batch) | layout.Deposit(row, m.rows) | layout.Deposit(col, m.cols)
}

func (m matrix) split(index int) (batch, row, col int) {
	return layout.Extract(index, m.batch), layout.Extract(index, m.rows), layout.Extract(index, m.cols)
}

// onto maps the bits of a result onto those of an operand, which shares its batch and either its rows or its columns.
func (m matrix) onto(operand matrix, sharesRows bool) []int {
	to := slices.Repeat([]int{layout.None}, m.shape.Bits())
	from, shared := m.cols, operand.cols
	if sharesRows {
		from, shared = m.rows, operand.rows
	}
	shared = slices.Concat(operand.batch, shared)
	for i, bit := range slices.Concat(m.batch, from) {
		to[bit] = shared[i]
	}
	return to
}
