package amd64

import (
	"math"

	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// extensionsFrom holds the instructions that widen an integer of each kind.
var extensionsFrom = [...]struct{ signed, unsigned, signedLanes, unsignedLanes opcode }{
	ir.I8:  {movsxb, movzxb, vpmovsxbd, vpmovzxbd},
	ir.I16: {movsxw, movzxw, vpmovsxwd, vpmovzxwd},
	ir.I32: {movsxd, mov, vpmovsxdq, vpmovzxdq},
}

func convert(s selector, op *ir.Op) mach.Reg {
	x, to := op.Args[0], op.Result().Type
	switch op.Code {
	case ir.OpNarrow:
		return s.Reg(x)
	case ir.OpBitcast:
		switch {
		case s.ClassOf(x.Type) == s.ClassOf(to):
			return s.Reg(x)
		case s.ClassOf(to) == mach.Vector:
			return toVector(s, s.Reg(x), to.Elem)
		}
		return toGeneral(s, s.Reg(x), to.Elem)
	case ir.OpFConvert:
		return convertFloat(s, x, to)
	case ir.OpSToF:
		if to.IsScalar() {
			form := ifWide(to.Elem, vcvtsi2sd, vcvtsi2ss) | ifWide(x.Type.Elem, w1, 0)
			return s.vector(mach.Inst{Op: form, Size: 16}.With(s.Splat(4, 0), s.Reg(x)))
		}
		return s.withImm(ifWide(x.Type.Elem, ifWide(to.Elem, vcvtqq2pd, vcvtqq2ps), ifWide(to.Elem, vcvtdq2pd, vcvtdq2ps)), 0, s.Reg(x))
	}
	return extend(s, op.Code == ir.OpSExt, x, to)
}

func toVector(s selector, x mach.Reg, k ir.Kind) mach.Reg {
	return s.vector(mach.Inst{Op: vmovdToVec | ifWide(k, w1, 0), Size: 16}.With(x))
}

func toGeneral(s selector, x mach.Reg, k ir.Kind) mach.Reg {
	return s.general(mach.Inst{Op: vmovdFromVec | ifWide(k, w1, 0), Size: 16}.With(x))
}

func extend(s selector, isSigned bool, x *ir.Value, to ir.Type) mach.Reg {
	from := x.Type.Elem
	if from == ir.I1 {
		return s.Reg(x)
	}
	forms := extensionsFrom[from]
	if to.IsScalar() {
		in := mach.Inst{Op: forms.unsigned, Size: 4}
		if isSigned {
			in.Op, in.Size = forms.signed, 8
		}
		if load := s.FoldedLoad(x); load != nil {
			return s.general(s.at(in, load).With(mach.Memory))
		}
		return s.general(in.With(s.Reg(x)))
	}
	form := forms.unsignedLanes
	if isSigned {
		form = forms.signedLanes
	}
	load, spare := s.FoldedLoad(s.ThroughBitcast(x)), 32-from.Bits()
	switch {
	case from == ir.I32:
		return s.withImm(form, 0, s.Reg(x))
	case load != nil:
		return s.vector(s.at(mach.Inst{Op: form, Size: s.width()}, load).With(mach.Memory))
	case isSigned:
		return s.withImm(vpsrad, spare, s.withImm(vpslld, spare, s.Reg(x)))
	}
	return s.binary(vpand, s.width(), s.Reg(x), s.Splat(4, from.Wrap(math.MaxUint64)))
}

func convertFloat(s selector, x *ir.Value, to ir.Type) mach.Reg {
	in := mach.Inst{Size: s.size(to)}
	switch from := x.Type.Elem; {
	case from == ir.F64:
		in.Op = vcvtpd2ps
	case to.Elem == ir.F64:
		in.Op = vcvtps2pd
	case to.Elem == ir.F16 && to.IsScalar():
		return toGeneral(s, toHalves(s, x), ir.I32)
	case to.Elem == ir.F16:
		return s.withImm(vpmovzxwd, 0, toHalves(s, x))
	default:
		in.Op = vcvtph2ps
		if to.IsScalar() {
			return s.vector(in.With(toVector(s, s.Reg(x), ir.I32)))
		}
		if load := s.FoldedLoad(x); load != nil {
			return s.vector(s.at(in, load).With(mach.Memory))
		}
		return s.vector(in.With(compact(s, s.Reg(x), 2)))
	}
	return s.vector(in.With(s.Reg(x)))
}

// toHalves rounds f32 to the nearest f16, side by side at the start of a register.
func toHalves(s selector, x *ir.Value) mach.Reg {
	return s.vector(mach.Inst{Op: vcvtps2ph, Size: s.size(x.Type)}.With(s.Reg(x)))
}

// compact puts the low one or two bytes of each lane side by side at the start of a register.
func compact(s selector, x mach.Reg, bytes int) mach.Reg {
	if s.avx512 {
		return s.withImm([...]opcode{1: vpmovdb, 2: vpmovdw}[bytes], 0, x)
	}
	inHalves := s.binary(vpshufb, 32, x, s.Table(1, func(i int) uint64 { return uint64(i/bytes%4*4 + i%bytes) }))
	if bytes == 2 {
		return s.withImm(vpermpd, 0b1000, inHalves)
	}
	return permute(s, inHalves, s.Table(4, func(word int) uint64 { return uint64(word % 2 * 4) }))
}

func truncate(s selector, op *ir.Op) mach.Reg {
	x, to := op.Args[0], op.Result().Type
	if to.IsScalar() {
		form := ifWide(x.Type.Elem, vcvttsd2si, vcvttss2si) | ifWide(to.Elem, w1, 0)
		return s.general(mach.Inst{Op: form, Size: 16}.With(s.Reg(x)))
	}
	form := ifWide(to.Elem, vcvttps2qq|ifWide(x.Type.Elem, w1, 0), ifWide(x.Type.Elem, vcvttpd2dq, vcvttps2dq))
	return s.withImm(form, 0, s.Reg(x))
}

func intrinsic(s selector, op *ir.Op) mach.Reg {
	switch in := vec.Of(op); in.Op {
	case vec.Call:
		return s.general(mach.Inst{Op: mov, Size: 8, Mem: mach.InFrame(mach.FrameCall)}.With(mach.Memory))
	case vec.Spare:
		return s.general(mach.Inst{Op: lea, Size: 8, Mem: mach.InFrame(mach.FrameSpare)}.With(mach.Memory))
	case vec.TruncateAny:
		return truncate(s, op)
	case vec.MulWords:
		return s.binary(vpmuludq, s.width(), s.Reg(op.Args[0]), s.Reg(op.Args[1]))
	case vec.DotPairs, vec.DotQuads, vec.DotSmallQuads, vec.DotHalves:
		return dot(s, in.Op, op.Args)
	case vec.WidenPair:
		doubled := s.binary(vpshufb, s.width(), s.Reg(op.Args[0]), s.Table(1, in.PairByte))
		return s.withImm(vpsraw, 8, doubled)
	case vec.TileZero, vec.TileLoad, vec.TileStore, vec.TileDot:
		tileOp(s, in, op)
		return mach.None
	case vec.Scale:
		return s.binary(vscalefps|ifWide(op.Result().Type.Elem, w1, 0), s.width(), s.Reg(op.Args[0]), s.Reg(op.Args[1]))
	case vec.MaskBits:
		return maskBits(s, s.Reg(op.Args[0]), s.width())
	case vec.Shuffle:
		words, x, y := s.ShuffleOf(op)
		return shuffle(s, words, x, y)
	case vec.Permute:
		return permute(s, s.Reg(op.Args[0]), s.Reg(unmasked(op.Args[1], s.ISA.Lanes)))
	case vec.Pack:
		return pack(s, s.Reg(op.Args[0]), s.Reg(op.Args[1]))
	case vec.Extract:
		return extract(s, op.Args[0], int(in.Lane))
	case vec.Insert:
		words := mach.LaneBytes(op.Args[1].Type.Elem) / 4
		return blendWords(s, s.Reg(op.Args[0]), broadcast(s, op.Args[1]), func(word int) bool { return word/words == int(in.Lane) })
	default:
		return memoryOp(s, in, op)
	}
}
