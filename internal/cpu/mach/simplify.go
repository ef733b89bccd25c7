package mach

import (
	"math"
	"math/bits"

	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// simplify leaves only ops that the target selects. Afterwards a mask is made by a comparison, a constant or logic,
// and used by logic, a select of numbers, an access or MaskBits; a vector changes between narrow and 64-bit lanes only
// by way of i32; and a scalar shift by a variable is unused if its count is past the width.
func simplify(f *ir.Func, isa *vec.ISA, target Target) {
	uses := f.UseCounts()
	rewrite(f, isa, target, func(b expander, op *ir.Op) ([]*ir.Value, bool) {
		if len(op.Results) != 1 || len(op.Args) == 0 {
			return nil, false
		}
		if op.Code == ir.OpAdd || op.Code == ir.OpSub {
			return one(b.fuse(op, uses))
		}
		return one(b.simpler(op))
	})
}

// fuse turns a sum into a multiply-add, if it is the only use of a fusable product.
func (b expander) fuse(sum *ir.Op, uses []int) *ir.Value {
	for _, side := range []int{1, 0} {
		product, other := sum.Args[side], sum.Args[1-side]
		if !product.Type.Elem.IsFloat() || !product.Is(ir.OpMul) || !product.Def.Has(ir.Fusable) || product.ID >= len(uses) || uses[product.ID] != 1 {
			continue
		}
		x, y := product.Def.Args[0], product.Def.Args[1]
		if sum.Code == ir.OpSub && side == 1 {
			x = b.Arith(ir.OpNeg, x)
		} else if sum.Code == ir.OpSub {
			other = b.Arith(ir.OpNeg, other)
		}
		return b.Arith(ir.OpFMA, x, y, other)
	}
	return nil
}

// again simplifies a value that a rule has just emitted.
func (b expander) again(v *ir.Value) *ir.Value {
	if v.Def != nil && len(b.Block.Ops) > 0 && v.Def == b.Block.Ops[len(b.Block.Ops)-1] {
		simpler := b.simpler(v.Def)
		if simpler != nil {
			return simpler
		}
	}
	return v
}

func (b expander) simpler(op *ir.Op) *ir.Value {
	t, x := op.Result().Type, op.Args[0]
	switch op.Code {
	case ir.OpAddPtr:
		n := b.again(b.Convert(ir.OpSExt, op.Args[1], ir.I64))
		offset := b.again(b.Arith(ir.OpMul, n, b.Int(n.Type, int64(t.Pointee.Bytes()))))
		return b.Value(ir.OpBitcast, t, nil, b.Arith(ir.OpAdd, b.bitsOf(x), offset))
	case ir.OpSExt, ir.OpZExt, ir.OpNarrow:
		return b.resize(op.Code, x, t)
	case ir.OpMul:
		return b.multiply(op)
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		return b.divide(op)
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		return b.shift(op)
	case ir.OpFToS:
		return b.saturate(op)
	}
	return b.maskMove(op)
}

func (b expander) resize(code ir.Code, x *ir.Value, to ir.Type) *ir.Value {
	from := x.Type.Elem
	switch known, isConst := x.Const(); {
	case isConst && code == ir.OpSExt:
		return b.Int(to, from.Signed(known))
	case isConst:
		return b.Const(to, known)
	case to.Elem == ir.I1:
		low := b.Arith(ir.OpAnd, b.again(b.Resize(ir.OpZExt, x, ir.I32)), b.Int(to.WithElem(ir.I32), 1))
		return b.Cmp(ir.Ne, low, b.Int(low.Type, 0))
	case from == ir.I1 && code == ir.OpSExt:
		return b.Select(x, b.Int(to, -1), b.Int(to, 0))
	case from == ir.I1 && to.IsTile():
		return b.Select(x, b.Int(to, 1), b.Int(to, 0))
	case to.IsTile() && from < ir.I32 && to.Elem == ir.I64:
		return b.Convert(code, b.Convert(code, x, ir.I32), ir.I64)
	}
	return nil
}

// maskMove expands the ops that only move the lanes of a mask.
func (b expander) maskMove(op *ir.Op) *ir.Value {
	t, moves := op.Result().Type, op.Code == ir.OpBroadcast
	switch vec.Of(op).Op {
	case vec.Shuffle, vec.Permute, vec.Extract, vec.Insert:
		moves = true
	}
	if _, isConst := op.Result().Const(); t.Elem != ir.I1 || isConst {
		return nil
	}
	if op.Code == ir.OpSelect && t.IsTile() {
		cond, x, y := op.Args[0], op.Args[1], op.Args[2]
		return b.Arith(ir.OpXor, y, b.Arith(ir.OpAnd, cond, b.Arith(ir.OpXor, x, y)))
	}
	if !moves {
		return nil
	}
	args := make([]*ir.Value, len(op.Args))
	for i, arg := range op.Args {
		args[i] = arg
		if arg.Type.Elem == ir.I1 {
			args[i] = b.again(b.Convert(ir.OpZExt, arg, ir.I32))
		}
	}
	moved := b.Value(op.Code, t.WithElem(ir.I32), op.Attr, args...)
	return b.Cmp(ir.Gt, moved, b.Int(moved.Type, 0))
}

func (b expander) multiply(op *ir.Op) *ir.Value {
	t, x, y := op.Result().Type, op.Args[0], op.Args[1]
	if !t.Elem.IsInt() {
		return nil
	}
	if _, isConst := x.Const(); isConst {
		x, y = y, x
	}
	factor, isConst := y.Const()
	other, bothConst := x.Const()
	switch {
	case bothConst:
		return b.Const(t, other*factor)
	case isConst && factor == 1:
		return x
	case isConst && bits.OnesCount64(factor) == 1:
		return b.Arith(ir.OpShl, x, b.Int(t, int64(bits.TrailingZeros64(factor))))
	case b.target.Native(op):
		return nil
	}
	product := b.Intrinsic(vec.MulWords, t, x, y)
	for _, pair := range [][2]*ir.Value{{x, y}, {y, x}} {
		if known, isConst := pair[0].Const(); pair[0].Is(ir.OpZExt) || isConst && known <= math.MaxUint32 {
			continue
		}
		cross := b.Intrinsic(vec.MulWords, t, b.Arith(ir.OpLShr, pair[0], b.Int(t, 32)), pair[1])
		product = b.Arith(ir.OpAdd, product, b.Arith(ir.OpShl, cross, b.Int(t, 32)))
	}
	return product
}

// divide expands the division of vectors. A quotient of i32 is exact in f64, once truncated.
func (b expander) divide(op *ir.Op) *ir.Value {
	t, x, y := op.Result().Type, op.Args[0], op.Args[1]
	if t.IsScalar() {
		return nil
	}
	if t.Elem == ir.I32 && (op.Code == ir.OpSDiv || op.Code == ir.OpSRem) {
		exact := b.Arith(ir.OpDiv, b.Convert(ir.OpSToF, x, ir.F64), b.Convert(ir.OpSToF, y, ir.F64))
		quotient := b.Intrinsic(vec.TruncateAny, t, exact)
		if op.Code == ir.OpSDiv {
			return quotient
		}
		return b.Arith(ir.OpSub, x, b.Arith(ir.OpMul, quotient, y))
	}
	result := x
	for lane := range b.ISA.Lanes {
		result = b.Insert(result, b.Arith(op.Code, b.Extract(x, lane), b.Extract(y, lane)), lane)
	}
	return result
}

func (b expander) shift(op *ir.Op) *ir.Value {
	t, x, n := op.Result().Type, op.Args[0], op.Args[1]
	width := int64(t.Elem.Bits())
	count, isConst := n.Const()
	switch {
	case isConst && count == 0:
		return x
	case !b.target.Native(op):
		sign := b.Select(b.Cmp(ir.Lt, x, b.Int(t, 0)), b.Int(t, -1), b.Int(t, 0))
		return b.Arith(ir.OpXor, b.again(b.Arith(ir.OpLShr, b.Arith(ir.OpXor, x, sign), n)), sign)
	case isConst && count < uint64(width), !isConst && t.IsTile():
		return nil
	case isConst && op.Code == ir.OpAShr:
		return b.Arith(op.Code, x, b.Int(t, width-1))
	case isConst:
		return b.Int(t, 0)
	case op.Code == ir.OpAShr:
		return b.Arith(op.Code, x, b.Select(b.Cmp(ir.ULt, n, b.Int(t, width)), n, b.Int(t, width-1)))
	}
	return b.Select(b.Cmp(ir.ULt, n, b.Int(t, width)), b.Arith(op.Code, x, n), b.Int(t, 0))
}

// saturate mends a conversion that gives the least integer for all that it cannot represent.
func (b expander) saturate(op *ir.Op) *ir.Value {
	if b.target.Saturates() {
		return nil
	}
	t, x := op.Result().Type, op.Args[0]
	tooLarge := b.Cmp(ir.Ge, x, b.Const(x.Type, scalar.FromFloat(x.Type.Elem, math.Ldexp(1, t.Elem.Bits()-1))))
	n := b.Select(tooLarge, b.Const(t, t.Elem.Wrap(math.MaxUint64)>>1), b.Intrinsic(vec.TruncateAny, t, x))
	return b.Select(b.Cmp(ir.Eq, x, x), n, b.Int(t, 0))
}
