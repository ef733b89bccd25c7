package checkpoint

import (
	"encoding/binary"
	"io"

	gguf "github.com/gpustack/gguf-parser-go"
	"github.com/x448/float16"

	"github.com/tilego/tilego/graph"
)

// format is a type of GGUF's tensors, whose rows are blocks of so many weights and bytes.
type format struct {
	weights, bytes int
	elem           graph.Elem // if they are plain floats

	// Otherwise these give a block's codes, scales and perhaps offsets, as graph.Dequantize takes them.
	bits, group int
	planes      []func(dst, block []byte)
}

var formats = map[gguf.GGMLType]format{
	gguf.GGMLTypeF32:  {weights: 1, bytes: 4, elem: graph.Float32},
	gguf.GGMLTypeF16:  {weights: 1, bytes: 2, elem: graph.F16},
	gguf.GGMLTypeBF16: {weights: 1, bytes: 2, elem: graph.BF16},
	gguf.GGMLTypeQ8_0: {weights: 32, bytes: 34, bits: 8, group: 32, planes: []func(dst, block []byte){q8Codes, leadingScale}},
	gguf.GGMLTypeQ4_0: {weights: 32, bytes: 18, bits: 4, group: 32, planes: []func(dst, block []byte){q4Codes, leadingScale}},
	gguf.GGMLTypeQ5_0: {weights: 32, bytes: 22, bits: 6, group: 32, planes: []func(dst, block []byte){q5Codes, leadingScale}},
	gguf.GGMLTypeQ4_K: {weights: 256, bytes: 144, bits: 4, group: 32, planes: []func(dst, block []byte){q4KCodes, q4KScales, q4KOffsets}},
	gguf.GGMLTypeQ6_K: {weights: 256, bytes: 210, bits: 6, group: 16, planes: []func(dst, block []byte){q6KCodes, q6KScales}},
}

func (f format) weight(r io.ReaderAt, shape []int) Weight {
	blocks := shape[len(shape)-1] / f.weights
	raw := inFile(f.elem, blocks*f.bytes, r)
	if f.bits == 0 {
		return Weight{shape: shape, planes: []plane{raw}}
	}
	w := Weight{shape: shape, bits: f.bits, group: f.group}
	for i, convert := range f.planes {
		elem, size := graph.F16, 2*f.weights/f.group
		if i == 0 {
			elem, size = graph.Uint8, f.weights*f.bits/8
		}
		w.planes = append(w.planes, raw.mapped(elem, blocks*size, func(dst, row []byte) {
			for b := range blocks {
				convert(dst[b*size:][:size], row[b*f.bytes:][:f.bytes])
			}
		}))
	}
	return w
}

func leadingScale(dst, block []byte) { copy(dst, block) }

// q8Codes follow the scale, with signs.
func q8Codes(dst, block []byte) {
	for i := 0; i < len(dst); i += 8 {
		binary.LittleEndian.PutUint64(dst[i:], binary.LittleEndian.Uint64(block[2+i:])^0x8080808080808080)
	}
}

// inOrder takes bytes whose low halves are a run of codes, and whose high halves the next run.
func inOrder(dst, runs []byte) {
	half := len(runs) / 2
	for i := range half {
		a, b := runs[2*i], runs[2*i+1]
		dst[i], dst[half+i] = a&15|b<<4, a>>4|b&0xf0
	}
}

func q4Codes(dst, block []byte) { inOrder(dst, block[2:]) }

// q5Codes widens codes of five bits to six. Their high bits follow the scale, and the rest is as in Q4_0.
// A file of Q4_K has these for the rows that are no multiple of 256.
func q5Codes(dst, block []byte) {
	high := binary.LittleEndian.Uint32(block[2:])
	for i := 0; i < 32; i += 4 {
		low, fifths := binary.LittleEndian.Uint32(block[6+i%16:])>>(i/16*4)&0x0f0f0f0f, high>>i&15*0x204081&0x01010101
		putSixes(dst[i/4*3:], low+fifths<<4+0x10101010)
	}
}

// putSixes puts the codes of four bytes in three.
func putSixes(dst []byte, x uint32) {
	x = x&0x3f | x>>2&0xfc0 | x>>4&0x3f000 | x>>6&0xfc0000
	dst[0], dst[1], dst[2] = byte(x), byte(x>>8), byte(x>>16)
}

// A block of Q4_K has two floats, by which twelve bytes are multiplied that hold eight scales and eight minima of six bits.
func q4KCodes(dst, block []byte) {
	for i := 0; i < len(dst); i += 32 {
		inOrder(dst[i:], block[16+i:][:32])
	}
}

func q4KScales(dst, block []byte)  { sixBitsTimes(dst, half(block), block[4:8], block[12:], 0) }
func q4KOffsets(dst, block []byte) { sixBitsTimes(dst, -half(block[2:]), block[8:12], block[12:], 4) }

// sixBitsTimes multiplies eight numbers. Four are in the low bits of first; the others have its high bits, and four bits of rest.
func sixBitsTimes(dst []byte, factor float32, first, rest []byte, shift int) {
	for i, b := range first {
		putHalf(dst[2*i:], factor*float32(b&63))
		putHalf(dst[8+2*i:], factor*float32(b>>6<<4|rest[i]>>shift&15))
	}
}

// A block of Q6_K has the low four bits of its codes, their high two, sixteen scales with signs, and a float that multiplies those.
func q6KCodes(dst, block []byte) {
	for run := range 8 {
		low, high := block[run/4*64+run%2*32:][:32], block[128+run/4*32:][:32]
		lowShift, highShift := run%4/2*4, run%4*2
		for i := 0; i < 32; i += 4 {
			x := binary.LittleEndian.Uint32(low[i:])>>lowShift&0x0f0f0f0f | binary.LittleEndian.Uint32(high[i:])>>highShift&0x03030303<<4
			putSixes(dst[(32*run+i)/4*3:], x)
		}
	}
}

func q6KScales(dst, block []byte) {
	factor := half(block[208:])
	for i, scale := range block[192:208] {
		putHalf(dst[2*i:], factor*float32(int8(scale)))
	}
}

func half(b []byte) float32 { return float16.Frombits(binary.LittleEndian.Uint16(b)).Float32() }

func putHalf(dst []byte, x float32) {
	binary.LittleEndian.PutUint16(dst, float16.Fromfloat32(x).Bits())
}
