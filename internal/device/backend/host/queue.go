package host

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/opt/report"
)

// A goroutine that is more than farAhead of its queue sleeps at each launch. It does not wait for room, which a kernel
// that never ends would never make.
const (
	farAhead = 1024
	throttle = time.Millisecond
)

// task is an item of a queue.
type task struct {
	inv *backend.Invocation // of a launch
	run func(ctx context.Context, inv *backend.Invocation, args []uint64) error

	// start, if set, is a way to run the task on the goroutine that queues it, which saves waking another. It returns soon,
	// with the rest of the work if there is any.
	start func(args []uint64) (rest func(context.Context) error, err error)

	marker *marker // is reached even if the task is dropped
}

type item struct {
	*task
	log backend.Log
}

// queue runs tasks in order, on a goroutine that exists only while there are some.
type queue struct {
	ctx     context.Context
	abandon context.CancelCauseFunc
	done    func(error)
	drain   func() // q.runAll, made once so that starting it allocates nothing

	// These belong to whoever set running.
	batch []item
	args  []uint64
	rest  func(context.Context) error // of a task that was started

	mu                           sync.Mutex
	progress                     sync.Cond
	waiting                      []item
	queued, finished, checkpoint uint64
	running                      bool
}

func newQueue() *queue {
	q := &queue{}
	q.drain, q.progress.L = q.runAll, &q.mu
	q.ctx, q.abandon = context.WithCancelCause(context.Background())
	return q
}

func (q *queue) Notify(done func(error)) { q.done = done }
func (q *queue) Abandon(cause error)     { q.abandon(cause) }
func (*queue) Close() error              { return nil }

func (q *queue) Launch(l backend.Launch, log backend.Log) error {
	next := item{l.(*task), log}
	q.mu.Lock()
	q.queued++
	idle, ahead := !q.running, q.queued-q.finished
	inline := idle && next.start != nil
	if !inline {
		q.waiting = append(q.waiting, next)
	}
	q.running = true
	q.mu.Unlock()

	switch {
	case inline:
		q.start(next)
	case idle:
		go q.drain()
	case ahead > farAhead:
		time.Sleep(throttle)
	}
	return nil
}

func (q *queue) start(next item) {
	rest, err := next.start(next.args(&q.args))
	if rest == nil {
		q.finish(next.marker, err, true)
		return
	}
	q.rest = rest
	go q.drain()
}

func (q *queue) runAll() {
	if rest := q.rest; rest != nil {
		q.rest = nil
		q.finish(nil, rest(q.ctx), false)
	}
	for q.takeBatch() {
		for i, next := range q.batch {
			q.batch[i] = item{}
			err := q.ctx.Err()
			if err == nil {
				err = next.run(q.ctx, next.inv, next.args(&q.args))
			}
			q.finish(next.marker, err, false)
		}
	}
}

// takeBatch makes the waiting items the batch. If there are none, the queue is idle.
func (q *queue) takeBatch() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.batch, q.waiting = q.waiting, q.batch[:0]
	q.running = len(q.batch) > 0
	return q.running
}

// args readies an item to start. It may put the arguments in room.
func (it item) args(room *[]uint64) []uint64 {
	if it.inv == nil {
		return nil
	}
	own, log := it.log.Split(it.inv.Args)
	if len(log) == 0 {
		return own
	}
	if earlier := it.log.Earlier; earlier != 0 {
		copy(backend.ForeignBytes(log[0], report.SiteSize), backend.ForeignBytes(earlier, report.SiteSize))
	}
	*room = append(append((*room)[:0], own...), log...)
	return *room
}

func (q *queue) finish(m *marker, err error, idle bool) {
	if err != nil && errors.Is(err, context.Canceled) {
		err = context.Cause(q.ctx)
	}
	q.done(err)
	if m != nil {
		m.time = time.Now()
		close(m.reached)
	}
	q.mu.Lock()
	q.finished++
	q.running = !idle
	q.mu.Unlock()
	q.progress.Broadcast()
}

func (q *queue) Wait(ctx context.Context) error { return q.WaitFor(ctx, math.MaxUint64) }

func (q *queue) WaitFor(ctx context.Context, count uint64) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	count = min(count, q.queued)
	if q.finished < count && ctx.Done() != nil {
		defer context.AfterFunc(ctx, q.wake)()
	}
	for q.finished < count {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		q.progress.Wait()
	}
	return nil
}

func (q *queue) wake() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.progress.Broadcast()
}

func (q *queue) Checkpoint() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.finished < q.checkpoint {
		return false
	}
	q.checkpoint = q.queued
	return true
}

func (q *queue) Copy(dst, src backend.Block) error {
	return q.Launch(copying(dst, src), backend.Log{})
}

func copying(dst, src backend.Block) *task { return brief(func() { copy(dst.Host, src.Host) }) }

// brief returns a task that is sure to end soon.
func brief(do func()) *task {
	return &task{
		run:   func(context.Context, *backend.Invocation, []uint64) error { do(); return nil },
		start: func([]uint64) (func(context.Context) error, error) { do(); return nil, nil },
	}
}

func (q *queue) Record() (backend.Marker, error) {
	t := brief(func() {})
	t.marker = &marker{reached: make(chan struct{})}
	return t.marker, q.Launch(t, backend.Log{})
}

func (q *queue) Await(m backend.Marker) error {
	return q.Launch(&task{run: func(ctx context.Context, _ *backend.Invocation, _ []uint64) error { return m.Wait(ctx) }}, backend.Log{})
}

type marker struct {
	reached chan struct{}
	time    time.Time
}

func (m *marker) Wait(ctx context.Context) error {
	select {
	case <-m.reached:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *marker) Since(earlier backend.Marker) (time.Duration, error) {
	return m.time.Sub(earlier.(*marker).time), nil
}

func (*marker) Close() error { return nil }
