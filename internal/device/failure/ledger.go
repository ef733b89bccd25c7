package failure

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tilego/tilego/internal/device/goroutine"
)

// Ledger holds the failures of one stream.
type Ledger struct {
	Tracer *Tracer

	notices notices
	awaited []Failure // of events, on which all later work depends until they are known
}

// Step is what a launch or a copy uses.
type Step struct {
	Touches  []Touch
	Indirect bool // it may also use any buffer whose address is known
}

// Retire accounts for the next step, which was queued at the given moment and has ended with its own error.
// It returns why the step has no result, or nil.
func (l *Ledger) Retire(s Step, queued Moment, own error) error {
	f := l.inherited(s, queued)
	if f.Err == nil {
		f.Err = own
	}
	return l.conclude(s, queued, f).Err
}

// Mark returns the failure that an event carries.
func (l *Ledger) Mark(queued Moment) Failure { return l.notices.news(queued) }

// Await accounts for a wait for an event, which has carried f.
func (l *Ledger) Await(f Failure, queued Moment) {
	f = l.conclude(Step{}, queued, f)
	if f.Err != nil {
		l.awaited = append(l.awaited, f)
	}
}

// Note adds a failure of the stream's own, as the calling goroutine's.
func (l *Ledger) Note(err error) {
	l.notices.add(notice{Failure: Failure{Err: err}, scope: laterWork, launcher: goroutine.Self()})
}

// inherited returns the failure that has spoiled one of a step's inputs, or that of an event which it comes after.
func (l *Ledger) inherited(s Step, queued Moment) Failure {
	l.awaited = slices.DeleteFunc(l.awaited, func(f Failure) bool { return f.receipt.known(queued) })
	if len(l.awaited) > 0 {
		return l.awaited[0]
	}
	for _, t := range s.Touches {
		if t.Reads && t.mayBeSpoiled() {
			if f := l.Tracer.spoiled(t, queued); f.Err != nil {
				return f
			}
		}
	}
	return Failure{}
}

// conclude applies the outcome of a step to what it writes. f is zero for a success, and is returned with its receipt.
func (l *Ledger) conclude(s Step, queued Moment, f Failure) Failure {
	if f.Err != nil {
		if f.receipt != nil && f.receipt.known(queued) {
			f.receipt = nil // it is news that this work failed too
		}
		n := notice{Failure: f, launcher: queued.goroutine}
		switch {
		case s.Indirect:
			n.scope = anyExposed
		case !slices.ContainsFunc(s.Touches, func(t Touch) bool { return t.Writes }):
			n.scope = laterWork
		}
		f = l.notices.add(n)
	}
	for _, t := range s.Touches {
		if !t.Writes {
			continue
		}
		t.Contents.writer, t.Contents.written = queued.goroutine, l
		if f.Err != nil {
			l.Tracer.spoil(t, f)
		} else if t.mayBeSpoiled() {
			l.Tracer.overwrite(t, queued)
		}
	}
	return f
}

// Wait returns the error of a wait for the whole stream that began at the given moment.
func (l *Ledger) Wait(began Moment) error {
	var meanwhile error
	if l.notices.lastAt > began.time {
		meanwhile = l.notices.last
	}
	return cmp.Or(l.Deliver(began.goroutine), meanwhile)
}

// Deliver gives a goroutine its own failures and those that nobody has heard of, and returns the first.
func (l *Ledger) Deliver(to goroutine.ID) error {
	return l.notices.deliver(l.Tracer, to, func(n notice) bool { return !n.heard || n.launcher == to })
}

// BeforeWrite returns a failure of the calling goroutine's that no tensor holds, and so may be a condition of what it writes.
func (l *Ledger) BeforeWrite() error {
	writer := goroutine.Self()
	return l.notices.deliver(l.Tracer, writer, func(n notice) bool { return n.scope != ownOutputs && n.launcher == writer })
}

// Read returns the error of a read of t through this stream. All has the device's ledgers, and exposed says whether
// the buffer's address is known.
func (l *Ledger) Read(t Touch, exposed bool, all iter.Seq[*Ledger]) error {
	tr, c := l.Tracer, t.Contents
	now := tr.Now()
	reader, f := now.goroutine, tr.spoiled(t, Moment{})
	if f.Err != nil {
		tr.tell(f.receipt, reader)
	}
	concerns := func(n notice) bool {
		if f.Err != nil || n.scope == ownOutputs {
			return n.receipt == f.receipt
		}
		return n.launcher == reader || n.launcher == c.writer && !n.receipt.knownTo(now) || n.scope == anyExposed && !n.heard && (exposed || c.shared)
	}
	err := cmp.Or(f.Err, l.notices.deliver(tr, reader, concerns))
	for other := range all {
		if err == nil && (other == c.written || exposed) {
			err = other.notices.deliver(tr, reader, concerns)
		}
	}
	return err
}
