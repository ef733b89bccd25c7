package ops

import (
	"slices"

	"github.com/tilego/tilego"
	"github.com/tilego/tilego/internal/tiling"
	"github.com/tilego/tilego/kernels/internal/library"
)

// Gather sets out[i] = table[indices[i]], along the first axes. An index outside the table fails the stream's next wait.
func Gather[T Number, I int32 | int64](s *tilego.Stream, out, table *tilego.Tensor[T], indices *tilego.Tensor[I]) error {
	return plain("Gather", s, list{out, table, indices}, func(c *call) {
		c.indexRows(arrayOf("out", out), arrayOf("table", table), arrayOf("indices", indices), library.Gather)
	})
}

// Scatter sets table[indices[i]] = in[i], or with add adds to it. Where an index repeats, each element is that of any one of
// the rows, or their sum in any order. An index outside the table fails the stream's next wait.
func Scatter[T Number, I int32 | int64](s *tilego.Stream, table, in *tilego.Tensor[T], indices *tilego.Tensor[I], add bool) error {
	kind := library.Scatter
	if add {
		kind = library.ScatterAdd
	}
	return plain("Scatter", s, list{table, in, indices, add}, func(c *call) {
		c.indexRows(arrayOf("in", in), arrayOf("table", table), arrayOf("indices", indices), kind)
	})
}

func (c *call) indexRows(list, table, indices array, kind int) {
	written, read := table, list
	if kind == library.Gather {
		written, read = list, table
	}
	if !c.ranked(1, 1, indices) || !c.ranked(1, anyRank, table) || !c.shaped(list, slices.Concat(indices.shape, table.shape[1:])...) ||
		!c.apart(written, 0, read, indices) || list.len() == 0 {
		return
	}
	last := list.rank() - 1
	eachBatch(last, 1, []array{list.move(0, last), table.move(0, last)}, func(a []array) {
		list, table := a[0].transposed(), a[1].transposed()
		c.counts("indices, or elements in a row,", list.shape...)
		const size, narrowest = 4096, 64 // of a CPU's tiles
		const leastOwners = 4            // with fewer, to guess which rows are its own costs a core as much as it saves
		switch m, n := list.dim(0), list.dim(1); {
		case c.GPU():
			plan, rows, block := tilesOf(list, 2048)
			c.launch("IndexRows", plan, list, table, indices, kind, rows, block)
		case kind == library.ScatterAdd:
			block := min(c.rowWidth(n), max(tiling.Cover(cdiv(n, c.Units)), narrowest), size)
			blocks, owners := cdiv(n, block), 1
			if m*n >= leastShared && c.Units >= leastOwners*blocks {
				owners = c.Units / blocks
			}
			c.launch("AddToRows", tiling.Plan{Programs: blocks * owners}, list, table, indices, block, tiling.Cover(cdiv(narrowest, n)), owners)
		default:
			block := min(c.rowWidth(n), size)
			rows := min(size/tiling.Cover(block), tiling.Cover(m))
			c.launch("IndexRows", tiling.Plan{Programs: cdiv(m, rows) * cdiv(n, block)}, list, table, indices, kind, rows, block)
		}
	})
}
