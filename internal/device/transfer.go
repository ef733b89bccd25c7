package device

import (
	"context"
	"runtime"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/failure"
)

// Read waits for s and for all other work on v, and copies v's elements to dst in row-major order. If failed work has spoiled
// any of them, it still copies, and returns that failure.
func (s *Stream) Read(ctx context.Context, v View, dst []byte) error {
	if err := s.WaitFor(ctx, v); err != nil {
		return err
	}
	return s.ReadNow(v, dst)
}

// ReadNow is Read without the wait, for a caller who knows that the work on v is done.
func (s *Stream) ReadNow(v View, dst []byte) error {
	if err := v.Read(dst); err != nil {
		return err
	}
	d := s.device
	d.tracer.Lock()
	defer d.tracer.Unlock()
	return s.backlog.ledger.Read(v.touch(compile.Access{Reads: true}), v.Buffer.exposed.Load(), d.ledgers)
}

func (d *Device) ledgers(yield func(*failure.Ledger) bool) {
	for _, b := range d.backlogs() {
		if !yield(&b.ledger) {
			return
		}
	}
}

// Write waits as Read does, and sets v's elements from src in row-major order.
func (s *Stream) Write(ctx context.Context, v View, src []byte) error {
	if err := s.WaitFor(ctx, v); err != nil {
		return err
	}
	d := s.device
	d.tracer.Lock()
	err := s.backlog.ledger.BeforeWrite()
	d.tracer.Unlock()
	if err != nil {
		return err
	}
	if err := v.Write(src); err != nil {
		return err
	}
	d.tracer.Lock()
	defer d.tracer.Unlock()
	d.tracer.Write(v.touch(compile.Access{Writes: true}))
	return nil
}

// WaitFor waits for s, and for the work that any other stream has queued on the views. It leaves failures where they are.
func (s *Stream) WaitFor(ctx context.Context, views ...View) error {
	if err := s.runsWork(); err != nil {
		return err
	}
	defer runtime.KeepAlive(s)
	for _, v := range views {
		if err := s.owns("the tensor", v.Buffer.device); err != nil {
			return err
		}
	}
	if err := s.backlog.wait(ctx); err != nil {
		return err
	}
	for _, v := range views {
		if err := s.device.waitForUsers(ctx, v, s.backlog); err != nil {
			return err
		}
	}
	return nil
}

func (d *Device) waitForUsers(ctx context.Context, v View, but *backlog) error {
	t, exposed := v.touch(compile.Access{}), v.Buffer.exposed.Load()
	for b := range d.users {
		if b == but {
			continue
		}
		count := b.lastUse(t, exposed)
		if count == 0 {
			continue
		}
		if err := b.reach(ctx, count); err != nil {
			return err
		}
		if b.dropped.Load() {
			b.drop()
		}
	}
	return nil
}

// touch returns the addresses among which v's elements lie.
func (v View) touch(access compile.Access) failure.Touch {
	start, end := v.extent()
	t := v.Buffer.touch(start, end-start, access)
	t.Lattice = v.lattice()
	return t
}

func (v View) lattice() (l failure.Lattice) {
	if start, end := v.extent(); v.Len()*v.width() >= end-start {
		return l
	}
	const prime = 1099511628211
	l.Start = v.Buffer.address + uint64(v.Offset)
	for axis, stride := range v.Strides {
		l.Steps = (l.Steps ^ uint64(stride)) * prime
		if axis > 0 {
			l.Steps = (l.Steps ^ uint64(v.Sizes[axis])) * prime
		}
	}
	return l
}

func (b *Buffer) touch(offset, size int64, access compile.Access) failure.Touch {
	start := b.address + uint64(offset)
	return failure.Touch{Span: compile.Span{Start: start, End: start + uint64(size)}, Access: access, Contents: b.contents}
}
