package layout

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Matrix names the bits of the index of a dot's operand or result.
type Matrix struct {
	Shape             Shape
	Batch, Rows, Cols []int
}

// MatrixOf returns the bits of a tile with two axes or more.
func MatrixOf(v *ir.Value) Matrix { return ShapeOf(v).Matrix() }

// Matrix takes the last two axes as rows and columns, and the others as a batch.
func (s Shape) Matrix() Matrix {
	last := len(s) - 1
	return Matrix{s, Span(s.Start(last-2), s.Bits()), s.Axis(last - 1), s.Axis(last)}
}

// Index returns the index of an element. Rows and columns beyond the matrix wrap round, and so are copies.
func (m Matrix) Index(batch, row, col int) int {
	return Deposit(batch, m.Batch) | Deposit(row, m.Rows) | Deposit(col, m.Cols)
}

// Split is the reverse of Index.
func (m Matrix) Split(index int) (batch, row, col int) {
	return Extract(index, m.Batch), Extract(index, m.Rows), Extract(index, m.Cols)
}

// BitsOf returns the bits of m for which a fragment's bases stand.
func (m Matrix) BitsOf(bases [][2]int) []int {
	bits := slices.Repeat([]int{None}, len(bases))
	for i, base := range bases {
		if index := m.Index(0, base[0], base[1]); index != 0 {
			bits[i] = Log(index)
		}
	}
	return bits
}

// Tiled returns the layout in which each warp holds its part of m as fragments, side by side.
func (m Matrix) Tiled(f target.Fragment, warps []int) Layout {
	own, lanes := Without(m.BitsOf(f.Elements)), m.BitsOf(f.Lanes)
	return Layout{Regs: append(own, Without(Span(0, m.Shape.Bits()), own, lanes, warps)...), Lanes: lanes, Warps: warps}
}

// Members returns the indices of a thread's elements of a fragment, counted from that of the first.
func (m Matrix) Members(f target.Fragment) []int {
	indices := make([]int, 1<<len(f.Elements))
	for i := range indices {
		row, col := f.At(0, i)
		indices[i] = m.Index(0, row, col)
	}
	return indices
}

// Operand returns the layout in which each thread holds all that it needs of a dot's left operand, or with a side of 1
// of its right one, given that it holds the result m in the layout acc.
func (m Matrix) Operand(acc Layout, operand Matrix, side int) Layout {
	from, shared := m.Rows, operand.Rows
	if side == 1 {
		from, shared = m.Cols, operand.Cols
	}
	shared = slices.Concat(operand.Batch, shared)
	to := slices.Repeat([]int{None}, m.Shape.Bits())
	for i, bit := range slices.Concat(m.Batch, from) {
		to[bit] = shared[i]
	}
	return acc.Map(to, operand.Shape.Bits())
}
