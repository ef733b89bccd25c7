package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/affine"
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// FindWindows lets a dot read its left operand in the flat tile from which that is gathered, if the indices are sure to lie
// within the tile, and have a slope along each of the axes that make up the depth:
//
//	dot(reshape(gather(x, reshape(index))), b, acc)  =>  dot(windows(x, index[:, 0, 0]), b, acc)
func FindWindows(f *ir.Func, isa *vec.ISA) {
	var ranges *analysis.Facts
	var known *affine.Facts
	for op := range f.All() {
		if gatherOf(op) != nil {
			ranges = analysis.Analyze(f)
			known = affine.Analyze(f, isa.Lanes, ranges)
			break
		}
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		gather := gatherOf(op)
		if gather == nil {
			return
		}
		left, x, index := op.Args[0], gather.Args[0], gather.Args[1].Def.Args[0]
		if !ranges.Range(index).Within(analysis.Interval{Max: int64(x.Type.Shape.Size() - 1)}) {
			return
		}
		depth, first := walkOf(index, left.Type.Shape.Dim(1), known)
		if depth == nil {
			return
		}
		for axis := first; axis < index.Type.Shape.Rank(); axis++ {
			index = r.Slice(index, axis, 0, 1)
		}
		starts := r.Reshape(index, ir.ShapeOf(left.Type.Shape.Dim(0)))
		op.Args[0] = r.Value(ir.OpIntrinsic, left.Type, &matmul.Windows{Walk: depth}, x, starts)
	})
}

// gatherOf returns the gather from a flat tile that gives the left operand of a dot of matrices of f32 or f64, or nil.
func gatherOf(op *ir.Op) *ir.Op {
	if op.Code != ir.OpDot {
		return nil
	}
	left, sum := op.Args[0], op.Result().Type
	if sum.Shape.Rank() != 2 || sum.Shape.Dim(0) == 1 || sum.Shape.Dim(1) == 1 || left.Type.Shape.Dim(1) == 1 ||
		left.Type.Elem != sum.Elem || sum.Elem != ir.F32 && sum.Elem != ir.F64 || !left.Is(ir.OpReshape) || !left.Def.Args[0].Is(ir.OpGather) {
		return nil
	}
	gather := left.Def.Args[0].Def
	x, index := gather.Args[0], gather.Args[1]
	if x.Type.Shape.Rank() != 1 || affine.IsSingle(x) || index.Type.Elem != ir.I32 || !index.Is(ir.OpReshape) {
		return nil
	}
	return gather
}

// walkOf returns the walk that indices take along those last axes that have n elements in all, and the first of the axes.
// The walk is nil if there is none.
func walkOf(index *ir.Value, n int, known *affine.Facts) (w matmul.Walk, first int) {
	shape := index.Type.Shape
	for first = shape.Rank(); w.Len() < n; {
		first--
		if shape.Dim(first) == 1 {
			continue
		}
		slope := slopeAlong(first, index, known)
		if !slope.Known || slope.Guarded {
			return nil, 0
		}
		if len(w) > 0 && int(slope.By) == w[0].Count*w[0].Stride {
			w[0].Count *= shape.Dim(first)
		} else {
			w = slices.Insert(w, 0, matmul.Level{Count: shape.Dim(first), Stride: int(slope.By)})
		}
	}
	if w.Len() != n {
		return nil, 0
	}
	return w, first
}
