package pool

import (
	"time"
	"unsafe"
	"weak"

	"github.com/tilego/tilego/internal/cpu/mach"
)

const (
	cacheLine = 64
	batchTime = 25 * time.Microsecond // makes the cost of a call vanish
	leastTime = 2 * time.Microsecond  // less work is sooner done than moved to another core's cache
	growth    = 16                    // from one batch to the next, at most
	maxBatch  = 512                   // bounds the harm where long programs follow short ones

	keptScratch = 8 << 20 // a worker keeps more than this only until the next collection
)

// worker is the memory on which one goroutine runs programs.
type worker struct {
	block          []uint64
	stack, scratch []byte
	large          weak.Pointer[[]byte]
	inUse          []byte // keeps alive the scratch memory whose address is in the block
}

// work runs batches until none is left, starting with its own share. The launch's leader tries to post it before each, until it has.
func (w *worker) work(l *launch, own int, leader *caller) {
	w.prepare(l)
	defer w.release()
	p := pace{least: 1, most: 1}
	for i := range l.shares {
		s := &l.shares[(own+i)%len(l.shares)]
		for left := s.unclaimed(); left > 0 && l.ctx.Err() == nil; left = s.unclaimed() {
			if leader != nil && !leader.posted {
				leader.recruit()
			}
			size := p.most
			if l.workers > 1 {
				size = min(max(left/l.parts, p.least), p.most)
			}
			first := s.start + s.claimed.Add(size) - size
			if first+size >= s.end {
				w.run(l, first, s.end-first)
				break
			}
			start := time.Since(clockStart)
			w.run(l, first, size)
			p.adapt(size, time.Since(clockStart)-start)
		}
	}
}

// clockStart lets a worker read only the monotonic clock.
var clockStart = time.Now()

// pace bounds the programs in a batch.
type pace struct{ least, most int64 }

// adapt follows the time that a batch took.
func (p *pace) adapt(size int64, took time.Duration) {
	p.least = max(size*int64(leastTime)/int64(max(took, 1)), 1)
	if took < batchTime {
		p.most = min(max(growth*size, p.most), maxBatch)
	} else if took > 4*batchTime {
		p.most = max(size/4, 1)
	}
}

// prepare fills in the call block.
func (w *worker) prepare(l *launch) {
	if len(w.stack) < l.code.Stack() {
		w.stack = make([]byte, 2*l.code.Stack())
	}
	if words := mach.CallArgs + len(l.args); len(w.block) < words {
		w.block = aligned[uint64](2 * words)
	}
	scratch := w.scratchOf(max(l.scratch, cacheLine))
	clear(scratch[:cacheLine])
	w.block[mach.CallScratch] = uint64(uintptr(unsafe.Pointer(&scratch[0])))
	for axis, size := range l.grid {
		w.block[mach.CallGrid+axis] = uint64(size)
	}
	copy(w.block[mach.CallArgs:], l.args)
	w.inUse = scratch
}

// release lets the collector take a large scratch memory.
func (w *worker) release() { w.inUse = nil }

func (w *worker) scratchOf(size int) []byte {
	if size <= keptScratch {
		if len(w.scratch) < size {
			w.scratch = aligned[byte](size)
		}
		return w.scratch
	}
	large := w.large.Value()
	if large == nil || len(*large) < size {
		large = new(aligned[byte](size))
		w.large = weak.Make(large)
	}
	return *large
}

// aligned returns a slice that starts a cache line, and shares none with other memory.
func aligned[T byte | uint64](n int) []T {
	size := unsafe.Sizeof(T(0))
	memory := make([]T, n+2*cacheLine/int(size))
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%cacheLine/size:][:n]
}

// run runs a batch to its end, or to the end of the launch's context.
func (w *worker) run(l *launch, first, count int64) {
	if count <= 0 {
		return
	}
	paused := w.start(l, first, count)
	if paused {
		w.finish(l)
	}
}

// start runs a batch until it ends or pauses.
func (w *worker) start(l *launch, first, count int64) (paused bool) {
	w.block[mach.CallCount] = uint64(count)
	for axis, size := range l.grid {
		id, rest := first, int64(0)
		if id >= int64(size) { // a division can take a tenth of a small launch
			id, rest = first%int64(size), first/int64(size)
		}
		w.block[mach.CallID+axis], first = uint64(id), rest
	}
	return l.code.Call(w.block, w.stack)
}

// finish resumes a paused batch, and abandons it if the launch's context ends first.
func (w *worker) finish(l *launch) {
	for l.ctx.Err() == nil {
		paused := l.code.Call(w.block, w.stack)
		if !paused {
			return
		}
	}
	w.block[mach.CallPaused] = 0
	l.stopped.Store(true)
}
