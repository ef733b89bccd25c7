// Package device runs kernels: it holds devices, their memory, their streams and the kernels compiled for them.
//
//	dev, err := device.Open("cpu")
//	x, err := dev.NewView(front.Elem{Kind: ir.F32}, []int64{64})
//	call, err := device.NewKernel(double).Bind(dev, [3]int{1, 1, 1}, []device.Arg{x.Arg()}, device.Options{})
//	err = call.Launch(dev.Stream())
//	err = dev.Stream().Wait(ctx)
//
// Checks, caching and graphs are written once, here. A kind of device is a row in kinds and a package
// under backend.
//
// Bind does all that can be done ahead, so a launch only counts itself as a user of its buffers and its code (see package
// lifetime), and hands a finished record to the queue. A stream keeps a backlog of what its work reads and writes. A wait
// retires the entries in order, and package failure traces their outcomes.
//
// Everything here is safe for use by many goroutines.
package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/device/goroutine"
	"github.com/tilego/tilego/internal/device/lifetime"
	"github.com/tilego/tilego/internal/gpu/target"
)

// ErrClosed is the cause of every error that comes of using something after its Close.
var ErrClosed = errors.New("closed")

// Device is an open device.
type Device struct {
	info    Info
	backend backend.Backend
	life    *lifetime.Registry
	stream  *Stream
	output  *output
	closing atomic.Bool

	mu       sync.Mutex
	streams  []*backlog // replaced rather than changed
	visitors []*backlog // likewise; other devices' streams that have copied to or from this one
	lost     error      // the first failure of a stream that was dropped

	tracer failure.Tracer
}

// New returns the device of an open back end.
func New(b backend.Backend, info Info) (*Device, error) {
	d := &Device{info: info, backend: b, life: lifetime.NewRegistry(b.Close), output: &output{w: os.Stdout}}
	var err error
	d.stream, err = d.NewStream()
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return d, nil
}

// Info describes the device.
func (d *Device) Info() Info { return d.info }

// GPU returns a card's target with all that its driver reports, or nil for a device that is no card.
func (d *Device) GPU() *target.Target {
	if card, ok := d.backend.(interface{ GPU() *target.Target }); ok {
		return card.GPU()
	}
	return nil
}

// Stream returns the default stream.
func (d *Device) Stream() *Stream { return d.stream }

// SetOutput sends what kernels print to w instead of standard output.
func (d *Device) SetOutput(w io.Writer) {
	d.output.mu.Lock()
	defer d.output.mu.Unlock()
	d.output.w = w
}

// Close closes all streams as [Stream.Close] does, and then all else that was made on the device.
func (d *Device) Close() error {
	d.closing.Store(true)
	streams, closer := d.backlogs(), goroutine.Self()
	errs := make([]error, len(streams))
	var group sync.WaitGroup // all at once, since one may await another
	for i, b := range streams {
		group.Go(func() { errs[i] = b.close(closer) })
	}
	group.Wait()
	for b := range exposed.Range {
		if b.(*Buffer).device == d {
			exposed.Delete(b)
		}
	}
	d.mu.Lock()
	lost := d.lost
	d.lost = nil
	d.mu.Unlock()
	return errors.Join(lost, errors.Join(errs...), d.life.CloseAll())
}

func (d *Device) backlogs() []*backlog {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.streams
}

func (d *Device) register(b *backlog) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closing.Load() {
		return d.closedError()
	}
	d.streams = append(slices.Clip(d.streams), b)
	return nil
}

// unregister forgets a backlog that is closed, but for a failure that nobody is there to take.
func (d *Device) unregister(b *backlog, lost error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.streams = slices.DeleteFunc(slices.Clone(d.streams), func(other *backlog) bool { return other == b })
	d.lost = cmp.Or(d.lost, lost)
}

// synchronize waits for all work on a device that has foreign streams.
func (d *Device) synchronize(ctx context.Context) error {
	if err := d.enter(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		defer d.leave()
		done <- d.backend.(backend.Wrapper).Synchronize()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// enter keeps the back end open until leave.
func (d *Device) enter() error {
	if !d.life.Acquire() {
		return d.closedError()
	}
	return nil
}

func (d *Device) closedError() error { return fmt.Errorf("device %s is %w", d.info.Name, ErrClosed) }

func (d *Device) leave() { d.life.Release() }

// owns refuses something that was made on another device.
func (d *Device) owns(what string, other *Device) error {
	switch {
	case other == d:
		return nil
	case other.info.Name == d.info.Name:
		return fmt.Errorf("%s belongs to another opening of device %s", what, d.info.Name)
	}
	return fmt.Errorf("%s is on device %s, not %s", what, other.info.Name, d.info.Name)
}

// output is where kernels print.
type output struct {
	mu sync.Mutex
	w  io.Writer
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.w.Write(text)
}
