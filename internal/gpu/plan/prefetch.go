package plan

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// prefetchStages is the default where all threads copy.
const prefetchStages = 3

// Ahead is the part of a loop's body that can run some iterations before the rest: certain loads, and what they need.
type Ahead struct {
	Loads   []*ir.Op
	Ops     map[*ir.Op]bool // the loads among them
	Carried []int           // the places of the carried values that they need
}

// schedulePrefetches plans each loop of a kernel with no producer, so that all threads start its loads early.
func schedulePrefetches(k *kernel, s *Schedule, strategy *Strategy) {
	var visit func(block *ir.Block, loop *ir.Op)
	visit = func(block *ir.Block, loop *ir.Op) {
		var loads []*ir.Op
		for _, op := range block.Ops {
			for _, inner := range op.Blocks {
				if op.IsLoop() {
					visit(inner, op)
				} else {
					visit(inner, loop)
				}
			}
			if s.Loads[op] != nil && loop != nil && (!k.Target.BlockAccess || !op.IsViewAccess()) {
				loads = append(loads, op)
			}
		}
		if len(loads) == 0 {
			return
		}
		p := prefetchPlanner{k, s, loop}
		for _, load := range loads {
			if k.Target.BulkCopy {
				s.Loads[load].try(TMA, strategy.noTMA[load])
			}
		}
		if refused := p.loopRefusal(block, strategy.budget); refused != "" {
			p.try(loads, cmp.Or(copyWay(k), RegistersAhead), refused)
			return
		}
		p.plan(loads, strategy.budget.Rings)
	}
	visit(k.f.Body, nil)
}

type prefetchPlanner struct {
	k    *kernel
	s    *Schedule
	loop *ir.Op
}

// try is [Decision.try] for loads that go the same way.
func (p prefetchPlanner) try(loads []*ir.Op, way Way, against Reason) bool {
	for _, load := range loads {
		p.s.Loads[load].try(way, against)
	}
	return against == ""
}

// loopRefusal says why no load in a block of the loop can run ahead.
func (p prefetchPlanner) loopRefusal(block *ir.Block, b Budget) Reason {
	switch {
	case p.k.Stages == 1:
		return oneStage
	case b.Frugal:
		return noRoom
	case p.loop.Code != ir.OpFor:
		return uncountedLoop
	case block != p.loop.Body():
		return "it is under an if in its loop"
	case p.loop.ContainsCode(ir.OpExit):
		return "the program may end in its loop, and the addresses of later iterations need not be valid"
	}
	return ""
}

func (p prefetchPlanner) plan(loads []*ir.Op, room int) {
	k, way := p.k, copyWay(p.k)
	var ahead *Ahead
	var taken []*ir.Op
	for _, load := range loads {
		longer, refused := p.aheadOf(append(slices.Clip(taken), load))
		if way == AsyncCopy { // such a target is better off leaving its registers to the dots
			refused = cmp.Or(copyRefusal(k, load), refused)
		}
		if refused != "" {
			p.s.Loads[load].try(cmp.Or(way, RegistersAhead), refused)
			continue
		}
		ahead, taken = longer, longer.Loads
	}
	if ahead == nil {
		return
	}
	ring := ringOf(k, taken)
	switch {
	case way != "" && p.try(taken, way, ringRefusal(k, taken, ring, room)):
		p.throughRing(ahead, ring, room)
	case way != AsyncCopy && p.try(taken, RegistersAhead, p.registersRefusal(ring.SlotBytes)):
		p.s.Loops[p.loop] = &Loop{Ahead: ahead}
	}
}

func (p prefetchPlanner) throughRing(ahead *Ahead, ring *Ring, room int) {
	ring.Slots = min(cmp.Or(p.k.Stages, prefetchStages), room/ring.SlotBytes)
	if copyWay(p.k) == LinearCopy {
		ring.Slots = 2 // a wait for linear copies waits for them all
	}
	for i, load := range ahead.Loads {
		p.s.Loads[load].Ring, p.s.Loads[load].Tile = ring, i
	}
	loop := &Loop{Ahead: ahead, Ring: ring}
	loop.Chained, loop.Unchained = chain(p.k, p.s, p.loop)
	p.s.Loops[p.loop], p.s.Rings, p.s.RingBytes = loop, append(p.s.Rings, ring), max(p.s.RingBytes, ring.Bytes())
}

func ringRefusal(k *kernel, loads []*ir.Op, ring *Ring, room int) Reason {
	for _, load := range loads {
		if refused := copyRefusal(k, load); refused != "" {
			return because("for the load at %s, %s", Line(load), refused)
		}
	}
	if 2*ring.SlotBytes > room {
		return noRoom
	}
	return ""
}

// registersRefusal says why the threads cannot hold the given bytes of the next iteration's tiles.
func (p prefetchPlanner) registersRefusal(bytes int) Reason {
	most, threads := p.k.Target.MaxRegisters, p.k.Threads()
	spare := tileRegisters(p.k.Target) - most/6
	for _, op := range p.loop.Body().Ops {
		if op.Code == ir.OpDot {
			spare -= layout.Bytes(op.Result()) / 4 / threads
		}
	}
	spare = min(spare, most/4)
	if bytes/4 > threads*spare {
		return because("the next iteration's tiles would take %d registers of each thread, and %d are spare", bytes/4/threads, max(spare, 0))
	}
	return ""
}

// aheadOf collects what some loads need, if nothing that the loop does can change what they read.
func (p prefetchPlanner) aheadOf(loads []*ir.Op) (a *Ahead, refused Reason) {
	a = &Ahead{Loads: loads, Ops: map[*ir.Op]bool{}}
	var need func(v *ir.Value)
	include := func(op *ir.Op) {
		a.Ops[op], refused = true, cmp.Or(refused, p.earlyRefusal(op))
		for _, v := range op.Inputs() {
			need(v)
		}
	}
	need = func(v *ir.Value) {
		switch place := slices.Index(p.loop.Carried(), v); {
		case refused != "":
		case place >= 0 && !slices.Contains(a.Carried, place):
			a.Carried = append(a.Carried, place)
			need(p.loop.Next()[place])
		case slices.Contains(loads, v.Def):
			refused = "its addresses and another operand's depend on each other's tiles"
		case !a.Ops[v.Def] && slices.Contains(p.loop.Body().Ops, v.Def):
			include(v.Def)
		}
	}
	for _, load := range loads {
		include(load)
	}
	return a, refused
}

// earlyRefusal says why an op of the loop, with all that it holds, cannot run in an earlier iteration.
func (p prefetchPlanner) earlyRefusal(op *ir.Op) (refused Reason) {
	switch {
	case op.IsLoad() && !p.k.memory.Stable(op, p.loop):
		return because("the loop may write what %s reads", Line(op))
	case op.Code == ir.OpDot || !op.IsLoad() && len(op.Blocks) == 0 && op.Effects() != 0:
		return because("its addresses depend on the %v at %s", op.Code, Line(op))
	}
	for _, block := range op.Blocks {
		for _, inner := range block.Ops {
			refused = cmp.Or(refused, p.earlyRefusal(inner))
		}
	}
	return refused
}

// copyWay returns how the target's threads copy from global to shared memory without registers, or "" if they cannot.
func copyWay(k *kernel) Way {
	switch {
	case k.Target.AsyncCopy:
		return AsyncCopy
	case len(k.Target.LinearCopy) > 0:
		return LinearCopy
	}
	return ""
}

// copyRefusal says why a load cannot go the target's [copyWay].
func copyRefusal(k *kernel, load *ir.Op) Reason {
	const leastBytes, leastRun = 4, 16
	p := patternOf(k, load)
	switch {
	case paddingRefusal(load) != "":
		return paddingRefusal(load)
	case copyWay(k) != AsyncCopy && linearBytes(k, load) == 0:
		return cmp.Or(p.narrow, "its tile is too small, or its rows are no power of two long")
	case copyWay(k) != AsyncCopy:
	case p.size<<p.run < leastRun:
		return p.shortRun()
	case p.size<<len(p.vectorIn(p.coalesced(k.Machine))) < leastBytes:
		return cmp.Or(p.narrow, "its tile is too small")
	}
	return ""
}

// linearBytes returns how much each lane takes in a linear copy of what a load reads, or 0 if there can be none.
func linearBytes(k *kernel, load *ir.Op) (bytes int) {
	p := patternOf(k, load)
	if p.size<<p.run < layout.PanelsOf(p.shape, p.axis, p.size).Width || !load.IsViewAccess() && p.shape.Padded(p.axis) {
		return 0
	}
	for _, width := range k.Target.LinearCopy {
		if p.size <= width && width <= p.size<<p.vector && width*k.Target.WarpSize <= p.size<<p.shape.Bits() {
			bytes = max(bytes, width)
		}
	}
	return bytes
}
