package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// The backward pass of attention, in the terms of package template. Tensors have the axes of those of [GroupedAttention].

const log2e = 1.4426950408889634

// PrepareBackward sets the two rows of stats, which is [batch, heads, 2, queries], to the logarithm of the softmax's
// divisor and to δ. Its tensors are [batch, heads, queries, size].
func PrepareBackward[T tl.Float](stats, logSumExp tl.Tensor[float32], out, do tl.Tensor[T], dv, bm tl.Const) {
	blocks, heads, id := max(tl.CDiv(out.Dim(2), bm), 1), max(out.Dim(1), 1), tl.ProgramID(0)
	batch, head, i := id/blocks/heads, id/blocks%heads, id%blocks
	load := func(x tl.Tensor[T]) float32 { return float32(x.At(batch, head).Tiles(bm, dv).Load(i, 0)) }
	log := logSumExp.At(batch, head).Tiles(bm).Load(i)
	stats.At(batch, head, 0).Tiles(bm).Store(tl.Where(log == -tl.Inf[float32](), 0, log), i) // no key, so all scores are −∞
	stats.At(batch, head, 1).Tiles(bm).Store(tl.Squeeze(tl.ReduceSum(load(out)*load(do), 1), 1), i)
}

// scoring is how products become scores.
type scoring[D tl.Float] struct {
	bias               tl.Tensor[D]
	mask               tl.Tensor[bool]
	scale, softCap     float32
	biasForm, maskForm tl.Const
	capped             tl.Flag
}

// softmax recomputes a tile of p from its products, and gives the derivative of the soft cap. turn brings a tile of
// queries by keys into the products' orientation.
func (s scoring[D]) softmax(x, log float32, batch, head, g, i, j int32, bm, bn tl.Const, turn func(float32) float32) (p, slope float32) {
	x = float32(x * s.scale) // rounded as in the forward pass, or a huge score would not cancel against log
	if s.capped {
		tanh := tl.Tanh(x * (1 / s.softCap))
		x, slope = s.softCap*tanh, 1-tanh*tanh
	} else {
		slope = 1
	}
	if s.biasForm != 0 {
		x += turn(float32(loadScores(s.bias, s.biasForm, batch, head, g, i, j, 1, bm, bn)))
	}
	if s.maskForm != 0 {
		x += turn(tl.Where(loadScores(s.mask, s.maskForm, batch, head, g, i, j, 1, bm, bn), 0, -tl.Inf[float32]()))
	}
	return tl.FastExp2((x - log) * log2e), slope
}

// loadKeys loads tile j of a head's keys or values, with zeros for what lies past a length.
func loadKeys[T tl.Float](x tl.Tensor[T], j, keys int32, bn, width tl.Const, hasLength tl.Flag) T {
	if hasLength {
		return tl.Where(j*bn+tl.Rows(bn) < keys, x.Tiles(bn, width).Load(j, 0), 0)
	}
	return x.Tiles(bn, width).Load(j, 0)
}

// KeyGradients sets dk and dv. A task is bn keys of a head. With alone it is all of them, and also
// sets dq, by way of sums. With several parts, each takes its share of a group's heads, and the batch of dk and dv is parts times as long.
func KeyGradients[O, T, D tl.Float](
	dk, dv tl.Tensor[O], dq tl.Tensor[T], sums tl.Tensor[float32], alone tl.Flag, parts tl.Const,
	q, k, v, do tl.Tensor[T], stats tl.Tensor[float32], bias tl.Tensor[D], mask tl.Tensor[bool], lengths tl.Tensor[int32],
	scale, softCap float32, window, band int32, biasForm, maskForm tl.Const, causal, alignEnd, windowed, capped, hasLengths tl.Flag,
	d, width, bm, bn tl.Const,
) {
	tl.AssertApart(dk)
	tl.AssertApart(dv)
	heads, queries := max(k.Dim(1), 1), q.Dim(3)
	rows, blocks, share := k.Dim(0)*heads*parts, tl.CDiv(k.Dim(2), bn), q.Dim(2)/parts
	task := func(row, j int32) {
		batch, head, part := row/parts/heads, row/parts%heads, row%parts
		s := sightOf(queries, lengthOf(lengths, hasLengths, batch, k.Dim(2)), window, causal, alignEnd, windowed)
		scores := scoring[D]{bias, mask, scale, softCap, biasForm, maskForm, capped}
		key, value := loadKeys(k.At(batch, head), j, s.keys, bn, d, hasLengths), loadKeys(v.At(batch, head), j, s.keys, bn, width, hasLengths)

		total := template.NewKeyGradients(bn, d, width)
		span := s.queriesOf(j*bn, j*bn+bn-1, queries, bm)
		for g := part * share; g < (part+1)*share; g++ {
			span.Each(func(i int32, masked tl.Flag) {
				query, gradient := q.At(batch, head, g).Tiles(bm, d).Load(i, 0), do.At(batch, head, g).Tiles(bm, width).Load(i, 0)
				both := stats.At(batch, head, g).Tiles(2, bm).Load(0, i)
				log, delta := tl.Slice(both, 0, 0, 1), tl.Slice(both, 0, 1, 2)
				ds := template.AddQueries(&total, key, value, query, gradient, delta, func(x float32) (p, slope float32) {
					p, slope = scores.softmax(x, log, batch, head, g, i, j, bm, bn, tl.Trans)
					if masked {
						p = tl.Where(s.sees(i*bm+tl.Cols(bm), j*bn+tl.Rows(bn)), p, 0)
					}
					return p, slope
				})
				if alone {
					tiles := sums.At(batch, head, g).Tiles(bm, d)
					tiles.Store(template.Dot(tl.Trans(ds), key, tiles.Load(i, 0), false), i, 0)
				}
			})
		}
		batch += part * k.Dim(0)
		dk.At(batch, head).Tiles(bn, d).Store(O(total.Keys*scale), j, 0)
		dv.At(batch, head).Tiles(bn, width).Store(O(total.Values), j, 0)
	}
	if !alone {
		template.Share(rows*blocks, func(id int32) { task(tl.Swizzle(id, rows, blocks, band)) })
		return
	}
	template.Share(rows, func(row int32) {
		eachTile := func(visit func(sums tl.Tiles[float32], dq tl.Tiles[T], i int32)) {
			for g := range q.Dim(2) {
				for i := range tl.CDiv(queries, bm) {
					visit(sums.At(row/heads, row%heads, g).Tiles(bm, d), dq.At(row/heads, row%heads, g).Tiles(bm, d), i)
				}
			}
		}
		eachTile(func(sums tl.Tiles[float32], _ tl.Tiles[T], i int32) { sums.Store(0, i, 0) })
		for j := range blocks {
			task(row, j)
		}
		eachTile(func(sums tl.Tiles[float32], dq tl.Tiles[T], i int32) { dq.Store(T(sums.Load(i, 0)*scale), i, 0) })
	})
}

// QueryGradients sets dq. A task is bm queries of a head.
func QueryGradients[T, D tl.Float](
	dq tl.Tensor[T],
	q, k, v, do tl.Tensor[T], stats tl.Tensor[float32], bias tl.Tensor[D], mask tl.Tensor[bool], lengths tl.Tensor[int32],
	scale, softCap float32, window, band int32, biasForm, maskForm tl.Const, causal, alignEnd, windowed, capped, hasLengths tl.Flag,
	d, width, bm, bn tl.Const,
) {
	tl.AssertApart(dq)
	heads, group, queries := max(q.Dim(1), 1), max(q.Dim(2), 1), q.Dim(3)
	rows, blocks := q.Dim(0)*heads*group, tl.CDiv(queries, bm)
	template.Share(rows*blocks, func(id int32) {
		row, i := tl.Swizzle(id, rows, blocks, band)
		batch, head, g := row/group/heads, row/group%heads, row%group
		i = blocks - 1 - i
		s := sightOf(queries, lengthOf(lengths, hasLengths, batch, k.Dim(2)), window, causal, alignEnd, windowed)
		scores := scoring[D]{bias, mask, scale, softCap, biasForm, maskForm, capped}
		query, gradient := q.At(batch, head, g).Tiles(bm, d).Load(i, 0), do.At(batch, head, g).Tiles(bm, width).Load(i, 0)
		stat := func(which int32) float32 { return tl.ExpandDims(stats.At(batch, head, g, which).Tiles(bm).Load(i), 1) }
		log, delta := stat(0), stat(1)

		sum := tl.Zeros[float32](bm, d)
		s.keysOf(i*bm, min(i*bm+bm, queries)-1, bn).Each(func(j int32, masked tl.Flag) {
			key := loadKeys(k.At(batch, head), j, s.keys, bn, d, masked && hasLengths)
			value := loadKeys(v.At(batch, head), j, s.keys, bn, width, masked && hasLengths)
			sum = template.AddKeys(sum, key, value, query, gradient, delta, func(x float32) (p, slope float32) {
				p, slope = scores.softmax(x, log, batch, head, g, i, j, bm, bn, func(x float32) float32 { return x })
				if masked {
					p = tl.Where(s.sees(i*bm+tl.Rows(bm), j*bn+tl.Cols(bn)), p, 0)
				}
				return p, slope
			})
		})
		dq.At(batch, head, g).Tiles(bm, d).Store(T(sum*scale), i, 0)
	})
}
