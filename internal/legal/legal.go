package legal

import (
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/ir"
)

// Legalize rewrites f so that it holds only the ops that every back end has, and those that native accepts.
// The op that native sees may be in no block. It fails only on an OpMath that the library cannot supply.
func Legalize(f *ir.Func, native func(*ir.Op) bool) error {
	for op := range f.All() {
		if op.Code == ir.OpMath {
			if err := mathlib.Check(op); err != nil {
				return diag.Errorf(op.Pos, "%v", err)
			}
		}
	}
	widenCombiners(f, native)
	l := &legalizer{native: native, combiners: f.Combiners()}
	expand := l.expand
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		// Through Simplify, the ops of an expansion come back here as they are emitted.
		l.Builder, r.Simplify = &r.Builder, expand
		firstNew := f.NumValues()
		instead := expand(op)
		if instead != nil {
			if v, old := instead[0], op.Result(); v.ID >= firstNew {
				v.Name, v.Hint = old.Name, old.Hint
			}
			r.Replace(op, instead...)
		}
	})
	return l.err
}

type legalizer struct {
	*ir.Builder
	native    func(*ir.Op) bool
	combiners map[*ir.Block]bool
	err       error
}

func (l *legalizer) expand(op *ir.Op) []*ir.Value {
	v := l.rule(op)
	if v != nil {
		return []*ir.Value{v}
	}
	return nil
}

// rule emits what stands for op, or returns nil if op may stay.
func (l *legalizer) rule(op *ir.Op) *ir.Value {
	switch op.Code {
	case ir.OpSelect, ir.OpBitcast, ir.OpAddPtr, ir.OpSExt, ir.OpZExt:
		return nil
	case ir.OpNarrow:
		return expandNarrow(l, op)
	case ir.OpFConvert:
		return floatToFloat(l, op)
	case ir.OpSToF, ir.OpUToF:
		return intToFloat(l, op)
	case ir.OpFToS, ir.OpFToU:
		return floatToInt(l, op)
	case ir.OpAtomic:
		return expandAtomic(l, op)
	case ir.OpCAS:
		return expandCAS(l, op)
	case ir.OpDot:
		return widenDot(l, op)
	case ir.OpMath:
		return expandMath(l, op)
	}
	if !op.Code.IsElementwise() {
		return nil
	}
	switch kind := op.Args[0].Type.Elem; {
	case kind == ir.I1:
		return expandLogic(l, op)
	case kind == ir.I8, kind == ir.I16:
		return widenShortInt(l, op)
	case kind.IsInt():
		return expandInteger(l, op)
	case kind.IsNarrowFloat() && (op.Code == ir.OpAdd || op.Code == ir.OpSub || op.Code == ir.OpMul || op.Code == ir.OpFMA && op.Has(ir.Approx)) && l.native(op):
		return nil
	case kind.IsNarrowFloat():
		return inSingle(l, op)
	case kind.IsFloat():
		return expandFloat(l, op)
	}
	return nil
}

// has asks the back end about an op that is not emitted.
func (l *legalizer) has(op ir.Op, result ir.Type) bool {
	op.Pos, op.Results = l.Pos, []*ir.Value{{Type: result, Def: &op}}
	return l.native(&op)
}

// like emits op over other arguments, with a result of the given kind.
func like(b *ir.Builder, op *ir.Op, result ir.Kind, args ...*ir.Value) *ir.Value {
	return b.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: args}, op.Result().Type.WithElem(result))[0]
}

func (l *legalizer) add(x, y *ir.Value) *ir.Value { return l.Arith(ir.OpAdd, x, y) }
func (l *legalizer) sub(x, y *ir.Value) *ir.Value { return l.Arith(ir.OpSub, x, y) }
func (l *legalizer) mul(x, y *ir.Value) *ir.Value { return l.Arith(ir.OpMul, x, y) }
func (l *legalizer) and(x, y *ir.Value) *ir.Value { return l.Arith(ir.OpAnd, x, y) }
func (l *legalizer) or(x, y *ir.Value) *ir.Value  { return l.Arith(ir.OpOr, x, y) }
func (l *legalizer) xor(x, y *ir.Value) *ir.Value { return l.Arith(ir.OpXor, x, y) }

func (l *legalizer) shl(x *ir.Value, n int) *ir.Value {
	return l.Arith(ir.OpShl, x, l.Int(x.Type, int64(n)))
}

func (l *legalizer) shr(x *ir.Value, n int) *ir.Value {
	return l.Arith(ir.OpLShr, x, l.Int(x.Type, int64(n)))
}

// with applies a binary op to x and a constant with the given bits.
func (l *legalizer) with(code ir.Code, x *ir.Value, bits uint64) *ir.Value {
	return l.Arith(code, x, l.Const(x.Type, bits))
}

// is compares x with a constant with the given bits.
func (l *legalizer) is(x *ir.Value, pred ir.Pred, bits uint64) *ir.Value {
	return l.Cmp(pred, x, l.Const(x.Type, bits))
}

// bits returns a float or a pointer as the integer of the same width.
func (l *legalizer) bits(x *ir.Value) *ir.Value {
	return l.Convert(ir.OpBitcast, x, ir.IntKind(x.Type.Elem.Bits()))
}

func signBit(k ir.Kind) uint64 { return 1 << (k.Bits() - 1) }
