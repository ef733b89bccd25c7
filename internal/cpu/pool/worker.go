package pool

import (
	"time"
	"unsafe"

	"github.com/tilego/tilego/internal/cpu/mach"
)

const (
	cacheLine = 64
	batchTime = 25 * time.Microsecond // makes the cost of a call vanish
	maxBatch  = 512                   // bounds the harm where long programs follow short ones
)

// worker is the memory on which one goroutine runs programs.
type worker struct {
	block          []uint64
	stack, scratch []byte
}

// work runs batches until none is left. The launch's leader keeps looking for helpers between them.
func (w *worker) work(l *launch, leader *caller) {
	w.prepare(l)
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

func (w *worker) prepare(l *launch) {
	if len(w.stack) < l.code.Stack() {
		w.stack = make([]byte, 2*l.code.Stack())
	}
	if size := max(l.scratch, cacheLine); len(w.scratch) < size {
		w.scratch = aligned[byte](size)
	}
	if words := mach.CallArgs + len(l.args); len(w.block) < words {
		w.block = aligned[uint64](2 * words)
	}
	clear(w.scratch[:cacheLine])
	w.block[mach.CallScratch] = uint64(uintptr(unsafe.Pointer(&w.scratch[0])))
	for axis, size := range l.grid {
		w.block[mach.CallGrid+axis] = uint64(size)
	}
	copy(w.block[mach.CallArgs:], l.args)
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
		w.block[mach.CallID+axis], first = uint64(first%int64(size)), first/int64(size)
	}
	l.code.Call(w.block, w.stack)
}
