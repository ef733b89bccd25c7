package pool

import (
	"slices"
	"sync"
	"sync/atomic"
)

// share is a run of a launch's programs. It fills two cache lines, which some processors fetch together.
type share struct {
	start, end int64
	claimed    atomic.Int64
	owned      atomic.Bool
	_          [2*cacheLine - 32]byte
}

func (s *share) unclaimed() int64 { return s.end - s.start - s.claimed.Load() }

// divide cuts the programs into a share for each worker. Its stores are plain, so that their cache misses overlap.
func (l *launch) divide(programs int64) {
	count := int64(l.workers)
	l.shares = slices.Grow(l.shares[:0], l.workers)[:count]
	each, longer := programs/count, programs%count
	l.parts = 2
	if l.code.MayWait() {
		each, longer, l.parts = programs, 0, 4*count
	}
	start := int64(0)
	for i := range count {
		end := min(start+each, programs)
		if i < longer {
			end++
		}
		s := &l.shares[i]
		s.start, s.end, s.claimed, s.owned = start, end, atomic.Int64{}, atomic.Bool{}
		start = end
	}
}

func (l *launch) hasUnclaimed() bool {
	for i := range l.shares {
		if l.shares[i].unclaimed() > 0 {
			return true
		}
	}
	return false
}

// lastShares remembers the share that each core had last. Goroutines move between threads, but a sync.Pool keeps an
// item for each of the scheduler's processors, and one that stays busy stays on its core.
var lastShares = sync.Pool{New: func() any { return new(int) }}

// takeShare returns the share with which a worker starts: the one that its core had last, or the next that nobody has.
// Only that first is likely to be free, so the others are read before their cache lines are taken for writing.
func (l *launch) takeShare() (own int, ok bool) {
	last := lastShares.Get().(*int)
	defer lastShares.Put(last)
	for i := range l.shares {
		mine := (*last + i) % len(l.shares)
		if owned := &l.shares[mine].owned; (i == 0 || !owned.Load()) && owned.CompareAndSwap(false, true) {
			if *last < len(l.shares) { // a smaller launch does not unsettle the larger ones
				*last = mine
			}
			return mine, true
		}
	}
	return 0, false
}
