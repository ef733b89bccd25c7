package cuda

import (
	"bytes"
	"cmp"
	"runtime"
	"unsafe"
)

// Properties describes a card.
type Properties struct {
	Name            string
	Major, Minor    int // the compute capability
	Multiprocessors int
	SharedBytes     int // the most that one block can ask for
	Memory          int64
}

// Values of CUdevice_attribute.
const (
	attributeMultiprocessors = 16
	attributeMajor           = 75
	attributeMinor           = 76
	attributeSharedOptIn     = 97
)

// Properties describes a card without making a context on it.
func (d *Driver) Properties(ordinal int) (Properties, error) {
	var device int32
	if err := d.call(cuDeviceGet, uintptr(unsafe.Pointer(&device)), uintptr(ordinal)); err != nil {
		return Properties{}, err
	}
	var p Properties
	name := make([]byte, 256)
	err := cmp.Or(
		d.call(cuDeviceGetName, uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)), uintptr(device)),
		d.call(cuDeviceTotalMem, uintptr(unsafe.Pointer(&p.Memory)), uintptr(device)),
	)
	attribute := func(which uintptr) int {
		var value int32
		err = cmp.Or(err, d.call(cuDeviceGetAttribute, uintptr(unsafe.Pointer(&value)), which, uintptr(device)))
		return int(value)
	}
	p.Name, p.Major, p.Minor = terminated(name), attribute(attributeMajor), attribute(attributeMinor)
	p.Multiprocessors, p.SharedBytes = attribute(attributeMultiprocessors), attribute(attributeSharedOptIn)
	return p, err
}

// terminated returns the C string at the start of buffer.
func terminated(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}

// Alloc returns the address of size bytes, at least one, on a 256-byte boundary. It allocates whole vectors of 16 bytes,
// as which kernels read unaligned rows.
func (c *Context) Alloc(size int64) (address uint64, err error) {
	err = c.call(cuMemAlloc, uintptr(unsafe.Pointer(&address)), uintptr((size+15)&^15))
	return address, err
}

// Free frees what Alloc gave. The driver first waits for the work of all streams.
func (c *Context) Free(address uint64) error { return c.call(cuMemFree, uintptr(address)) }

// Pin locks whole pages of the host's memory, and returns the address at which the device sees them.
func (c *Context) Pin(pages []byte) (address uint64, err error) {
	const deviceMap = 2
	if err := c.call(cuMemHostRegister, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)), deviceMap); err != nil {
		return 0, err
	}
	err = c.call(cuMemHostGetDevicePointer, uintptr(unsafe.Pointer(&address)), uintptr(unsafe.Pointer(&pages[0])), 0)
	if err != nil {
		return 0, cmp.Or(err, c.Unpin(pages))
	}
	return address, nil
}

// Unpin undoes Pin, and waits as Free does.
func (c *Context) Unpin(pages []byte) error {
	defer runtime.KeepAlive(pages)
	return c.call(cuMemHostUnregister, uintptr(unsafe.Pointer(&pages[0])))
}
