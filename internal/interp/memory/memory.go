// Package memory lets the interpreter and the simulator follow a kernel's pointers without trusting them.
//
// A pointer is the real address of host memory, so that a kernel may store it, load it and cast it. It is only
// ever followed by finding the buffer that holds it.
package memory

import "unsafe"

// Buffer is memory that a launch may touch.
type Buffer struct {
	Name string // the argument that it came from, for messages
	Data []byte
}

// Address returns the pointer with which a kernel reaches the buffer's first byte.
func (b Buffer) Address() uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b.Data)))) }

// Map is all the memory of a launch. Its buffers may overlap.
type Map []Buffer

// Bytes returns the size bytes at address, or nil unless one buffer holds them all.
func (m Map) Bytes(address uint64, size int) []byte {
	for _, b := range m {
		if offset := address - b.Address(); offset < uint64(len(b.Data)) && size <= len(b.Data)-int(offset) {
			return b.Data[offset:][:size]
		}
	}
	return nil
}

// Nearest returns the buffer closest to address and the distance from its start, to explain a bad access.
func (m Map) Nearest(address uint64) (nearest Buffer, offset int64) {
	least := ^uint64(0)
	for _, b := range m {
		start := b.Address()
		if distance := min(start-address, address-start-min(address-start, uint64(len(b.Data)))); distance < least {
			least, nearest, offset = distance, b, int64(address-start)
		}
	}
	return nearest, offset
}
