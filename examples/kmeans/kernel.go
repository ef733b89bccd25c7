package main

import "github.com/tilego/tilego/tl"

// Assign labels each of points, which is [n, d], with the nearest of centres, which is [k, d]. It adds each point to
// its centre's row of sums, and counts it. Its grid is {⌈n/block⌉}.
func Assign(labels, counts tl.Tensor[int32], sums, points, centres tl.Tensor[float32], k, d, block tl.Const) {
	n := points.Dim(0)
	tl.Assert(points.Dim(1) == d && labels.Dim(0) == n, "want points of shape [n, %d], and a label for each", d)
	tl.Assert(centres.Dim(0) == k && centres.Dim(1) == d, "want centres of shape [%d, %d]", k, d)
	assertTotals(centres, counts, sums)
	tl.Assert(tl.NumPrograms(0) >= labels.Tiles(block).Count(0), "the grid does not cover %d points", n)
	tl.Assert(tl.NumPrograms(1) == 1 && tl.NumPrograms(2) == 1, "a grid with further axes would count each point again")

	i := tl.ProgramID(0)
	x, c := points.Tiles(block, d).Load(i, 0), tl.Trans(centres.Tiles(k, d).Load(0, 0))
	_, nearest := tl.ArgMin(tl.ReduceSum(c*c, 0)-2*tl.Dot(x, c, 0), 1) // |x|² is the same for every centre
	labels.Tiles(block).Store(tl.Squeeze(nearest, 1), i)

	nearest = tl.Where(i*block+tl.Rows(block) < n, nearest, -1)
	members := tl.Where[float32](nearest == tl.Cols(k), 1, 0)
	tl.AtomicAdd(sums.Tiles(k, d).Elems(0, 0), tl.Dot(tl.Trans(members), x, 0), tl.Relaxed)
	tl.AtomicAdd(counts.Tiles(k).Elems(0), tl.Histogram(nearest, k), tl.Relaxed)
}

// Update moves each centre that has points to their mean, and clears counts and sums. Its grid is {k}.
func Update(centres tl.Tensor[float32], counts tl.Tensor[int32], sums tl.Tensor[float32], d tl.Const) {
	tl.Assert(centres.Dim(1) == d, "the centres have %d coordinates, but d is %d", centres.Dim(1), d)
	assertTotals(centres, counts, sums)
	tl.Assert(tl.NumPrograms(0) == centres.Dim(0), "the grid needs a program for each centre")

	i := tl.ProgramID(0)
	count, sum := counts.Load(i), sums.At(i).Tiles(d)
	if count == 0 {
		return
	}
	centres.At(i).Tiles(d).Store(sum.Load(0)/float32(count), 0)
	counts.Store(0, i)
	sum.Store(0, 0)
}

func assertTotals(centres tl.Tensor[float32], counts tl.Tensor[int32], sums tl.Tensor[float32]) {
	tl.Assert(counts.Dim(0) == centres.Dim(0), "there are %d counts for %d centres", counts.Dim(0), centres.Dim(0))
	tl.Assert(sums.Dim(0) == centres.Dim(0) && sums.Dim(1) == centres.Dim(1), "sums and centres differ in shape")
}
