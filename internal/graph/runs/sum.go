package runs

import "github.com/tilego/tilego/tl"

// Sum takes keys in ascending order, of which key i belongs to row order[i]. Where a run of equal keys starts, it sets the
// row of sums to the total of their rows. It leaves the others alone. A program takes bn columns of one place.
func Sum[T tl.Float](sums, rows tl.Tensor[T], keys, order tl.Tensor[int32], bm, bn tl.Const) {
	blocks := max(tl.CDiv(rows.Dim(1), bn), 1)
	start, block := tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	key := keys.Load(start)
	if key < 0 || start > 0 && keys.Load(start-1) == key {
		return
	}
	sum := tl.Zeros[T](bm, bn)
	for i := start; i < keys.Dim(0) && keys.Load(i) == key; i += bm {
		place := i + tl.Rows(bm)
		row := tl.Where(place < keys.Dim(0) && keys.Load(place) == key, order.Load(place), -1)
		sum += rows.Load(row, block*bn+tl.Cols(bn))
	}
	sums.Tiles(1, bn).Store(tl.ReduceSum(sum, 0), start, block)
}
