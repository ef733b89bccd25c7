package tiling

import (
	"slices"
	"sync"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// This file estimates the time of a product on a CPU, by following what package cpu does with its kernel.

var (
	sets    = sync.OnceValue(vec.Sets)
	targets = sync.OnceValue(compile.CPUTargets)
)

// setOf returns the index in sets of a target, or 0 if that is no CPU.
func setOf(target string) int { return max(slices.Index(targets(), target), 0) }

func (m Machine) isa() *vec.ISA { return sets()[m.set] }

// What a core takes, in cycles. These were fitted to timings of tiles on Zen 3 and Emerald Rapids.
const (
	stepStart = 300.0

	// For a vector.
	sumCycles       = 4.0  // of sums, to reload and store it in a step
	copyCycles      = 1.0  // of an operand
	transposeCycles = 2.6  // more, if it is transposed
	storeCycles     = 12.0 // of the result

	// For a cache line.
	spillCycles  = 1.5  // that is written past the first cache
	missCycles   = 2.7  // that comes from beyond the second, with no prefetch
	fetchCycles  = 0.9  // likewise, with one
	streamCycles = 13.0 // the least at which lines come from there
	crowdCycles  = 8.0  // that is prefetched and then copied, if such rows need all of the second cache

	// For a row of a tile.
	coldRowCycles  = 32.0 // of an operand that is not prefetched
	runCycles      = 30.0 // the least at which rows that lie apart come from beyond the second cache
	storeRowCycles = 12.0

	// straggling is the part of a tile for which the other cores wait at the end, since cores differ in speed.
	straggling = 0.4
)

// microkernel is what matters of a [matmul.Packing].
type microkernel struct {
	cycles float64 // for each term of a tile's sums
	blocks int
}

func (m Machine) microkernel(p Product, bm, bn int) microkernel {
	const depth = 64 // that every instruction takes
	product := matmul.Product{Batch: 1, M: bm, K: depth, N: bn, Operand: ir.F32, Sum: ir.F32}
	switch p.Bytes {
	case 1:
		product.Operand, product.Sum = ir.I8, ir.I32
	case 2:
		product.Operand = ir.BF16
	case 8:
		product.Operand, product.Sum = ir.F64, ir.F64
	}
	if p.Packed {
		product.Panels = product.Operand
	}
	packing := matmul.Plan(product, m.isa())
	return microkernel{packing.Cycles() / depth, max(bm/packing.Block.Rows, 1) * max(bn/packing.Width(), 1)}
}

func (m Machine) costOnCPU(p Product, t Plan) float64 {
	return m.cycles(p, t, m.microkernel(p, t.BM, t.BN))
}

// cycles returns the time of the core that has the most to do.
func (m Machine) cycles(p Product, t Plan, k microkernel) float64 {
	c := m.tileOnCPU(p, t)
	work := k.cycles*float64(t.BK) + c.leftCycles() + c.rightCycles(k)
	if m.byVectors(p) {
		work = c.vectorsCycles()
	}
	steps, tiles := m.longest(p, t)
	cost := steps*c.withMemory(stepStart+work+c.sumsCycles()) + tiles*c.endCycles()
	if m.Units > 1 && (!m.byVectors(p) || !p.RightByRows) { // a few rows down long columns go at the memory's pace, which all cores share
		cost += straggling * cost / tiles
	}
	if !p.Packed && !m.byVectors(p) {
		cost += c.firstStepCycles()
	}
	if t.Parts > 1 {
		strips := t.Parts * cdiv(t.Finishers, m.Units) // which come from the other cores' caches
		cost += m.launchCycles() + float64(strips)*(streamCycles*lines(c.sums*t.Strip/t.BN)+runCycles*float64(t.BM))
		cost += 2 * streamCycles * lines(c.sums) * float64(cdiv(t.Partials(), m.Units)) // and are taken back from there
	}
	return cost
}

// launchCycles is what another launch adds, for all cores to start and to end.
func (m Machine) launchCycles() float64 { return 5e3 + 700*float64(m.Units) }

// cpuTile is a plan's tile as a core sees it. Sizes are in bytes.
type cpuTile struct {
	Product
	plan              Plan
	isa               *vec.ISA
	left, right, sums int // in a step
	steps             int
	cache, room       int // the second cache, and how much of it a step may prefetch

	// How many tiles use each tile of an operand while it stays in the second cache.
	leftUses, rightUses float64
}

func (m Machine) tileOnCPU(p Product, t Plan) *cpuTile {
	const band = 8             // as in package template
	const mostKept = 512 << 10 // a larger cache is mostly shared with another thread
	isa := m.isa()
	c := &cpuTile{
		Product: p, plan: t, isa: isa, left: t.BM * t.BK * p.Bytes, right: t.BK * t.BN * p.Bytes, sums: t.BM * t.BN * max(p.Bytes, 4),
		steps: cdiv(p.K, t.BK), cache: isa.Caches.Second, room: isa.Caches.Second / 4, leftUses: 1, rightUses: 1,
	}
	each := cdiv(p.tiles(t), m.Units)
	height := min(cdiv(p.M, t.BM), band, each)
	kept := min(c.cache/2, mostKept)
	if c.steps*c.right <= kept {
		c.rightUses = float64(height)
	}
	if c.steps*(height*c.left+c.right) <= kept {
		c.leftUses = float64(min(cdiv(p.N, t.BN), each/height))
	}
	return c
}

func (c *cpuTile) vectors(bytes int) float64 { return float64(bytes) / float64(c.isa.Bytes()) }

func lines(bytes int) float64 { return float64(bytes) / 64 }

// runs returns in how many pieces of memory the tiles of a step lie.
func (c *cpuTile) runs() (left, right int) {
	t := c.plan
	count := func(rows, length, whole int) int {
		if length >= whole {
			return 1
		}
		return rows
	}
	left, right = count(t.BM, t.BK, c.K), count(t.BN, t.BK, c.K)
	if c.LeftByColumns {
		left = count(t.BK, t.BM, c.M)
	}
	switch {
	case c.Packed:
		right = t.BN / matmul.PanelColumns
	case c.RightByRows:
		right = count(t.BK, t.BN, c.N)
	}
	return left, right
}

// withMemory returns the mean time of a step whose operands come from beyond the second cache as it works. One tile's work
// must hide all of the right operand, however many use it afterwards.
func (c *cpuTile) withMemory(work float64) float64 {
	leftRuns, rightRuns := c.runs()
	left := (streamCycles*lines(c.left) + runCycles*float64(leftRuns)) / c.leftUses
	right := streamCycles*lines(c.right) + runCycles*float64(rightRuns)
	return (overlapped(work, left+right) + (c.rightUses-1)*overlapped(work, left)) / c.rightUses
}

// firstStepCycles is for the operands that a core copies before it has any work behind which to fetch them.
func (c *cpuTile) firstStepCycles() float64 {
	if c.LeftByColumns {
		return streamCycles * lines(c.left+c.right)
	}
	return streamCycles * lines(c.right)
}

// apartCycles is what no prefetch hides of copying a step's rows of so many elements, out of a whole length. Rows that lie a
// power of two apart meet in few sets of the cache, and so take as much room as if they were that long.
func (c *cpuTile) apartCycles(length, whole, runs int) float64 {
	room := c.plan.BK * c.Bytes * max(length, whole&-whole)
	return runCycles*float64(runs) + crowdCycles*lines(c.plan.BK*c.Bytes*length)*min(float64(room)/float64(c.cache), 1)
}

// vectorsCycles is for a step that multiplies its rows one by one.
func (c *cpuTile) vectorsCycles() float64 {
	rows := float64(c.plan.BM)
	cost := (1+rows*5/8)*c.vectors(c.right) + (sumCycles+spillCycles)*c.vectors(c.left) // the rows are read again for each tile
	if !c.RightByRows {
		cost += (storeRowCycles + transposeCycles*rows) * float64(c.plan.BN)
	}
	return cost
}

// leftCycles is for the left operand in a step, which is read again for each band of the right.
func (c *cpuTile) leftCycles() float64 {
	cost := lines(c.left) * (fetchCycles/c.leftUses + missCycles*float64(cdiv(c.right, c.cache/2)-1))
	if c.LeftByColumns || c.Bits > 0 {
		cost += (copyCycles+transposeCycles)*c.vectors(c.left) + spillCycles*lines(c.left)
		if c.left > c.room {
			cost += 2 * missCycles * lines(c.left)
		}
	}
	if c.LeftByColumns {
		runs, _ := c.runs()
		cost += c.apartCycles(c.plan.BM, c.M, runs)
	}
	return cost
}

// rightCycles is for the right operand in a step. Panels that stay in the cache serve the next tiles too.
func (c *cpuTile) rightCycles(k microkernel) float64 {
	cost := fetchCycles * lines(c.right)
	if !c.Packed {
		cost += c.packingCycles(k)
	}
	if c.right > c.cache/4 { // it shares the cache with the next, and maybe with another thread
		return cost/c.rightUses + fetchCycles*lines(c.right)
	}
	return cost / c.rightUses
}

func (c *cpuTile) packingCycles(k microkernel) float64 {
	cost, rows := copyCycles*c.vectors(c.right), c.plan.BK
	if c.RightByRows {
		_, runs := c.runs()
		cost += c.apartCycles(c.plan.BN, c.N, runs)
	} else {
		cost, rows = cost+transposeCycles*c.vectors(c.right), c.plan.BN
	}
	if c.right > c.isa.Caches.First {
		cost += spillCycles * lines(c.right)
	}
	if c.right > c.cache/2 { // the first panels are gone before the last are written
		cost += 2 * missCycles * lines(c.right)
	}
	if c.right > c.room {
		return cost + missCycles*lines(c.right) + coldRowCycles*float64(rows)
	}
	prefetched := k.blocks * c.plan.BK / 4 // rows, one in each iteration
	return cost + coldRowCycles*float64(max(rows-prefetched, 0))
}

// sumsCycles is for the sums in a step.
func (c *cpuTile) sumsCycles() float64 {
	switch {
	case c.steps == 1:
		return 0
	case c.left+c.right+c.sums > c.cache*3/4:
		return 2 * sumCycles * c.vectors(c.sums)
	}
	return sumCycles * c.vectors(c.sums)
}

// endCycles is for the last step and the store of a tile.
func (c *cpuTile) endCycles() float64 {
	cost, rows := storeCycles*c.vectors(c.sums), c.plan.BM
	if c.ByColumns {
		cost, rows = cost+2*transposeCycles*c.vectors(c.sums), c.plan.BN
	}
	prefetched := c.sums
	if c.left <= c.room {
		prefetched += c.left
	}
	if c.right <= c.room && !c.Packed {
		prefetched += c.right
	}
	if c.steps > 1 || prefetched > c.room {
		cost += 2 * missCycles * lines(c.sums)
	}
	if c.K%c.plan.BK != 0 { // rows that end within the step are copied
		cost += 2 * copyCycles * c.vectors(c.left)
	}
	return cost + storeRowCycles*float64(rows)
}
