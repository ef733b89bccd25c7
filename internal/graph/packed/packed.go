package packed

import "github.com/tilego/tilego/tl"

// Strip is how many columns lie side by side on a CPU.
const Strip = 64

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

// Columns returns a CPU's weights, [terms, Strip].
func Columns[T, S tl.Float](words uint32, g Groups[S], bits tl.Const) T {
	term, groups := tl.Iota(2, 1, 1, 32/bits, 1), tl.Shape(g.Scales)[0]
	codes := tl.Reshape(words, groups, -1, 1, Strip) >> uint32(term&3<<3|term&4) & (1<<bits - 1)
	w := weights(float32(int32(codes)), g, bits, func(x float32) float32 { return tl.Reshape(x, groups, 1, 1, Strip) })
	return tl.Reshape(T(w), -1, Strip)
}

// SumBytes returns the products of a CPU's weights, loaded as [words, 4·Strip] bytes, with a row, as [1, Strip]. Each group of the
// row has a step and a total, [1, groups], and a term is (256·high + low)·step. digits has the high bytes for the low codes of each
// word, those for any high codes, and then the low bytes likewise, each as [1, words, 4].
func SumBytes[S tl.Float](bytes uint8, g Groups[S], bits tl.Const, step, total float32, digits ...int8) float32 {
	groups := tl.Shape(g.Scales)[0]
	codes := tl.Reshape(bytes, groups, -1, Strip, 4)
	multiply := func(digits []int8) int32 {
		terms := func(i tl.Const) int32 { return int32(tl.Reshape(digits[i], groups, -1, 1, 4)) }
		products := int32(codes) * terms(0)
		if bits == 4 {
			products = int32(codes&15)*terms(0) + int32(codes>>4)*terms(1)
		}
		return tl.Reshape(tl.ReduceSum(tl.ReduceSum(products, 3), 1), groups, Strip)
	}
	sums := float32(multiply(digits[:8/bits])<<8+multiply(digits[8/bits:])) * tl.Reshape(step, groups, 1)
	totals := tl.Reshape(total, groups, 1)
	if g.Shifted {
		return tl.ReduceSum(sums*float32(g.Scales)+totals*float32(g.Offsets), 0)
	}
	return tl.ReduceSum((sums-totals*float32(int32(1)<<(bits-1)))*float32(g.Scales), 0)
}
