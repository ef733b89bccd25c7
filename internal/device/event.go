package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/lifetime"
)

var (
	errNoEvent     = errors.New("the event is nil")
	errEventClosed = fmt.Errorf("the event is %w", ErrClosed)
)

// Event is a point in a stream's work.
type Event struct {
	device *Device
	marker backend.Marker
	point  *point
	life   *lifetime.Resource
}

// Record returns the event that comes after the work queued so far.
func (s *Stream) Record() (*Event, error) {
	if err := s.runsWork(); err != nil {
		return nil, err
	}
	if err := s.device.enter(); err != nil {
		return nil, err
	}
	defer s.device.leave()
	e := &Event{device: s.device, point: &point{}}
	err := s.submit(&work{effects: &effects{marks: e.point}, run: func(q backend.Queue, _ backend.Log) (err error) {
		e.marker, err = q.Record()
		return err
	}}, nil)
	if err != nil {
		return nil, err
	}
	e.life = lifetime.Adopt(e, e.marker.Close, s.device.life)
	return e, nil
}

// Await makes the work that is queued from now on start after e. A failure before e becomes one of s.
func (s *Stream) Await(e *Event) error {
	if e == nil {
		return errNoEvent
	}
	if err := s.runsWork(); err != nil {
		return err
	}
	if e.device != s.device {
		return e.with(func(m backend.Marker) error { return s.awaitAcross(e, m) })
	}
	return e.with(func(m backend.Marker) error {
		return s.submit(&work{effects: &effects{awaits: e.point}, run: func(q backend.Queue, _ backend.Log) error { return q.Await(m) }}, nil)
	})
}

// Since waits for both events, and returns the device's time from start to e, or the failure of work before either.
func (e *Event) Since(ctx context.Context, start *Event) (elapsed time.Duration, err error) {
	if e == nil || start == nil {
		return 0, errNoEvent
	}
	if err := e.device.owns("the event", start.device); err != nil {
		return 0, err
	}
	err = start.with(func(first backend.Marker) error {
		return e.with(func(last backend.Marker) error {
			if err := cmp.Or(start.wait(ctx), e.wait(ctx)); err != nil {
				return err
			}
			elapsed, err = last.Since(first)
			return err
		})
	})
	return elapsed, err
}

// Wait returns when the work before e is done, with any failure of that.
func (e *Event) Wait(ctx context.Context) error {
	return e.with(func(backend.Marker) error { return e.wait(ctx) })
}

func (e *Event) wait(ctx context.Context) error {
	if err := e.point.backlog.retireAfter(e.marker.Wait(ctx), e.point.count); err != nil {
		return err
	}
	return e.point.failure.Err
}

func (e *Event) with(do func(backend.Marker) error) error {
	if !e.life.Acquire() {
		return errEventClosed
	}
	defer e.life.Release()
	defer runtime.KeepAlive(e)
	return do(e.marker)
}

// Close frees the event.
func (e *Event) Close() error { return e.life.Close() }
