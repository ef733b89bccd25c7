package arm64

import (
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/ir"
)

// This file selects the instructions on general registers and on the flags.

var scalarOps = [ir.NumCodes]opcode{
	ir.OpAdd: add, ir.OpSub: sub, ir.OpMul: mul, ir.OpAnd: and, ir.OpOr: orr, ir.OpXor: eor, ir.OpClz: clz,
	ir.OpShl: lsl, ir.OpLShr: lsr, ir.OpAShr: asr, ir.OpSDiv: sdiv, ir.OpUDiv: udiv, ir.OpSRem: sdiv, ir.OpURem: udiv,
}

func scalarOp(s selector, op *ir.Op) mach.Reg {
	kind, form := op.Result().Type.Elem, scalarOps[op.Code]
	if op.Code == ir.OpClz {
		return s.general(forInts(form, kind), s.Reg(op.Args[0]))
	}
	first, second := mach.ConstLast(op)
	x, y := s.Reg(first), s.Reg(second)
	if n, isConst := second.ConstInt(); isConst {
		if form := withImmediate(op.Code, kind, n); form != 0 {
			return s.general(form, x)
		}
	}
	switch {
	case op.Code == ir.OpUMulHi && kind == ir.I64:
		return s.general(umulh, x, y)
	case op.Code == ir.OpUMulHi:
		return s.general(withImmediate(ir.OpLShr, ir.I64, 32), s.general(umull, x, y))
	case op.Code == ir.OpSRem || op.Code == ir.OpURem:
		return s.general(forInts(msub, kind), s.general(forInts(form, kind), x, y), y, x)
	case form == 0:
		return mach.None
	}
	return s.general(forInts(form, kind), x, y)
}

// withImmediate returns the instruction that holds an op's second operand, or 0.
func withImmediate(code ir.Code, k ir.Kind, n int64) opcode {
	top := k.Bits() - 1
	switch count := int(n) & top; code {
	case ir.OpAdd:
		return forSign(addImm, subImm, k, n)
	case ir.OpSub:
		return forSign(subImm, addImm, k, n)
	case ir.OpShl:
		return bitfield(ubfm, k, -count&top, top-count)
	case ir.OpLShr:
		return bitfield(ubfm, k, count, top)
	case ir.OpAShr:
		return bitfield(sbfm, k, count, top)
	}
	return 0
}

// forSign returns one of two instructions with the size of n in it, or 0 if that does not fit.
func forSign(positive, negative opcode, k ir.Kind, n int64) opcode {
	if n <= -1<<12 || n >= 1<<12 {
		return 0
	}
	return forInts(either(n < 0, negative, positive), k) | opcode(max(n, -n))<<10
}

var (
	intConds = [...]mach.Cond{
		ir.Eq: ifEqual, ir.Ne: ifNotEqual, ir.Lt: ifLess, ir.Le: ifNotGreater, ir.Gt: ifGreater, ir.Ge: ifNotLess,
		ir.ULt: ifLower, ir.ULe: ifLowerOrSame, ir.UGt: ifHigher, ir.UGe: ifHigherOrSame,
	}
	// An unordered pair fails all of these but the second.
	floatConds = [...]mach.Cond{ir.Eq: ifEqual, ir.Ne: ifNotEqual, ir.Lt: ifMinus, ir.Le: ifLowerOrSame, ir.Gt: ifGreater, ir.Ge: ifNotLess}
)

// test sets the flags by a scalar i1. It repeats a comparison, which is cheaper than keeping its result.
func test(s selector, cond *ir.Value) mach.Cond {
	setFlags := func(op opcode, sources ...mach.Reg) { s.Do(mach.Inst{Op: op, Traits: mach.SetsFlags}.With(sources...)) }
	if x, ok := mach.Complemented(cond); ok && x.Is(ir.OpCmp) {
		return test(s, x) ^ 1
	}
	if !cond.Is(ir.OpCmp) {
		setFlags(cmpImm, s.Reg(cond))
		return ifNotEqual
	}
	pred, x, y := cond.Def.Attr.(ir.Pred), cond.Def.Args[0], cond.Def.Args[1]
	kind := x.Type.Elem
	if kind.IsFloat() {
		setFlags(forLanes(fcmp, kind), s.Reg(x), s.Reg(y))
		return floatConds[pred]
	}
	if n, isConst := y.ConstInt(); isConst && forSign(cmpImm, cmnImm, kind, n) != 0 {
		setFlags(forSign(cmpImm, cmnImm, kind, n), s.Reg(x))
	} else {
		setFlags(forInts(cmp, kind), s.Reg(x), s.Reg(y))
	}
	return intConds[pred]
}

// underCondition returns the form of op that acts on whether cond holds, for which it sets the flags.
func underCondition(s selector, op opcode, cond *ir.Value) opcode {
	return op | opcode(test(s, cond))<<12
}
