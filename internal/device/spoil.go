package device

import (
	"slices"
	"weak"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/goroutine"
)

// contents says which bytes of a buffer hold no result. It is apart from the buffer, so that the record of queued work
// keeps no memory from being freed.
type contents struct {
	spoils []spoil

	// Who last wrote it, and where. A failure of theirs that spoiled no tensor may have been a condition of that work.
	writer  goroutine.ID
	written *backlog

	// Shared memory is also the program's or another library's, which may change it unseen, and may wrap it twice.
	shared bool
	buffer weak.Pointer[Buffer] // if shared
}

// spoil is a range of addresses that failed work may have written.
type spoil struct {
	compile.Span
	failure
	lattice lattice
}

// lattice identifies the elements of a view that has gaps, but for how many rows it has. It is zero for one that has none.
type lattice struct{ start, steps uint64 }

// touch is a range of addresses that a piece of work uses.
type touch struct {
	compile.Span
	compile.Access
	contents *contents
	lattice  lattice
	coverage coverage
}

// coverage says how much of its range a write sets.
type coverage int

const (
	somePlaces coverage = iota // too few for all, or where its data says
	maybeAll                   // a launch may still mask some off
	everyElement
)

func overlap(a, b compile.Span) bool { return max(a.Start, b.Start) < min(a.End, b.End) }

func (t touch) meets(other touch) bool {
	return overlap(t.Span, other.Span) && (t.contents == other.contents || t.contents.shared && other.contents.shared)
}

func (t touch) mayBeSpoiled() bool { return len(t.contents.spoils) > 0 || t.contents.shared }

// aliases visits c, and the spoiled contents of other open buffers that may be the same memory.
func (d *Device) aliases(c *contents, visit func(*contents)) {
	visit(c)
	if !c.shared || len(d.spoiledShared) == 0 {
		return
	}
	d.spoiledShared = slices.DeleteFunc(d.spoiledShared, func(other *contents) bool {
		b := other.buffer.Value()
		return len(other.spoils) == 0 || b == nil || b.life.closed()
	})
	for _, other := range d.spoiledShared {
		if other != c {
			visit(other)
		}
	}
}

// spoiled returns the first failure that has spoiled any of t, for work that was queued at some moment. Shared memory is its
// owner's to mend, so it is trusted again once that goroutine has been told, or if it has been wrapped anew and anyone has.
func (d *Device) spoiled(t touch, queued moment) (first failure) {
	d.aliases(t.contents, func(c *contents) {
		for _, s := range c.spoils {
			trusted := c.shared && s.receipt.knownTo(queued) || c != t.contents && s.receipt.known(queued)
			if first.err == nil && overlap(s.Span, t.Span) && !trusted {
				first = s.failure
			}
		}
	})
	return first
}

func (d *Device) spoil(t touch, f failure) {
	c := t.contents
	if slices.ContainsFunc(c.spoils, func(s spoil) bool { return s.Span == t.Span && len(s.receipt.told) == 0 }) {
		return // the earlier failure is still news
	}
	c.spoils = slices.DeleteFunc(c.spoils, func(s spoil) bool { return t.Start <= s.Start && s.End <= t.End && len(s.receipt.told) > 0 })
	c.spoils = append(c.spoils, spoil{t.Span, f, t.lattice})
	if c.shared && !slices.Contains(d.spoiledShared, c) {
		d.spoiledShared = append(d.spoiledShared, c)
	}
}

// mends reports whether a write that has succeeded stands in for the failed one. A launch may leave some of its output as it
// was, so it counts only as a second try: by a goroutine that had been told, or else if it looks like one.
func (t touch) mends(s spoil, queued moment) bool {
	if !overlap(s.Span, t.Span) || t.lattice != (lattice{}) && t.lattice != s.lattice {
		return false
	}
	return t.coverage == everyElement || s.receipt.knownTo(queued) || t.coverage == maybeAll && s.receipt.known(queued)
}

// overwrite clears the failures of what t mends.
func (d *Device) overwrite(t touch, queued moment) {
	d.aliases(t.contents, func(c *contents) {
		var left []spoil
		for _, s := range c.spoils {
			if !t.mends(s, queued) {
				left = append(left, s)
				continue
			}
			for _, rest := range []compile.Span{{Start: s.Start, End: t.Start}, {Start: t.End, End: s.End}} {
				if rest.Start < rest.End {
					left = append(left, spoil{rest, s.failure, s.lattice})
				}
			}
		}
		c.spoils = left
	})
}
