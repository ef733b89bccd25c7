package tl_test

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/tilegotest"
)

// Every example works on one matrix of small whole numbers, whose sizes are no powers of two.
const rows, cols = 6, 10

func x(i, j int) float64 { return float64((i*17+j*j*5+j)%13 - 6) }

// padded is x inside the matrix, and fill outside.
func padded(i, j int, fill float64) float64 {
	if i < 0 || i >= rows || j < 0 || j >= cols {
		return fill
	}
	return x(i, j)
}

func table(m, n int, f func(i, j int) float64) []float64 {
	elements := make([]float64, m*n)
	for at := range elements {
		elements[at] = f(at/n, at%n)
	}
	return elements
}

func each(f func(float64) float64) []float64 {
	return table(rows, cols, func(i, j int) float64 { return f(x(i, j)) })
}

func row(i int) []float64 { return table(1, cols, func(_, j int) float64 { return x(i, j) }) }

func col(j int) []float64 { return table(rows, 1, func(i, _ int) float64 { return x(i, j) }) }

func perRow(f func(row []float64) float64) []float64 {
	return table(rows, 1, func(i, _ int) float64 { return f(row(i)) })
}

func sum(list []float64) (total float64) {
	for _, v := range list {
		total += v
	}
	return total
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// example is the body of a function that returns a tile, and that tile's elements. The body sees the tensor t, the
// matrix as a tile x and as a tile of integers n, a scratch tensor s of zeros, and a run-time 3 called three.
type example struct {
	body string
	want []float64
}

const header = "package k\n\nimport \"github.com/tilego/tilego/tl\"\n\n"

func kernel(t *testing.T, source string) *tilego.Kernel {
	t.Helper()
	return tilegotest.Kernel(t, fstest.MapFS{"k.go": {Data: []byte(header + source)}}, "K")
}

func check(t *testing.T, tolerance float64, examples map[string]example) {
	t.Parallel()
	devices := tilegotest.Devices(t)
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			k := kernel(t, `func body(t, s tl.Tensor[float32], x float32, n, three int32) float32 {`+e.body+`}

				func bit(holds bool) float32 { return tl.Where[float32](holds, 1, 0) }

				func K(out, t, s tl.Tensor[float32], three int32) {
					x := t.Tiles(6, 10).Load(0, 0)
					flat := tl.Reshape(body(t, s, x, int32(x), three), -1)
					out.Tiles(tl.Shape(flat)...).Store(flat, 0)
					s.Tiles(6, 10).Store(0, 0, 0)
				}`)
			out := tilegotest.Values(slices.Repeat([]float32{-333}, len(e.want)+1)).Want(append(e.want, -333)).Within(tolerance)
			matrix := tilegotest.Values(tilego.Convert[float32](table(rows, cols, x)), rows, cols)
			tilegotest.CheckOn(t, devices, k, tilego.Grid{1}, out, matrix, tilegotest.Zeros[float32](rows, cols), 3)
		})
	}
}

func TestShapes(t *testing.T) {
	check(t, 0, map[string]example{
		"Trans":  {"return tl.Trans(x)", table(cols, rows, func(j, i int) float64 { return x(i, j) })},
		"Slice":  {"return tl.Slice(tl.Slice(x, 0, 1, 4), 1, 3, 10)", table(3, 7, func(i, j int) float64 { return x(i+1, j+3) })},
		"Item":   {"return tl.Item(x, 2, 7)*100 + tl.Item(x, three, three+1)", []float64{x(2, 7)*100 + x(3, 4)}},
		"Flip":   {"return tl.Flip(x, 1)", table(rows, cols, func(i, j int) float64 { return x(i, cols-1-j) })},
		"Gather": {"return tl.Gather(x, tl.Cols(4)*three, 1)", table(rows, 4, func(i, j int) float64 { return x(i, 3*j) })},
		"Permute": {
			"return tl.Permute(tl.Reshape(x, 6, 2, -1), 1, 0, 2)",
			table(12, 5, func(i, j int) float64 { return x(i%6, i/6*5+j) }),
		},
		"Concat": {
			"return tl.Concat(1, x, tl.Full[float32](9, 6, 3))",
			table(rows, 13, func(i, j int) float64 { return padded(i, j, 9) }),
		},
		"Join": {"return tl.Join(x, 7)", table(rows*cols, 2, func(at, j int) float64 { return []float64{x(at/cols, at%cols), 7}[j] })},
		"Interleave": {
			"even, odd := tl.Deinterleave(x); return tl.Interleave(odd, even)",
			table(rows, cols, func(i, j int) float64 { return x(i, j^1) }),
		},
		"Iota": {
			"return float32(tl.Squeeze(tl.Iota(2, 3, 1, 5), 1) + 10*tl.ExpandDims(tl.Arange(3), 1))",
			table(3, 5, func(i, j int) float64 { return float64(10*i + j) }),
		},
		"halving loop": {
			`var levels [3]float32
			levels[0] = tl.Slice(x, 1, 0, 8)
			for i := range 2 { a, b := tl.Deinterleave(levels[i]); levels[i+1] = a + b }
			return levels[2]`,
			table(rows, 2, func(i, j int) float64 { return sum(row(i)[4*j:][:4]) }),
		},
	})
}

func TestElementwise(t *testing.T) {
	check(t, 0, map[string]example{
		"Where": {
			"p := tl.Where(x > 0 && tl.Cols(10) < three || n == -6, [2]float32{x, 1}, [2]float32{2, -x}); return p[0]*10 + p[1]",
			table(rows, cols, func(i, j int) float64 {
				if v := x(i, j); v > 0 && j < 3 || v == -6 {
					return v*10 + 1
				}
				return 20 - x(i, j)
			}),
		},
		"Map": {
			`return tl.Map(x, func(v float32) float32 {
				for range 3 { if v > float32(three) { return v }; v += 2 }
				return -v })`,
			each(func(v float64) float64 {
				for range 3 {
					if v > 3 {
						return v
					}
					v += 2
				}
				return -v
			}),
		},
		"rounding": {
			"q := x / 4; return tl.Round(q) + 10*tl.RoundToEven(q) + 100*tl.Floor(q) + 1000*tl.Ceil(q) + 10000*tl.Trunc(q)",
			each(func(v float64) float64 {
				q := v / 4
				return math.Round(q) + 10*math.RoundToEven(q) + 100*math.Floor(q) + 1000*math.Ceil(q) + 10000*math.Trunc(q)
			}),
		},
		"classes": {
			"q := x / max(x, 0); return bit(tl.IsNaN(q)) + 2*bit(tl.IsInf(q)) + 4*bit(tl.IsFinite(q)) + 8*bit(tl.Signbit(-x))",
			each(func(v float64) float64 { return truth(v == 0) + 2*truth(v < 0) + 4*truth(v > 0) + 8*truth(v >= 0) }),
		},
		"signs": {
			"return tl.Copysign(tl.Abs(x)+1, -x) + 100*tl.Clamp(x, -2, 3) + 1000*tl.MinNum(tl.MaxNum(x, tl.NaN[float32]()), 1)",
			each(func(v float64) float64 {
				return math.Copysign(math.Abs(v)+1, -v) + 100*min(max(v, -2), 3) + 1000*min(v, 1)
			}),
		},
		"bits": {
			"u := uint32(n); return float32(tl.OnesCount(u) + 64*tl.LeadingZeros(u) + 4096*tl.TrailingZeros(u) + tl.MulHigh(u, 9))",
			each(func(v float64) float64 {
				u := uint32(int32(v))
				high, _ := bits.Mul32(u, 9)
				return float64(bits.OnesCount32(u) + 64*bits.LeadingZeros32(u) + 4096*bits.TrailingZeros32(u) + int(high))
			}),
		},
		"CDiv": {
			"return float32(tl.CDiv(n, three) + 100*tl.NextPowerOfTwo(n) + tl.CDiv(tl.MaxFinite[int32]()-tl.Abs(n), 1<<30))",
			each(func(v float64) float64 { return math.Ceil(v/3) + 100*math.Exp2(math.Ceil(math.Log2(max(v, 1)))) + 2 }),
		},
		"Bitcast": {"return tl.Bitcast[float32](tl.Bitcast[uint32](x) & 0xFF800000)", each(func(v float64) float64 {
			return math.Copysign(math.Exp2(math.Floor(math.Log2(math.Abs(v)))), v)
		})},
		"narrow floats": {
			`v := tl.Item(x, 0, 0)*0 + 1.9999
			return tl.Concat(0, tl.Full(float32(tl.BF16(v)), 1), tl.Full(float32(tl.ConvertTowardZero[tl.BF16](v)), 1),
				tl.Full(float32(tl.F8E4M3(v*1000)), 1), tl.Full(float32(tl.F16(v)+2047), 1), tl.Full(float32(int8(v*1000)), 1))`,
			[]float64{2, 2 - 1.0/128, 448, 2048, 127},
		},
		"a softmax of 8 bits, with padding": {
			"return float32(tl.Softmax(tl.Where(tl.Arange(4) < three-1, tl.MinFinite[tl.F8E5M2](), -tl.Inf[tl.F8E5M2]()), 0))",
			[]float64{0.5, 0.5, 0, 0},
		},
		"limits": {
			`limits := [...]float32{float32(tl.MaxFinite[tl.F16]()), float32(tl.MinFinite[tl.F8E5M2]()), float32(tl.MaxFinite[tl.F8E4M3]()),
				float32(tl.MinFinite[int16]()), float32(tl.MaxFinite[uint8]()), float32(tl.MinFinite[uint8]()), bit(tl.SameType[int8, uint8]())}
			all := tl.Zeros[float32](7)
			for i, v := range limits { all = tl.Where(tl.Arange(7) == int32(i), v, all) }
			return all`,
			[]float64{65504, -57344, 448, -32768, 255, 0, 0},
		},
		"Swizzle": {
			"i, j := tl.Swizzle(tl.Arange(10), 5, 2, three); return float32(10*i + j)",
			[]float64{0, 10, 20, 1, 11, 21, 30, 40, 31, 41},
		},
	})
}

func TestMaths(t *testing.T) {
	check(t, 1e-7, map[string]example{
		"Sigmoid": {"return 300 * tl.Sigmoid(x) / 4", each(func(v float64) float64 { return 75 / (1 + math.Exp(-v)) })},
		"Softmax": {"return 20 * tl.Softmax(x, 0)", table(rows, cols, func(i, j int) float64 {
			return 20 / sum(table(rows, 1, func(k, _ int) float64 { return math.Exp(x(k, j) - x(i, j)) }))
		})},
	})
}

// ranking returns the places of a list's elements, greatest first.
func ranking(list []float64) []int {
	order := make([]int, len(list))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(list[b], list[a]) })
	return order
}

func TestReductions(t *testing.T) {
	check(t, 0, map[string]example{
		"ReduceSum":  {"return tl.ReduceSum(x, 0)", table(1, cols, func(_, j int) float64 { return sum(col(j)) })},
		"whole tile": {"return tl.ReduceSum(x) + tl.ReduceMin(x*100, 1, 0)", []float64{sum(table(rows, cols, x)) - 600}},
		"ReduceMax":  {"return tl.ReduceMax(x-10, 1)", perRow(func(r []float64) float64 { return slices.Max(r) - 10 })},
		"unsigned": {"return float32(tl.ReduceMax(uint8(n*n*7), 1))",
			perRow(func(r []float64) float64 { return 7 * math.Pow(max(slices.Max(r), -slices.Min(r)), 2) })},
		"narrow sum": {"return float32(tl.ReduceSum(tl.Full(tl.BF16(three), 1024)))", []float64{3072}},
		"narrow softmax": {
			"return float32(tl.Item(tl.Softmax(tl.Full(tl.F8E4M3(three), 512), 0), 0))", []float64{1.0 / 512},
		},
		"ReduceProd": {"return tl.ReduceProd(bit(x > 0)+1, 1) + tl.ReduceMin(tl.CumProd(x*0+2, 1), 1)", perRow(func(r []float64) float64 {
			return math.Exp2(float64(len(slices.DeleteFunc(r, func(v float64) bool { return v <= 0 })))) + 2
		})},
		"Any and All": {
			"return bit(tl.Any(x == 6, 1)) + 2*bit(tl.All(x > -6, 1))",
			perRow(func(r []float64) float64 { return truth(slices.Contains(r, 6)) + 2*truth(!slices.Contains(r, -6)) }),
		},
		"ArgMax": {
			"v, high := tl.ArgMax(x, 1); _, low := tl.ArgMin(n, 1); return v*100 + float32(high*10+low)",
			perRow(func(r []float64) float64 {
				return slices.Max(r)*100 + float64(slices.Index(r, slices.Max(r))*10+slices.Index(r, slices.Min(r)))
			}),
		},
		"ArgMax of NaN": {
			"_, at := tl.ArgMax(tl.Where(tl.Cols(10) > three, tl.NaN[float32](), x), 1); return float32(at)",
			perRow(func([]float64) float64 { return 4 }),
		},
		"Reduce a struct": {
			`type best struct { value float32; count int32 }
			top := tl.Reduce(best{x, 1}, func(a, b best) best {
				switch { case a.value > b.value: return a; case a.value < b.value: return b }
				return best{a.value, a.count + b.count}
			}, 1)
			return top.value*10 + float32(top.count)`,
			perRow(func(r []float64) float64 {
				top := slices.Max(r)
				return top*10 + float64(len(slices.DeleteFunc(r, func(v float64) bool { return v != top })))
			}),
		},
		"CumSum": {"return tl.CumSum(x, 0)", table(rows, cols, func(i, j int) float64 { return sum(col(j)[:i+1]) })},
		"ScanReverse": {
			`type line struct{ a, b float32 }
			return tl.ScanReverse(line{2, x}, func(f, g line) line { return line{f.a * g.a, f.b*g.a + g.b} }, 1).b`,
			table(rows, cols, func(i, j int) (h float64) {
				for _, v := range slices.Backward(row(i)[j:]) {
					h = 2*h + v
				}
				return h
			}),
		},
		"Histogram": {"return float32(tl.Histogram(int8(n), 5))", table(1, 5, func(_, bin int) float64 {
			return sum(each(func(v float64) float64 { return truth(v == float64(bin)) }))
		})},
	})
}

func TestSorting(t *testing.T) {
	sorted := func(list []float64) []float64 { return slices.Sorted(slices.Values(list)) }
	check(t, 0, map[string]example{
		"Sort":           {"return tl.Sort(x, 1)", table(rows, cols, func(i, j int) float64 { return sorted(row(i))[j] })},
		"Sort flat":      {"return float32(tl.Sort(tl.Reshape(n, -1), 0))", sorted(table(rows, cols, x))},
		"SortDescending": {"return tl.SortDescending(x, 0)", table(rows, cols, func(i, j int) float64 { return sorted(col(j))[rows-1-i] })},
		"NaN is greatest": {
			"return tl.Sort(tl.Where(tl.Arange(3) == 0, tl.NaN[float32](), float32(three-tl.Arange(3))), 0)",
			[]float64{1, 2, math.NaN()},
		},
		"TopK of a few": {
			"v, at := tl.TopK(x, 2, 1); return v*100 + float32(at)",
			table(rows, 2, func(i, k int) float64 { return x(i, ranking(row(i))[k])*100 + float64(ranking(row(i))[k]) }),
		},
		"TopK": {
			"v, at := tl.TopK(x, 7, 1); return v*100 + float32(at)",
			table(rows, 7, func(i, k int) float64 { return x(i, ranking(row(i))[k])*100 + float64(ranking(row(i))[k]) }),
		},
	})
}

func TestDots(t *testing.T) {
	gram := func(scale, add float64) []float64 {
		return table(rows, rows, func(i, j int) float64 {
			return add + scale*sum(table(1, cols, func(_, k int) float64 { return x(i, k) * x(j, k) }))
		})
	}
	check(t, 0, map[string]example{
		"Dot":        {"return tl.Dot(x*4097, tl.Trans(x), 1)", gram(4097, 1)},
		"DotTF32x3":  {"return tl.DotTF32x3(x*4097, tl.Trans(x), 1)", gram(4097, 1)},
		"FastDot":    {"return tl.FastDot(x, tl.Trans(x), 0)", gram(1, 0)},
		"BF16":       {"return tl.Dot(tl.BF16(x), tl.Trans(tl.BF16(x)), 0)", gram(1, 0)},
		"mixed fp8":  {"return tl.Dot(tl.F8E4M3(x), tl.Trans(tl.F8E5M2(x)), 0)", gram(1, 0)},
		"DotF16":     {"return float32(tl.DotF16(tl.F16(x), tl.Trans(tl.F16(x)), 2))", gram(1, 2)},
		"DotInt32":   {"return float32(tl.DotInt32(int8(n), tl.Trans(int8(n)), three))", gram(1, 3)},
		"DotFloat64": {"return float32(tl.DotFloat64(float64(x), tl.Trans(float64(x)), 0))", gram(1, 0)},
		"batched": {
			"both := tl.Concat(0, tl.ExpandDims(x, 0), tl.ExpandDims(2*x, 0)); return tl.Dot(both, tl.Trans(both), 0)",
			slices.Concat(gram(1, 0), gram(4, 0)),
		},
		"DotScaled": { // 0xA3 holds 1.5 and -1
			"return tl.DotScaled(tl.F8E4M3(x), uint8(127+tl.Cols(2)), tl.Full[uint8](0xA3, 5, 3), uint8(126+tl.Rows(3)), 0)",
			table(rows, 3, func(i, j int) float64 {
				return sum(table(1, cols, func(_, k int) float64 { return x(i, k) * []float64{1.5, -1}[k%2] * math.Exp2(float64(k/5+j-1)) }))
			}),
		},
	})
}

func TestRandom(t *testing.T) {
	check(t, 0, map[string]example{
		"Philox": { // a known answer of Random123, in halves
			`zero := uint32(three - 3)
			r := tl.Philox(0x299f31d0a4093822, [4]uint32{0x243f6a88 + zero, 0x85a308d3, 0x13198a2e, 0x03707344})
			words := tl.Join(tl.Join(r[0], r[2]), tl.Join(r[1], r[3]))
			return float32(tl.Join(words>>16, words&0xffff))`,
			[]float64{0xd16c, 0xfe09, 0x94fd, 0xcceb, 0x5001, 0xe420, 0x2412, 0x6ea1},
		},
		"moments": {
			`u, z := tl.Rand(uint64(three), tl.Arange(2000)), tl.RandNormal(uint64(three), int64(tl.Arange(2000))<<32)
			return tl.Round(tl.Join(tl.Join(tl.ReduceSum(u), tl.ReduceSum(u*u)*3), tl.Join(tl.ReduceSum(z), tl.ReduceSum(z*z))) / 250)`,
			[]float64{4, 0, 8, 8},
		},
	})
}

func TestNarrowConstants(t *testing.T) {
	check(t, 0, map[string]example{
		"converted":  {"return float32(tl.F16(0.1)) * 2", []float64{0x666p-13}},
		"overflowed": {"return float32(tl.F16(1e5))", []float64{math.Inf(1)}},
		"subtracted": {"const odd tl.BF16 = 257; return float32(-(odd - 256) + 3)", []float64{3}},
		"compared":   {"return bit(tl.BF16(257) == 256 && true) + float32(int32(max(tl.BF16(257), 1+2))<<1)", []float64{513}},
	})
}

// Where a GPU has no such atomic, the word around an element is swapped, and may reach past the tensor's end.
func TestNarrowAtomicsAtTheEdge(t *testing.T) {
	k := kernel(t, `func K(counts tl.Tensor[uint8], sums tl.Tensor[tl.F16]) {
		tl.AtomicAdd(counts.Elem(tl.Arange(8)), 3)
		tl.AtomicMax(sums.Elem(tl.Arange(8)), 2)
	}`)
	tilegotest.Check(t, k, tilego.Grid{2},
		tilegotest.Zeros[uint8](5).Want([]float64{6, 6, 6, 6, 6}), tilegotest.Zeros[tilego.F16](3).Want([]float64{2, 2, 2}))
}

func TestConstantsTakeTheTypeOfAPointer(t *testing.T) {
	k := kernel(t, `func K[T tl.Number](counts tl.Tensor[int64], sums tl.Tensor[T]) {
		tl.AtomicCAS(counts.Elem(tl.Arange(2)), 0, 1<<40)
		tl.AtomicAdd(counts.Elem(tl.Arange(8)%3), 1)
		tl.AtomicAdd(sums.Elem(tl.Arange(8)%3), 2)
	}`)
	tilegotest.Check(t, k, tilego.Grid{1},
		tilegotest.Zeros[int64](3).Want([]float64{1<<40 + 3, 1<<40 + 3, 2}), tilegotest.Zeros[float64](3).Want([]float64{6, 6, 4}))
}

func TestAliasesOfConstAreKnown(t *testing.T) {
	k := kernel(t, `type Size = tl.Const
	type Width = Size

	func K(out tl.Tensor[int32], n Width) { out.Tiles(n).Store(tl.Arange(n), 0) }`)
	tilegotest.Check(t, k, tilego.Grid{1}, tilegotest.Zeros[int32](4).Want([]float64{0, 1, 2, 0}), 3)
}

func TestMemory(t *testing.T) {
	check(t, 0, map[string]example{
		"Pad":   {"return t.Tiles(4, 7).Pad(9).Load(1, three-2)", table(4, 7, func(i, j int) float64 { return padded(4+i, 7+j, 9) })},
		"Shift": {"return t.Tiles(4, 7).Shift(-three, 1).Shift64(0, 4).Load(0, 0)", table(4, 7, func(i, j int) float64 { return padded(i-3, j+5, 0) })},
		"At": {
			"return t.At(three).Tiles(10).Load(0) + t.At(2*three).Tiles(10).Pad(50).Load(0) + t.At64(-1).Load(0)",
			table(1, cols, func(_, j int) float64 { return x(3, j) + 50 }),
		},
		"Permute": {"return t.Permute(1, 0).At(three).Tiles(6).Streaming().Load(0)", col(3)},
		"Slice": {
			"part := t.Slice(1, int64(three), 7).Slice(0, -2, 99); return part.Tiles(6, 6).Shift(0, -1).Load(0, 0) + float32(100*part.Dim(1))",
			table(rows, 6, func(i, j int) float64 { return truth(j >= 1 && j < 5)*x(i, j+2) + 400 }),
		},
		"sizes":  {"return float32(t.Dim(0) + 10*t.Tiles(4, 4).Count(1) + 100*int32(t.Stride(0)+t.Dim64(1)))", []float64{2036}},
		"gather": {"return t.Load(tl.Rows(8)-1, tl.Cols(5)*three)", table(8, 5, func(i, j int) float64 { return padded(i-1, 3*j, 0) })},
		"scatter": {
			"s.Store(x, 5-tl.Rows(6), tl.Cols(10)+three); return s.Tiles(6, 10).Load(0, 0)",
			table(rows, cols, func(i, j int) float64 { return padded(5-i, j-3, 0) }),
		},
		"store and load": {
			"s.Tiles(6, 10).Store(x, 0, 0); return s.Tiles(6, 10).Shift(1, 1).Load(0, 0)",
			table(rows, cols, func(i, j int) float64 { return padded(i+1, j+1, 0) }),
		},
		"Ptr in a loop": {
			`p, total := t.Base().Add(tl.Arange(12)).Mask(tl.Arange(12) < 10).Pad(1), tl.Zeros[float32](12)
			for range three { total += p.Load(); p = p.Add64(t.Stride(0)) }
			return total`,
			table(1, 12, func(_, j int) float64 { return padded(0, j, 1) + padded(1, j, 1) + padded(2, j, 1) }),
		},
		"addresses": {
			"p := tl.PtrAt[float32](t.At(1).Base().Address() + 4); return tl.TensorOf(p, []int64{3}, []int64{11}).Tiles(4).Load(0)",
			[]float64{x(1, 1), x(2, 2), x(3, 3), 0},
		},
		"tensors in a loop": {
			`from, to := t, s
			total := tl.Zeros[float32](1, 10)
			for i := range three { total += from.Tiles(1, 10).Load(i, 0); from, to = to, from }
			return total`,
			table(1, cols, func(_, j int) float64 { return x(0, j) + x(2, j) }),
		},
		"atomics": {
			`tl.AtomicAdd(s.Elem(0, n), 1, tl.Relaxed)
			tl.AtomicMax(s.Tiles(1, 4).Elems(0, 2), 2)
			old := tl.AtomicCAS(s.Elem(0, 7), 0, 5) + tl.AtomicSwap(s.Elem(0, 7), 6)
			return s.Tiles(1, 10).Load(0, 0) + 100*old`,
			table(1, cols, func(_, j int) float64 {
				return 500 + 6*truth(j == 7) + 2*truth(j > 7) + sum(each(func(v float64) float64 { return truth(v == float64(j)) }))
			}),
		},
		"guarded load": {
			"return bit(three > 5 && t.Base().Add(1<<28).Load() > 0 || tl.MultipleOf(t.Base(), 4).Load() < 0)",
			[]float64{1},
		},
	})
}
