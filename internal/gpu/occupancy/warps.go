package occupancy

import (
	"cmp"
	"fmt"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// Warps checks the number of warps that hold tiles. Given 0, it picks one that leaves each thread a fair share of the largest tile.
func Warps(f *ir.Func, t *target.Target, warps int) (int, error) {
	most := t.MaxThreads / t.WarpSize
	if warps < 0 || warps > most || warps&(warps-1) != 0 {
		return 0, fmt.Errorf("%d warps do not suit %s, which takes a power of two up to %d", warps, t.Name, most)
	}
	if warps > 0 && t.WarpSize >= 32 {
		return warps, nil
	}
	share, largest := 32, 1
	for op := range f.All() {
		if op.Code == ir.OpDot {
			share = TileRegisters(t) / 3
		}
		for _, v := range op.Results {
			largest = max(largest, v.Type.Shape.Size())
		}
	}
	threads := min(largest, 128)
	if t.WarpSize < 32 {
		// Kernels are tuned for warps of 32 threads with twice these registers, so a number that is given is only a start.
		threads = max(cmp.Or(32*warps, threads), min(largest/(t.MaxRegisters/8), t.MaxThreads))
	}
	for threads < 512 && largest > threads*share && (share == 32 || threads < 256 || largest > 2*threads*share) {
		threads *= 2
	}
	return min(1<<layout.Log(max(threads/t.WarpSize, 1)), most), nil
}

// BetterWarps takes a number of warps that was chosen for another compiler, and changes it where it is clearly wrong for this one.
// It leaves alone a kernel that may count on its threads, or on how many of its programs run at once.
func BetterWarps(f *ir.Func, t *target.Target, warps int) (better int, why plan.Reason) {
	for op := range f.All() {
		maySpin := op.Code == ir.OpWhile && op.Contains(func(op *ir.Op) bool { return op.Code == ir.OpAtomic || op.Code == ir.OpCAS || op.Has(ir.Volatile) })
		if maySpin || op.Code == ir.OpAsm {
			return warps, ""
		}
	}
	p, most := footprintOf(f), min(t.MaxThreads, 512)/t.WarpSize
	each := func(total int) int { return total / (warps * t.WarpSize) }
	if p.dotRows > 0 {
		if warps < target.GroupWarps && len(t.GroupMatrices) > 0 && p.dotRows >= t.GroupMatrices[0].M {
			warps, why = target.GroupWarps, "wgmma takes that many"
		}
		for warps < most && p.loops && each(p.elements) >= t.MaxRegisters/2 && each(p.registers) > t.MaxRegisters {
			warps, why = 2*warps, tooManyRegisters
		}
		// Two warp groups and a producer leave no registers for a second program, whose start and end would hide theirs.
		severalGroups := len(t.GroupMatrices) > 0 && p.dotRows > t.GroupMatrices[0].M
		if warps == 2*target.GroupWarps && t.MoveRegisters && p.attends && 2*each(p.registers) <= t.MaxRegisters*3/4 && severalGroups {
			return target.GroupWarps, "one warp group holds its tiles, and a core then runs two programs"
		}
		return warps, why
	}
	least := 4 // elements, which make a vector
	if p.loops {
		least = 2 // the iterations spread the cost of a thread
	}
	for warps > 1 && each(p.elements) < least {
		warps, why = warps/2, plan.Because("its largest tile has only %d elements", p.elements)
	}
	if p.branches && t.AsyncCopy && warps > 2 && each(p.elements) <= plan.FewElements {
		warps, why = warps/2, "each thread pays for its loop's branch, and would have few elements to spread that over"
	}
	for warps < most && each(p.elements) > 2*least &&
		(each(p.registers) > t.MaxRegisters*3/4 || warps < target.GroupWarps && each(p.registers) > t.MaxRegisters/4) {
		warps, why = 2*warps, tooManyRegisters
	}
	return warps, why
}

const tooManyRegisters plan.Reason = "each thread would hold too much of its tiles"
