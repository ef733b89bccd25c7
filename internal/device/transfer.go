package device

import (
	"cmp"
	"context"
	"runtime"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/goroutine"
)

// Read waits for s and for all other work on v, and copies v's elements to dst in row-major order. If failed work has spoiled
// any of them, it still copies, and returns that failure.
func (s *Stream) Read(ctx context.Context, v View, dst []byte) error {
	if err := s.WaitFor(ctx, v); err != nil {
		return err
	}
	if err := v.Read(dst); err != nil {
		return err
	}
	d := s.device
	d.retiring.Lock()
	defer d.retiring.Unlock()
	now, c, exposed := d.now(), v.Buffer.contents, v.Buffer.exposed.Load()
	reader, f := now.goroutine, d.spoiled(v.touch(compile.Access{Reads: true}), moment{})
	if f.err != nil {
		d.tell(f.receipt, reader)
	}
	concerns := func(n notice) bool {
		if f.err != nil || n.scope == ownOutputs {
			return n.receipt == f.receipt
		}
		return n.launcher == reader || n.launcher == c.writer && !n.receipt.knownTo(now) || n.scope == anyExposed && !n.heard && (exposed || c.shared)
	}
	err := cmp.Or(f.err, s.backlog.notices.deliver(d, reader, concerns))
	for _, b := range d.backlogs() {
		if err == nil && (b == c.written || exposed) {
			err = b.notices.deliver(d, reader, concerns)
		}
	}
	return err
}

// Write waits as Read does, and sets v's elements from src in row-major order.
func (s *Stream) Write(ctx context.Context, v View, src []byte) error {
	if err := s.WaitFor(ctx, v); err != nil {
		return err
	}
	d := s.device
	d.retiring.Lock()
	writer := goroutine.Self()
	err := s.backlog.notices.deliver(d, writer, func(n notice) bool { return n.scope != ownOutputs && n.launcher == writer })
	d.retiring.Unlock()
	if err != nil {
		return err
	}
	if err := v.Write(src); err != nil {
		return err
	}
	written := v.touch(compile.Access{Writes: true})
	written.coverage = everyElement
	d.retiring.Lock()
	defer d.retiring.Unlock()
	d.overwrite(written, d.now())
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
	for _, b := range d.backlogs() {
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
func (v View) touch(access compile.Access) touch {
	start, end := v.extent()
	t := v.Buffer.touch(start, end-start, access)
	t.lattice = v.lattice()
	return t
}

func (v View) lattice() (l lattice) {
	if start, end := v.extent(); v.Len()*v.width() >= end-start {
		return l
	}
	const prime = 1099511628211
	l.start = v.Buffer.address + uint64(v.Offset)
	for axis, stride := range v.Strides {
		l.steps = (l.steps ^ uint64(stride)) * prime
		if axis > 0 {
			l.steps = (l.steps ^ uint64(v.Sizes[axis])) * prime
		}
	}
	return l
}

func (b *Buffer) touch(offset, size int64, access compile.Access) touch {
	start := b.address + uint64(offset)
	return touch{Span: compile.Span{Start: start, End: start + uint64(size)}, Access: access, contents: b.contents}
}
