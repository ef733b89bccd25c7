package tiling

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/device/lru"
	"github.com/tilego/tilego/internal/ir"
)

// Slabs is a convolution on a CPU whose programs first copy all that a box of outputs reads: their slab.
type Slabs struct {
	Extent                  [4]int // the images, planes, rows and columns of the outputs
	Window, Stride, Reach   [3]int // Reach is the pixels that a window spans
	Groups, Inputs, Outputs int    // the channels are a group's
	Bytes                   int    // of a sum

	Planar, PlanarOutputs bool // memory runs along the rows of the images, and not their channels
	Joined                bool // a row of pixels is loaded as one run

	ChannelsFirst bool // the weights have the taps of a channel side by side
	Run           int  // terms whose weights make a matrix, and which a step must divide
	RightByRows   bool // as in [Product]
	Interleaved   bool // a row of the weights has the taps of each output side by side
}

// SlabPlan is for a [Slabs]. A slab is for a Box of outputs, and has so many Channels, and room for Pitch in each pixel. So many
// groups share it Together. Programs take a Band of boxes in turn before the next tile of outputs.
type SlabPlan struct {
	Plan
	Box                             [4]int
	Channels, Pitch, Together, Band int
	Cycles                          float64 // of the launch
}

// What a core takes, in cycles.
const (
	slabStep      = 600.0 // to start a step
	slabBlock     = 30.0  // to start and to end a block of registers
	slabRow       = 16.0  // to find a row of a tile
	slabVector    = 3.0   // to copy a vector
	slabMasked    = 5.0   // likewise, in a row that starts in the padding
	slabTranspose = 3.0   // more, to transpose it
	slabMiss      = 14.0  // for a line that no step has prefetched
	slabFetch     = 4.0   // for one that a step has
	slabStream    = 26.0  // the least at which those come
	slabSpill     = 2.0   // for a line of a tile that the second cache cannot keep
)

// Bounds on a plan.
const (
	largestSlab = 4 << 20 // bytes
	mostRows    = 1200    // of a tile
	mostStrided = 128     // cache lines with gaps between them that stay in the first cache while a strip of rows after another reads them
)

// MultipliesHalves reports whether a CPU has instructions that multiply bf16.
func (m Machine) MultipliesHalves() bool {
	return m.isa().Tiles || m.isa().DotHalves || m.isa().HalfSquares
}

// CopyCycles returns the time of a launch that copies so many bytes.
func (m Machine) CopyCycles(bytes int) float64 {
	return m.launchCycles() + 2*slabStream*lines(bytes)/float64(m.Units)
}

// Slabs returns the plan for a convolution, unless every slab would be too large.
func (m Machine) Slabs(p Slabs) (_ SlabPlan, ok bool) {
	const band, narrow = 8, 32
	mostRight := m.isa().Caches.Second * 5 / 4 // bytes of a step's weights
	if p.Interleaved {                         // which are copied several times
		mostRight /= 5
	}
	return m.rankedSlabs(p, false, func(offer func(SlabPlan, float64)) {
		for _, box := range p.boxes(false) {
			t := SlabPlan{Box: box, Channels: p.Inputs, Pitch: p.pitch(p.Inputs), Together: 1, Band: band}
			if line := 64 / p.Bytes; !p.Planar && 2*p.Inputs <= line && p.Groups > 1 {
				t.Together = min(line/p.Inputs, p.Groups)
				t.Pitch *= t.Together
			}
			if p.Groups > 1 && p.Outputs < narrow { // neighbouring groups share cache lines
				t.Band = 1
			}
			t.BM = product(box[:])
			if p.slabBytes(t) > largestSlab {
				continue
			}
			for _, t.BN = range m.slabColumns(p) {
				t.Programs = p.count(box) * cdiv(p.Groups, t.Together) * cdiv(p.Outputs, t.BN)
				k := m.slabKernel(p, t.Plan)
				for _, t.BK = range p.depths() {
					if t.BK*t.BN*p.Bytes <= mostRight {
						offer(t, m.slabCycles(p, t, k))
					}
				}
			}
		}
	})
}

// SlabGradient returns the plan for the gradient of a convolution's weights, unless no box of a fair size divides the images.
func (m Machine) SlabGradient(p Slabs) (_ SlabPlan, ok bool) {
	const leastPixels = 16
	taps := product(p.Window[:])
	return m.rankedSlabs(p, true, func(offer func(SlabPlan, float64)) {
		for _, channels := range p.blocks() {
			for _, bn := range m.slabColumns(p) {
				tile := Plan{BM: channels * taps, BN: bn}
				k := m.slabKernel(p, tile)
				for _, box := range p.boxes(true) {
					t := SlabPlan{Box: box, Channels: channels, Pitch: channels}
					tile.BK = product(box[:])
					if p.slabBytes(t) > largestSlab || tile.BM > mostRows || tile.BK < min(leastPixels, product(p.Extent[1:])) {
						continue
					}
					q := Product{Batches: p.Groups, M: cdiv(p.Inputs, channels) * tile.BM, N: p.Outputs, K: p.count(box) * tile.BK}
					m.splits(q, tile, func(split Plan) {
						t.Plan = split
						offer(t, m.gradientCycles(p, q, t, k))
					})
				}
			}
		}
	})
}

var slabAnswers = lru.Cache[question, SlabPlan]{Limit: 1024}

// rankedSlabs is [Machine.ranked] for these plans, and remembers them.
func (m Machine) rankedSlabs(p Slabs, gradient bool, offerAll func(offer func(SlabPlan, float64))) (_ SlabPlan, ok bool) {
	plan, _ := slabAnswers.Get(question{m, [2]any{p, gradient}}, func() (*SlabPlan, error) { return new(m.chooseSlabs(offerAll)), nil })
	return *plan, plan.Programs > 0
}

func (m Machine) chooseSlabs(offerAll func(offer func(SlabPlan, float64))) SlabPlan {
	var cheapest []SlabPlan
	offerAll(func(t SlabPlan, cost float64) {
		t.Cycles = cost + m.launchCycles()
		place := len(cheapest)
		for place > 0 && cheapest[place-1].Cycles > t.Cycles {
			place--
		}
		if place <= m.Rank {
			cheapest = slices.Insert(cheapest[:min(len(cheapest), m.Rank)], place, t)
		}
	})
	if len(cheapest) == 0 {
		return SlabPlan{}
	}
	return cheapest[len(cheapest)-1]
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

// divisors returns those of n up to most.
func divisors(n, most int) (all []int) {
	for d := 1; d <= min(n, most); d++ {
		if n%d == 0 {
			all = append(all, d)
		}
	}
	return all
}

// boxes returns boxes that are whole along their last axes, and a part of one. For a gradient they divide an image.
func (p Slabs) boxes(gradient bool) (boxes [][4]int) {
	const mostPixels = 800
	box := [4]int{1, 1, 1, 1}
	for axis, n := range slices.Backward(p.Extent[:]) {
		most := mostPixels / product(box[:])
		if gradient && axis == 0 && p.PlanarOutputs {
			break
		}
		sides := divisors(n, most)
		switch {
		case gradient && axis > 0:
		case n > mostPixels && most == mostPixels: // so that signals of any length share a kernel
			sides = []int{24, 48, 96, 192, 384, 768}
		default:
			for size := 2; size <= min(most, n); size += max(size/4, 1) {
				sides = append(sides, cdiv(n, cdiv(n, size)), size)
			}
		}
		slices.Sort(sides)
		for _, side := range slices.Compact(sides) {
			box[axis] = side
			if side > 1 || axis == len(box)-1 {
				boxes = append(boxes, box)
			}
		}
		if n > most {
			break
		}
	}
	return boxes
}

// count returns how many boxes cover the outputs.
func (p Slabs) count(box [4]int) int {
	for axis, side := range box {
		box[axis] = cdiv(p.Extent[axis], side)
	}
	return product(box[:])
}

// pitch keeps the pixels under a window out of the same sets of the first cache, if a sum comes back to them for each channel.
func (p Slabs) pitch(channels int) int {
	const line, sets = 64, 8
	if p.ChannelsFirst && !p.Planar && channels*p.Bytes%(sets*line) == 0 {
		return channels + line/p.Bytes
	}
	return channels
}

// depths returns the numbers of terms that a step may take: whole inner axes of the weights, and a divisor of the next.
func (p Slabs) depths() (depths []int) {
	const least, most = 32, 2400
	axes := append(p.Window[:], p.Inputs)
	if p.ChannelsFirst {
		axes = append([]int{p.Inputs}, p.Window[:]...)
	}
	inner := 1
	for _, n := range slices.Backward(axes) {
		for _, d := range divisors(n, min(p.Run, most)/inner) {
			depths = append(depths, d*inner)
		}
		inner *= n
	}
	if taps := product(p.Window[:]); p.Interleaved {
		depths = slices.DeleteFunc(depths, func(bk int) bool { return bk%taps != 0 })
	}
	return preferring(slices.Compact(depths), func(bk int) bool { return bk >= least })
}

// blocks returns the numbers of inputs that a tile of a gradient may take.
func (p Slabs) blocks() []int {
	blocks := []int{p.Inputs}
	for size := 1; size < p.Inputs; size *= 2 {
		blocks = append(blocks, size, cdiv(p.Inputs, cdiv(p.Inputs, size)))
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}

func (m Machine) slabColumns(p Slabs) []int {
	lanes := m.isa().Lanes
	if p.Outputs < lanes { // so that rows are whole
		return []int{max(p.Outputs, 2)}
	}
	return evenSides(p.Outputs, lanes, 16, 32, 48, 64, 96, 128, 192, 256)
}

func (m Machine) slabKernel(p Slabs, t Plan) microkernel {
	kind := ir.F32
	if p.Bytes == 8 {
		kind = ir.F64
	}
	packing := matmul.Plan(matmul.Product{Batch: 1, M: t.BM, K: 1, N: t.BN, Operand: kind, Sum: kind}, m.isa())
	return microkernel{cycles: packing.Cycles(), blocks: cdiv(t.BM, packing.Block.Rows) * cdiv(t.BN, packing.Width())}
}

// slab returns the rows in which a slab is loaded, and their length.
func (p Slabs) slab(t SlabPlan) (rows, length int) {
	side := func(axis int) int { return (t.Box[axis+1]-1)*p.Stride[axis] + p.Reach[axis] }
	rows = t.Box[0] * side(0) * side(1)
	switch {
	case p.Planar:
		return rows * t.Pitch, side(2)
	case p.Joined && t.Pitch == p.Inputs:
		return rows, side(2) * t.Pitch
	}
	return rows * side(2), t.Pitch
}

func (p Slabs) slabBytes(t SlabPlan) int {
	rows, length := p.slab(t)
	return rows * length * p.Bytes
}

// moving returns the time of a copy of some rows to or from memory.
func (m Machine) moving(p Slabs, rows, length int, perVector float64, prefetched bool) float64 {
	cost := slabRow + perVector*float64(cdiv(length*p.Bytes, m.isa().Bytes()))
	if !prefetched {
		cost += slabMiss * math.Ceil(lines(length*p.Bytes))
	}
	return float64(rows) * cost
}

// stepCycles returns the time of a dot, in a program whose tiles take so many bytes.
func (m Machine) stepCycles(p Slabs, t SlabPlan, k microkernel, reloads bool, bytes int) float64 {
	cost := slabStep + k.cycles*float64(t.BK) + slabBlock*float64(k.blocks)
	if reloads {
		cost += sumCycles * float64(t.BM*t.BN*p.Bytes/m.isa().Bytes())
	}
	// The cache holds less of a step the more there is, and then even the panels come from beyond it.
	if over := float64(bytes)/float64(m.isa().Caches.Second) - 0.5; over > 0 {
		cost += min(over, 1) * (slabSpill*lines((t.BM+t.BK)*t.BN*p.Bytes) + 0.02*cost)
	}
	return cost
}

func (m Machine) packCycles(p Slabs, t SlabPlan, prefetched bool) float64 {
	if p.Interleaved {
		return m.moving(p, t.BK, t.BN, 4*slabVector+2*slabTranspose, prefetched)
	}
	if p.RightByRows {
		return m.moving(p, t.BK, t.BN, slabVector, prefetched)
	}
	return m.moving(p, t.BN, t.BK, slabVector+slabTranspose, prefetched)
}

func (m Machine) loadCycles(p Slabs, t SlabPlan, prefetched bool) float64 {
	rows, length := p.slab(t)
	if p.Planar || p.Joined {
		return m.moving(p, rows, length, slabMasked, prefetched)
	}
	return m.moving(p, rows, length, slabVector, prefetched)
}

func (m Machine) slabCycles(p Slabs, t SlabPlan, k microkernel) float64 {
	cache, steps := m.isa().Caches.Second, product(p.Window[:])*p.Inputs/t.BK
	slab, right, sums := p.slabBytes(t), t.BK*t.BN*p.Bytes, t.BM*t.BN*p.Bytes
	each, uses, panels := cdiv(t.Programs, m.Units), 1, 2*right
	if !p.Interleaved && (steps == 1 || steps*right <= cache/2) {
		uses, panels = min(t.Band, p.count(t.Box), each), steps*right
		if t.Programs == p.count(t.Box) {
			uses = each
		}
	}
	// A dot prefetches in the order of the source, while it has room.
	room := cache / 4
	fits := func(bytes int, inStep bool) bool {
		if !inStep || bytes > room {
			return false
		}
		room -= bytes
		return true
	}
	load := m.loadCycles(p, t, fits(slab, steps*t.Together == 1))
	step, pack := m.stepCycles(p, t, k, steps > 1, slab+panels+sums), m.packCycles(p, t, fits(right, true))
	if uses == 1 {
		step = withLines(step+pack, lines(right))
	} else { // a tile that finds its panels does not prefetch the next weights
		step += (m.packCycles(p, t, true) + slabStream*lines(right)) / float64(uses)
	}
	cost := float64(steps) * step
	if p.PlanarOutputs {
		cost += m.moving(p, t.BN, t.BM, 2*slabVector+slabTranspose, fits(sums, steps == 1))
	} else {
		cost += m.moving(p, t.BM, t.BN, slabVector, fits(sums, steps == 1))
	}
	return (load + cost*float64(t.Together)) * m.waves(float64(each))
}

// withLines returns the time of some work that prefetches so many lines as it goes.
func withLines(work, lines float64) float64 { return max(work, slabStream*lines) + slabFetch*lines }

// waves returns for how many tiles' time a launch lasts that gives a core so many.
func (m Machine) waves(tiles float64) float64 {
	if m.Units > 1 {
		return tiles + straggling/2
	}
	return tiles
}

func (m Machine) gradientCycles(p Slabs, q Product, t SlabPlan, k microkernel) float64 {
	room, steps := m.isa().Caches.Second/4, q.K/t.BK
	slab, right, sums := p.slabBytes(t), t.BK*t.BN*p.Bytes, t.BM*t.BN*p.Bytes
	step := m.stepCycles(p, t, k, steps > 1, 2*slab+2*right+sums) + m.loadCycles(p, t, slab <= room) + m.packCycles(p, t, slab+right <= room)
	if !p.Planar && t.Pitch*p.Bytes > 64 && t.BK > mostStrided {
		step *= 1.2
	}
	step = withLines(step, lines(slab+right))
	runs := product(p.Window[:])
	if p.ChannelsFirst || t.Channels == p.Inputs {
		runs = 1
	}
	end := m.moving(p, t.BN*runs, t.BM/runs, 2*slabVector+slabTranspose, steps == 1 && slab+right+sums <= room)
	allSteps, tiles := m.longest(q, t.Plan)
	cost := (allSteps*step + tiles*end) * m.waves(tiles) / tiles
	if t.Parts > 1 {
		cost += m.launchCycles() + slabStream*lines(sums)*float64(t.Parts*cdiv(t.Finishers, m.Units))
	}
	return cost
}
