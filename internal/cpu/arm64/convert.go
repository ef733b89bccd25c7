package arm64

import (
	"math"
	"math/bits"

	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/ir"
)

func bitcast(s selector, x *ir.Value, to ir.Type) mach.Reg {
	switch class := s.ClassOf(to); {
	case class == s.ClassOf(x.Type):
		return s.Reg(x)
	case class == mach.Vector:
		return s.vector(forInts(forLanes(fmovIn, to.Elem), to.Elem), s.Reg(x))
	}
	return s.general(forInts(forLanes(fmovOut, to.Elem), to.Elem), s.Reg(x))
}

// widen doubles the size of the lanes of the given bits in the low half of x.
func widen(s selector, isSigned bool, x mach.Reg, bits int) mach.Reg {
	return s.vector(either[opcode](isSigned, vsxtl, vuxtl)|opcode(bits)<<16, x)
}

// narrowLanes halves the size of the lanes of x, to that of a kind, and leaves them in the low half.
func narrowLanes(s selector, op opcode, x mach.Reg, to ir.Kind) mach.Reg {
	return s.vector(op|opcode(bits.TrailingZeros(uint(to.Bytes())))<<22, x)
}

// extend widens a scalar to 64 bits, and the lanes of a vector to the next size that a register holds.
func extend(s selector, isSigned bool, x *ir.Value) mach.Reg {
	from := x.Type.Elem
	switch load := s.FoldedLoad(s.ThroughBitcast(x)); {
	case from == ir.I1:
		return s.Reg(x)
	case x.Type.IsScalar():
		return s.general(bitfield(either[opcode](isSigned, sbfm, ubfm), ir.I64, 0, from.Bits()-1), s.Reg(x))
	case from == ir.I32:
		return widen(s, isSigned, s.Reg(x), 32)
	case load != nil:
		return loadLanes(s, load, isSigned)
	case isSigned:
		spare := 32 - from.Bits()
		return s.vector(shiftedRight(vsshr, ir.I32, spare), s.vector(shiftedLeft(vshl, ir.I32, spare), s.Reg(x)))
	}
	return s.vector(vand, s.Reg(x), s.Splat(4, from.Wrap(math.MaxUint64)))
}

func convertFloat(s selector, x *ir.Value, to ir.Kind) mach.Reg {
	switch from, isScalar := x.Type.Elem, x.Type.IsScalar(); {
	case from == ir.F64:
		return s.vector(either[opcode](isScalar, fcvtDToS, vfcvtn|wideLanes), s.Reg(x))
	case to == ir.F64:
		return s.vector(either[opcode](isScalar, fcvtSToD, vfcvtl|wideLanes), s.Reg(x))
	case to == ir.F16 && isScalar:
		return s.general(fmovOut, s.vector(fcvtSToH, s.Reg(x)))
	case to == ir.F16:
		return widen(s, false, s.vector(vfcvtn, s.Reg(x)), 16)
	case isScalar:
		return s.vector(fcvtHToS, s.vector(fmovIn, s.Reg(x)))
	}
	if load := s.FoldedLoad(x); load != nil {
		return s.vector(vfcvtl, loadAs(s, mach.Vector, load))
	}
	return s.vector(vfcvtl, narrowLanes(s, vxtn, s.Reg(x), ir.I16))
}

func toFloat(s selector, isSigned bool, x *ir.Value, to ir.Kind) mach.Reg {
	from, n := x.Type.Elem, s.Reg(x)
	if x.Type.IsScalar() {
		return s.vector(forInts(forLanes(either[opcode](isSigned, scvtf, ucvtf), to), from), n)
	}
	if from.Bits() < to.Bits() {
		n = widen(s, isSigned, n, 32)
	}
	return s.vector(forLanes(either[opcode](isSigned, vscvtf, vucvtf), to), n)
}

func toInt(s selector, isSigned bool, x *ir.Value, to ir.Kind) mach.Reg {
	from, form := x.Type.Elem, either[opcode](isSigned, vfcvtzs, vfcvtzu)
	switch {
	case x.Type.IsScalar():
		return s.general(forInts(forLanes(either[opcode](isSigned, fcvtzs, fcvtzu), from), to), s.Reg(x))
	case from.Bits() < to.Bits():
		return s.vector(form|wideLanes, s.vector(vfcvtl|wideLanes, s.Reg(x)))
	case from.Bits() > to.Bits():
		return narrowLanes(s, either[opcode](isSigned, vsqxtn, vuqxtn), s.vector(form|wideLanes, s.Reg(x)), to)
	}
	return s.vector(forLanes(form, to), s.Reg(x))
}
