package library

import "github.com/tilego/tilego/tl"

// Rows are sorted as unsigned keys, greatest first, each with the column that it came from. Equal keys keep their order.

// keyOf returns a key of T's width that is greater for a number that comes earlier. NaN counts as the greatest number, and −0 as 0.
func keyOf[K uint32 | uint64, T tl.Number](x T, float, ascending tl.Flag) K {
	sign := K(1) << (tl.BitSize[T]() - 1)
	all, key := sign|(sign-1), bitsOf[K](x)
	switch {
	case float:
		key = tl.Where(x < 0, key^all, tl.Where(x >= 0, key|sign, all))
	case tl.MinFinite[T]() < 0:
		key ^= sign
	}
	if ascending {
		return key ^ all
	}
	return key
}

func bitsOf[K uint32 | uint64, T tl.Number](x T) K {
	switch tl.BitSize[T]() {
	case 8:
		return K(tl.Bitcast[uint8](x))
	case 16:
		return K(tl.Bitcast[uint16](x))
	}
	return tl.Bitcast[K](x)
}

// candidates are the elements of in that are still to be sorted: if picked is set, only those whose columns are listed.
type candidates[T tl.Number] struct {
	in                       tl.Tensor[T]
	listed                   tl.Tensor[int32]
	picked, float, ascending tl.Flag
}

func (c candidates[T]) count() int32 {
	if c.picked {
		return c.listed.Dim(1)
	}
	return c.in.Dim(1)
}

// tileOf returns the place of this program's tile of candidates, their keys, and their columns. Padding has the least key.
func tileOf[K uint32 | uint64, T tl.Number](c candidates[T], rows, block tl.Const) (i, j int32, keys K, columns int32) {
	blocks := max(tl.CDiv(c.count(), block), 1)
	i, j = tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	keys, columns = keysAt[K](c, i, j, rows, block)
	return i, j, keys, columns
}

// keysAt is [tileOf] for any tile.
func keysAt[K uint32 | uint64, T tl.Number](c candidates[T], i, j int32, rows, block tl.Const) (keys K, columns int32) {
	place := j*block + tl.Cols(block)
	keysOf := func(x T, inside bool) K { return tl.Where(inside, keyOf[K](x, c.float, c.ascending), 0) }
	if !c.picked {
		return keysOf(c.in.Tiles(rows, block).Load(i, j), place < c.count()), tl.Broadcast(place, rows, block)
	}
	listed := c.listed.Tiles(rows, block).Load(i, j)
	return keysOf(c.in.Load(i*rows+tl.Rows(rows), listed), place < c.count() && listed < c.in.Dim(1)), listed
}

// BestOfRuns sets best to the greatest key of each run of a row. A program takes so many runs of one row.
func BestOfRuns[K uint32 | uint64, T tl.Number](best tl.Tensor[K], in tl.Tensor[T], float, ascending tl.Flag, runs, run tl.Const) {
	blocks := max(tl.CDiv(best.Dim(1), runs), 1)
	i, j := tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	keys := tl.Where(j*runs*run+tl.Arange(runs*run) < in.Dim(1), keyOf[K](in.At(i).Tiles(runs*run).Load(j), float, ascending), 0)
	best.At(i).Tiles(runs).Store(tl.Squeeze(tl.ReduceMax(tl.Reshape(keys, runs, run), 1), 1), j)
}

// ListRuns lists the columns of the chosen runs. A program takes so many runs of one row.
func ListRuns(columns, chosen tl.Tensor[int32], runs, run tl.Const) {
	blocks := max(tl.CDiv(chosen.Dim(1), runs), 1)
	i, j := tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	starts := tl.ExpandDims(chosen.At(i).Tiles(runs).Load(j)*run, 1)
	columns.At(i).Tiles(runs*run).Store(tl.Reshape(starts+tl.Cols(run), runs*run), j)
}

// SelectBlocks lists in kept the columns of the first k [candidates] of each block, in the order that they have. It finds the k-th key
// a bit at a time, by counting those that reach it. A program takes one block of so many rows.
func SelectBlocks[K uint32 | uint64, T tl.Number](
	kept tl.Tensor[int32], in tl.Tensor[T], listed tl.Tensor[int32], picked, float, ascending tl.Flag, rows, block tl.Const, _ K, k int32,
) {
	i, j, keys, columns := tileOf[K](candidates[T]{in, listed, picked, float, ascending}, rows, block)
	count := func(holds bool) int32 { return tl.ReduceSum(tl.Where[int32](holds, 1, 0), 1) }
	least := tl.Zeros[K](rows, 1) // that is kept
	if k == 1 {
		least = tl.ReduceMax(keys, 1)
	} else {
		for bit := K(1) << (tl.BitSize[T]() - 1); bit != 0; bit >>= 1 {
			reach := count(keys >= least|bit)
			least = tl.Where(reach >= k, least|bit, least)
			if tl.All(reach == k) {
				break
			}
		}
	}
	const half = 16 // one scan counts both the greater keys and the equal ones
	room := k - count(keys > least)
	counts := tl.CumSum(tl.Where(keys > least, 1<<half, tl.Where[int32](keys == least, 1, 0)), 1)
	greater, equal := counts>>half, counts&(1<<half-1)
	kept.Elem(i*rows+tl.Rows(rows), j*k+greater+min(equal, room)-1).Mask(keys > least || keys == least && equal <= room).Store(columns)
}

// SortBlocks sorts each block of [candidates], and sets their keys and columns. A program takes one block of so many rows.
func SortBlocks[K uint32 | uint64, T tl.Number](
	columns tl.Tensor[int32], in tl.Tensor[T], listed tl.Tensor[int32], picked, float, ascending tl.Flag, rows, block tl.Const, keys tl.Tensor[K],
) {
	i, j, x, _ := tileOf[K](candidates[T]{in, listed, picked, float, ascending}, rows, block)
	sorted, from := sortKeys(x, tl.BitSize[T]())
	from += j * block
	if picked {
		from = listed.Load(i*rows+tl.Rows(rows), from)
	}
	keys.Tiles(rows, block).Store(sorted, i, j)
	columns.Tiles(rows, block).Store(from, i, j)
}

// sortKeys sorts rows of keys of so many bits, and gives their places. A key that leaves room takes its place along in the same word.
func sortKeys[K uint32 | uint64](keys K, bits tl.Const) (K, int32) {
	const low = 16
	block := tl.Shape(keys)[1]
	after := uint32(block - 1 - tl.Cols(block))
	switch {
	case bits <= 16:
		words := tl.SortDescending(uint32(keys)<<low|after, 1)
		return K(words >> low), block - 1 - int32(uint16(words))
	case bits <= 32:
		words := tl.SortDescending(uint64(keys)<<32|uint64(after), 1)
		return K(words >> 32), block - 1 - int32(words)
	}
	return tl.TopK(keys, block, 1)
}

// RankRows sets columns to those of the [candidates] in order, for rows of at most block. A candidate's place is the number of those that
// come before it, which a CPU counts sooner than it sorts a short row. A program takes so many rows.
func RankRows[K uint32 | uint64, T tl.Number](
	columns tl.Tensor[int32], in tl.Tensor[T], listed tl.Tensor[int32], picked, float, ascending tl.Flag, rows, block tl.Const, _ K,
) {
	i, _, keys, from := tileOf[K](candidates[T]{in, listed, picked, float, ascending}, rows, block)
	own, other := tl.ExpandDims(keys, 1), tl.ExpandDims(keys, 2)
	before := other > own || other == own && tl.ExpandDims(tl.Rows(block) < tl.Cols(block), 0)
	columns.Store(from, i*rows+tl.Rows(rows), tl.Squeeze(tl.ReduceSum(tl.Where[int32](before, 1, 0), 1), 1))
}

// FirstFew is [RankRows] for the first k of whole rows. It takes out the best that is left, again and again.
func FirstFew[K uint32 | uint64, T tl.Number](
	columns tl.Tensor[int32], in tl.Tensor[T], listed tl.Tensor[int32], _, float, ascending tl.Flag, rows, block tl.Const, _ K, k tl.Const,
) {
	i, _, keys, left := tileOf[K](candidates[T]{in, listed, false, float, ascending}, rows, block)
	taken := tl.MaxFinite[int32]()
	for place := range k {
		best := tl.ReduceMin(tl.Where(keys == tl.ReduceMax(keys, 1), left, taken), 1)
		columns.Tiles(rows, 1).Store(best, i, place)
		keys, left = tl.Where(left == best, 0, keys), tl.Where(left == best, taken, left)
	}
}

// RadixSort sorts the [candidates] of one row on a CPU, a byte at a time from the lowest. keys and columns are [2, rows, candidates], and
// each pass moves them to the other half, from the first on. starts is [rows, 256].
func RadixSort[K uint32 | uint64, T tl.Number](
	columns tl.Tensor[int32], in tl.Tensor[T], listed tl.Tensor[int32], picked, float, ascending tl.Flag, _, block tl.Const,
	keys tl.Tensor[K], starts tl.Tensor[int32],
) {
	const digits = 256
	row, blocks := tl.ProgramID(0), tl.CDiv(keys.Dim(2), block)
	for j := range blocks {
		x, from := keysAt[K](candidates[T]{in, listed, picked, float, ascending}, row, j, 1, block)
		keys.At(0).Tiles(1, block).Store(x, row, j)
		columns.At(0).Tiles(1, block).Store(from, row, j)
	}
	for pass := range tl.BitSize[T]() / 8 {
		digitOf := func(key K) int32 { return int32(^key>>(8*pass)) & (digits - 1) } // padding comes last
		old, counts, next := keys.At(pass%2, row), tl.Zeros[int32](digits), starts.At(row)
		for j := range blocks {
			counts += tl.Histogram(digitOf(old.Tiles(block).Load(j)), digits)
		}
		next.Tiles(digits).Store(tl.CumSum(counts, 0)-counts, 0)
		for i := range old.Dim(0) {
			key := old.Load(i)
			place := next.Load(digitOf(key))
			next.Store(place+1, digitOf(key))
			keys.At(1-pass%2, row).Store(key, place)
			columns.At(1-pass%2, row).Store(columns.At(pass%2, row).Load(i), place)
		}
	}
}

// MergeRuns merges each two sorted runs of a row. An element finds its place by a binary search of the other run.
// A program takes one block of a row.
func MergeRuns[K uint32 | uint64](keys tl.Tensor[K], columns tl.Tensor[int32], in tl.Tensor[K], earlier tl.Tensor[int32], logRun int32, block tl.Const) {
	n := in.Dim(1)
	blocks, run := max(tl.CDiv(n, block), 1), int32(1)<<logRun
	row, j := tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	place, key := j*block+tl.Arange(block), in.At(row).Tiles(block).Load(j)
	second, other := place&run != 0, place&-run^run
	before := tl.Zeros[int32](block) // how many of the other run
	for i := range logRun + 1 {
		next := before + run>>i
		rival := in.Load(row, other+next-1)
		before = tl.Where(next <= run && other+next <= n && (rival > key || second && rival == key), next, before)
	}
	to := tl.Where(place < n, place&^run+before, -1)
	keys.Store(key, row, to)
	columns.Store(earlier.At(row).Tiles(block).Load(j), row, to)
}

// TakeColumns sets indices to the first of each row's columns, and values to what in has there. A program takes one tile.
func TakeColumns[T tl.Element](values tl.Tensor[T], indices tl.Tensor[int32], in tl.Tensor[T], columns tl.Tensor[int32], rows, block tl.Const) {
	blocks := max(tl.CDiv(values.Dim(1), block), 1)
	i, j := tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	from := columns.Tiles(rows, block).Load(i, j)
	values.Tiles(rows, block).Store(in.Load(i*rows+tl.Rows(rows), from), i, j)
	indices.Tiles(rows, block).Store(from, i, j)
}

// SquaredNorms sets out to |x|² for each row of x. A program takes so many rows.
func SquaredNorms[T tl.Float](out tl.Tensor[float32], x tl.Tensor[T], rows, block tl.Const) {
	tiles, sum := x.Tiles(rows, block), tl.Zeros[float32](rows, block)
	for j := range tiles.Count(1) {
		v := float32(tiles.Load(tl.ProgramID(0), j))
		sum += v * v
	}
	out.Tiles(rows).Store(tl.Squeeze(tl.ReduceSum(sum, 1), 1), tl.ProgramID(0))
}

// Distances turns each of a query's scores |p|² − 2q·p into |q − p|², given |q|². A program takes one tile.
func Distances(scores, norms tl.Tensor[float32], rows, block tl.Const) {
	blocks := max(tl.CDiv(scores.Dim(1), block), 1)
	i, j := tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	tiles := scores.Tiles(rows, block)
	tiles.Store(max(tl.ExpandDims(norms.Tiles(rows).Load(i), 1)+tiles.Load(i, j), 0), i, j)
}
