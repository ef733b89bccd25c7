package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/device/goroutine"
	"github.com/tilego/tilego/internal/device/lifetime"
)

const (
	// checkpointEvery is how often a stream that nobody waits for looks for work that is done.
	checkpointEvery = 256

	// mostSpare is about how far a program gets ahead of a device, and so how many effects a stream keeps for use again.
	mostSpare = 2048

	// grace is how long Close lets the host's work go on.
	grace = 250 * time.Millisecond
)

var (
	errStreamClosed = fmt.Errorf("the stream is %w", ErrClosed)
	errAbandoned    = fmt.Errorf("the work was abandoned when its stream was %w", ErrClosed)
	errCaptured     = errors.New("another library is capturing the stream, so its work cannot be waited for")
)

// backlog is a queue with the record of its work, from when that is queued until it is retired. It outlives a [Stream] that is
// dropped, so that no failure is lost.
type backlog struct {
	device  *Device
	queue   backend.Queue
	host    backend.HostQueue   // queue again, or nil
	shared  backend.SharedQueue // likewise
	foreign bool                // another library owns the queue, and may destroy it once its work is done
	life    *lifetime.Resource
	pool    *pool
	closing sync.Once
	open    context.Context // ends as closing starts
	end     context.CancelFunc
	dropped atomic.Bool // its Stream is garbage

	submitting sync.Mutex // keeps the queue and pending in one order
	closed     bool
	checkpoint uint64 // how much work came before the queue's checkpoint
	log        log
	submitted  atomic.Uint64
	doubted    atomic.Uint64 // how much work there is up to the last that may fail

	mu       sync.Mutex
	pending  []entry
	first    uint64     // how much work came before pending
	finished uint64     // on the host
	spare    []*effects // of one step each

	// Guarded by Device.tracer.
	retired uint64
	ledger  failure.Ledger
}

// entry is a piece of work in a backlog.
type entry struct {
	*effects
	queued failure.Moment
	record record // of its first step with a report
	copied bool   // its effects are the backlog's own

	// On the host, work holds what it uses, and ends with an error of its own.
	held *work
	err  error
}

func (b *backlog) closedError() error {
	if b.device.closing.Load() {
		return b.device.closedError()
	}
	return errStreamClosed
}

// submit queues w.
func (b *backlog) submit(w *work) error {
	b.submitting.Lock()
	defer b.submitting.Unlock()
	if b.closed {
		return b.closedError()
	}
	if err := w.uses.Acquire(); err != nil {
		return err
	}
	err := b.run(w)
	if err != nil || b.host == nil {
		w.release() // a GPU's driver waits before it frees
	}
	return err
}

func (b *backlog) run(w *work) (err error) {
	e := entry{effects: w.effects, queued: b.device.tracer.Now()}
	if w.recycle != nil {
		e.effects, e.copied = b.spareEffects(), true
		e.set(w.steps[0])
	}
	b.noteDoubt(w)
	var args backend.Log
	if w.records > 0 {
		e.record, args, err = b.enterLog(e)
		if err != nil {
			return err
		}
	}
	if w.spins() {
		if err := b.followLockHolder(e, &args); err != nil {
			return err
		}
	}
	if w.marks != nil {
		w.marks.backlog, w.marks.count = b, b.submitted.Load()+1
	}
	if b.host != nil {
		// The host's queue refuses nothing, but may be done with the work before it returns.
		e.held = w
		b.push(e)
		err = w.run(b.queue, args)
	} else {
		if err := w.run(b.queue, args); err != nil {
			return err
		}
		b.push(e)
	}
	if b.submitted.Add(1)%checkpointEvery == 0 {
		b.passCheckpoint()
	}
	return err
}

func (b *backlog) spareEffects() *effects {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.spare) == 0 {
		lot := make([]struct {
			effects
			step    [1]step
			touches [6]failure.Touch
		}, 64)
		for i := range lot {
			room := &lot[i]
			room.steps, room.step[0].Touches = room.step[:], room.touches[:0]
			b.spare = append(b.spare, &room.effects)
		}
	}
	e := b.spare[len(b.spare)-1]
	b.spare = b.spare[:len(b.spare)-1]
	return e
}

func (b *backlog) push(e entry) {
	b.mu.Lock()
	b.pending = append(b.pending, e)
	b.mu.Unlock()
}

// finish takes the outcome of the host's next piece of work.
func (b *backlog) finish(err error) {
	b.mu.Lock()
	e := &b.pending[b.finished-b.first]
	held := e.held
	e.held, e.err = nil, err
	b.finished++
	b.mu.Unlock()
	held.release()
}

// forget drops the entries of work that has been retired.
func (b *backlog) forget(count uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.pending[:count-b.first] {
		if e.copied && len(b.spare) < mostSpare {
			b.spare = append(b.spare, e.effects)
		}
	}
	b.pending, b.first = slices.Delete(b.pending, 0, int(count-b.first)), count
}

func (b *backlog) passCheckpoint() {
	if !b.device.tracer.TryLock() {
		return
	}
	defer b.device.tracer.Unlock()
	if b.queue.Checkpoint() {
		b.retire(b.checkpoint)
		b.checkpoint = b.submitted.Load()
	}
}

// lastUse returns how much work there is up to the last that uses what t does, or 0 if that has been retired.
func (b *backlog) lastUse(t failure.Touch, exposed bool) uint64 {
	uses := func(s step) bool { return exposed && s.Indirect || slices.ContainsFunc(s.Touches, t.Meets) }
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := int(b.submitted.Load()-b.first) - 1; i >= 0; i-- {
		if slices.ContainsFunc(b.pending[i].steps, uses) {
			return b.first + uint64(i) + 1
		}
	}
	return 0
}

func (b *backlog) idle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.pending) == 0
}

func (b *backlog) capturing() bool { return b.shared != nil && b.shared.Capturing() }

// wait waits for all the work so far and retires it, for a caller who has named the stream.
func (b *backlog) wait(ctx context.Context) error {
	if !b.life.Acquire() {
		return b.closedError()
	}
	defer b.life.Release()
	if b.capturing() {
		return errCaptured
	}
	count := b.sealLog()
	return b.retireAfter(b.queue.Wait(ctx), count)
}

// reach waits for the first count items of work and retires them, for a caller who may never have heard of the stream.
func (b *backlog) reach(ctx context.Context, count uint64) error {
	if !b.life.Acquire() {
		return nil // Close has retired it all
	}
	defer b.life.Release()
	switch {
	case b.host != nil:
		return b.retireAfter(b.host.WaitFor(ctx, count), count)
	case b.foreign:
		return b.retireAfter(b.device.synchronize(ctx), count)
	case b.capturing():
		return errCaptured
	}
	return b.retireAfter(b.queue.Wait(ctx), count)
}

func (b *backlog) retireAfter(waitErr error, count uint64) error {
	if waitErr != nil {
		return waitErr
	}
	b.device.tracer.Lock()
	defer b.device.tracer.Unlock()
	b.retire(count)
	return nil
}

// close ends the stream's work, and returns the first failure that has not been delivered. If nobody asked for that, so that
// the closer is 0, the failure goes to the device's Close.
func (b *backlog) close(closer goroutine.ID) (err error) {
	b.closing.Do(func() {
		b.submitting.Lock()
		b.closed = true
		b.submitting.Unlock()
		b.end()
		if b.host != nil {
			defer time.AfterFunc(grace, func() { b.host.Abandon(errAbandoned) }).Stop()
		}
		count := b.sealLog()
		if !b.idle() {
			err = b.reach(context.Background(), count)
		}
		d := b.device
		d.tracer.Lock()
		err = cmp.Or(err, b.log.print(b.retired), b.ledger.Deliver(closer))
		d.tracer.Unlock()
		err = cmp.Or(err, b.log.close(), b.life.Close())
		if closer == 0 {
			d.unregister(b, err)
		} else {
			d.unregister(b, nil)
		}
	})
	return err
}

// drop closes the backlog of a Stream that has become garbage, once its work is done.
func (b *backlog) drop() {
	switch {
	case b.idle():
	case b.foreign:
		// Waiting for it unasked might spoil a capture, so this is left to whoever next has cause to.
		b.dropped.Store(true)
		return
	default:
		_ = b.reach(context.Background(), b.submitted.Load()) // close meets the same error
	}
	_ = b.close(0)
}
