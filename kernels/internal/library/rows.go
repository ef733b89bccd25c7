package library

import "github.com/tilego/tilego/tl"

// What is done to long rows. A row is cut into chunks of several blocks. One kernel summarises each chunk in two numbers,
// and another merges the summaries of a row and finishes each chunk.
const (
	Softmax   = iota // summarised by the maximum, and the sum of exp(x − maximum)
	LayerNorm        // by the mean, and the sum of squared distances from it
	RMSNorm          // by the sum of squares, second
)

// summary is of some elements of a row. Its fields are scalars or tiles.
type summary struct{ first, second, count float32 }

func emptySummary(kind tl.Const) summary {
	if kind == Softmax {
		return summary{tl.MinFinite[float32](), 0, 0} // finite, so that a block of −∞ gives no NaN
	}
	return summary{0, 0, 0}
}

// merged returns one summary for a tile of them.
func (s summary) merged(kind tl.Const) summary {
	count := tl.ReduceSum(s.count)
	switch kind {
	case Softmax:
		top := max(tl.ReduceMax(tl.Where(s.count > 0, s.first, -tl.Inf[float32]())), tl.MinFinite[float32]())
		return summary{top, tl.ReduceSum(tl.Where(s.count > 0, s.second*tl.Exp(s.first-top), 0)), count}
	case LayerNorm:
		mean := tl.ReduceSum(s.first*s.count) / max(count, 1)
		return summary{mean, tl.ReduceSum(tl.Where(s.count > 0, s.second+s.count*(s.first-mean)*(s.first-mean), 0)), count}
	}
	return summary{0, tl.ReduceSum(s.second), count}
}

func (s summary) with(t summary, kind tl.Const) summary {
	both := func(x, y float32) float32 { return tl.Where(tl.Arange(2) == 0, x, y) }
	return summary{both(s.first, t.first), both(s.second, t.second), both(s.count, t.count)}.merged(kind)
}

// chunk returns the row, the chunk and the blocks of this program, of a grid of {rows·chunks}.
func chunk[T tl.Element](in tl.Tensor[T], chunks int32, block tl.Const) (row, part, start, end int32) {
	chunks = max(chunks, 1)
	blocks := in.At(0).Tiles(block).Count(0)
	row, part = tl.ProgramID(0)/chunks, tl.ProgramID(0)%chunks
	each := tl.CDiv(blocks, chunks)
	return row, part, part * each, min(part*each+each, blocks)
}

// summaryOfBlocks returns the summary of some blocks of a row.
func summaryOfBlocks[T tl.Float](row tl.Tensor[T], start, end int32, kind, block tl.Const) summary {
	all := emptySummary(kind)
	for j := start; j < end; j++ {
		x, count := float32(row.Tiles(block).Load(j)), int32(min(row.Dim64(0)-int64(j)*int64(block), int64(block)))
		each, inside := summary{count: float32(count)}, tl.Arange(block) < count
		switch kind {
		case Softmax:
			logits := tl.Where(inside, x, -tl.Inf[float32]())
			each.first = max(tl.ReduceMax(logits), tl.MinFinite[float32]())
			each.second = tl.ReduceSum(tl.Exp(logits - each.first))
		case LayerNorm:
			each.first = tl.ReduceSum(x) / each.count
			centred := tl.Where(inside, x-each.first, 0)
			each.second = tl.ReduceSum(centred * centred)
		case RMSNorm:
			each.second = tl.ReduceSum(x * x)
		}
		all = all.with(each, kind)
	}
	return all
}

// SummariseRows sets summaries, which is [3, rows, chunks].
func SummariseRows[T tl.Float](summaries tl.Tensor[float32], in tl.Tensor[T], kind, block tl.Const) {
	row, part, start, end := chunk(in, summaries.Dim(2), block)
	all := summaryOfBlocks(in.At(row), start, end, kind, block)
	summaries.Store(all.first, 0, row, part)
	summaries.Store(all.second, 1, row, part)
	summaries.Store(all.count, 2, row, part)
}

// MostChunks is how many a row may have.
const MostChunks = 512

func summaryOfRow(summaries tl.Tensor[float32], row int32, kind tl.Const) summary {
	field := func(i int32) float32 { return summaries.At(i, row).Tiles(MostChunks).Load(0) }
	return summary{field(0), field(1), field(2)}.merged(kind)
}

// FinishRows normalises the rows. Only the norms use weight, and only LayerNorm bias. If alone, a program has a whole
// row, and summarises it itself, so that it finds it in the cache afterwards.
func FinishRows[T tl.Float](out, in, weight, bias tl.Tensor[T], summaries tl.Tensor[float32], epsilon float32, kind, block tl.Const, alone tl.Flag) {
	row, _, start, end := chunk(in, summaries.Dim(2), block)
	var s summary
	if alone {
		s = summaryOfBlocks(in.At(row), start, end, kind, block)
	} else {
		s = summaryOfRow(summaries, row, kind)
	}
	for j := start; j < end; j++ {
		x := float32(in.At(row).Tiles(block).Load(j)) - s.first
		if kind == Softmax {
			x = tl.Exp(x) * (1 / s.second)
		} else {
			x *= tl.Rsqrt(s.second/s.count+epsilon) * float32(weight.Tiles(block).Load(j))
		}
		if kind == LayerNorm {
			x += float32(bias.Tiles(block).Load(j))
		}
		out.At(row).Tiles(block).Store(T(x), j)
	}
}

// Losses sets each row's cross-entropy from the summaries of its softmax. Its grid is {rows}.
func Losses[T tl.Float](loss tl.Tensor[float32], logits tl.Tensor[T], targets tl.Tensor[int32], summaries tl.Tensor[float32]) {
	row := tl.ProgramID(0)
	target, s := targets.Load(row), summaryOfRow(summaries, row, Softmax)
	tl.Assert(target < logits.Dim(1), "the target is %d, but there are %d classes", target, logits.Dim(1))
	loss.Store(tl.Where(target < 0, 0, s.first-float32(logits.Load(row, target))+tl.Log(s.second)), row)
}

// RowLosses is [Losses] for rows of at most width classes, of which a program takes so many.
func RowLosses[T tl.Float](loss tl.Tensor[float32], logits tl.Tensor[T], targets tl.Tensor[int32], rows, width tl.Const) {
	i := tl.ProgramID(0)
	target := targets.Tiles(rows).Pad(-1).Load(i)
	tl.Assert(target < logits.Dim(1), "the target is %d, but there are %d classes", target, logits.Dim(1))
	x := tl.Where(tl.Cols(width) < logits.Dim(1), float32(logits.Tiles(rows, width).Load(i, 0)), -tl.Inf[float32]())
	top := max(tl.ReduceMax(x, 1), tl.MinFinite[float32]())
	sum, picked := tl.Squeeze(tl.ReduceSum(tl.Exp(x-top), 1), 1), float32(logits.Load(i*rows+tl.Arange(rows), target))
	loss.Tiles(rows).Store(tl.Where(target < 0, 0, tl.Squeeze(top, 1)-picked+tl.Log(sum)), i)
}

// SumChunks sets sums, which is [rows, chunks], for [ScanChunks].
func SumChunks[S, T tl.Number](sums tl.Tensor[S], in tl.Tensor[T], block tl.Const) {
	row, part, start, end := chunk(in, sums.Dim(1), block)
	sum := tl.Zeros[S](block)
	for j := start; j < end; j++ {
		sum += S(in.At(row).Tiles(block).Load(j))
	}
	sums.Store(tl.ReduceSum(sum), row, part)
}

// ScanChunks sets each row of out to the running sums of that of in.
func ScanChunks[S, T tl.Number](out, in tl.Tensor[T], sums tl.Tensor[S], block tl.Const) {
	row, part, start, end := chunk(in, sums.Dim(1), block)
	before := tl.ReduceSum(tl.Where(tl.Arange(MostChunks) < part, sums.At(row).Tiles(MostChunks).Load(0), 0))
	for j := start; j < end; j++ {
		x := before + tl.CumSum(S(in.At(row).Tiles(block).Load(j)), 0)
		out.At(row).Tiles(block).Store(T(x), j)
		before = tl.Item(x, block-1)
	}
}
