package tiling

import "slices"

// sidesOnCPU returns the rows and the keys that a tile may have.
func (a Attention) sidesOnCPU() (rows, keys []int) {
	rows = []int{1, 2, 4, 8, 16, 32, 64, 128} // which several heads can share
	keys = []int{16, 32, 48, 64, 80}          // with few rows, a step has little time to prefetch the next
	if a.Queries > 32 {
		rows, keys = evenSides(a.Queries, 4, 32, 48, 64, 96, 128), evenSides(a.Keys, 16, 48, 64, 96, 128, 256)
	}
	if a.Page%16 == 0 && a.Page > 0 {
		keys = dividing(a.Page, keys)
	}
	return rows, keys
}

// backwardOnCPU returns the queries and the keys in a tile of the backward pass. A mask's edge wastes less of smaller ones.
func (a Attention) backwardOnCPU() (queries, keys int) {
	if a.Seen > 0 && a.Seen < a.Keys {
		return snug(a.Queries), snug(a.Keys)
	}
	return evenSide(a.Queries, 4, 96), evenSide(a.Keys, 16, 256)
}

// snug returns the side of a CPU's tile that covers n with the least work, of which each tile adds a little.
func snug(n int) int {
	work := func(side int) int { return cdiv(n, side)*(side+4) + side/4 }
	return slices.MinFunc([]int{48, 64, 80, 96, 112}, func(a, b int) int { return work(a) - work(b) })
}

// What a core takes in attention besides its dots, in cycles.
const (
	scoreCycles = 12.0 // for a vector of scores
	queryCycles = 20.0 // for a row of them
)

// attentionCycles returns the time of the core that has the most to do.
func (m Machine) attentionCycles(a Attention, t Plan) float64 {
	isa, dv := m.isa(), headTile(a.ValueSize)
	vectors := func(elements int) float64 { return float64(elements) / float64(isa.Lanes) }
	keys, values, scores := vectors(t.BN*t.BK), vectors(t.BN*dv), vectors(t.BM*t.BN)
	tasks, steps := m.load(a, t)

	step := stepStart + scoreCycles*scores + queryCycles*float64(t.BM) + sumCycles*vectors(t.BM*dv)
	if 4*t.BM*t.BN > isa.Caches.First {
		step += 2 * spillCycles * lines(4*t.BM*t.BN)
	}
	reading := missCycles * lines(t.BN*(t.BK+dv)*a.Bytes)
	if t.BM <= maxVectors { // each row is a pass of its own
		step += float64(t.BM) * (keys + values + transposeCycles*float64(t.BN))
	} else {
		p := Product{Bytes: a.Bytes}
		step += m.microkernel(p, t.BM, t.BN).cycles*float64(t.BK) + m.microkernel(p, t.BM, dv).cycles*float64(t.BN)
		reading += copyCycles*(keys+values) + transposeCycles*keys
		if a.Seen == a.Keys && 4*a.Keys*(t.BK+dv) <= isa.Caches.Second/2 { // a core keeps a head's panels for its next queries
			reading /= min(float64(cdiv(a.Queries, t.BM)), tasks)
		}
	}
	cost := steps*(step+reading) + storeCycles*vectors(t.BM*(t.BK+dv))
	if m.Units > 1 {
		tasks += straggling
	}
	if t.Parts > 1 {
		return tasks*cost + m.launchCycles()
	}
	return tasks * cost
}
