// Package prepare fits an optimised kernel to a GPU before it is planned. It spreads a program that is too large for one
// core over a cluster, leaves only dots that the target can do, and refuses tiles that no thread could hold.
//
// On a target with no matrix instruction for f16, for example:
//
//	%c = dot %a, %b, %acc   =>   %x = fconvert %a : f32[…]; %y = fconvert %b : f32[…]; %c = dot %x, %y, %acc
package prepare

import (
	"fmt"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/gpu/schedule"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// CarryOffsets makes each loop whose loads may run ahead carry scalar offsets in place of tiles of pointers, so that its loads can be
// done in any layout and for any iteration.
func CarryOffsets(f *ir.Func, t *target.Target) {
	if len(plan.Feeders(f)) > 0 || schedule.AnyLoadsAhead(f, t) {
		opt.CarryOffsets(f, func(loop *ir.Op, tile *ir.Value) bool {
			return tile.Type.Elem == ir.Ptr && (loop.ContainsCode(ir.OpDot) || schedule.LoadsAhead(t, loop))
		})
		opt.Clean(f)
	}
}

// Bounds on the size of the code, far beyond what is fast.
const (
	maxElements = 1 << 13 // of one tile in a thread
	maxVisits   = 1 << 15 // of one rearrangement, in which a thread visits each of its elements once for each window
)

// Check refuses a function with an op that no GPU runs.
func Check(f *ir.Func) error {
	for op := range f.All() {
		if op.Code == ir.OpClock {
			return diag.Errorf(op.Pos, "a timeout needs a clock, which only the devices cpu and interp have")
		}
	}
	return nil
}

// CheckSizes refuses tiles that are too large to compile.
func CheckSizes(f *ir.Func, c plan.Config) error {
	for op := range f.All() {
		if err := checkSize(op, c); err != nil {
			return fmt.Errorf("%w: %w", thread.ErrTooLarge, err)
		}
	}
	return nil
}

func checkSize(op *ir.Op, c plan.Config) error {
	for _, v := range op.Results {
		if each := 1 << layout.ShapeOf(v).Bits() / c.Threads(); each > maxElements {
			return diag.Errorf(op.Pos,
				"a tile of %v needs %d elements in each of %d threads; a thread of %s has %d registers, and spills up to %d elements: use smaller tiles or more warps",
				v.Type.Shape, each, c.Threads(), c.Target.Name, c.Target.MaxRegisters, maxElements)
		}
	}
	if !layout.Rearranges(op) {
		return nil
	}
	source, result := op.Args[0].Type, op.Result().Type
	if op.Code == ir.OpConcat {
		source = result
	}
	bytes, each := source.Shape.Size()*layout.ElementBytes(source), max(source.Shape.Size(), result.Shape.Size())/c.Threads()
	if window := schedule.MostScratch(c.Target); bytes/window*each > maxVisits {
		return diag.Errorf(op.Pos, "a tile of %v needs %d bytes moved through shared memory, and %s moves %d at a time: use smaller tiles or more warps",
			source.Shape, bytes, c.Target.Name, window)
	}
	return nil
}
