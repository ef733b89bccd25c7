package library

import "github.com/tilego/tilego/tl"

// Rows are sorted as unsigned keys, greatest first, each with the column that it came from. Equal keys keep their order.

// keyOf returns a key that is greater for a number that comes earlier. NaN counts as the greatest number, and −0 as 0.
func keyOf[K uint32 | uint64, T tl.Number](x T, float, ascending tl.Flag) (key K) {
	sign := K(1) << (tl.BitSize[K]() - 1)
	switch {
	case float:
		bits := func() K {
			if tl.BitSize[K]() == 64 {
				return K(tl.Bitcast[uint64](float64(x)))
			}
			return K(tl.Bitcast[uint32](float32(x)))
		}()
		key = tl.Where(x < 0, ^bits, tl.Where(x >= 0, bits|sign, ^K(0)))
	case tl.MinFinite[T]() < 0:
		key = K(int64(x)) ^ sign
	default:
		key = K(x)
	}
	if ascending {
		return ^key
	}
	return key
}

// SortBlocks sorts each block of the rows of in, and keeps its first k keys and their columns, side by side. With again,
// in holds keys already, whose columns are in earlier. A program takes one block of so many rows.
func SortBlocks[K uint32 | uint64, T tl.Number](
	keys tl.Tensor[K], columns tl.Tensor[int32], in tl.Tensor[T], earlier tl.Tensor[int32], again, float, ascending tl.Flag, k, rows, block tl.Const,
) {
	blocks := max(tl.CDiv(in.Dim(1), block), 1)
	i, j := tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	x := tl.Where(j*block+tl.Cols(block) < in.Dim(1), keyOf[K](in.Tiles(rows, block).Load(i, j), float, ascending), 0)
	top, from := tl.TopK(x, k, 1)
	from += j * block
	if again {
		from = earlier.Load(i*rows+tl.Rows(rows), from)
	}
	keys.Tiles(rows, k).Store(top, i, j)
	columns.Tiles(rows, k).Store(from, i, j)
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
