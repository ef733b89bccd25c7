package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tiling"
)

// Copy sets out to in, converted as Go converts numbers and broadcast to out's shape. With views it transposes, pads and
// concatenates.
func Copy[To, From Number](s *tilego.Stream, out *tilego.Tensor[To], in *tilego.Tensor[From]) error {
	return plain("Copy", s, list{out, in}, func(c *call) {
		to, from := arrayOf("out", out), arrayOf("in", in)
		if c.ranked(0, anyRank, to, from) && c.broadcasts(from, to.shape...) && c.apart(to, 1, from) {
			c.copy(to, from.broadcast(to.shape))
		}
	})
}

// copy is Copy for arrays of one shape, except that out may have longer rows, which get zeros.
func (c *call) copy(out, in array) {
	if c.err != nil || out.len() == 0 {
		return
	}
	out, in = out.padded(2), in.padded(2)
	last := out.rank() - 1
	if out.dim(-1) == in.dim(-1) {
		order := axesByStride(out)
		out, in = out.permute(order...), in.permute(order...)
		mergeAll(last+1, &out, &in)
	} else {
		mergeAll(last, &out, &in)
	}
	out, in = out.padded(2), in.padded(2)
	last = out.rank() - 1

	// A tile spans the axis along which out runs and the one along which in does.
	size, across := c.choose(8192, 4096), axesByStride(in)[last]
	cols := min(tiling.Cover(out.dim(-1)), size)
	if across != last {
		out, in = out.move(across, last-1), in.move(across, last-1)
		if !c.GPU() && c.copyShortRows(out, in) {
			return
		}
		size = 4096 // which a CPU transposes within its first cache
		cols = min(cols, max(64, size/tiling.Cover(out.dim(-2))))
	}
	rows := min(size/cols, tiling.Cover(out.dim(-2)))
	eachBatch(last-1, 3, []array{out, in}, func(a []array) {
		programs := product(a[0].shape[:3]) * cdiv(out.dim(-2), rows) * cdiv(out.dim(-1), cols)
		c.launch("Copy", tiling.Plan{Programs: programs}, a[0], a[1], 0, rows, cols)
	})
}

// copyShortRows is for a copy that transposes its last two axes. It does that if one side has short rows with no gaps, which a CPU
// would otherwise take longer to find than to move.
func (c *call) copyShortRows(out, in array) bool {
	const longest, tile = 64, 4096
	last := out.rank() - 1
	isShort := func(a array) bool { return a.dim(-1) <= longest && a.strides[last] == 1 && a.merges(last-1) }
	shortOut := isShort(out) && !(isShort(in.transposed()) && in.dim(-2) < out.dim(-1))
	if !slices.Equal(out.shape, in.shape) || !shortOut && !isShort(in.transposed()) || out.dim(-1)*out.dim(-2) > math.MaxInt32/2 {
		return false
	}
	size, length := out.dim(-2), out.dim(-1)
	if shortOut {
		size, length = length, size
		out, in = out.merge(last-1).insert(last-1), in.transposed()
	} else {
		in = in.transposed().merge(last - 1).insert(last - 1)
	}
	rows := min(tile/tiling.Cover(size), tiling.Cover(length))
	eachBatch(last-1, 3, []array{out, in}, func(a []array) {
		c.launch("CopyShortRows", tiling.Plan{Programs: product(a[0].shape[:3]) * cdiv(length, rows)}, a[0], a[1], shortOut, size, rows)
	})
	return true
}

// pad copies between arrays of five axes. Where out is the larger it gets zeros, of which so many rows come first.
func (c *call) pad(out, in array, before int) {
	cols := min(tiling.Cover(out.dim(4)), 64)
	rows := min(tiling.Cover(out.dim(3)), 2048/cols)
	c.launch("Copy", tiling.Plan{Programs: product(out.shape[:3]) * cdiv(out.dim(3), rows) * cdiv(out.dim(4), cols)}, out, in, before, rows, cols)
}

// axesByStride lists the axes that repeat or have one element, and then the others from the greatest stride down.
func axesByStride(a array) []int {
	const far = 1 << 62
	order := make([]int, a.rank())
	for axis := range order {
		order[axis] = axis
	}
	distance := func(axis int) int {
		if a.shape[axis] == 1 || a.strides[axis] == 0 {
			return far
		}
		return max(a.strides[axis], -a.strides[axis])
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(distance(j), distance(i)) })
	return order
}

// packed returns a copy of a with aligned rows.
func (c *call) packed(a array) array {
	packed := c.temporary(a.elem, a.shape...)
	c.copy(packed, a)
	return packed
}
