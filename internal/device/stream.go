package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
)

// ErrNoStream is the error for a nil stream.
var ErrNoStream = errors.New("the stream is nil; a device's Stream method gives the default one")

var errNoEvent = errors.New("the event is nil")

// Stream runs work in the order in which it was queued.
type Stream struct {
	device    *Device
	queue     queue
	life      *resource
	recording *recording // set if the stream only notes its work, for a graph
	recent    recentCalls

	mu     sync.Mutex // orders reading a log with the launches that write one
	log    *log       // made on first use
	unread []*log     // its own and those of graphs, if written since the last wait
}

// NewStream returns a stream whose work may overlap that of the others.
func (d *Device) NewStream() (*Stream, error) { return d.newStream(d.backend.newQueue) }

// WrapStream returns a stream that queues its work on one that someone else made and will destroy.
func (d *Device) WrapStream(handle uintptr) (*Stream, error) {
	wrapper, ok := d.backend.(queueWrapper)
	if !ok {
		return nil, fmt.Errorf("device %s has no foreign streams", d.info.Name)
	}
	return d.newStream(func() (queue, error) { return wrapper.wrapQueue(handle), nil })
}

func (d *Device) newStream(newQueue func() (queue, error)) (*Stream, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	q, err := newQueue()
	if err != nil {
		return nil, err
	}
	s := &Stream{device: d, queue: q}
	s.life = adopt(d.life, s, q.close)
	return s, nil
}

// Device returns the device that s belongs to.
func (s *Stream) Device() *Device { return s.device }

// Handle returns the driver's name for the stream, or 0 if it has none.
func (s *Stream) Handle() uintptr {
	if wrapper, ok := s.device.backend.(queueWrapper); ok && s.recording == nil {
		return wrapper.handleOf(s.queue)
	}
	return 0
}

// enter keeps s open until leave, for work that belongs to the given device.
func (s *Stream) enter(what string, d *Device) error {
	if s == nil {
		return ErrNoStream
	}
	if err := s.device.owns(what, d); err != nil {
		return err
	}
	if !s.life.acquire() {
		if s.device.life.closed() {
			return fmt.Errorf("device %s is %w", s.device.info.Name, ErrClosed)
		}
		return fmt.Errorf("the stream is %w", ErrClosed)
	}
	return nil
}

func (s *Stream) leave() { s.life.release() }

// Owns refuses a view that is on another device.
func (s *Stream) Owns(v View) error {
	if s == nil {
		return ErrNoStream
	}
	return s.device.owns("the tensor", v.Buffer.device)
}

// Wait returns when the work queued so far is done, with its first failure, and prints what that work printed.
// If ctx ends first, a GPU goes on with the work; other devices stop between two programs and drop the rest.
func (s *Stream) Wait(ctx context.Context) error {
	if err := s.enter("", s.device); err != nil {
		return err
	}
	defer s.leave()
	err := s.queue.wait(ctx)
	if err != nil && ctx.Err() != nil {
		return err
	}
	return cmp.Or(s.readLogs(ctx), err)
}

// Close waits for the stream and frees it. The default stream lasts as long as its device.
func (s *Stream) Close() error {
	if s == s.device.stream {
		return errors.New("the default stream is closed with its device")
	}
	return s.close()
}

func (s *Stream) close() error {
	if s.life.closed() {
		return nil
	}
	err := cmp.Or(s.Wait(context.Background()), s.life.close())
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(err, s.log.close())
}

// Copy queues a copy between two row-major views of one shape.
func (s *Stream) Copy(dst, src View) error {
	if err := cmp.Or(s.Owns(src), checkCopy(dst, src)); err != nil {
		return err
	}
	if err := s.enter("the tensor", dst.Buffer.device); err != nil {
		return err
	}
	defer s.leave()
	closed := func() error { return errTensorClosed }
	u := uses{{dst.Buffer.life, closed}, {src.Buffer.life, closed}}
	if err := u.acquire(); err != nil {
		return err
	}
	size := dst.Len() * dst.width()
	if size == 0 {
		u.release()
		return nil
	}
	s.keep(dst.Buffer)
	s.keep(src.Buffer)
	return s.queue.copy(dst.Buffer.block.part(dst.Offset, size), src.Buffer.block.part(src.Offset, size), u)
}

// Event is a point in a stream's work.
type Event struct {
	device *Device
	marker marker
	life   *resource
}

// Record returns the event that comes after the work queued so far.
func (s *Stream) Record() (*Event, error) {
	if err := s.enter("", s.device); err != nil {
		return nil, err
	}
	defer s.leave()
	m, err := s.queue.record()
	if err != nil {
		return nil, err
	}
	e := &Event{device: s.device, marker: m}
	e.life = adopt(s.device.life, e, m.close)
	return e, nil
}

// Await makes the work that is queued from now on start after e.
func (s *Stream) Await(e *Event) error {
	if e == nil {
		return errNoEvent
	}
	if err := s.enter("the event", e.device); err != nil {
		return err
	}
	defer s.leave()
	return e.with(s.queue.await)
}

// Since waits for both events, and returns the device's time from start to e.
func (e *Event) Since(ctx context.Context, start *Event) (elapsed time.Duration, err error) {
	if e == nil || start == nil {
		return 0, errNoEvent
	}
	if err := e.device.owns("the event", start.device); err != nil {
		return 0, err
	}
	err = start.with(func(first marker) error {
		return e.with(func(last marker) error {
			if err := cmp.Or(first.wait(ctx), last.wait(ctx)); err != nil {
				return err
			}
			elapsed, err = last.since(first)
			return err
		})
	})
	return elapsed, err
}

func (e *Event) with(do func(marker) error) error {
	if !e.life.acquire() {
		return fmt.Errorf("the event is %w", ErrClosed)
	}
	defer e.life.release()
	defer runtime.KeepAlive(e)
	return do(e.marker)
}

// Close frees the event.
func (e *Event) Close() error { return e.life.close() }
