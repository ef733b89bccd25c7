// Package spirv builds, encodes, decodes, validates and prints SPIR-V modules.
//
// A module is a header and a list of instructions, each an opcode and some words. The instruction
//
//	%3 = OpTypeInt 32 0
//
// is the words 0x00040015, 3, 32 and 0. Decoding keeps the words as they are, so any module comes back byte for byte,
// also one with instructions that the grammar lacks. What the words mean is looked up only to validate and print.
//
// grammar.txt and names.go are generated from Khronos's grammar. The first has every instruction and operand. The second
// has constants for just those that the project's source names: after using a new one, run go generate with
// SPIRV_HEADERS set to the folder of spirv.core.grammar.json.
package spirv

//go:generate go run generate.go $SPIRV_HEADERS

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// ID names a type, a value or a block. It is an alias so that IDs and literals mix in a list of operands.
type ID = uint32

// Op is an opcode.
type Op uint16

// Instruction is an opcode with all its operands, the result and its type among them.
type Instruction struct {
	Op    Op
	Words []uint32
}

// Module is a SPIR-V file.
type Module struct {
	Version, Generator uint32
	Bound              ID // above every ID
	Schema             uint32
	BigEndian          bool
	Instructions       []Instruction
}

// Version returns the header's word for a version of SPIR-V.
func Version(major, minor uint32) uint32 { return major<<16 | minor<<8 }

const (
	magic       = 0x07230203
	headerWords = 5
	maxWords    = 1<<16 - 1 // of one instruction
)

// Error is a fault in a module.
type Error struct {
	Word    int // the offset from the start of the file
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("word %d: %s", e.Word, e.Message) }

func errorAt(word int, format string, args ...any) error {
	return &Error{word, fmt.Sprintf(format, args...)}
}

// Decode cuts a file of either byte order into instructions. [Module.Validate] looks into them.
func Decode(data []byte) (*Module, error) {
	words := make([]uint32, len(data)/4)
	for i := range words {
		words[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	bigEndian := len(words) > 0 && words[0] == bits.ReverseBytes32(magic)
	for i := 0; bigEndian && i < len(words); i++ {
		words[i] = bits.ReverseBytes32(words[i])
	}
	switch {
	case len(words) > 0 && words[0] != magic:
		return nil, errorAt(0, "this is no SPIR-V binary: it starts with %#08x, not %#08x", words[0], magic)
	case len(words) < headerWords:
		return nil, errorAt(len(words), "the file ends inside the header")
	case len(data)%4 != 0:
		return nil, errorAt(len(words), "the file ends inside a word")
	}
	m := &Module{Version: words[1], Generator: words[2], Bound: words[3], Schema: words[4], BigEndian: bigEndian}
	for at := headerWords; at < len(words); {
		op, count := Op(words[at]), int(words[at]>>16)
		switch {
		case count == 0:
			return nil, errorAt(at, "%v has a length of 0", op)
		case at+count > len(words):
			return nil, errorAt(at, "%v takes %d words, but the file ends after %d", op, count, len(words)-at)
		}
		m.Instructions = append(m.Instructions, Instruction{op, words[at+1 : at+count : at+count]})
		at += count
	}
	return m, nil
}

// Encode returns the file.
func (m *Module) Encode() []byte {
	words := []uint32{magic, m.Version, m.Generator, m.Bound, m.Schema}
	for _, in := range m.Instructions {
		words = append(append(words, uint32(len(in.Words)+1)<<16|uint32(in.Op)), in.Words...)
	}
	var order binary.ByteOrder = binary.LittleEndian
	if m.BigEndian {
		order = binary.BigEndian
	}
	data, _ := binary.Append(nil, order, words) // words always have a size
	return data
}

// Literal returns the words of a literal string.
func Literal(text string) []uint32 {
	words := make([]uint32, len(text)/4+1)
	for i := range len(text) {
		words[i/4] |= uint32(text[i]) << (i % 4 * 8)
	}
	return words
}

// literalAt reads a literal string, and returns how many words it takes, or 0 if it has no end.
func literalAt(words []uint32) (text string, n int) {
	var read []byte
	for i := range 4 * len(words) {
		c := byte(words[i/4] >> (i % 4 * 8))
		if c == 0 {
			return string(read), i/4 + 1
		}
		read = append(read, c)
	}
	return "", 0
}
