package pool

import (
	"slices"
	"sync"
	"sync/atomic"
)

// share is a run of a launch's programs. It fills two cache lines, which some processors fetch together.
type share struct {
	next  atomic.Int64
	end   int64
	owned atomic.Bool
	_     [2*cacheLine - 24]byte
}

// divide cuts the programs into shares.
func (l *launch) divide(programs int64) {
	count := int64(l.workers)
	if l.code.MayWait() {
		count = 1
	}
	l.shares = slices.Grow(l.shares[:0], int(count))[:count]
	start := func(i int64) int64 { return programs/count*i + min(i, programs%count) }
	for i := range count {
		l.shares[i] = share{end: start(i + 1)}
		l.shares[i].next.Store(start(i))
	}
}

func (l *launch) hasUnclaimed() bool {
	for i := range l.shares {
		if l.shares[i].next.Load() < l.shares[i].end {
			return true
		}
	}
	return false
}

// lastShares remembers the share that each core had last. Goroutines move between threads, but a sync.Pool keeps an
// item for each of the scheduler's processors, and one that stays busy stays on its core.
var lastShares = sync.Pool{New: func() any { return new(int) }}

// takeShare returns the share with which a worker starts: the one that its core had last, or the next that nobody has.
func (l *launch) takeShare() int {
	if len(l.shares) == 1 {
		return 0
	}
	last := lastShares.Get().(*int)
	defer lastShares.Put(last)
	for i := range l.shares {
		mine := (*last + i) % len(l.shares)
		if l.shares[mine].owned.CompareAndSwap(false, true) {
			if *last < len(l.shares) { // a smaller launch does not unsettle the larger ones
				*last = mine
			}
			return mine
		}
	}
	return 0
}
