// Package plugin is the Go half of the Triton plug-in in python/, without the cgo that exports it.
//
// Python compiles a kernel as far as Triton IR and describes it with a [Source]. A launch is then one call with a list of
// 64-bit words, which Python can pack in a microsecond:
//
//	stream, grid x, y, z, then for each argument
//	a scalar:      an integer's bits, or a float as a float64
//	a pointer:     its address, then the address and the size of its tensor's storage
//	a descriptor:  those three, its flags, its sizes, its strides
//	and last, if the kernel [Kernel.NeedsStorages], the address and the size of every storage
//
// The storage tells the compiler which arguments may overlap, and the interpreter and the simulator where memory ends.
// A loop tends to repeat its launches word for word, so checked calls are kept by their words.
//
// Devices that compute on the host finish before a launch returns to its user, as PyTorch's CPU ops do. A GPU queues the launch on
// PyTorch's stream, and is waited for only if the kernel prints or asserts, and not even then if a failure is to abort.
package plugin

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
)

const (
	maxCalls = 256                    // checked launches that a kernel keeps
	patience = 100 * time.Millisecond // of one wait, during which Python cannot handle Ctrl-C
)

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

// Wait waits a moment for a stream, and reports whether it is still busy. If not, it prints what its kernels printed,
// and returns their first failure.
func (d *Device) Wait(stream uint64) (pending bool, err error) {
	s, err := d.stream(stream)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := s.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return false, err
	}
	return true, nil
}

func (d *Device) finish(stream uint64) (err error) {
	for pending := true; pending; {
		pending, err = d.Wait(stream)
	}
	return err
}

// Abandon stops the work of a stream on the host. A GPU cannot be stopped.
func (d *Device) Abandon(stream uint64) {
	if !d.OnHost() {
		return
	}
	d.mu.Lock()
	s := d.streams[stream]
	delete(d.streams, stream)
	d.mu.Unlock()
	if s != nil {
		_ = s.Close() // says only that it was abandoned
	}
}

// Kernel is a kernel on one device.
type Kernel struct {
	device *Device
	source Source
	params []front.Param

	// NeedsStorages says that the kernel makes pointers of integers, on a device that follows none into unknown memory.
	NeedsStorages bool

	mu       sync.Mutex
	readings map[string]*device.Kernel // by how descriptors pad and round, which the IR does not say
	calls    map[callKey]*device.Call
}

type callKey struct {
	words   string
	unheard bool
}

// Load reads a kernel. Its code is made at the first launch, when more is known.
func (d *Device) Load(source Source) (*Kernel, error) {
	parsed, err := source.parse()
	if err != nil {
		return nil, err
	}
	k := &Kernel{device: d, source: source, params: parsed.Params(), calls: map[callKey]*device.Call{}}
	k.readings = map[string]*device.Kernel{"": device.NewKernel(parsed)}
	if len(source.Cubin) > 0 {
		k.readings[""].Assembled = map[string][]byte{source.PTX: source.Cubin}
	}
	if len(k.params) != len(source.Args) {
		return nil, fmt.Errorf("%s has %d parameters, but its signature has %d", source.Kernel, len(k.params), len(source.Args))
	}
	if d.OnHost() && !d.Info().Native {
		code, err := parsed.Build(front.Binding{})
		if err != nil {
			return nil, err
		}
		k.NeedsStorages = addressAsData(code) != nil
	}
	return k, nil
}

// Close frees the kernel's code.
func (k *Kernel) Close() (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, kernel := range k.readings {
		err = errors.Join(err, kernel.Close())
	}
	return err
}

// Launch makes the launch that words describe, and reports whether the caller should Wait to hear from it.
func (k *Kernel) Launch(words []byte) (pending bool, err error) {
	call, err := k.call(words, k.source.Unheard)
	if err != nil {
		return false, err
	}
	handle := binary.NativeEndian.Uint64(words)
	stream, err := k.device.stream(handle)
	if err != nil {
		return false, err
	}
	captured := call.Reports() && stream.Capturing()
	if captured {
		call, err = k.call(words, true)
		if err != nil {
			return false, err
		}
	}
	if err := call.Launch(stream); err != nil {
		return false, err
	}
	if k.device.OnHost() {
		return k.device.Wait(handle)
	}
	return call.Reports() && !captured, nil
}

func (k *Kernel) call(words []byte, unheard bool) (*device.Call, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if call := k.calls[callKey{string(words), unheard}]; call != nil {
		return call, nil
	}
	r, err := k.decode(words)
	if err != nil {
		return nil, err
	}
	kernel, err := k.readingAs(r)
	if err != nil {
		return nil, err
	}
	options := device.Options{Options: k.source.options(!k.device.OnHost()), Unheard: unheard, Reach: r.storages}
	call, err := kernel.Bind(k.device.Device, r.grid, r.args, options)
	if err != nil {
		return nil, err
	}
	if len(k.calls) == maxCalls {
		clear(k.calls)
	}
	k.calls[callKey{string(words), unheard}] = call
	return call, nil
}

// readingAs returns the kernel whose descriptors read as r's do.
func (k *Kernel) readingAs(r *request) (*device.Kernel, error) {
	key := ""
	if len(r.readings) > 0 {
		key = fmt.Sprint(r.readings)
	}
	if k.readings[key] == nil {
		parsed, err := source.Recorded(k.file(r), false)
		if err != nil {
			return nil, err
		}
		k.readings[key] = device.NewKernel(parsed)
	}
	return k.readings[key], nil
}
