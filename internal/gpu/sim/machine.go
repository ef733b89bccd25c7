package sim

import (
	"context"
	"fmt"
	"iter"
	"math/bits"
	"runtime/debug"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// cluster is the state of the programs that run together. A worker reuses one for all that it runs.
type cluster struct {
	*launch
	programs []*program
	warps    []*warp
	now      time
	agents   int // the threads, and then the mbarriers so far
	barrier  barrier
	passed   clock // what was known when that barrier last opened
	scratch  matrixScratch
}

type program struct {
	id       [3]int
	rank     int
	warps    []*warp
	shared   []byte
	cells    []cell // what has touched each granule of shared
	traffic  []traffic
	floor    time // of the last barrier: the threads' events up to it are behind them all
	learned  bool // whether a warp has learned of events since
	barriers []barrier
	mbarrier map[int]*mbarrier
	visitors map[*warp]*event // the last access of each warp of another program
	spare    int              // registers for each thread of a warp, given up and not yet taken
}

type state uint8

const (
	running state = iota
	yielded       // has had its turn
	stalled       // will try its step again
	finished
)

// laneSet has a bit for each lane of a warp.
type laneSet uint64

func (s laneSet) first() int { return bits.TrailingZeros64(uint64(s)) }

func (s laneSet) all() iter.Seq[int] {
	return func(visit func(int) bool) {
		for rest := s; rest != 0 && visit(rest.first()); {
			rest &= rest - 1
		}
	}
}

type warp struct {
	cluster   *cluster
	program   *program
	index     int // in its program
	agent     int // of lane 0, in clocks
	size      int
	registers []uint64 // size words for each slot
	awaited   []*event // by slot: the product that is to fill it
	progress
}

// progress is the part of a warp that starts anew with each program.
type progress struct {
	pc, iterations int
	state          state
	active, alive  laneSet
	saved          []laneSet // the masks of the enclosing loops and ifs
	budget         int       // registers for each thread
	generation     int       // of the barrier that it waits at
	arrivals       int       // cluster barriers that it has arrived at

	known       clock
	synced      time     // the lanes' events up to it are behind them all
	unfenced    []*event // accesses to shared memory that no proxy fence has followed
	fencedFloor time     // the program's floor at the last proxy fence
	groupFenced bool
	opaques     []opaque

	copies, stores, products queue
}

func newCluster(l *launch) *cluster {
	c := &cluster{launch: l}
	size := l.target.WarpSize
	for rank := range max(l.kernel.Cluster, 1) {
		p := &program{
			rank: rank, shared: slices.Repeat([]byte{0xff}, l.kernel.SharedBytes), // NaN, in padding that is read
			cells:   make([]cell, l.kernel.SharedBytes>>l.granule+1),
			traffic: make([]traffic, len(l.memory)), barriers: make([]barrier, max(l.target.NamedBarriers, 1)),
			mbarrier: map[int]*mbarrier{}, visitors: map[*warp]*event{},
		}
		for index := range l.kernel.Warps {
			w := &warp{
				cluster: c, program: p, index: index, agent: len(c.warps) * size, size: size,
				registers: make([]uint64, l.slots*size), awaited: make([]*event, l.slots),
			}
			for bits, s := range l.constants {
				fill(w.at(s), bits)
			}
			p.warps, c.warps = append(p.warps, w), append(c.warps, w)
		}
		c.programs = append(c.programs, p)
	}
	return c
}

func (c *cluster) reset(n int64) {
	c.now, c.agents, c.barrier, c.passed = 1, len(c.warps)*c.target.WarpSize, barrier{}, nil
	for _, p := range c.programs {
		linear := int(n)*len(c.programs) + p.rank
		p.id = [3]int{linear % c.grid[0], linear / c.grid[0] % c.grid[1], linear / c.grid[0] / c.grid[1]}
		p.floor, p.learned, p.spare = 0, false, 0
		clear(p.barriers)
		clear(p.mbarrier)
		clear(p.visitors)
		for i := range p.cells {
			p.cells[i] = cell{reads: p.cells[i].reads[:0]}
		}
		p.forgetTraffic()
	}
	for _, w := range c.warps {
		every := laneSet(1)<<w.size - 1
		w.progress = progress{active: every, alive: every, saved: w.saved[:0], known: w.known[:0], budget: c.kernel.MaxRegisters}
	}
}

// run runs cluster number n to its end. A step reports a fault by panicking with a *diag.Error.
func (c *cluster) run(ctx context.Context, n int64) (err error) {
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case *diag.Error:
			err = fault
		default:
			err = fmt.Errorf("internal error in the simulator: %v\n%s", fault, debug.Stack())
		}
	}()
	c.reset(n)
	for moved := true; moved; {
		if ctx.Err() != nil || c.abandons(n) {
			return ctx.Err()
		}
		moved = false
		for _, w := range c.warps {
			moved = w.turn() || moved
		}
	}
	if err := c.deadlock(); err != nil {
		return err
	}
	return c.checkVisitors()
}

// turn runs the warp until it stops, and reports whether it got anywhere.
func (w *warp) turn() bool {
	if w.state == finished {
		return false
	}
	steps, taken := w.cluster.steps, 0
	for w.state = running; w.state == running; taken++ {
		w.pc++
		steps[w.pc-1](w)
	}
	return taken > 1 || w.state != stalled
}

// stall makes the warp try the current step again on its next turn.
func (w *warp) stall() { w.pc, w.state = w.pc-1, stalled }

func (c *cluster) deadlock() *diag.Error {
	var err *diag.Error
	var last *ir.Op
	for _, w := range c.warps {
		if w.state == finished || c.ops[w.pc] == last {
			continue
		}
		last = c.ops[w.pc]
		text := fmt.Sprintf("warp %d of program %v waits at %s", w.index, w.program.id, thread.Name(last))
		if err == nil {
			err = diag.Errorf(last.Pos, "deadlock: %s", text)
		} else {
			err = err.Note(last.Pos, "%s", text)
		}
	}
	return err
}

// op returns the op that the warp is running.
func (w *warp) op() *ir.Op { return w.cluster.ops[w.pc-1] }

func (w *warp) thread(lane int) string {
	return fmt.Sprintf("thread %d of program %v", w.index*w.size+lane, w.program.id)
}

// fault returns an error at the current op, for a step to panic with.
func (w *warp) fault(lane int, format string, args ...any) *diag.Error {
	return diag.Errorf(w.op().Pos, "%s (%s in %s)", fmt.Sprintf(format, args...), thread.Name(w.op()), w.thread(lane))
}

// converge checks that the whole warp is at the current op.
func (w *warp) converge() {
	if missing := w.alive &^ w.active; missing != 0 {
		panic(w.fault(w.active.first(), "divergent warp: lane %d does not take part", missing.first()))
	}
}

// at returns the lanes of a slot.
func (w *warp) at(s slot) []uint64 { return w.registers[int(s)*w.size:][:w.size] }

// where returns the active lanes in which a slot is true.
func (w *warp) where(s slot) laneSet {
	if s == always {
		return w.active
	}
	var set laneSet
	for lane, bit := range w.at(s) {
		set |= laneSet(bit) << (lane & 63)
	}
	return set & w.active
}

// uniform returns what a slot holds in all of the given lanes.
func (w *warp) uniform(s slot, lanes laneSet, role string) uint64 {
	values := w.at(s)
	for lane := range lanes.all() {
		if values[lane] != values[lanes.first()] {
			panic(w.fault(lane, "%s differs between the lanes of a warp", role))
		}
	}
	return values[lanes.first()]
}

func fill(lanes []uint64, bits uint64) {
	for i := range lanes {
		lanes[i] = bits
	}
}
