package gomlx

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/tilego/tilego/graph"
)

// buffer is a tensor with GoMLX's shape. The tensor is nil once it has been freed or donated.
type buffer struct {
	backend *backend
	shape   shapes.Shape
	tensor  atomic.Pointer[graph.Tensor]
}

func (b *backend) newBuffer(t *graph.Tensor, shape shapes.Shape) *buffer {
	buf := &buffer{backend: b, shape: shape}
	buf.tensor.Store(t)
	return buf
}

// keptOnHost is the size up to which data waits in the host's memory. A run sends all such inputs in one copy, which costs
// less than allocating on a GPU.
const keptOnHost = 128 << 10

// stored returns the type and the shape of the tensor that holds a shape's elements.
func stored(shape shapes.Shape) (graph.Elem, []int) {
	if shape.DType.IsPacked() {
		return graph.Uint8, []int{int(shape.ByteSize())}
	}
	return elems[shape.DType], shape.Dimensions
}

func checkDType(shape shapes.Shape) error {
	if elems[shape.DType] == 0 {
		return notImplemented("elements of type %s", shape.DType)
	}
	return nil
}

// bytesOf returns the memory of a slice that has a shape's elements.
func bytesOf(flat any, shape shapes.Shape) ([]byte, error) {
	if err := checkDType(shape); err != nil {
		return nil, err
	}
	v := reflect.ValueOf(flat)
	if v.Kind() == reflect.Slice && !shape.IsDynamic() {
		elem, want := v.Type().Elem(), shape.DType.GoType()
		isInt := elem.Kind() == reflect.Int && want.Kind() == reflect.Int64 && elem.Size() == want.Size()
		if size := v.Len() * int(elem.Size()); (elem == want || isInt) && int64(size) == shape.ByteSize() {
			return unsafe.Slice((*byte)(v.UnsafePointer()), size), nil
		}
		return nil, fmt.Errorf("tilego: a %T of length %d does not have shape %s", flat, v.Len(), shape)
	}
	return nil, fmt.Errorf("tilego: a %T does not have shape %s", flat, shape)
}

func tensorOf(data []byte, shape shapes.Shape) *graph.Tensor {
	elem, dims := stored(shape)
	return graph.FromBytes(elem, data, dims...)
}

func (b *backend) BufferFromFlatData(device compute.DeviceNum, flat any, shape shapes.Shape) (compute.Buffer, error) {
	done, err := b.use(device)
	if err != nil {
		return nil, err
	}
	defer done()
	data, err := bytesOf(flat, shape)
	if err != nil {
		return nil, err
	}
	var t *graph.Tensor
	if len(data) <= keptOnHost {
		t = tensorOf(slices.Clone(data), shape)
	} else {
		t = tensorOf(data, shape).On(b.dev)
	}
	if err := t.Err(); err != nil {
		return nil, err
	}
	return b.newBuffer(t, shape.Clone()), nil
}

func (b *backend) HasSharedBuffers() bool { return false }

var errNotShared = notImplemented("buffers that share the host's memory")

func (b *backend) NewSharedBuffer(compute.DeviceNum, shapes.Shape) (compute.Buffer, any, error) {
	return nil, nil, errNotShared
}

func (b *buffer) Data() (any, error)                    { return nil, errNotShared }
func (b *buffer) Backend() compute.Backend              { return b.backend }
func (b *buffer) DeviceNum() (compute.DeviceNum, error) { return 0, nil }

var errFreed = errors.New("tilego: the buffer has been finalized or donated")

func (b *buffer) Shape() (shapes.Shape, error) {
	if b.tensor.Load() == nil {
		return shapes.Invalid(), errFreed
	}
	return b.shape, nil
}

func (b *buffer) Finalize() error {
	done, err := b.backend.use(0)
	if err != nil {
		return nil //nolint:nilerr // the memory went with the device
	}
	defer done()
	return b.tensor.Swap(nil).Close()
}

// bytes returns the elements, which the caller must not change.
func (b *buffer) bytes() ([]byte, error) {
	done, err := b.backend.use(0)
	if err != nil {
		return nil, err
	}
	defer done()
	t := b.tensor.Load()
	if t == nil {
		return nil, errFreed
	}
	return t.Bytes(context.Background())
}

func (b *buffer) ToFlatData(flat any) error {
	to, err := bytesOf(flat, b.shape)
	if err != nil {
		return err
	}
	from, err := b.bytes()
	copy(to, from)
	return err
}

func (b *buffer) CopyToDevice(device compute.DeviceNum) (compute.Buffer, error) {
	return nil, fmt.Errorf("tilego: there is no other device %d", device)
}

// own returns a buffer of this back end as what it is.
func (b *backend) own(other compute.Buffer) (*buffer, error) {
	buf, ok := other.(*buffer)
	if !ok || buf == nil || buf.backend != b {
		return nil, fmt.Errorf("tilego: the %T is no buffer of this back end", other)
	}
	return buf, nil
}
