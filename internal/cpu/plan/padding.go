package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/ir"
)

// Padding is a row in scratch memory that holds one constant for the whole program. A load whose mask turns a whole row
// off reads this in its place. So the taps of a window that lie outside an image do not keep the others out of the main loop.
type Padding struct {
	Span
	Kind ir.Kind
	Bits uint64
}

// Bounds on the loads of a nest that get a Padding.
const (
	leastMasks = 3       // with fewer, a row that one load skips is mostly skipped by all
	longestPad = 8 << 10 // bytes
)

// NextTileBytes is how far ahead the streaming accesses of a window prefetch. They go through many pixels abreast, which a
// processor's own prefetchers do not follow, so it is beyond the last of those.
const NextTileBytes = 8 << 10

// choosePadding gives a Padding to the loads of each nest that has several masks.
func choosePadding(p *Plan, scratch *arena) {
	p.Body.walk(func(b *Block) {
		for _, s := range b.Steps {
			if s.Kind == Dot {
				padPatches(p, s)
			}
			if s.Kind != Nest || s.Loop.Form != Split {
				continue
			}
			loads, masks := paddedLoads(p, s, s.Loop.Size)
			if masks < leastMasks {
				continue
			}
			for i, load := range loads {
				a := p.Access(load)
				a.Padding = paddingFor(p, load, s.Loop.Size)
				a.Lookahead = a.Lookahead && i == len(loads)-1 // the taps before the last have been there
			}
		}
	})
	for op, a := range p.accesses {
		if len(p.Paddings) > 0 && a.Method == Contiguous && op.Has(ir.Streaming) {
			a.Lookahead, a.NextTile = false, true
		}
	}
	for _, row := range p.Paddings {
		row.Span = scratch.take(row.End)
	}
}

// padPatches gives a Padding to a dot's left operand, if that is loaded within more bounds than a matrix has, as an image's patches are.
func padPatches(p *Plan, dot *Step) {
	const matrixBounds = 4
	left := withoutReshapes(p, dot.Ops[0].Args[0])
	if !left.Is(ir.OpLoad) || affine.IsSingle(left) {
		return
	}
	loads, _ := paddedLoads(p, dot, rowLoopOf(p, left).Size)
	if slices.Contains(loads, left.Def) && boundsIn(left.Def.Mask()) > matrixBounds {
		p.Access(left.Def).Padding = paddingFor(p, left.Def, rowLoopOf(p, left).Size)
	}
}

// boundsIn counts the comparisons of which a mask is the conjunction.
func boundsIn(mask *ir.Value) int {
	switch {
	case mask.Is(ir.OpAnd):
		return boundsIn(mask.Def.Args[0]) + boundsIn(mask.Def.Args[1])
	case mask.Is(ir.OpBroadcast), mask.Is(ir.OpReshape):
		return boundsIn(mask.Def.Args[0])
	}
	return 1
}

// paddedLoads returns the loads of a step, in rows of a size, that can have a Padding, and how many different masks they have.
func paddedLoads(p *Plan, s *Step, size int) (loads []*ir.Op, count int) {
	masks := map[*ir.Value]bool{}
	for _, op := range s.work.accesses {
		if op.Code != ir.OpLoad || op.Mask().IsTrue() || op.Has(ir.Volatile) || p.Access(op).Method != Contiguous {
			continue
		}
		kind := op.Result().Type.Elem
		if _, constant := op.Fill().Const(); constant && kind.IsFloat() && size*kind.Bytes() <= longestPad {
			loads, masks[op.Mask()] = append(loads, op), true
		}
	}
	return loads, len(masks)
}

// paddingFor returns the row of a load's fill, and makes it at least so many elements long.
func paddingFor(p *Plan, load *ir.Op, size int) *Padding {
	kind := load.Result().Type.Elem
	bits, _ := load.Fill().Const()
	i := slices.IndexFunc(p.Paddings, func(row *Padding) bool { return row.Kind == kind && row.Bits == bits })
	if i < 0 {
		i, p.Paddings = len(p.Paddings), append(p.Paddings, &Padding{Kind: kind, Bits: bits})
	}
	row := p.Paddings[i]
	row.End = max(row.End, RoundUp(size, p.ISA.Lanes)*kind.Bytes())
	return row
}
