// Package safetensors reads and writes the safetensors format, with the 8-bit floats that Go's other readers lack.
//
// A file is the length of a header as eight little-endian bytes, that header in JSON, and then the arrays' bytes.
package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"os"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

// Tensor is a row-major array of little-endian elements.
type Tensor struct {
	Name  string
	Elem  front.Elem
	Shape []int64
	Data  []byte
}

type dtype struct {
	name string
	elem front.Elem
}

var dtypes = []dtype{
	{"BOOL", front.Elem{Kind: ir.I1}},
	{"I8", front.Elem{Kind: ir.I8}},
	{"I16", front.Elem{Kind: ir.I16}},
	{"I32", front.Elem{Kind: ir.I32}},
	{"I64", front.Elem{Kind: ir.I64}},
	{"U8", front.Elem{Kind: ir.I8, Unsigned: true}},
	{"U16", front.Elem{Kind: ir.I16, Unsigned: true}},
	{"U32", front.Elem{Kind: ir.I32, Unsigned: true}},
	{"U64", front.Elem{Kind: ir.I64, Unsigned: true}},
	{"F8_E4M3", front.Elem{Kind: ir.F8E4M3}},
	{"F8_E5M2", front.Elem{Kind: ir.F8E5M2}},
	{"F16", front.Elem{Kind: ir.F16}},
	{"BF16", front.Elem{Kind: ir.BF16}},
	{"F32", front.Elem{Kind: ir.F32}},
	{"F64", front.Elem{Kind: ir.F64}},
}

type entry struct {
	DType   string    `json:"dtype"`
	Shape   []int64   `json:"shape"`
	Offsets [2]uint64 `json:"data_offsets"`
}

// Read returns a file's tensors in the order of their data, which stays part of file.
func Read(file []byte) ([]Tensor, error) {
	if len(file) < 8 || binary.LittleEndian.Uint64(file) > uint64(len(file)-8) {
		return nil, errors.New("not a safetensors file, or one that is cut short")
	}
	end := 8 + binary.LittleEndian.Uint64(file)
	var header map[string]entry
	if err := json.Unmarshal(file[8:end], &header); err != nil {
		return nil, fmt.Errorf("bad safetensors header: %w", err)
	}
	delete(header, "__metadata__")
	names := slices.SortedFunc(maps.Keys(header), func(a, b string) int {
		return cmp.Or(cmp.Compare(header[a].Offsets[0], header[b].Offsets[0]), cmp.Compare(header[a].Offsets[1], header[b].Offsets[1]), cmp.Compare(a, b))
	})
	tensors, used := make([]Tensor, len(names)), uint64(0)
	for i, name := range names {
		var err error
		if tensors[i], err = header[name].tensor(name, file[end:], used); err != nil {
			return nil, fmt.Errorf("tensor %q %w", name, err)
		}
		used = header[name].Offsets[1]
	}
	return tensors, nil
}

func (e entry) tensor(name string, data []byte, used uint64) (Tensor, error) {
	i := slices.IndexFunc(dtypes, func(d dtype) bool { return d.name == e.DType })
	if i < 0 {
		return Tensor{}, fmt.Errorf("has the unsupported dtype %q", e.DType)
	}
	size := uint64(dtypes[i].elem.Kind.Bytes())
	for _, n := range e.Shape {
		var overflow uint64
		if overflow, size = bits.Mul64(size, uint64(n)); overflow != 0 || n < 0 {
			return Tensor{}, fmt.Errorf("has the impossible shape %v", e.Shape)
		}
	}
	switch start, end := e.Offsets[0], e.Offsets[1]; {
	case start > end || end > uint64(len(data)):
		return Tensor{}, fmt.Errorf("lies at bytes %d to %d, but the file has only %d of data", start, end, len(data))
	case end-start != size:
		return Tensor{}, fmt.Errorf("has %d bytes, but its shape %v needs %d", end-start, e.Shape, size)
	case start < used && size > 0:
		return Tensor{}, errors.New("overlaps another")
	default:
		return Tensor{name, dtypes[i].elem, e.Shape, data[start:end:end]}, nil
	}
}

// Write writes tensors, whose names must differ, in the given order.
func Write(w io.Writer, tensors []Tensor) error {
	header, offset := map[string]entry{}, uint64(0)
	for _, t := range tensors {
		i := slices.IndexFunc(dtypes, func(d dtype) bool { return d.elem == t.Elem })
		if _, taken := header[t.Name]; i < 0 || taken {
			return fmt.Errorf("cannot write tensor %q of %v: its name is taken, or safetensors has no such type", t.Name, t.Elem.Kind)
		}
		end := offset + uint64(len(t.Data))
		header[t.Name], offset = entry{dtypes[i].name, append([]int64{}, t.Shape...), [2]uint64{offset, end}}, end
	}
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	text = append(text, strings.Repeat(" ", -len(text)&7)...)
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)); err != nil {
		return err
	}
	for _, t := range tensors {
		if _, err := w.Write(t.Data); err != nil {
			return err
		}
	}
	return nil
}

// WriteFile is Write to a new file.
func WriteFile(path string, tensors []Tensor) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(Write(file, tensors), file.Close())
}

// Find returns the tensor with the given name, or nil.
func Find(tensors []Tensor, name string) *Tensor {
	if i := slices.IndexFunc(tensors, func(t Tensor) bool { return t.Name == name }); i >= 0 {
		return &tensors[i]
	}
	return nil
}
