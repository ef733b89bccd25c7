package ops_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/kernels/ops"
	"github.com/tilego/tilego/tilegotest"
)

// attention is a problem on the host.
type attention struct {
	ops.AttentionOptions
	q, k, v, bias, mask, lengths numbers

	scale  float64
	causal bool
}

func drawAttention(d draw) attention {
	batch, keyHeads, group, m, n, size := d.size(2), 1+d.IntN(2), pick(d, 1, 1, 2, 3), d.size(140), d.size(200), pick(d, 8, 20, 32, 64, 80)
	if d.oneIn(3) { // decoding, whose keys are split
		batch, keyHeads, m, n = 1, 1, d.size(3), 1000+d.size(1000)
	}
	a := attention{
		q: d.eighths(batch, keyHeads*group, m, size), k: d.eighths(batch, keyHeads, n, size), v: d.eighths(batch, keyHeads, n, pick(d, size, size, 16)),
		bias: zeros(), mask: numbers{data: []float64{1}}, lengths: numbers{data: []float64{float64(n)}},
		scale: pick(d, 0.5, 0.5, 0.25, -0.5, 0), causal: d.oneIn(2),
	}
	a.AlignEnd, a.Window, a.SoftCap = d.oneIn(2), pick(d, 0, 0, d.size(150)), pick[float32](d, 0, 0, 0, 2)
	if d.oneIn(4) {
		a.bias = d.eighths(d.someOnes(batch, keyHeads*group, m, n)...)
		a.Bias = place[f16](d, a.bias)
	}
	if d.oneIn(4) {
		a.mask = d.integers(0, 2, d.someOnes(batch, keyHeads*group, m, n)...)
		a.Mask = place[bool](d, a.mask)
	}
	if d.oneIn(3) {
		a.lengths = d.integers(0, n, batch)
		a.Lengths = place[int32](d, a.lengths)
		for _, x := range []numbers{a.k, a.v} {
			x.each(func(index []int, x *float64) {
				if index[2] >= int(*a.lengths.at(index[0])) {
					*x = math.NaN()
				}
			})
		}
	}
	return a
}

func (a attention) keyHead(h int) int { return h / (a.q.shape[1] / a.k.shape[1]) }

// weights returns a query's softmax, the derivative of each score by its product, and the logarithm of the divisor.
func (a attention) weights(b, h, i int) (p, slopes []float64, logSumExp float64) {
	n, stands, sum := int(*a.lengths.at(b)), i, 0.0
	if a.AlignEnd {
		stands += n - a.q.shape[2]
	}
	p, slopes = make([]float64, n), make([]float64, n)
	for j := range n {
		if a.causal && j > stands || a.Window > 0 && max(j-stands, stands-j) >= a.Window || *a.mask.at(b, h, i, j) == 0 {
			continue
		}
		x := 0.0
		for l := range a.q.shape[3] {
			x += a.scale * *a.q.at(b, h, i, l) * *a.k.at(b, a.keyHead(h), j, l)
		}
		slopes[j] = a.scale
		if limit := float64(a.SoftCap); limit > 0 {
			x = limit * math.Tanh(x/limit)
			slopes[j] *= 1 - x*x/(limit*limit)
		}
		p[j] = math.Exp(x + *a.bias.at(b, h, i, j))
		sum += p[j]
	}
	for j := range p {
		p[j] /= max(sum, math.SmallestNonzeroFloat64)
	}
	return p, slopes, math.Log(sum)
}

func (a attention) forward() (out, logSumExp numbers) {
	out, logSumExp = zeros(append(slices.Clone(a.q.shape[:3]), a.v.shape[3])...), zeros(a.q.shape[:3]...)
	logSumExp.each(func(index []int, log *float64) {
		b, h, i := index[0], index[1], index[2]
		var p []float64
		p, _, *log = a.weights(b, h, i)
		for j, weight := range p {
			for l := range a.v.shape[3] {
				*out.at(b, h, i, l) += weight * *a.v.at(b, a.keyHead(h), j, l)
			}
		}
	})
	return out, logSumExp
}

// paged scatters the keys and the values over pages, of which each sequence gets one more than it needs.
func (a *attention) paged(d draw) (k, v numbers) {
	batch, size := a.k.shape[0], pick(d, 5, 16, 64, 128)
	each := a.k.shape[2]/size + 1
	table := zeros(batch, each)
	for i, page := range d.Perm(batch * each) {
		table.data[i] = float64(page)
	}
	scatter := func(x numbers) numbers {
		pages := zeros(batch*each, x.shape[1], size, x.shape[3])
		pages.each(func(_ []int, x *float64) { *x = math.NaN() })
		x.each(func(i []int, x *float64) { *pages.at(int(*table.at(i[0], i[2]/size)), i[1], i[2]%size, i[3]) = *x })
		return pages
	}
	a.Pages = place[int32](d, table)
	return scatter(a.k), scatter(a.v)
}

func TestAttention(t *testing.T) {
	eachDraw(t, 36, func(d draw) { pick(d, attend[float32], attend[f16], attend[bf16])(d) })
}

func attend[T float32 | f16 | bf16](d draw) {
	a := drawAttention(d)
	want, logs := a.forward()
	k, v, out := a.k, a.v, output[T](d, want.shape...)
	if a.Lengths != nil && a.Bias == nil && a.Mask == nil {
		k, v = a.paged(d)
	}
	if d.oneIn(2) {
		a.LogSumExp = output[float32](d, logs.shape...)
	}
	d.Logf("%+v, scale %v, causal %v", a.AttentionOptions, a.scale, a.causal)
	d.succeeds(ops.Attention(d.s, out, place[T](d, a.q), place[T](d, k), place[T](d, v), float32(a.scale), a.causal, a.AttentionOptions))
	holds(d, out, want)
	if a.LogSumExp != nil {
		holds(d, a.LogSumExp, logs)
	}
}

// Simulated GPUs have four units, so these shapes get the largest tiles there.
func TestAttentionWithNoBatch(t *testing.T) {
	onEachDevice(t, [][]int{{4, 128, 130, 128}, {3, 70, 80, 256}}, func(b bench, shape []int) {
		d := draw{bench: b}
		q, queries := random[f16](b, 1, shape[0], shape[1], shape[3])
		k, keys := random[f16](b, 2, shape[0], shape[2], shape[3])
		batched := func(t *tilego.Tensor[f16], data []float64) numbers {
			return numbers{append([]int{1}, t.Shape()...), data}
		}
		want, _ := attention{
			q: batched(q, queries), k: batched(k, keys), v: batched(k, keys), scale: 0.125, causal: true,
			bias: zeros(), mask: numbers{data: []float64{1}}, lengths: numbers{data: []float64{float64(shape[2])}},
		}.forward()
		d.succeeds(ops.Attention(d.s, q, q, k, k, 0.125, true))
		holds(d, q, want)
	})
}

// With plain scores one loop takes a masked tile and the whole ones, and a program may have several tasks.
func TestAttentionWithPlainScores(t *testing.T) {
	withTMA(t, rowMajor, func(d draw) {
		for _, test := range []struct {
			heads, m, n, size, window int
			causal                    bool
		}{{8, 150, 128, 64, 0, false}, {8, 150, 140, 64, 0, false}, {3, 200, 300, 128, 0, true}, {1, 130, 400, 128, 200, false}, {1, 1, 1100, 64, 700, true}} {
			keys := []int{1, test.heads, test.n, test.size}
			a := attention{
				q: d.eighths(1, test.heads, test.m, test.size), k: d.eighths(keys...), v: d.eighths(keys...), scale: 0.25, causal: test.causal,
				bias: zeros(), mask: numbers{data: []float64{1}}, lengths: numbers{data: []float64{float64(test.n)}},
			}
			a.AlignEnd, a.Window = true, test.window
			want, _ := a.forward()
			out := output[f16](d, want.shape...)
			d.succeeds(ops.Attention(d.s, out, place[f16](d, a.q), place[f16](d, a.k), place[f16](d, a.v), 0.25, a.causal, a.AttentionOptions))
			holds(d, out, want)
		}
	})
}

// Rounding so great a score moves its power by more than a float holds, unless its own maximum is taken from it exactly.
func TestAttentionWithHugeScores(t *testing.T) {
	for _, dev := range tilegotest.Devices(t) {
		d := seeded(t, dev, 1)
		q, k, v, want := zeros(1, 1, 128, 64), zeros(1, 1, 128, 64), d.eighths(1, 1, 128, 64), zeros(1, 1, 128, 64)
		q.each(func(i []int, x *float64) { *x = float64(128+i[2]) * 1024 })
		k.each(func(i []int, x *float64) { *x = float64(128+i[2]) * 16 })
		want.each(func(i []int, x *float64) { *x = *v.at(0, 0, 127, i[3]) })
		out := output[bf16](d, want.shape...)
		queries, keys, values := place[bf16](d, q), place[bf16](d, k), place[bf16](d, v)
		o := ops.AttentionOptions{LogSumExp: output[float32](d, 1, 1, 128)}
		d.succeeds(ops.Attention(d.s, out, queries, keys, values, 0.3, false, o))
		holds(d, out, want)

		// Every query took the last value, which so gets all their gradients.
		ones, dv := zeros(1, 1, 128, 64), zeros(1, 1, 128, 64)
		ones.each(func(_ []int, x *float64) { *x = 1 })
		dv.each(func(i []int, x *float64) { *x = float64(i[2] / 127 * 128) })
		gradient := func() *tilego.Tensor[bf16] { return output[bf16](d, want.shape...) }
		got := gradient()
		d.succeeds(ops.AttentionBackward(d.s, gradient(), gradient(), got, place[bf16](d, ones), out, queries, keys, values, 0.3, false, o))
		holds(d, got, dv)
	}
}

func TestStaleSequencesFailTheWait(t *testing.T) {
	for _, dev := range tilegotest.Devices(t) {
		d, x := seeded(t, dev, 1), maker[f16](t, dev)
		for _, test := range []struct {
			length, page int32
			fails        bool
		}{{16, 3, false}, {17, 3, true}, {17, -1, true}, {33, 0, true}, {-1, 0, true}} {
			o := ops.AttentionOptions{Lengths: ok(tilego.FromSlice(dev, []int32{5, test.length}))(d)}
			o.Pages = ok(tilego.FromSlice(dev, []int32{0, 9, 1, test.page}, 2, 2))(d)
			d.succeeds(ops.Attention(d.s, x(2, 1, 1, 16), x(2, 1, 1, 16), x(3, 1, 16, 16), x(3, 1, 16, 16), 1, false, o))
			if err := d.s.Wait(t.Context()); (err != nil) != test.fails || test.fails && !strings.Contains(err.Error(), "sequence 1 has") {
				t.Errorf("%s with %+v: got %v", dev.Info().Name, test, err)
			}
		}
	}
}

func TestMistakesInAttention(t *testing.T) {
	dev := tilegotest.Open(t, "interp")
	s, x, ints := dev.Stream(), maker[float32](t, dev), maker[int32](t, dev)
	with := func(o ops.AttentionOptions) error {
		return ops.Attention(s, x(2, 4, 3, 8), x(2, 4, 3, 8), x(2, 2, 5, 8), x(2, 2, 5, 8), 1, false, o)
	}
	refuses(t, map[string]error{
		"ops.Attention: q has 4 heads, which is no multiple of k's 3":              ops.Attention(s, x(4, 3, 8), x(4, 3, 8), x(3, 5, 8), x(3, 5, 8), 1, false),
		"ops.Attention: v has shape [4 6 8], want [4 5 8]":                         ops.Attention(s, x(4, 3, 8), x(4, 3, 8), x(4, 5, 8), x(4, 6, 8), 1, false),
		"ops.Attention: Bias has shape [3], which does not broadcast to [2 4 3 5]": with(ops.AttentionOptions{Bias: x(3)}),
		"ops.Attention: Bias holds int32, want floats":                             with(ops.AttentionOptions{Bias: ints(5)}),
		"ops.Attention: Lengths has shape [3], want [2]":                           with(ops.AttentionOptions{Lengths: ints(3)}),
		"ops.Attention: Pages has shape [3 1], want [2 1]":                         with(ops.AttentionOptions{Pages: ints(3, 1)}),
		"ops.Attention: Window is -1, want 0 or more":                              with(ops.AttentionOptions{Window: -1}),
	})
}

func TestAttentionBackward(t *testing.T) {
	eachDraw(t, 16, func(d draw) { pick(d, attendBackward[float32], attendBackward[f16], attendBackward[bf16])(d) })
}

// Two warp groups share the columns of the sums of a head of 256.
func TestBackwardOfWideHeads(t *testing.T) {
	withTMA(t, rowMajor, func(d draw) {
		const n, size = 136, 256
		checkBackward[bf16](d, attention{
			q: d.eighths(1, 1, n, size), k: d.eighths(1, 1, n, size), v: d.eighths(1, 1, n, size), scale: 0.125, causal: true,
			bias: zeros(), mask: numbers{data: []float64{1}}, lengths: numbers{data: []float64{n}},
		})
	})
}

// So few keys would leave units idle, so the heads of their group are cut into parts.
func TestBackwardOfFewKeys(t *testing.T) {
	withTMA(t, rowMajor, func(d draw) {
		const m, n, size = 250, 40, 16
		checkBackward[f16](d, attention{
			q: d.eighths(2, 4, m, size), k: d.eighths(2, 1, n, size), v: d.eighths(2, 1, n, size), scale: 0.25,
			bias: zeros(), mask: numbers{data: []float64{1}}, lengths: numbers{data: []float64{n}},
		})
	})
}

func attendBackward[T float32 | f16 | bf16](d draw) { checkBackward[T](d, drawAttention(d)) }

func checkBackward[T float32 | f16 | bf16](d draw, a attention) {
	result, logs := a.forward()
	gradient, dq, dk, dv := d.eighths(result.shape...), zeros(a.q.shape...), zeros(a.k.shape...), zeros(a.v.shape...)
	logs.each(func(index []int, _ *float64) {
		b, h, i := index[0], index[1], index[2]
		p, slopes, _ := a.weights(b, h, i)
		for j := range p {
			ds := 0.0
			for l := range a.v.shape[3] {
				*dv.at(b, a.keyHead(h), j, l) += p[j] * *gradient.at(b, h, i, l)
				ds += p[j] * slopes[j] * *gradient.at(b, h, i, l) * (*a.v.at(b, a.keyHead(h), j, l) - *result.at(b, h, i, l))
			}
			for l := range a.q.shape[3] {
				*dq.at(b, h, i, l) += ds * *a.k.at(b, a.keyHead(h), j, l)
				*dk.at(b, a.keyHead(h), j, l) += ds * *a.q.at(b, h, i, l)
			}
		}
	})
	a.LogSumExp = place[float32](d, logs)
	got := []*tilego.Tensor[T]{output[T](d, dq.shape...), output[T](d, dk.shape...), output[T](d, dv.shape...)}
	d.succeeds(ops.AttentionBackward(d.s, got[0], got[1], got[2], place[T](d, gradient), place[T](d, result),
		place[T](d, a.q), place[T](d, a.k), place[T](d, a.v), float32(a.scale), a.causal, a.AttentionOptions))
	for i, want := range []numbers{dq, dk, dv} {
		holdsWithin(d, 2*precision[T](), got[i], want)
	}
}
