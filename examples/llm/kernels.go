package main

import "github.com/tilego/tilego/tl"

// The kernels work on a run of tokens, one row each: a piece of the prompt, or the one token just chosen. The position
// of the first is in a tensor, so that one captured graph serves every step. Weights keep the type that they have in the
// file, and all arithmetic is in float32.

// assertGrid is tl.AssertGrid for kernels in which a spare program would do harm, as by writing to the cache.
func assertGrid(x, y int32) {
	tl.Assert(tl.NumPrograms(0) == x && tl.NumPrograms(1) == y && tl.NumPrograms(2) == 1, "the grid must be {%d, %d}", x, y)
}

// Embed looks up the tokens from position on. Its grid is {rows}.
func Embed[W tl.Float](x tl.Tensor[float32], table tl.Tensor[W], tokens, position tl.Tensor[int32], width tl.Const) {
	tl.AssertShape("x", x, x.Dim64(0), int64(width))
	tl.AssertShape("table", table, table.Dim64(0), int64(width))
	tl.AssertShape("position", position, 1)
	assertGrid(x.Dim(0), 1)

	row := tl.ProgramID(0)
	at := position.Load(0) + row
	token := tokens.Load(at)
	tl.Assert(0 <= at && at < tokens.Dim(0), "position %d is outside the text", at)
	tl.Assert(0 <= token && token < table.Dim(0), "token %d is outside the vocabulary", token)
	x.Tiles(1, width).Store(float32(table.Tiles(1, width).Load(token, 0)), row, 0)
}

// Normalise divides each row by its root mean square, and multiplies it by gain, which is [1, width]. Its grid is {rows}.
func Normalise[W tl.Float](out, in tl.Tensor[float32], gain tl.Tensor[W], epsilon float32, width tl.Const) {
	tl.AssertShape("in", in, out.Dim64(0), int64(width))
	tl.AssertShape("out", out, in.Dim64(0), int64(width))
	tl.AssertShape("gain", gain, 1, int64(width))
	assertGrid(in.Dim(0), 1)

	row := tl.ProgramID(0)
	x := in.Tiles(1, width).Load(row, 0)
	scale := tl.Rsqrt(tl.ReduceSum(x*x)/float32(width) + epsilon)
	out.Tiles(1, width).Store(x*scale*float32(gain.Tiles(1, width).Load(0, 0)), row, 0)
}

func assertProduct[W tl.Float](out, x tl.Tensor[float32], w tl.Tensor[W], bm, bn tl.Const) {
	tl.AssertShape("the weights", w, out.Dim64(1), x.Dim64(1))
	tl.AssertShape("out", out, x.Dim64(0), w.Dim64(0))
	assertGrid(tl.CDiv(out.Dim(1), bn), tl.CDiv(out.Dim(0), bm))
}

// product returns this program's tile of x·wᵀ.
func product[W tl.Float](x tl.Tensor[float32], w tl.Tensor[W], bm, bn, bk tl.Const) float32 {
	left, right, sum := x.Tiles(bm, bk), w.Tiles(bn, bk), tl.Zeros[float32](bm, bn)
	for k := range left.Count(1) {
		sum = tl.Dot(left.Load(tl.ProgramID(1), k), tl.Trans(float32(right.Load(tl.ProgramID(0), k))), sum)
	}
	return sum
}

// Linear sets out to x·wᵀ, or adds that to it. Its grid is {⌈columns/bn⌉, ⌈rows/bm⌉}.
func Linear[W tl.Float](out, x tl.Tensor[float32], w tl.Tensor[W], add tl.Flag, bm, bn, bk tl.Const) {
	assertProduct(out, x, w, bm, bn)
	tiles, i, j := out.Tiles(bm, bn), tl.ProgramID(1), tl.ProgramID(0)
	y := product(x, w, bm, bn, bk)
	if add {
		y += tiles.Load(i, j)
	}
	tiles.Store(y, i, j)
}

// Gated sets out to silu(x·gateᵀ) times x·upᵀ. Its grid is that of Linear.
func Gated[W tl.Float](out, x tl.Tensor[float32], gate, up tl.Tensor[W], bm, bn, bk tl.Const) {
	assertProduct(out, x, gate, bm, bn)
	tl.AssertShape("up", up, gate.Dim64(0), gate.Dim64(1))
	g, u := product(x, gate, bm, bn, bk), product(x, up, bm, bn, bk)
	out.Tiles(bm, bn).Store(g*tl.Sigmoid(g)*u, tl.ProgramID(1), tl.ProgramID(0))
}

// Rotate applies the rotary embedding to q in place, and appends k, also rotated, and v to the caches. q is
// [rows, heads, d], k and v are [rows, groups, d], and the caches are [groups, context, d]. Its grid is {rows}.
func Rotate(keys, values, q, k, v, frequencies tl.Tensor[float32], position tl.Tensor[int32], heads, groups, d tl.Const) {
	tl.StaticAssert(d%2 == 0, "the embedding turns pairs, but d is %d", d)
	rows, context := q.Dim(0), keys.Dim(1)
	tl.AssertShape("q", q, int64(rows), int64(heads), int64(d))
	tl.AssertShape("k", k, int64(rows), int64(groups), int64(d))
	tl.AssertShape("v", v, int64(rows), int64(groups), int64(d))
	tl.AssertShape("keys", keys, int64(groups), int64(context), int64(d))
	tl.AssertShape("values", values, int64(groups), int64(context), int64(d))
	tl.AssertShape("frequencies", frequencies, 1, int64(d/2))
	tl.AssertShape("position", position, 1)
	assertGrid(rows, 1)

	row, half := tl.ProgramID(0), d/2
	at := position.Load(0) + row
	tl.Assert(0 <= at && at < context, "position %d is outside the cache", at)
	angle := float32(at) * frequencies.Tiles(1, half).Load(0, 0)
	sin, cos := tl.Sin(angle), tl.Cos(angle)
	rotate := func(to, from tl.Tensor[float32], n tl.Const) {
		x, y := from.Tiles(n, half).Load(0, 0), from.Tiles(n, half).Load(0, 1)
		to.Tiles(n, half).Store(x*cos-y*sin, 0, 0)
		to.Tiles(n, half).Store(x*sin+y*cos, 0, 1)
	}
	rotate(q.At(row), q.At(row), heads)
	rotate(keys.Permute(1, 0, 2).At(at), k.At(row), groups)
	values.Permute(1, 0, 2).At(at).Tiles(groups, d).Store(v.At(row).Tiles(groups, d).Load(0, 0), 0, 0)
}

// Attend lets each row of q attend to the cache up to its own position. Neighbouring heads share a group of the cache.
// out and q are [rows, heads, d]. Its grid is {heads, ⌈rows/bm⌉}.
func Attend(out, q, keys, values tl.Tensor[float32], position tl.Tensor[int32], d, bm, bn tl.Const) {
	rows, heads, groups, context := q.Dim(0), q.Dim(1), keys.Dim(0), keys.Dim(1)
	tl.Assert(groups > 0 && heads%max(groups, 1) == 0, "%d heads cannot share %d groups", heads, groups)
	tl.AssertShape("q", q, int64(rows), int64(heads), int64(d))
	tl.AssertShape("out", out, int64(rows), int64(heads), int64(d))
	tl.AssertShape("keys", keys, int64(groups), int64(context), int64(d))
	tl.AssertShape("values", values, int64(groups), int64(context), int64(d))
	tl.AssertShape("position", position, 1)
	assertGrid(heads, tl.CDiv(rows, bm))

	head, i := tl.ProgramID(0), tl.ProgramID(1)
	group, first := head/(heads/groups), position.Load(0)+i*bm
	query := q.Permute(1, 0, 2).At(head).Tiles(bm, d).Load(i, 0) * tl.Rsqrt(float32(d))
	inf := tl.Inf[float32]()

	top, sum, acc := tl.Full(-inf, bm, 1), tl.Zeros[float32](bm, 1), tl.Zeros[float32](bm, d)
	for j := range tl.CDiv(first+bm, bn) {
		s := tl.Dot(query, tl.Trans(keys.At(group).Tiles(bn, d).Load(j, 0)), 0)
		s = tl.Where(j*bn+tl.Cols(bn) <= first+tl.Rows(bm), s, -inf)
		next := max(top, tl.ReduceMax(s, 1))
		p, decay := tl.Exp(s-next), tl.Exp(top-next)
		sum = sum*decay + tl.ReduceSum(p, 1)
		acc = tl.Dot(p, values.At(group).Tiles(bn, d).Load(j, 0), acc*decay)
		top = next
	}
	out.Permute(1, 0, 2).At(head).Tiles(bm, d).Store(acc/sum, i, 0)
}

// greatest returns the greatest score that any tile of logits gets, and the first token that has it.
func greatest(logits tl.Tensor[float32], block tl.Const, score func(logit float32, token int32) float32) (float32, int32) {
	tiles := logits.At(0).Tiles(block).Pad(-tl.Inf[float32]())
	best, where := tl.Full(-tl.Inf[float32](), block), tl.Zeros[int32](block)
	for j := range tiles.Count(0) {
		token := j*block + tl.Arange(block)
		s := score(tiles.Load(j), token)
		best, where = tl.Where(s > best, s, best), tl.Where(s > best, token, where)
	}
	top := tl.ReduceMax(best)
	return top, tl.ReduceMin(tl.Where(best == top, where, tl.MaxFinite[int32]()))
}

// Sample moves position on by rows, and puts a token there. At temperature 0 that is the likeliest. Otherwise it is
// drawn from those at least minP times as likely, by adding Gumbel noise to their scores. Its grid is {1}.
func Sample(tokens, position tl.Tensor[int32], logits tl.Tensor[float32], rows int32, temperature, minP float32, seed uint64, block tl.Const) {
	tl.Assert(temperature >= 0, "the temperature is %g, want at least 0", temperature)
	tl.Assert(0 <= minP && minP <= 1, "minP is %g, want from 0 to 1", minP)
	tl.AssertShape("logits", logits, 1, max(logits.Dim64(1), 1))
	tl.AssertShape("position", position, 1)
	assertGrid(1, 1)

	at := position.Load(0) + rows
	tl.Assert(0 <= at && at < tokens.Dim(0), "position %d is outside the text", at)
	top, choice := greatest(logits, block, func(logit float32, _ int32) float32 { return logit })
	if temperature > 0 {
		_, choice = greatest(logits, block, func(logit float32, token int32) float32 {
			score := (logit - top) / temperature
			noise := -tl.Log(-tl.Log(max(tl.Rand(seed, int64(at)<<32+int64(token)), 1e-30)))
			return tl.Where(score >= tl.Log(minP), score+noise, -tl.Inf[float32]())
		})
	}
	tokens.Store(choice, at)
	position.Store(at, 0)
}
