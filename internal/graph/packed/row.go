package packed

import "github.com/tilego/tilego/tl"

// The functions of this file multiply a GPU's words, [columns, blocks, 4], by a row. Each run of that is [1, blocks, 8], and the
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
