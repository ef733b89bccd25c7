package sim

import (
	"bytes"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/thread"
)

// cell is what has touched a granule of shared memory: the last write, and the reads since.
type cell struct {
	write touch
	reads []touch // at most one for each warp and nature
}

// touch is the part of an event that reached one place.
type touch struct {
	*event
	lanes laneSet
}

func laneBit(lane int, e *event) laneSet {
	if lane == wholeWarp {
		return e.lanes
	}
	return 1 << lane
}

// span checks an access to p's shared memory, whose size is also its alignment, and returns its bytes and cells.
func (w *warp) span(p *program, lane, addr, size int) ([]byte, []cell) {
	switch {
	case addr < 0 || addr+size > len(p.shared):
		panic(w.fault(max(lane, 0), "shared address %d is outside the %d bytes that the kernel has", int32(addr), len(p.shared)))
	case addr&(size-1) != 0:
		panic(w.fault(max(lane, 0), "misaligned access of %d bytes at shared address %d", size, addr))
	}
	granule := w.cluster.granule
	return p.shared[addr:][:size], p.cells[addr>>granule : (addr+size)>>granule]
}

// conflict explains why an access to addr may not follow an earlier one.
func (w *warp) conflict(lane, addr int, earlier touch, did string) *diag.Error {
	problem := "race on shared address %d: nothing orders this access after another"
	switch {
	case earlier.nature == mbarrierInit && thread.CodeOf(w.op()) < thread.MbarrierInit:
		problem = "shared address %d holds an mbarrier"
	case did == "writes" && (earlier.time == pending || earlier.mbarrier != 0):
		problem = "the data at shared address %d has not arrived: no wait covers its copy"
	case earlier.time == pending:
		problem = "shared address %d is overwritten while it is still being read: no wait covers the reader"
	}
	return w.fault(max(lane, 0), problem, addr).
		Note(earlier.op.Pos, "%s in %s %s it", thread.Name(earlier.op), earlier.warp.thread(earlier.lanes.first()), did)
}

// read checks and records a read of p's shared memory, and returns the bytes.
func (w *warp) read(p *program, e *event, lane, addr, size int) []byte {
	data, cells := w.span(p, lane, addr, size)
	var checked touch
	for i := range cells {
		c := &cells[i]
		if c.write.event == nil || c.write != checked {
			w.checkWritten(e, lane, addr+i<<w.cluster.granule, c.write)
			checked = c.write
		}
		c.noteRead(touch{e, laneBit(lane, e)})
	}
	return data
}

func (w *warp) checkWritten(e *event, lane, addr int, write touch) {
	if write.event == nil && w.cluster.kernel.SkipsPadding {
		return
	}
	if write.event == nil {
		panic(w.fault(max(lane, 0), "read of shared address %d, which nothing has written", addr))
	}
	if write.nature == mbarrierInit || !w.follows(lane, write.event, write.lanes) {
		panic(w.conflict(lane, addr, write, "writes"))
	}
	if e.nature != groupRead && e.nature != tensorRead || write.nature != plain {
		return
	}
	w.checkFenced(lane, addr, write, "writes")
}

// checkFenced checks that a proxy fence comes between a thread's earlier access and this one, which is in the async proxy.
// The fence may be that thread's, before the barrier, or this one's, after it.
func (w *warp) checkFenced(lane, addr int, earlier touch, did string) {
	if earlier.time > w.fencedFloor && (earlier.fenced == 0 || !w.followsAt(lane, earlier.event, earlier.lanes, earlier.fenced)) {
		panic(w.fault(max(lane, 0), "no proxy fence comes between this access to shared address %d and another", addr).
			Note(earlier.op.Pos, "%s %s it", earlier.warp.thread(earlier.lanes.first()), did))
	}
}

// checkOverwritable checks that a tensor load cannot overtake what threads have done to a cell.
func (w *warp) checkOverwritable(lane, addr int, c *cell) {
	if c.write.event != nil && c.write.nature == plain {
		w.checkFenced(lane, addr, c.write, "writes")
	}
	for _, read := range c.reads {
		if read.nature == plain || read.nature == matrixRead {
			w.checkFenced(lane, addr, read, "reads")
		}
	}
}

// noteRead lets a read stand for the warp's earlier one of the same nature, which ends no later.
func (c *cell) noteRead(read touch) {
	w := read.warp
	for i := range c.reads {
		if old := &c.reads[i]; old.warp == w && old.nature == read.nature {
			if old.time > max(w.synced, w.program.floor) {
				read.lanes |= old.lanes
			}
			*old = read
			return
		}
	}
	c.reads = append(c.reads, read)
}

// write checks, records and does a write to p's shared memory.
func (w *warp) write(p *program, e *event, lane, addr int, data []byte) {
	place, cells := w.span(p, lane, addr, len(data))
	for i := range cells {
		c, at := &cells[i], addr+i<<w.cluster.granule
		if old := c.write; old.event != nil && (old.nature == mbarrierInit || !w.follows(lane, old.event, old.lanes)) {
			alike := old.nature == e.nature && e.nature <= asyncCopy
			if !alike || e.nature != atomicAdd && !bytes.Equal(place, data) || e.nature == asyncCopy && old.op != e.op {
				panic(w.conflict(lane, at, old, "writes"))
			}
		}
		for _, read := range c.reads {
			if !w.follows(lane, read.event, read.lanes) {
				panic(w.conflict(lane, at, read, "reads"))
			}
		}
		if e.nature == tensorLoad {
			w.checkOverwritable(lane, at, c)
		}
		c.write, c.reads = touch{e, laneBit(lane, e)}, c.reads[:0]
	}
	copy(place, data)
}

// newWrite returns the event of an ordinary write, which the next proxy fence will publish.
func (w *warp) newWrite(lanes laneSet) *event {
	e := w.newEvent(plain, lanes)
	if w.cluster.target.BulkCopy {
		w.unfenced = append(w.unfenced, e)
	}
	return e
}

// newRead returns the event of a read by threads, which the next proxy fence will put before later tensor loads.
func (w *warp) newRead(n nature, lanes laneSet) *event {
	e := w.newEvent(n, lanes)
	if len(w.cluster.tensors) > 0 {
		w.unfenced = append(w.unfenced, e)
	}
	return e
}

func (w *warp) fenceProxy() {
	now, left := w.cluster.tick(), w.unfenced[:0]
	for _, e := range w.unfenced {
		if e.lanes&^w.active == 0 || e.time <= w.synced {
			e.fenced = now
		} else {
			left = append(left, e)
		}
	}
	w.unfenced, w.fencedFloor = left, w.program.floor
}

func (w *warp) addShared(args []slot, result slot) {
	addr, x, old := w.at(args[0]), w.at(args[2]), w.at(result)
	clear(old)
	e := w.newEvent(atomicAdd, w.where(args[1]))
	var sum [4]byte
	for lane := range e.lanes.all() {
		data, cells := w.span(w.program, lane, int(addr[lane]), len(sum))
		if write := cells[0].write; write.event == nil || write.nature != atomicAdd {
			w.checkWritten(e, lane, int(addr[lane]), write)
		}
		old[lane] = decode(data, len(sum))
		encode(sum[:], len(sum), old[lane]+x[lane])
		w.write(w.program, e, lane, int(addr[lane]), sum[:])
	}
}

// neighbour returns the program of the given rank, and notes that e needs it to be running still.
func (w *warp) neighbour(e *event, lane int, rank uint64) *program {
	if rank >= uint64(len(w.cluster.programs)) {
		panic(w.fault(lane, "the cluster has no program of rank %d", int32(rank)))
	}
	p := w.cluster.programs[rank]
	if p != w.program {
		p.visitors[w] = e
	}
	return p
}

// checkVisitors checks that no program could have ended before another reached into its shared memory.
func (c *cluster) checkVisitors() error {
	for _, p := range c.programs {
		for _, visitor := range c.warps {
			e := p.visitors[visitor]
			awaited := e == nil
			for _, w := range p.warps {
				awaited = awaited || w.follows(wholeWarp, e, e.lanes)
			}
			if !awaited {
				return diag.Errorf(e.op.Pos, "program %v may have ended before this reaches it (%s in %s)",
					p.id, thread.Name(e.op), visitor.thread(e.lanes.first()))
			}
		}
	}
	return nil
}
