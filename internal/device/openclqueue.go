package device

import (
	"context"
	"time"

	"github.com/tilego/tilego/internal/device/driver/opencl"
)

type openCLQueue struct{ queue *opencl.Queue }

func (b *openCLBackend) newQueue() (queue, error) {
	q, err := b.context.NewQueue()
	return openCLQueue{q}, openCLError(err)
}

func (q openCLQueue) launch(work launch, entry logEntry, u uses) error {
	defer u.release()
	l, ok := work.(*openCLLaunch)
	if !ok {
		return nil
	}
	args, log := entry.complete(l.args)
	return q.queue.Launch(l.kernel, l.grid, l.threads, l.reach, args, log)
}

func (q openCLQueue) copy(dst, src block, u uses) error {
	defer u.release()
	return q.queue.Copy(dst.address, src.address, src.size)
}

func (q openCLQueue) record() (marker, error) {
	event, err := q.queue.Record()
	return openCLMarker{event}, err
}

func (q openCLQueue) await(m marker) error           { return q.queue.Await(m.(openCLMarker).event) }
func (q openCLQueue) wait(ctx context.Context) error { return q.queue.Wait(ctx) }
func (q openCLQueue) close() error                   { return q.queue.Close() }

type openCLMarker struct{ event *opencl.Event }

func (m openCLMarker) wait(ctx context.Context) error { return m.event.Wait(ctx) }
func (m openCLMarker) close() error                   { return m.event.Release() }

func (m openCLMarker) since(earlier marker) (time.Duration, error) {
	return m.event.Since(earlier.(openCLMarker).event)
}
