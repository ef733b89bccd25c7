package device

import (
	"cmp"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/device/lifetime"
	"github.com/tilego/tilego/internal/opt/report"
)

// work is what a stream can be given: a launch, a copy, a graph, or the mark of or wait for an event.
type work struct {
	*effects
	uses lifetime.Uses
	run  func(backend.Queue, backend.Log) error

	meeting *meeting // set if other devices take part

	// recycle is set for work that is queued once, and then gives its memory to other work. That includes its effects.
	recycle func()
}

// release ends one use of the work by a stream.
func (w *work) release() {
	w.uses.Release()
	if w.recycle != nil {
		w.recycle()
	}
}

// effects is what a stream must remember of its work, to trace a failure to the results. It keeps no memory alive.
type effects struct {
	steps   []step // one, but for a graph
	records int    // how many of them have a report

	marks, awaits *point
}

// step is a launch or a copy.
type step struct {
	failure.Step
	report *report.Table // nil if it neither prints nor asserts
	party  Party         // set if a GPU does it together with other devices
}

// point is the place of an event among a stream's work.
type point struct {
	backlog *backlog
	count   uint64          // of the work up to and with the event
	failure failure.Failure // of that work, once it has been retired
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

// set makes e the effects of one step, in the room that it has.
func (e *effects) set(s step) {
	s.Touches = append(e.steps[0].Touches[:0], s.Touches...)
	e.steps[0], e.records = s, 0
	if s.report != nil {
		e.records = 1
	}
}

// spins reports whether the work is a launch whose programs may wait for each other, and give up once it has failed.
func (e *effects) spins() bool {
	return e.records > 0 && len(e.steps) == 1 && e.steps[0].report.Spins()
}

// retire accounts for the first count items of work, which are done: it reads their logs, and traces their failures to
// the tensors that they wrote and to the work that read those. The caller holds Device.tracer.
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
		b.ledger.Note(err)
	}
}

func (b *backlog) retireOne(e *entry) {
	if p := e.awaits; p != nil {
		f := failure.Failure{Err: e.err}
		if f.Err == nil {
			p.backlog.retire(p.count) // never a cycle, since an event is marked before it is awaited
			f = p.failure
		}
		b.ledger.Await(f, e.queued)
	}
	if p := e.marks; p != nil {
		p.failure = b.ledger.Mark(e.queued)
	}
	record := e.record
	for _, s := range e.steps {
		own := e.err
		if s.report != nil {
			own = cmp.Or(own, record.failure(s.report))
			record.index++
		}
		if s.party != nil {
			own = cmp.Or(own, s.party.Err())
		}
		if err := b.ledger.Retire(s.Step, e.queued, own); err != nil && s.party != nil {
			s.party.Fail(err) // its input was spoiled on a stream that it had not awaited
		}
	}
}
