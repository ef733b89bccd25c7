package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/plan"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// transpose emits a permutation that changes the last axis, in squares that are transposed in registers.
func transpose(e *evaluator, op *ir.Op) {
	to, sizes := e.plan.Of(op.Result()).Buffer, affine.Squeeze(op.Args[0].Type.Shape)
	source, lanes := strips{e, e.step.Rows}, e.ISA.Lanes
	across, last := source.rows.Axis, len(sizes)-1

	// The result, as the argument's coordinates see it.
	target := &plan.Buffer{Span: to.Span, Strides: make([]int, len(sizes))}
	for axis, d := range e.facts.Map(op.Result()).Directions {
		target.Strides[d.Axis] = to.Strides[axis]
	}
	outer := slices.Clone(sizes)
	outer[across], outer[last] = 1, 1
	e.overAll(outer, func(start []coord) {
		e.repeat(sizes[across], lanes, func(i coord) {
			start[across] = i
			strip := source.from(start, lanes, sizes[across]%lanes != 0)
			transposeStrip(e.builder, strip, source.rows.Kind, sizes[last], e.scratch.address(target, start), target.Strides[last])
		})
	})
}

// transposeStrip stores the columns of a vector's worth of rows, each of n elements, stride bytes apart.
func transposeStrip(b *builder, strip []vec.Address, k ir.Kind, n int, to vec.Address, stride int) {
	overVectors(b, n, func(i coord, width int, mask *ir.Value) {
		square := make([]*ir.Value, len(strip))
		for row, start := range strip {
			square[row] = b.Load(b.Vector(k), indexed(start, i, k.Bytes()), mask)
		}
		for column, x := range transposed(b, square)[:width] {
			b.Store(b.offset(to, i.plus(column), stride), x, nil)
		}
	})
}

// overVectors emits body for each vector of a row of n elements, with a mask if it is a partial one.
func overVectors(b *builder, n int, body func(i coord, width int, mask *ir.Value)) {
	lanes := b.ISA.Lanes
	b.repeat(n/lanes*lanes, lanes, func(i coord) { body(i, lanes, nil) })
	if rest := n % lanes; rest > 0 {
		body(coord{n: n - rest}, rest, b.FirstLanes(b.long(rest)))
	}
}

// transposed returns the columns of a square. It first transposes each 4×4 block by interleaving, which every
// processor does within its 128-bit parts, and then swaps ever larger blocks across the diagonal.
func transposed(b *builder, square []*ir.Value) []*ir.Value {
	lanes := len(square)
	interleave := func(x, y *ir.Value, width, half int) *ir.Value {
		return b.Shuffle(x, y, func(lane int) int {
			part, within := lane&^3, lane&3
			return within/width%2*lanes + part + 2*half + within/(2*width)*width + within%width
		})
	}
	for rows := range slices.Chunk(square, 4) {
		low01, high01 := interleave(rows[0], rows[1], 1, 0), interleave(rows[0], rows[1], 1, 1)
		low23, high23 := interleave(rows[2], rows[3], 1, 0), interleave(rows[2], rows[3], 1, 1)
		rows[0], rows[1] = interleave(low01, low23, 2, 0), interleave(low01, low23, 2, 1)
		rows[2], rows[3] = interleave(high01, high23, 2, 0), interleave(high01, high23, 2, 1)
	}
	for size := 4; size < lanes; size *= 2 {
		swap := func(x, y *ir.Value, side int) *ir.Value {
			return b.Shuffle(x, y, func(lane int) int { return lane/size%2*lanes + lane&^size + side })
		}
		for row := range square {
			if x, y := square[row], square[row|size]; row&size == 0 {
				square[row], square[row|size] = swap(x, y, 0), swap(x, y, size)
			}
		}
	}
	return square
}
