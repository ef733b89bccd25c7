package proto

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tilego/tilego/graph"
)

// DataType is the type of a tensor's elements, by its number in ONNX.
type DataType int

type dataType struct {
	name   string
	elem   graph.Elem // or zero if graphs have no such type
	packed int        // the width in bits of an integer that is read into the wider elem
}

var dataTypes = []dataType{
	{name: "undefined"}, {"float", graph.Float32, 0}, {"uint8", graph.Uint8, 0}, {"int8", graph.Int8, 0}, {"uint16", graph.Uint16, 0},
	{"int16", graph.Int16, 0}, {"int32", graph.Int32, 0}, {"int64", graph.Int64, 0}, {name: "string"}, {"bool", graph.Bool, 0},
	{"float16", graph.F16, 0}, {"double", graph.Float64, 0}, {"uint32", graph.Uint32, 0}, {"uint64", graph.Uint64, 0},
	{name: "complex64"}, {name: "complex128"}, {"bfloat16", graph.BF16, 0}, {"float8e4m3fn", graph.F8E4M3, 0}, {name: "float8e4m3fnuz"},
	{"float8e5m2", graph.F8E5M2, 0}, {name: "float8e5m2fnuz"}, {"uint4", graph.Uint8, 4}, {"int4", graph.Int8, 4}, {name: "float4e2m1"},
	{name: "float8e8m0"}, {"uint2", graph.Uint8, 2}, {"int2", graph.Int8, 2}, {name: "float6e2m3"}, {name: "float6e3m2"},
}

func (t DataType) info() dataType {
	if t < 0 || int(t) >= len(dataTypes) {
		return dataType{name: fmt.Sprint("number ", int(t))}
	}
	return dataTypes[t]
}

func (t DataType) String() string { return t.info().name }

// Elem returns the same type in a graph, or zero if there is none.
func (t DataType) Elem() graph.Elem {
	if t.IsPacked() {
		return 0
	}
	return t.info().elem
}

// IsPacked reports whether t is an integer of less than a byte, which [Tensor.Decode] widens.
func (t DataType) IsPacked() bool { return t.info().packed > 0 }

// Tensor is a TensorProto whose elements have not been looked at.
type Tensor struct {
	Name     string
	Type     DataType
	Shape    []int
	External map[string]string // says where Raw is, if it is in another file
	Raw      []byte            // nil if the elements are in a typed field

	message []byte
}

// ReadTensor decodes a TensorProto, which goes on using data.
func ReadTensor(data []byte) (*Tensor, error) {
	d := &decoder{}
	t := d.tensor(data)
	return t, d.err
}

func (d *decoder) tensor(message []byte) *Tensor {
	t, isExternal := &Tensor{message: message}, false
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			t.Shape = d.appendInts(t.Shape, f)
		case 2:
			t.Type = DataType(f.bits)
		case 8:
			t.Name = f.text()
		case 9:
			t.Raw = f.bytes
		case 13:
			d.entry(t, f.bytes)
		case 14:
			isExternal = f.bits == 1
		}
	}
	if !isExternal {
		t.External = nil
	}
	return t
}

func (d *decoder) entry(t *Tensor, message []byte) {
	var key, value string
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			key = f.text()
		case 2:
			value = f.text()
		}
	}
	if t.External == nil {
		t.External = map[string]string{}
	}
	t.External[key] = value
}

// Bytes returns the room that the elements take in Raw.
func (t *Tensor) Bytes() (int, error) {
	count, err := t.count()
	if packed := t.Type.info().packed; packed > 0 {
		return (count*packed + 7) / 8, err
	}
	return count * t.Type.Elem().Bytes(), err
}

func (t *Tensor) count() (int, error) {
	const maxElements = 1 << 40
	count := 1
	for _, size := range t.Shape {
		if size < 0 || size > maxElements/max(count, 1) {
			return 0, fmt.Errorf("no tensor has shape %v", t.Shape)
		}
		count *= size
	}
	return count, nil
}

// typedFields has the encoding of each field that may hold a tensor's elements.
var typedFields = map[protowire.Number]protowire.Type{
	4: protowire.Fixed32Type, 5: protowire.VarintType, 7: protowire.VarintType, 10: protowire.Fixed64Type, 11: protowire.VarintType,
}

// Decode returns the elements, on the memory of Raw where that is possible.
func (t *Tensor) Decode() (*graph.Tensor, error) {
	info := t.Type.info()
	if info.elem == 0 {
		return nil, fmt.Errorf("elements of type %v are not supported", t.Type)
	}
	size, err := t.Bytes()
	if err != nil {
		return nil, err
	}
	data := t.Raw
	if len(data) == 0 {
		d := &decoder{}
		data = make([]byte, 0, min(size, 8*len(t.message))+8)
		for f := range d.fields(t.message) {
			if kind, ok := typedFields[f.number]; ok {
				d.each(f, kind, func(bits uint64) { data = appendElement(data[:min(len(data), size+1)], bits, info.elem.Bytes()) })
			}
		}
		if d.err != nil {
			return nil, d.err
		}
	}
	if len(data) != size {
		return nil, fmt.Errorf("its data do not have the %d bytes of %v%v", size, t.Type, t.Shape)
	}
	if info.packed > 0 {
		count, _ := t.count()
		data = widen(data, count, info)
	}
	tensor := graph.FromBytes(info.elem, data, t.Shape...)
	return tensor, tensor.Err()
}

// widen gives each packed integer a byte. The first is in the lowest bits.
func widen(data []byte, count int, t dataType) []byte {
	wide, unused := make([]byte, count), 8-t.packed
	for i := range wide {
		top := data[i*t.packed/8] >> (i * t.packed % 8) << unused
		wide[i] = top >> unused
		if t.elem == graph.Int8 {
			wide[i] = byte(int8(top) >> unused)
		}
	}
	return wide
}
