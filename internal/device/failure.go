package device

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/device/goroutine"
)

// All in this file and in spoil.go is guarded by Device.retiring.

// failure is why a piece of work has no result: it failed, or was dropped, or took a spoiled input.
type failure struct {
	err     error
	receipt *receipt // shared with the failures that follow from this one
}

// receipt says when a failure reached the goroutine that queued the work, or one that read its result.
type receipt struct {
	at uint64 // by Device.clock; 0 until then
}

// knownBy reports whether work queued at the given time was queued in knowledge of the failure.
func (r *receipt) knownBy(time uint64) bool { return r.at != 0 && r.at <= time }

// notice is a failure that a stream has yet to deliver.
type notice struct {
	failure
	launcher goroutine.ID // who queued the work
	heard    bool         // by another goroutine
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

// manyNotices is the number from which those of one goroutine are merged, so that the list stays short if nobody waits.
const manyNotices = 64

// add notes a failure, and returns it with a receipt.
func (ns *notices) add(n notice) failure {
	for i := range ns.list {
		old := &ns.list[i]
		merges := old.receipt == n.receipt || n.receipt == nil && old.receipt.at == 0 && len(ns.list) >= manyNotices
		if merges && old.launcher == n.launcher && old.scope == n.scope {
			if old.heard {
				old.err, old.heard = n.err, false
			}
			return failure{n.err, old.receipt}
		}
	}
	n.receipt = cmp.Or(n.receipt, &receipt{})
	ns.list = append(ns.list, n)
	return n.failure
}

// deliver gives a goroutine the notices that wanted picks, and returns the first.
func (ns *notices) deliver(d *Device, to goroutine.ID, wanted func(notice) bool) (first error) {
	if len(ns.list) == 0 {
		return nil
	}
	for i := range ns.list {
		n := &ns.list[i]
		if wanted(*n) && (!n.heard || n.launcher == to) {
			first, n.heard = cmp.Or(first, n.err), true
			ns.last, ns.lastAt = first, d.clock.Add(1)
			if n.launcher == to {
				d.acknowledge(n.receipt)
			}
		}
	}
	ns.list = slices.DeleteFunc(ns.list, func(n notice) bool { return wanted(n) && n.launcher == to })
	return first
}

// deliverAll is what a wait for the whole stream returns, if it began at the given time.
func (ns *notices) deliverAll(d *Device, began uint64) error {
	var meanwhile error
	if ns.lastAt > began {
		meanwhile = ns.last
	}
	return cmp.Or(ns.deliver(d, goroutine.Self(), func(notice) bool { return true }), meanwhile)
}

// unheard returns the first failure that was news at the given time.
func (ns *notices) unheard(time uint64) failure {
	for _, n := range ns.list {
		if !n.heard && !n.receipt.knownBy(time) {
			return n.failure
		}
	}
	return failure{}
}

func (d *Device) acknowledge(r *receipt) {
	if r.at == 0 {
		r.at = d.clock.Add(1)
	}
}
