package ops_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

type (
	f16  = tilego.F16
	bf16 = tilego.BF16
	fp8  = tilego.F8E4M3
)

func TestMatMul(t *testing.T) {
	eachDraw(t, 56, func(d draw) {
		pick(d, matMul[float32, float32, float32], matMul[f16, f16, f16], matMul[bf16, bf16, bf16], matMul[float32, bf16, bf16],
			matMul[float64, float64, float64], matMul[float32, float32, bf16], matMul[float32, f16, bf16], matMul[bf16, bf16, int8],
			matMul[bf16, fp8, fp8], matMul[float32, fp8, f16], matMul[int32, int8, int8], matMul[float32, int8, int8])(d)
	})
}

func factor[T ops.Factor](d draw, shape ...int) numbers {
	if precision[T]() == 0 {
		return d.integers(-8, 8, shape...)
	}
	return d.eighths(shape...)
}

func matMul[C tilego.Float | int32, A, B ops.Factor](d draw) {
	batch := pick(d, nil, nil, nil, []int{d.size(3)}, []int{2, 3}, []int{2, 2, 2})
	m, n, k := d.size(140>>len(batch)), d.size(140>>len(batch)), d.size(100)
	if d.oneIn(4) { // long sums are split
		m, n, k = d.size(20), d.size(20), 2000+d.size(1000)
	}
	matrices := func(rows, cols int) []int { return append(d.someOnes(batch...), rows, cols) }
	if d.oneIn(2) {
		matrices = func(rows, cols int) []int { return append(slices.Clone(batch), rows, cols) }
	}
	a, b, want := factor[A](d, matrices(m, k)...), factor[B](d, matrices(k, n)...), zeros(append(slices.Clone(batch), m, n)...)
	c, bias, scaleA, scaleB := output[C](d, want.shape...), zeros(), numbers{[]int{1, 1}, []float64{1}}, numbers{[]int{1, 1}, []float64{1}}

	o := ops.MatMulOptions{Fast: d.oneIn(4)} // tf32 holds these numbers
	switch d.IntN(4) {
	case 0:
		bias = d.integers(-3, 3, d.someOnes(want.shape...)...)
		o.Bias = place[float32](d, bias)
	case 1:
		bias = d.integers(-3, 3, want.shape...)
		c = place[C](d, bias)
		o.Bias = c
	}
	if precision[C]() > 0 {
		o.Activation, o.Scale = d.activation(), pick(d, 0, 0, 0.25)
	}
	if precision[C]() > 0 && d.oneIn(3) {
		o.Block = pick(d, 32, 64)
		blocks := func(size int) int { return (size + o.Block - 1) / o.Block }
		scaleA = d.integers(1, 3, matrices(pick(d, 1, m, blocks(m)), pick(d, 1, blocks(k)))...)
		scaleB = d.integers(1, 3, matrices(pick(d, 1, blocks(k)), pick(d, 1, n, blocks(n)))...)
		o.ScaleA, o.ScaleB = place[float32](d, scaleA), place[float32](d, scaleB)
	}
	block := func(scales numbers, axis, i, size int) int {
		if scales.shape[len(scales.shape)+axis] == size {
			return i
		}
		return i / cmp.Or(o.Block, 128)
	}
	want.each(func(index []int, sum *float64) {
		i, j, place := index[len(batch)], index[len(batch)+1], slices.Clone(index)
		at := func(x numbers, row, col int) float64 { return *x.at(append(place[:len(batch)], row, col)...) }
		for l := range k {
			step := l / cmp.Or(o.Block, 128)
			*sum += at(a, i, l) * at(scaleA, block(scaleA, -2, i, m), step) * at(b, l, j) * at(scaleB, step, block(scaleB, -1, j, n))
		}
		*sum = activate(*sum*cmp.Or(o.Scale, 1)+*bias.at(index...), o.Activation)
	})
	d.succeeds(ops.MatMul(d.s, c, place[A](d, a), place[B](d, b), o))
	holds(d, c, want)
}

// An operand that is read often is first copied to rows that suit the device.
func TestAwkwardOperandsAreCopied(t *testing.T) {
	dev := tilegotest.Open(t, "sim:sm_90")
	d := seeded(t, dev, 1)
	const m, n = 2, 2048
	for _, k := range []int{33, 264} {
		a, b, want := d.eighths(m, k), d.eighths(k, n), zeros(m, n)
		zeros(m, n, k).each(func(i []int, _ *float64) { *want.at(i[0], i[1]) += *a.at(i[0], i[2]) * *b.at(i[2], i[1]) })
		dense := func(x numbers) *tilego.Tensor[f16] {
			return ok(tilego.FromSlice(dev, elements[f16](x.data), x.shape...))(d)
		}
		c := output[float32](d, m, n)
		d.succeeds(ops.MatMul(d.s, c, dense(a), dense(b)))
		holds(d, c, want)
	}
}

func TestIntegerProductsAreExact(t *testing.T) {
	const k = 2001
	for _, dev := range tilegotest.Devices(t) {
		d := draw{bench: bench{t, dev, dev.Stream()}}
		a, c := ok(tilego.FromSlice(dev, slices.Repeat([]int8{127}, k), 1, k))(d), ok(tilego.FromSlice(dev, []int32{2}, 1, 1))(d)
		d.succeeds(ops.MatMul(d.s, c, a, ok(a.Permute(1, 0))(d), ops.MatMulOptions{Bias: c}))
		holds(d, c, numbers{[]int{1, 1}, []float64{127*127*k + 2}}) // which no float32 holds
	}
}

func TestGroupedMatMul(t *testing.T) {
	eachDraw(t, 14, func(d draw) { pick(d, groupedMatMul[float32], groupedMatMul[bf16])(d) })
}

func groupedMatMul[T float32 | bf16](d draw) {
	groups, m, n, k := d.size(9), d.size(200), d.size(80), d.size(80)
	a, b, want, ends := d.eighths(m, k), d.eighths(groups, k, n), d.eighths(m, n), d.integers(0, m, groups)
	slices.Sort(ends.data)
	c := place[T](d, want)
	want.each(func(index []int, sum *float64) {
		g := slices.IndexFunc(ends.data, func(end float64) bool { return index[0] < int(end) })
		if g < 0 {
			return
		}
		*sum = 0
		for l := range k {
			*sum += *a.at(index[0], l) * *b.at(g, l, index[1])
		}
	})
	d.succeeds(ops.GroupedMatMul(d.s, c, place[T](d, a), place[T](d, b), place[int32](d, ends)))
	holds(d, c, want)
}

func TestGroupsMustBeInOrder(t *testing.T) {
	dev := tilegotest.Open(t, "cpu")
	d, x := draw{bench: bench{t, dev, dev.Stream()}}, maker[float32](t, dev)
	d.succeeds(ops.GroupedMatMul(d.s, x(8, 2), x(8, 2), x(3, 2, 2), ok(tilego.FromSlice(dev, []int32{5, 3, 8}))(d)))
	if err := d.s.Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "group 1 has the rows from 5 up to 3, of 8") {
		t.Errorf("got %v", err)
	}
}

func TestCopy(t *testing.T) {
	eachDraw(t, 21, func(d draw) {
		shape := pick(d, []int{}, []int{d.size(9000)}, []int{d.size(200), d.size(200)}, []int{d.size(5), d.size(70), 3, d.size(9)}, []int{2, 3, 2, 3, 2, 3, 2})
		in, want := d.integers(-9, 9, pick(d, shape, d.someOnes(shape...))...), zeros(shape...)
		want.each(func(index []int, x *float64) { *x = *in.at(index...) })
		out := output[f16](d, shape...)
		d.succeeds(ops.Copy(d.s, out, place[int32](d, in)))
		holds(d, out, want)
	})
}

func TestMistakesInProducts(t *testing.T) {
	dev := tilegotest.Open(t, "interp")
	s, x := dev.Stream(), maker[float32](t, dev)
	with := func(o ...ops.MatMulOptions) error { return ops.MatMul(s, x(2, 4), x(2, 300), x(300, 4), o...) }
	refuses(t, map[string]error{
		"ops.MatMul: a has shape [3], want rank 2 or more":                      ops.MatMul(s, x(2, 4), x(3), x(3, 4)),
		"ops.MatMul: c has shape [4 2], want [2 4]":                             ops.MatMul(s, x(4, 2), x(2, 3), x(3, 4)),
		"ops.MatMul: a has shape [5 2 3], which does not broadcast to [2 3]":    ops.MatMul(s, x(2, 4), x(5, 2, 3), x(3, 4)),
		"ops.MatMul: b is on another device than the stream":                    ops.MatMul(s, x(2, 4), x(2, 3), maker[float32](t, tilegotest.Open(t, "cpu"))(3, 4)),
		"ops.MatMul: Bias has shape [2], which does not broadcast to [2 4]":     with(ops.MatMulOptions{Bias: x(2)}),
		"ops.MatMul: ScaleA has shape [2 2], which does not broadcast to [2 3]": with(ops.MatMulOptions{ScaleA: x(2, 2)}),
		"ops.MatMul: Block is 7, want 16, 32, 64, 128 or 256":                   with(ops.MatMulOptions{Block: 7}),
		"ops.MatMul: there is no activation 9":                                  with(ops.MatMulOptions{Activation: 9}),
		"ops.MatMul: got 2 options, want at most one":                           with(ops.MatMulOptions{}, ops.MatMulOptions{}),
		"ops.GroupedMatMul: ends has shape [2], want [3]":                       ops.GroupedMatMul(s, x(8, 2), x(8, 2), x(3, 2, 2), maker[int32](t, dev)(2)),
	})
}

func TestQuantizedMatMul(t *testing.T) {
	eachDraw(t, 24, func(d draw) { pick(d, quantizedMatMul[float32], quantizedMatMul[f16], quantizedMatMul[bf16])(d) })
}

// Tiles are trimmed to ragged rows, or the product is turned so that those are its columns.
func TestRaggedRows(t *testing.T) {
	withTMA(t, rowMajor, func(d draw) {
		for _, shape := range [][3]int{{70, 256, 1024}, {140, 512, 512}, {220, 256, 64}} {
			m, n, k := shape[0], shape[1], shape[2]
			a, w, want := d.eighths(m, k), d.eighths(n, k), d.eighths(m, n)
			c := place[float32](d, want)
			for i := range want.data {
				for l := range k {
					want.data[i] += a.data[i/n*k+l] * w.data[i%n*k+l]
				}
			}
			b := ok(place[bf16](d, w).Permute(1, 0))(d)
			d.succeeds(ops.MatMul(d.s, c, place[bf16](d, a), b, ops.MatMulOptions{Bias: c}))
			holds(d, c, want)
		}
	})
}

// With a few rows, the warps of a program share the terms.
func TestQuantizedVectors(t *testing.T) {
	withTMA(t, rowMajor, func(d draw) {
		for _, m := range []int{1, 3, 8, 13} {
			checkQuantized[bf16](d, m, 8*(1+d.IntN(9)), 64*(17+d.IntN(20)))
		}
	})
}

func quantizedMatMul[T float32 | f16 | bf16](d draw) {
	checkQuantized[T](d, d.size(pick(d, 4, 40)), d.size(150), d.size(pick(d, 300, 2000)))
}

func checkQuantized[T float32 | f16 | bf16](d draw, m, n, k int) {
	w := ops.Quantized{Bits: pick(d, 4, 4, 8), Group: pick(d, 32, 96, 128, 512)}
	groups := (k + w.Group - 1) / w.Group
	a, q, scales, want := d.eighths(m, k), d.integers(0, 1<<w.Bits-1, n, k), d.eighths(groups, n), zeros(m, n)
	offsets, bias := numbers{data: []float64{float64(int(1) << (w.Bits - 1))}}, zeros()
	w.Words, w.Scales = ok(ops.Pack(d.dev, w.Bits, elements[uint8](q.data), n, k))(d), place[f16](d, scales)
	if d.oneIn(2) {
		offsets = d.integers(0, 1<<w.Bits-1, groups, n)
		w.Zeros = place[f16](d, offsets)
	}
	var o ops.MatMulOptions
	if d.oneIn(2) {
		bias = d.eighths(d.someOnes(m, n)...)
		o.Bias, o.Activation = place[T](d, bias), d.activation()
	}
	want.each(func(index []int, sum *float64) {
		i, j := index[0], index[1]
		for l := range k {
			*sum += *a.at(i, l) * (*q.at(j, l) - *offsets.at(l/w.Group, j)) * *scales.at(l/w.Group, j)
		}
		*sum = activate(*sum+*bias.at(i, j), o.Activation)
	})
	c := output[T](d, m, n)
	d.succeeds(ops.QuantizedMatMul(d.s, c, place[T](d, a), w, o))
	holds(d, c, want)
}

func TestMistakesInQuantizedProducts(t *testing.T) {
	dev := tilegotest.Open(t, "interp")
	x, words := maker[float32](t, dev), maker[uint16](t, dev)
	with := func(w ops.Quantized) error { return ops.QuantizedMatMul(dev.Stream(), x(1, 3), x(1, 200), w) }
	_, tooLarge := ops.Pack(dev, 4, []uint8{3, 16}, 1, 2)
	_, tooFew := ops.Pack(dev, 8, []uint8{3}, 1, 2)
	refuses(t, map[string]error{
		"ops.Pack: element 1 is 16, which does not fit in 4 bits":   tooLarge,
		"ops.Pack: a slice of 1 elements does not have shape [1 2]": tooFew,
		"ops.QuantizedMatMul: Bits is 3, want 4 or 8":               with(ops.Quantized{Bits: 3, Words: words(3, 64)}),
		"ops.QuantizedMatMul: Group is 0, want a multiple of 32":    with(ops.Quantized{Bits: 4, Words: words(3, 64)}),
		"ops.QuantizedMatMul: Words has shape [3 64], want [3 128]": with(ops.Quantized{Bits: 8, Words: words(3, 64), Group: 64}),
		"ops.QuantizedMatMul: Scales has shape [3 4], want [4 3]":   with(ops.Quantized{Bits: 4, Words: words(3, 64), Group: 64, Scales: x(3, 4)}),
	})
}
