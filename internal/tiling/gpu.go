package tiling

import (
	"math"
	"slices"
)

func (m Machine) offerOnGPU(p Product, offer func(Plan, float64)) {
	tensorCores := p.Bytes <= 2 || p.Bytes == 4 && p.Fast
	sums, row := 128*256, 128 // the most elements of an accumulator, and the bytes of an operand's row
	switch {
	case !tensorCores:
		sums, row = 128*128*4/p.Bytes, 64
	case !m.Producer:
		sums = 128 * 128
	}
	if m.Shared < 96<<10 {
		sums, row = 64*64, 64
	}
	if p.Rescaled {
		sums /= 2
	}
	for _, bm := range upTo(p.M, 16, 32, 64, 128, 256) {
		cols := []int{16, 32, 64, 128, 256}
		if m.Producer && bm >= 128 && p.Bytes <= 2 && !p.Gathered && p.Bits == 0 { // more sizes fill the last wave better
			cols = []int{16, 32, 64, 96, 128, 144, 160, 192, 224, 256}
			if !m.stretches(p) || p.Skew > 0 {
				cols = slices.DeleteFunc(cols, func(bn int) bool { return bn == 144 })
			}
			if p.RightByRows && p.BNDivides == 0 && p.Skew == 0 { // whose tiles should start on a line of the cache
				cols = slices.DeleteFunc(cols, func(bn int) bool { return bn > 64 && bn%64 != 0 && p.N%bn != 0 })
			}
		}
		if m.Producer && p.Bits > 0 && p.N <= 8 { // a warp's own instruction is just as wide, and has no wait
			cols = []int{8}
		}
		for _, bn := range dividing(p.BNDivides, upTo(p.N, cols...)) {
			t := m.trimmed(p, Plan{BM: bm, BN: bn, Warps: 4})
			depths := p.depths(max(row/p.Bytes, 16), 2*row/p.Bytes)
			if bm*Cover(bn) >= 128*128 {
				t.Warps, depths = 8, depths[:1] // deeper steps would leave room for too few
			}
			for _, t.BK = range depths {
				if (bm*Cover(bn) <= sums || m.stretches(p) && t.BN <= 192) && m.holds(p, t) {
					weigh := func(t Plan) { offer(m.persistent(p, t), m.costOnGPU(p, t)) }
					m.splits(p, t, weigh)
					if p.Pairs && p.Skew > 0 && m.Producer && m.Units > 1 && t.Warps == 8 && bm >= 128 && p.M > bm && !p.Gathered {
						m.splits(p, Plan{BM: 2 * bm, BN: t.BN, BK: t.BK, Warps: t.Warps, Cores: 2}, weigh)
					}
				}
			}
		}
	}
}

// stretches reports whether p may have tiles of up to 256×192, and of 144 columns.
func (m Machine) stretches(p Product) bool {
	return m.Producer && p.Bare && p.Bytes == 2 && !p.Gathered
}

// trimmed cuts the padding off a tile, if a few would hang far over the last row, or the last column of a turned product.
// TMA is slow to fill rows outside a tensor.
func (m Machine) trimmed(p Product, t Plan) Plan {
	const fewTiles = 8
	if !m.Producer || p.Gathered || p.PowersOfTwo || p.Bits > 0 || p.Bytes != 2 {
		return t
	}
	trim := func(n, side, step int) int {
		if side < 64 || cdiv(n, side) > fewTiles {
			return side
		}
		return max(cdiv(cdiv(n, cdiv(n, side)), step)*step, Cover(side)/2+step)
	}
	switch turned := p.ByColumns && !p.RightByRows; {
	case turned && t.BM*Cover(t.BN) >= 128*128:
		t.BN = trim(p.N, t.BN, 16)
	case turned && t.BM >= 64: // a small tile is slow at an odd multiple of 16
		t.BN = trim(p.N, t.BN, 32)
	case !p.LeftByColumns:
		t.BM = trim(p.M, t.BM, 16)
	}
	return t
}

// Turns reports whether m is faster at p's transpose. A GPU's instructions take rows by the 64 but columns by the 16, which
// suits a ragged number of tokens, if the operands run along their terms.
func (m Machine) Turns(p Product) bool {
	if !m.GPU() {
		return m.turnsOnCPU(p)
	}
	if !m.Producer || p.Gathered || p.Skew > 0 || p.LeftByColumns || p.RightByRows || p.Bytes != 2 {
		return false
	}
	m.Rank = 0
	turned, margin := m.Product(p.Turned()), 1.025 // a near tie stays as it is
	if turned.Warps == 4 {                         // unless tiles are small, and memory hides most of the difference
		margin = 1.005
	}
	return margin*m.costOnGPU(p.Turned(), turned) < m.costOnGPU(p, m.Product(p))
}

// ReadsOnce reports whether an operand of p should leave the cache first, if so many tiles read each part of it, and so many each
// part of the other. A few tiles run side by side, and read it before it has gone.
func (m Machine) ReadsOnce(p Product, readers, others int) bool {
	const few = 4
	return m.GPU() && (readers == 1 || m.Producer && readers <= few && others > few && p.Batches == 1 && p.Skew == 0)
}

// holds reports whether a unit has room for the steps of a tile. It always has for the smallest.
func (m Machine) holds(p Product, t Plan) bool {
	const mostGathered = 6 << 10 // bytes of a step whose addresses a warp has registers for
	leastRows := 16
	if p.Bits > 0 && m.Producer { // with fewer, warps would repeat the unpacking
		leastRows = min(max(Cover(p.M), 16), 64)
	}
	switch {
	case t.BM < leastRows, p.Bits > 0 && t.BM > 64 && (t.BM > 128 || t.BN <= 16):
		return false
	case t.BM == leastRows && t.BN <= 16:
		return true
	}
	return 3*p.stepBytes(t) <= m.Shared && (!p.Gathered || p.stepBytes(t) <= t.Warps*mostGathered)
}

// stepBytes returns how much of the operands one step loads.
func (p Product) stepBytes(t Plan) int {
	if p.Bits > 0 {
		return t.BK * (t.BM*p.Bits/8 + t.BN*p.Bytes)
	}
	return t.BK * (Cover(t.BM) + Cover(t.BN)) * p.Bytes
}

// persistent gives a unit one program where a producer can load its next tile while the last is stored.
func (m Machine) persistent(p Product, t Plan) Plan {
	switch {
	case !m.Producer || p.Gathered:
	case p.Bits > 0 && t.Warps == 4:
		t.Stages = 3 // which leaves room for the programs that take turns to unpack
	case t.Warps == 8:
		t.Programs = min(t.Programs, m.Units/t.cores())
	case t.Programs <= m.Units:
		t.Stages = 8 // no second program wants the unit's shared memory
	}
	return t
}

func (m Machine) costOnGPU(p Product, t Plan) float64 {
	bm, bn, bk, units := float64(t.BM/t.cores()), float64(t.BN), float64(t.BK), float64(m.Units)
	steps, tiles := m.longest(p, t)
	multiply := 2 * float64(Cover(t.BM)/t.cores()) * bn * bk / m.flopRate(p.Bytes, p.Fast) * m.slowness(t)
	if t.BN > 32 && t.BN%32 != 0 { // tensor cores are slower at an odd multiple of 16
		multiply *= 1.09
	}
	left, together := float64(p.Bytes), min(tiles, mostTogether)
	switch {
	case p.Bits > 0:
		left = float64(p.Bits) / 8
		multiply = max(multiply/4, bm*bk/unpackRate) * (1 + 1/together)
		if tiles > mostTogether { // the last few have a unit to themselves
			multiply *= (1 + math.Ceil(tiles/mostTogether)*mostTogether/tiles) / 2
		}
	case p.Rescaled:
		multiply *= 1.2
	case t.BM <= 32: // a warp's instructions wait for one another
		multiply = max(multiply, 2*bk/together)
		if p.M > 2*t.BM { // and many such tiles load the right operand again and again
			multiply *= 1.6
		}
	}
	right := float64(t.BN)
	switch {
	case t.Cores > 1:
		right = float64(Cover(t.BN) / t.Cores)
	case p.RightByRows && p.Skew > 0:
		right = float64(cdiv(t.BN, 64) * 64)
	case p.RightByRows && t.BN > 64 && t.BN%64 != 0 && p.N > t.BN: // whole panels, which start inside a line
		right = 1.75 * float64(cdiv(t.BN, 64)*64)
	}
	load := bk * (bm*left + right*float64(p.Bytes)) / cacheRate
	if p.Skew > 0 {
		load *= cacheRate / skewedRates[p.Skew]
	}
	if m.Producer && !p.Gathered {
		load += (outside(p.M, t.BM) + outside(p.N, t.BN)) * bk * float64(p.Bytes) / paddingRate
	}
	step := overlapped(multiply, load)
	if t.Warps == 4 {
		step += stepCycles / together
	}
	if p.Gathered {
		step += gatherCycles * (bm + bn) * bk
	}
	store := tileCycles + bm*bn/storeRate
	switch {
	case p.ByColumns:
		store = tileCycles + bm*bn/turnedRate
	case t.BN > 32 && t.BN%32 != 0 || t.BM != Cover(t.BM):
		store = tileCycles + bm*bn/raggedRate
	}
	if t.Cores > 1 {
		store += pairCycles
	}
	bytes := float64(p.Batches) * (float64(p.K)*(float64(p.M)*left+float64(p.N*p.Bytes)) + 2*float64(p.M)*float64(p.N))
	cost := overlapped(steps*step+tiles*store, bytes/memoryRate/units)
	if t.Parts > 1 {
		cost += launchCycles + roundCycles*float64(t.rounds()) + bm*bn*float64(t.Partials()*t.cores())/partialRate/units
	}
	return cost
}

// rounds returns how often a finisher waits for memory. It loads as many parts at once as template.Split does.
func (p Plan) rounds() int {
	const inFlight, most = 8 << 10, 16
	return cdiv(p.Parts, min(max(Cover(inFlight/(p.BM*p.Strip)+1)/2, 1), most))
}

// mostTogether is how many programs of one warp group a unit holds.
const mostTogether = 3

// outside returns how many rows of a tile's box lie outside n, for the busiest program. Of many tiles few are at the edge.
func outside(n, tile int) float64 {
	count := cdiv(n, tile)
	rows := float64(count*tile - n)
	switch {
	case count == 1:
		return rows
	case count <= 4:
		return rows / 2
	}
	return rows / float64(count)
}

// slowness returns how many times as long a tile's matrix instructions take as the best. Small ones wait for shared memory.
func (m Machine) slowness(t Plan) float64 {
	cols := float64(t.BN)
	switch {
	case !m.Producer:
		return 1 + 16/float64(t.BM) + 16/cols
	case t.BM <= 32:
		return 2.5 * (1 + 16/float64(t.BM))
	case t.BM <= 64 && t.Warps == 8:
		cols /= 2
	case t.Warps == 4:
		return 1.2 + min(math.Pow(40/cols, 3), 96/cols)
	}
	return 1 + min(math.Pow(42/cols, 3), 96/cols)
}

// overlapped returns the time of two things that mostly hide each other.
func overlapped(x, y float64) float64 { return math.Sqrt(math.Hypot(x*x, y*y)) }
