package library

import "github.com/tilego/tilego/tl"

// What [IndexRows] does.
const (
	Gather = iota
	Scatter
	ScatterAdd
)

// IndexRows moves row i of list from or to row indices[i] of table. A program takes one tile of list.
func IndexRows[T tl.Number, I int32 | int64](list, table tl.Tensor[T], indices tl.Tensor[I], kind, rows, block tl.Const) {
	blocks := max(tl.CDiv(list.Dim(1), block), 1)
	i, j := tl.ProgramID(0)/blocks, tl.ProgramID(0)%blocks
	index, used := int64(tl.ExpandDims(indices.Tiles(rows).Load(i), 1)), i*rows+tl.Rows(rows) < list.Dim(0)
	tl.Assert(!used || index >= 0 && index < table.Dim64(0), "an index is %d, but there are %d rows", index, table.Dim64(0))
	tiles, elements := list.Tiles(rows, block), table.Elem64(index, int64(j*block+tl.Cols(block))).Mask(used)
	switch kind {
	case Gather:
		tiles.Store(elements.Load(), i, j)
	case Scatter:
		elements.Store(tiles.Load(i, j))
	case ScatterAdd:
		tl.AtomicAdd(elements, tiles.Load(i, j), tl.Relaxed)
	}
}

// AddToRows is [ScatterAdd] for a CPU, whose atomics are slow. A program has to itself block columns of the table, in
// one of every so many runs of rows. It goes through all the indices.
func AddToRows[T tl.Number, I int32 | int64](list, table tl.Tensor[T], indices tl.Tensor[I], block, run, owners tl.Const) {
	j, owner := tl.ProgramID(0)/owners, tl.ProgramID(0)%owners
	for i := range list.Dim(0) {
		index := int64(indices.Load(i))
		tl.Assert(index >= 0 && index < table.Dim64(0), "an index is %d, but there are %d rows", index, table.Dim64(0))
		if int32(uint32(index)/uint32(run)%uint32(owners)) == owner {
			row := table.Elem64(index, int64(j*block+tl.Arange(block)))
			row.Store(row.Load() + list.At(i).Tiles(block).Load(j))
		}
	}
}
