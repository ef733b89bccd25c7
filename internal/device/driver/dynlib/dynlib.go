// Package dynlib loads a vendor's shared library at run time, with no cgo.
package dynlib

import (
	"cmp"
	"unsafe"
)

// Library is a loaded library.
type Library struct{ handle uintptr }

// Open loads the first of names that it can, or returns what is wrong with the first.
func Open(names ...string) (Library, error) {
	var first error
	for _, name := range names {
		library, err := open(name)
		if err == nil {
			return library, nil
		}
		first = cmp.Or(first, err)
	}
	return Library{}, first
}

// String copies a C string, which may be nil.
func String(text *byte) string {
	length := 0
	for text != nil && *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(text, length))
}
