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

// helper is a goroutine that works on the launches that it finds on the board.
type helper struct {
	asleep atomic.Bool
	wake   chan struct{}

	// The launch that it may be reading. Each helper has a cache line for this, where a common counter would make all queue up.
	_  [2 * cacheLine]byte
	at atomic.Pointer[launch]
	_  [2 * cacheLine]byte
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
	running := len(all)
	for len(all) < n {
		all = append(all, &helper{wake: make(chan struct{}, 1)})
	}
	pool.helpers.Store(&all) // first, since a launch waits only for the helpers that are listed
	for _, h := range all[running:] {
		go h.serve()
	}
	return all[:n]
}

func (h *helper) rouse() {
	if h.asleep.Load() && h.asleep.CompareAndSwap(true, false) {
		h.wake <- struct{}{}
		// The runtime reserves the goroutine readied last for this thread, and others take it only after some 50 µs.
		go func() {}()
	}
}

func (h *helper) serve() {
	var w worker
	for {
		if !spin(func() bool { return posted() != nil }) {
			h.asleep.Store(true)
			if posted() == nil || !h.asleep.CompareAndSwap(true, false) {
				<-h.wake
			}
		}
		if l := posted(); l != nil {
			h.help(l, &w)
		}
	}
}

// help works on a launch if that has a share left. After that, it is of no use on the board.
//
// A launch is used again once it is off the board and no helper is at it. So a helper first says where it is, and then looks again.
func (h *helper) help(l *launch, w *worker) {
	h.at.Store(l)
	if isPosted(l) {
		if own, ok := l.takeShare(); ok {
			w.work(l, own, nil)
		}
		withdraw(l)
	}
	h.at.Store(nil)
	if l.awaited.Load() {
		select {
		case l.left <- struct{}{}:
		default:
		}
	}
}

func (l *launch) hasNoHelper() bool {
	return !slices.ContainsFunc(*pool.helpers.Load(), func(h *helper) bool { return h.at.Load() == l })
}

// spin waits for done to hold. It gives up once no launch has been under way for spinTime, or else after patience.
func spin(done func() bool) bool {
	for start, turn, end := time.Now(), yieldTime, spinTime; !done(); {
		switch spent := time.Since(start); {
		case spent < turn:
		case pool.workers.Load() > 0 && spent < patience:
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
