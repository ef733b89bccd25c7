package kernels

import "github.com/tilego/tilego/tl"

// Attention sets out = softmax(scale·q·kᵀ)·v. out and q are [heads, m, size], and k and v are [heads, n, size], for a size
// of at most d. If causal, query i sees only the keys up to i. Its grid is {⌈m/bm⌉, heads}.
func Attention[T tl.F16 | tl.BF16 | float32](out, q, k, v tl.Tensor[T], scale float32, d, bm, bn tl.Const, causal tl.Flag) {
	assertAttention(out, q, k, v, d, bm)

	i, head, n := tl.ProgramID(0), tl.ProgramID(1), k.Dim(1)
	query := q.At(head).Tiles(bm, d).Load(i, 0)
	keys, values := k.At(head).Tiles(bn, d), v.At(head).Tiles(bn, d)
	row, inf := i*bm+tl.Rows(bm), tl.Inf[float32]()

	top, sum, acc := tl.Full(-inf, bm, 1), tl.Zeros[float32](bm, 1), tl.Zeros[float32](bm, d)
	for j := range tl.CDiv(n, bn) {
		if causal && j*bn >= (i+1)*bm {
			break
		}
		col := j*bn + tl.Cols(bn)
		s := scale * tl.Dot(query, tl.Trans(keys.Load(j, 0)), 0)
		s = tl.Where(col < n && (!causal || col <= row), s, -inf)

		next := max(top, tl.ReduceMax(s, 1))
		p, decay := tl.Exp(s-next), tl.Exp(top-next)
		sum = sum*decay + tl.ReduceSum(p, 1)
		acc = tl.Dot(T(p), values.Load(j, 0), acc*decay)
		top = next
	}
	out.At(head).Tiles(bm, d).Store(T(acc/sum), i, 0)
}

const log2e = 1.4426950408889634

// FlashAttention is Attention for a positive scale, and faster: it masks only the tiles that need it, and folds the
// scale into a power of two.
func FlashAttention[T tl.F16 | tl.BF16 | float32](out, q, k, v tl.Tensor[T], scale float32, d, bm, bn tl.Const, causal tl.Flag) {
	assertAttention(out, q, k, v, d, bm)
	tl.Assert(scale > 0, "scale is %g, want a positive number; Attention takes any", scale)

	i, head, n := tl.ProgramID(0), tl.ProgramID(1), k.Dim(1)
	whole, end := n/bn, tl.CDiv(n, bn)
	if causal {
		i = tl.NumPrograms(0) - 1 - i // the longest programs start first
		whole, end = min(whole, (i*bm+1)/bn), min(end, tl.CDiv((i+1)*bm, bn))
	}
	query := q.At(head).Tiles(bm, d).Load(i, 0)
	keys, values := k.At(head).Tiles(bn, d), v.At(head).Tiles(bn, d)
	row, inf := i*bm+tl.Rows(bm), tl.Inf[float32]()
	scale *= log2e

	top, sum, acc := tl.Full(-inf, bm, 1), tl.Zeros[float32](bm, 1), tl.Zeros[float32](bm, d)
	attend := func(j int32, masked tl.Flag) {
		s := scale * tl.Dot(query, tl.Trans(keys.Load(j, 0)), 0)
		if masked {
			col := j*bn + tl.Cols(bn)
			s = tl.Where(col < n && (!causal || col <= row), s, -inf)
		}
		next := max(top, tl.ReduceMax(s, 1))
		p, decay := tl.FastExp2(s-next), tl.FastExp2(top-next)
		sum = sum*decay + tl.ReduceSum(p, 1)
		acc = tl.Dot(T(p), values.Load(j, 0), acc*decay)
		top = next
	}
	for j := range whole {
		attend(j, false)
	}
	for j := whole; j < end; j++ {
		attend(j, true)
	}
	out.At(head).Tiles(bm, d).Store(T(acc*(1/sum)), i, 0)
}

func assertAttention[T tl.Float](out, q, k, v tl.Tensor[T], d, bm tl.Const) {
	heads, m, n, size := q.Dim64(0), q.Dim64(1), k.Dim64(1), q.Dim64(2)
	tl.Assert(size <= int64(d), "q has heads of %d elements, but d is %d", size, d)
	tl.AssertShape("k", k, heads, n, size)
	tl.AssertShape("v", v, heads, n, size)
	tl.AssertShape("out", out, heads, m, size)
	tl.Assert(n > 0 || min(heads, m, size) == 0, "there are no keys to attend to")
	tl.AssertGrid(tileCount(q.Dim64(1), bm), heads)
	tl.AssertApartOrSame(out, q)
	tl.AssertApart(out, k, v)
}
