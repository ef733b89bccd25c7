package cuda

import (
	"bytes"
	"cmp"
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
