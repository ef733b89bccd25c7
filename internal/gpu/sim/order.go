package sim

import (
	"iter"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// time counts the events of a cluster.
type time uint64

// pending is the time of an asynchronous event that has not been waited for.
const pending time = math.MaxUint64

func (c *cluster) tick() time {
	c.now++
	return c.now
}

// nature says how an event takes part in the order.
type nature uint8

const (
	plain      nature = iota
	atomicAdd         // needs no order with its like
	asyncCopy         // a write by cp.async
	tensorLoad        // a write that an mbarrier announces
	matrixRead        // by the whole warp at once, so that any of its lanes can vouch for it
	groupRead         // likewise, but asynchronous
	tensorRead        // by a tensor store
	mbarrierInit
)

// event is one access of a warp.
type event struct {
	op       *ir.Op
	warp     *warp
	lanes    laneSet
	nature   nature
	time     time
	fenced   time // of the proxy fence that followed it, or 0
	mbarrier int  // the agent of the mbarrier through which alone it becomes known, or 0
}

func (w *warp) newEvent(n nature, lanes laneSet) *event {
	return &event{op: w.op(), warp: w, lanes: lanes, nature: n, time: w.cluster.tick()}
}

// clock says, for each agent, up to what time its events are known. The agents are the threads and the mbarriers.
type clock []time

func (c clock) at(agent int) time {
	if agent < len(c) {
		return c[agent]
	}
	return 0
}

func (c *clock) grow(agents int) {
	if missing := agents - len(*c); missing > 0 {
		*c = append(*c, make(clock, missing)...)
	}
}

func (c *clock) join(other clock) {
	c.grow(len(other))
	mine := (*c)[:len(other)]
	for agent, t := range other {
		mine[agent] = max(mine[agent], t)
	}
}

// release adds to c all that the given lanes have done or know of.
func (w *warp) release(c *clock, lanes laneSet) {
	c.grow(w.cluster.agents)
	c.join(w.known)
	p, now := w.program, w.cluster.tick()
	threads := (*c)[p.warps[0].agent:][:len(p.warps)*w.size]
	for i := range threads {
		threads[i] = max(threads[i], p.floor)
	}
	for lane := range w.size {
		t := w.synced
		if lanes>>lane&1 != 0 {
			t = now
		}
		(*c)[w.agent+lane] = max((*c)[w.agent+lane], t)
	}
}

// acquire lets the warp know what c does.
func (w *warp) acquire(c clock) {
	w.known.join(c)
	w.program.learned = true
}

// follows reports whether what the given lanes did in e is behind this lane of w.
func (w *warp) follows(lane int, e *event, lanes laneSet) bool {
	if e.time <= w.program.floor && e.mbarrier == 0 && e.warp.program == w.program {
		return true
	}
	return w.followsAt(lane, e, lanes, e.time)
}

// followsAt is follows as if e had happened at time t.
func (w *warp) followsAt(lane int, e *event, lanes laneSet, t time) bool {
	collective := e.nature == matrixRead || e.nature == groupRead
	switch {
	case t == pending:
		return false
	case e.mbarrier != 0:
		return t <= w.known.at(e.mbarrier)
	case e.warp.program == w.program && t <= w.program.floor:
		return true
	case e.warp == w && (t <= w.synced || collective):
		return true
	case collective:
		return len(w.known) > 0 && t <= slices.Max(w.known[e.warp.agent:][:w.size])
	case e.warp == w && lane != wholeWarp:
		lanes &^= 1 << lane
	}
	for other := range lanes.all() {
		if w.known.at(e.warp.agent+other) < t {
			return false
		}
	}
	return true
}

// wholeWarp stands for the lane in an access that belongs to no single one.
const wholeWarp = -1

// queue holds a warp's asynchronous events of one sort, in the groups that commits have made.
type queue struct {
	open   []*event
	groups [][]*event
}

func (q *queue) start(e *event) { e.time, q.open = pending, append(q.open, e) }

func (q *queue) commit() { q.groups, q.open = append(q.groups, q.open), nil }

// wait ends the events of all groups but the last few, provided that the lanes which started them are waiting.
func (q *queue) wait(w *warp, few int) {
	for now := w.cluster.tick(); len(q.groups) > few; q.groups = q.groups[1:] {
		for _, e := range q.groups[0] {
			if e.lanes&^w.active == 0 {
				e.time = now
			}
		}
	}
}

func (q *queue) unfinished() iter.Seq[*event] {
	return func(visit func(*event) bool) {
		for _, group := range append(slices.Clip(q.groups), q.open) {
			for _, e := range group {
				if e.time == pending && !visit(e) {
					return
				}
			}
		}
	}
}
