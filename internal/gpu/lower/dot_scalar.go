package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// scalarProduct does a dot with ordinary arithmetic. Each thread keeps a patch of the result that is as square as can
// be, and adds to it the outer products of what it reads from shared memory.
type scalarProduct struct{ device }

// unrolledProducts bounds the multiplications in one trip of a scalar product's loop.
const unrolledProducts = 512

func (p scalarProduct) result(op *ir.Op, _ bool) layout.Layout {
	c, count := matrixOf(op.Result()), p.machine.Lanes+p.machine.Warps
	vector := min(2, len(c.cols), max(c.shape.Bits()-count, 0))
	if arrivalAxis(op.Args[1]) != len(c.shape)-1 {
		vector = 0 // the vectors of the right operand run along the sum, so lanes are best in neighbouring columns
	}
	rows, cols := c.rows, c.cols[vector:]
	var fromRows, fromCols []int
	for range count - len(c.batch) {
		if len(cols) > 0 && (len(cols)+vector > len(rows) || len(rows) == 0) {
			fromCols, cols = append(fromCols, cols[0]), cols[1:]
		} else if len(rows) > 0 {
			fromRows, rows = append(fromRows, rows[0]), rows[1:]
		}
	}
	return p.machine.Blocked(slices.Concat(c.cols[:vector], fromCols, fromRows, c.batch, cols, rows), vector)
}

func (p scalarProduct) emit(l *lowering, op *ir.Op, acc tile) tile {
	c, last, k := matrixOf(op.Result()), len(acc.shape)-1, depthOf(op)
	left, dirtyLeft := l.stage(op.Args[0], anyAxis)
	right, dirtyRight := l.stage(op.Args[1], anyAxis)
	if dirtyLeft || dirtyRight {
		l.barrier()
	}
	step := min(k&-k, max(unrolledProducts/acc.Len(), 1))
	if l.target.SlowCompiler {
		step = 1
	}
	trip := func(start *ir.Value, sums []*ir.Value) []*ir.Value {
		x, y := l.window(left, last, start, step), l.window(right, last-1, start, step)
		a, b := matrixIn(x.shape), matrixIn(y.shape)
		readA := l.read(x, acc.Map(c.onto(a, true), a.shape.Bits(), false))
		readB := l.read(y, acc.Map(c.onto(b, false), b.shape.Bits(), false))
		for depth := range step {
			for reg, sum := range sums {
				if batch, row, col := c.split(acc.Index(reg)); c.shape.Holds(acc.Index(reg)) {
					sums[reg] = l.multiplyAdd(readA.at(a.index(batch, row, depth)), readB.at(b.index(batch, depth, col)), sum)
				}
			}
		}
		return sums
	}
	sums := slices.Clone(acc.regs)
	if step == k {
		sums = trip(l.I32(0), sums)
	} else {
		sums = l.For(l.I32(0), l.I32(k), l.I32(step), sums, trip)
	}
	l.release(left.buffer)
	l.release(right.buffer)
	return tile{acc.Layout, acc.shape, sums}
}

// window returns the part of s that is length long from start along an axis. The start is a multiple of the length.
func (l *lowering) window(s stored, axis int, start *ir.Value, length int) stored {
	part := slices.Clone(s.shape)
	part[axis] = length
	if length < s.shape[axis] {
		s.flip = l.linear(start, s.Of(s.shape.Axis(axis)))
	}
	s.Shared, s.shape = s.Of(part.Into(s.shape)), part
	return s
}

func (l *lowering) multiplyAdd(x, y, sum *ir.Value) *ir.Value {
	x, y = l.Convert(ir.OpSExt, x, sum.Type.Elem), l.Convert(ir.OpSExt, y, sum.Type.Elem) // floats are wide already
	if x.Type.Elem.IsInt() || l.target.EmulatesFMA() {
		return l.Arith(ir.OpAdd, sum, l.Arith(ir.OpMul, x, y))
	}
	return l.Arith(ir.OpFMA, x, y, sum)
}
