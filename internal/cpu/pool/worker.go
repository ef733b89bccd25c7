package pool

import (
	"runtime"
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
}

// work runs batches until none is left. The launch's leader keeps looking for helpers between them.
func (w *worker) work(l *launch, leader *caller) {
	defer runtime.KeepAlive(w.prepare(l))
	for limit := int64(1); l.ctx.Err() == nil; {
		size := l.programs - l.next.Load()
		if size <= 0 {
			return
		}
		if leader != nil && size > 1 && len(leader.recruits) < l.workers-1 {
			leader.recruit()
		}
		if l.workers > 1 {
			size = max(size/int64(4*l.workers), 1)
		}
		size = min(size, limit)
		first := l.next.Add(size) - size
		if first+size >= l.programs {
			w.run(l, first, l.programs-first)
			return
		}
		start := time.Now()
		w.run(l, first, size)
		if took := time.Since(start); took < batchTime {
			limit = min(4*size, maxBatch)
		} else if took > 4*batchTime {
			limit = max(size/4, 1)
		}
	}
}

// prepare fills in the call block, and returns the scratch memory to which that points.
func (w *worker) prepare(l *launch) *byte {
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
	return &scratch[0]
}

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

func (w *worker) run(l *launch, first, count int64) {
	if count <= 0 {
		return
	}
	w.block[mach.CallCount] = uint64(count)
	for axis, size := range l.grid {
		id := first
		if first = 0; id >= int64(size) { // a division can take a tenth of a small launch
			id, first = id%int64(size), id/int64(size)
		}
		w.block[mach.CallID+axis] = uint64(id)
	}
	l.code.Call(w.block, w.stack)
}
