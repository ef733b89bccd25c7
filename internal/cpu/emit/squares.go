package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file holds the steps of the microkernel for [vec.DotSquares], whose vectors of sums are 2×2 squares.

// halves returns the low (0) or the high (1) halves of two vectors, side by side.
func (k microkernel) halves(x, y *ir.Value, which int) *ir.Value {
	return k.Shuffle(x, y, func(lane int) int { return lane/2*4 + 2*which + lane%2 })
}

// swapSquares turns the vectors of each two rows of a block into a left and a right square, or the squares back into rows.
func (k microkernel) swapSquares(sums []*ir.Value, vectors int) []*ir.Value {
	sums = slices.Clone(sums)
	for rows := range slices.Chunk(sums, 2*vectors) {
		for v := range vectors {
			x, y := rows[v], rows[vectors+v]
			rows[v], rows[vectors+v] = k.halves(x, y, 0), k.halves(x, y, 1)
		}
	}
	return sums
}

// accumulateSquares is accumulate for squares. It takes two rows of the panels at an even depth, and none at an odd one.
func (k microkernel) accumulateSquares(sums []*ir.Value, a []vec.Address, panels []*ir.Value, depth coord) []*ir.Value {
	if depth.n%2 != 0 {
		return sums
	}
	t, vectors, sums := sums[0].Type, len(sums)/len(a), slices.Clone(sums)
	var left []*ir.Value
	for rows := range slices.Chunk(a, 2) {
		load := func(row vec.Address) *ir.Value { return k.Load(t, indexed(row, coord{depth.v, depth.n &^ 3}, 4), nil) }
		left = append(left, k.halves(load(rows[0]), load(rows[1]), depth.n/2%2))
	}
	for v := range vectors {
		first, second := k.rightVector(k.inPanels(panels, depth.n, 4*v), 0), k.rightVector(k.inPanels(panels, depth.n+1, 4*v), 0)
		for side := range 2 {
			columns := k.Shuffle(first, second, func(lane int) int { return lane%2*4 + 2*side + lane/2 })
			for pair, rows := range left {
				sum := &sums[(2*pair+side)*vectors+v]
				*sum = k.Intrinsic(vec.DotSquares, t, *sum, rows, columns)
			}
		}
	}
	return sums
}
