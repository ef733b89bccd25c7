package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/ir"
)

// Choices is what the lowering decided, for people to look at.
type Choices struct {
	Arguments []uint64 // set by the caller: the values of a launch, for notes to quote

	Notes   []diag.Note
	Tiles   []Placement
	Buffers []Buffer
	Rings   []Ring
}

// Placement is a layout in which a tile is held. A tile that is converted has several.
type Placement struct {
	Value  *ir.Value
	Layout layout.Layout
}

// Buffer is a piece of shared memory. Those that are never in use together may overlap.
type Buffer struct {
	Pos           diag.Pos
	Offset, Bytes int
}

// Ring is the queue in shared memory through which a loop's loads run ahead.
type Ring struct {
	Stages, Bytes int
	Tiles         []ir.Type // in each stage
	Bulk          bool      // a producer warp fills it by bulk copies, rather than all threads by small ones
}

func (l *lowering) choices() (c Choices) {
	var rings []*ring
	for op := range l.source.All() {
		if r := stepOf(op).ring; r != nil && !slices.Contains(rings, r) {
			rings = append(rings, r)
		}
		for _, v := range op.Results {
			for _, held := range l.copies[v.ID] {
				if v.Type.IsTile() {
					c.Tiles = append(c.Tiles, Placement{v, held.Layout})
				}
			}
		}
	}
	for _, b := range l.buffers {
		c.Buffers = append(c.Buffers, Buffer{b.addr.Def.Pos, b.offset, b.bytes})
	}
	for _, r := range rings {
		described := Ring{Stages: r.slots, Bytes: r.bytes(), Bulk: r.bulk}
		for _, m := range r.members {
			described.Tiles = append(described.Tiles, m.of)
		}
		c.Rings = append(c.Rings, described)
	}
	return c
}
