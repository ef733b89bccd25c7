package codegen

import (
	"github.com/tilego/tilego/internal/graph/fuse"
	"github.com/tilego/tilego/internal/graph/index"
)

// hasShortRows reports whether a kernel only stores tiles whose rows end within a vector, and follow each other in memory.
func hasShortRows(k *fuse.Kernel, tiles []tile) bool {
	const vector, longest = 16, 64
	if len(k.Columns) > 0 || len(k.Stores) > 1 || k.Stores[0].Combine != 0 || len(tiles) != 2 {
		return false
	}
	address, rows, row := k.Stores[0].Address, tiles[0], tiles[1]
	return row.size == row.Size && row.size < longest && row.size%vector != 0 && rows.Size <= maxSize/longest &&
		address.IsAffine() && address.Coef(row.Atom) == 1 && address.Coef(rows.Atom) == row.Size
}

// storeAsRun stores such a tile as one long row.
func (f *frame) storeAsRun(s *fuse.Store) {
	rows, row := f.axes[0], f.axes[1]
	run := axis{Atom: index.NewVariable(rows.Size * row.Size), tile: rows.tile + "*" + row.tile, block: rows.block}
	x := f.convert(f.value(s.Value), s.Buffer.Elem)
	access := s.Access
	access.Address = s.Address.Add(-row.Size, rows.Form()).Add(-1, row.Form()).Add(1, run.Form())
	flat := f.newFrame(f.fixed, run)
	flat.values[s.Value] = value{f.let("tl.Reshape(%s, %s)", f.filled(x.text), run.tile), x.elem, true}
	flat.store(&fuse.Store{Access: access, Value: s.Value})
}
