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

// The functions that follow multiply a GPU's words, [columns, blocks, 4], by a row. Each run of that is [1, blocks, 8], and the
// result is [columns, 1, 1].

// termOf takes two steps, since only a slice of at least a quarter stays in registers.
func termOf(run float32, i tl.Const) float32 {
	even, odd := tl.Deinterleave(run)
	if i%2 == 0 {
		return tl.Slice(even, 2, i/2, i/2+1)
	}
	return tl.Slice(odd, 2, i/2, i/2+1)
}

// SumFloats is for weights of type T. A run has four terms if that is float32.
func SumFloats[T tl.F16 | tl.BF16 | float32](words uint32, run float32) float32 {
	if tl.SameType[T, float32]() {
		return tl.ReduceSum(tl.ReduceSum(tl.Bitcast[float32](words)*run, 2), 1)
	}
	low, high := tl.Bitcast[float32](words<<16), tl.Bitcast[float32](words&0xffff0000)
	if tl.SameType[T, tl.F16]() {
		low, high = float32(tl.Bitcast[tl.F16](uint16(words))), float32(tl.Bitcast[tl.F16](uint16(words>>16)))
	}
	sum := tl.Zeros[float32](tl.Shape(words)[0], tl.Shape(words)[1], 1)
	for i := range tl.Unroll(4) {
		sum = tl.FMA(tl.Slice(low, 2, i, i+1), termOf(run, 2*i), sum)
		sum = tl.FMA(tl.Slice(high, 2, i, i+1), termOf(run, 2*i+1), sum)
	}
	return tl.ReduceSum(sum, 1)
}

// SumCodes is for quantised weights, whose groups are [columns, blocks, 1]. It scales a block's sum and not its terms.
//
// With subnormal, a code is multiplied where it lies in its word, as the float that has those bits. That takes no conversion,
// and is exact on a device that keeps subnormal numbers.
func SumCodes[S tl.Float](words uint32, g Groups[S], bits tl.Const, subnormal tl.Flag, runs ...float32) float32 {
	const mantissa, lift = 24, 0x1p96 // the lift keeps products with such floats normal
	sum, total := tl.Zeros[float32](tl.Shape(words)[0], tl.Shape(words)[1], 1), tl.Zeros[float32](1, tl.Shape(words)[1], 1)
	for i := range tl.Unroll(8) {
		for j, run := range runs {
			word, term, shift := tl.Slice(words, 2, i/2, i/2+1), termOf(run, i), i%2*16+int32(j)*bits
			if subnormal && shift >= mantissa {
				word, shift = word>>8, shift-8
			}
			if subnormal {
				sum = tl.FMA(tl.Bitcast[float32](word&(uint32(1<<bits-1)<<shift)), term*(lift/float32(int32(1)<<shift)), sum)
			} else {
				sum = tl.FMA(float32(word>>shift&(1<<bits-1)), term, sum)
			}
			total += term
		}
	}
	if subnormal {
		sum *= 0x1p149 / lift
	}
	if g.Shifted {
		return tl.ReduceSum(sum*float32(g.Scales)+total*float32(g.Offsets), 1)
	}
	return tl.ReduceSum((sum-total*float32(int32(1)<<(bits-1)))*float32(g.Scales), 1)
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
