// Package plugin is the Go half of the Triton plug-in in python/, without the cgo that exports it.
//
// Python compiles a kernel as far as Triton IR and describes it with a [Source]. A launch is then one call with a list of
// 64-bit words, which Python can pack in a microsecond:
//
//	stream, grid x, y, z, then for each argument
//	a scalar:      an integer's bits, or a float as a float64
//	a pointer:     its address, then the address and the size of its tensor's storage
//	a descriptor:  those three, 1 if it pads with NaN, its sizes, its strides
//
// The storage tells the compiler which arguments may overlap, and the interpreter and the simulator where memory ends.
// A loop tends to repeat its launches word for word, so checked calls are kept by their words.
//
// Devices that compute on the host finish before a launch returns, as PyTorch's CPU ops do. A GPU queues the launch on
// PyTorch's stream, and is waited for only if the kernel prints or asserts.
package plugin

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/format/launch"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
)

// maxCalls is how many checked launches a kernel keeps.
const maxCalls = 256

// Device is a device with the streams that Python has named.
type Device struct {
	*device.Device

	mu      sync.Mutex
	streams map[uint64]*device.Stream
}

// Open opens a device by name.
func Open(name string) (*Device, error) {
	d, err := device.Open(name)
	if err != nil {
		return nil, err
	}
	return &Device{Device: d, streams: map[uint64]*device.Stream{}}, nil
}

// stream returns a GPU's stream by its handle. On the host the number only tells Python's threads apart, so that each
// gets its own failures.
func (d *Device) stream(handle uint64) (s *device.Stream, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.streams[handle]; s != nil {
		return s, nil
	}
	if d.OnHost() {
		s, err = d.NewStream()
	} else {
		s, err = d.WrapStream(uintptr(handle))
	}
	if err == nil {
		d.streams[handle] = s
	}
	return s, err
}

// Wait waits for a stream, prints what its kernels printed, and returns their first failure.
func (d *Device) Wait(stream uint64) error {
	s, err := d.stream(stream)
	if err != nil {
		return err
	}
	return s.Wait(context.Background())
}

// Source is a kernel as Triton's front end leaves it. Its header has no grid, and its arguments only names and types.
type Source struct {
	launch.Header
	IR      string `json:"ir"`
	Checked bool   `json:"checked"`
}

func (s Source) file() *launch.File {
	f := &launch.File{Name: s.Kernel, Header: s.Header, IR: []byte(s.IR)}
	f.Format = launch.Format
	return f
}

func (s Source) parse() (front.Kernel, error) { return source.Recorded(s.file(), false) }

// Check reports whether the front end accepts the kernel.
func (s Source) Check() error {
	_, err := s.parse()
	return err
}

// Kernel is a kernel on one device.
type Kernel struct {
	device *Device
	source Source
	params []front.Param

	mu       sync.Mutex
	paddings map[string]*device.Kernel // by which descriptors pad with NaN, which the IR does not say
	calls    map[string]*device.Call
}

// Load reads a kernel. Its code is made at the first launch, when more is known.
func (d *Device) Load(source Source) (*Kernel, error) {
	parsed, err := source.parse()
	if err != nil {
		return nil, err
	}
	k := &Kernel{device: d, source: source, params: parsed.Params(), calls: map[string]*device.Call{}}
	k.paddings = map[string]*device.Kernel{"": device.NewKernel(parsed)}
	if len(k.params) != len(source.Args) {
		return nil, fmt.Errorf("%s has %d parameters, but its signature has %d", source.Kernel, len(k.params), len(source.Args))
	}
	return k, nil
}

// Close frees the kernel's code.
func (k *Kernel) Close() (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, kernel := range k.paddings {
		err = errors.Join(err, kernel.Close())
	}
	return err
}

// Launch makes the launch that words describe, and reports whether the caller should Wait to hear from it.
func (k *Kernel) Launch(words []byte) (pending bool, err error) {
	call, err := k.call(words)
	if err != nil {
		return false, err
	}
	stream, err := k.device.stream(binary.NativeEndian.Uint64(words))
	if err != nil {
		return false, err
	}
	if err := call.Launch(stream); err != nil {
		return false, err
	}
	if k.device.OnHost() {
		return false, stream.Wait(context.Background())
	}
	return call.Reports() && !stream.Capturing(), nil
}

func (k *Kernel) call(words []byte) (*device.Call, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if call := k.calls[string(words)]; call != nil {
		return call, nil
	}
	r, err := k.decode(words)
	if err != nil {
		return nil, err
	}
	kernel, err := k.padded(r)
	if err != nil {
		return nil, err
	}
	var options device.Options
	options.Options = compile.Options{Checked: k.source.Checked}.OrTritons(k.source.Warps, k.source.Stages)
	call, err := kernel.Bind(k.device.Device, r.grid, r.args, options)
	if err != nil {
		return nil, err
	}
	if len(k.calls) == maxCalls {
		clear(k.calls)
	}
	k.calls[string(words)] = call
	return call, nil
}

// padded returns the kernel whose descriptors are padded as r's are.
func (k *Kernel) padded(r *request) (*device.Kernel, error) {
	key := ""
	if len(r.nanPadded) > 0 {
		key = fmt.Sprint(r.nanPadded)
	}
	if k.paddings[key] == nil {
		parsed, err := source.Recorded(k.file(r), false)
		if err != nil {
			return nil, err
		}
		k.paddings[key] = device.NewKernel(parsed)
	}
	return k.paddings[key], nil
}
