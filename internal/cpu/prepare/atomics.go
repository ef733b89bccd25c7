package prepare

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// ThinAtomics does with vectors what it can of a tile of atomics, since no processor has vectors of those, and each takes
// some twenty cycles. Where they are relaxed and their results are unused,
//   - the values along an axis of equal addresses are combined first, and
//   - those that would change nothing are masked off: a zero that is added, or a maximum below what memory holds.
func ThinAtomics(f *ir.Func) {
	var facts *analysis.Facts
	var uses []int
	for op := range f.All() {
		if op.Code == ir.OpAtomic && op.Result().Type.IsTile() {
			facts, uses = analysis.Analyze(f), f.UseCounts()
			break
		}
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpAtomic || !op.Result().Type.IsTile() || uses[op.Result().ID] > 0 {
			return
		}
		atomic, kind := op.Attr.(ir.Atomic), op.Result().Type.Elem
		code := atomic.Update.Code(kind)
		if atomic.Order != ir.Relaxed || code == ir.OpInvalid || kind.IsNarrowFloat() {
			return
		}
		pointers, x, mask := op.Args[0], op.Args[1], op.Mask()
		for axis, same := range facts.Of(op.Args[0]).Constancy {
			if size := x.Type.Shape.Dim(axis); size > 1 && same >= int64(size) {
				x = r.Reduce(code, r.Select(mask, x, r.Const(x.Type, identity(code, kind))), axis)
				pointers, mask = r.Slice(pointers, axis, 0, 1), r.Reduce(ir.OpOr, mask, axis)
			}
		}
		switch bits := func(x *ir.Value) *ir.Value { return r.Convert(ir.OpBitcast, x, ir.IntKind(kind.Bits())) }; {
		case x.Type.Shape.Size() == 1, x.Splat() != nil && code == ir.OpAdd:
		case code != ir.OpAdd && code != ir.OpXor:
			old := r.Load(pointers, mask, nil)
			mask = r.Arith(ir.OpAnd, mask, r.Cmp(ir.Ne, bits(r.Arith(code, old, x)), bits(old)))
		case kind.IsInt():
			mask = r.Arith(ir.OpAnd, mask, r.Cmp(ir.Ne, x, r.Int(x.Type, 0)))
		}
		op.Args, op.Result().Type = []*ir.Value{pointers, x, mask}, x.Type
	})
}

// identity returns the bits of the element that an update leaves any other as it is with.
func identity(code ir.Code, k ir.Kind) uint64 {
	sign := uint64(1) << (k.Bits() - 1)
	switch {
	case code == ir.OpSMax, code == ir.OpAdd && k.IsFloat():
		return sign
	case slices.Contains([]ir.Code{ir.OpSMin, ir.OpMinNum, ir.OpMaxNum}, code): // as a float, that is NaN
		return sign - 1
	case code == ir.OpAnd, code == ir.OpUMin:
		return sign<<1 - 1
	}
	return 0
}
