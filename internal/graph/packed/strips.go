package packed

import "github.com/tilego/tilego/tl"

// Strip is how many columns lie side by side on a CPU.
const Strip = 64

// fourth returns the word that three words of six-bit codes hold in the top bits of their halves.
func fourth(a, b, c uint32) uint32 { return a>>12&0x000f000f | b>>8&0x00f000f0 | c>>4&0x0f000f00 }

// Columns returns a CPU's weights, [terms, Strip].
func Columns[T, S tl.Float](words uint32, g Groups[S], bits tl.Const) T {
	if bits != 6 {
		return columns[T](words, g, bits)
	}
	runs := tl.Reshape(words, -1, 3, Strip)
	return columns[T](tl.Concat(1, runs, fourth(tl.Slice(runs, 1, 0, 1), tl.Slice(runs, 1, 1, 2), tl.Slice(runs, 1, 2, 3))), g, bits)
}

func columns[T, S tl.Float](words uint32, g Groups[S], bits tl.Const) T {
	term, groups := tl.Iota(2, 1, 1, 16/bits*2, 1), tl.Shape(g.Scales)[0]
	codes := tl.Reshape(words, groups, -1, 1, Strip) >> uint32(term&1<<4|term>>1*bits) & (1<<bits - 1)
	w := weights(float32(int32(codes)), g, bits, func(x float32) float32 { return tl.Reshape(x, groups, 1, 1, Strip) })
	return tl.Reshape(T(w), -1, Strip)
}

// Block loads from the k-th so many rows of codes or scales, given the address of their strip. It takes one of every few.
func Block[T tl.Element](strip uint64, k int32, rows, first, every tl.Const) T {
	row := first + every*tl.Iota(0, rows/every, 1)
	return tl.PtrAt[T](strip).Add64(int64(k) * int64(rows*Strip)).Add(row*Strip + tl.Iota(1, 1, Strip)).Streaming().Load()
}

// Part loads the k-th so many columns of dense rows, given a column of their addresses.
func Part[T tl.Element](rows uint64, k int32, columns tl.Const) T {
	return tl.PtrAt[T](rows).Add(k * columns).Add(tl.Iota(1, 1, columns)).Load()
}

// Rounded is the rows of a left operand as multiples of a step for each group.
type Rounded struct {
	Steps  float32 // [rows, groups]
	Totals float32 // of the multiples, likewise; where codes have no offsets, multiplied by the −2^(bits−1) that stands for those
	Pairs  int32   // [rows, terms/2], with two multiples as int16 in each
}

// SumPairs returns the products of some rows with a CPU's weights, as [rows, Strip]. Codes of six bits come as the first, the
// second and the third of every three words.
func SumPairs[S tl.Float](x Rounded, g Groups[S], bits tl.Const, words ...uint32) float32 {
	if bits == 6 {
		return scaled(x, g, multiplyCodes(x, bits, words[0], words[1], words[2], fourth(words[0], words[1], words[2])))
	}
	return scaled(x, g, multiplyCodes(x, bits, words[0]))
}

// multiplyCodes returns the sums of each group's products, [rows, groups, Strip], given each word of the runs that codes come in.
// One row unpacks those as it goes down them. Several rows share the codes, and each then has one chain of products.
func multiplyCodes(x Rounded, bits tl.Const, words ...uint32) int32 {
	rows, groups, fields := tl.Shape(x.Steps)[0], tl.Shape(x.Steps)[1], 16/bits
	runs, cuts := tl.Shape(words[0])[0]/groups, tl.Const(1)
	if rows > 1 {
		cuts = runs
	}
	pairs, products := tl.Reshape(x.Pairs, rows, groups, runs, -1), tl.Zeros[int32](rows, groups, runs/cuts, Strip)
	for n, word := range words {
		for field := range tl.Unroll(fields) {
			i := int32(n)*fields + field
			codes := int32(tl.Reshape(word, 1, groups, runs, Strip) >> uint32(field*bits) & (uint32(1<<bits-1) * 0x10001))
			for j := range tl.Unroll(cuts) {
				cut := func(x int32) int32 { return tl.Slice(x, 2, j*runs/cuts, (j+1)*runs/cuts) }
				products += dotPairs(tl.Slice(cut(pairs), 3, i, i+1), cut(codes))
			}
		}
	}
	return tl.Reshape(tl.ReduceSum(products, 2), rows, groups, Strip)
}

// scaled adds up the groups' sums, each in its own units. The steps come last, so that nothing overflows before the result does.
func scaled[S tl.Float](x Rounded, g Groups[S], whole int32) float32 {
	sums, totals := float32(whole), tl.ExpandDims(x.Totals, 2)
	ofAllRows := func(x S) float32 { return tl.ExpandDims(float32(x), 0) }
	if g.Shifted {
		sums = sums*ofAllRows(g.Scales) + totals*ofAllRows(g.Offsets)
	} else {
		sums = (sums + totals) * ofAllRows(g.Scales)
	}
	if tl.Shape(sums)[1] == 1 { // with no sum in between, the caller's addition fuses with this product
		return tl.Reshape(sums, -1, Strip) * x.Steps
	}
	return tl.Reshape(tl.ReduceSum(sums*tl.ExpandDims(x.Steps, 2), 1), -1, Strip)
}

// dotPairs returns the sum of the products of the two int16 in x and in y.
func dotPairs(x, y int32) int32 { return (x<<16>>16)*(y<<16>>16) + (x>>16)*(y>>16) }
