package opencl

import (
	"cmp"
	"context"
	"time"

	"github.com/tilego/tilego/internal/device/backend"
	driver "github.com/tilego/tilego/internal/device/driver/opencl"
)

type queue struct {
	queue      *driver.Queue
	checkpoint *driver.Event
}

// NewQueue implements [backend.Backend].
func (b *Backend) NewQueue() (backend.Queue, error) {
	q, err := b.context.NewQueue()
	return &queue{queue: q}, translate(err)
}

func (q *queue) Checkpoint() bool {
	if q.checkpoint != nil {
		if passed, err := q.checkpoint.Passed(); !passed || err != nil {
			return false
		}
	}
	next, err := q.queue.Record()
	if err != nil {
		return false
	}
	err = q.releaseCheckpoint()
	q.checkpoint = next
	return err == nil
}

func (q *queue) releaseCheckpoint() error {
	if q.checkpoint == nil {
		return nil
	}
	return q.checkpoint.Release()
}

func (q *queue) Launch(work backend.Launch, entry backend.Log) error {
	l := work.(*launch)
	args, log := entry.Split(l.args)
	return q.queue.Launch(l.kernel, l.grid, l.threads, l.reach, args, log)
}

func (q *queue) Copy(dst, src backend.Block) error {
	return q.queue.Copy(dst.Address, src.Address, src.Size)
}

func (q *queue) Record() (backend.Marker, error) {
	event, err := q.queue.Record()
	return marker{event}, err
}

func (q *queue) Await(m backend.Marker) error   { return q.queue.Await(m.(marker).event) }
func (q *queue) Wait(ctx context.Context) error { return q.queue.Wait(ctx) }
func (q *queue) Close() error                   { return cmp.Or(q.releaseCheckpoint(), q.queue.Close()) }

type marker struct{ event *driver.Event }

func (m marker) Wait(ctx context.Context) error { return m.event.Wait(ctx) }
func (m marker) Close() error                   { return m.event.Release() }

func (m marker) Since(earlier backend.Marker) (time.Duration, error) {
	return m.event.Since(earlier.(marker).event)
}
