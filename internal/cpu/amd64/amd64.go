// Package amd64 generates x86-64 code, for AVX2 and for AVX-512.
//
// Both share one selector and one table. An instruction is VEX-encoded unless it needs 512 bits, a mask, a broadcast
// or a register above 15, so the two differ mostly in masks: a vector of all-ones lanes under AVX2, and a mask register
// under AVX-512. Scalar floats use the same code as vectors on the low 128 bits, except for arithmetic and memory.
//
// Where the processor and the IR disagree, the IR wins. vmaxps gives its second operand for a NaN and for two zeros, so
// an exact max takes a few instructions unless one side is a constant. A division steps round 0 and −1.
package amd64

import (
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

type target struct {
	isa    *vec.ISA
	avx512 bool
}

// Target returns the code generator for AVX2 or AVX-512.
func Target(isa *vec.ISA) mach.Target { return target{isa, isa.Masks > 0} }

// Registers leaves rax and rdx for last, since a few instructions need those two.
func (t target) Registers() (all [mach.NumClasses][]uint8) {
	all[mach.General] = []uint8{1, 6, 7, 3, 8, 9, 10, 11, 14, 15, 5, 12, 13, 2, 0}
	for n := range t.isa.Registers {
		all[mach.Vector] = append(all[mach.Vector], uint8(n))
	}
	for n := range t.isa.Masks {
		all[mach.Mask] = append(all[mach.Mask], uint8(n+1))
	}
	return all
}

func (t target) Saturates() bool { return false }

func (t target) Native(op *ir.Op) bool {
	if op.Code == ir.OpIntrinsic {
		return t.accesses(op)
	}
	if !op.Code.IsElementwise() {
		return true
	}
	from, to, isScalar := op.Args[0].Type.Elem, op.Result().Type.Elem, op.Result().Type.IsScalar()
	switch op.Code {
	case ir.OpSToF:
		return from == ir.I32 || isScalar || t.avx512
	case ir.OpFToS:
		return to == ir.I32 || isScalar || t.avx512
	case ir.OpUToF, ir.OpFToU, ir.OpClz, ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		return false
	case ir.OpNeg:
		return from.IsFloat()
	case ir.OpAbs, ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax:
		return from.IsFloat() || from == ir.I32 && !isScalar
	case ir.OpPopCount:
		return isScalar && from >= ir.I32
	case ir.OpUMulHi:
		return from == ir.I32 || from == ir.I64 && isScalar
	case ir.OpMul:
		return from >= ir.I32 && (from != ir.I64 || isScalar)
	case ir.OpAShr:
		return from == ir.I32 || from == ir.I64 && (isScalar || t.avx512)
	}
	return from != ir.I8 && from != ir.I16 && t.isa.Native(op)
}

func (t target) accesses(op *ir.Op) bool {
	switch in := vec.Of(op); in.Op {
	case vec.Load:
		return t.avx512 || op.Args[2].IsTrue() || op.Result().Type.Elem.Bits() >= 32
	case vec.Store:
		return t.avx512 || op.Args[2].IsTrue() || op.Args[3].Type.Elem.Bits() >= 32
	case vec.Gather:
		return op.Result().Type.Elem.Bits() >= 32
	case vec.Atomic:
		return op.Result().Type.Elem.IsInt() && (in.Update == ir.Add || in.Update == ir.Exchange)
	case vec.Scatter:
		return false
	}
	return true
}

// selector emits instructions. The rules that pick them for each op are functions, in a file for each family.
type selector struct {
	*mach.Selector
	avx512 bool
}

func (t target) Test(s *mach.Selector, cond *ir.Value) mach.Cond {
	return setFlags(selector{s, t.avx512}, cond)
}

func (t target) Select(ms *mach.Selector, op *ir.Op) {
	s := selector{ms, t.avx512}
	var result mach.Reg
	switch op.Code {
	case ir.OpIntrinsic:
		result = intrinsic(s, op)
	case ir.OpSExt, ir.OpZExt, ir.OpNarrow, ir.OpFConvert, ir.OpSToF, ir.OpBitcast:
		result = convert(s, op)
	case ir.OpBroadcast:
		result = broadcast(s, op.Args[0])
	case ir.OpSlice:
		result = half(s, op)
	case ir.OpConcat:
		result = join(s, op)
	case ir.OpCmp:
		result = compareOp(s, op)
	case ir.OpSelect:
		result = choose(s, op)
	default:
		result = arithmetic(s, op)
	}
	if len(op.Results) > 0 {
		if result == mach.None {
			mach.Unsupported(op)
		}
		s.Set(op.Result(), result)
	}
}

func arithmetic(s selector, op *ir.Op) mach.Reg {
	switch t := op.Result().Type; {
	case t.Elem.IsFloat():
		return floatOp(s, op)
	case t.IsScalar():
		return scalarOp(s, op)
	case t.Elem == ir.I1:
		return maskLogic(s, op)
	}
	return intOp(s, op)
}

// width returns the bytes of a whole vector register.
func (s selector) width() uint8 { return uint8(s.ISA.Bytes()) }

// size returns the bytes of a vector register that instructions on type t work on.
func (s selector) size(t ir.Type) uint8 {
	if t.IsScalar() {
		return 16
	}
	return s.width()
}

func (s selector) vector(in mach.Inst) mach.Reg { return s.Emit(mach.Vector, in) }

func (s selector) general(in mach.Inst) mach.Reg { return s.Emit(mach.General, in) }

// binary emits an instruction on two vector registers, of which the second may be left in memory.
func (s selector) binary(op opcode, size uint8, x, y mach.Reg) mach.Reg {
	return s.vector(mach.Inst{Op: op, Size: size, Folds: foldsOf(op)}.With(x, y))
}

func foldsOf(op opcode) uint8 {
	if op&commutes != 0 {
		return 0b11
	}
	return 0b10
}

// withImm emits an instruction on whole vector registers and an immediate.
func (s selector) withImm(op opcode, imm int, sources ...mach.Reg) mach.Reg {
	return s.vector(mach.Inst{Op: op, Size: s.width(), Imm: int64(imm)}.With(sources...))
}

// operands gives in its sources. One of those in in.Folds becomes the memory operand if it is a load that can wait.
// The instruction must read exactly the bytes of a source, and under AVX-512 take a broadcast of that source's kind.
func (s selector) operands(in mach.Inst, sources ...*ir.Value) mach.Inst {
	for i := len(sources) - 1; i >= 0; i-- {
		v := sources[i]
		in.Args[i] = s.Reg(v)
		if in.Folds>>i&1 == 0 || in.Mem.Place != mach.Nowhere || v.Type.Elem.Bits() < 32 {
			continue
		}
		broadcasts := s.avx512 && v.Is(ir.OpBroadcast) && s.Folds(v)
		if broadcasts {
			v = v.Def.Args[0]
		}
		if load := s.FoldedLoad(v); load != nil {
			in = s.at(in, load)
			in.Args[i], in.Mem.Broadcast = mach.Memory, broadcasts
		}
	}
	return in
}

// at gives in the address of an access.
func (s selector) at(in mach.Inst, access *ir.Op) mach.Inst {
	at := s.Address(access)
	in.Mem, in.Args[mach.Base] = mach.Mem{Place: mach.Address, Scale: uint8(at.Scale), Disp: int32(at.Disp)}, s.Reg(at.Base)
	if at.Index != nil {
		in.Args[mach.Index] = s.Reg(at.Index)
	}
	return in
}

func (s selector) mask(in mach.Inst) mach.Reg {
	if s.avx512 {
		return s.Emit(mach.Mask, in)
	}
	return s.vector(in)
}
