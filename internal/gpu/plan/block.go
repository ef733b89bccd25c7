package plan

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/layout"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// BlockForm is a way to cut a tile into the fragments that a warp moves straight between a view and its registers.
type BlockForm struct {
	thread.Intrinsic
	Axis    int   // the contiguous one
	Members []int // the indices of a fragment's elements, counted from that of the first
}

// tryBlocks takes the way Block if a block access gives or takes a's layout as it is. A tile that is not laid out as
// fragments has nothing to do with a dot, and misses nothing.
func tryBlocks(k *Kernel, op *ir.Op, a *Access) bool {
	if !k.Target.BlockAccess || op.Args[0].Type.Shape.Rank() != 2 {
		return false
	}
	form, fits := blockFormOf(k.Target, op, a.Layout)
	a.Form = form
	return fits && a.Try(Block, blockRefusal(op))
}

func blockRefusal(op *ir.Op) Reason {
	switch shape := layout.ShapeOf(op.Args[0]); {
	case !op.IsViewAccess():
		return throughPointers
	case op.Flags != 0:
		return "it is volatile or streaming"
	case len(shape) != 2 || shape.Padded(0) || shape.Padded(1):
		return notAMatrix
	case !op.ViewAccess().HasUnitStride(0) && !op.ViewAccess().HasUnitStride(1):
		return notContiguous
	case op.IsLoad():
		return PaddingRefusal(op)
	}
	return ""
}

// blockFormOf returns the block access whose fragments make up a layout of a matrix, if there is one.
func blockFormOf(t *target.Target, op *ir.Op, in layout.Layout) (form BlockForm, ok bool) {
	tile := layout.MatrixOf(op.Args[0])
	form.Axis = 1
	if op.IsViewAccess() && op.ViewAccess().HasUnitStride(0) {
		form.Axis, tile.Rows, tile.Cols = 0, tile.Cols, tile.Rows
	}
	for _, m := range t.Matrices {
		for _, form.Intrinsic = range blockIntrinsics(op, m.Product) {
			f := form.Fragment(t)
			own, lanes := tile.BitsOf(f.Elements), tile.BitsOf(f.Lanes)
			if slices.Equal(lanes, in.Lanes) && !slices.Contains(slices.Concat(lanes, own), layout.None) && len(layout.Without(own, in.Regs)) == 0 {
				form.Members = tile.Members(f)
				return form, true
			}
		}
	}
	return form, false
}

func blockIntrinsics(op *ir.Op, p target.Product) []thread.Intrinsic {
	switch k, load := op.Args[0].Type.Pointee, thread.BlockLoad; {
	case !op.IsLoad() && (k.Bits() == 16 || k.Bits() == 32):
		return []thread.Intrinsic{{Code: thread.BlockStore, Product: p}}
	case op.IsLoad() && k == p.A:
		return []thread.Intrinsic{{Code: load, Product: p}, {Code: load, Product: p, Count: 1}, {Code: load, Product: p, Count: 1, Flags: thread.Transposed}}
	}
	return nil
}

// blockAnchors wishes a dot's operands into their fragments, if blocks can load them so and they leave registers over.
func blockAnchors(k *Kernel, dot *ir.Op, d *Dot) (anchors []anchor) {
	if d.Way != WarpMMA || !k.Target.BlockAccess {
		return nil
	}
	for side, v := range dot.Args[:2] {
		in := fragmentLayout(dot, d, side)
		loaded, as := v, in
		if v.Is(ir.OpPermute) {
			loaded, as = v.Def.Args[0], in.Map(layout.SourceBits(v.Def), layout.ShapeOf(v).Bits())
		}
		if !loaded.Is(ir.OpViewLoad) || blockRefusal(loaded.Def) != "" || in.Len()*layout.ElementBytes(v.Type) > k.Target.MaxRegisters {
			continue
		}
		if _, ok := blockFormOf(k.Target, loaded.Def, as); ok {
			anchors = append(anchors, anchor{[]*ir.Value{v}, [3]int{1}, func() layout.Layout { return in }})
		}
	}
	return anchors
}
