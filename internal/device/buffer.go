package device

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/tilego/tilego/internal/interp/memory"
)

// ErrOutOfMemory is the cause of an error from a device that is full.
var ErrOutOfMemory = errors.New("out of memory")

var errTensorClosed = fmt.Errorf("the tensor is %w", ErrClosed)

// Buffer is memory on a device.
type Buffer struct {
	device  *Device
	address uint64
	size    int64
	block   *block // only to be read while life is acquired
	life    *resource
}

// Alloc returns size bytes of zeros, which start on a 256-byte boundary.
func (d *Device) Alloc(size int64) (*Buffer, error) { return d.allocWith(d.backend.alloc, size) }

// AllocPinned is Alloc in the host's memory, from and to which a stream can copy while the host goes on.
// The bytes stay valid after the buffer is closed.
func (d *Device) AllocPinned(size int64) (*Buffer, []byte, error) {
	var host []byte
	buffer, err := d.allocWith(func(size int64) (block, error) {
		b, err := d.backend.pinned(size)
		host = b.host
		return b, err
	}, size)
	return buffer, host, err
}

func (d *Device) allocWith(alloc func(int64) (block, error), size int64) (*Buffer, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	b, err := alloc(size)
	// The collector does not feel a device's memory filling up, and its cleanups take a moment to run.
	for try := 0; try < 2 && errors.Is(err, ErrOutOfMemory); try++ {
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
		b, err = alloc(size)
	}
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes on %s: %w", size, d.info.Name, err)
	}
	return d.newBuffer(b), nil
}

// Wrap shares data with a device that computes in the host's memory.
func (d *Device) Wrap(data []byte) (*Buffer, error) {
	if !d.OnHost() {
		return nil, fmt.Errorf("device %s cannot share a Go slice; copy it instead", d.info.Name)
	}
	return d.allocWith(func(int64) (block, error) { return hostBlock(data), nil }, int64(len(data)))
}

// WrapPointer describes memory on the device that someone else allocated and will free.
func (d *Device) WrapPointer(address uint64, size int64) (*Buffer, error) {
	if address == 0 && size > 0 {
		return nil, errors.New("the address is null")
	}
	if d.OnHost() {
		return d.Wrap(foreignBytes(address, size))
	}
	return d.allocWith(func(int64) (block, error) { return block{address: address, size: size}, nil }, size)
}

// OnHost reports whether the device's memory is the host's.
func (d *Device) OnHost() bool {
	_, ok := d.backend.(*host)
	return ok
}

func (d *Device) newBuffer(b block) *Buffer {
	held := &b
	buffer := &Buffer{device: d, address: b.address, size: b.size, block: held}
	free := func() (err error) {
		if held.free != nil {
			err = held.free()
		}
		*held = block{}
		return err
	}
	if b.free == nil {
		// A cleanup would only keep Go's memory for one more collection.
		buffer.life = &resource{free: free}
	} else {
		buffer.life = adopt(d.life, buffer, free)
	}
	return buffer
}

// Device returns the device that b is on.
func (b *Buffer) Device() *Device { return b.device }

// Address returns the pointer with which kernels reach the first byte.
func (b *Buffer) Address() uint64 { return b.address }

// Size returns the number of bytes.
func (b *Buffer) Size() int64 { return b.size }

// Close frees b once the work that is queued on it is done.
func (b *Buffer) Close() error { return b.life.close() }

// Read fills dst from the given offset on. Like Write it acts at once, whatever the streams are doing.
func (b *Buffer) Read(offset int64, dst []byte) error {
	return b.access(offset, int64(len(dst)), func(held block) error { return b.device.backend.read(dst, held, offset) })
}

// Write copies src to the given offset.
func (b *Buffer) Write(offset int64, src []byte) error {
	return b.access(offset, int64(len(src)), func(held block) error { return b.device.backend.write(held, offset, src) })
}

func (b *Buffer) access(offset, size int64, do func(block) error) error {
	if offset < 0 || size > b.size-offset {
		return fmt.Errorf("%d bytes at offset %d lie outside a buffer of %d", size, offset, b.size)
	}
	if err := b.device.enter(); err != nil {
		return err
	}
	defer b.device.leave()
	if !b.life.acquire() {
		return errTensorClosed
	}
	defer b.life.release()
	if size == 0 {
		return nil
	}
	return do(*b.block)
}

// part returns size bytes of the block from offset on.
func (b block) part(offset, size int64) block {
	part := block{address: b.address + uint64(offset), size: size}
	if b.host != nil {
		part.host = b.host[offset:][:size]
	}
	return part
}

func hostBlock(data []byte) block {
	return block{address: memory.Buffer{Data: data}.Address(), size: int64(len(data)), host: data}
}
