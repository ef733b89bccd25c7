package device

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/goroutine"
	"github.com/tilego/tilego/internal/opt/report"
)

// work is what a stream can be given: a launch, a copy, a graph, or the mark of or wait for an event.
type work struct {
	*effects
	uses uses
	run  func(backend.Queue, backend.Log) error
}

// effects is what a stream must remember of its work, to trace a failure to the results. It keeps no memory alive.
type effects struct {
	steps   []step // one, but for a graph
	records int    // how many of them have a report

	marks, awaits *point
}

// step is a launch or a copy.
type step struct {
	touches  []touch
	report   *report.Table // nil if it neither prints nor asserts
	indirect bool          // it may also use any buffer that has been exposed
}

// point is the place of an event among a stream's work.
type point struct {
	backlog *backlog
	count   uint64  // of the work up to and with the event
	failure failure // of that work, once it has been retired
}

func effectsOf(steps ...step) *effects {
	e := &effects{steps: steps}
	for _, s := range steps {
		if s.report != nil {
			e.records++
		}
	}
	return e
}

// spins reports whether the work is a launch whose programs may wait for each other, and give up once it has failed.
func (e *effects) spins() bool {
	return e.records > 0 && len(e.steps) == 1 && e.steps[0].report.Spins()
}

// retire accounts for the first count items of work, which are done: it reads their logs, and traces their failures to
// the tensors that they wrote and to the work that read those. The caller holds Device.retiring.
func (b *backlog) retire(count uint64) {
	if count <= b.retired {
		return
	}
	b.mu.Lock()
	batch := b.pending[:count-b.first]
	b.mu.Unlock()

	read := 0 // entries whose records have been fetched
	for i := range batch {
		if i >= read && batch[i].records > 0 {
			read = i + fetchRecords(batch[i:])
		}
		b.retireOne(&batch[i])
		b.retired++
	}
	b.forget(count)
	if err := b.log.print(count); err != nil {
		b.notices.add(notice{failure: failure{err: err}, scope: laterWork, launcher: goroutine.Self()})
	}
}

func (b *backlog) retireOne(e *entry) {
	if p := e.awaits; p != nil {
		f := failure{err: e.err}
		if f.err == nil {
			p.backlog.retire(p.count) // never a cycle, since an event is marked before it is awaited
			f = p.failure
		}
		f = b.conclude(e, f, step{})
		if f.err != nil {
			b.awaited = append(b.awaited, f)
		}
	}
	if p := e.marks; p != nil {
		p.failure = b.notices.news(e.queued)
	}
	record := e.record
	for _, s := range e.steps {
		own := e.err
		if s.report != nil {
			own = cmp.Or(own, record.failure(s.report))
			record.index++
		}
		f := b.inherited(e, s)
		if f.err == nil {
			f.err = own
		}
		b.conclude(e, f, s)
	}
}

// inherited returns the failure that has spoiled one of a step's inputs, or that of an event which it comes after.
func (b *backlog) inherited(e *entry, s step) failure {
	b.awaited = slices.DeleteFunc(b.awaited, func(f failure) bool { return f.receipt.known(e.queued) })
	if len(b.awaited) > 0 {
		return b.awaited[0]
	}
	for _, t := range s.touches {
		if t.Reads && t.mayBeSpoiled() {
			if f := b.device.spoiled(t, e.queued); f.err != nil {
				return f
			}
		}
	}
	return failure{}
}

// conclude applies the outcome of a step to what it writes. f is zero for a success, and is returned with its receipt.
func (b *backlog) conclude(e *entry, f failure, s step) failure {
	if f.err != nil {
		if f.receipt != nil && f.receipt.known(e.queued) {
			f.receipt = nil // it is news that this work failed too
		}
		n := notice{failure: f, launcher: e.queued.goroutine}
		switch {
		case s.indirect:
			n.scope = anyExposed
		case !slices.ContainsFunc(s.touches, func(t touch) bool { return t.Writes }):
			n.scope = laterWork
		}
		f = b.notices.add(n)
	}
	for _, t := range s.touches {
		if !t.Writes {
			continue
		}
		t.contents.writer, t.contents.written = e.queued.goroutine, b
		if f.err != nil {
			b.device.spoil(t, f)
		} else if t.mayBeSpoiled() {
			b.device.overwrite(t, e.queued)
		}
	}
	return f
}
