package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// fuse folds a product into the sum that is its only use: a Fusable mul into an fma, and a dot from zero into a dot from
// the other term. It then clears Fusable, so that every device rounds alike. A product that scales a dot's result, whose last
// bits differ between devices anyway, becomes Foldable instead. The bits of a reduction differ too, so its terms stay Fusable.
//
// A product of 16-bit floats, which only Triton's may fuse, goes into every sum that uses it. Triton's does, and a rounding to so
// few bits is an error that its users' tolerances have no room for.
func fuse(f *ir.Func) {
	uses := f.UseCounts()
	blockOf := map[*ir.Op]*ir.Block{}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code == ir.OpMul && op.Has(ir.Fusable) && hasFMA(op.Result().Type.Elem) || startsFromZero(op) {
			blockOf[op] = r.Block
		}
		if op.Has(ir.Fusable) && slices.ContainsFunc(op.Args, isDot) {
			op.Flags |= ir.Foldable
		}
		op.Flags &^= ir.Fusable
		if sumsFloats(op) && op.Args[0].Is(ir.OpMul) && blockOf[op.Args[0].Def] == r.Block && uses[op.Args[0].ID] == 1 {
			op.Args[0].Def.Flags |= ir.Fusable
		}
		if op.Code != ir.OpAdd && op.Code != ir.OpSub {
			return
		}
		for side, v := range op.Args {
			product, other := v.Def, op.Args[1-side]
			if blockOf[product] != r.Block || uses[v.ID] != 1 && !v.Type.Elem.IsNarrowFloat() || product.Code == ir.OpDot && op.Code == ir.OpSub {
				continue
			}
			x, y := product.Args[0], product.Args[1]
			switch {
			case product.Code == ir.OpDot:
				r.Pos = product.Pos
				r.Replace(op, r.Dot(x, y, other, product.Flags))
				return
			case op.Code == ir.OpAdd:
			case side == 0:
				other = negated(r, other)
			case x.Is(ir.OpBroadcast): // negate the factor that has fewer elements
				x = negated(r, x)
			default:
				y = negated(r, y)
			}
			fused := r.Arith(ir.OpFMA, x, y, other)
			if fused.Is(ir.OpFMA) && v.Type.Elem.IsNarrowFloat() {
				fused.Def.Flags |= ir.Approx
			}
			r.Replace(op, fused)
			return
		}
	})
}

// negated multiplies 16-bit floats, which GPUs do two at a time.
func negated(r *ir.Rewriter, x *ir.Value) *ir.Value {
	if x.Type.Elem.IsNarrowFloat() {
		return r.Arith(ir.OpMul, x, r.Float(x.Type, -1))
	}
	return r.Arith(ir.OpNeg, x)
}

func sumsFloats(op *ir.Op) bool {
	if op.Code != ir.OpReduce {
		return false
	}
	code, ok := op.Combiner()
	return ok && code == ir.OpAdd && !op.Result().Type.Elem.IsNarrowFloat()
}

func isDot(v *ir.Value) bool { return v.Is(ir.OpDot) }

func hasFMA(k ir.Kind) bool { return k.IsFloat() && k.Bits() >= 16 }

// startsFromZero leaves out approximate dots, which are added apart on purpose, to keep their error from growing.
func startsFromZero(op *ir.Op) bool {
	if op.Code != ir.OpDot || op.Has(ir.Approx) || op.Result().Type.Elem.IsNarrowFloat() {
		return false
	}
	bits, ok := op.Args[2].Const()
	return ok && bits == 0
}
