package ir

import (
	"encoding/binary"
	"strconv"
)

// Limits on a tile, well above what any device can hold in fast memory.
const (
	MaxRank     = 24
	MaxElements = 1 << 22
)

// Shape is the list of a tile's sizes, outermost first. Sizes need not be powers of two.
// The zero Shape is a scalar's.
type Shape struct {
	packed string // four bytes a size, so that shapes compare with ==
}

// ShapeOf returns the shape with the given sizes. Sizes outside [0, 2³¹) are clamped, so that Valid rejects them.
func ShapeOf(dims ...int) Shape {
	packed := make([]byte, 0, 32)
	for _, d := range dims {
		packed = binary.LittleEndian.AppendUint32(packed, uint32(min(max(d, 0), 1<<31-1)))
	}
	return Shape{string(packed)}
}

// Rank returns the number of axes.
func (s Shape) Rank() int { return len(s.packed) / 4 }

// Dim returns the size of an axis.
func (s Shape) Dim(axis int) int {
	d := s.packed[4*axis:]
	return int(d[0]) | int(d[1])<<8 | int(d[2])<<16 | int(d[3])<<24
}

// Dims returns the sizes in a new slice.
func (s Shape) Dims() []int {
	dims := make([]int, s.Rank())
	for axis := range dims {
		dims[axis] = s.Dim(axis)
	}
	return dims
}

// Size returns the number of elements of a valid shape.
func (s Shape) Size() int { return s.Stride(-1) }

// Stride returns the distance between neighbours along an axis, in row-major order.
func (s Shape) Stride(axis int) int {
	stride := 1
	for inner := axis + 1; inner < s.Rank(); inner++ {
		stride *= s.Dim(inner)
	}
	return stride
}

// WithDim returns s with one size changed.
func (s Shape) WithDim(axis, size int) Shape {
	dims := s.Dims()
	dims[axis] = size
	return ShapeOf(dims...)
}

// Valid reports whether every size is positive and the shape is within MaxRank and MaxElements.
func (s Shape) Valid() bool {
	size := 1
	for axis := range s.Rank() {
		size *= s.Dim(axis)
		if size < 1 || size > MaxElements {
			return false
		}
	}
	return s.Rank() <= MaxRank
}

// BroadcastsTo reports whether s is a scalar's shape, or has to's rank and sizes that are to's or 1.
func (s Shape) BroadcastsTo(to Shape) bool {
	if s.Rank() != to.Rank() {
		return s.Rank() == 0
	}
	for axis := range s.Rank() {
		if d := s.Dim(axis); d != 1 && d != to.Dim(axis) {
			return false
		}
	}
	return true
}

// List returns the sizes with commas between them.
func (s Shape) List() string { return joinInts(s.Dims()) }

func (s Shape) String() string { return "[" + s.List() + "]" }

func joinInts[T int | int64](list []T) string {
	return joinFunc(list, func(n T) string { return strconv.FormatInt(int64(n), 10) })
}
