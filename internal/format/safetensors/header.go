// Package safetensors knows the layout of a safetensors file. Package tensorfile and launch files stand on it.
//
// A file is the length of a header as eight little-endian bytes, that header in JSON, and then the arrays' bytes.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/tilego/tilego/internal/format/jsonobject"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

const (
	metadataKey = "__metadata__"
	maxHeader   = 100_000_000 // bytes, as the format has it
)

var elems = map[string]front.Elem{
	"BOOL": {Kind: ir.I1},
	"I8":   {Kind: ir.I8}, "I16": {Kind: ir.I16}, "I32": {Kind: ir.I32}, "I64": {Kind: ir.I64},
	"U8": {Kind: ir.I8, Unsigned: true}, "U16": {Kind: ir.I16, Unsigned: true},
	"U32": {Kind: ir.I32, Unsigned: true}, "U64": {Kind: ir.I64, Unsigned: true},
	"F8_E4M3": {Kind: ir.F8E4M3}, "F8_E5M2": {Kind: ir.F8E5M2},
	"F16": {Kind: ir.F16}, "BF16": {Kind: ir.BF16}, "F32": {Kind: ir.F32}, "F64": {Kind: ir.F64},
}

// DType returns the format's name for a type, or "" if it has none.
func DType(elem front.Elem) string {
	for name, known := range elems {
		if known == elem {
			return name
		}
	}
	return ""
}

// Entry describes a row-major array of little-endian elements.
type Entry struct {
	Name, DType  string
	Shape        []int64
	Offset, Size int64 // in bytes, from the header's end
}

// Elem returns the type of the elements, if kernels have it.
func (e Entry) Elem() (front.Elem, bool) {
	elem, ok := elems[e.DType]
	return elem, ok
}

// Header is all of a file but its arrays' bytes. The zero Header is that of a new file.
type Header struct {
	Entries []Entry // in the order of their bytes
	Start   int64   // where the header ends

	object jsonobject.Object
}

// ReadHeader reads the header of a file, and checks that its arrays fill the rest. Their types need not be known.
func ReadHeader(file *io.SectionReader) (*Header, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	object, err := jsonobject.Parse(bytes.TrimRight(text, " "))
	if err != nil {
		return nil, fmt.Errorf("the safetensors header is damaged: %w", err)
	}
	h := &Header{Start: int64(8 + len(text)), object: *object}
	for name, value := range object.All() {
		if name == metadataKey {
			continue
		}
		e, err := parseEntry(name, value)
		if err != nil {
			return nil, fmt.Errorf("tensor %q %w", name, err)
		}
		h.Entries = append(h.Entries, e)
	}
	slices.SortStableFunc(h.Entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size)) })
	return h, h.checkExtents(file.Size() - h.Start)
}

func readText(file *io.SectionReader) ([]byte, error) {
	var start [8]byte
	if _, err := file.ReadAt(start[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch length := binary.LittleEndian.Uint64(start[:]); {
	case string(start[:]) == "version ":
		return nil, errors.New("not a safetensors file, but perhaps Git LFS's pointer to one")
	case length > maxHeader:
		return nil, fmt.Errorf("not a safetensors file: its header would have %d bytes, and the limit is %d", length, maxHeader)
	case length == 0 || int64(length) > file.Size()-8:
		return nil, errors.New("not a safetensors file, or one that is cut short")
	default:
		text := make([]byte, length)
		_, err := io.ReadFull(io.NewSectionReader(file, 8, int64(length)), text)
		return text, err
	}
}

func parseEntry(name string, value json.RawMessage) (Entry, error) {
	var fields struct {
		DType   string  `json:"dtype"`
		Shape   []int64 `json:"shape"`
		Offsets []int64 `json:"data_offsets"`
	}
	if json.Unmarshal(value, &fields) != nil || fields.DType == "" || fields.Shape == nil || len(fields.Offsets) != 2 {
		return Entry{}, fmt.Errorf("wants a dtype, a shape and two data_offsets, but has %.100s", value)
	}
	start, end := fields.Offsets[0], fields.Offsets[1]
	e := Entry{name, fields.DType, fields.Shape, start, end - start}
	if start < 0 || end < start {
		return e, fmt.Errorf("has the impossible offsets %d and %d", start, end)
	}
	count, possible := e.count()
	if !possible {
		return e, fmt.Errorf("has the impossible shape %v", e.Shape)
	}
	if elem, known := e.Elem(); known && e.Size != count*int64(elem.Kind.Bytes()) {
		return e, fmt.Errorf("has %d bytes, but its shape %v needs %d", e.Size, e.Shape, count*int64(elem.Kind.Bytes()))
	}
	return e, nil
}

// count returns the number of elements, if that is so low that their bytes can be counted too.
func (e Entry) count() (n int64, possible bool) {
	count := uint64(1)
	for _, size := range e.Shape {
		high, low := bits.Mul64(count, uint64(size))
		if size < 0 || high != 0 || low >= 1<<60 {
			return 0, false
		}
		count = low
	}
	return int64(count), true
}

// checkExtents allows gaps, which some writers leave to align arrays. Bytes at the end mean that others have shifted.
func (h *Header) checkExtents(size int64) error {
	end := int64(0)
	for _, e := range h.Entries {
		switch {
		case e.Offset+e.Size > size:
			return fmt.Errorf("the file is cut short: tensor %q lies at bytes %d to %d, of only %d", e.Name, e.Offset, e.Offset+e.Size, size)
		case e.Offset < end && e.Size > 0:
			return fmt.Errorf("tensor %q overlaps another", e.Name)
		}
		end = max(end, e.Offset+e.Size)
	}
	if end < size {
		return fmt.Errorf("the file is damaged: it has %d bytes after its last tensor", size-end)
	}
	return nil
}

// Metadata returns the file's metadata. A value that is no string is given as JSON.
func (h *Header) Metadata() map[string]string {
	object, err := jsonobject.Parse(h.object.Get(metadataKey))
	if err != nil {
		return map[string]string{}
	}
	return object.Strings()
}
