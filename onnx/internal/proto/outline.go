package proto

import (
	"cmp"
	"io"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// Outline reads a ModelProto without the elements of its graph's large initializers. Those become external data, at the
// place that they have in the file, which goes by the given location.
func Outline(file *io.SectionReader, location string) ([]byte, error) {
	const graph, initializer, rawData = 7, 5, 9
	return outline(file, 0, file.Size(), location, []protowire.Number{graph, initializer, rawData})
}

// outline returns the message from start up to end, less the large fields to which a path of field numbers leads.
func outline(file io.ReaderAt, start, end int64, location string, path []protowire.Number) (message []byte, err error) {
	const large, longestHead = 64 << 10, 20
	var reference, window []byte // window has the file's bytes from start on
	for start < end {
		if len(window) < longestHead && int64(len(window)) < end-start {
			window = make([]byte, min(end-start, 4<<10))
			if n, err := file.ReadAt(window, start); n < len(window) {
				return nil, cmp.Or(err, errDamaged)
			}
		}
		f, head, size := fieldAt(window)
		if head < 0 || int64(head) > end-start || size > uint64(end-start)-uint64(head) {
			return nil, errDamaged
		}
		body, next := start+int64(head), start+int64(head)+int64(size)
		switch {
		case next-start <= int64(len(window)):
			message = append(message, window[:next-start]...)
		case f.number != path[0] || size <= large:
			message, err = appendFrom(message, file, start, next)
		case len(path) == 1:
			reference = external(location, body, next-body)
		default:
			f.bytes, err = outline(file, body, next, location, path[1:])
			message = appendField(message, f.number, f.bytes)
		}
		if err != nil {
			return nil, err
		}
		start, window = next, window[min(next-start, int64(len(window))):]
	}
	return append(message, reference...), nil
}

// fieldAt returns the field that b starts with, the length of its head, which is negative if it is damaged, and that of
// the bytes that follow.
func fieldAt(b []byte) (f field, head int, size uint64) {
	f.number, f.kind, head = protowire.ConsumeTag(b)
	if head < 0 {
		return f, head, 0
	}
	var n int
	if f.kind == protowire.BytesType {
		size, n = protowire.ConsumeVarint(b[head:])
	} else {
		n = f.consume(b[head:])
	}
	if n < 0 {
		return f, n, 0
	}
	return f, head + n, size
}

func appendFrom(message []byte, file io.ReaderAt, start, end int64) ([]byte, error) {
	message = append(message, make([]byte, end-start)...)
	if n, err := file.ReadAt(message[int64(len(message))-(end-start):], start); int64(n) < end-start {
		return nil, cmp.Or(err, errDamaged)
	}
	return message, nil
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// external returns the fields by which a TensorProto says where its elements are.
func external(location string, offset, length int64) (fields []byte) {
	for _, entry := range [][2]string{{"location", location}, {"offset", strconv.FormatInt(offset, 10)}, {"length", strconv.FormatInt(length, 10)}} {
		fields = appendField(fields, 13, appendField(appendField(nil, 1, []byte(entry[0])), 2, []byte(entry[1])))
	}
	return protowire.AppendVarint(protowire.AppendTag(fields, 14, protowire.VarintType), 1)
}
