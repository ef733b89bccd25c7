package cuda

import (
	"fmt"
	"math/bits"
	"unsafe"
)

// TensorMap is a CUtensorMap, with which the tensor memory accelerator copies boxes of an array.
type TensorMap [128]byte

// Array describes a strided array and its boxes. Its lists have the innermost axis first.
type Array struct {
	Address      uint64
	ElementBytes int
	Sizes        []uint64 // in elements, each at least 1
	Strides      []uint64 // in bytes, for all axes but the innermost
	Box          []int    // in elements
	SwizzleBytes int      // 0, 32, 64 or 128
}

// Values of the enumerations that cuTensorMapEncodeTiled takes. Copies move bits, so only an element's width matters.
var dataTypes = map[int]uintptr{1: 0, 2: 1, 4: 2, 8: 4}

const (
	noInterleave   = 0
	promote128     = 2
	fillWithZeros  = 0
	tensorMapAlign = 128
	maxTensorRank  = 5
)

// EncodeTensorMap returns the map of an array.
func (c *Context) EncodeTensorMap(a Array) (*TensorMap, error) {
	room := make([]byte, unsafe.Sizeof(TensorMap{})+tensorMapAlign)
	m := (*TensorMap)(room[-uintptr(unsafe.Pointer(&room[0]))%tensorMapAlign:])

	// The driver wants no null list, not even an empty one.
	var strides [maxTensorRank]uint64
	copy(strides[:], a.Strides)
	var box [maxTensorRank]uint32
	for axis, size := range a.Box {
		box[axis] = uint32(size)
	}
	steps := [maxTensorRank]uint32{1, 1, 1, 1, 1}
	swizzle := bits.Len(uint(a.SwizzleBytes / 32))

	err := c.call(cuTensorMapEncodeTiled, uintptr(unsafe.Pointer(m)), dataTypes[a.ElementBytes], uintptr(len(a.Sizes)),
		uintptr(a.Address), uintptr(unsafe.Pointer(&a.Sizes[0])), uintptr(unsafe.Pointer(&strides)),
		uintptr(unsafe.Pointer(&box)), uintptr(unsafe.Pointer(&steps)), noInterleave, uintptr(swizzle), promote128, fillWithZeros)
	if err != nil {
		return nil, fmt.Errorf("%w, for %+v", err, a)
	}
	return m, nil
}
