package cuda

import (
	"fmt"
	"math/bits"
	"runtime"
	"sync"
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

// NewTensorMap returns a map that is yet to be encoded.
func NewTensorMap() *TensorMap {
	room := make([]byte, unsafe.Sizeof(TensorMap{})+tensorMapAlign)
	return (*TensorMap)(room[-uintptr(unsafe.Pointer(&room[0]))%tensorMapAlign:])
}

// encoding holds the arguments of cuTensorMapEncodeTiled, which would otherwise be allocated at each call.
type encoding struct {
	sizes, strides [maxTensorRank]uint64
	box, steps     [maxTensorRank]uint32
	args           [12]uintptr
}

var encodings = sync.Pool{New: func() any { return &encoding{steps: [...]uint32{1, 1, 1, 1, 1}} }}

// EncodeTensorMap makes m the map of an array.
func (c *Context) EncodeTensorMap(m *TensorMap, a Array) error {
	e := encodings.Get().(*encoding)
	defer encodings.Put(e)
	defer runtime.KeepAlive(m)
	rank := copy(e.sizes[:], a.Sizes)
	copy(e.strides[:], a.Strides)
	for axis, size := range a.Box {
		e.box[axis] = uint32(size)
	}
	e.args = [...]uintptr{
		uintptr(unsafe.Pointer(m)), dataTypes[a.ElementBytes], uintptr(rank), uintptr(a.Address),
		uintptr(unsafe.Pointer(&e.sizes)), uintptr(unsafe.Pointer(&e.strides)), uintptr(unsafe.Pointer(&e.box)), uintptr(unsafe.Pointer(&e.steps)),
		noInterleave, uintptr(bits.Len(uint(a.SwizzleBytes / 32))), promote128, fillWithZeros,
	}
	if err := c.driver.check(cuTensorMapEncodeTiled, c.status(cuTensorMapEncodeTiled, e.args[:])); err != nil {
		return fmt.Errorf("%w, for sizes %v, strides %v and box %v", err, e.sizes[:rank], e.strides[:rank-1], e.box[:rank])
	}
	return nil
}
