package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// OrientAccesses makes an access that is contiguous along some other axis than the last run along that axis, and
// transposes its data instead:
//
//	load(p)  =>  permute(load(permute(p)))
func OrientAccesses(f *ir.Func, isa *vec.ISA) {
	known, before := affine.Analyze(f, isa.Lanes, &analysis.Facts{}), f.NumValues()
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpLoad && op.Code != ir.OpStore {
			return
		}
		order := contiguousOrder(op.Args[0], known, isa.Lanes)
		if order == nil && op.Code == ir.OpStore {
			order = longRowOrder(op.Args[0], known, isa)
		}
		if order == nil {
			return
		}
		transposed := &ir.Op{Code: op.Code, Flags: op.Flags}
		for _, arg := range op.Args {
			transposed.Args = append(transposed.Args, permuted(&r.Builder, arg, order))
		}
		if op.Code == ir.OpStore {
			r.Emit(transposed)
			r.Replace(op)
			return
		}
		r.Replace(op, r.Permute(r.Emit(transposed, transposed.Args[2].Type)[0], order...))
	})
	if f.NumValues() > before {
		opt.Clean(f) // so that a transposition of the kernel's own cancels
	}
}

// contiguousOrder returns the swap of two axes that makes pointers contiguous along the last, or nil.
func contiguousOrder(pointers *ir.Value, known *affine.Facts, lanes int) []int {
	shape, size := pointers.Type.Shape, pointers.Type.Pointee.Bytes()
	sizes := affine.Squeeze(shape)
	last := len(sizes) - 1
	if last < 1 || !affine.WorthTransposing(sizes[last], lanes) {
		return nil
	}
	if s := known.Slope(pointers, affine.AlongRows(pointers)); s.Is(size) || s.Is(0) {
		return nil
	}
	for axis := shape.Rank() - 1; axis >= 0; axis-- {
		if shape.Dim(axis) > 1 && slopeAlong(axis, pointers, known).Is(size) && affine.WorthTransposing(shape.Dim(axis), lanes) {
			return swapping(shape.Rank(), axis, shape.Rank()-1)
		}
	}
	return nil
}

// longRowOrder returns the swap of two axes that lets a store with very short rows, such as one of pixels, fill its
// vectors, or nil. What is computed only for the store follows it.
func longRowOrder(pointers *ir.Value, known *affine.Facts, isa *vec.ISA) []int {
	shape, kind := pointers.Type.Shape, pointers.Type.Pointee
	if shape.Rank() < 2 || shape.Dim(shape.Rank()-1) == 1 || affine.WorthTransposing(shape.Dim(shape.Rank()-1), isa.Lanes) {
		return nil
	}
	for axis := shape.Rank() - 2; axis >= 0; axis-- {
		if shape.Dim(axis) < isa.Lanes {
			continue
		}
		if s := slopeAlong(axis, pointers, known); s.Is(kind.Bytes()) || s.Known && isa.Masks > 0 && affine.IsInterleaved(int(s.By), kind) {
			return swapping(shape.Rank(), axis, shape.Rank()-1)
		}
	}
	return nil
}

func slopeAlong(axis int, v *ir.Value, known *affine.Facts) affine.Slope {
	return known.Slope(v, affine.Direction{Axis: affine.SqueezedAxis(v.Type.Shape, axis), By: 1})
}

// swapping returns the order of axes in which i and j have changed places.
func swapping(rank, i, j int) []int {
	order := make([]int, rank)
	for axis := range order {
		order[axis] = axis
	}
	order[i], order[j] = j, i
	return order
}

// permuted is Permute for an order that undoes itself.
func permuted(b *ir.Builder, x *ir.Value, order []int) *ir.Value {
	if source := unpermuted(x, order); source != nil {
		return source
	}
	return b.Permute(x, order...)
}

// unpermuted returns the tile of which x is the given permutation, or nil.
func unpermuted(x *ir.Value, order []int) *ir.Value {
	if x.Is(ir.OpPermute) && slices.Equal(x.Def.Attr.(ir.Perm).Order(), order) {
		return x.Def.Args[0]
	}
	return nil
}
