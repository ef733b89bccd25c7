package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/device/failure"
	"github.com/tilego/tilego/internal/device/lifetime"
)

// ErrOutOfMemory is the cause of an error from a device that is full.
var ErrOutOfMemory = backend.ErrOutOfMemory

var errTensorClosed = fmt.Errorf("the tensor is %w", ErrClosed)

// Buffer is memory on a device.
type Buffer struct {
	device   *Device
	address  uint64
	size     int64
	block    *backend.Block // only to be read while life is acquired
	life     *lifetime.Resource
	contents *failure.Contents
	exposed  atomic.Bool
	lender   *Buffer // of which it is the start, if it is from [Stream.Lend]
}

// Alignment divides the address of every buffer from [Device.Alloc].
const Alignment = 256

// Alloc returns size bytes of zeros.
func (d *Device) Alloc(size int64) (*Buffer, error) { return d.allocWith(d.backend.Alloc, size, false) }

// AllocPinned is Alloc in the host's memory, from and to which a stream can copy while the host goes on.
// The bytes stay valid after the buffer is closed.
func (d *Device) AllocPinned(size int64) (*Buffer, []byte, error) {
	var host []byte
	buffer, err := d.allocWith(func(size int64) (backend.Block, error) {
		b, err := d.backend.Pinned(size)
		host = b.Host
		return b, err
	}, size, true)
	return buffer, host, err
}

func (d *Device) allocWith(alloc func(int64) (backend.Block, error), size int64, shared bool) (*Buffer, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	block, err := lifetime.AfterCollecting(func() (backend.Block, error) {
		block, err := alloc(size)
		if errors.Is(err, ErrOutOfMemory) {
			err = cmp.Or(d.freePools(), err)
		}
		return block, err
	})
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes on %s: %w", size, d.info.Name, err)
	}
	buffer := d.newBuffer(block)
	if shared {
		pointer := weak.Make(buffer)
		buffer.contents.Share(func() bool {
			b := pointer.Value()
			return b != nil && !b.life.Closed()
		})
	}
	return buffer, nil
}

// Wrap shares data with a device that computes in the host's memory.
func (d *Device) Wrap(data []byte) (*Buffer, error) {
	if !d.OnHost() {
		return nil, fmt.Errorf("device %s cannot share a Go slice; copy it instead", d.info.Name)
	}
	return d.allocWith(func(int64) (backend.Block, error) { return backend.HostBlock(data), nil }, int64(len(data)), true)
}

// WrapPointer describes memory on the device that someone else allocated and will free.
func (d *Device) WrapPointer(address uint64, size int64) (*Buffer, error) {
	if address == 0 && size > 0 {
		return nil, errors.New("the address is null")
	}
	if d.OnHost() {
		return d.Wrap(backend.ForeignBytes(address, size))
	}
	return d.allocWith(func(int64) (backend.Block, error) { return backend.Block{Address: address, Size: size}, nil }, size, true)
}

// OnHost reports whether the device's memory is the host's.
func (d *Device) OnHost() bool { return d.info.HostMemory }

func (d *Device) newBuffer(block backend.Block) *Buffer {
	held := &block
	buffer := &Buffer{device: d, address: block.Address, size: block.Size, block: held, contents: &failure.Contents{}}
	if block.Free == nil {
		// A cleanup would only keep Go's memory for one more collection.
		buffer.life = lifetime.New(func() error {
			*held = backend.Block{}
			return nil
		})
		return buffer
	}
	due := lifetime.Hold(buffer.size)
	buffer.life = lifetime.Adopt(buffer, func() error {
		freed := *held
		*held = backend.Block{}
		lifetime.Hold(-freed.Size)
		return freed.Free()
	}, d.life)
	if due {
		lifetime.Collect()
	}
	return buffer
}

// Device returns the device that b is on.
func (b *Buffer) Device() *Device { return b.device }

// Address returns the pointer with which kernels reach the first byte.
func (b *Buffer) Address() uint64 { return b.address }

// Size returns the number of bytes.
func (b *Buffer) Size() int64 { return b.size }

// Closed reports whether b has been closed.
func (b *Buffer) Closed() bool { return b.life.Closed() }

// exposed holds the buffers whose addresses have been given out, which the collector cannot follow.
var exposed sync.Map

// Expose keeps b until it or its device is closed.
func (b *Buffer) Expose() {
	if b.exposed.Swap(true) {
		return
	}
	if b.lender != nil {
		b.lender.exposed.Store(true)
	}
	exposed.Store(b, nil)
	if b.life.Closed() || b.device.closing.Load() {
		exposed.Delete(b)
	}
}

// Close frees b once the work that is queued on it is done.
func (b *Buffer) Close() error {
	defer exposed.Delete(b)
	if b.exposed.Load() && b.device.OnHost() && b.life.Acquire() {
		// Any work so far may find it by its address. A GPU's driver waits for all that by itself.
		counts := map[*backlog]uint64{}
		for _, backlog := range b.device.backlogs() {
			counts[backlog] = backlog.submitted.Load()
		}
		go func() {
			defer b.life.Release()
			for backlog, count := range counts {
				_ = backlog.host.WaitFor(context.Background(), count) // which only a context can fail
			}
		}()
	}
	return b.life.Close()
}

// Read fills dst from the given offset on. Like Write it acts at once, whatever the streams are doing.
func (b *Buffer) Read(offset int64, dst []byte) error {
	return b.access(offset, int64(len(dst)), func(part backend.Block) error { return b.device.backend.Read(dst, part) })
}

// Write copies src to the given offset.
func (b *Buffer) Write(offset int64, src []byte) error {
	return b.access(offset, int64(len(src)), func(part backend.Block) error { return b.device.backend.Write(part, src) })
}

func (b *Buffer) access(offset, size int64, do func(backend.Block) error) error {
	if offset < 0 || size > b.size-offset {
		return fmt.Errorf("%d bytes at offset %d lie outside a buffer of %d", size, offset, b.size)
	}
	if err := b.device.enter(); err != nil {
		return err
	}
	defer b.device.leave()
	if !b.life.Acquire() {
		return errTensorClosed
	}
	defer b.life.Release()
	if size == 0 {
		return nil
	}
	return do(b.block.Part(offset, size))
}
