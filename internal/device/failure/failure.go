// Package failure traces the failure of queued work to the results that it spoils, and to the goroutines that must hear of it.
//
// Each stream has a [Ledger], which is given the outcomes of its work in order. Work that failed spoils what it may have
// written, and so does work that read something spoiled. A read of spoiled memory returns the failure. The ledger also
// keeps a notice of each failure for a wait.
//
// Failures cross streams, so the ledgers of a device share a [Tracer]. Callers hold its lock for all but Now and Meets.
package failure

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tilego/tilego/internal/device/goroutine"
)

// Tracer is what a device's ledgers share.
type Tracer struct {
	own           sync.Mutex
	linked        atomic.Bool // changes only under own
	hasSpoiled    atomic.Bool
	spoiledShared []*Contents
}

// HasSpoiled reports whether any work has ever spoiled a tensor. It needs no lock.
func (tr *Tracer) HasSpoiled() bool { return tr.hasSpoiled.Load() }

// Failures also cross between the devices of a copy or an event. Those take one lock from then on.
var (
	linkedLock sync.Mutex
	clock      atomic.Uint64 // ticks when a failure is delivered
)

// Link lets tr's ledgers meet those of other linked tracers.
func (tr *Tracer) Link() {
	tr.own.Lock()
	defer tr.own.Unlock()
	tr.linked.Store(true)
}

// Lock locks tr.
func (tr *Tracer) Lock() {
	tr.own.Lock()
	if tr.linked.Load() {
		tr.own.Unlock()
		linkedLock.Lock()
	}
}

// TryLock is Lock that does not wait.
func (tr *Tracer) TryLock() bool {
	locked := tr.own.TryLock()
	if locked && tr.linked.Load() {
		tr.own.Unlock()
		return linkedLock.TryLock()
	}
	return locked
}

// Unlock undoes Lock.
func (tr *Tracer) Unlock() {
	if tr.linked.Load() {
		linkedLock.Unlock()
	} else {
		tr.own.Unlock()
	}
}

// Failure is why a piece of work has no result: it failed, or was dropped, or took a spoiled input.
type Failure struct {
	Err     error
	receipt *receipt // shared with the failures that follow from this one
}

// receipt says who has been told of a failure, and when.
type receipt struct {
	told []Moment // the first, and the latest few
}

// Moment is a point in what one goroutine does, such as queueing work.
type Moment struct {
	goroutine goroutine.ID
	time      uint64 // by clock
}

// mostTold bounds a receipt. Whoever is forgotten is told again.
const mostTold = 64

// Now returns the calling goroutine's present.
func (tr *Tracer) Now() Moment { return Moment{goroutine.Self(), clock.Load()} }

// known reports whether anyone had been told by then.
func (r *receipt) known(m Moment) bool { return len(r.told) > 0 && r.told[0].time <= m.time }

// knownTo reports whether that goroutine had been.
func (r *receipt) knownTo(m Moment) bool {
	return slices.ContainsFunc(r.told, func(told Moment) bool { return told.goroutine == m.goroutine && told.time <= m.time })
}

func (tr *Tracer) tell(r *receipt, to goroutine.ID) {
	if r.knownTo(Moment{to, math.MaxUint64}) {
		return
	}
	if len(r.told) == mostTold {
		r.told = slices.Delete(r.told, 1, 2)
	}
	r.told = append(r.told, Moment{to, clock.Add(1)})
}
