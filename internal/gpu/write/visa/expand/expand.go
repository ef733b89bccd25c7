// Package expand rewrites thread IR into the ops that an Intel GPU has. On a chip with no 64-bit integers, for example, a sum
// of two i64 becomes sums of their halves, with a carry. Package legal has the expansions that other back ends need too;
// those for division and for 64-bit integers are here.
package expand

import (
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/legal"
)

// Func returns a copy of f with only the ops that vISA's selection knows.
func Func(f *ir.Func, t *target.Target) (*ir.Func, error) {
	for op := range f.All() {
		switch {
		case op.Code == ir.OpAsm:
			return nil, diag.Errorf(op.Pos, "inline assembly is PTX, and cannot run on %s", t.Name)
		case t.Arithmetic.NoFloat64 && computesDoubles(op):
			return nil, diag.Errorf(op.Pos, "%s has no float64 arithmetic; use float32, or the target visa-pvc", t.Name)
		}
	}
	f = f.Clone()
	ir.Rewrite(f, generalizeLoop)
	if err := legal.Legalize(f, func(op *ir.Op) bool { return t.Native(op) && native(op, t.VISA) }); err != nil {
		return nil, err
	}
	remakeAddresses(f)
	// Each sweep leaves ops for the next.
	for _, rule := range []func(expander, *ir.Op) *ir.Value{expander.division, expander.wide} {
		ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
			v := rule(expander{&thread.Builder{Builder: r.Builder}, t.VISA}, op)
			if v != nil {
				r.Replace(op, v)
			}
		})
	}
	return f, nil
}

// generalizeLoop turns a counted loop into a while unless its counter is an i32, so that its arithmetic is expanded too.
func generalizeLoop(r *ir.Rewriter, op *ir.Op) {
	if op.Code != ir.OpFor || op.From().Type.Elem == ir.I32 {
		return
	}
	from, to, step := op.From(), op.To(), op.Step()
	starts := r.Arith(ir.OpAnd, r.Cmp(ir.Lt, from, to), r.Cmp(ir.Gt, step, r.Int(step.Type, 0)))
	results := r.While(append([]*ir.Value{starts, from}, op.Init()...),
		func(v []*ir.Value) []*ir.Value { return v },
		func(v []*ir.Value) []*ir.Value {
			carried := r.Inline(op.Body(), v, ir.Mapping{})
			return append([]*ir.Value{r.Cmp(ir.UGt, r.Arith(ir.OpSub, to, v[0]), step), r.Arith(ir.OpAdd, v[0], step)}, carried...)
		})
	r.Replace(op, results[1:]...)
}

func computesDoubles(op *ir.Op) bool {
	isDouble := func(v *ir.Value) bool { return v.Type.Elem == ir.F64 }
	return op.Code.IsElementwise() && op.Code != ir.OpSelect && op.Code != ir.OpBitcast && (isDouble(op.Args[0]) || isDouble(op.Result()))
}

// native declines what package legal should expand.
func native(op *ir.Op, chip target.VISA) bool {
	from, to := op.Args[0].Type.Elem, op.Result().Type.Elem
	switch op.Code {
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		return false
	case ir.OpNeg, ir.OpAbs, ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax, ir.OpUMulHi, ir.OpClz, ir.OpPopCount:
		return from != ir.I64
	case ir.OpFloor, ir.OpCeil, ir.OpTrunc, ir.OpRoundEven, ir.OpMin, ir.OpMax, ir.OpMinNum, ir.OpMaxNum:
		return from == ir.F32
	case ir.OpSToF, ir.OpUToF, ir.OpFToS, ir.OpFToU:
		return chip.Int64 || !slices.Contains([]ir.Kind{from, to}, ir.I64)
	}
	return !op.Has(ir.TowardZero)
}

// expander is a builder with shorthands for the expansions.
type expander struct {
	*thread.Builder
	chip target.VISA
}

func (e expander) add(x, y *ir.Value) *ir.Value { return e.Arith(ir.OpAdd, x, y) }
func (e expander) sub(x, y *ir.Value) *ir.Value { return e.Arith(ir.OpSub, x, y) }
func (e expander) mul(x, y *ir.Value) *ir.Value { return e.Arith(ir.OpMul, x, y) }
func (e expander) and(x, y *ir.Value) *ir.Value { return e.Arith(ir.OpAnd, x, y) }
func (e expander) or(x, y *ir.Value) *ir.Value  { return e.Arith(ir.OpOr, x, y) }
func (e expander) xor(x, y *ir.Value) *ir.Value { return e.Arith(ir.OpXor, x, y) }

// with applies a binary op to an integer and a constant.
func (e expander) with(code ir.Code, x *ir.Value, n int64) *ir.Value {
	return e.Arith(code, x, e.Int(x.Type, n))
}

// is compares an integer with a constant.
func (e expander) is(x *ir.Value, pred ir.Pred, n int64) *ir.Value {
	return e.Cmp(pred, x, e.Int(x.Type, n))
}

// allOnes returns −1 where an i1 holds and 0 elsewhere, which costs no instruction.
func (e expander) allOnes(x *ir.Value) *ir.Value { return e.Convert(ir.OpSExt, x, ir.I32) }
