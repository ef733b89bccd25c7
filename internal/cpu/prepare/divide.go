package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// A part keeps enough of its dot to use the same instructions well, and enough work to repay the core that it takes.
const (
	minPart     = 32      // rows or columns
	minPartWork = 1 << 19 // multiply-adds
	usualTrips  = 4       // of a loop around the dot
)

// Divide returns a function each of whose programs does one part of a program of f, or nil if that cannot be done or would
// not pay. It is for a grid of products that leaves cores idle. The first axis of its grid is parts times as long.
//
// A part has some of the columns of the dots, or else of their rows, and repeats all that is not cut with those.
func Divide(f *ir.Func, parts int) *ir.Func {
	if !WorthDividing(f, parts) {
		return nil
	}
	f = f.Clone()
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) { // a constant may serve tiles that are cut in different ways
		for i, arg := range op.Args {
			if x := arg.Splat(); x != nil {
				op.Args[i] = r.Broadcast(x, arg.Type.Shape)
			}
		}
	})
	dot, _ := firstDot(f.Body)
	shape := dot.Type.Shape
	for _, axis := range []int{shape.Rank() - 1, shape.Rank() - 2} {
		if length := shape.Dim(axis); length%parts != 0 || length/parts < minPart {
			continue
		}
		if cut, _ := analysis.AxesLike(f, dot, axis); cut != nil && partsAreApart(f, cut) {
			takeParts(f, cut, parts)
			return f
		}
	}
	return nil
}

// WorthDividing reports whether f has products that would give each of so many parts enough to do.
func WorthDividing(f *ir.Func, parts int) bool {
	_, work := firstDot(f.Body)
	return work/parts >= minPartWork
}

// firstDot returns the result of a block's first dot, and a guess at its multiply-adds.
func firstDot(block *ir.Block) (dot *ir.Value, work int) {
	for _, op := range block.Ops {
		if op.Code == ir.OpDot {
			a := op.Args[0].Type.Shape
			return op.Result(), op.Result().Type.Shape.Size() * a.Dim(a.Rank()-1)
		}
		for _, inner := range op.Blocks {
			dot, work = firstDot(inner)
			if dot != nil && op.IsLoop() && slices.ContainsFunc(op.Results, func(v *ir.Value) bool { return v.Type.IsTile() }) {
				work *= usualTrips
			}
			if dot != nil {
				return dot, work
			}
		}
	}
	return nil, 0
}

// partsAreApart reports whether no part needs what another computes, or must come before or after it in memory.
func partsAreApart(f *ir.Func, cut map[*ir.Value]int) bool {
	memory, facts := analysis.Memory(f), analysis.Analyze(f)
	ordered := slices.ContainsFunc(slices.Collect(f.All()), func(op *ir.Op) bool { return op.Code == ir.OpBarrier })
	var written analysis.Groups
	for op := range f.All() {
		switch op.Code {
		case ir.OpAtomic, ir.OpCAS:
			return false
		case ir.OpLoad, ir.OpViewLoad:
			if !memory.ReadOnly(op) {
				return false
			}
		case ir.OpReduce:
			if axis, isCut := cut[op.Args[0]]; isCut && axis == op.Axis() {
				return false
			}
		case ir.OpStore, ir.OpViewStore:
			axis, isCut := cut[op.Args[1]]
			if !isCut || op.Has(ir.Volatile) || ordered && (written&memory.Touched(op) != 0 || !liesOnGrid(f, op, axis, facts)) {
				return false
			}
			written |= memory.Touched(op)
		}
	}
	return true
}

// liesOnGrid reports whether the tiles of a store start at multiples of their length in one view, so that a place that
// it writes again is written by the same part.
func liesOnGrid(f *ir.Func, store *ir.Op, axis int, facts *analysis.Facts) bool {
	if store.Code != ir.OpViewStore {
		return false
	}
	varies := func(v *ir.Value) bool { return !v.Is(ir.OpConst) && !slices.Contains(f.Body.Params, v) }
	a := store.ViewAccess()
	return !slices.ContainsFunc(store.Args[0].Def.Args, varies) && facts.Divisor(a.Offsets[a.Leading()+axis])%int64(a.Tile.Dim(axis)) == 0
}

func takeParts(f *ir.Func, cut map[*ir.Value]int, parts int) {
	for v, axis := range cut {
		v.Type.Shape, v.Hint = v.Type.Shape.WithDim(axis, v.Type.Shape.Dim(axis)/parts), nil
	}
	i32 := ir.Scalar(ir.I32)
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		// The parts follow each other a whole grid apart, so that neighbours still share their operands.
		programs := func() *ir.Value {
			return r.Arith(ir.OpUDiv, r.Value(ir.OpNumPrograms, i32, ir.Axis(0)), r.Int(i32, int64(parts)))
		}
		split := func(code ir.Code) *ir.Value {
			return r.Arith(code, r.Value(ir.OpProgramID, i32, ir.Axis(0)), programs())
		}
		start := func(v *ir.Value) *ir.Value {
			part := r.Arith(ir.OpUMin, split(ir.OpUDiv), r.Int(i32, int64(parts-1))) // which tells its range
			return r.Arith(ir.OpMul, part, r.Int(i32, int64(v.Type.Shape.Dim(cut[v]))))
		}
		switch op.Code {
		case ir.OpProgramID:
			if op.Axis() == 0 {
				r.Replace(op, split(ir.OpURem))
			}
		case ir.OpNumPrograms:
			if op.Axis() == 0 {
				r.Replace(op, programs())
			}
		case ir.OpIota:
			if axis, isCut := cut[op.Result()]; isCut && axis == op.Axis() {
				shape := op.Result().Type.Shape
				r.Replace(op, r.Arith(ir.OpAdd, r.Iota(shape, axis), r.Broadcast(start(op.Result()), shape)))
			}
		case ir.OpViewLoad, ir.OpViewStore:
			v, a := op.Args[1], op.ViewAccess()
			if op.Code == ir.OpViewLoad {
				v = op.Result()
			}
			if axis, isCut := cut[v]; isCut {
				op.Args[0] = r.View(a.Base, a.Sizes, a.Strides, v.Type.Shape)
				a.Offsets[a.Leading()+axis] = r.Arith(ir.OpAdd, a.Offsets[a.Leading()+axis], r.Convert(ir.OpSExt, start(v), ir.I64))
			}
		}
	})
	opt.Clean(f)
}
