package vulkan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// buffer has an allocation of its own.
type buffer struct {
	handle, memory handle
	address        uint64
	size           int64
	host           []byte // if it is mapped
}

// The properties of a memory type.
const (
	deviceLocal  = 1
	hostCoherent = 2 | 4
	hostCached   = 8
)

const (
	alignment    = 256
	stagingBytes = 16 << 20
)

func (d *Device) readMemoryTypes() {
	properties := new([65]uint64)
	d.api.do("GetPhysicalDeviceMemoryProperties", d.physical, uintptr(unsafe.Pointer(properties)))
	words := (*[130]uint32)(unsafe.Pointer(properties))
	for i := range words[0] {
		d.types = append(d.types, words[1+2*i])
	}
}

// memoryType returns the first of the allowed types that has the best of the wanted sets of properties.
func (d *Device) memoryType(allowed uint32, wanted []uint32) (uint32, error) {
	for _, want := range wanted {
		for i, has := range d.types {
			if allowed>>i&1 != 0 && has&want == want {
				return uint32(i), nil
			}
		}
	}
	return 0, errors.New("the device has no suitable kind of memory")
}

// newBuffer allocates memory, or else adopts the host's pages.
func (d *Device) newBuffer(size int64, pages []byte, wanted ...uint32) (*buffer, error) {
	if size > d.maxAllocation {
		return nil, fmt.Errorf("%w, %d bytes", ErrTooLarge, d.maxAllocation)
	}
	const transfers, storage, addressed = 1 | 2, 0x20, 0x20000
	info := struct {
		header
		flags    uint32
		size     int64
		usage    uint32
		unshared [5]uint32
	}{header: header{sType: 12}, size: size, usage: transfers | storage | addressed}
	if pages != nil {
		info.next = unsafe.Pointer(&record{header{sType: 1000072000}, [256]uint32{hostAllocation}})
	}
	b := &buffer{size: size, host: pages}
	var err error
	b.handle, err = object(d, "CreateBuffer", info)
	if err == nil {
		err = d.back(b, wanted)
	}
	if err != nil {
		d.release(b)
		return nil, err
	}
	b.address = uint64(d.api.do("GetBufferDeviceAddress", d.handle, uintptr(unsafe.Pointer(&struct {
		header
		buffer handle
	}{header{sType: 1000244001}, b.handle}))))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.buffers = slices.Insert(d.buffers, d.after(b.address), b)
	return b, nil
}

const hostAllocation = 0x80 // a type of external memory

// back gives a buffer its memory.
func (d *Device) back(b *buffer, wanted []uint32) error {
	var needs struct {
		size, alignment int64
		types           uint32
	}
	d.api.do("GetBufferMemoryRequirements", d.handle, b.handle, uintptr(unsafe.Pointer(&needs)))
	const withAddress = 2
	flags := &record{header{sType: 1000060000}, [256]uint32{withAddress}}
	if b.host != nil {
		importable := &record{header: header{sType: 1000178001}}
		err := d.api.try("GetMemoryHostPointerPropertiesEXT", d.handle, hostAllocation, uintptr(unsafe.Pointer(&b.host[0])), uintptr(unsafe.Pointer(importable)))
		if err != nil {
			return err
		}
		needs.size, needs.types, flags.next = b.size, needs.types&importable.words[0], unsafe.Pointer(&struct {
			header
			kind  uint32
			pages *byte
		}{header{sType: 1000178000}, hostAllocation, &b.host[0]})
	}
	index, err := d.memoryType(needs.types, wanted)
	if err != nil {
		return err
	}
	b.memory, err = object(d, "AllocateMemory", struct {
		header
		size  int64
		index uint32
	}{header{5, unsafe.Pointer(flags)}, needs.size, index})
	if err != nil {
		return err
	}
	if err := d.api.try("BindBufferMemory", d.handle, b.handle, b.memory, 0); err != nil {
		return err
	}
	mappable := slices.ContainsFunc(wanted, func(want uint32) bool { return want&hostCoherent != 0 && d.types[index]&want == want })
	if b.host != nil || !mappable {
		return nil
	}
	var mapped *byte
	if err := d.api.try("MapMemory", d.handle, b.memory, 0, uintptr(b.size), 0, uintptr(unsafe.Pointer(&mapped))); err != nil {
		return err
	}
	b.host = unsafe.Slice(mapped, b.size)
	return nil
}

func (d *Device) release(b *buffer) {
	d.destroy("DestroyBuffer", b.handle)
	d.destroy("FreeMemory", b.memory)
}

// after returns the index of the first buffer that starts beyond an address.
func (d *Device) after(address uint64) int {
	i, _ := slices.BinarySearchFunc(d.buffers, address+1, func(b *buffer, address uint64) int { return cmp.Compare(b.address, address) })
	return i
}

// find returns the buffer that holds some bytes, and their offset in it.
func (d *Device) find(address uint64, size int64) (*buffer, int64, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if i := d.after(address); i > 0 {
		if b := d.buffers[i-1]; address+uint64(size) <= b.address+uint64(b.size) {
			return b, int64(address - b.address), nil
		}
	}
	return nil, 0, fmt.Errorf("the %d bytes at %#x were not allocated on this device", size, address)
}

// Alloc returns the address of size bytes of zeros, which is a multiple of 256.
func (d *Device) Alloc(size int64) (uint64, error) {
	wanted := []uint32{deviceLocal | hostCoherent | hostCached, deviceLocal}
	if d.Staged {
		wanted = wanted[1:]
	}
	b, err := d.newBuffer((min(size, 1<<62)+2*alignment-1)/alignment*alignment, nil, wanted...)
	if err != nil {
		return 0, err
	}
	clear(b.host)
	if b.host == nil {
		err = cmp.Or(d.transfers.zero(b), d.transfers.Finish(context.Background()))
	}
	return (b.address + alignment - 1) / alignment * alignment, err
}

// Pin makes whole pages of the host's memory reachable, and returns their address on the device.
func (d *Device) Pin(pages []byte) (uint64, error) {
	if !d.extensions[hostMemoryExtension] {
		return 0, errors.New("pinned memory needs " + hostMemoryExtension + ", which this device lacks")
	}
	b, err := d.newBuffer(int64(len(pages)), pages, hostCoherent)
	if err != nil {
		return 0, err
	}
	return b.address, nil
}

// Free waits for the device's work, and frees what Alloc or Pin gave.
func (d *Device) Free(address uint64) error {
	b, _, err := d.find(address, 1)
	if err != nil {
		return err
	}
	err = d.waitIdle()
	d.mu.Lock()
	defer d.mu.Unlock()
	i := d.after(address)
	d.buffers = slices.Delete(d.buffers, i-1, i)
	d.release(b)
	return err
}

// Read fills dst at once, whatever Compute is doing.
func (d *Device) Read(dst []byte, address uint64) error { return d.transfer(dst, address, false) }

// Write is the reverse.
func (d *Device) Write(address uint64, src []byte) error { return d.transfer(src, address, true) }

func (d *Device) transfer(data []byte, address uint64, toDevice bool) error {
	b, offset, err := d.find(address, int64(len(data)))
	switch {
	case err != nil:
		return err
	case b.host != nil && toDevice:
		copy(b.host[offset:], data)
		return nil
	case b.host != nil:
		copy(data, b.host[offset:])
		return nil
	}
	d.stagingMu.Lock()
	defer d.stagingMu.Unlock()
	if d.staging == nil {
		d.staging, err = d.newBuffer(stagingBytes, nil, hostCoherent|hostCached, hostCoherent)
		if err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(data, stagingBytes) {
		dst, src := d.staging.address, address
		if toDevice {
			dst, src = src, dst
			copy(d.staging.host, chunk)
		}
		if err := cmp.Or(d.transfers.Copy(dst, src, int64(len(chunk))), d.transfers.Finish(context.Background())); err != nil {
			return err
		}
		address += uint64(len(chunk))
		if !toDevice {
			copy(chunk, d.staging.host)
		}
	}
	return nil
}
