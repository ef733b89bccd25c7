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
	if !ok || a == ir.F32 && !op.Has(ir.TF32) && !m.Exact || 1<<layout.Log(k) < m.K {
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

// stagedCopy is a value that has been written to shared memory for a dot. It can be used while its block is open.
type stagedCopy struct {
	stored
	block *ir.Block
}

// anyAxis lets a tile be contiguous along whichever axis is the cheapest to write.
const anyAxis = -1

// transposes returns the axis of op's result for each axis of its source, if it only reorders axes or adds and drops
// those of size 1.
func transposes(op *ir.Op) (axes []int, ok bool) {
	if op == nil || op.Code != ir.OpPermute && op.Code != ir.OpReshape || sourceBits(op) == nil {
		return nil, false
	}
	from, to, bits := shapeOf(op.Args[0]), shapeOf(op.Result()), sourceBits(op)
	axes = slices.Repeat([]int{anyAxis}, len(from))
	for axis, size := range to {
		if size == 1 {
			continue
		}
		source := slices.IndexFunc(layout.Span(0, len(from)), func(i int) bool { return from[i] > 1 && from.Start(i) == bits[to.Start(axis)] })
		if source < 0 || from[source] != size {
			return nil, false
		}
		axes[source] = axis
	}
	return axes, len(from) > 0
}

// arrives reports whether v is in shared memory from the start.
func (l *lowering) arrives(v *ir.Value) bool {
	if _, ok := transposes(v.Def); ok {
		return l.arrives(v.Def.Args[0])
	}
	_, ok := l.stored[v]
	return ok
}

// stage returns v in shared memory, contiguous along the given axis. What a loop does not change is written before it.
// If dirty, the caller must publish the writes.
func (l *lowering) stage(v *ir.Value, axis int) (s stored, dirty bool) {
	if axes, ok := transposes(v.Def); ok && (axis == anyAxis || slices.Contains(axes, axis)) {
		if axis != anyAxis {
			axis = slices.Index(axes, axis)
		}
		s, dirty = l.stage(v.Def.Args[0], axis)
		s.Shared, s.shape, s.Axis = s.Of(sourceBits(v.Def)), shapeOf(v), axes[s.Axis]
		return s, dirty
	}
	if s, ok := l.stored[v]; ok && (axis == anyAxis || axis == s.Axis) {
		return s, false
	}
	for _, c := range l.staged[v] {
		if l.isOpen(c.block) && (axis == anyAxis || axis == c.Axis) {
			return c.stored, false
		}
	}
	block, here := l.Block, l.Block
	if copies := l.copies[v.ID]; len(copies) > 0 && l.isOpen(copies[0].block) && l.before != nil && !l.frugal && bytesOf(v) <= l.target.SharedBytes/3 {
		if depth := slices.Index(l.open, copies[0].block); depth <= slices.Index(l.open, l.before) {
			block = l.open[max(depth, slices.Index(l.open, l.before))]
		}
	}
	l.at(block, func() {
		t := l.home(v)
		if axis == anyAxis {
			axis = contiguousAxis(t)
		}
		s = stored{Panels: layout.PanelsOf(t.shape, axis, sizeOf(v.Type)), shape: t.shape, element: v.Type.Element()}
		if axis != contiguousAxis(t) && !l.target.MatrixLoad {
			s.Shared = s.Folded()
		}
		s.buffer = l.claim(bytesOf(v), panelAlignment)
		s.addr = s.buffer.addr
		l.write(s, t, nil, nil)
		if block != here {
			l.publish()
		}
	})
	l.staged[v] = append(l.staged[v], stagedCopy{s, block})
	return s, block == here
}

// panelAlignment is the period of the widest swizzle.
const panelAlignment = 1024

// contiguousAxis returns the axis along which a thread, or else a warp, has neighbours.
func contiguousAxis(t tile) int {
	for _, bit := range slices.Concat(t.Regs[:min(len(t.Regs), 1)], t.Lanes) {
		for axis, size := range t.shape {
			if size > 1 && bit == t.shape.Start(axis) {
				return axis
			}
		}
	}
	return len(t.shape) - 1
}

// publish lets every thread and matrix unit see what has been staged.
func (l *lowering) publish() {
	if len(l.target.GroupMatrices) > 0 {
		l.FenceProxy()
	}
	l.barrier()
}

// inRegisters reports whether v can be had in a layout without shared memory.
func (l *lowering) inRegisters(v *ir.Value, in layout.Layout) bool {
	return !l.arrives(v) && (!l.plan.needsClass(v) || l.plan.layoutOf(v).SameThreads(in))
}
