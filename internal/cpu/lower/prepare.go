package lower

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/legal"
	"github.com/tilego/tilego/internal/opt"
)

// prepare leaves f with only the ops, and the forms of them, that planning expects.
func prepare(f *ir.Func, isa *vec.ISA) error {
	for op := range f.All() {
		switch op.Code {
		case ir.OpAsm:
			return diag.Errorf(op.Pos, "inline assembly runs only on NVIDIA GPUs")
		case ir.OpPrint, ir.OpAssert, ir.OpIntrinsic:
			return diag.Errorf(op.Pos, "%v must be rewritten before code is generated", op.Code)
		}
	}
	expandViews(f)
	legal.CarryOffsets(f, nil)
	flattenExchanges(f)
	orientAccesses(f, isa)
	ir.Rewrite(f, simplifyDot)
	if err := legal.Legalize(f, func(op *ir.Op) bool { return isa.Native(op) || scalesExp(op, isa) }); err != nil {
		return err
	}
	opt.Clean(f)
	ir.Rewrite(f, simplifyCombining)
	packOperands(f, isa)
	return nil
}

// orientAccesses makes an access that is contiguous along some other axis than the last run along that axis, and
// transposes its data instead.
func orientAccesses(f *ir.Func, isa *vec.ISA) {
	known, before := learnAll(f, isa.Lanes, &analysis.Facts{}), f.NumValues()
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpLoad && op.Code != ir.OpStore {
			return
		}
		order := betterOrder(op.Args[0], known)
		if order == nil && op.Code == ir.OpStore {
			order = longerOrder(op.Args[0], known, isa)
		}
		if order == nil {
			return
		}
		turned := &ir.Op{Code: op.Code, Flags: op.Flags}
		for _, arg := range op.Args {
			turned.Args = append(turned.Args, permuted(&r.Builder, arg, order))
		}
		if op.Code == ir.OpStore {
			r.Emit(turned)
			r.Replace(op)
			return
		}
		r.Replace(op, r.Permute(r.Emit(turned, turned.Args[2].Type)[0], order...))
	})
	if f.NumValues() > before {
		opt.Clean(f) // so that a transposition of the kernel's own cancels
	}
}

// betterOrder returns the swap of two axes that makes pointers contiguous along the last, or nil.
func betterOrder(pointers *ir.Value, known *facts) []int {
	shape, size := pointers.Type.Shape, pointers.Type.Pointee.Bytes()
	sizes := extents(shape)
	last := len(sizes) - 1
	if last < 1 || !worthTransposing(sizes[last], known.lanes) {
		return nil
	}
	if s := known.slope(pointers, last); s.is(size) || s.is(0) {
		return nil
	}
	for axis := shape.Rank() - 1; axis >= 0; axis-- {
		if extent := extentOf(shape, axis); extent >= 0 && known.slope(pointers, extent).is(size) && worthTransposing(sizes[extent], known.lanes) {
			return swapping(shape.Rank(), axis, shape.Rank()-1)
		}
	}
	return nil
}

// longerOrder returns the swap of two axes that lets a store with very short lines, such as one of pixels, fill its
// vectors, or nil. What is computed only for the store follows it.
func longerOrder(pointers *ir.Value, known *facts, isa *vec.ISA) []int {
	shape, kind := pointers.Type.Shape, pointers.Type.Pointee
	if shape.Rank() < 2 || shape.Dim(shape.Rank()-1) == 1 || worthTransposing(shape.Dim(shape.Rank()-1), isa.Lanes) {
		return nil
	}
	for axis := shape.Rank() - 2; axis >= 0; axis-- {
		if shape.Dim(axis) < isa.Lanes {
			continue
		}
		if s := known.slope(pointers, extentOf(shape, axis)); s.is(kind.Bytes()) || s.known && isa.Masks > 0 && isClose(int(s.by), kind) {
			return swapping(shape.Rank(), axis, shape.Rank()-1)
		}
	}
	return nil
}

// worthTransposing reports whether an axis fills enough of a vector for shuffles to beat a gather.
func worthTransposing(size, lanes int) bool { return 2*size >= lanes }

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

// flip is the op that reverses a tile along an axis.
type flip struct{ axis int }

func (f flip) String() string    { return fmt.Sprintf("flip %d", f.axis) }
func (flip) Effects() ir.Effects { return 0 }
func (flip) Check(*ir.Op) error  { return nil }

func isFlip(op *ir.Op) bool {
	_, ok := op.Attr.(flip)
	return ok
}

// simplifyCombining leaves only reductions and forward scans of more than one element.
func simplifyCombining(r *ir.Rewriter, op *ir.Op) {
	switch {
	case op.Code != ir.OpReduce && op.Code != ir.OpScan:
	case op.Args[0].Type.Shape.Dim(op.Axis()) == 1:
		r.Replace(op, op.Args...)
	case op.Has(ir.Reverse):
		flipped := func(tiles []*ir.Value) (flips []*ir.Value) {
			for _, x := range tiles {
				flips = append(flips, r.Value(ir.OpIntrinsic, x.Type, flip{op.Axis()}, x))
			}
			return flips
		}
		forward := &ir.Op{Code: ir.OpScan, Attr: op.Attr, Args: flipped(op.Args), Blocks: op.Blocks}
		r.Replace(op, flipped(r.Emit(forward, ir.TypesOf(op.Results)...))...)
	}
}
