package failure

import (
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/goroutine"
)

// Contents says which bytes of a buffer hold no result. It is apart from the buffer, so that the record of queued work
// keeps no memory from being freed.
type Contents struct {
	spoils []spoil

	// Who last wrote it, and where. A failure of theirs that spoiled no tensor may have been a condition of that work.
	writer  goroutine.ID
	written *Ledger

	// Shared memory is also the program's or another library's, which may change it unseen, and may wrap it twice.
	shared bool
	open   func() bool // whether its buffer still is, if shared
}

// Share marks c as shared. The function says whether its buffer is still open, and must not keep that alive.
func (c *Contents) Share(open func() bool) { c.shared, c.open = true, open }

// spoil is a range of addresses that failed work may have written.
type spoil struct {
	compile.Span
	Failure
	Lattice Lattice
}

// Lattice identifies the elements of a view that has gaps, but for how many rows it has. It is zero for one that has none.
type Lattice struct{ Start, Steps uint64 }

// Touch is a range of addresses that a piece of work uses.
type Touch struct {
	compile.Span
	compile.Access
	Contents *Contents
	Lattice  Lattice
	Coverage Coverage
}

// Coverage says how much of its range a write sets.
type Coverage int

// The coverages.
const (
	SomePlaces Coverage = iota // too few for all, or where its data says
	MaybeAll                   // a launch may still mask some off
	EveryElement
)

func overlap(a, b compile.Span) bool { return max(a.Start, b.Start) < min(a.End, b.End) }

// Meets reports whether two touches may have a byte in common.
func (t Touch) Meets(other Touch) bool {
	return overlap(t.Span, other.Span) && (t.Contents == other.Contents || t.Contents.shared && other.Contents.shared)
}

func (t Touch) mayBeSpoiled() bool { return len(t.Contents.spoils) > 0 || t.Contents.shared }

// aliases visits c, and the spoiled contents of other open buffers that may be the same memory.
func (tr *Tracer) aliases(c *Contents, visit func(*Contents)) {
	visit(c)
	if !c.shared || len(tr.spoiledShared) == 0 {
		return
	}
	tr.spoiledShared = slices.DeleteFunc(tr.spoiledShared, func(other *Contents) bool { return len(other.spoils) == 0 || !other.open() })
	for _, other := range tr.spoiledShared {
		if other != c {
			visit(other)
		}
	}
}

// spoiled returns the first failure that has spoiled any of t, for work that was queued at some moment. Shared memory is its
// owner's to mend, so it is trusted again once that goroutine has been told, or if it has been wrapped anew and anyone has.
func (tr *Tracer) spoiled(t Touch, queued Moment) (first Failure) {
	tr.aliases(t.Contents, func(c *Contents) {
		for _, s := range c.spoils {
			trusted := c.shared && s.receipt.knownTo(queued) || c != t.Contents && s.receipt.known(queued)
			if first.Err == nil && overlap(s.Span, t.Span) && !trusted {
				first = s.Failure
			}
		}
	})
	return first
}

func (tr *Tracer) spoil(t Touch, f Failure) {
	tr.hasSpoiled.Store(true)
	c := t.Contents
	if slices.ContainsFunc(c.spoils, func(s spoil) bool { return s.Span == t.Span && len(s.receipt.told) == 0 }) {
		return // the earlier failure is still news
	}
	c.spoils = slices.DeleteFunc(c.spoils, func(s spoil) bool { return t.Start <= s.Start && s.End <= t.End && len(s.receipt.told) > 0 })
	c.spoils = append(c.spoils, spoil{t.Span, f, t.Lattice})
	if c.shared && !slices.Contains(tr.spoiledShared, c) {
		tr.spoiledShared = append(tr.spoiledShared, c)
	}
}

// mends reports whether a write that has succeeded stands in for the failed one. A launch may leave some of its output as it
// was, so it counts only as a second try: by a goroutine that had been told, or else if it looks like one.
func (t Touch) mends(s spoil, queued Moment) bool {
	if !overlap(s.Span, t.Span) || t.Lattice != (Lattice{}) && t.Lattice != s.Lattice {
		return false
	}
	return t.Coverage == EveryElement || s.receipt.knownTo(queued) || t.Coverage == MaybeAll && s.receipt.known(queued)
}

// overwrite clears the failures of what t mends.
func (tr *Tracer) overwrite(t Touch, queued Moment) {
	tr.aliases(t.Contents, func(c *Contents) {
		var left []spoil
		for _, s := range c.spoils {
			if !t.mends(s, queued) {
				left = append(left, s)
				continue
			}
			for _, rest := range []compile.Span{{Start: s.Start, End: t.Start}, {Start: t.End, End: s.End}} {
				if rest.Start < rest.End {
					left = append(left, spoil{rest, s.Failure, s.Lattice})
				}
			}
		}
		c.spoils = left
	})
}

// Write notes that the calling goroutine has set all of t from the host.
func (tr *Tracer) Write(t Touch) {
	t.Coverage = EveryElement
	tr.overwrite(t, tr.Now())
}

// Spoiled returns the failure that has spoiled t, for work that is being queued, and counts its goroutine as told.
func (tr *Tracer) Spoiled(t Touch, queued Moment) error {
	f := tr.spoiled(t, queued)
	if f.Err != nil {
		tr.tell(f.receipt, queued.goroutine)
	}
	return f.Err
}
