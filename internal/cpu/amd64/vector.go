package amd64

import (
	"math"

	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// This file selects the arithmetic in vector registers.

var intOps = [ir.NumCodes]struct{ narrow, wide, narrowImm, wideImm opcode }{
	ir.OpAdd:  {narrow: vpaddd, wide: vpaddq},
	ir.OpSub:  {narrow: vpsubd, wide: vpsubq},
	ir.OpMul:  {narrow: vpmulld},
	ir.OpAnd:  {narrow: vpand, wide: vpand | evexW1},
	ir.OpOr:   {narrow: vpor, wide: vpor | evexW1},
	ir.OpXor:  {narrow: vpxor, wide: vpxor | evexW1},
	ir.OpSMin: {narrow: vpminsd},
	ir.OpSMax: {narrow: vpmaxsd},
	ir.OpUMin: {narrow: vpminud},
	ir.OpUMax: {narrow: vpmaxud},
	ir.OpShl:  {vpsllvd, vpsllvd | w1, vpslld, vpsllq},
	ir.OpLShr: {vpsrlvd, vpsrlvd | w1, vpsrld, vpsrlq},
	ir.OpAShr: {vpsravd, vpsravd | w1, vpsrad, vpsraq},
}

func intOp(s selector, op *ir.Op) mach.Reg {
	kind, forms := op.Result().Type.Elem, intOps[op.Code]
	switch op.Code {
	case ir.OpAbs:
		return s.withImm(vpabsd, 0, s.Reg(op.Args[0]))
	case ir.OpUMulHi:
		x, y := s.Reg(op.Args[0]), s.Reg(op.Args[1])
		even := s.withImm(vpsrlq, 32, s.binary(vpmuludq, s.width(), x, y))
		odd := s.binary(vpmuludq, s.width(), s.withImm(vpsrlq, 32, x), s.withImm(vpsrlq, 32, y))
		return blendWords(s, even, odd, func(word int) bool { return word%2 == 1 })
	}
	form := ifWide(kind, forms.wide, forms.narrow)
	if form == 0 {
		return mach.None
	}
	if n, isConst := op.Args[1].Const(); isConst && forms.narrowImm != 0 {
		return s.withImm(ifWide(kind, forms.wideImm, forms.narrowImm), int(min(n, 64)), s.Reg(op.Args[0]))
	}
	return s.vector(s.operands(mach.Inst{Op: form, Size: s.width(), Folds: foldsOf(form)}, op.Args...))
}

func dot(s selector, op vec.Op, args []*ir.Value) mach.Reg {
	in := mach.Inst{Op: vpdpbusd, Size: s.width(), Tied: 0b001, Folds: 0b100}
	if op == vec.DotQuads {
		return s.vector(s.operands(in, args...))
	}
	acc, x, y := args[0], args[1], args[2]
	start, isConst := acc.Const()
	isZero := isConst && start == 0
	switch {
	case op == vec.DotSmallQuads:
		pairs := s.binary(vpmaddubsw, in.Size, s.Reg(x), s.Reg(y))
		return s.binary(vpaddd, in.Size, s.Reg(acc), s.binary(vpmaddwd, in.Size, pairs, s.Splat(4, 0x00010001)))
	case op == vec.DotHalves:
		in.Op = vdpbf16ps
	case s.ISA.DotQuads && !isZero:
		in.Op = vpdpwssd
	default:
		products := multiplyPairs(s, x, y)
		if isZero {
			return products
		}
		return s.binary(vpaddd, in.Size, s.Reg(acc), products)
	}
	if x.Is(ir.OpBroadcast) {
		x, y = y, x
	}
	return s.vector(s.operands(in, acc, x, y))
}

// multiplyPairs may leave a vector in memory, but not a scalar: the instruction cannot broadcast one.
func multiplyPairs(s selector, x, y *ir.Value) mach.Reg {
	in := mach.Inst{Op: vpmaddwd, Size: s.width()}
	if y.Is(ir.OpBroadcast) {
		x, y = y, x
	}
	if !y.Is(ir.OpBroadcast) {
		in.Folds = 0b10
	}
	return s.vector(s.operands(in, x, y))
}

var (
	floatOps = [ir.NumCodes]opcode{ir.OpAdd: vaddps, ir.OpSub: vsubps, ir.OpMul: vmulps, ir.OpDiv: vdivps}

	// roundings are the immediates of vroundps, with the bit that keeps it from signalling an inexact result.
	roundings = [ir.NumCodes]int64{ir.OpRoundEven: 8, ir.OpFloor: 9, ir.OpCeil: 10, ir.OpTrunc: 11}
)

func floatOp(s selector, op *ir.Op) mach.Reg {
	t, x := op.Result().Type, s.Reg(op.Args[0])
	in := mach.Inst{Size: s.size(t)}
	switch op.Code {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpDiv:
		in.Op = forFloats(floatOps[op.Code], t.Elem)
		if t.IsScalar() {
			in.Op = forScalar(floatOps[op.Code], t.Elem)
		}
		in.Folds = foldsOf(in.Op)
		return s.vector(s.operands(in, op.Args...))
	case ir.OpSqrt:
		in.Op = forFloats(vsqrtps, t.Elem)
		if t.IsScalar() {
			in.Op = forScalar(vsqrtps&^layoutMask, t.Elem)
			in.Args[1] = x
		}
		return s.vector(in.With(x))
	case ir.OpFMA:
		return fmaOp(s, op)
	case ir.OpNeg:
		return packed(s, vxorps, t, x, signBits(s, t))
	case ir.OpAbs:
		return packed(s, vandps, t, x, s.Splat(t.Elem.Bytes(), t.Elem.Wrap(math.MaxUint64)>>1))
	case ir.OpRoundEven, ir.OpFloor, ir.OpCeil, ir.OpTrunc:
		in.Op, in.Imm = ifWide(t.Elem, vroundpd, vroundps), roundings[op.Code]
		return s.vector(in.With(x))
	case ir.OpMin, ir.OpMax, ir.OpMinNum, ir.OpMaxNum:
		return extreme(s, op)
	}
	return mach.None
}

// packed emits an instruction for packed floats, which serves scalars too.
func packed(s selector, op opcode, t ir.Type, x, y mach.Reg) mach.Reg {
	return s.binary(forFloats(op, t.Elem), s.size(t), x, y)
}

func signBits(s selector, t ir.Type) mach.Reg {
	return s.Splat(t.Elem.Bytes(), 1<<(t.Elem.Bits()-1))
}

func fmaOp(s selector, op *ir.Op) mach.Reg {
	t := op.Result().Type
	x, negatesX := mach.Negated(op.Args[0])
	y, negatesY := mach.Negated(op.Args[1])
	z, negatesZ := mach.Negated(op.Args[2])
	form := (vfmadd213ps | ifWide(t.Elem, w1, 0)) + opcode(bit(negatesZ)<<1|bit(negatesX != negatesY)<<2)
	if t.IsScalar() {
		form = (form + 1) | readsElement
	}
	return s.vector(s.operands(mach.Inst{Op: form, Size: s.size(t), Tied: 0b111, Folds: 0b111}, x, y, z))
}

// extreme selects the four minima and maxima. vminps and vmaxps give their second operand for a NaN and for a tie.
func extreme(s selector, op *ir.Op) mach.Reg {
	t := op.Result().Type
	isMax, keepsNaN := op.Code == ir.OpMax || op.Code == ir.OpMaxNum, op.Code == ir.OpMin || op.Code == ir.OpMax
	pick, winningZero := vminps, uint64(1)<<(t.Elem.Bits()-1)
	if isMax {
		pick, winningZero = vmaxps, 0
	}
	first, second := mach.ConstLast(op)
	x, y := s.Reg(first), s.Reg(second)
	if bits, isConst := second.Const(); isConst && !math.IsNaN(scalar.ToFloat(t.Elem, bits)) {
		switch isZero := scalar.ToFloat(t.Elem, bits) == 0; {
		case keepsNaN && (!isZero || bits != winningZero):
			return packed(s, pick, t, y, x)
		case keepsNaN && isMax:
			return packed(s, vaddps, t, packed(s, pick, t, y, x), y) // −0 + 0 is +0
		case !keepsNaN && (!isZero || bits == winningZero):
			return packed(s, pick, t, x, y)
		}
	}
	switch {
	case keepsNaN && !isMax: // or keeps both a NaN and a sign
		return packed(s, vorps, t, packed(s, pick, t, x, y), packed(s, pick, t, y, x))
	case keepsNaN && s.avx512:
		nan := s.Splat(t.Elem.Bytes(), math.MaxUint64)
		return blend(s, t, compareFloats(s, unordered, t, x, y), nan, rangeOf(s, t, isMax, x, y))
	case keepsNaN:
		both := packed(s, vandps, t, packed(s, pick, t, x, y), packed(s, pick, t, y, x))
		return packed(s, vorps, t, both, compareFloats(s, unordered, t, x, y))
	case s.avx512:
		return rangeOf(s, t, isMax, quiet(s, first), quiet(s, second))
	}
	y = blend(s, t, compareFloats(s, unordered, t, y, y), x, y)
	if isMax {
		return packed(s, vandps, t, packed(s, pick, t, x, y), packed(s, vorps, t, x, compareFloats(s, floatPreds[ir.Ne], t, x, y)))
	}
	return packed(s, vorps, t, packed(s, pick, t, x, y), packed(s, vandps, t, x, compareFloats(s, floatPreds[ir.Eq], t, x, y)))
}

// rangeOf emits vrangeps, which orders the zeros and passes over a quiet NaN.
func rangeOf(s selector, t ir.Type, isMax bool, x, y mach.Reg) mach.Reg {
	const signOfResult = 4
	in := mach.Inst{Op: vrangeps | ifWide(t.Elem, w1, 0), Size: s.size(t), Imm: signOfResult | int64(bit(isMax)), Folds: 0b11}
	return s.vector(in.With(x, y))
}

// quiet returns v with no signalling NaN.
func quiet(s selector, v *ir.Value) mach.Reg {
	if mach.IsQuiet(v) {
		return s.Reg(v)
	}
	return packed(s, vaddps, v.Type, s.Reg(v), signBits(s, v.Type))
}
