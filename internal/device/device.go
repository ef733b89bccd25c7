// Package device runs kernels: it holds devices, their memory, their streams and the kernels compiled for them.
//
//	dev, err := device.Open("cpu")
//	x, err := dev.NewView(front.Elem{Kind: ir.F32}, []int64{64})
//	call, err := device.NewKernel(double).Bind(dev, [3]int{1, 1, 1}, []device.Arg{x.Arg()}, device.Options{})
//	err = call.Launch(dev.Stream())
//	err = dev.Stream().Wait(ctx)
//
// Checks, caching, lifetimes, graphs and the reports of print and assert are written once, here. A kind of device is
// a row in kinds and a small backend. The interpreter, the CPU and the simulator share one, since all three compute
// in the host's memory.
//
// Bind does all that can be done ahead, so a launch only counts itself as a user of its buffers and its code, and
// hands a finished record to the queue. Closing marks a thing and leaves the freeing to its last user; what is
// dropped without a Close is closed by the garbage collector, and what is left over is closed with its device.
//
// Everything here is safe for use by many goroutines.
package device

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// Device is an open device.
type Device struct {
	info    Info
	backend backend
	life    *registry
	stream  *Stream
	output  *output
}

func newDevice(b backend, info Info) (*Device, error) {
	d := &Device{info: info, backend: b, life: &registry{live: map[*resource]struct{}{}}, output: &output{w: os.Stdout}}
	d.life.free = b.close
	var err error
	if d.stream, err = d.NewStream(); err != nil {
		return nil, errors.Join(err, b.close())
	}
	return d, nil
}

// Info describes the device.
func (d *Device) Info() Info { return d.info }

// Stream returns the default stream.
func (d *Device) Stream() *Stream { return d.stream }

// SetOutput sends what kernels print to w instead of standard output.
func (d *Device) SetOutput(w io.Writer) {
	d.output.mu.Lock()
	defer d.output.mu.Unlock()
	d.output.w = w
}

// Close waits for the device's work, and closes all that was made on it.
func (d *Device) Close() error { return errors.Join(d.stream.close(), d.life.closeAll()) }

// enter keeps the back end open until leave.
func (d *Device) enter() error {
	if !d.life.acquire() {
		return fmt.Errorf("device %s is %w", d.info.Name, ErrClosed)
	}
	return nil
}

func (d *Device) leave() { d.life.release() }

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
