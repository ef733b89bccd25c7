package kernels

import "github.com/tilego/tilego/tl"

// Softmax normalises each row of in, which has at most width columns.
func Softmax[T tl.Float](out, in tl.Tensor[T], width tl.Const) {
	row := tl.ProgramID(0)
	x := float32(in.Tiles(1, width).Pad(-tl.Inf[T]()).Load(row, 0))
	e := tl.Exp(x - tl.ReduceMax(x, 1))
	out.Tiles(1, width).Store(T(e/tl.ReduceSum(e, 1)), row, 0)
}

// Attention sets out = softmax(scale·q·kᵀ)·v. All four are [heads, n, d].
func Attention[T tl.F16 | tl.BF16 | float32](out, q, k, v tl.Tensor[T], scale float32, d, bm, bn tl.Const, causal tl.Flag) {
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
