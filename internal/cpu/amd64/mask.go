package amd64

import (
	"math"

	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/ir"
)

// This file selects what makes and uses masks.

// The immediates of vcmpps and vpcmpd.
var (
	floatPreds = [...]int64{ir.Eq: 0x00, ir.Ne: 0x04, ir.Lt: 0x11, ir.Le: 0x12, ir.Gt: 0x1e, ir.Ge: 0x1d}
	intPreds   = [...]int64{ir.Eq: 0, ir.Ne: 4, ir.Lt: 1, ir.Le: 2, ir.Gt: 6, ir.Ge: 5, ir.ULt: 1, ir.ULe: 2, ir.UGt: 6, ir.UGe: 5}
)

const unordered = 0x03

func compareOp(s selector, op *ir.Op) mach.Reg {
	pred, t, x, y := op.Attr.(ir.Pred), op.Args[0].Type, s.Reg(op.Args[0]), s.Reg(op.Args[1])
	switch {
	case t.IsScalar():
		return s.general(mach.Inst{Op: setIf, Cond: setFlags(s, op.Result())})
	case t.Elem.IsFloat():
		return compareFloats(s, floatPreds[pred], t, x, y)
	case s.avx512:
		form := vpcmpd
		if pred >= ir.ULt {
			form = vpcmpud
		}
		return s.mask(mach.Inst{Op: form | ifWide(t.Elem, w1, 0), Size: 64, Imm: intPreds[pred], Folds: 0b10}.With(x, y))
	}
	if pred >= ir.ULt {
		x, y = s.binary(vpxor, 32, x, signBits(s, t)), s.binary(vpxor, 32, y, signBits(s, t))
		pred -= ir.ULt - ir.Lt
	}
	form := ifWide(t.Elem, vpcmpgtq, vpcmpgtd)
	switch pred {
	case ir.Eq, ir.Ne:
		form = ifWide(t.Elem, vpcmpeqq, vpcmpeqd)
	case ir.Lt, ir.Ge:
		x, y = y, x
	}
	result := s.binary(form, 32, x, y)
	if pred == ir.Ne || pred == ir.Le || pred == ir.Ge {
		return s.binary(vpxor, 32, result, s.Splat(4, math.MaxUint32))
	}
	return result
}

func compareFloats(s selector, pred int64, t ir.Type, x, y mach.Reg) mach.Reg {
	return s.mask(mach.Inst{Op: forFloats(vcmpps, t.Elem), Size: s.size(t), Imm: pred, Folds: 0b10}.With(x, y))
}

func maskLogic(s selector, op *ir.Op) mach.Reg {
	x, y := op.Args[0], op.Args[1]
	var onVectors, onMasks opcode
	switch op.Code {
	case ir.OpAnd:
		onVectors, onMasks = vpand, kandw
		if _, ok := mach.Complemented(y); ok {
			x, y = y, x
		}
		if plain, ok := mach.Complemented(x); ok {
			onVectors, onMasks, x = vpandn, kandnw, plain
		}
	case ir.OpOr:
		onVectors, onMasks = vpor, korw
	case ir.OpXor:
		onVectors, onMasks = vpxor, kxorw
	default:
		return mach.None
	}
	if s.avx512 {
		return s.mask(mach.Inst{Op: onMasks, Size: 32}.With(s.Reg(x), s.Reg(y)))
	}
	return s.binary(onVectors, 32, s.Reg(x), s.Reg(y))
}

// maskBits returns a bit for each 32-bit lane of a mask of the given size.
func maskBits(s selector, mask mach.Reg, size uint8) mach.Reg {
	if s.avx512 {
		return s.general(mach.Inst{Op: kmovwToInt, Size: 16}.With(mask))
	}
	return s.general(mach.Inst{Op: vmovmskps, Size: size}.With(mask))
}

func choose(s selector, op *ir.Op) mach.Reg {
	t, cond, x, y := op.Result().Type, op.Args[0], op.Args[1], op.Args[2]
	if plain, ok := mach.Complemented(cond); ok {
		cond, x, y = plain, y, x
	}
	if s.ClassOf(t) == mach.General {
		in := mach.Inst{Op: cmov, Size: intSize(x), Cond: setFlags(s, cond), Tied: 0b01, Folds: 0b10}
		return s.general(in.With(s.Reg(y), s.Reg(x)))
	}
	if pick := pickOf(s, cond, x, y); pick != 0 {
		if t.IsScalar() {
			return packed(s, pick, t, s.Reg(x), s.Reg(y))
		}
		return s.vector(s.operands(mach.Inst{Op: forFloats(pick, t.Elem), Size: s.width(), Folds: 0b10}, x, y))
	}
	mask := s.Reg(cond)
	switch {
	case t.IsScalar():
		mask = scalarMask(s, cond, t)
	case s.avx512 && mach.IsZero(y):
		return s.vector(mach.Inst{Op: forFloats(vmovaps, t.Elem), Size: 64, Args: [6]mach.Reg{s.Reg(x), mach.MaskArg: mask}})
	case !s.avx512 && mach.IsZero(y):
		return packed(s, vandps, t, mask, s.Reg(x))
	case !s.avx512 && mach.IsZero(x):
		return packed(s, vandnps, t, mask, s.Reg(y))
	}
	return blend(s, t, mask, s.Reg(x), s.Reg(y))
}

// pickOf returns vminps or vmaxps if that is what choosing between the floats x and y by cond comes to, or else 0.
func pickOf(s selector, cond, x, y *ir.Value) opcode {
	if !cond.Is(ir.OpCmp) || x.Type.Elem != ir.F32 && x.Type.Elem != ir.F64 || cond.Def.Args[0].Type != x.Type {
		return 0
	}
	pred, left, right := cond.Def.Attr.(ir.Pred), s.Reg(cond.Def.Args[0]), s.Reg(cond.Def.Args[1])
	if left != s.Reg(x) {
		pred, left, right = pred.Swapped(), right, left
	}
	if left != s.Reg(x) || right != s.Reg(y) {
		return 0
	}
	return [ir.UGe + 1]opcode{ir.Lt: vminps, ir.Gt: vmaxps}[pred]
}

// scalarMask returns the mask with which to blend scalars of type t.
func scalarMask(s selector, cond *ir.Value, t ir.Type) mach.Reg {
	if cond.Is(ir.OpCmp) && cond.Def.Args[0].Type == t {
		return compareFloats(s, floatPreds[cond.Def.Attr.(ir.Pred)], t, s.Reg(cond.Def.Args[0]), s.Reg(cond.Def.Args[1]))
	}
	if s.avx512 {
		return s.mask(mach.Inst{Op: kmovwFromInt, Size: 16}.With(s.Reg(cond)))
	}
	sign := s.general(mach.Inst{Op: shlImm, Size: 8, Imm: int64(t.Elem.Bits() - 1), Tied: 1}.With(s.Reg(cond)))
	return toVector(s, sign, t.Elem)
}

// blend returns x where mask holds, and y elsewhere.
func blend(s selector, t ir.Type, mask, x, y mach.Reg) mach.Reg {
	in := mach.Inst{Size: s.size(t), Folds: 0b10}
	if s.avx512 {
		in.Op, in.Args[mach.MaskArg] = vblendmps|ifWide(t.Elem, w1, 0), mask
		return s.vector(in.With(y, x))
	}
	in.Op = ifWide(t.Elem, vblendvpd, vblendvps)
	return s.vector(in.With(y, x, mask))
}

// blendWords returns x with the chosen 32-bit words of y.
func blendWords(s selector, x, y mach.Reg, fromY func(word int) bool) mach.Reg {
	if s.avx512 {
		return blend(s, ir.Tile(ir.I32, 16), s.MaskOf(16, fromY), y, x)
	}
	chosen := 0
	for word := range 8 {
		chosen |= int(bit(fromY(word))) << word
	}
	return s.vector(mach.Inst{Op: vblendps, Size: 32, Imm: int64(chosen), Folds: 0b10}.With(x, y))
}
