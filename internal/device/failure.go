package device

import (
	"cmp"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/device/goroutine"
)

// All in this file and in spoil.go is guarded by Device.retiring.

// failure is why a piece of work has no result: it failed, or was dropped, or took a spoiled input.
type failure struct {
	err     error
	receipt *receipt // shared with the failures that follow from this one
}

// receipt says who has been told of a failure, and when.
type receipt struct {
	told []moment // the first, and the latest few
}

// moment is a point in what one goroutine does, such as queueing work.
type moment struct {
	goroutine goroutine.ID
	time      uint64 // by Device.clock
}

// mostTold bounds a receipt. Whoever is forgotten is told again.
const mostTold = 64

func (d *Device) now() moment { return moment{goroutine.Self(), d.clock.Load()} }

// known reports whether anyone had been told by then.
func (r *receipt) known(m moment) bool { return len(r.told) > 0 && r.told[0].time <= m.time }

// knownTo reports whether that goroutine had been.
func (r *receipt) knownTo(m moment) bool {
	return slices.ContainsFunc(r.told, func(told moment) bool { return told.goroutine == m.goroutine && told.time <= m.time })
}

func (d *Device) tell(r *receipt, to goroutine.ID) {
	if r.knownTo(moment{to, math.MaxUint64}) {
		return
	}
	if len(r.told) == mostTold {
		r.told = slices.Delete(r.told, 1, 2)
	}
	r.told = append(r.told, moment{to, d.clock.Add(1)})
}

// notice is a failure that a stream has yet to deliver to the goroutine that queued the work.
type notice struct {
	failure
	launcher goroutine.ID
	heard    bool // by another goroutine
	scope    scope
}

// scope says which reads must hear of a failure.
type scope int

const (
	ownOutputs scope = iota // those of the tensors that it has spoiled
	laterWork               // it had no outputs, like a check or an event: its launcher's, and those of what that went on to write
	anyExposed              // it wrote through addresses: also those of any tensor whose address is known
)

// notices are the failures of a stream. Each goes to the next wait, and stays for the goroutine that queued the work, so that
// goroutines which share a stream cannot take each other's.
type notices struct {
	list []notice

	// The last to be heard goes to the other waits that were under way too.
	last   error
	lastAt uint64
}

// These keep the list short where nobody waits, or goroutines end without having waited.
const (
	manyNotices = 64   // from which those of one goroutine are merged
	mostNotices = 4096 // from which the oldest are dropped, and first those that someone has heard
)

// add notes a failure, and returns it with a receipt.
func (ns *notices) add(n notice) failure {
	for i := range ns.list {
		old := &ns.list[i]
		merges := old.receipt == n.receipt || n.receipt == nil && len(old.receipt.told) == 0 && len(ns.list) >= manyNotices
		if merges && old.launcher == n.launcher && old.scope == n.scope {
			if old.heard {
				old.err, old.heard = n.err, false
			}
			return failure{n.err, old.receipt}
		}
	}
	if len(ns.list) == mostNotices {
		oldest := max(slices.IndexFunc(ns.list, func(old notice) bool { return old.heard }), 0)
		ns.list = slices.Delete(ns.list, oldest, oldest+1)
	}
	n.receipt = cmp.Or(n.receipt, &receipt{})
	ns.list = append(ns.list, n)
	return n.failure
}

// deliver gives a goroutine the notices that wanted picks, and returns the first.
func (ns *notices) deliver(d *Device, to goroutine.ID, wanted func(notice) bool) (first error) {
	kept := ns.list[:0]
	for _, n := range ns.list {
		picked := wanted(n)
		if picked {
			first, n.heard = cmp.Or(first, n.err), true
			ns.last, ns.lastAt = first, d.clock.Add(1)
			d.tell(n.receipt, to)
		}
		if !picked || n.launcher != to {
			kept = append(kept, n)
		}
	}
	clear(ns.list[len(kept):])
	ns.list = kept
	return first
}

// deliverNews gives a goroutine its own notices, and those that nobody has heard.
func (ns *notices) deliverNews(d *Device, to goroutine.ID) error {
	return ns.deliver(d, to, func(n notice) bool { return !n.heard || n.launcher == to })
}

// deliverAll is what a wait for the whole stream returns, if it began at the given moment.
func (ns *notices) deliverAll(d *Device, began moment) error {
	var meanwhile error
	if ns.lastAt > began.time {
		meanwhile = ns.last
	}
	return cmp.Or(ns.deliverNews(d, began.goroutine), meanwhile)
}

// news returns the first failure that nobody knew at some moment, or that was that goroutine's own and unknown to it.
func (ns *notices) news(m moment) failure {
	for _, n := range ns.list {
		if !n.receipt.known(m) || n.launcher == m.goroutine && !n.receipt.knownTo(m) {
			return n.failure
		}
	}
	return failure{}
}
