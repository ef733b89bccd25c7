package thread

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// TensorMap says how to describe a tensor to the unit that copies tiles, given a launch's arguments.
// As in the hardware, axis 0 is the contiguous one, here and in the coordinates of a copy.
type TensorMap struct {
	Base    int // the parameter that points at the first element
	Elem    ir.Kind
	Sizes   []Quantity // in elements
	Strides []Quantity // in elements, for the axes from 1 on
	Box     []int      // the tile that one copy moves; in shared memory it is dense, with axis 0 fastest
	Swizzle int        // 0, 32, 64 or 128: see [Swizzled]; the box's axis 0 must then be as many bytes long
}

// Quantity is a number known at launch: Scale, times the signed parameter numbered Param unless that is negative.
type Quantity struct {
	Param int
	Scale int64
}

// Fixed returns the quantity n.
func Fixed(n int64) Quantity { return Quantity{Param: -1, Scale: n} }

// FromParam returns the quantity that a parameter holds.
func FromParam(index int) Quantity { return Quantity{Param: index, Scale: 1} }

func (q Quantity) String() string {
	if q.Param < 0 {
		return fmt.Sprint(q.Scale)
	}
	return fmt.Sprintf("%d*$%d", q.Scale, q.Param)
}

func (q Quantity) value(f *ir.Func, args []uint64) int64 {
	if q.Param < 0 {
		return q.Scale
	}
	return q.Scale * f.Body.Params[q.Param].Type.Elem.Signed(args[q.Param])
}

func (m TensorMap) String() string {
	return fmt.Sprintf("base=$%d elem=%v sizes=%v strides=%v box=%v swizzle=%d", m.Base, m.Elem, m.Sizes, m.Strides, m.Box, m.Swizzle)
}

// BoxBytes returns how many bytes one copy moves, those outside the tensor included.
func (m TensorMap) BoxBytes() int {
	bytes := m.Elem.Bytes()
	for _, n := range m.Box {
		bytes *= n
	}
	return bytes
}

// Swizzled returns where the byte at a shared address really is, under a swizzle of 0, 32, 64 or 128 bytes: the number
// of its 128-byte line is XORed into the number of its 16-byte chunk, as far as the swizzle has chunks.
func Swizzled(address, swizzle int) int { return address ^ address>>3&max(swizzle-16, 0) }

func isSwizzle(n int) bool { return n == 0 || n == 32 || n == 64 || n == 128 }

func (m TensorMap) check(f *ir.Func) error {
	params, rank := f.Body.Params, len(m.Box)
	if rank < 1 || rank > 5 || len(m.Sizes) != rank || len(m.Strides) != rank-1 {
		return fmt.Errorf("%d sizes and %d strides do not suit a box of %d axes", len(m.Sizes), len(m.Strides), rank)
	}
	for _, q := range slices.Concat(m.Sizes, m.Strides) {
		if q.Param >= len(params) || q.Param >= 0 && !params[q.Param].Type.Elem.IsInt() {
			return fmt.Errorf("parameter %d is no integer", q.Param)
		}
	}
	row := m.Box[0] * m.Elem.Bytes()
	switch {
	case m.Base < 0 || m.Base >= len(params) || params[m.Base].Type.Elem != ir.Ptr:
		return fmt.Errorf("parameter %d is no pointer", m.Base)
	case slices.Min(m.Box) < 1 || slices.Max(m.Box) > 256 || row%16 != 0:
		return fmt.Errorf("box %v needs sizes from 1 to 256, and rows of a multiple of 16 bytes", m.Box)
	case !isSwizzle(m.Swizzle) || m.Swizzle != 0 && row != m.Swizzle:
		return fmt.Errorf("a swizzle of %d bytes does not suit rows of %d", m.Swizzle, row)
	}
	return nil
}

// Tensor is what a TensorMap describes in one launch.
type Tensor struct {
	Address uint64
	Sizes   []uint64 // in elements
	Strides []uint64 // in bytes, for the axes from 1 on
}

// Resolve works the recipe out for the arguments of f, and checks the result against the hardware's limits.
// An empty tensor has no map.
func (m TensorMap) Resolve(f *ir.Func, args []uint64) (Tensor, error) {
	return m.ResolveIn(Tensor{}, f, args)
}

// ResolveIn is Resolve in the room of t's lists.
func (m TensorMap) ResolveIn(t Tensor, f *ir.Func, args []uint64) (Tensor, error) {
	t.Address, t.Sizes, t.Strides = args[m.Base], t.Sizes[:0], t.Strides[:0]
	name := f.Body.Params[m.Base].Name
	if t.Address%16 != 0 {
		return t, fmt.Errorf("%s must be aligned to 16 bytes for TMA", name)
	}
	for _, q := range m.Sizes {
		size := q.value(f, args)
		if size < 1 || size > 1<<32 {
			return t, fmt.Errorf("%s has an axis of %d elements, but TMA needs 1 to 2^32", name, size)
		}
		t.Sizes = append(t.Sizes, uint64(size))
	}
	for _, q := range m.Strides {
		stride := q.value(f, args) * int64(m.Elem.Bytes())
		if stride < 0 || stride >= 1<<40 || stride%16 != 0 {
			return t, fmt.Errorf("%s has a stride of %d bytes, but TMA needs a multiple of 16 below 2^40", name, stride)
		}
		t.Strides = append(t.Strides, uint64(stride))
	}
	return t, nil
}
