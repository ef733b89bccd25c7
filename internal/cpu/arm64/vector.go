package arm64

import (
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/ir"
)

// This file selects the arithmetic in vector registers.

var (
	bitOps = [ir.NumCodes]opcode{ir.OpAnd: vand, ir.OpOr: vorr, ir.OpXor: veor}
	intOps = [ir.NumCodes]opcode{
		ir.OpAdd: vadd, ir.OpSub: vsub, ir.OpMul: vmul, ir.OpNeg: vneg, ir.OpAbs: vabs, ir.OpClz: vclz,
		ir.OpSMin: vsmin, ir.OpSMax: vsmax, ir.OpUMin: vumin, ir.OpUMax: vumax,
	}
	floatOps = [ir.NumCodes]struct{ scalar, vector opcode }{
		ir.OpAdd: {fadd, vfadd}, ir.OpSub: {fsub, vfsub}, ir.OpMul: {fmul, vfmul}, ir.OpDiv: {fdiv, vfdiv},
		ir.OpNeg: {fneg, vfneg}, ir.OpAbs: {fabs, vfabs}, ir.OpSqrt: {fsqrt, vfsqrt},
		ir.OpMin: {fmin, vfmin}, ir.OpMax: {fmax, vfmax}, ir.OpMinNum: {fminnm, vfminnm}, ir.OpMaxNum: {fmaxnm, vfmaxnm},
		ir.OpRoundEven: {frintn, vfrintn}, ir.OpFloor: {frintm, vfrintm}, ir.OpCeil: {frintp, vfrintp}, ir.OpTrunc: {frintz, vfrintz},
	}
)

func intOp(s selector, op *ir.Op) mach.Reg {
	args := s.Regs(op.Args)
	switch op.Code {
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		return shift(s, op.Code, args[0], op.Args[1])
	case ir.OpUMulHi:
		return s.vector(vuzp2, s.vector(vumull, args...), s.vector(vumull2, args...))
	case ir.OpAnd, ir.OpOr, ir.OpXor:
		if y, ok := mach.Complemented(op.Args[1]); ok && op.Code == ir.OpAnd {
			return s.vector(vbic, args[0], s.Reg(y))
		}
		return s.vector(bitOps[op.Code], args...)
	}
	if intOps[op.Code] == 0 {
		return mach.None
	}
	return s.vector(forLanes(intOps[op.Code], op.Result().Type.Elem), args...)
}

// shift clamps a variable count first, since the processor reads only its low byte, and as signed.
func shift(s selector, code ir.Code, x mach.Reg, count *ir.Value) mach.Reg {
	kind := count.Type.Elem
	if n, isConst := count.Const(); isConst {
		switch n := int(min(n, uint64(kind.Bits()))); {
		case n == 0:
			return x
		case code != ir.OpShl:
			return s.vector(shiftedRight(either[opcode](code == ir.OpAShr, vsshr, vushr), kind, n), x)
		case n < kind.Bits():
			return s.vector(shiftedLeft(vshl, kind, n), x)
		}
	}
	spare := kind.Bits() - 7
	n := s.vector(shiftedRight(vushr, kind, spare), s.vector(shiftedLeft(vuqshl, kind, spare), s.Reg(count)))
	if code != ir.OpShl {
		n = s.vector(forLanes(vneg, kind), n)
	}
	return s.vector(forLanes(either[opcode](code == ir.OpAShr, vsshl, vushl), kind), x, n)
}

func floatOp(s selector, op *ir.Op) mach.Reg {
	if op.Code == ir.OpFMA {
		return multiplyAdd(s, op)
	}
	t, forms, args := op.Result().Type, floatOps[op.Code], s.Regs(op.Args)
	if forms.scalar == 0 {
		return mach.None
	}
	form := forLanes(either(t.IsScalar(), forms.scalar, forms.vector), t.Elem)
	if op.Code == ir.OpMinNum || op.Code == ir.OpMaxNum {
		for i, v := range op.Args {
			if !mach.IsQuiet(v) { // the instruction passes over a quiet NaN only
				args[i] = s.vector(form, args[i], args[i])
			}
		}
	}
	return s.vector(form, args...)
}

func multiplyAdd(s selector, op *ir.Op) mach.Reg {
	t := op.Result().Type
	x, negatesX := mach.Negated(op.Args[0])
	y, negatesY := mach.Negated(op.Args[1])
	subtracts := negatesX != negatesY
	if t.IsScalar() {
		z, negatesZ := mach.Negated(op.Args[2])
		form := either(negatesZ, either[opcode](subtracts, fnmadd, fnmsub), either[opcode](subtracts, fmsub, fmadd))
		return s.vector(forLanes(form, t.Elem), s.Reg(x), s.Reg(y), s.Reg(z))
	}
	if isSpread(x) {
		x, y = y, x
	}
	form := either(subtracts, vfmls, vfmla)
	if isSpread(y) {
		form, y = either(subtracts, vfmlsBy, vfmlaBy), y.Def.Args[0]
	}
	return s.vector(forLanes(form, t.Elem), s.Reg(op.Args[2]), s.Reg(x), s.Reg(y))
}

// isSpread reports whether v is the broadcast of a scalar that is no constant.
func isSpread(v *ir.Value) bool {
	_, isConst := v.Const()
	return v.Is(ir.OpBroadcast) && !isConst
}

var (
	intComparisons   = [...]opcode{ir.Eq: vcmeq, ir.Ne: vcmeq, ir.Gt: vcmgt, ir.Ge: vcmge, ir.UGt: vcmhi, ir.UGe: vcmhs}
	floatComparisons = [...]opcode{ir.Eq: vfcmeq, ir.Ne: vfcmeq, ir.Gt: vfcmgt, ir.Ge: vfcmge}
)

func compare(s selector, op *ir.Op) mach.Reg {
	pred, t, x, y := op.Attr.(ir.Pred), op.Args[0].Type, s.Reg(op.Args[0]), s.Reg(op.Args[1])
	if t.IsScalar() {
		return s.general(underCondition(s, csetNot, op.Result()) ^ 1<<12)
	}
	if intComparisons[pred] == 0 {
		pred, x, y = pred.Swapped(), y, x
	}
	form := intComparisons[pred]
	if t.Elem.IsFloat() {
		form = floatComparisons[pred]
	}
	mask := s.vector(forLanes(form, t.Elem), x, y)
	if pred == ir.Ne {
		return s.vector(vnot, mask)
	}
	return mask
}

func choose(s selector, op *ir.Op) mach.Reg {
	t, cond, x, y := op.Result().Type, op.Args[0], op.Args[1], op.Args[2]
	if plain, ok := mach.Complemented(cond); ok {
		cond, x, y = plain, y, x
	}
	switch {
	case s.ClassOf(t) == mach.General:
		return s.general(underCondition(s, forInts(csel, t.Elem), cond), s.Reg(x), s.Reg(y))
	case t.IsScalar():
		return s.vector(underCondition(s, forLanes(fcsel, t.Elem), cond), s.Reg(x), s.Reg(y))
	case mach.IsZero(y):
		return s.vector(vand, s.Reg(x), s.Reg(cond))
	case mach.IsZero(x):
		return s.vector(vbic, s.Reg(y), s.Reg(cond))
	}
	return s.vector(vbsl, s.Reg(cond), s.Reg(x), s.Reg(y))
}
