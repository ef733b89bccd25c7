package target

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Product names a matrix instruction, which adds A[M, K]·B[K, N] to C[M, N]. Operands of kind F32 are read as tf32,
// with their low 13 bits ignored, unless the [Matrix] is Exact. Operands of kind I8 are signed.
type Product struct {
	M, N, K int
	A, B, C ir.Kind
}

func (p Product) String() string {
	return fmt.Sprintf("m%dn%dk%d.%v.%v.%v", p.M, p.N, p.K, p.A, p.B, p.C)
}

// Matrix is a matrix instruction with the places of its operands.
type Matrix struct {
	Product
	FragA, FragB, FragC Fragment // a warp group's product has no FragB: it reads B from shared memory

	Exact      bool // f32 operands keep all their bits
	MaxN       int  // of a warp group's product
	Transposes bool // whether its shared operands may be contiguous along M or N instead of K
}

// Fragment says where a thread's elements of an operand are. Each bit of the element's index, of the lane's number and
// of the warp's number in its group contributes a (row, column), and these combine by XOR. Narrow elements are packed
// into words from the low bits up. A lane bit that contributes nothing means that two lanes hold the same elements.
type Fragment struct{ Elements, Lanes, Warps [][2]int }

// At returns the place of one element of a thread, whose number counts through the lanes of all warps.
func (f Fragment) At(thread, element int) (row, col int) {
	add := func(bases [][2]int, index int) {
		for bit, base := range bases {
			if index>>bit&1 != 0 {
				row, col = row^base[0], col^base[1]
			}
		}
	}
	add(f.Elements, element)
	add(f.Lanes, thread)
	add(f.Warps, thread>>len(f.Lanes))
	return row, col
}

// Threads returns how many threads hold the operand between them.
func (f Fragment) Threads() int { return 1 << (len(f.Lanes) + len(f.Warps)) }

// Words returns how many registers, of 32 bits or for f64 of 64, hold a thread's elements of A and of B.
func (m Matrix) Words() (a, b int) {
	words := func(f Fragment, k ir.Kind) int { return k.Bits() << len(f.Elements) / max(32, k.Bits()) }
	return words(m.FragA, m.A), words(m.FragB, m.B)
}

// Widened returns a warp group's product with n columns, if there is one. Where n is no power of two, a thread has only
// the first M·n / Threads of the elements that FragC describes.
func (m Matrix) Widened(n int) (wide Matrix, ok bool) {
	step := m.N
	if m.A.IsInt() && n > 4*m.N {
		step *= 2
	}
	if n < m.N || n > m.MaxN || n%step != 0 {
		return Matrix{}, false
	}
	m.FragC.Elements = slices.Clone(m.FragC.Elements)
	for col := m.N; col < n; col *= 2 {
		m.FragC.Elements = append(m.FragC.Elements, [2]int{0, col})
	}
	m.N = n
	return m, true
}

// Matrix returns the warp's preferred instruction for operands of kinds a and b, if there is one.
func (t *Target) Matrix(a, b ir.Kind) (Matrix, bool) { return find(t.Matrices, a, b) }

// MatrixOf returns the warp's instruction that does p, if there is one.
func (t *Target) MatrixOf(p Product) (Matrix, bool) {
	return t.firstMatrix(func(m Matrix) bool { return m.Product == p })
}

// ExactMatrix returns the warp's instruction for f32 operands that keep all their bits, if there is one.
func (t *Target) ExactMatrix() (Matrix, bool) {
	return t.firstMatrix(func(m Matrix) bool { return m.Exact })
}

func (t *Target) firstMatrix(wanted func(Matrix) bool) (Matrix, bool) {
	i := slices.IndexFunc(t.Matrices, wanted)
	if i < 0 {
		return Matrix{}, false
	}
	return t.Matrices[i], true
}

// GroupMatrix returns the warp group's instruction for operands of kinds a and b and n columns, if there is one.
func (t *Target) GroupMatrix(a, b ir.Kind, n int) (Matrix, bool) {
	m, ok := find(t.GroupMatrices, a, b)
	if !ok {
		return m, false
	}
	return m.Widened(n)
}

func find(matrices []Matrix, a, b ir.Kind) (Matrix, bool) {
	for _, m := range matrices {
		if m.A == a && m.B == b {
			return m, true
		}
	}
	return Matrix{}, false
}

// Validate checks that each fragment gives every element of its operand to exactly one thread, copies apart.
func (m Matrix) Validate() error {
	for _, operand := range []struct {
		name       string
		fragment   Fragment
		rows, cols int
	}{{"A", m.FragA, m.M, m.K}, {"B", m.FragB, m.K, m.N}, {"C", m.FragC, m.M, m.N}} {
		if operand.name == "B" && m.MaxN > 0 {
			continue
		}
		if !operand.fragment.covers(operand.rows, operand.cols) {
			return fmt.Errorf("%v: the fragment of %s does not hold each element once", m.Product, operand.name)
		}
	}
	return nil
}

func (f Fragment) covers(rows, cols int) bool {
	f.Lanes = slices.DeleteFunc(slices.Clone(f.Lanes), func(base [2]int) bool { return base == [2]int{} })
	held := make([]bool, rows*cols)
	for i := range held {
		row, col := f.At(i%f.Threads(), i/f.Threads())
		if row >= rows || col >= cols || held[row*cols+col] {
			return false
		}
		held[row*cols+col] = true
	}
	return true
}

// GroupWarps is the number of warps in a warp group.
const GroupWarps = 4
