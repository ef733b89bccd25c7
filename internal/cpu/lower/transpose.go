package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// permute emits a permutation that changes the last extent, in squares that are transposed in registers.
func (l *lowering) permute(op *ir.Op) {
	x, to := op.Args[0], l.buffers[op.Result().ID]
	sizes, moves := extents(x.Type.Shape), l.facts.of(op.Result()).reindexing.moves
	last := len(sizes) - 1
	across := moves[last].axis

	// The result, as the argument's coordinates see it.
	target := &buffer{span: to.span, strides: make([]int, len(sizes))}
	for axis, m := range moves {
		target.strides[m.axis] = to.strides[axis]
	}
	source := l.rowsOf(x, across, l.ISA.Lanes)
	defer source.done()
	outer := slices.Clone(sizes)
	outer[across], outer[last] = 1, 1
	l.overAll(outer, func(start []coord) {
		l.repeat(sizes[across], l.ISA.Lanes, func(i coord) {
			start[across] = i
			strip := source.from(start, l.ISA.Lanes, sizes[across]%l.ISA.Lanes != 0)
			l.transposeStrip(strip, source.kind, sizes[last], l.addressIn(target, start), target.strides[last])
		})
	})
}

// transposeStrip stores the columns of a vector's worth of rows, each of n elements, stride bytes apart.
func (l *lowering) transposeStrip(strip []vec.Address, k ir.Kind, n int, to vec.Address, stride int) {
	l.overVectors(n, func(i coord, width int, mask *ir.Value) {
		square := make([]*ir.Value, len(strip))
		for row, start := range strip {
			square[row] = l.Load(l.Vector(k), indexed(start, i, k.Bytes()), mask)
		}
		for column, x := range l.transposed(square)[:width] {
			l.Store(l.offset(to, i.plus(column), stride), x, nil)
		}
	})
}

// transposed returns the columns of a square. It first transposes each 4×4 block by interleaving, which every
// processor does within its 128-bit parts, and then swaps ever larger blocks across the diagonal.
func (l *lowering) transposed(square []*ir.Value) []*ir.Value {
	lanes := len(square)
	interleave := func(x, y *ir.Value, width, half int) *ir.Value {
		return l.Shuffle(x, y, func(lane int) int {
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
			return l.Shuffle(x, y, func(lane int) int { return lane/size%2*lanes + lane&^size + side })
		}
		for row := range square {
			if x, y := square[row], square[row|size]; row&size == 0 {
				square[row], square[row|size] = swap(x, y, 0), swap(x, y, size)
			}
		}
	}
	return square
}
