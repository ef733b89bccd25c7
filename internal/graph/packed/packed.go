package packed

import "github.com/tilego/tilego/tl"

// PlaneTerms is how many codes of six bits fill a GPU's block with their high bits.
const PlaneTerms = 64

// Groups is the scales of a tile of weights, and their offsets if Shifted.
type Groups[S tl.Float] struct {
	Scales, Offsets S
	Shifted         tl.Flag
}

// weights returns what some codes stand for. spread repeats a value of each group for its codes.
func weights[T, S tl.Float](codes T, g Groups[S], bits tl.Const, spread func(T) T) T {
	if g.Shifted {
		return tl.FMA(codes, spread(T(g.Scales)), spread(T(g.Offsets)))
	}
	return (codes - T(int32(1)<<(bits-1))) * spread(T(g.Scales))
}

// Rows returns a GPU's weights, [columns, terms], from its words, [columns, blocks, 8].
func Rows[T, S tl.Float](words uint16, g Groups[S], bits tl.Const) T {
	rows, runs, groups := tl.Shape(words)[0], 16/bits, tl.Shape(g.Scales)[1]
	terms := tl.Shape(words)[1] * 8 * runs
	inRuns := func(x uint16) uint16 { return tl.Reshape(tl.Broadcast(x, rows, terms/8/runs, runs, 8), rows, terms) }
	codes := inRuns(tl.Reshape(words, rows, -1, 1, 8)) >> inRuns(uint16(16/runs*tl.Iota(2, 1, 1, runs, 1))) & (1<<bits - 1)
	return weights(T(codes), g, bits, func(x T) T {
		return tl.Reshape(tl.Broadcast(tl.ExpandDims(x, 2), rows, groups, terms/groups), rows, terms)
	})
}

// Bytes returns so many of a GPU's blocks, with a code of six bits in the low end of each byte. The planes are [columns, blocks, words].
func Bytes[W uint16 | uint32](low, high W, blocks tl.Const) W {
	columns, width, nibbles := tl.Shape(low)[0], tl.Shape(low)[2], ^W(0)/0xff*0x0f
	spread := func(plane W, bits tl.Const) W {
		copies := tl.Reshape(tl.Broadcast(tl.ExpandDims(plane, 2), columns, tl.Shape(plane)[1], 8/bits, width), columns, -1, width)
		return tl.Slice(copies, 1, 0, blocks) >> W(tl.Iota(1, 1, blocks, 1)&(8/bits-1)*bits)
	}
	return spread(low, 4)&nibbles | spread(high, 2)<<4&^nibbles
}
