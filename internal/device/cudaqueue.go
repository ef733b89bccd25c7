package device

import (
	"context"
	"time"

	"github.com/tilego/tilego/internal/device/driver/cuda"
)

// cudaQueue is a CUDA stream.
type cudaQueue struct {
	stream  *cuda.Stream
	foreign bool // someone else destroys it
}

func (b *cudaBackend) newQueue() (queue, error) {
	stream, err := b.context.NewStream()
	return &cudaQueue{stream: stream}, cudaError(err)
}

func (b *cudaBackend) wrapQueue(handle uintptr) queue {
	return &cudaQueue{stream: b.context.WrapStream(handle), foreign: true}
}

func (*cudaBackend) handleOf(q queue) uintptr { return q.(*cudaQueue).stream.Handle }

func (b *cudaBackend) capture(work func(queue) error) (launch, func() error, error) {
	graph, err := b.context.Capture(func(s *cuda.Stream) error { return work(&cudaQueue{stream: s, foreign: true}) })
	if err != nil {
		return nil, nil, cudaError(err)
	}
	return graph, graph.Destroy, nil
}

func (q *cudaQueue) launch(l launch, entry logEntry, u uses) error {
	defer u.release()
	switch l := l.(type) {
	case *cuda.Graph:
		return q.stream.Replay(l)
	case *cuda.Launch:
		if entry == (logEntry{}) {
			return q.stream.Launch(l)
		}
		return q.stream.Launch(l, entry[:]...)
	}
	return nil
}

func (q *cudaQueue) copy(dst, src block, u uses) error {
	defer u.release()
	return q.stream.Copy(dst.address, src.address, src.size)
}

func (q *cudaQueue) record() (marker, error) {
	event, err := q.stream.Record()
	return cudaMarker{event}, err
}

func (q *cudaQueue) await(m marker) error           { return q.stream.Await(m.(cudaMarker).event) }
func (q *cudaQueue) wait(ctx context.Context) error { return q.stream.Wait(ctx) }

func (q *cudaQueue) close() error {
	if q.foreign {
		return nil
	}
	return q.stream.Destroy()
}

type cudaMarker struct{ event *cuda.Event }

func (m cudaMarker) wait(ctx context.Context) error { return m.event.Wait(ctx) }
func (m cudaMarker) close() error                   { return m.event.Destroy() }

func (m cudaMarker) since(earlier marker) (time.Duration, error) {
	return m.event.Since(earlier.(cudaMarker).event)
}
