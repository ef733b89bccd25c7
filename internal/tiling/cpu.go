package tiling

import (
	"cmp"
	"slices"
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
	return cdiv(depth, 16) * 16
}

func stepping(first, last, step int) (sizes []int) {
	for size := first; size <= last; size += step {
		sizes = append(sizes, size)
	}
	return sizes
}

func (m Machine) offerOnCPU(p Product, offer func(Plan, float64)) {
	// Tiles at the edges cost as much as whole ones, so the sizes lie close together.
	rows := slices.Concat(stepping(8, 128, 8), stepping(144, 256, 16), stepping(288, 512, 32))
	cols, depths := stepping(16, 256, 16), []int{evenDepth(p.K, 128), evenDepth(p.K, 256), evenDepth(p.K, 512)}
	if p.BKDivides > 0 {
		depths = []int{128, 256, 384}
	}
	switch {
	case p.Packed && p.M <= maxVectors:
		rows, cols, depths = []int{p.M}, []int{16, 32, 64}, []int{64, 128, 256, 512, 1024}
	case p.Packed: // with nothing to pack, small tiles cost little, and waste less at the edges
		rows, cols = []int{8, 16, 24, 28, 32, 40, 48, 52, 56, 64, 80, 96, 100, 112, 128, 200}, []int{16, 32, 48, 64, 96, 128}
		depths = []int{evenDepth(cmp.Or(p.BKDivides, p.K), deepest)}
		if p.K < depths[0] { // a step past the end of the panels would copy them
			depths[0] = cdiv(p.K, 4) * 4
		}
	case p.PowersOfTwo:
		rows, cols, depths = []int{16, 32, 64, 128, 256, 512}, []int{16, 32, 64, 128, 256}, []int{16, 32, 64, 128, 256}
	case p.M <= maxVectors && !p.RightByRows:
		rows, cols, depths = []int{p.M}, []int{16}, []int{evenDepth(p.K, deepest)}
	case p.M <= maxVectors:
		rows, cols, depths = []int{p.M}, []int{64, 128, 256, 384, 512, 768, 1024}, []int{16}
	}
	for _, bm := range upTo(p.M, rows...) {
		for _, bn := range dividing(p.BNDivides, upTo(p.N, cols...)) {
			for _, bk := range p.depths(depths...) {
				m.splits(p, Plan{BM: bm, BN: bn, BK: bk}, func(t Plan) { offer(t, m.costOnCPU(p, t)) })
			}
		}
	}
}

// What a core takes, in the time of one multiply-add of a microkernel.
const (
	packCost  = 28.0 // for an element of the right operand
	loadCost  = 8.0  // for one of the left
	sumCost   = 8.0  // to reload and store one of the sums in a step
	stepCost  = 4000.0
	wakeCost  = 300e3     // of a second launch
	coreCache = 448 << 10 // bytes for a step's tiles, which the smaller second-level caches hold
)

func (m Machine) costOnCPU(p Product, t Plan) float64 {
	bm, bn, bk := float64(t.BM), float64(t.BN), float64(t.BK)
	steps, tiles := m.longest(p, t)
	left, right := loadCost, packCost
	if p.Packed {
		right = loadCost
	}
	if p.LeftByColumns {
		left = packCost
	}
	cost := steps*(bm*bn*bk+right*bn*bk+left*bm*bk+sumCost*bm*bn+stepCost) + tiles*2*sumCost*bm*bn
	if (t.BM*t.BN+t.BM*t.BK+t.BK*t.BN)*max(p.Bytes, 4) > coreCache {
		cost *= 1.03
	}
	if t.Parts > 1 {
		cost += wakeCost + 2*sumCost*bm*bn*float64(t.Parts)
	}
	return cost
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
	channels := min(Cover(extent[2]), 256)
	if p.Rows*p.Cols > mostSums {
		p.Rows = 1
	}
	p.Plan = Plan{BM: 1, BN: min(max(extent[1], 1), columns), BK: channels, Ways: 1}
	blocks := cdiv(extent[2], channels) * window[0] * window[1] * window[2] / (p.Rows * p.Cols)
	p.Parts = max(min(cdiv(programsPerUnit*m.Units, blocks), planes*extent[0]), 1)
	p.Programs = p.Parts * blocks
	return p
}
