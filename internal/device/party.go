package device

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/device/lifetime"
)

// Party is devices that work together through another library. Package ranks has the only kind.
type Party interface {
	// Enter comes before the party's work is queued, and sees that the other devices have the same terms.
	Enter(terms []Term) error

	// Leave follows an Enter that succeeded. The stream is nil if the work was only captured. An error says that the
	// other devices are left waiting for it.
	Leave(*Stream, error)

	// Err returns why the results of the party's work cannot be trusted, or nil.
	Err() error

	// Fail ends the party, since this device has given the others what failed work left.
	Fail(error)

	// Life closes the graphs that hold the party's work, which its library wants gone first.
	Life() *lifetime.Registry
}

// Term is what the two sides of some work must agree on.
type Term struct {
	Peer  int // the other side
	Hash  uint64
	Count int          // of the operations that it covers
	First fmt.Stringer // of those
}

// Mix adds a number to a hash. All processes get the same result.
func Mix(hash, n uint64) uint64 {
	hash = (hash ^ n) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29 + 1
}

// meeting is the terms of a launch or a graph with one party, at most one for each peer.
type meeting struct {
	party Party
	terms []Term
}

func (m *meeting) add(t Term) {
	i := slices.IndexFunc(m.terms, func(old Term) bool { return old.Peer == t.Peer })
	if i < 0 {
		m.terms = append(m.terms, t)
		return
	}
	m.terms[i].Hash = Mix(m.terms[i].Hash, t.Hash)
	m.terms[i].Count += t.Count
}

// enter takes a nil stream for work that is only captured, and so needs no agreement yet.
func (m *meeting) enter(s *Stream) error {
	if s == nil {
		return m.party.Enter(nil)
	}
	if err := s.checkOpen(); err != nil {
		return err
	}
	if s.Capturing() {
		return errors.New("another library cannot capture a collective, since nothing would check or time its launches")
	}
	return m.party.Enter(m.terms)
}

func (m *meeting) hold(s *Stream, submit func() error) error {
	party := m.party // m may be recycled once it has been submitted
	if err := m.enter(s); err != nil {
		return err
	}
	err := submit()
	party.Leave(s, err)
	return err
}

// submitChecked keeps the results of failed work from other devices, which could not tell.
func (s *Stream) submitChecked(w *work, owner any) error {
	if w.sends() {
		if err := s.checkInputs(w); err != nil {
			return err
		}
	}
	return s.submit(w, owner)
}

func (w *work) sends() bool { return w.meeting != nil && len(w.meeting.terms) > 0 }

// checkInputs returns the failure that has spoiled any of what w reads. If the work so far may have failed, it waits to see.
func (s *Stream) checkInputs(w *work) error {
	if !s.backlog.mayHaveFailed() {
		return nil
	}
	err := s.WaitFor(context.Background()) // the party has the deadline
	tracer := &s.device.tracer
	tracer.Lock()
	defer tracer.Unlock()
	for _, step := range w.steps {
		for _, t := range step.Touches {
			if t.Reads && err == nil {
				err = tracer.Spoiled(t, tracer.Now())
			}
		}
	}
	return err
}

// sendsUnchecked reports whether works, as one launch, would send something after a kernel that may fail.
func sendsUnchecked(works []*work) bool {
	first := slices.IndexFunc(works, func(w *work) bool { return w.records > 0 })
	return first >= 0 && slices.ContainsFunc(works[first:], (*work).sends)
}

// noteDoubt remembers the next work if it may fail, or waits for some that may have. An interpreter needs no record to fail.
func (b *backlog) noteDoubt(w *work) {
	interpreted := b.host != nil && !b.device.info.Native && w.meeting == nil
	if w.records > 0 || interpreted || w.awaits != nil && w.awaits.backlog.mayHaveFailed() {
		b.doubted.Store(b.submitted.Load() + 1)
	}
}

func (b *backlog) mayHaveFailed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.doubted.Load() > b.first || b.device.tracer.HasSpoiled()
}

// meetings has one for each party.
type meetings []*meeting

func meetingsOf(works []*work) (all meetings) {
	for _, w := range works {
		if w.meeting == nil {
			continue
		}
		i := slices.IndexFunc(all, func(m *meeting) bool { return m.party == w.meeting.party })
		if i < 0 {
			i, all = len(all), append(all, &meeting{party: w.meeting.party})
		}
		for _, t := range w.meeting.terms {
			all[i].add(t)
		}
	}
	return all
}

func (all meetings) enter(s *Stream) error {
	for i, m := range all {
		if err := m.enter(s); err != nil {
			all[:i].leave(s, err)
			return err
		}
	}
	return nil
}

func (all meetings) leave(s *Stream, err error) {
	for _, m := range all {
		m.party.Leave(s, err)
	}
}

func (all meetings) registries() (list []*lifetime.Registry) {
	for _, m := range all {
		list = append(list, m.party.Life())
	}
	return list
}

// Joint is a call that a party does.
type Joint struct{ Call }

// NewJoint returns a call that has no tensors or terms yet. Queue gives a queue the work, which for the host's is one item.
// If recycle is not nil, the call is launched once and never captured, and is then emptied and given to that.
func (d *Device) NewJoint(p Party, queue func(backend.Queue) error, recycle func()) *Joint {
	j := &Joint{Call{device: d, work: work{effects: effectsOf(step{}), meeting: &meeting{party: p}}}}
	w := &j.work
	w.run = func(q backend.Queue, _ backend.Log) error { return queue(q) }
	if !d.OnHost() { // the host's work ends with an error of its own
		w.steps[0].party = p
	}
	if recycle != nil {
		w.recycle = func() {
			j.reached, w.uses = slices.Delete(j.reached, 0, len(j.reached)), slices.Delete(w.uses, 0, len(w.uses))
			w.steps[0].Touches, w.meeting.terms = w.steps[0].Touches[:0], w.meeting.terms[:0]
			recycle()
		}
	}
	return j
}

func tensorClosed() error { return errTensorClosed }

// Use adds a tensor that the call reads or wholly writes, and returns its memory.
func (j *Joint) Use(v View, access compile.Access) (backend.Block, error) {
	if err := j.device.owns("the tensor", v.Buffer.device); err != nil {
		return backend.Block{}, err
	}
	if !v.IsRowMajor() {
		return backend.Block{}, fmt.Errorf("a view of shape %v and strides %v is not row-major without gaps", v.Sizes, v.Strides)
	}
	if !v.Buffer.life.Acquire() {
		return backend.Block{}, errTensorClosed
	}
	defer v.Buffer.life.Release()
	size := v.Len() * v.width()
	t := v.Buffer.touch(v.Offset, size, access)
	t.Coverage = failure.EveryElement
	w := &j.work
	w.steps[0].Touches, w.uses = append(w.steps[0].Touches, t), append(w.uses, lifetime.Use{Resource: v.Buffer.life, ClosedError: tensorClosed})
	j.reached = append(j.reached, Extent{Buffer: v.Buffer, Offset: v.Offset, Size: size, Access: access})
	return v.Buffer.block.Part(v.Offset, size), nil
}

// Require adds a term.
func (j *Joint) Require(t Term) { j.work.meeting.add(t) }

// Retain keeps the tensors of a call that is running from being freed, until Release.
func (j *Joint) Retain() {
	for _, use := range j.work.uses {
		use.Retain()
	}
}

// Release undoes Retain.
func (j *Joint) Release() { j.work.uses.Release() }

// Backend returns what d stands on.
func (d *Device) Backend() backend.Backend { return d.backend }

// Adopt has free called when the result is closed, or d is.
func (d *Device) Adopt(free func() error) (*lifetime.Resource, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	return lifetime.Adopt(d.life, free, d.life), nil
}

// Recording reports whether s is from [Device.Capture].
func (s *Stream) Recording() bool { return s.recording != nil }

// WithQueue calls do with the stream's queue, unless that has been closed, and so has finished its work.
func (s *Stream) WithQueue(do func(backend.Queue)) {
	if s.backlog.life.Acquire() {
		defer s.backlog.life.Release()
		do(s.backlog.queue)
	}
}
