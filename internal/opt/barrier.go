package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// insertBarriers puts an implied barrier between any two accesses of a program that may touch the same memory, one of
// them writing. It goes forwards with the accesses that no barrier has followed yet, and goes through each loop a second
// time with those that reach its end. A store flagged [ir.Tiling] that meets only itself hands that flag to its barrier, which then
// orders nothing between warps: each always writes the same part of a tile.
func insertBarriers(f *ir.Func) {
	o := orderer{aliases: analysis.Memory(f), facts: analysis.Analyze(f), uses: f.UseCounts()}
	keepIdleLoops(f, o.uses)
	o.block(f.Body, nil, nil)
	for op := range f.All() {
		if op.Code == ir.OpViewStore {
			op.Flags &^= ir.Tiling // which only the barriers need from here on
		}
	}
}

// keepIdleLoops puts a barrier in each while whose results go unused and that writes nothing. Drivers' compilers take such a loop
// to end, and would delete it.
func keepIdleLoops(f *ir.Func, uses []int) {
	isUsed := func(v *ir.Value) bool { return uses[v.ID] > 0 }
	for op := range f.All() {
		if op.Code == ir.OpWhile && op.Effects()&ir.Writes == 0 && !slices.ContainsFunc(op.Results, isUsed) {
			op.Blocks[1].Ops = append(op.Blocks[1].Ops, &ir.Op{Code: ir.OpBarrier, Pos: op.Pos})
		}
	}
}

type orderer struct {
	aliases *analysis.Aliases
	facts   *analysis.Facts
	uses    []int
}

// open is an access that no full barrier has followed yet.
type open struct {
	op       *ir.Op // nil for many accesses taken together
	touches  analysis.Groups
	writes   bool
	lanewise bool // whether a lanewise barrier has followed it
}

// maxOpen bounds the accesses that are told apart, to keep the pass linear.
const maxOpen = 32

// block returns the accesses that are open after a block, given those before it. If loop is not nil they are from an
// earlier iteration of that loop, and the block's own accesses have been ordered already.
func (o *orderer) block(block *ir.Block, pending []open, loop *analysis.Loop) []open {
	old := block.Ops
	block.Ops = make([]*ir.Op, 0, len(old))
	for _, op := range old {
		if worst := o.conflict(pending, op, loop); worst != analysis.Apart {
			barrier := &ir.Op{Code: ir.OpBarrier, Flags: ir.Implied, Pos: op.Pos}
			if worst == analysis.Lanewise {
				barrier.Flags |= ir.Lanewise
			} else if o.meetsOnlyItself(pending, op, loop) {
				barrier.Flags |= ir.Tiling
			}
			block.Ops, pending = append(block.Ops, barrier), o.after(barrier, pending, loop)
		}
		block.Ops, pending = append(block.Ops, op), o.after(op, pending, loop)
	}
	return pending
}

// meetsOnlyItself reports whether op is a store of whole tiles, that needs ordering only after its own earlier runs.
func (o *orderer) meetsOnlyItself(pending []open, op *ir.Op, loop *analysis.Loop) bool {
	itself := func(a open) bool { return a.op == op }
	return op.Has(ir.Tiling) && o.conflict(slices.DeleteFunc(slices.Clone(pending), itself), op, loop) == analysis.Apart
}

// after returns the accesses that are open after op.
func (o *orderer) after(op *ir.Op, pending []open, loop *analysis.Loop) []open {
	switch op.Code {
	case ir.OpBarrier, ir.OpExit:
		if op.Has(ir.Tiling) {
			return pending
		}
		if !op.Has(ir.Lanewise) {
			return nil
		}
		pending = slices.Clone(pending)
		for i := range pending {
			pending[i].lanewise = true
		}
		return pending
	case ir.OpIf:
		return joined(o.block(op.Blocks[0], pending, loop), o.block(op.Blocks[1], pending, loop))
	case ir.OpFor, ir.OpWhile:
		return o.loop(op, pending, loop)
	}
	if touches := o.touches(op); touches != 0 && loop == nil {
		return joined(pending, []open{{op: op, touches: touches, writes: !analysis.IsLoad(op)}})
	}
	return pending
}

func (o *orderer) loop(op *ir.Op, before []open, outer *analysis.Loop) []open {
	pending, after := before, before
	for _, block := range op.Blocks {
		pending = o.block(block, pending, outer)
		after = joined(after, pending)
	}
	if outer != nil {
		return after
	}
	own := slices.DeleteFunc(slices.Clone(pending), func(a open) bool { return slices.Contains(before, a) && a.op != nil })
	if len(own) > 0 {
		iterations := analysis.LoopOf(op)
		for _, block := range op.Blocks {
			own = o.block(block, own, iterations)
		}
	}
	return after
}

// touches returns where op reads or writes memory that needs ordering.
func (o *orderer) touches(op *ir.Op) analysis.Groups {
	if analysis.IsLoad(op) && o.aliases.ReadOnly(op) {
		return 0
	}
	return o.aliases.Touched(op)
}

// conflict returns the barrier that must come before op. What a loop needs against earlier accesses comes before the
// loop, not in each iteration.
func (o *orderer) conflict(pending []open, op *ir.Op, loop *analysis.Loop) (worst analysis.Overlap) {
	if len(pending) == 0 {
		return analysis.Apart
	}
	if op.Code == ir.OpFor || op.Code == ir.OpWhile {
		for _, block := range op.Blocks {
			for inner := range block.All() {
				if len(inner.Blocks) == 0 {
					worst = max(worst, o.conflict(pending, inner, loop))
				}
			}
		}
		return worst
	}
	touches := o.touches(op)
	for _, earlier := range pending {
		switch {
		case earlier.touches&touches == 0 || !earlier.writes && analysis.IsLoad(op):
		case earlier.op == nil:
			return analysis.Anyhow
		case !analysis.Commute(earlier.op, op, o.uses):
			if overlap := analysis.OverlapOf(earlier.op, op, loop, o.facts); overlap == analysis.Anyhow {
				return analysis.Anyhow
			} else if !earlier.lanewise {
				worst = max(worst, overlap)
			}
		}
	}
	return worst
}

// joined returns the accesses of both lists in a new one.
func joined(a, b []open) []open {
	all := slices.Clone(a)
	for _, access := range b {
		if !slices.Contains(a, access) {
			all = append(all, access)
		}
	}
	if len(all) <= maxOpen {
		return all
	}
	reads, writes := open{}, open{writes: true}
	for _, access := range all {
		if access.writes {
			writes.touches |= access.touches
		} else {
			reads.touches |= access.touches
		}
	}
	return []open{reads, writes}
}
