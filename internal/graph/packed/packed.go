package packed

import "github.com/tilego/tilego/tl"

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

// Rows returns a GPU's weights, [columns, terms].
func Rows[T, S tl.Float](words uint16, g Groups[S], bits tl.Const) T {
	rows, runs, groups := tl.Shape(words)[0], 16/bits, tl.Shape(g.Scales)[1]
	terms := tl.Shape(words)[1] * runs
	inRuns := func(x uint16) uint16 { return tl.Reshape(tl.Broadcast(x, rows, terms/8/runs, runs, 8), rows, terms) }
	codes := inRuns(tl.Reshape(words, rows, -1, 1, 8)) >> inRuns(uint16(bits*tl.Iota(2, 1, 1, runs, 1))) & (1<<bits - 1)
	return weights(T(codes), g, bits, func(x T) T {
		return tl.Reshape(tl.Broadcast(tl.ExpandDims(x, 2), rows, groups, terms/groups), rows, terms)
	})
}
