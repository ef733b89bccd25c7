package pipeline

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// SkipMasks gives each load of a matrix from a view a path without masks, for a tile that lies wholly inside. With no
// asynchronous copies, the masks would take a fifth of the time of a product of cooperative matrices.
//
//	x = viewload v, at   =>   x = if inside(v, at) { viewload<all axes inside> v, at } else { viewload v, at }
func SkipMasks(f *ir.Func) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpViewLoad || op.Result().Type.Shape.Rank() < 2 {
			return
		}
		a, inside := op.ViewAccess(), r.Bool(ir.Shape{}, true)
		extents := slices.Concat(slices.Repeat([]int{1}, a.Leading()), a.Tile.Dims())
		for axis, offset := range a.Offsets {
			last := r.Arith(ir.OpSub, a.Sizes[axis], r.Int(offset.Type, int64(extents[axis])))
			inside = r.Arith(ir.OpAnd, inside, r.Arith(ir.OpAnd, r.Cmp(ir.Ge, offset, r.Int(offset.Type, 0)), r.Cmp(ir.Le, offset, last)))
		}
		load := func(promised ir.Attr) func() []*ir.Value {
			return func() []*ir.Value {
				return r.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: promised, Args: slices.Clone(op.Args)}, op.Result().Type)
			}
		}
		r.Replace(op, r.If(inside, load(ir.Axes(1<<len(a.Offsets)-1)), load(op.Attr))...)
	})
}
