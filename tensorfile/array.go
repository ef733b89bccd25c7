package tensorfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Array describes a named array in a file, a tensor or a slice. Its elements stay there until they are read or saved.
type Array struct {
	name  string
	shape []int64
	size  int64 // in bytes

	elem    front.Elem
	foreign string // the file's name for a type that tilego lacks, in place of elem
	numpy   bool   // that name is NumPy's, which no safetensors file can take

	write   func(context.Context, io.Writer) error // gives size bytes, row-major and little-endian
	section func() *io.SectionReader               // or nil
	err     error                                  // why the array could not be made
}

// Name returns the array's name.
func (a Array) Name() string { return a.name }

// Section returns the row-major elements of an array in a safetensors file, to be read in any order while the file is open.
// For any other array it returns nil.
func (a Array) Section() *io.SectionReader {
	if a.section == nil {
		return nil
	}
	return a.section()
}

// Named returns a with another name.
func (a Array) Named(name string) Array {
	a.name = name
	return a
}

// Type returns the name in Go of the elements' type, such as "float32" or "BF16". For a type that tilego lacks it
// returns the file's name for it, such as "C64" or "<c8".
func (a Array) Type() string { return cmp.Or(a.foreign, compile.ElemName(a.elem)) }

// Shape returns the size of each axis.
func (a Array) Shape() []int { return convertInts[int](a.shape) }

func (a Array) String() string { return fmt.Sprint(a.Type(), a.shape) }

// WriteElements writes the elements to w, row-major and little-endian. It serves code that learns types as it runs.
func (a Array) WriteElements(ctx context.Context, w io.Writer) error {
	if err := a.check(); err != nil {
		return err
	}
	if a.foreign != "" {
		return a.errForeign()
	}
	return a.write(ctx, w)
}

func (a Array) errForeign() error {
	return fmt.Errorf("%q has elements of type %s, which tilego lacks", a.name, a.foreign)
}

func (a Array) check() error {
	switch {
	case a.err != nil:
		return fmt.Errorf("array %q: %w", a.name, a.err)
	case a.write == nil:
		return errors.New("the array is the zero Array")
	}
	return nil
}

// FromSlice describes data as a row-major array. With no shape it has one axis.
func FromSlice[T tilego.Element](name string, data []T, shape ...int) Array {
	if len(shape) == 0 {
		shape = []int{len(data)}
	}
	return FromBytes(name, typeName[T](), bytesOf(data), shape...)
}

// FromBytes describes row-major, little-endian elements of a type that is named as by [Array.Type]. With no shape there is one
// element, and no axis.
func FromBytes(name, elementType string, data []byte, shape ...int) Array {
	a := newArray(name, elementType, shape)
	if a.err == nil && a.size != int64(len(data)) {
		a.err = fmt.Errorf("got %d bytes, but %v takes %d", len(data), a, a.size)
	}
	a.write = func(_ context.Context, w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
	return a
}

func newArray(name, elementType string, shape []int) Array {
	a := Array{name: name, shape: convertInts[int64](shape)}
	a.elem, a.err = compile.ParseElem(elementType)
	if a.err == nil {
		a.size, a.err = device.Bytes(a.elem, a.shape)
	}
	return a
}

// pieceBytes is how much of an array is in the host's memory at a time.
const pieceBytes = 4 << 20

// stored returns the write function of an array whose bytes are in a file. They are checked to the end, where a zip file
// has its checksum.
func stored(a Array, bigEndian bool, open func() (io.ReadCloser, error)) func(context.Context, io.Writer) error {
	return func(ctx context.Context, w io.Writer) error {
		r, err := open()
		if err != nil {
			return err
		}
		defer r.Close()
		buffer := make([]byte, min(a.size, pieceBytes))
		for left := a.size; left > 0; left -= pieceBytes {
			piece := buffer[:min(left, pieceBytes)]
			if _, err := io.ReadFull(r, piece); err != nil {
				return a.readError(err)
			}
			if a.foreign == "" {
				normalise(piece, a.elem, bigEndian)
			}
			if _, err := w.Write(piece); err != nil {
				return err
			}
			if err := context.Cause(ctx); err != nil {
				return err
			}
		}
		_, err = io.Copy(io.Discard, r)
		return a.readError(err)
	}
}

func (a Array) readError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("reading %q: the file is cut short", a.name)
	}
	return fmt.Errorf("reading %q: %w", a.name, err)
}

// normalise makes elements little-endian, and truth values 0 or 1: NumPy takes any other byte as true, and Go does not.
func normalise(data []byte, elem front.Elem, bigEndian bool) {
	switch {
	case elem.Kind == ir.I1:
		for i, b := range data {
			data[i] = min(b, 1)
		}
	case bigEndian:
		for element := range slices.Chunk(data, elem.Kind.Bytes()) {
			slices.Reverse(element)
		}
	}
}

func byName(arrays []Array) map[string]Array {
	named := map[string]Array{}
	for _, a := range arrays {
		named[a.name] = a
	}
	return named
}

func typeName[T tilego.Element]() string { return reflect.TypeFor[T]().Name() }

func widthOf[T tilego.Element]() int { return int(reflect.TypeFor[T]().Size()) }

func bytesOf[T tilego.Element](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*widthOf[T]())
}

func convertInts[To, From int | int64](list []From) []To {
	converted := make([]To, len(list))
	for i, n := range list {
		converted[i] = To(n)
	}
	return converted
}
