package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/plan"
	"github.com/tilego/tilego/internal/ir"
)

// swaps reports whether a dot is better done as its transpose. A warp group's instruction takes only its left operand from
// registers, so quantised weights that are unpacked on the right would have to go back through shared memory.
// Only a sum that a loop carries is turned, since work along the rows of any other would come to cross warps.
func (d *dots) swaps() bool {
	x, y, acc := d.op.Args[0], d.op.Args[1], d.op.Args[2]
	loaded := layout.Untransposed(x).Def
	if acc.Def != nil || x.Type.Shape.Rank() != 2 || x.Type.Elem.Bits() != 16 || loaded == nil || !loaded.IsLoad() || !isUnpacked(y, maxUnpackingOps) {
		return false
	}
	c := d.config
	if c.Stages == 1 && !c.StagesHinted { // only a ring gives each thread the words of its fragments cheaply
		return false
	}
	unpacked, sums := layout.Bytes(y)/4/c.Threads(), layout.Bytes(acc)/4/c.Threads()
	if y.Type.Shape.Dim(1) < warpRows<<c.Machine.Warps || unpacked > maxUnpackedRegisters || unpacked+sums > maxTurnedRegisters {
		return false
	}
	turned := func(v *ir.Value) *ir.Value {
		return &ir.Value{Type: v.Type.WithShape(ir.ShapeOf(v.Type.Shape.Dim(1), v.Type.Shape.Dim(0)))}
	}
	trial := &ir.Op{Code: ir.OpDot, Args: []*ir.Value{turned(y), turned(x), turned(acc)}, Results: []*ir.Value{turned(acc)}}
	return plan.IsAsyncDot(c, trial)
}

const (
	maxUnpackingOps = 8
	warpRows        = 16 // of a warp group's instruction; with fewer for each warp, groups would repeat the unpacking

	// Beyond these registers of a thread, for the operand alone and together with the sum, too few are left to unpack with.
	maxUnpackedRegisters = 64
	maxTurnedRegisters   = 144
)

// isUnpacked reports whether at most so many elementwise ops in a row make v from a loaded tile of words.
func isUnpacked(v *ir.Value, ops int) bool {
	switch op := v.Def; {
	case op == nil || ops == 0:
		return false
	case op.IsLoad():
		return v.Type.Elem == ir.I32
	}
	return v.Def.Code.IsElementwise() && slices.ContainsFunc(v.Def.Args, func(arg *ir.Value) bool { return isUnpacked(arg, ops-1) })
}

// swapped returns acc + x·y as (accᵀ + yᵀ·xᵀ)ᵀ.
func (d *dots) swapped(x, y, acc *ir.Value) *ir.Value {
	d.notef("multiplied as its transpose, so that the right operand is unpacked into the registers that wgmma reads")
	return d.Permute(d.inPieces(d.Permute(y, 1, 0), d.Permute(x, 1, 0), d.Permute(acc, 1, 0)), 1, 0)
}
