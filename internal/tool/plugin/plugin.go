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
// A loop tends to repeat its launches word for word, so streams remember calls by their words.
//
// Devices that compute on the host finish before a launch returns to its user, as PyTorch's CPU ops do. A GPU queues the launch on
// PyTorch's stream, and is waited for only if the kernel prints or asserts, and not even then if a failure is to abort.
package plugin

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/source"
	"github.com/tilego/tilego/internal/ir"
)

const (
	maxStorages = 4096                   // that a device keeps wrapped
	patience    = 100 * time.Millisecond // of one wait, during which Python cannot handle Ctrl-C
)

// Device is a device with the streams that Python has named.
type Device struct {
	*device.Device

	mu       sync.Mutex
	streams  map[uint64]*device.Stream
	storages map[[2]int64]*device.Buffer // by start and size
}

// Open opens a device by name.
func Open(name string) (*Device, error) {
	d, err := device.Open(name)
	if err != nil {
		return nil, err
	}
	return &Device{Device: d, streams: map[uint64]*device.Stream{}, storages: map[[2]int64]*device.Buffer{}}, nil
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
	err = s.Wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return true, nil
	}
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		clear(d.storages) // memory that is wrapped anew is trusted again, by every thread
	}
	return false, err
}

// storage returns the buffer for some of PyTorch's memory.
func (d *Device) storage(start, size int64) (b *device.Buffer, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := [2]int64{start, size}
	if b := d.storages[key]; b != nil {
		return b, nil
	}
	if len(d.storages) == maxStorages {
		clear(d.storages)
	}
	d.storages[key], err = d.WrapPointer(uint64(start), size)
	return d.storages[key], err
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
	device    *Device
	source    Source
	params    []front.Param
	options   compile.Options
	id        int64
	mayReport bool // it prints, asserts or is checked

	// NeedsStorages says that the kernel makes pointers of integers, on a device that follows none into unknown memory.
	NeedsStorages bool

	mu       sync.Mutex
	readings map[string]*device.Kernel // by how descriptors pad and round, which the IR does not say
}

// Load reads a kernel. Its code is made at the first launch, when more is known.
func (d *Device) Load(source Source) (*Kernel, error) {
	parsed, err := source.parse()
	if err != nil {
		return nil, err
	}
	k := &Kernel{device: d, source: source, params: parsed.Params(), options: source.options(!d.OnHost())}
	k.readings = map[string]*device.Kernel{"": device.NewKernel(parsed)}
	k.id = k.readings[""].ID
	if len(source.Cubin) > 0 {
		k.readings[""].Assembled = map[string][]byte{source.PTX: source.Cubin}
	}
	if len(k.params) != len(source.Args) {
		return nil, fmt.Errorf("%s has %d parameters, but its signature has %d", source.Kernel, len(k.params), len(source.Args))
	}
	code, err := parsed.Build(front.Binding{})
	if err != nil {
		return nil, err
	}
	k.NeedsStorages, k.mayReport = d.OnHost() && !d.Info().Native && addressAsData(code) != nil, source.Checked
	for op := range code.All() {
		k.mayReport = k.mayReport || op.Code == ir.OpAssert || op.Code == ir.OpPrint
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
	if err := k.checkLength(words); err != nil {
		return false, err
	}
	handle := binary.NativeEndian.Uint64(words)
	stream, err := k.device.stream(handle)
	if err != nil {
		return false, err
	}
	captured := k.mayReport && stream.Capturing()
	call, err := k.call(stream, words, captured || k.source.Unheard)
	if err != nil {
		return false, err
	}
	reports := call.Reports()
	if err := call.Launch(stream); err != nil {
		return false, err
	}
	if k.device.OnHost() {
		return k.device.Wait(handle)
	}
	return reports && !captured, nil
}

func (k *Kernel) call(s *device.Stream, words []byte, unheard bool) (*device.Call, error) {
	key := append(binary.AppendVarint(strconv.AppendBool(make([]byte, 0, 1024), unheard), k.id), words...)
	if call := s.Recall(key, k.options); call != nil {
		return call, nil
	}
	r, err := k.decode(words)
	if err != nil {
		return nil, err
	}
	defer r.release()
	kernel, err := k.readingAs(r)
	if err != nil {
		return nil, err
	}
	return kernel.BindNext(s, key, r.grid, r.args, device.Options{Options: k.options, Unheard: unheard, Reach: r.storages})
}

// readingAs returns the kernel whose descriptors read as r's do.
func (k *Kernel) readingAs(r *request) (*device.Kernel, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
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
