package lower

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// expandViews turns accesses through views into ones through pointers, whose slopes say all that the views did.
func expandViews(f *ir.Func) {
	var ranges *analysis.Facts
	for op := range f.All() {
		if op.Code == ir.OpView {
			ranges = analysis.Analyze(f)
			break
		}
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		switch op.Code {
		case ir.OpViewStore:
			pointers, mask := spellOut(&r.Builder, op.ViewAccess(), ranges)
			r.Emit(&ir.Op{Code: ir.OpStore, Flags: op.Flags, Args: []*ir.Value{pointers, op.Args[1], mask}})
			r.Replace(op)
		case ir.OpViewLoad:
			pointers, mask := spellOut(&r.Builder, op.ViewAccess(), ranges)
			t := op.Result().Type
			r.Replace(op, r.Emit(&ir.Op{Code: ir.OpLoad, Flags: op.Flags, Args: []*ir.Value{pointers, mask, r.Broadcast(op.Args[1], t.Shape)}}, t)...)
		}
	})
}

// spellOut returns the pointers and the mask of an access. It moves the view's bounds into the tile, so that the mask
// compares i32, which fit one register, and the tile's own coordinates, which never wrap.
func spellOut(b *ir.Builder, a ir.ViewAccess, ranges *analysis.Facts) (pointers, mask *ir.Value) {
	corner, mask := a.Base, b.Bool(a.Tile, true)
	for axis, offset := range a.Offsets {
		corner = b.Arith(ir.OpAddPtr, corner, b.Arith(ir.OpMul, offset, a.Strides[axis]))
	}
	pointers = b.Broadcast(corner, a.Tile)
	require := func(cond *ir.Value) { mask = b.Arith(ir.OpAnd, mask, b.Broadcast(cond, a.Tile)) }
	for axis, offset := range a.Offsets {
		index, length := b.Int(ir.Scalar(ir.I32), 0), 1
		if own := axis - a.Leading(); own >= 0 && a.Tile.Dim(own) > 1 {
			length = a.Tile.Dim(own)
			line := ir.ShapeOf(slices.Repeat([]int{1}, a.Tile.Rank())...).WithDim(own, length)
			index = b.Iota(line, own)
			steps := b.Arith(ir.OpMul, b.Convert(ir.OpSExt, index, ir.I64), b.Broadcast(a.Strides[axis], line))
			pointers = b.Arith(ir.OpAddPtr, pointers, b.Broadcast(steps, a.Tile))
		}
		if a.Inside.Has(axis) {
			continue
		}
		zero := b.Int(offset.Type, 0)
		// before returns how many of the tile's elements lie below a bound. The difference is exact, read as unsigned.
		before := func(bound *ir.Value) *ir.Value {
			n := b.Arith(ir.OpUMin, b.Arith(ir.OpSub, b.Arith(ir.OpSMax, bound, offset), offset), b.Int(offset.Type, int64(length)))
			return b.Broadcast(b.Convert(ir.OpNarrow, n, ir.I32), index.Type.Shape)
		}
		if ranges.Of(offset).Min < 0 {
			require(b.Cmp(ir.Ge, index, before(zero)))
		}
		require(b.Cmp(ir.Lt, index, before(a.Sizes[axis])))
	}
	return pointers, mask
}
