package sim

import (
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// barrier is a hardware barrier: that of a program, a named one, or that of a cluster.
type barrier struct {
	op         *ir.Op // where the first warp arrived
	threads    int    // that it waits for, or 0 for all
	arrived    int    // warps
	generation int
	merged     clock // what those that have arrived know
	waiting    []*warp
}

// present returns how many of warps have not exited. One that has merely run to its end is still waited for.
func present(warps []*warp) (n int) {
	for _, w := range warps {
		if w.alive != 0 {
			n++
		}
	}
	return n
}

func arriveAt(w *warp, b *barrier, threads int) {
	if missing := w.alive &^ w.active; missing != 0 {
		panic(w.fault(w.active.first(), "divergent barrier: lane %d does not reach it", missing.first()))
	}
	if b.arrived == 0 {
		b.op, b.threads = w.op(), threads
	} else if b.threads != threads || b.op != w.op() && b.op.Code == ir.OpBarrier {
		panic(w.fault(0, "divergent barrier: other warps have arrived at a different one").Note(b.op.Pos, "that is here"))
	}
	b.arrived++
	w.generation = b.generation
}

func arriveAtProgramBarrier(w *warp) { arriveAt(w, &w.program.barriers[0], 0) }

func awaitProgramBarrier(w *warp) {
	p, b := w.program, &w.program.barriers[0]
	if w.generation != b.generation {
		return
	}
	if b.arrived < present(p.warps) {
		for _, other := range p.warps {
			if other.state == finished && other.alive != 0 {
				panic(w.fault(0, "divergent barrier: warp %d ends without reaching it", other.index))
			}
		}
		w.stall()
		return
	}
	b.arrived, b.generation, p.floor = 0, b.generation+1, w.cluster.tick()
	p.forgetTraffic()
	if p.learned {
		for _, other := range p.warps {
			w.known.join(other.known)
		}
		for _, other := range p.warps {
			other.known.join(w.known)
		}
		p.learned = false
	}
}

// open ends a generation of a named or a cluster's barrier.
func (b *barrier) open() {
	for _, w := range b.waiting {
		w.acquire(b.merged)
	}
	*b = barrier{generation: b.generation + 1, merged: b.merged[:0], waiting: b.waiting[:0]}
}

func namedBarrier(w *warp, id slot) *barrier {
	n := w.uniform(id, w.active, "the barrier's number")
	if n >= uint64(len(w.program.barriers)) {
		panic(w.fault(0, "there is no barrier %d", int32(n)))
	}
	return &w.program.barriers[n]
}

func arriveAtNamed(w *warp, id slot, threads int) {
	b := namedBarrier(w, id)
	arriveAt(w, b, threads)
	w.release(&b.merged, w.active)
	b.waiting = append(b.waiting, w)
	if b.arrived*w.size == threads {
		b.open()
	}
}

func arriveAtCluster(w *warp) {
	b := &w.cluster.barrier
	if w.arrivals != b.generation {
		panic(w.fault(0, "the warp arrives at the cluster's barrier twice"))
	}
	arriveAt(w, b, 0)
	w.release(&b.merged, w.active)
	w.arrivals++
}

func awaitCluster(w *warp) {
	w.converge()
	c := w.cluster
	if b := &c.barrier; b.generation < w.arrivals {
		if b.arrived < present(c.warps) {
			w.stall()
			return
		}
		c.passed = append(c.passed[:0], b.merged...)
		b.open()
	}
	w.acquire(c.passed)
}

// mbarrier is the state behind 8 bytes of shared memory.
type mbarrier struct {
	made              touch
	agent             int
	count, missing    int // arrivals in each phase, and yet to come in this one
	bytes, phase      int // bytes that are expected and have not come
	merged, completed clock
}

func initMbarrier(w *warp, lane, addr, count int) {
	c, p, e := w.cluster, w.program, w.newEvent(mbarrierInit, 1<<lane)
	if p.mbarrier[addr] != nil {
		panic(w.fault(lane, "shared address %d already holds an mbarrier", addr))
	}
	w.write(p, e, lane, addr, make([]byte, 8))
	p.mbarrier[addr] = &mbarrier{made: touch{e, e.lanes}, agent: c.agents, count: count, missing: count}
	c.agents++
}

func mbarrierAt(w *warp, p *program, lane int, addr uint64) *mbarrier {
	m := p.mbarrier[int(addr)]
	if m == nil {
		panic(w.fault(lane, "shared address %d of program %v holds no mbarrier", int32(addr), p.id))
	}
	if !w.follows(lane, m.made.event, m.made.lanes) {
		panic(w.conflict(lane, int(addr), m.made, "writes"))
	}
	return m
}

// countArrivals takes in arrivals and bytes, and ends the phase if none is missing.
func countArrivals(w *warp, m *mbarrier, lane, arrivals, bytes int) {
	m.missing, m.bytes = m.missing-arrivals, m.bytes+bytes
	if m.missing < 0 {
		panic(w.fault(lane, "an mbarrier gets more than the %d arrivals of its phase", m.count))
	}
	if m.missing == 0 && m.bytes == 0 {
		m.merged.grow(m.agent + 1)
		m.merged[m.agent] = w.cluster.tick()
		m.completed.join(m.merged)
		m.missing, m.phase = m.count, m.phase+1
	}
}

// signal does an arrival of any sort for each lane that is on.
func signal(w *warp, code thread.Code, args []slot) {
	lanes, addresses := w.where(args[1]), w.at(args[0])
	var last *mbarrier
	for lane := range lanes.all() {
		p, bytes := w.program, 0
		switch code {
		case thread.MbarrierRemote:
			p = w.neighbour(w.newEvent(plain, 1<<lane), lane, w.at(args[2])[lane])
		case thread.MbarrierExpect:
			bytes = int(w.at(args[2])[lane])
		}
		m := mbarrierAt(w, p, lane, addresses[lane])
		if m != last {
			w.release(&m.merged, lanes)
		}
		countArrivals(w, m, lane, 1, bytes)
		last = m
	}
}

func awaitMbarrier(w *warp, mbar, parity slot) {
	lane := w.active.first()
	m := mbarrierAt(w, w.program, lane, w.uniform(mbar, w.active, "the mbarrier"))
	switch wanted := w.uniform(parity, w.active, "the parity"); {
	case wanted > 1:
		panic(w.fault(lane, "the parity is %d, not 0 or 1", int32(wanted)))
	case m.phase&1 == int(wanted):
		w.stall()
	default:
		w.acquire(m.completed)
	}
}

func setRegisters(w *warp, budget int, grow bool) {
	w.converge()
	switch extra := budget - w.budget; {
	case grow && extra < 0 || !grow && extra > 0:
		panic(w.fault(0, "cannot get from %d registers to %d this way", w.budget, budget))
	case extra > w.program.spare:
		w.stall()
	default:
		w.budget, w.program.spare = budget, w.program.spare-extra
	}
}

// syncStep compiles the intrinsics by which warps wait for each other.
func syncStep(c *compiler, in thread.Intrinsic, args []slot) step {
	switch in.Code {
	case thread.BarrierSync:
		c.emit(func(w *warp) { arriveAtNamed(w, args[0], in.Count) })
		return func(w *warp) {
			if namedBarrier(w, args[0]).generation == w.generation {
				w.stall()
			}
		}
	case thread.MbarrierInit:
		c.accessesShared(8)
		return func(w *warp) {
			for lane := range w.where(args[1]).all() {
				initMbarrier(w, lane, int(w.at(args[0])[lane]), in.Count)
			}
		}
	case thread.MbarrierArrive, thread.MbarrierExpect, thread.MbarrierRemote:
		return func(w *warp) { signal(w, in.Code, args) }
	case thread.MbarrierWait:
		return func(w *warp) { awaitMbarrier(w, args[0], args[1]) }
	case thread.GrowRegisters, thread.ShrinkRegisters:
		return func(w *warp) { setRegisters(w, in.Count, in.Code == thread.GrowRegisters) }
	case thread.ClusterArrive:
		return arriveAtCluster
	case thread.ClusterWait:
		return awaitCluster
	}
	c.fail("the simulator does not know " + in.Code.String())
	return nil
}
