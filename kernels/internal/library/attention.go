package library

import (
	"github.com/tilego/tilego/kernels/template"
	"github.com/tilego/tilego/tl"
)

// sight says which keys a query sees. Query i stands at key i + shift.
type sight struct {
	keys, shift, window int32
	causal, windowed    tl.Flag
}

func (s sight) sees(query, key int32) bool {
	seen := tl.Broadcast(key < s.keys, tl.Shape(query+key)...)
	if s.causal {
		seen = seen && key <= query+s.shift
	} else if s.windowed {
		seen = seen && key < query+s.shift+s.window
	}
	if s.windowed {
		seen = seen && key > query+s.shift-s.window
	}
	return seen
}

// keysOf returns the tiles of keys for the queries from first to last.
func (s sight) keysOf(first, last int32, bn tl.Const) template.Span {
	start, wholeStart, wholeEnd, end := int32(0), int32(0), s.keys, s.keys
	first, last = first+s.shift, last+s.shift
	if s.causal {
		wholeEnd, end = min(end, first+1), min(end, last+1)
	} else if s.windowed {
		wholeEnd, end = min(end, first+s.window), min(end, last+s.window)
	}
	if s.windowed {
		start, wholeStart = first-s.window+1, last-s.window+1
	}
	return template.SpanOf(start, wholeStart, wholeEnd, end, bn)
}

// queriesOf returns the tiles of queries for the keys from first to last.
func (s sight) queriesOf(first, last, queries int32, bm tl.Const) template.Span {
	start, wholeStart, wholeEnd, end := int32(0), int32(0), queries+bm-1, queries
	if last >= s.keys {
		wholeEnd, end = 0, tl.Where(first < s.keys, end, 0)
	}
	first, last = first-s.shift, last-s.shift
	if s.causal {
		start, wholeStart = first, last
	} else if s.windowed {
		start, wholeStart = first-s.window+1, last-s.window+1
	}
	if s.windowed {
		wholeEnd, end = min(wholeEnd, first+s.window), min(end, last+s.window)
	}
	return template.SpanOf(start, wholeStart, wholeEnd, end, bm)
}

func sightOf(queries, keys, window int32, causal, alignEnd, windowed tl.Flag) sight {
	s := sight{keys: keys, window: window, causal: causal, windowed: windowed}
	if alignEnd {
		s.shift = keys - queries
	}
	return s
}

// lengthOf returns how many keys a sequence has, if there is room for so many.
func lengthOf(lengths tl.Tensor[int32], present tl.Flag, batch, room int32) int32 {
	if !present {
		return room
	}
	return min(max(lengths.Load(batch), 0), room)
}

// faultySequence looks through this program's share of the sequences. It returns one for whose length there is no room, or which
// uses a page that is not among so many of the given size, or else −1.
func faultySequence(lengths, pages tl.Tensor[int32], hasLengths, paged tl.Flag, sequences, room, count, size int32) int32 {
	const block = 512
	faulty := int32(-1)
	if !hasLengths && !paged {
		return faulty
	}
	for batch := tl.ProgramID(0); batch < sequences; batch += tl.NumPrograms(0) {
		keys := lengthOf(lengths, hasLengths, batch, room)
		if hasLengths {
			faulty = tl.Where(keys == lengths.Load(batch), faulty, batch)
		}
		if paged {
			used := tl.CDiv(keys, max(size, 1))
			for j := range tl.CDiv(used, block) {
				page := pages.At(batch).Tiles(block).Load(j)
				faulty = max(faulty, tl.ReduceMax(tl.Where(j*block+tl.Arange(block) < used && (page < 0 || page >= count), batch, -1)))
			}
		}
	}
	return faulty
}

// loadScores loads a tile of x, which is [batch, key heads, group, queries, keys] with axes of size 1 that repeat.
func loadScores[T tl.Element](x tl.Tensor[T], form tl.Const, batch, head, g, i, j int32, bg, bm, bn tl.Const) T {
	if bg == 1 {
		return loadBroadcast(at(x, batch, head).At(min(g, x.Dim(2)-1)), form, i, j, bm, bn)
	}
	row := tl.Rows(bg * bm)
	return at(x, batch, head).Load(min(g*bg+row/bm, x.Dim(2)-1), min(i*bm+row%bm, x.Dim(3)-1), min(j*bn+tl.Cols(bn), x.Dim(4)-1))
}

// The ways in which keys and values lie in memory.
const (
	Unpaged    = iota
	WholePages // a tile lies within a page
	SmallPages
)

// The orders in which a task takes its tiles of keys.
const (
	EdgesLast = iota // those that need a mask have a loop of their own
	EdgeFirst        // one of those starts the main loop, whose first iteration a GPU sets apart anyway; not with lengths
	NoEdges          // none needs a mask
)

// eachTile visits the tiles of s. One needs a mask if both masked and edge hold. With several, more than one may.
func eachTile(s template.Span, order tl.Const, several tl.Flag, visit func(j int32, masked tl.Flag, edge bool)) {
	switch order {
	case EdgesLast:
		s.Each(func(j int32, masked tl.Flag) { visit(j, masked, true) })
	case NoEdges:
		for j := s.Start; j < s.End; j++ {
			visit(j, false, false)
		}
	case EdgeFirst:
		from := min(max(s.WholeStart, s.Start), s.End)
		to, edge := min(max(s.WholeEnd, from)+1, s.End), true
		for i := range to - from {
			visit(to-1-i, true, edge)
			edge = false
		}
		if several {
			before := max(from-s.Start, 0)
			for i := range before + s.End - to {
				visit(tl.Where(i < before, s.Start+i, to+i-before), true, true)
			}
		}
	}
}

// GroupedAttention is for out and q of shape [batch, key heads, group, queries, size], and k and v of [batch or pages, key heads,
// keys, size]. A program takes bm queries of bg heads of a group, and one part of their keys. With several parts, the batch of
// out and of logSumExp is parts times as long, for [MergeAttention]. Programs go through band heads at a time.
// once says that only one program reads each key.
func GroupedAttention[O, T, D tl.Float](
	out tl.Tensor[O], logSumExp tl.Tensor[float32], q, k, v tl.Tensor[T], bias tl.Tensor[D], mask tl.Tensor[bool], lengths, pages tl.Tensor[int32],
	scale, softCap float32, window, parts, band int32, biasForm, maskForm, paging, order tl.Const,
	causal, alignEnd, windowed, capped, hasLengths, wantsLog, split, once tl.Flag, d, dv, bg, bm, bn tl.Const,
) {
	tl.AssertApart(out)
	tl.AssertApart(logSumExp)
	if !split {
		parts = 1
	}
	heads, groups, queries := max(q.Dim(1), 1), max(tl.CDiv(q.Dim(2), bg), 1), q.Dim(3)
	rows, blocks := q.Dim(0)*heads*groups, tl.CDiv(queries, bm)
	room := k.Dim(2)
	if paging != Unpaged {
		room *= pages.Dim(1)
	}
	faulty := faultySequence(lengths, pages, hasLengths, paging != Unpaged, q.Dim(0), room, k.Dim(0), k.Dim(2))
	template.Share(rows*blocks*parts, func(id int32) {
		part := id % max(parts, 1)
		row, i := tl.Swizzle(id/max(parts, 1), rows, blocks, band)
		i = blocks - 1 - i // under a causal mask, the longest programs start first
		batch, head, g := row/groups/heads, row/groups%heads, row%groups

		keys := lengthOf(lengths, hasLengths, batch, room)
		s := sightOf(queries, keys, window, causal, alignEnd, windowed)
		span := s.keysOf(i*bm, min(i*bm+bm, queries)-1, bn)
		if split {
			span = span.Part(part, parts)
		}
		load := func(x tl.Tensor[T], j int32, width tl.Const) T {
			size := max(x.Dim(2), 1)
			switch paging {
			case WholePages:
				each := max(size/bn, 1)
				return streaming(x.At(pages.Load(batch, j/each), head).Tiles(bn, width), once).Load(j%each, 0)
			case SmallPages:
				key := j*bn + tl.Rows(bn)
				return x.Load(pages.Load(batch, key/size), head, key%size, tl.Cols(width))
			}
			return streaming(x.At(batch, head).Tiles(bn, width), once).Load(j, 0)
		}

		query := tl.Reshape(q.At(batch, head).Tiles(bg, bm, d).Streaming().Load(g, i, 0), bg*bm, d)
		a, inf := template.NewAttention(bg*bm, dv), tl.Inf[float32]()
		eachTile(span, order, causal || windowed, func(j int32, masked tl.Flag, edge bool) {
			x := scale * template.Dot(query, tl.Trans(load(k, j, d)), float32(0), false)
			if capped {
				x = softCap * tl.Tanh(x*(1/softCap))
			}
			if biasForm != 0 {
				x += float32(loadScores(bias, biasForm, batch, head, g, i, j, bg, bm, bn))
			}
			if maskForm != 0 {
				x = tl.Where(loadScores(mask, maskForm, batch, head, g, i, j, bg, bm, bn), x, -inf)
			}
			if masked {
				x = tl.Where(!edge || s.sees(i*bm+tl.Rows(bg*bm)%bm, j*bn+tl.Cols(bn)), x, -inf)
			}
			values := func() T {
				if masked && hasLengths { // what lies past a length may be NaN, which a weight of zero would not hide
					return tl.Where(j*bn+tl.Rows(bn) < keys, load(v, j, dv), 0)
				}
				return load(v, j, dv)
			}
			template.Attend(&a, x, values)
		})

		batch += part * q.Dim(0)
		if bg == 1 {
			out.At(batch, head, g).Tiles(bm, dv).Store(O(a.Output()), i, 0)
		} else {
			out.At(batch, head).Tiles(bg, bm, dv).Store(tl.Reshape(O(a.Output()), bg, bm, dv), g, i, 0)
		}
		if wantsLog {
			logSumExp.At(batch, head).Tiles(bg, bm).Store(tl.Reshape(a.LogSumExp(), bg, bm), g, i)
		}
	})
	tl.Assert(faulty < 0, "sequence %d has a length outside 0 to %d, or a page that is not there", faulty, room)
}

// MergeAttention combines the parts that [GroupedAttention] leaves, of which there are at most so many. out is [batch, heads, queries,
// size], partials has an axis of parts before those, and logs is like partials with a size of 1. The grid is {rows of out, ⌈size/cols⌉}.
func MergeAttention[T tl.Float](out tl.Tensor[T], logSumExp, partials, logs tl.Tensor[float32], wantsLog tl.Flag, parts, cols tl.Const) {
	queries, heads, id, j := max(out.Dim(2), 1), max(out.Dim(1), 1), tl.ProgramID(0), tl.ProgramID(1)
	batch, head, i := id/queries/heads, id/queries%heads, id%queries
	weights := logs.Permute(1, 2, 3, 0, 4).At(batch, head, i).Tiles(parts, 1).Pad(-tl.Inf[float32]()).Load(0, 0)
	x := partials.Permute(1, 2, 3, 0, 4).At(batch, head, i).Tiles(parts, cols).Load(0, j)
	top := max(tl.ReduceMax(weights, 0), tl.MinFinite[float32]())
	p := tl.FastExp2((weights - top) * log2e)
	sum := tl.ReduceSum(p, 0)
	out.At(batch, head).Tiles(1, cols).Store(T(tl.ReduceSum(p*x, 0)*tl.Where(sum == 0, 0, tl.FastDiv(1, sum))), i, j)
	if wantsLog && j == 0 {
		logSumExp.At(batch, head).Tiles(1).Store(tl.Reshape(top+tl.Log(sum), 1), i)
	}
}
