package device

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// queueLength is how far a goroutine may run ahead of its stream.
const queueLength = 256

var errAbandoned = errors.New("the stream's work was dropped when another wait on it was cancelled")

// task is a launch on a device that computes on the host.
type task struct {
	run  func(ctx context.Context, args []uint64) error
	args []uint64

	// atomic marks work that cannot be stopped half way. The caller loses nothing by doing it itself, and so
	// saves waking a goroutine.
	atomic bool
	always bool // runs even when dropped
}

// hostQueue runs tasks in order, on a goroutine that exists only while there are some.
type hostQueue struct {
	drain func()   // q.runAll, made once so that starting it allocates nothing
	args  []uint64 // of the running task, if it writes a log

	mu       sync.Mutex
	progress sync.Cond
	ring     [queueLength]queued
	queued   uint64 // how many tasks have been put in the ring,
	done     uint64 // and how many of them are over
	dropped  uint64 // the last of them that a cancelled wait gave up
	running  bool
	failure  error
	ctx      context.Context
	cancel   context.CancelFunc
}

type queued struct {
	*task
	entry logEntry
	uses  uses
	ctx   context.Context
}

func newHostQueue() *hostQueue {
	q := &hostQueue{}
	q.drain, q.progress.L = q.runAll, &q.mu
	q.ctx, q.cancel = context.WithCancel(context.Background())
	return q
}

func (q *hostQueue) launch(l launch, entry logEntry, u uses) error {
	t, _ := l.(*task)
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.queued-q.done == queueLength {
		q.progress.Wait()
	}
	q.ring[q.queued%queueLength] = queued{t, entry, u, q.ctx}
	q.queued++
	if q.running {
		return nil
	}
	q.running = true
	if t == nil || t.atomic {
		q.runNext()
	}
	if q.running = q.done < q.queued; q.running {
		go q.drain()
	}
	return nil
}

func (q *hostQueue) runAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.done < q.queued {
		q.runNext()
	}
	q.running = false
}

// runNext runs the oldest task, with q.mu unlocked meanwhile.
func (q *hostQueue) runNext() {
	slot := &q.ring[q.done%queueLength]
	next, dropped := *slot, q.done < q.dropped
	*slot = queued{}
	q.mu.Unlock()

	var err error
	if next.task != nil && (!dropped || next.always) {
		args := next.args
		if next.entry != (logEntry{}) {
			q.args = append(append(q.args[:0], args[:len(args)-len(next.entry)]...), next.entry[:]...)
			args = q.args
		}
		err = next.run(next.ctx, args)
	}
	next.uses.release()

	q.mu.Lock()
	if q.done++; q.done > q.dropped {
		q.failure = cmp.Or(q.failure, err)
	}
	q.progress.Broadcast()
}

func (q *hostQueue) wait(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	goal, dropped := q.queued, q.dropped
	if q.done < goal && ctx.Done() != nil {
		defer context.AfterFunc(ctx, q.wake)()
	}
	for q.done < goal {
		if q.dropped != dropped {
			return errAbandoned
		}
		if ctx.Err() != nil {
			q.abandon()
			return context.Cause(ctx)
		}
		q.progress.Wait()
	}
	if q.dropped != dropped {
		return errAbandoned
	}
	failure := q.failure
	q.failure = nil
	return failure
}

func (q *hostQueue) wake() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.progress.Broadcast()
}

func (q *hostQueue) abandon() {
	q.cancel()
	q.dropped = q.queued
	q.ctx, q.cancel = context.WithCancel(context.Background())
	q.progress.Broadcast()
}

func (q *hostQueue) copy(dst, src block, u uses) error {
	return q.launch(&task{atomic: true, run: func(context.Context, []uint64) error {
		copy(dst.host, src.host)
		return nil
	}}, logEntry{}, u)
}

func (q *hostQueue) record() (marker, error) {
	m := &hostMarker{reached: make(chan struct{})}
	return m, q.launch(&task{atomic: true, always: true, run: func(context.Context, []uint64) error {
		m.time = time.Now()
		close(m.reached)
		return nil
	}}, logEntry{}, nil)
}

func (q *hostQueue) await(m marker) error {
	return q.launch(&task{run: func(ctx context.Context, _ []uint64) error { return m.wait(ctx) }}, logEntry{}, nil)
}

func (q *hostQueue) close() error { return q.wait(context.Background()) }

type hostMarker struct {
	reached chan struct{}
	time    time.Time
}

func (m *hostMarker) wait(ctx context.Context) error {
	select {
	case <-m.reached:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *hostMarker) since(earlier marker) (time.Duration, error) {
	return m.time.Sub(earlier.(*hostMarker).time), nil
}

func (*hostMarker) close() error { return nil }
