// Package npy reads and writes the header of NumPy's file format, which the array's bytes follow.
//
// A header is a magic string, a version, a length, and a Python dictionary of that length:
//
//	{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
)

const (
	magic     = "\x93NUMPY"
	maxHeader = 1 << 20 // bytes; only a record of many thousand fields comes near
)

// elems are the element types that NumPy has too, without their byte order.
var elems = map[string]front.Elem{
	"b1": {Kind: ir.I1},
	"i1": {Kind: ir.I8}, "i2": {Kind: ir.I16}, "i4": {Kind: ir.I32}, "i8": {Kind: ir.I64},
	"u1": {Kind: ir.I8, Unsigned: true}, "u2": {Kind: ir.I16, Unsigned: true},
	"u4": {Kind: ir.I32, Unsigned: true}, "u8": {Kind: ir.I64, Unsigned: true},
	"f2": {Kind: ir.F16}, "f4": {Kind: ir.F32}, "f8": {Kind: ir.F64},
}

// spellings are other names for those types, which NumPy reads and other libraries may write.
var spellings = map[string]string{
	"?": "b1", "b": "i1", "h": "i2", "i": "i4", "q": "i8", "B": "u1", "H": "u2", "I": "u4", "Q": "u8", "e": "f2", "f": "f4", "d": "f8",
	"bool": "b1", "int8": "i1", "int16": "i2", "int32": "i4", "int64": "i8", "uint8": "u1", "uint16": "u2", "uint32": "u4", "uint64": "u8",
	"float16": "f2", "float32": "f4", "float64": "f8",
}

// Header describes an array.
type Header struct {
	Descr       string // the type, such as "<f4", or a list of fields
	ColumnMajor bool
	Shape       []int64
}

// Descr returns NumPy's name for little-endian elements of a type, if it has that type.
func Descr(elem front.Elem) (string, bool) {
	for name, known := range elems {
		if known == elem && elem.Kind.Bytes() == 1 {
			return "|" + name, true
		} else if known == elem {
			return "<" + name, true
		}
	}
	return "", false
}

// Elem returns the type of the elements, if kernels have it.
func (h Header) Elem() (front.Elem, bool) {
	name := strings.TrimLeft(h.Descr, "<>|=")
	if usual, ok := spellings[name]; ok {
		name = usual
	}
	elem, ok := elems[name]
	return elem, ok
}

// BigEndian reports whether an element's most significant byte comes first.
func (h Header) BigEndian() bool { return strings.HasPrefix(h.Descr, ">") }

// Encode returns the header of a row-major array, as NumPy writes it.
func Encode(descr string, shape []int64) ([]byte, error) {
	sizes := make([]string, len(shape))
	for i, size := range shape {
		sizes[i] = strconv.FormatInt(size, 10)
	}
	tuple := strings.Join(sizes, ", ")
	if len(sizes) == 1 {
		tuple += ","
	}
	const start, alignment = magic + "\x01\x00", 64
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, tuple)
	text += strings.Repeat(" ", -(len(start)+2+len(text)+1)&(alignment-1)) + "\n"
	if len(text) >= 1<<16 {
		return nil, fmt.Errorf("%d axes are too many for a .npy file", len(sizes))
	}
	return append(binary.LittleEndian.AppendUint16([]byte(start), uint16(len(text))), text...), nil
}

// ReadHeader reads up to the array's first byte, and also returns how many bytes it has read.
func ReadHeader(r io.Reader) (Header, int64, error) {
	start := make([]byte, len(magic)+2)
	if _, err := io.ReadFull(r, start); err != nil || !strings.HasPrefix(string(start), magic) {
		return Header{}, 0, failure(err, "not a .npy file")
	}
	var length [4]byte
	field := length[:]
	switch major, minor := start[len(magic)], start[len(magic)+1]; {
	case major < 1 || major > 3 || minor != 0:
		return Header{}, 0, fmt.Errorf("the file has version %d.%d of the .npy format, and tilego reads 1.0 to 3.0", major, minor)
	case major == 1:
		field = length[:2]
	}
	if _, err := io.ReadFull(r, field); err != nil {
		return Header{}, 0, failure(err, "the header is cut short")
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxHeader {
		return Header{}, 0, fmt.Errorf("the header has %d bytes, and the limit is %d", size, maxHeader)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(r, text); err != nil {
		return Header{}, 0, failure(err, "the header is cut short")
	}
	h, ok := parse(string(text))
	if !ok {
		return Header{}, 0, fmt.Errorf("the header is damaged: %.100q", strings.TrimSpace(string(text)))
	}
	return h, int64(len(start) + len(field) + len(text)), nil
}

// failure keeps an error of the disk, and words any other for the user.
func failure(err error, text string) error {
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New(text)
	}
	return err
}

// item matches one entry of the dictionary. Only descr can be a list, so the last bracket closes that.
var item = regexp.MustCompile(`(?s)^\s*u?['"](\w+)['"]\s*:\s*(?:u?['"]([^'"]*)['"]|(\[.*\]|\([^()]*\)|\w+))\s*(?:,|$)`)

func parse(text string) (h Header, ok bool) {
	text, opened := strings.CutPrefix(strings.TrimSpace(text), "{")
	text, closed := strings.CutSuffix(text, "}")
	values := map[string]string{}
	for range 3 {
		match := item.FindStringSubmatch(text)
		if match == nil {
			return h, false
		}
		values[match[1]], text = match[2]+match[3], text[len(match[0]):]
	}
	order := values["fortran_order"]
	h.Descr, h.ColumnMajor = values["descr"], order == "True"
	h.Shape, ok = parseShape(values["shape"])
	return h, ok && opened && closed && strings.TrimSpace(text) == "" && h.Descr != "" && (h.ColumnMajor || order == "False")
}

func parseShape(text string) ([]int64, bool) {
	text, isTuple := strings.CutPrefix(text, "(")
	text = strings.TrimSpace(strings.TrimSuffix(text, ")"))
	shape := []int64{}
	for text != "" {
		var field string
		field, text, _ = strings.Cut(text, ",")
		size, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimSpace(field), "L"), 10, 63) // Python 2 wrote 3L
		if err != nil {
			return nil, false
		}
		shape = append(shape, int64(size))
	}
	return shape, isTuple
}
