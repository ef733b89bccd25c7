package amd64

import (
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/ir"
)

// This file selects the instructions on general registers.

const raxAndRdx = 1<<0 | 1<<2

func intSize(v *ir.Value) uint8 { return uint8(mach.LaneBytes(v.Type.Elem)) }

// immediate returns v if it is a constant that an instruction can hold.
func immediate(v *ir.Value) (int64, bool) {
	bits, ok := v.Const()
	if v.Type.Elem.Bits() < 64 {
		return int64(int32(bits)), ok
	}
	return int64(bits), ok && int64(bits) == int64(int32(bits))
}

var scalarOps = [ir.NumCodes]struct{ onRegister, onImmediate opcode }{
	ir.OpAdd:  {add, addImm},
	ir.OpSub:  {sub, subImm},
	ir.OpMul:  {imul, imulImm},
	ir.OpAnd:  {and, andImm},
	ir.OpOr:   {or, orImm},
	ir.OpXor:  {xor, xorImm},
	ir.OpShl:  {shlx, shlImm},
	ir.OpLShr: {shrx, shrImm},
	ir.OpAShr: {sarx, sarImm},
}

func scalarOp(s selector, op *ir.Op) mach.Reg {
	in := mach.Inst{Size: intSize(op.Result())}
	if op.Code == ir.OpPopCount {
		in.Op = popcnt
		return s.general(in.With(s.Reg(op.Args[0])))
	}
	x, y := mach.ConstLast(op)
	forms := scalarOps[op.Code]
	switch n, isImmediate := immediate(y); {
	case forms.onRegister == 0:
		return longOp(s, op, in.With(s.Reg(x), s.Reg(y)))
	case isImmediate && op.Code == ir.OpAdd:
		in.Op, in.Mem, in.Args[mach.Base] = lea, mach.Mem{Place: mach.Address, Disp: int32(n)}, s.Reg(x)
		return s.general(in.With(mach.Memory))
	case isImmediate:
		in.Op, in.Imm, in.Tied = forms.onImmediate, n, bit(op.Code != ir.OpMul)
		return s.general(in.With(s.Reg(x)))
	case forms.onRegister&layoutMask == rmv:
		in.Op = forms.onRegister | ifWide(x.Type.Elem, w1, 0)
		return s.general(in.With(s.Reg(x), s.Reg(y)))
	}
	in.Op, in.Folds = forms.onRegister, foldsOf(forms.onRegister)
	in.Tied = in.Folds&2>>1 | in.Folds&1<<1
	return s.general(s.operands(in, x, y))
}

// longOp selects the ops that go through rax and rdx.
func longOp(s selector, op *ir.Op, in mach.Inst) mach.Reg {
	in.Op, in.Clobbers = divide, raxAndRdx
	switch op.Code {
	case ir.OpUMulHi:
		in.Op = mulHigh
	case ir.OpUDiv:
	case ir.OpSDiv:
		in.Imm = signed
	case ir.OpURem:
		in.Imm = remainder
	case ir.OpSRem:
		in.Imm = signed | remainder
	default:
		return mach.None
	}
	return s.general(in)
}

var intConds = [...]mach.Cond{
	ir.Eq: ifEqual, ir.Ne: ifNotEqual, ir.Lt: ifLess, ir.Le: ifNotGreater, ir.Gt: ifGreater, ir.Ge: ifNotLess,
	ir.ULt: ifBelow, ir.ULe: ifBelowOrEqual, ir.UGt: ifAbove, ir.UGe: ifAboveOrEqual,
}

// setFlags sets the flags by a scalar i1. It repeats a comparison, which is cheaper than keeping its result.
func setFlags(s selector, cond *ir.Value) mach.Cond {
	if x, ok := mach.Complemented(cond); ok && x.Is(ir.OpCmp) {
		return setFlags(s, x) ^ 1
	}
	in := mach.Inst{Op: test, Size: 4, Traits: mach.SetsFlags}
	if !cond.Is(ir.OpCmp) {
		s.Do(in.With(s.Reg(cond), s.Reg(cond)))
		return ifNotEqual
	}
	pred, x, y := cond.Def.Attr.(ir.Pred), cond.Def.Args[0], cond.Def.Args[1]
	if x.Type.Elem.IsFloat() {
		return testFloats(s, pred, x, y)
	}
	if _, isImmediate := immediate(x); isImmediate {
		pred, x, y = pred.Swapped(), y, x
	}
	if n, isImmediate := immediate(y); isImmediate {
		in.Op, in.Size, in.Imm, in.Folds = cmpImm, intSize(x), n, 0b01
		s.Do(in.With(s.Reg(x)))
	} else {
		in.Op, in.Size, in.Folds = cmp, intSize(x), 0b10
		s.Do(in.With(s.Reg(x), s.Reg(y)))
	}
	return intConds[pred]
}

// testFloats uses only the conditions that an unordered pair fails.
func testFloats(s selector, pred ir.Pred, x, y *ir.Value) mach.Cond {
	if pred == ir.Eq || pred == ir.Ne {
		bits := maskBits(s, compareFloats(s, floatPreds[pred], x.Type, s.Reg(x), s.Reg(y)), 16)
		low := s.general(mach.Inst{Op: andImm, Size: 4, Imm: 1, Tied: 1}.With(bits))
		s.Do(mach.Inst{Op: test, Size: 4, Traits: mach.SetsFlags}.With(low, low))
		return ifNotEqual
	}
	if pred == ir.Lt || pred == ir.Le {
		pred, x, y = pred.Swapped(), y, x
	}
	s.Do(mach.Inst{Op: forFloats(vucomiss, x.Type.Elem), Size: 16, Traits: mach.SetsFlags, Folds: 0b10}.With(s.Reg(x), s.Reg(y)))
	if pred == ir.Gt {
		return ifAbove
	}
	return ifAboveOrEqual
}
