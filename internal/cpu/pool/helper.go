package pool

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"
)

const (
	spinTime  = 200 * time.Microsecond // a few times what it costs to put a thread to sleep and wake it
	yieldTime = 25 * time.Microsecond  // the longest that spinning keeps another goroutine waiting
	patience  = 5 * time.Millisecond   // after which the time to wake no longer counts beside the wait
)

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
		// The runtime reserves the goroutine readied last for this thread, and others take it only after some 50 µs.
		go func() {}()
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

// spin waits for done to hold. It gives up once no launch has been under way for spinTime, or else after patience.
func spin(done func() bool) bool {
	for start, turn, end := time.Now(), yieldTime, spinTime; !done(); {
		switch spent := time.Since(start); {
		case spent < turn:
		case pool.running.Load() > 0 && spent < patience:
			end = spent + spinTime
			fallthrough
		case spent < end:
			runtime.Gosched()
			if spent > spinTime { // the worker that this waits for may have no core
				yieldCore()
			}
			turn = spent + yieldTime
		default:
			return false
		}
	}
	return true
}
