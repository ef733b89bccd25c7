package ops

import (
	"math/bits"
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/tiling"
)

// Sort sorts each row of in, along its last axis, and sets values and indices to its first k elements and their columns.
// k is the length of their rows, so this is also top-k, and with k = 1 argmax. Equals keep their order, and NaN is the greatest.
func Sort[T Number](s *tilego.Stream, values *tilego.Tensor[T], indices *tilego.Tensor[int32], in *tilego.Tensor[T], descending bool) error {
	return plain("Sort", s, list{values, indices, in, descending}, func(c *call) {
		out, columns, x := arrayOf("values", values), arrayOf("indices", indices), arrayOf("in", in)
		if !c.ranked(1, anyRank, x) || !c.ranked(x.rank(), x.rank(), out) ||
			!c.shaped(out, append(slices.Clone(x.shape[:x.rank()-1]), min(out.dim(-1), x.dim(-1)))...) || !c.shaped(columns, out.shape...) ||
			!c.counts("elements in a row", 2*x.dim(-1)) || !c.apart(out, 0, x) || !c.apart(columns, 0, x, out) || out.len() == 0 {
			return
		}
		eachBatch(x.rank()-1, 1, []array{out, columns, x}, func(a []array) { c.sort(a[0], a[1], a[2], descending) })
	})
}

// The most elements that one program sorts, and that one selects from.
const sortBlock, selectBlock = 1024, 4096

// tilesOf cuts a matrix into tiles of about size elements, with rows as long as can be.
func tilesOf(a array, size int) (plan tiling.Plan, rows, cols int) {
	cols = min(tiling.Cover(a.dim(1)), size)
	rows = min(size/cols, tiling.Cover(a.dim(0)))
	return tiling.Plan{Programs: cdiv(a.dim(0), rows) * cdiv(a.dim(1), cols)}, rows, cols
}

// sort is for matrices. While k is small it keeps only the best of each block. What is left is sorted in blocks, which are then merged.
func (c *call) sort(values, indices, in array, descending bool) {
	key := front.Elem{Kind: ir.I32, Unsigned: true}
	if in.bytes() == 8 {
		key.Kind = ir.I64
	}
	m, n, k := in.dim(0), in.dim(1), values.dim(1)
	var columns array
	eachBlock := func(kernel string, size, left int, more ...any) {
		listed := columns
		plan, rows, block := tilesOf(array{shape: []int{m, n}}, size)
		columns, n = c.temporary(i32, m, left), left
		args := []any{columns, in, listed.or(in, i32, 2), listed.present(), in.elem.Kind.IsFloat(), !descending, rows, block}
		c.launch(kernel, plan, append(args, more...)...)
	}
	for 4*k <= min(n, selectBlock) {
		size := min(max(tiling.Cover(n), sortBlock), selectBlock)
		eachBlock("SelectBlocks", size, n/size*k+min(n%size, k), number(key, 0), k)
	}
	keys := c.temporary(key, m, n)
	eachBlock("SortBlocks", sortBlock, n, keys)
	if n > sortBlock {
		spareKeys, spareColumns := c.temporary(key, m, n), c.temporary(i32, m, n)
		for log := bits.Len(sortBlock - 1); 1<<log < n; log++ {
			c.launch("MergeRuns", tiling.Plan{Programs: m * cdiv(n, 512)}, spareKeys, spareColumns, keys, columns, log, 512)
			keys, columns, spareKeys, spareColumns = spareKeys, spareColumns, keys, columns
		}
	}
	plan, rows, block := tilesOf(values, 1024)
	c.launch("TakeColumns", plan, values, indices, in, columns, rows, block)
}

// Nearest finds the k nearest of the points, [n, size], to each of the queries, [m, size]. It sets indices, [m, k], to their rows,
// nearest first, and distances to the squares of their Euclidean distances. Those come from |q|² − 2q·p + |p|² in float32, so
// centre data that lies far from the origin. NaN comes last. For the greatest inner products, use [MatMul] and [Sort].
func Nearest[T tilego.F16 | tilego.BF16 | float32](
	s *tilego.Stream, distances *tilego.Tensor[float32], indices *tilego.Tensor[int32], queries, points *tilego.Tensor[T],
) error {
	return plain("Nearest", s, list{distances, indices, queries, points}, func(c *call) {
		out, rows, q, p := arrayOf("distances", distances), arrayOf("indices", indices), arrayOf("queries", queries), arrayOf("points", points)
		if !c.ranked(2, 2, q, p, out) || !c.shaped(p, p.dim(0), q.dim(1)) || !c.shaped(out, q.dim(0), min(out.dim(1), p.dim(0))) ||
			!c.shaped(rows, out.shape...) || !c.counts("points, queries or elements", 2*p.dim(0), q.dim(0), q.dim(1)) ||
			!c.apart(out, 0, q, p) || !c.apart(rows, 0, q, p, out) || out.len() == 0 {
			return
		}
		norms := func(x array) array {
			squares := c.temporary(f32, x.dim(0))
			_, rows, block := tilesOf(x, 2048)
			c.launch("SquaredNorms", tiling.Plan{Programs: cdiv(x.dim(0), rows)}, squares, x, rows, block)
			return squares
		}
		const mostScores = 1 << 25 // held at once
		bias, each := norms(p), min(max(mostScores/p.dim(0), 1), q.dim(0))
		for first := 0; first < q.dim(0); first += each {
			count, held := min(each, q.dim(0)-first), len(c.slots)
			scores := c.temporary(f32, count, p.dim(0))
			matMul{c: scores, a: q.slice(0, first, count, 1), b: p.transposed(), bias: bias, scale: -2}.run(c)
			c.sort(out.slice(0, first, count, 1), rows.slice(0, first, count, 1), scores, false)
			c.giveBack(held)
		}
		plan, height, width := tilesOf(out, 1024)
		c.launch("Distances", plan, out, norms(q), height, width)
	})
}
