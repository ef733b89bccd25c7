package packed

import "github.com/tilego/tilego/tl"

// Strip is how many columns lie side by side on a CPU.
const Strip = 64

// Columns returns a CPU's weights, [terms, Strip].
func Columns[T, S tl.Float](words uint32, g Groups[S], bits tl.Const) T {
	term, groups := tl.Iota(2, 1, 1, 32/bits, 1), tl.Shape(g.Scales)[0]
	codes := tl.Reshape(words, groups, -1, 1, Strip) >> uint32(term&1<<4|term>>1*bits) & (1<<bits - 1)
	w := weights(float32(int32(codes)), g, bits, func(x float32) float32 { return tl.Reshape(x, groups, 1, 1, Strip) })
	return tl.Reshape(T(w), -1, Strip)
}

// Block loads the k-th so many rows of codes or scales, given the address of their strip.
func Block[T tl.Element](strip uint64, k int32, rows tl.Const) T {
	return tl.PtrAt[T](strip).Add64(int64(k) * int64(rows*Strip)).Add(tl.Iota(0, rows, 1)*Strip + tl.Iota(1, 1, Strip)).Streaming().Load()
}

// Part loads the k-th so many columns of dense rows, given a column of their addresses.
func Part[T tl.Element](rows uint64, k int32, columns tl.Const) T {
	return tl.PtrAt[T](rows).Add(k * columns).Add(tl.Iota(1, 1, columns)).Load()
}

// dotPairs returns the sum of the products of the two int16 in x and in y.
func dotPairs(x, y int32) int32 { return (x<<16>>16)*(y<<16>>16) + (x>>16)*(y>>16) }

// SumPairs returns the products of a CPU's weights with some rows, as [rows, Strip]. Each group of a row has a step and a total,
// [rows, groups], and its terms are multiples of that step, as pairs of int16. Where codes have no offsets, the total has been
// multiplied by theirs, which is −2^(bits−1).
func SumPairs[S tl.Float](words uint32, g Groups[S], bits tl.Const, steps, totals float32, pairs int32) float32 {
	rows, groups := tl.Shape(steps)[0], tl.Shape(steps)[1]
	inGroups, terms := tl.Reshape(words, 1, groups, -1, Strip), tl.Reshape(pairs, rows, groups, -1, 16/bits)
	// One row unpacks words as it goes down them. Several share the codes, and each then has one chain of products.
	count, cuts := tl.Shape(inGroups)[2], tl.Const(1)
	if rows > 1 {
		cuts = count
	}
	products := tl.Zeros[int32](rows, groups, count/cuts, Strip)
	for i := range tl.Unroll(16 / bits) {
		codes := int32(inGroups >> uint32(i*bits) & (uint32(1<<bits-1) * 0x10001))
		for j := range tl.Unroll(cuts) {
			cut := func(x int32) int32 { return tl.Slice(x, 2, j*count/cuts, (j+1)*count/cuts) }
			products += dotPairs(tl.Slice(cut(terms), 3, i, i+1), cut(codes))
		}
	}
	sums := float32(tl.Reshape(tl.ReduceSum(products, 2), rows, groups, Strip)) * tl.ExpandDims(steps, 2)
	ofAllRows := func(x S) float32 { return tl.ExpandDims(float32(x), 0) }
	if g.Shifted {
		sums = sums*ofAllRows(g.Scales) + tl.ExpandDims(totals, 2)*ofAllRows(g.Offsets)
	} else {
		sums = (sums + tl.ExpandDims(totals, 2)) * ofAllRows(g.Scales)
	}
	return tl.Reshape(tl.ReduceSum(sums, 1), rows, Strip)
}
