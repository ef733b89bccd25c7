package tilego

import (
	"context"
	"time"

	"github.com/tilego/tilego/internal/device"
)

// Stream runs work in the order in which it was queued.
type Stream device.Stream

func (s *Stream) inner() *device.Stream { return (*device.Stream)(s) }

// Device returns the device that s belongs to.
func (s *Stream) Device() *Device { return (*Device)(s.inner().Device()) }

// Handle returns the CUstream behind s, for other libraries, or 0 on a device that is no GPU.
func (s *Stream) Handle() uintptr { return s.inner().Handle() }

// Wait returns when the work queued so far is done, with the first failure in it that is news.
//
// A failure goes to the next Wait, and to any that is under way. If that was another goroutine's, it also goes to the next
// Wait of the goroutine that queued the work. So goroutines that share a stream may hear of each other's failures, but
// never miss their own.
//
// If ctx ends first, Wait returns its cause, and the work goes on. To abandon work, close its stream.
func (s *Stream) Wait(ctx context.Context) error { return publicError(s.inner().Wait(ctx)) }

// Close frees the stream, and returns what a Wait would. A GPU finishes the stream's work first. Other devices get a
// quarter of a second; then running programs are stopped, and all that is left fails with [ErrClosed].
// The default stream is closed with its device.
func (s *Stream) Close() error { return publicError(s.inner().Close()) }

// Record returns the event that comes after the work queued so far.
func (s *Stream) Record() (*Event, error) {
	e, err := s.inner().Record()
	return (*Event)(e), err
}

// Await makes the work that is queued from now on start after e, which is from any stream. It blocks only if s is on
// a GPU, and e is from another kind of device. A failure before e becomes one of s too, and of all that s is given until it has
// been returned.
func (s *Stream) Await(e *Event) error { return s.inner().Await((*device.Event)(e)) }

// Event is a point in a stream's work.
type Event device.Event

// Since waits for both events, and returns the time that the device took from start to e, or a failure before either.
func (e *Event) Since(ctx context.Context, start *Event) (time.Duration, error) {
	elapsed, err := (*device.Event)(e).Since(ctx, (*device.Event)(start))
	return elapsed, publicError(err)
}

// Close frees the event.
func (e *Event) Close() error { return (*device.Event)(e).Close() }

// Graph is a sequence of launches and copies from [Device.Capture]. A GPU takes all of it for the price of one launch.
// Its grids, numbers and addresses are fixed: what changes from one launch to the next belongs in a tensor.
type Graph device.Graph

// Launch queues the graph's work on s.
func (g *Graph) Launch(s *Stream) error { return publicError((*device.Graph)(g).Launch(s.inner())) }

// Close frees the graph.
func (g *Graph) Close() error { return (*device.Graph)(g).Close() }
