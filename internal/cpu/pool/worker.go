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

// work runs batches until none is left. The launch's leader tries to post it before each, until it has.
func (w *worker) work(l *launch, leader *caller) {
	w.prepare(l)
	defer w.release()
	limit, own := int64(1), l.takeShare()
	for i := range l.shares {
		limit = w.drain(l, &l.shares[(own+i)%len(l.shares)], limit, leader)
	}
}

// drain runs batches of a share, of at most limit programs at first, and returns the limit that it has come to.
func (w *worker) drain(l *launch, s *share, limit int64, leader *caller) int64 {
	for l.ctx.Err() == nil {
		size := s.end - s.next.Load()
		if size <= 0 {
			break
		}
		if leader != nil && !leader.posted {
			leader.recruit()
		}
		if l.workers > 1 {
			size = max(size/int64(4*l.workers/len(l.shares)), 1)
		}
		size = min(size, limit)
		first := s.next.Add(size) - size
		if first+size >= s.end {
			w.run(l, first, s.end-first)
			break
		}
		start := time.Now()
		w.run(l, first, size)
		if took := time.Since(start); took < batchTime {
			limit = min(4*size, maxBatch)
		} else if took > 4*batchTime {
			limit = max(size/4, 1)
		}
	}
	return limit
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
