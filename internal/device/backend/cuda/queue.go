package cuda

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tilego/tilego/internal/device/backend"
	driver "github.com/tilego/tilego/internal/device/driver/cuda"
)

// queue is a CUDA stream.
type queue struct {
	stream  *driver.Stream
	foreign bool        // someone else destroys it
	shared  atomic.Bool // another library has its handle
}

func (b *card) NewQueue() (backend.Queue, error) {
	stream, err := b.context.NewStream()
	return &queue{stream: stream}, translate(err)
}

func (b *card) WrapQueue(handle uintptr) backend.Queue {
	return &queue{stream: b.context.WrapStream(handle), foreign: true}
}

func (b *card) Synchronize() error { return b.context.Synchronize() }

func (b *card) Capture(work func(backend.Queue) error) (backend.Launch, func() error, error) {
	graph, err := b.context.Capture(func(s *driver.Stream) error { return work(&queue{stream: s, foreign: true}) })
	if err != nil {
		return nil, nil, translate(err)
	}
	return graph, graph.Destroy, nil
}

func (q *queue) Handle() uintptr {
	q.shared.Store(true)
	return q.stream.Handle
}

func (q *queue) Capturing() bool  { return (q.foreign || q.shared.Load()) && q.stream.Capturing() }
func (q *queue) Checkpoint() bool { return !q.Capturing() && q.stream.Checkpoint() }

func (q *queue) Launch(l backend.Launch, log backend.Log) error {
	switch l := l.(type) {
	case *driver.Graph:
		return q.stream.Replay(l)
	case *slicedLaunch:
		return l.queue(q.stream, log.Args[:log.Count])
	}
	return q.stream.Launch(l.(*driver.Launch), log.Args[:log.Count]...)
}

func (q *queue) Copy(dst, src backend.Block) error {
	return q.stream.Copy(dst.Address, src.Address, src.Size)
}

func (q *queue) Record() (backend.Marker, error) {
	event, err := q.stream.Record()
	return marker{event}, err
}

func (q *queue) Await(m backend.Marker) error   { return q.stream.Await(m.(marker).event) }
func (q *queue) Wait(ctx context.Context) error { return q.stream.Wait(ctx) }

func (q *queue) Close() error {
	if q.foreign {
		return q.stream.Forget()
	}
	return q.stream.Destroy()
}

type marker struct{ event *driver.Event }

func (m marker) Wait(ctx context.Context) error { return m.event.Wait(ctx) }
func (m marker) Close() error                   { return m.event.Destroy() }

func (m marker) Since(earlier backend.Marker) (time.Duration, error) {
	return m.event.Since(earlier.(marker).event)
}
