package lower

import (
	"cmp"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/emit"
	"github.com/tilego/tilego/internal/gpu/smem"
	"github.com/tilego/tilego/internal/gpu/spill"
	"github.com/tilego/tilego/internal/ir"
)

// Choices is what the lowering decided, for people to look at.
type Choices struct {
	Arguments []uint64 // set by the caller: the values of a launch, for notes to quote

	Notes   []diag.Note // why faster ways were refused, and where registers will spill, in the order of the source
	Tiles   []Placement
	Buffers []Buffer
	Rings   []Ring
}

type (
	// Placement is a layout in which a tile is held.
	Placement = emit.Placement
	// Buffer is a piece of shared memory.
	Buffer = smem.Buffer
)

// Ring is a queue in shared memory through which loads run ahead.
type Ring struct {
	Stages, Bytes int
	Tiles         []ir.Type // in each stage
	TMA           bool      // a producer warp fills it, rather than all threads
}

func (c *Choices) fill(l *lowering) {
	c.Tiles, c.Buffers = l.emitted.Tiles, l.buffers
	for _, r := range l.schedule.Rings {
		ring := Ring{Stages: r.Slots, Bytes: r.Bytes(), TMA: r.TMA}
		for _, t := range r.Tiles {
			ring.Tiles = append(ring.Tiles, t.Type)
		}
		c.Rings = append(c.Rings, ring)
	}
	// Passes copy ops, so one line of the source may have been given the same note several times.
	for _, note := range slices.Concat(l.notes, l.shiftNotes, l.strategy.Notes, l.schedule.Notes, l.plan.Notes(), spill.Notes(l.emitted.Kernel, l.config.Target)) {
		if !slices.Contains(c.Notes, note) {
			c.Notes = append(c.Notes, note)
		}
	}
	slices.SortStableFunc(c.Notes, func(a, b diag.Note) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Col, b.Pos.Col))
	})
}
