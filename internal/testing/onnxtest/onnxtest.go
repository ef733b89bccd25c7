// Package onnxtest writes small ONNX files for tests. Each function returns a field of the message that it belongs in.
//
//	Model(13, Graph(Input("x", Float, -1), Node("Relu", "x", "y"), Output("y", Float, -1)))
package onnxtest

import (
	"encoding/binary"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// Element types, by their numbers in ONNX.
const (
	Float  = 1
	Int64  = 7
	String = 8
	Bool   = 9
	Int4   = 22
)

// Field returns a field that holds a message, or bytes.
func Field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func numbers(number protowire.Number, list ...int) (fields []byte) {
	for _, n := range list {
		fields = protowire.AppendVarint(protowire.AppendTag(fields, number, protowire.VarintType), uint64(n))
	}
	return fields
}

// words returns a field for each word of a text, with an empty one for "-".
func words(number protowire.Number, text string) (fields []byte) {
	for word := range strings.FieldsSeq(text) {
		fields = append(fields, Field(number, []byte(strings.TrimPrefix(word, "-")))...)
	}
	return fields
}

// Model returns a whole file, from a graph and any functions.
func Model(opset int, parts ...[]byte) []byte {
	return slices.Concat(numbers(1, 8), slices.Concat(parts...), Field(8, numbers(2, opset)))
}

// Graph takes inputs, outputs, nodes and weights.
func Graph(parts ...[]byte) []byte { return Field(7, parts...) }

// Function takes nodes from [Node].
func Function(name, inputs, outputs string, nodes ...[]byte) []byte {
	parts := [][]byte{words(1, name), words(4, inputs), words(5, outputs)}
	for _, node := range nodes {
		message, _ := protowire.ConsumeBytes(node[1:])
		parts = append(parts, Field(7, message))
	}
	return Field(25, parts...)
}

// Node takes names between spaces, and attributes.
func Node(op, inputs, outputs string, attributes ...[]byte) []byte {
	return Field(1, words(1, inputs), words(2, outputs), words(4, op), slices.Concat(attributes...))
}

// Ints returns an attribute of one integer or several.
func Ints(name string, list ...int) []byte { return Field(5, words(1, name), numbers(8, list...)) }

// Reference returns an attribute that stands for one of the enclosing function.
func Reference(name, to string) []byte { return Field(5, words(1, name), words(21, to)) }

// Body returns an attribute that is a graph.
func Body(name string, parts ...[]byte) []byte { return Field(5, words(1, name), Field(6, parts...)) }

func port(number protowire.Number, name string, elem int, shape []int) []byte {
	var axes []byte
	for _, size := range shape {
		if size < 0 {
			axes = append(axes, Field(1, words(2, "n"))...)
		} else {
			axes = append(axes, Field(1, numbers(1, size))...)
		}
	}
	return Field(number, words(1, name), Field(2, Field(1, numbers(1, elem), Field(2, axes))))
}

// Input declares an input, in which a size of −1 may change.
func Input(name string, elem int, shape ...int) []byte { return port(11, name, elem, shape) }

// Output declares an output.
func Output(name string, elem int, shape ...int) []byte { return port(12, name, elem, shape) }

// Weight returns a constant whose data are a slice of numbers.
func Weight(name string, elem int, data any, shape ...int) []byte {
	raw, err := binary.Append(nil, binary.LittleEndian, data)
	if err != nil {
		panic(err)
	}
	return Field(5, words(8, name), numbers(2, elem), numbers(1, shape...), Field(9, raw))
}

// External returns a constant of floats that is in another file. Place has keys and their values in turn.
func External(name string, shape []int, place ...string) []byte {
	parts := [][]byte{words(8, name), numbers(2, Float), numbers(1, shape...), numbers(14, 1)}
	for pair := range slices.Chunk(place, 2) {
		parts = append(parts, Field(13, Field(1, []byte(pair[0])), Field(2, []byte(pair[1]))))
	}
	return Field(5, parts...)
}
