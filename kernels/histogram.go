package kernels

import "github.com/tilego/tilego/tl"

// Histogram cuts the range from low up to high into equal bins, and adds to each of counts how many elements of the
// vector in fall into its bin. Other elements, and NaN, are ignored. Its grid is {n}, for any n from 1 up.
func Histogram[T tl.Float](counts tl.Tensor[int32], in tl.Tensor[T], low, high float32, bins, block tl.Const) {
	scale := float32(bins) / (high - low)
	tl.Assert(0 < scale && scale <= tl.MaxFinite[float32](), "the range from %g up to %g cannot be cut into %d bins", low, high, bins)
	tl.AssertShape("counts", counts, int64(bins))
	tl.AssertGrid(min(in.Dim64(0), 1))
	tl.AssertApart(counts, in)

	tiles := in.Tiles(block).Pad(tl.NaN[T]())
	own := tl.Zeros[int32](bins)
	for i := tl.ProgramID(0); i < tiles.Count(0); i += tl.NumPrograms(0) {
		x := float32(tiles.Load(i))
		bin := min(int32((x-low)*scale), bins-1)
		own += tl.Histogram(tl.Where(low <= x && x < high, bin, -1), bins)
	}
	tl.AtomicAdd(counts.Tiles(bins).Elems(0).Mask(own > 0), own, tl.Relaxed)
}
