package tilego

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
)

// Tensor is a strided array on a device. Its views share its memory.
type Tensor[T Element] device.Tensor

func tensorOf[T Element](v device.View) *Tensor[T] { return (*Tensor[T])(v.Tensor()) }

func (t *Tensor[T]) view() device.View { return (*device.Tensor)(t).View() }

// Zeros returns a row-major tensor of zeros.
func Zeros[T Element](d *Device, shape ...int) (*Tensor[T], error) {
	return newTensor[T](d, shape, d.inner().Alloc)
}

// Empty returns a row-major tensor whose elements are not set, from a pool that s keeps. Close gives it back, and the next
// Empty can have it at once, while work on it is still queued. Once the pool is warm neither waits for the device.
//
// Another stream may use the tensor after an event that s records from now on. The pool is freed with s, or when the device is full.
func Empty[T Element](s *Stream, shape ...int) (*Tensor[T], error) {
	if s == nil {
		return nil, device.ErrNoStream
	}
	return newTensor[T](s.Device(), shape, s.inner().Lend)
}

// FromSlice returns a row-major tensor with a copy of data. With no shape it has one axis.
func FromSlice[T Element](d *Device, data []T, shape ...int) (*Tensor[T], error) {
	return sliceTensor(d, data, shape, func(size int64) (*device.Buffer, error) {
		buffer, err := d.inner().Alloc(size)
		if err != nil {
			return nil, err
		}
		return buffer, buffer.Write(0, bytesOf(data))
	})
}

// Wrap is FromSlice without the copy, for a device that is no GPU. Leave data alone from a launch until its wait.
func Wrap[T Element](d *Device, data []T, shape ...int) (*Tensor[T], error) {
	return sliceTensor(d, data, shape, func(int64) (*device.Buffer, error) { return d.inner().Wrap(bytesOf(data)) })
}

// WrapPointer returns the row-major tensor at an address on the device. Its memory belongs to another library, and must
// stay valid until the work queued on it is done. Close does not free it.
func WrapPointer[T Element](d *Device, address uintptr, shape ...int) (*Tensor[T], error) {
	return newTensor[T](d, shape, func(size int64) (*device.Buffer, error) { return d.inner().WrapPointer(uint64(address), size) })
}

// Pinned returns a row-major tensor of zeros in the host's memory, and its elements. [Tensor.CopyFrom] moves it to and
// from a GPU at full speed while the host goes on, and kernels can reach it too. The slice stays valid after Close.
func Pinned[T Element](d *Device, shape ...int) (*Tensor[T], []T, error) {
	var host []byte
	t, err := newTensor[T](d, shape, func(size int64) (buffer *device.Buffer, err error) {
		buffer, host, err = d.inner().AllocPinned(size)
		return buffer, err
	})
	if err != nil {
		return nil, nil, err
	}
	return t, unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(host))), t.Len()), nil
}

func sliceTensor[T Element](d *Device, data []T, shape []int, memory func(size int64) (*device.Buffer, error)) (*Tensor[T], error) {
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	return newTensor[T](d, shape, func(size int64) (*device.Buffer, error) {
		if size != int64(len(bytesOf(data))) {
			return nil, fmt.Errorf("a slice of %d elements does not have shape %v", len(data), shape)
		}
		return memory(size)
	})
}

func newTensor[T Element](d *Device, shape []int, memory func(size int64) (*device.Buffer, error)) (*Tensor[T], error) {
	if d == nil {
		return nil, errors.New("the device is nil")
	}
	elem, sizes := elemOf[T](), convertInts[int64](shape)
	size, err := device.Bytes(elem, sizes)
	if err != nil {
		return nil, err
	}
	buffer, err := memory(size)
	if err != nil {
		return nil, err
	}
	return tensorOf[T](buffer.RowMajor(elem, sizes)), nil
}

func convertInts[To, From int | int64](list []From) []To {
	converted := make([]To, len(list))
	for i, n := range list {
		converted[i] = To(n)
	}
	return converted
}

// Device returns the device that t is on.
func (t *Tensor[T]) Device() *Device { return (*Device)(t.view().Buffer.Device()) }

// Shape returns the size of each axis.
func (t *Tensor[T]) Shape() []int { return convertInts[int](t.view().Sizes) }

// Strides returns the distance in elements between neighbours along each axis.
func (t *Tensor[T]) Strides() []int { return convertInts[int](t.view().Strides) }

// Len returns the number of elements.
func (t *Tensor[T]) Len() int { return int(t.view().Len()) }

// Address returns where the first element is on the device, for other libraries and for tables of pointers.
// The garbage collector cannot follow an address, so from then on t's memory stays until t or its device is closed.
func (t *Tensor[T]) Address() uintptr {
	t.view().Buffer.Expose()
	return uintptr(t.view().Buffer.Address()) + uintptr(t.view().Offset)
}

func (t *Tensor[T]) String() string {
	return fmt.Sprintf("%s%v on %s", compile.ElemName(t.view().Elem), t.view().Sizes, t.Device().Info().Name)
}

// Read waits for s and for the work that any other stream has queued on t, and then copies the elements to dst in
// row-major order.
//
// If they are the result of work that failed or was abandoned, or were computed from such a result, Read copies what is
// there and returns that failure. So does every later Read, until t has been overwritten: by Write, by CopyFrom, or by a
// launch that does not also read it and is a second try. Any launch by a goroutine that has been told of the failure is one.
// Another goroutine's must come after someone was told, and have room to store every element at a place that no data chooses.
//
// A launch with no output, such as a check, counts as a condition of what the same goroutine queues next: a Read of those
// results returns its failure once.
func (t *Tensor[T]) Read(ctx context.Context, s *Stream, dst []T) error {
	return publicError(s.inner().Read(ctx, t.view(), bytesOf(dst)))
}

// ToSlice is [Tensor.Read] into a new slice.
func (t *Tensor[T]) ToSlice(ctx context.Context, s *Stream) ([]T, error) {
	elements := make([]T, t.Len())
	return elements, t.Read(ctx, s, elements)
}

// Write waits as Read does, and then sets the elements from src in row-major order.
func (t *Tensor[T]) Write(ctx context.Context, s *Stream, src []T) error {
	return publicError(s.inner().Write(ctx, t.view(), bytesOf(src)))
}

// CopyFrom queues a copy of src to t. They have one shape, are row-major without gaps, and do not overlap.
//
// One of them may be on another device than s, whose work on it events must order. Two cards of one maker copy peer to peer
// where they are linked. Between other kinds of device, the call waits as Read and Write do.
func (t *Tensor[T]) CopyFrom(s *Stream, src *Tensor[T]) error {
	from, err := argument((*device.Tensor)(src))
	if err != nil {
		return err
	}
	return s.inner().Copy(t.view(), from)
}

// Close frees the memory of t, and so of all its views, once the work that is queued on it is done.
func (t *Tensor[T]) Close() error { return t.view().Buffer.Close() }

// untyped returns a *Tensor of any element type without that.
func untyped(value any) (_ *device.Tensor, ok bool) {
	switch value.(type) {
	case *Tensor[F8E4M3], *Tensor[F8E5M2], *Tensor[F16], *Tensor[BF16], *Tensor[float32], *Tensor[float64], *Tensor[bool],
		*Tensor[int8], *Tensor[int16], *Tensor[int32], *Tensor[int64], *Tensor[uint8], *Tensor[uint16], *Tensor[uint32], *Tensor[uint64]:
		return (*device.Tensor)(reflect.ValueOf(value).UnsafePointer()), true
	}
	return nil, false
}

func argument(t *device.Tensor) (device.View, error) {
	if t == nil || t.View().Buffer == nil {
		return device.View{}, errors.New("the tensor is nil")
	}
	return t.View(), nil
}
