package main

import "github.com/tilego/tilego/tl"

// Assign labels each of points, which is [n, d], with the nearest of centres, which is [k, d]. It adds each point to
// its centre's row of sums, and counts it. Its grid is {⌈n/block⌉}.
func Assign(labels, counts tl.Tensor[int32], sums, points, centres tl.Tensor[float32], k, d, block tl.Const) {
	tl.AssertShape("points", points, labels.Dim64(0), int64(d))
	tl.AssertShape("centres", centres, int64(k), int64(d))
	tl.AssertShape("sums", sums, int64(k), int64(d))
	tl.AssertShape("counts", counts, int64(k))
	tl.AssertGrid(int64(labels.Tiles(block).Count(0)))

	i := tl.ProgramID(0)
	x, c := points.Tiles(block, d).Load(i, 0), tl.Trans(centres.Tiles(k, d).Load(0, 0))
	_, nearest := tl.ArgMin(tl.ReduceSum(c*c, 0)-2*tl.Dot(x, c, 0), 1) // |x|² is the same for every centre
	labels.Tiles(block).Store(tl.Squeeze(nearest, 1), i)

	nearest = tl.Where(i*block+tl.Rows(block) < points.Dim(0), nearest, -1)
	members := tl.Where[float32](nearest == tl.Cols(k), 1, 0)
	tl.AtomicAdd(sums.Tiles(k, d).Elems(0, 0), tl.Dot(tl.Trans(members), x, 0), tl.Relaxed)
	tl.AtomicAdd(counts.Tiles(k).Elems(0), tl.Histogram(nearest, k), tl.Relaxed)
}

// Update moves each centre that has points to their mean, and clears counts and sums. Its grid is {k}.
func Update(centres tl.Tensor[float32], counts tl.Tensor[int32], sums tl.Tensor[float32], d tl.Const) {
	k := counts.Dim64(0)
	tl.AssertShape("centres", centres, k, int64(d))
	tl.AssertShape("sums", sums, k, int64(d))
	tl.AssertGrid(k)

	i := tl.ProgramID(0)
	count, sum := counts.Load(i), sums.At(i).Tiles(d)
	if count == 0 {
		return
	}
	centres.At(i).Tiles(d).Store(sum.Load(0)/float32(count), 0)
	counts.Store(0, i)
	sum.Store(0, 0)
}
