package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/device/goroutine"
	"github.com/tilego/tilego/internal/device/lifetime"
)

// ErrNoStream is the error for a nil stream.
var ErrNoStream = errors.New("the stream is nil; a device's Stream method gives the default one")

// Stream runs work in the order in which it was queued.
type Stream struct {
	device    *Device
	backlog   *backlog
	recording *recording // in place of backlog, if the stream only notes its work for a graph
	recent    recentCalls
}

// NewStream returns a stream whose work may overlap that of the others.
func (d *Device) NewStream() (*Stream, error) { return d.newStream(d.backend.NewQueue, false) }

// WrapStream returns a stream that queues its work on one that someone else made and will destroy.
func (d *Device) WrapStream(handle uintptr) (*Stream, error) {
	wrapper, ok := d.backend.(backend.Wrapper)
	if !ok {
		return nil, fmt.Errorf("device %s has no foreign streams", d.info.Name)
	}
	return d.newStream(func() (backend.Queue, error) { return wrapper.WrapQueue(handle), nil }, true)
}

func (d *Device) newStream(newQueue func() (backend.Queue, error), foreign bool) (*Stream, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	q, err := lifetime.AfterCollecting(newQueue)
	if err != nil {
		return nil, err
	}
	b := &backlog{device: d, queue: q, foreign: foreign, ledger: failure.Ledger{Tracer: &d.tracer}}
	b.open, b.end = context.WithCancel(context.Background())
	idle := &pool{}
	b.pool, b.life = idle, lifetime.Adopt(b, func() error { return cmp.Or(q.Close(), idle.free(true)) }, d.life)
	b.shared, _ = q.(backend.SharedQueue)
	if host, ok := q.(backend.HostQueue); ok {
		b.host = host
		host.Notify(b.finish)
	}
	if err := d.register(b); err != nil {
		return nil, errors.Join(err, b.life.Close())
	}
	s := &Stream{device: d, backlog: b}
	runtime.AddCleanup(s, func(b *backlog) { go b.drop() }, b)
	return s, nil
}

// Device returns the device that s belongs to.
func (s *Stream) Device() *Device { return s.device }

// Handle returns the driver's name for the stream, or 0 if it has none.
func (s *Stream) Handle() uintptr {
	if s.backlog == nil || s.backlog.shared == nil {
		return 0
	}
	return s.backlog.shared.Handle()
}

// Capturing reports whether another library is recording the stream's work into a graph, so that it cannot be waited for.
func (s *Stream) Capturing() bool { return s.backlog != nil && s.backlog.capturing() }

// owns refuses something that was made on another device.
func (s *Stream) owns(what string, d *Device) error {
	if s == nil {
		return ErrNoStream
	}
	return s.device.owns(what, d)
}

// runsWork refuses a stream that can only take launches and copies.
func (s *Stream) runsWork() error {
	switch {
	case s == nil:
		return ErrNoStream
	case s.recording != nil:
		return errCapturing
	}
	return nil
}

// submit queues w, whose owner keeps what it uses from being collected.
func (s *Stream) submit(w *work, owner any) error {
	if s.recording != nil {
		return s.recording.note(w, owner)
	}
	err := s.backlog.submit(w)
	runtime.KeepAlive(owner)
	runtime.KeepAlive(s)
	return err
}

// Wait returns when the work queued so far is done, and prints what that work printed. Its error is the first failure that no
// wait has returned, or that is the calling goroutine's and has only gone to another. If ctx ends first, the work goes on.
func (s *Stream) Wait(ctx context.Context) error {
	if err := s.runsWork(); err != nil {
		return err
	}
	defer runtime.KeepAlive(s)
	d := s.device
	began := d.tracer.Now()
	if err := s.backlog.wait(ctx); err != nil {
		return err
	}
	d.tracer.Lock()
	defer d.tracer.Unlock()
	return s.backlog.ledger.Wait(began)
}

// WhileOpen returns a context that also ends when s is closed.
func (s *Stream) WhileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := func() bool { return false }
	if s.backlog != nil {
		stop = context.AfterFunc(s.backlog.open, func() { cancel(errAbandoned) })
	}
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Close frees the stream, and returns what a wait would. Work on the host that is not done very soon is abandoned.
// The default stream lasts as long as its device.
func (s *Stream) Close() error {
	if err := s.runsWork(); err != nil {
		return err
	}
	if s == s.device.stream {
		return errors.New("the default stream is closed with its device")
	}
	defer runtime.KeepAlive(s)
	return s.backlog.close(goroutine.Self())
}

// Copy queues a copy between two row-major views of one shape, of which one may be on another device.
func (s *Stream) Copy(dst, src View) error {
	toErr, fromErr := s.owns("the tensor", dst.Buffer.device), s.owns("the tensor", src.Buffer.device)
	if toErr != nil && fromErr != nil {
		return fromErr
	}
	switch err := checkCopy(dst, src); {
	case err != nil:
		return err
	case toErr != nil:
		return s.copyAcross(dst, src, dst.Buffer)
	case fromErr != nil:
		return s.copyAcross(dst, src, src.Buffer)
	}
	return s.copy(dst, src)
}

func (s *Stream) copy(dst, src View) error {
	closed := func() error { return errTensorClosed }
	w := &work{uses: lifetime.Uses{{Resource: dst.Buffer.life, ClosedError: closed}, {Resource: src.Buffer.life, ClosedError: closed}}}
	if err := w.uses.Acquire(); err != nil {
		return err
	}
	defer w.uses.Release()
	size := dst.Len() * dst.width()
	if size == 0 {
		return s.checkOpen()
	}
	to, from := dst.Buffer.block.Part(dst.Offset, size), src.Buffer.block.Part(src.Offset, size)
	written := dst.touch(compile.Access{Writes: true})
	written.Coverage = failure.EveryElement
	w.effects = effectsOf(step{Step: failure.Step{Touches: []failure.Touch{written, src.touch(compile.Access{Reads: true})}}})
	w.run = func(q backend.Queue, _ backend.Log) error { return q.Copy(to, from) }
	return s.submit(w, [2]*Buffer{dst.Buffer, src.Buffer})
}

// checkOpen stands in for submit where there is nothing to do.
func (s *Stream) checkOpen() error {
	if s.backlog != nil && s.backlog.life.Closed() {
		return s.backlog.closedError()
	}
	return nil
}
