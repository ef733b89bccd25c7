package tiling

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// maxVectors is how many rows a CPU multiplies one by one, with no packing.
const maxVectors = 4

// deepest is the most terms in a step, for which a strip of the left operand fits the first-level cache.
const deepest = 1024

// evenDepth cuts k terms into equal steps of at most about so many, in whole tiles of AMX if that wastes little.
func evenDepth(k, most int) int {
	depth := cdiv(k, cdiv(k, most))
	if whole := cdiv(depth, 64) * 64; whole <= depth+depth/16 && depth < k {
		return whole
	}
	return cdiv(depth, 8) * 8
}

func stepping(first, last, step int) (sizes []int) {
	for size := first; size <= last; size += step {
		sizes = append(sizes, size)
	}
	return sizes
}

// evenSides returns the sides of tiles that cut n into equal parts of at most about each of the sizes. Tiles at the edges cost
// as much as whole ones. The sides are multiples of a unit, so that similar problems share a kernel.
func evenSides(n, unit int, sizes ...int) (sides []int) {
	for _, size := range upTo(n, sizes...) {
		sides = append(sides, evenSide(n, unit, size))
		if size < n {
			sides = append(sides, size)
		}
	}
	slices.Sort(sides)
	return slices.Compact(sides)
}

func evenSide(n, unit, most int) int {
	n = max(n, 1)
	return cdiv(cdiv(n, cdiv(n, most)), unit) * unit
}

func (m Machine) offerOnCPU(p Product, offer func(Plan, float64)) {
	rows, cols, depths := m.sizesOnCPU(p)
	for _, bm := range upTo(p.M, rows...) {
		for _, bn := range dividing(p.BNDivides, upTo(p.N, cols...)) {
			k := m.microkernel(p, bm, bn)
			for _, bk := range depths {
				m.splits(p, Plan{BM: bm, BN: bn, BK: bk}, func(t Plan) { offer(t, m.cycles(p, t, k)) })
			}
		}
	}
}

// sizesOnCPU returns the sizes that each side of a tile may have.
func (m Machine) sizesOnCPU(p Product) (rows, cols, depths []int) {
	even := func(most ...int) (depths []int) {
		for _, size := range most {
			depths = append(depths, evenDepth(cmp.Or(p.BKDivides, p.K), size))
		}
		return slices.Compact(depths)
	}
	unit := 4
	if p.M <= 64 {
		unit = 2
	}
	rows = evenSides(p.M, unit, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
	cols, depths = []int{16, 32, 48, 64, 96, 128, 192, 256}, even(128, 256, 512, deepest)
	switch {
	case p.Packed && p.M <= maxVectors:
		rows, cols, depths = []int{p.M}, []int{16, 32, 64}, []int{64, 128, 256, 512, 1024}
	case p.Packed:
		depths = even(256, 512, deepest, 2*deepest)
		if last := len(depths) - 1; p.K < depths[last] { // a step past the end of the panels would copy them
			depths[last] = cdiv(p.K, 4) * 4
		}
		if p.Bytes < 4 { // matrix instructions take panels only in whole rows of a tile register
			depths = preferring(depths, func(bk int) bool { return bk*p.Bytes%vec.TileRowBytes == 0 })
		}
	case p.PowersOfTwo:
		rows, cols, depths = []int{16, 32, 64, 128, 256, 512}, []int{16, 32, 64, 128, 256}, []int{16, 32, 64, 128, 256}
	case m.byVectors(p) && !p.RightByRows:
		rows, cols, depths = []int{p.M}, []int{16, 32, 48, 64, 96, 128}, even(8*deepest/p.M) // whole rows are read in order
	case m.byVectors(p):
		rows, cols, depths = []int{p.M}, []int{64, 128, 256, 384, 512, 768, 1024}, []int{16}
	case p.BKDivides > 0:
		cols, depths = evenSides(p.N, 16, cols...), []int{128, 256, 384}
	case p.RightByRows && p.M <= 64: // memory is the limit, and long runs of it come fastest
		cols, depths = evenSides(p.N, 16, append(cols, 384, 512, 768, 1024)...), append([]int{16, 32, 64}, depths...)
		if p.M <= 16 { // packing is most of the work, so the panels should stay in the first cache
			depths = depths[:3]
		}
	default:
		cols = evenSides(p.N, max(m.isa().Lanes, 8), cols...)
		if p.LeftByColumns && p.RightByRows && p.Bytes >= 4 { // a step copies whole rows of both, however short it is
			depths = append(even(64), depths...)
		}
	}
	return rows, cols, p.depths(depths...)
}

// preferring returns the good sizes, or all if none is.
func preferring(sizes []int, good func(int) bool) []int {
	if !slices.ContainsFunc(sizes, good) {
		return sizes
	}
	return slices.DeleteFunc(sizes, func(size int) bool { return !good(size) })
}

// Turned returns the product of p's transposes.
func (p Product) Turned() Product {
	p.M, p.N, p.LeftByColumns, p.RightByRows, p.ByColumns = p.N, p.M, p.RightByRows, p.LeftByColumns, !p.ByColumns
	return p
}

// turnsOnCPU is [Machine.Turns] for a CPU. A left operand is read where it lies, so with few rows a turn saves most of the packing.
func (m Machine) turnsOnCPU(p Product) bool {
	if m.byVectors(p) || p.N <= maxVectors || p.K == 0 {
		return false
	}
	m.Rank = 0
	return m.costOnCPU(p.Turned(), m.Product(p.Turned())) < m.costOnCPU(p, m.Product(p))
}

// byVectors reports whether the rows of p are so few that they are multiplied one by one.
func (m Machine) byVectors(p Product) bool {
	switch {
	case p.Packed:
		return false
	case p.M <= maxVectors:
		return true
	case p.Bytes != 4 || p.BK+p.Bits != 0:
		return false
	case p.RightByRows:
		return matmul.TooFewToPack(p.M)
	}
	return matmul.OneByOne(p.M, p.K, ir.F32, m.isa())
}

// StepOf returns the terms that a CPU's step takes of runs of so many, which it must divide.
func StepOf(run int) int {
	step := min(run, deepest)
	for run%step != 0 {
		step--
	}
	return step
}

// gradientOnCPU gives a program long runs of channels, which the processor prefetches, and few enough taps that their sums stay in registers.
func (m Machine) gradientOnCPU(p GradientPlan, extent [3]int, planes int, window [3]int) GradientPlan {
	const mostSums, columns, programsPerUnit = 9, 7, 2
	channels := EvenChannels(extent[2], 256)
	if p.Rows*p.Cols > mostSums {
		p.Rows = 1
	}
	p.Plan = Plan{BM: 1, BN: min(max(extent[1], 1), columns), BK: channels, Ways: 1}
	if width := slices.Max(divisors(max(extent[1], 1), columns)); 2*width > columns { // a tile that overhangs needs masks
		p.BN = width
	}
	blocks := cdiv(extent[2], channels) * window[0] * window[1] * window[2] / (p.Rows * p.Cols)
	p.Parts = max(min(cdiv(programsPerUnit*m.Units, blocks), planes*extent[0]), 1)
	p.Programs = p.Parts * blocks
	return p
}
