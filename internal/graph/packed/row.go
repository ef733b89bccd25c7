package packed

import "github.com/tilego/tilego/tl"

// The functions of this file multiply a GPU's words, [columns, blocks, 4], by a row. Each run of that is [1, blocks, 8], and the
// result has a sum for each block, [columns, blocks, 1].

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
		return tl.ReduceSum(tl.Bitcast[float32](words)*run, 2)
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
	return sum
}

// stepOf returns a power of two for each block, and its reciprocal. The block's largest term is from 2¹⁴ up to 2¹⁵ such steps.
// If it is infinite, so is the step.
func stepOf(runs []float32) (step, perStep float32) {
	const exponent, least = 0x7f800000, 0x1p-112
	top := tl.Full[float32](least, 1, tl.Shape(runs[0])[1], 1)
	for _, run := range runs {
		top = max(top, tl.ReduceMax(tl.Abs(run), 2))
	}
	power := tl.Bitcast[uint32](min(top, 0x1p127)) & exponent
	return max(tl.Bitcast[float32](power)*0x1p-14, top*0x1p-15), tl.Bitcast[float32](exponent-power) * 0x1p13
}

// SumCodes is for quantised weights, whose groups are [columns, blocks, 1]. It scales a block's sum and not its terms.
//
// With subnormal, a code is multiplied where it lies in its word, as the float that has those bits. That takes no conversion,
// and is exact on a device that keeps subnormal numbers.
func SumCodes[S tl.Float](words uint32, g Groups[S], bits tl.Const, subnormal tl.Flag, runs ...float32) float32 {
	const mantissa, lift = 24, 0x1p96 // the lift keeps products with such floats normal
	sum, total := tl.Zeros[float32](tl.Shape(words)[0], tl.Shape(words)[1], 1), tl.Zeros[float32](1, tl.Shape(words)[1], 1)
	step, perStep := stepOf(runs)
	for i := range tl.Unroll(8) {
		for j, run := range runs {
			word, term, shift := tl.Slice(words, 2, i/2, i/2+1), termOf(run, i), i%2*16+int32(j*16/len(runs))
			if subnormal && shift >= mantissa {
				word, shift = word>>8, shift-8
			}
			term = min(max(term*perStep, -0x1p15), 0x1p15) // infinities would cancel in ofBlock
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
	return ofBlock(sum, total, g, bits) * step
}

// SumInHalves is [SumCodes] for codes of four bits with no offsets, two at a time, as subnormal numbers of F16. A code loses its
// bias before it is multiplied, or a large term would swallow the others even where its weight is zero.
func SumInHalves[S tl.Float](words uint32, scales S, runs ...float32) float32 {
	sum := tl.Zeros[tl.F16](tl.Shape(words)[0], tl.Shape(words)[1], 2)
	step, perStep := stepOf(runs)
	for i := range tl.Unroll(4) {
		for j, run := range runs {
			place := int32(1) << (j % 2 * 4) // of the codes in their bytes
			terms := tl.F16(tl.Slice(run, 2, 2*i, 2*i+2) * (perStep / float32(place)))
			codes := tl.Slice(words, 2, i, i+1) >> (j / 2 * 8) & uint32(0xf000f*place)
			weights := tl.Bitcast[tl.F16](tl.Interleave(uint16(codes), uint16(codes>>16))) - tl.Bitcast[tl.F16](uint16(8*place))
			sum = tl.FastFMA(weights, terms, sum)
		}
	}
	return tl.ReduceSum(float32(sum), 2) * 0x1p24 * float32(scales) * step
}

// ofBlock returns a block's product, from that of its codes and the total of its terms.
func ofBlock[S tl.Float](sum, total float32, g Groups[S], bits tl.Const) float32 {
	if g.Shifted {
		return sum*float32(g.Scales) + total*float32(g.Offsets)
	}
	return (sum - total*float32(int32(1)<<(bits-1))) * float32(g.Scales)
}

// ForBlocks repeats a value of each group, [columns, groups], for its blocks.
func ForBlocks[S tl.Float](x S, blocks tl.Const) S {
	columns, groups := tl.Shape(x)[0], tl.Shape(x)[1]
	return tl.Reshape(tl.Broadcast(tl.ExpandDims(x, 2), columns, groups, blocks/groups), columns, blocks, 1)
}

// Keep adds up the sums of so many neighbouring blocks, and puts that in the place of the turn's own among them.
// The later places take the sums as they are, which is of no use but gives kept their layout.
func Keep(kept, sums float32, lanes tl.Const, turn int32) float32 {
	columns, blocks := tl.Shape(sums)[0], tl.Shape(sums)[1]
	totals := tl.Broadcast(tl.ReduceSum(tl.Reshape(sums, columns, -1, lanes), 2), columns, blocks/lanes, lanes)
	lane := tl.Iota(1, 1, blocks, 1) % lanes
	return tl.Where(lane == turn, tl.Reshape(totals, columns, blocks, 1), tl.Where(lane < turn, kept, sums))
}

// SumKept returns the products of the columns of so many turns, [turns·columns, 1, 1].
func SumKept(kept float32, lanes, turns tl.Const) float32 {
	sums := tl.ReduceSum(tl.Reshape(kept, tl.Shape(kept)[0], -1, lanes), 1)
	return tl.Reshape(tl.Slice(tl.Permute(sums, 2, 0, 1), 0, 0, turns), -1, 1, 1)
}
