package ops

import (
	"math"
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

// The most elements that one program sorts, that one selects from, and that a CPU's ranks by counting.
const sortBlock, selectBlock, rankBlock = 1024, 4096, 256

// tilesOf cuts a matrix into tiles of about size elements, with rows as long as can be.
func tilesOf(a array, size int) (plan tiling.Plan, rows, cols int) {
	cols = min(tiling.Cover(a.dim(1)), size)
	rows = min(size/cols, tiling.Cover(a.dim(0)))
	return tiling.Plan{Programs: cdiv(a.dim(0), rows) * cdiv(a.dim(1), cols)}, rows, cols
}

// candidates are the elements of in that may yet be among the first of their rows: those whose columns are listed, or else all.
type candidates struct {
	in, listed array
	descending bool
}

func (s candidates) count() int {
	if s.listed.present() {
		return s.listed.dim(1)
	}
	return s.in.dim(1)
}

func (s candidates) key() front.Elem {
	if s.in.bytes() == 8 {
		return front.Elem{Kind: ir.I64, Unsigned: true}
	}
	return front.Elem{Kind: ir.I32, Unsigned: true}
}

// arguments returns the first of a kernel that lists some of the candidates.
func (s candidates) arguments(out array, rows, block int) []any {
	return []any{out, s.in, s.listed.or(s.in, i32, 2), s.listed.present(), s.in.elem.Kind.IsFloat(), !s.descending, rows, block}
}

// eachBlock launches a kernel on blocks of the given size, which lists so many candidates of each row.
func (s candidates) eachBlock(c *call, kernel string, size, left int, more ...any) candidates {
	plan, rows, block := tilesOf(array{shape: []int{s.in.dim(0), s.count()}}, size)
	kept := c.temporary(i32, s.in.dim(0), left)
	c.launch(kernel, plan, append(s.arguments(kept, rows, block), more...)...)
	s.listed = kept
	return s
}

// selected keeps only the first k of each block, again and again while there are at least so many candidates.
func (s candidates) selected(c *call, k, least int) candidates {
	for n := s.count(); n >= least && 4*k <= selectBlock; n = s.count() {
		size := min(max(tiling.Cover(n), sortBlock), selectBlock)
		s = s.eachBlock(c, "SelectBlocks", size, n/size*k+min(n%size, k), number(s.key(), 0), k)
	}
	return s
}

// inBestRuns cuts long rows into runs, and keeps the k whose best elements come first, which hold all the first k.
// That takes one light pass over the row, where selection takes many.
func (s candidates) inBestRuns(c *call, k int) candidates {
	const shortest, longest = 8, 256
	const leastOnGPU = 4 << 20 // elements that repay two more launches
	m, n := s.in.dim(0), s.in.dim(1)
	run := min(tiling.Cover(int(math.Sqrt(float64(n/k/2)))), longest)
	if c.GPU() && m*n < leastOnGPU || run < shortest || 4*k > selectBlock {
		return s
	}
	best, runs := c.temporary(s.key(), m, cdiv(n, run)), min(selectBlock/run, tiling.Cover(cdiv(n, run)))
	c.launch("BestOfRuns", tiling.Plan{Programs: m * cdiv(best.dim(1), runs)}, best, s.in, s.in.elem.Kind.IsFloat(), !s.descending, runs, run)
	chosen := candidates{in: best, descending: true}.selected(c, k, k+1).listed
	s.listed, runs = c.temporary(i32, m, k*run), min(runs, tiling.Cover(k))
	c.launch("ListRuns", tiling.Plan{Programs: m * cdiv(k, runs)}, s.listed, chosen, runs, run)
	return s
}

// firstOnCPU lists at least the first k candidates in order.
func (s candidates) firstOnCPU(c *call, k int) array {
	const few, mostCompared = 8, 8192
	m := s.in.dim(0)
	if n := s.count(); k <= few && 2*k <= n && k*n <= mostCompared {
		columns, block := c.temporary(i32, m, k), c.rowWidth(n)
		rows := min(max(selectBlock/2/tile(block, selectBlock), 1), tiling.Cover(m))
		c.launch("FirstFew", tiling.Plan{Programs: cdiv(m, rows)}, append(s.arguments(columns, rows, block), number(s.key(), 0), k)...)
		return columns
	}
	s = s.inBestRuns(c, k).selected(c, k, 2*k+32)
	n := s.count()
	if n <= rankBlock {
		columns, block := c.temporary(i32, m, n), c.rowWidth(n)
		rows := rankBlock / block
		c.launch("RankRows", tiling.Plan{Programs: cdiv(m, rows)}, append(s.arguments(columns, rows, block), number(s.key(), 0))...)
		return columns
	}
	const digits = 256
	columns := c.temporary(i32, 2, m, n)
	c.launch("RadixSort", tiling.Plan{Programs: m}, append(s.arguments(columns, 1, digits), c.temporary(s.key(), 2, m, n), c.temporary(i32, m, digits))...)
	return columns.at(0, s.in.bytes()%2)
}

// sorted lists the candidates in order. It sorts blocks, and then merges them.
func (s candidates) sorted(c *call) array {
	m, n := s.in.dim(0), s.count()
	keys := c.temporary(s.key(), m, n)
	columns := s.eachBlock(c, "SortBlocks", sortBlock, n, keys).listed
	if n > sortBlock {
		spareKeys, spareColumns := c.temporary(s.key(), m, n), c.temporary(i32, m, n)
		for log := bits.Len(sortBlock - 1); 1<<log < n; log++ {
			c.launch("MergeRuns", tiling.Plan{Programs: m * cdiv(n, 512)}, spareKeys, spareColumns, keys, columns, log, 512)
			keys, columns, spareKeys, spareColumns = spareKeys, spareColumns, keys, columns
		}
	}
	return columns
}

// sort is for matrices. While k is small it first drops what cannot be among the first.
func (c *call) sort(values, indices, in array, descending bool) {
	k, all := values.dim(1), candidates{in: in, descending: descending}
	var columns array
	if c.GPU() {
		columns = all.inBestRuns(c, k).selected(c, k, 4*k).sorted(c)
	} else {
		columns = all.firstOnCPU(c, k)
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
