package arrayfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/device"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// numpyTypes are the element types that NumPy has too, without their byte order.
var numpyTypes = map[string]front.Elem{
	"b1": {Kind: ir.I1},
	"i1": {Kind: ir.I8}, "i2": {Kind: ir.I16}, "i4": {Kind: ir.I32}, "i8": {Kind: ir.I64},
	"u1": {Kind: ir.I8, Unsigned: true}, "u2": {Kind: ir.I16, Unsigned: true},
	"u4": {Kind: ir.I32, Unsigned: true}, "u8": {Kind: ir.I64, Unsigned: true},
	"f2": {Kind: ir.F16}, "f4": {Kind: ir.F32}, "f8": {Kind: ir.F64},
}

func numpyType(elem front.Elem) (string, error) {
	for name, known := range numpyTypes {
		if known == elem {
			return name, nil
		}
	}
	return "", fmt.Errorf("NumPy has no type %s; save to a .safetensors file", compile.ElemName(elem))
}

var errNotNPY = errors.New("not a .npy file, or its header is damaged")

func readHeader(file *bytes.Reader) (header npy.Header, err error) {
	defer func() {
		if recover() != nil { // the library slices a header without checking it
			err = errNotNPY
		}
	}()
	r, err := npy.NewReader(file)
	if err != nil {
		return header, fmt.Errorf("%w: %w", errNotNPY, err)
	}
	return r.Header, nil
}

func decodeNPY(data []byte) (Array, error) {
	file := bytes.NewReader(data)
	header, err := readHeader(file)
	if err != nil {
		return Array{}, err
	}
	descr := strings.Trim(header.Descr.Type, `'"`)
	elem, ok := numpyTypes[strings.TrimLeft(descr, "<>|=")]
	if !ok {
		return Array{}, fmt.Errorf("kernels take no elements of NumPy's type %s", descr)
	}
	a := Array{Elem: elem, Data: data[len(data)-file.Len():], ColumnMajor: header.Descr.Fortran}
	for _, size := range header.Descr.Shape {
		a.Shape = append(a.Shape, int64(size))
	}
	size, err := device.Bytes(elem, a.Shape)
	if err != nil {
		return Array{}, err
	}
	if size != int64(len(a.Data)) {
		return Array{}, fmt.Errorf("has %d bytes of data, but %s%v takes %d", len(a.Data), compile.ElemName(elem), a.Shape, size)
	}
	if descr[0] == '>' {
		for element := range slices.Chunk(a.Data, elem.Kind.Bytes()) {
			slices.Reverse(element)
		}
	}
	return a, nil
}

// encodeNPY writes the header itself, as the library's writer knows neither float16 nor shapes.
func encodeNPY(a Array) ([]byte, error) {
	descr, err := numpyType(a.Elem)
	if err != nil {
		return nil, err
	}
	shape := ""
	for _, size := range a.Shape {
		shape += fmt.Sprintf("%d, ", size)
	}
	const start, alignment = "\x93NUMPY\x01\x00", 64
	header := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", descr, strings.TrimSuffix(shape, " "))
	header += strings.Repeat(" ", -(len(start)+2+len(header)+1)&(alignment-1)) + "\n"
	return slices.Concat(binary.LittleEndian.AppendUint16([]byte(start), uint16(len(header))), []byte(header), a.Data), nil
}
