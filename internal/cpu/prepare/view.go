package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// ExpandViews turns accesses through views into ones through pointers, whose slopes say all that the views did.
func ExpandViews(f *ir.Func) {
	var ranges *analysis.Facts
	for op := range f.All() {
		if op.Code == ir.OpView {
			ranges = analysis.Analyze(f)
			break
		}
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if !op.IsViewAccess() {
			return
		}
		pointers, mask := r.PointersFrom(clip(&r.Builder, op.ViewAccess(), ranges))
		if op.Code == ir.OpViewStore {
			r.Emit(&ir.Op{Code: ir.OpStore, Flags: op.Flags, Args: []*ir.Value{pointers, op.Args[1], mask}})
			r.Replace(op)
			return
		}
		t := op.Result().Type
		r.Replace(op, r.Emit(&ir.Op{Code: ir.OpLoad, Flags: op.Flags, Args: []*ir.Value{pointers, mask, r.Broadcast(op.Fill(), t.Shape)}}, t)...)
	})
}

// clip returns the same access with its origin at the tile's corner and its bounds clamped to the tile. The bounds are
// then i32, so that a vector of indices fits one register, and no index can wrap.
func clip(b *ir.Builder, a ir.ViewAccess, ranges *analysis.Facts) (clipped ir.ViewAccess, starts []*ir.Value) {
	axes := len(a.Offsets)
	clipped, starts = a, make([]*ir.Value, axes)
	clipped.Sizes, clipped.Offsets = make([]*ir.Value, axes), slices.Repeat([]*ir.Value{b.Int(ir.Scalar(ir.I32), 0)}, axes)
	for axis, offset := range a.Offsets {
		clipped.Base = b.Arith(ir.OpAddPtr, clipped.Base, b.Arith(ir.OpMul, offset, a.Strides[axis]))
	}
	for axis, offset := range a.Offsets {
		length := 1
		if own := axis - a.Leading(); own >= 0 {
			length = a.Tile.Dim(own)
		}
		// below returns how many of the tile's elements lie below a bound. The difference is exact, read as unsigned.
		below := func(bound *ir.Value) *ir.Value {
			n := b.Arith(ir.OpUMin, b.Arith(ir.OpSub, b.Arith(ir.OpSMax, bound, offset), offset), b.Int(offset.Type, int64(length)))
			return b.Convert(ir.OpNarrow, n, ir.I32)
		}
		if ranges.Of(offset).Min < 0 {
			starts[axis] = below(b.Int(offset.Type, 0))
		}
		clipped.Sizes[axis] = below(a.Sizes[axis])
	}
	return clipped, starts
}
