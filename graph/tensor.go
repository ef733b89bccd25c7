package graph

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unsafe"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/graph/run"
)

// Elem is the type of a tensor's elements. The zero Elem is none.
type Elem uint8

// The element types, which are those of [tilego.Element].
const (
	Bool Elem = 1 + iota
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	F8E4M3
	F8E5M2
	F16
	BF16
	Float32
	Float64
)

func (e Elem) String() string { return prim.Elem(e).String() }

// Bytes returns the room that an element takes.
func (e Elem) Bytes() int {
	if !prim.Elem(e).Valid() {
		return 0
	}
	return prim.Elem(e).Bytes()
}

// IsFloat reports whether e is a float of any width.
func (e Elem) IsFloat() bool { return prim.Elem(e).IsFloat() }

// IsInt reports whether e is an integer of either sign.
func (e Elem) IsInt() bool { return prim.Elem(e).IsInt() }

// IsUnsigned reports whether e is an unsigned integer.
func (e Elem) IsUnsigned() bool { return prim.Elem(e).IsUnsigned() }

var examples = []any{
	Bool: false, Int8: int8(0), Int16: int16(0), Int32: int32(0), Int64: int64(0), Uint8: uint8(0), Uint16: uint16(0), Uint32: uint32(0), Uint64: uint64(0),
	F8E4M3: tilego.F8E4M3{}, F8E5M2: tilego.F8E5M2{}, F16: tilego.F16{}, BF16: tilego.BF16{}, Float32: float32(0), Float64: float64(0),
}

// ElemOf returns the Elem of a Go type.
func ElemOf[T tilego.Element]() Elem {
	var zero T
	return Elem(slices.Index(examples, any(zero)))
}

// Any is the size of an axis that may differ from run to run.
const Any = prim.Any

// Tensor is data for a graph or from it, in the host's memory or on a device. Its element type is known at run time.
// One that was made wrongly keeps its error, for whatever is given it to return.
type Tensor struct {
	value run.Value
	err   error
	part  bool // of a larger tensor's memory
}

// FromSlice returns a row-major tensor on data, which it does not copy. With no shape it has one axis.
func FromSlice[T tilego.Element](data []T, shape ...int) *Tensor {
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	return FromBytes(ElemOf[T](), bytesOf(data), shape...)
}

// Scalar returns a tensor with no axes.
func Scalar[T tilego.Element](x T) *Tensor { return FromBytes(ElemOf[T](), bytesOf([]T{x})) }

func bytesOf[T tilego.Element](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*ElemOf[T]().Bytes())
}

// FromBytes returns a row-major tensor on little-endian elements, which it does not copy. With no shape it is a scalar.
func FromBytes(elem Elem, data []byte, shape ...int) *Tensor {
	t := typeOf(elem, shape)
	if err := t.Check(); err != nil {
		return &Tensor{err: err}
	}
	if !t.IsStatic() || t.Bytes() != len(data) {
		return &Tensor{err: fmt.Errorf("%d elements do not have shape %v", len(data)/elem.Bytes(), shape)}
	}
	return &Tensor{value: run.Value{Array: prim.Array{Type: t, Data: data}}}
}

// FromReader is FromBytes for elements that are at an offset in a file, which must stay open and unchanged. A large tensor is
// read only when needed, so that a weight is never in memory beside its packed copy.
func FromReader(elem Elem, r io.ReaderAt, offset int64, shape ...int) *Tensor {
	a := &prim.Array{Type: typeOf(elem, shape)}
	err := a.Check()
	if err == nil && (r == nil || offset < 0 || !a.IsStatic()) {
		err = fmt.Errorf("cannot read shape %v at offset %d of a %T", shape, offset, r)
	}
	if err != nil {
		return &Tensor{err: err}
	}
	a.Source = io.NewSectionReader(r, offset, int64(a.Bytes()))
	if a.Bytes() <= prim.Resident {
		a, err = a.Loaded()
	}
	return &Tensor{value: run.Value{Array: *a}, err: err}
}

func typeOf(elem Elem, shape []int) prim.Type {
	return prim.Type{Elem: prim.Elem(elem), Shape: slices.Clone(shape)}
}

// FromDevice returns a tensor on the memory of t, which must be row-major.
func FromDevice[T tilego.Element](t *tilego.Tensor[T]) *Tensor {
	if t == nil || (*device.Tensor)(t).View().Buffer == nil {
		return &Tensor{err: errNilTensor}
	}
	view := (*device.Tensor)(t).View()
	if !view.IsRowMajor() {
		return &Tensor{err: fmt.Errorf("a view of shape %v and strides %v is not row-major", t.Shape(), t.Strides())}
	}
	typ := typeOf(ElemOf[T](), t.Shape())
	return &Tensor{value: run.Value{Array: prim.Array{Type: typ}, View: view}, part: view.Buffer.Size() != int64(typ.Bytes())}
}

var errNilTensor = errors.New("the tensor is nil")

// Err returns what was wrong with the arguments that t was made from.
func (t *Tensor) Err() error {
	if t == nil || t.err == nil && t.value.Elem == prim.Unknown {
		return errNilTensor
	}
	return t.err
}

// Elem returns the type of the elements.
func (t *Tensor) Elem() Elem { return Elem(t.value.Elem) }

// Shape returns the size of each axis.
func (t *Tensor) Shape() []int { return slices.Clone(t.value.Shape) }

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.value.Len() }

// String shows the type, and the first elements if they are in the host's memory.
func (t *Tensor) String() string {
	switch {
	case t.Err() != nil:
		return t.Err().Error()
	case t.value.OnDevice():
		return fmt.Sprintf("%v on %s", t.value.Type, t.value.View.Buffer.Device().Info().Name)
	}
	return t.value.Type.String() + t.value.Array.String()
}

// Bytes returns the elements: t's own memory, or a copy if t is on a device or in a file.
func (t *Tensor) Bytes(ctx context.Context) ([]byte, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	a, err := run.Download(ctx, t.value)
	if err != nil {
		return nil, err
	}
	return a.Data, nil
}

// Close frees the memory of a tensor on a device. The garbage collector does the same in time.
func (t *Tensor) Close() error {
	if t.Err() != nil || !t.value.OnDevice() {
		return nil
	}
	return t.value.View.Buffer.Close()
}

func (t *Tensor) want(elem Elem) error {
	if err := t.Err(); err != nil {
		return err
	}
	if t.Elem() != elem {
		return fmt.Errorf("the tensor is %v, not %v", t.value.Type, elem)
	}
	return nil
}

// ToSlice is [Tensor.Bytes] for elements of type T.
func ToSlice[T tilego.Element](ctx context.Context, t *Tensor) ([]T, error) {
	if err := t.want(ElemOf[T]()); err != nil {
		return nil, err
	}
	data, err := t.Bytes(ctx)
	if err != nil {
		return nil, err
	}
	first := unsafe.Pointer(unsafe.SliceData(data))
	if len(data) > 0 && uintptr(first)%uintptr(t.Elem().Bytes()) == 0 {
		return unsafe.Slice((*T)(first), t.Len()), nil
	}
	aligned := make([]T, t.Len())
	copy(bytesOf(aligned), data)
	return aligned, nil
}

// ToDevice returns t for kernels: its own memory if that is on dev, or a copy if it is the host's.
func ToDevice[T tilego.Element](dev *tilego.Device, t *Tensor) (*tilego.Tensor[T], error) {
	if err := t.want(ElemOf[T]()); err != nil {
		return nil, err
	}
	v, err := t.on(dev)
	if err != nil {
		return nil, err
	}
	return (*tilego.Tensor[T])(v.View.Tensor()), nil
}

var errNilDevice = errors.New("the device is nil")

func (t *Tensor) on(dev *tilego.Device) (run.Value, error) {
	if dev == nil {
		return run.Value{}, errNilDevice
	}
	if t.value.OnDevice() {
		return t.value, t.reaches(dev)
	}
	return run.Upload((*device.Device)(dev), &t.value.Array)
}

// reaches refuses a tensor that was made wrongly, is closed, or is on another device than dev.
func (t *Tensor) reaches(dev *tilego.Device) error {
	if err := t.Err(); err != nil {
		return err
	}
	switch buffer := t.value.View.Buffer; {
	case buffer == nil:
		return nil
	case buffer.Device() != (*device.Device)(dev):
		return errors.New("the tensor is on another device")
	case buffer.Closed():
		return fmt.Errorf("the tensor is %w", tilego.ErrClosed)
	}
	return nil
}
