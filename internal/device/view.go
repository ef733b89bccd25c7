package device

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device/backend"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// View is a strided array in a buffer. Its slices never change.
type View struct {
	Buffer         *Buffer
	Elem           front.Elem
	Offset         int64   // of the first element, in bytes
	Sizes, Strides []int64 // in elements
}

// Tensor is a view that the public package can give methods to.
type Tensor struct{ view View }

// Tensor returns v as a tensor.
func (v View) Tensor() *Tensor { return &Tensor{v} }

// View returns what t is.
func (t *Tensor) View() View { return t.view }

// Byte is the element type of raw memory.
var Byte = front.Elem{Kind: ir.I8, Unsigned: true}

// maxBytes bounds sizes and offsets, far above any memory and low enough that sums of them do not overflow.
const maxBytes = 1 << 56

// Bytes returns the room that a row-major array takes.
func Bytes(elem front.Elem, sizes []int64) (int64, error) {
	bytes, bound := int64(elem.Kind.Bytes()), 1.0
	for _, size := range sizes {
		if size < 0 {
			return 0, fmt.Errorf("shape %v has a negative size", sizes)
		}
		bytes, bound = bytes*size, bound*float64(max(size, 1))
	}
	if bound > maxBytes {
		return 0, fmt.Errorf("shape %v has too many elements", sizes)
	}
	return bytes, nil
}

// RowMajor returns the view of b's first elements in which the last axis is contiguous.
func (b *Buffer) RowMajor(elem front.Elem, sizes []int64) View {
	strides, stride := make([]int64, len(sizes)), int64(1)
	for axis, size := range slices.Backward(sizes) {
		strides[axis], stride = stride, stride*max(size, 1)
	}
	return View{Buffer: b, Elem: elem, Sizes: sizes, Strides: strides}
}

// NewView returns a new row-major array of zeros.
func (d *Device) NewView(elem front.Elem, sizes []int64) (View, error) {
	bytes, err := Bytes(elem, sizes)
	if err != nil {
		return View{}, err
	}
	buffer, err := d.Alloc(bytes)
	return buffer.RowMajor(elem, sizes), err
}

// Len returns the number of elements.
func (v View) Len() int64 {
	count := int64(1)
	for _, size := range v.Sizes {
		count *= size
	}
	return count
}

func (v View) width() int64 { return int64(v.Elem.Kind.Bytes()) }

// Check reports whether every element lies within the buffer.
func (v View) Check() error {
	if len(v.Sizes) != len(v.Strides) {
		return fmt.Errorf("shape %v and strides %v differ in length", v.Sizes, v.Strides)
	}
	if _, err := Bytes(v.Elem, v.Sizes); err != nil {
		return err
	}
	far := math.Abs(float64(v.Offset))
	for axis, size := range v.Sizes {
		far += float64(max(size-1, 1)) * math.Abs(float64(v.Strides[axis]))
	}
	start, end := v.extent()
	if len(v.Sizes) == 0 {
		end = start // a bare pointer may stand at the end of its buffer
	}
	if far > maxBytes || start < 0 || end > v.Buffer.size {
		return fmt.Errorf("shape %v with strides %v at element %d reaches outside the %d elements of its memory",
			v.Sizes, v.Strides, v.Offset/v.width(), v.Buffer.size/v.width())
	}
	return nil
}

// Layout returns one word for the type and the shape, and the strides unless they are row-major, as in F16[4,8]/[1,4].
func (v View) Layout() string {
	text := compile.ElemName(v.Elem) + fmt.Sprint(v.Sizes)
	if !v.IsRowMajor() {
		text += "/" + fmt.Sprint(v.Strides)
	}
	return strings.ReplaceAll(text, " ", ",")
}

// extent returns the bytes of the buffer among which the elements lie.
func (v View) extent() (start, end int64) {
	first, last := compile.Extent(v.Sizes, v.Strides)
	return v.Offset + first*v.width(), v.Offset + (last+1)*v.width()
}

// IsRowMajor reports whether the elements follow one another in memory, last axis first.
func (v View) IsRowMajor() bool {
	_, run := v.runs()
	return run == v.Len() || v.Len() == 0
}

// runs returns how many axes are left outside the longest runs of neighbouring elements, and the length of those.
func (v View) runs() (outer int, run int64) {
	outer, run = len(v.Sizes), 1
	for outer > 0 && (v.Sizes[outer-1] == 1 || v.Strides[outer-1] == run) {
		outer--
		run *= v.Sizes[outer]
	}
	return outer, run
}

// eachRun visits the runs of neighbouring elements in row-major order, in bytes of the buffer.
func (v View) eachRun(visit func(offset, size int64)) {
	outer, run := v.runs()
	var walk func(axis int, offset int64)
	walk = func(axis int, offset int64) {
		if axis == outer {
			visit(offset, run*v.width())
			return
		}
		for i := range v.Sizes[axis] {
			walk(axis+1, offset+i*v.Strides[axis]*v.width())
		}
	}
	walk(0, v.Offset)
}

// inMemoryOrder returns the same elements with the axes sorted by stride, which makes their runs longest.
func (v View) inMemoryOrder() View {
	order := make([]int, len(v.Sizes))
	for axis := range order {
		order[axis] = axis
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(v.Strides[b], v.Strides[a]) })
	return v.Permute(order)
}

// Permute returns v with its axis order[i] as axis i.
func (v View) Permute(order []int) View {
	sizes, strides := make([]int64, len(order)), make([]int64, len(order))
	for i, axis := range order {
		sizes[i], strides[i] = v.Sizes[axis], v.Strides[axis]
	}
	v.Sizes, v.Strides = sizes, strides
	return v
}

// Read copies the elements to dst in row-major order. Like Write it acts at once, whatever the streams are doing.
func (v View) Read(dst []byte) error {
	if err := v.checkLength(dst); err != nil {
		return err
	}
	if v.IsRowMajor() {
		return v.Buffer.Read(v.Offset, dst)
	}
	start, end := v.extent()
	return v.Buffer.access(start, end-start, func(part backend.Block) error {
		image := part.Host
		if image == nil {
			image = make([]byte, end-start)
			if err := v.Buffer.device.backend.Read(image, part); err != nil {
				return err
			}
		}
		v.eachRun(func(offset, size int64) { dst = dst[copy(dst, image[offset-start:][:size]):] })
		return nil
	})
}

// Write sets the elements from src, in row-major order. It leaves the bytes between them alone.
func (v View) Write(src []byte) error {
	if err := v.checkLength(src); err != nil {
		return err
	}
	if v.IsRowMajor() {
		return v.Buffer.Write(v.Offset, src)
	}
	start, end := v.extent()
	return v.Buffer.access(start, end-start, func(part backend.Block) (err error) {
		image := part.Host
		if image == nil {
			image = make([]byte, end-start)
		}
		v.eachRun(func(offset, size int64) { src = src[copy(image[offset-start:][:size], src):] })
		if part.Host == nil {
			v.inMemoryOrder().eachRun(func(offset, size int64) {
				if err == nil {
					err = v.Buffer.device.backend.Write(part.Part(offset-start, size), image[offset-start:][:size])
				}
			})
		}
		return err
	})
}

func (v View) checkLength(data []byte) error {
	if count := int64(len(data)) / v.width(); count != v.Len() {
		return fmt.Errorf("the slice has %d elements, and a tensor of shape %v has %d", count, v.Sizes, v.Len())
	}
	return nil
}

// checkCopy reports whether a stream can copy src to dst as one run of bytes.
func checkCopy(dst, src View) error {
	switch {
	case dst.Elem != src.Elem || !slices.Equal(dst.Sizes, src.Sizes):
		return fmt.Errorf("cannot copy %s%v to %s%v", compile.ElemName(src.Elem), src.Sizes, compile.ElemName(dst.Elem), dst.Sizes)
	case !dst.IsRowMajor() || !src.IsRowMajor():
		return errors.New("a stream copies only row-major tensors without gaps")
	}
	to, from := int64(dst.Buffer.address)+dst.Offset, int64(src.Buffer.address)+src.Offset
	oneSpace := dst.Buffer.device == src.Buffer.device || dst.Buffer.device.OnHost() && src.Buffer.device.OnHost()
	if oneSpace && max(to, from)-min(to, from) < dst.Len()*dst.width() {
		return errors.New("cannot copy between tensors that overlap")
	}
	return nil
}
