package tilego

import (
	"fmt"
	"math"
	"slices"

	"github.com/tilego/tilego/internal/device"
)

// Slice returns the view of t from start up to end along an axis.
func (t *Tensor[T]) Slice(axis, start, end int) (*Tensor[T], error) {
	shape := t.Shape()
	if axis < 0 || axis >= len(shape) || start < 0 || start > end || end > shape[axis] {
		return nil, fmt.Errorf("shape %v has no part from %d up to %d along axis %d", shape, start, end, axis)
	}
	shape[axis] = end - start
	return t.Strided(start*t.Strides()[axis], shape, t.Strides())
}

// At returns the view of t at one index of its first axis, which the view lacks.
func (t *Tensor[T]) At(index int) (*Tensor[T], error) {
	shape, strides := t.Shape(), t.Strides()
	if len(shape) == 0 || index < 0 || index >= shape[0] {
		return nil, fmt.Errorf("shape %v has no index %d along axis 0", shape, index)
	}
	return t.Strided(index*strides[0], shape[1:], strides[1:])
}

// Permute returns the view whose axis i is t's axis order[i]. Permute(1, 0) transposes a matrix.
func (t *Tensor[T]) Permute(order ...int) (*Tensor[T], error) {
	valid := len(order) == len(t.view().Sizes)
	for axis := range order {
		valid = valid && slices.Contains(order, axis)
	}
	if !valid {
		return nil, fmt.Errorf("%v is no order of the axes of shape %v", order, t.Shape())
	}
	return tensorOf[T](t.view().Permute(order)), nil
}

// Reshape returns a view of the same elements in another shape. t must be row-major without gaps.
// One size may be −1, and is then what the others leave.
func (t *Tensor[T]) Reshape(shape ...int) (*Tensor[T], error) {
	sizes := convertInts[int64](shape)
	if free := slices.Index(sizes, -1); free >= 0 {
		sizes[free] = t.view().Len()
		for _, size := range slices.Concat(sizes[:free], sizes[free+1:]) {
			if size <= 0 {
				return nil, fmt.Errorf("cannot reshape %v to %v: the sizes beside −1 must be positive", t.Shape(), shape)
			}
			sizes[free] /= size
		}
	}
	view := t.view().Buffer.RowMajor(t.view().Elem, sizes)
	view.Offset = t.view().Offset
	if _, err := device.Bytes(view.Elem, view.Sizes); err != nil || view.Len() != t.view().Len() {
		return nil, fmt.Errorf("cannot reshape %v to %v", t.Shape(), shape)
	}
	if !t.view().IsRowMajor() {
		return nil, fmt.Errorf("cannot reshape a view of shape %v and strides %v without a copy", t.Shape(), t.Strides())
	}
	return tensorOf[T](view), nil
}

// Strided returns any view of t's memory: its first element is offset elements after t's, and its strides, in
// elements, may be zero or negative.
func (t *Tensor[T]) Strided(offset int, shape, strides []int) (*Tensor[T], error) {
	view, width := t.view(), int64(t.view().Elem.Kind.Bytes())
	view.Sizes, view.Strides = convertInts[int64](shape), convertInts[int64](strides)
	if !slices.Contains(shape, 0) { // an empty view has no first element, and stays where it is
		view.Offset += int64(offset) * width
		if math.Abs(float64(offset)) > float64(view.Buffer.Size()) || view.Offset+width > view.Buffer.Size() {
			return nil, fmt.Errorf("offset %d lies outside the tensor's memory", offset)
		}
	}
	if err := view.Check(); err != nil {
		return nil, err
	}
	return tensorOf[T](view), nil
}
