// Package tiling chooses the tiles and grids of the kernels that are built on package template.
//
// It lists the plans that a device can run, estimates the cycles of each from its waves, bytes and instructions, and takes
// the cheapest. With 132 units, a 256×256 product of 65,536 terms has four tiles of 128×128, so the cheapest plan cuts
// each sum into many parts.
//
// Sizes come from short lists, so that a new shape seldom needs a new kernel. A choice depends only on the device's
// description and the problem, and is remembered.
package tiling

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/device/lru"
)

// Plan is how a kernel is launched.
type Plan struct {
	BM, BN, BK           int // the tile
	Warps, Stages, Cores int // the launch's options
	Ways                 int // if not 0, the warps of a program share each step's terms in so many ways
	Programs             int // its grid

	Short bool // one step has all the terms, and a CPU gains from knowing that; see template.OneStep

	// If Parts is over 1, the sums of all but the first Whole tiles are cut into so many parts. A second launch of
	// Finishers programs adds them up, Strip columns each. See template.Split.
	Whole, Parts, Strip, Finishers int
}

// tile returns just the fields that say what one program does in a step.
func (p Plan) tile() Plan { return Plan{BM: p.BM, BN: p.BN, BK: p.BK, Warps: p.Warps, Cores: p.Cores} }

// cores returns how many units share a program.
func (p Plan) cores() int { return max(p.Cores, 1) }

// Partials returns how many tiles of partial sums a product's plan needs.
func (p Plan) Partials() int {
	if p.Parts <= 1 {
		return 0
	}
	return p.Finishers / (p.BN / p.Strip) * p.Parts
}

// Machine is what the choices depend on.
type Machine struct {
	Units    int
	Shared   int  // bytes of shared memory for a program, or 0 if this is no GPU
	Async    bool // loads can run ahead into shared memory
	Producer bool // a producer warp can do that by TMA, with room for the next tile's operands while one is stored

	set int // a CPU's instructions; see [Machine.isa]

	Rank int // how many cheaper plans of products and attention to pass over, so that a tuning can time several
}

// MachineOf describes a device. A tilego.DeviceInfo converts to a device.Info.
func MachineOf(info device.Info) Machine {
	return Machine{
		Units: max(info.Units, 1), Shared: info.SharedBytes, Async: info.AsyncCopy, Producer: info.BulkCopy && info.SharedBytes >= 200<<10,
		set: setOf(info.Target),
	}
}

// GPU reports whether m is one.
func (m Machine) GPU() bool { return m.Shared > 0 }

// Alignment is the bytes at whose multiples rows must start, for a GPU to load them at full speed.
const Alignment = 16

// Sector is the bytes that a GPU's cache moves at a time. Rows that start inside one load at less than half the speed.
const Sector = 32

// Line is the bytes of one request to that cache.
const Line = 128

// What a GPU's unit takes, in cycles or in so much a cycle. These were fitted to timings on Hopper.
const (
	memoryRate        = 16.0 // bytes, when all units use memory
	cacheRate         = 80.0 // bytes from the L2 cache
	paddingRate       = 26.0 // bytes of rows outside a tensor, which TMA is slow to fill
	vectorPaddingRate = 13.0 // likewise, of the few rows of a quantised product
	storeRate         = 16.0 // elements of a result
	raggedRate        = 11.0 // likewise, of a tile that TMA cannot store whole
	turnedRate        = 6.0  // likewise, if its columns are contiguous
	partialRate       = 2.2  // elements of partial sums, written and read again
	unpackRate        = 30.0 // quantised weights
	vectorRate        = 45.0 // likewise, if their sums are scaled instead

	stepCycles   = 100  // that one warp group waits in a step, unless other programs fill the gap
	tileCycles   = 400  // to start and to end a tile
	pairCycles   = 600  // more, for two units that share a tile and wait for each other
	gatherCycles = 0.02 // for an element that no producer loads
	launchCycles = 3500 // of a second kernel
	partCycles   = 75   // for it to add one more part
	roundCycles  = 1350 // or for as many tiles of partial sums as it loads at once
)

// skewedRates stand for cacheRate, by the [Product.Skew] of rows that take two requests in place of one.
var skewedRates = map[int]float64{Sector / 2: 34, Sector: 45, 2 * Sector: 56}

// flopRate returns the operations in a cycle of a GPU's unit, for operands of so many bytes.
func (m Machine) flopRate(bytes int, fast bool) float64 {
	switch {
	case bytes > 4 || bytes == 4 && !fast:
		return 1024 / float64(bytes)
	case m.Producer:
		return 8192 / float64(bytes)
	}
	return 2048 / float64(bytes)
}

// choice keeps the cheapest plan that it is offered.
type choice struct {
	plan Plan
	cost float64
}

func newChoice() choice { return choice{cost: math.Inf(1)} }

func (c *choice) offer(p Plan, cost float64) {
	if cost < c.cost {
		c.plan, c.cost = p, cost
	}
}

// ranked returns the plan of m's rank among those that are offered, or else the dearest.
func (m Machine) ranked(offerAll func(offer func(Plan, float64))) Plan {
	var cheapest []choice
	offerAll(func(p Plan, cost float64) {
		place := slices.IndexFunc(cheapest, func(c choice) bool { return c.cost > cost })
		if place < 0 {
			place = len(cheapest)
		}
		if place <= m.Rank && !slices.ContainsFunc(cheapest, func(c choice) bool { return c.plan == p }) {
			cheapest = slices.Insert(cheapest[:min(len(cheapest), m.Rank)], place, choice{p, cost})
		}
	})
	return cheapest[len(cheapest)-1].plan
}

type question struct {
	machine Machine
	problem any
}

var answers = lru.Cache[question, Plan]{Limit: 4096}

func remembered(m Machine, problem any, choose func() Plan) Plan {
	plan, _ := answers.Get(question{m, problem}, func() (*Plan, error) { return new(choose()), nil })
	return *plan
}

func cdiv(n, d int) int { return (n + d - 1) / d }

// Cover returns the least power of two that is at least n.
func Cover(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }

// upTo returns the sizes up to the first that covers n.
func upTo(n int, sizes ...int) []int {
	for i, size := range sizes {
		if size >= n {
			return sizes[:i+1]
		}
	}
	return sizes
}
