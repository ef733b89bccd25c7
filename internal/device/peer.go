package device

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/lifetime"
)

// link readies s for the tensors and events of another device, and reports whether its queue can take them as they are.
func (s *Stream) link(other *Device) (direct bool, err error) {
	d := s.device
	if s.recording != nil || s.Capturing() {
		return false, errors.New("a graph cannot hold work that involves another device")
	}
	for _, one := range []*Device{d, other} {
		if err := one.enter(); err != nil {
			return false, err
		}
		defer one.leave()
		one.tracer.Link()
	}
	if peer, ok := d.backend.(backend.Peer); ok {
		return peer.Reach(other.backend)
	}
	return d.OnHost() && other.OnHost(), nil
}

// copyAcross takes the buffer that is not on the device of s.
func (s *Stream) copyAcross(dst, src View, far *Buffer) error {
	direct, err := s.link(far.device)
	if err != nil {
		return err
	}
	if !direct {
		return s.copyThroughHost(dst, src)
	}
	far.device.admit(s.backlog)
	if s.backlog.host != nil {
		return s.copy(dst, src)
	}
	// A card waits only for its own work before it frees.
	if !far.life.Acquire() {
		return errTensorClosed
	}
	err = s.copy(dst, src)
	copied, recordErr := s.Record()
	if recordErr != nil {
		far.life.Release()
		return cmp.Or(err, recordErr)
	}
	go func() {
		defer far.life.Release()
		ctx, cancel := context.WithCancel(context.Background()) // a wait that can be cancelled sleeps, where another spins
		defer cancel()
		_ = copied.with(func(m backend.Marker) error { return m.Wait(ctx) }) // only a lost device fails, as its next wait does
		_ = copied.Close()
	}()
	return err
}

func (s *Stream) copyThroughHost(dst, src View) error {
	streamOf := func(v View) *Stream {
		if v.Buffer.device == s.device {
			return s
		}
		return v.Buffer.device.stream
	}
	ctx, bytes := context.Background(), make([]byte, src.Len()*src.width())
	if err := s.WaitFor(ctx); err != nil {
		return err
	}
	if err := streamOf(src).Read(ctx, src, bytes); err != nil {
		return err
	}
	return streamOf(dst).Write(ctx, dst, bytes)
}

// admit has reads and writes of d's tensors wait for another device's stream too.
func (d *Device) admit(visitor *backlog) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Contains(d.visitors, visitor) {
		d.visitors = append(slices.DeleteFunc(slices.Clone(d.visitors), func(b *backlog) bool { return b.life.Closed() }), visitor)
	}
}

// users yields all the streams that may have work on d's memory.
func (d *Device) users(yield func(*backlog) bool) {
	d.mu.Lock()
	lists := [...][]*backlog{d.streams, d.visitors}
	d.mu.Unlock()
	for _, list := range lists {
		for _, b := range list {
			if !yield(b) {
				return
			}
		}
	}
}

// awaitAcross takes the marker of an event of another device. The host's queue can wait for any.
func (s *Stream) awaitAcross(e *Event, m backend.Marker) error {
	direct, err := s.link(e.device)
	if err != nil {
		return err
	}
	w := &work{effects: &effects{awaits: e.point}, uses: lifetime.Uses{{Resource: e.life, ClosedError: func() error { return errEventClosed }}}}
	w.run = func(q backend.Queue, _ backend.Log) error { return q.Await(m) }
	if !direct && s.backlog.host == nil {
		w.run = func(backend.Queue, backend.Log) error { return nil }
		if err := m.Wait(context.Background()); err != nil {
			return err
		}
	}
	return s.submit(w, e)
}
