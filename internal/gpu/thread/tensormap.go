package thread

import (
	"fmt"
	"math"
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

// Quantity is a number known at launch: Scale times its factors. A factor is the number of a signed parameter, or −1−a
// for the number of programs along axis a.
type Quantity struct {
	Scale   int64
	Factors []int
}

// The limits of a quantity, and of a size. Coordinates are 32 bits wide, and a tile may reach beyond the size.
const (
	MaxFactors    = 4
	MaxTensorSize = math.MaxInt32 - ir.MaxElements
)

// Fixed returns the quantity n.
func Fixed(n int64) Quantity { return Quantity{Scale: n} }

// FromParam returns the quantity that a parameter holds.
func FromParam(index int) Quantity { return Quantity{1, []int{index}} }

// FromGrid returns the number of programs along an axis.
func FromGrid(axis int) Quantity { return FromParam(-1 - axis) }

// Times returns the product of two quantities.
func (q Quantity) Times(other Quantity) Quantity {
	return Quantity{q.Scale * other.Scale, slices.Concat(q.Factors, other.Factors)}
}

func (q Quantity) String() string {
	text := fmt.Sprint(q.Scale)
	for _, factor := range q.Factors {
		text += fmt.Sprintf("*$%d", factor)
	}
	return text
}

// value saturates, so that a product which overflows is refused.
func (q Quantity) value(f *ir.Func, grid [3]int, args []uint64) int64 {
	const huge = 1 << 52
	product := float64(q.Scale)
	for _, factor := range q.Factors {
		if factor < 0 {
			product *= float64(max(grid[-1-factor], 1))
		} else {
			product *= float64(f.Body.Params[factor].Type.Elem.Signed(args[factor]))
		}
	}
	return int64(max(min(product, huge), -huge))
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
		for _, factor := range q.Factors {
			if factor < -3 || factor >= len(params) || factor >= 0 && !params[factor].Type.Elem.IsInt() {
				return fmt.Errorf("parameter %d is no integer", factor)
			}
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

// Resolve works the recipe out for a launch of f, and checks the result against the hardware's limits.
// An empty tensor has no map.
func (m TensorMap) Resolve(f *ir.Func, grid [3]int, args []uint64) (Tensor, error) {
	t, name := Tensor{Address: args[m.Base]}, f.Body.Params[m.Base].Name
	if t.Address%16 != 0 {
		return t, fmt.Errorf("%s must be aligned to 16 bytes for bulk copies", name)
	}
	for _, q := range m.Sizes {
		size := q.value(f, grid, args)
		if size < 1 || size > MaxTensorSize {
			return t, fmt.Errorf("%s has an axis of %d elements, but bulk copies need 1 to %d", name, size, MaxTensorSize)
		}
		t.Sizes = append(t.Sizes, uint64(size))
	}
	for _, q := range m.Strides {
		stride := q.value(f, grid, args) * int64(m.Elem.Bytes())
		if stride < 0 || stride >= 1<<40 || stride%16 != 0 {
			return t, fmt.Errorf("%s has a stride of %d bytes, but bulk copies need a multiple of 16 below 2^40", name, stride)
		}
		t.Strides = append(t.Strides, uint64(stride))
	}
	return t, nil
}
