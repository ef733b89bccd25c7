package pool

import (
	"slices"
	"sync/atomic"
	"time"
)

// spinTime is a few times what it costs to put a thread to sleep and wake it.
const spinTime = 200 * time.Microsecond

// helper is a goroutine that works on the launches that it is offered.
type helper struct {
	job    atomic.Pointer[launch] // nil, an offer, or &busy
	asleep atomic.Bool
	wake   chan struct{}
	busy   launch
}

// helpers returns the first n helpers, and starts those that do not exist yet.
func helpers(n int) []*helper {
	if all := pool.helpers.Load(); all != nil && len(*all) >= n {
		return (*all)[:n]
	}
	pool.Lock()
	defer pool.Unlock()
	var all []*helper
	if started := pool.helpers.Load(); started != nil {
		all = slices.Clone(*started)
	}
	for len(all) < n {
		h := &helper{wake: make(chan struct{}, 1)}
		all = append(all, h)
		go h.serve()
	}
	pool.helpers.Store(&all)
	return all[:n]
}

// offer gives an idle helper a launch.
func (h *helper) offer(l *launch) bool {
	if !h.job.CompareAndSwap(nil, l) {
		return false
	}
	if h.asleep.CompareAndSwap(true, false) {
		h.wake <- struct{}{}
	}
	return true
}

func (h *helper) serve() {
	var w worker
	for {
		if !spin(func() bool { return h.job.Load() != nil }) {
			h.asleep.Store(true)
			if h.job.Load() == nil || !h.asleep.CompareAndSwap(true, false) {
				<-h.wake
			}
		}
		l := h.job.Load()
		if l == nil || !h.job.CompareAndSwap(l, &h.busy) {
			continue
		}
		w.work(l, nil)
		h.job.Store(nil)
		if l.working.Add(-1) == 0 {
			l.finished <- struct{}{}
		}
	}
}

// spin waits for done to hold, and gives up after spinTime.
func spin(done func() bool) bool {
	for start := time.Now(); !done(); {
		if time.Since(start) > spinTime {
			return false
		}
	}
	return true
}
