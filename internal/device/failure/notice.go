package failure

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/device/goroutine"
)

// notice is a failure that a stream has yet to deliver to the goroutine that queued the work.
type notice struct {
	Failure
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
func (ns *notices) add(n notice) Failure {
	for i := range ns.list {
		old := &ns.list[i]
		merges := old.receipt == n.receipt || n.receipt == nil && len(old.receipt.told) == 0 && len(ns.list) >= manyNotices
		if merges && old.launcher == n.launcher && old.scope == n.scope {
			if old.heard {
				old.Err, old.heard = n.Err, false
			}
			return Failure{n.Err, old.receipt}
		}
	}
	if len(ns.list) == mostNotices {
		oldest := max(slices.IndexFunc(ns.list, func(old notice) bool { return old.heard }), 0)
		ns.list = slices.Delete(ns.list, oldest, oldest+1)
	}
	n.receipt = cmp.Or(n.receipt, &receipt{})
	ns.list = append(ns.list, n)
	return n.Failure
}

// deliver gives a goroutine the notices that wanted picks, and returns the first.
func (ns *notices) deliver(tr *Tracer, to goroutine.ID, wanted func(notice) bool) (first error) {
	kept := ns.list[:0]
	for _, n := range ns.list {
		picked := wanted(n)
		if picked {
			first, n.heard = cmp.Or(first, n.Err), true
			ns.last, ns.lastAt = first, clock.Add(1)
			tr.tell(n.receipt, to)
		}
		if !picked || n.launcher != to {
			kept = append(kept, n)
		}
	}
	clear(ns.list[len(kept):])
	ns.list = kept
	return first
}

// news returns the first failure that nobody knew at some moment, or that was that goroutine's own and unknown to it.
func (ns *notices) news(m Moment) Failure {
	for _, n := range ns.list {
		if !n.receipt.known(m) || n.launcher == m.goroutine && !n.receipt.knownTo(m) {
			return n.Failure
		}
	}
	return Failure{}
}
