// Package arm64 generates code for the NEON unit of any ARMv8.0 processor.
//
// A vector is one register of four lanes, and a mask a vector of all-ones lanes. NEON has no masked access and no gather,
// so package mach does those lane by lane. The selector builds each instruction's word whole, immediates and all, and
// the encoder adds only the registers: add w1, w2, w3 is 0x0b000000 | 3<<16 | 2<<5 | 1.
//
// The code leaves alone x18, which macOS and Windows own, and x28, where Go's signal handler looks for its goroutine.
package arm64

import (
	"math/bits"

	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

type target struct{ isa *vec.ISA }

// Target returns the code generator for NEON.
func Target(isa *vec.ISA) mach.Target { return target{isa} }

func (t target) Registers() (all [mach.NumClasses][]uint8) {
	all[mach.General] = []uint8{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26, 27}
	for n := range t.isa.Registers {
		all[mach.Vector] = append(all[mach.Vector], uint8(n))
	}
	return all
}

func (target) Saturates() bool { return true }

func (t target) Native(op *ir.Op) bool {
	if op.Code == ir.OpIntrinsic {
		return accesses(op)
	}
	if !op.Code.IsElementwise() {
		return true
	}
	from, to, isScalar := op.Args[0].Type.Elem, op.Result().Type.Elem, op.Result().Type.IsScalar()
	if from == ir.I8 || from == ir.I16 {
		return false
	}
	switch op.Code {
	case ir.OpSToF, ir.OpUToF:
		return isScalar || from.Bits() <= to.Bits() // by way of f64 it would round twice
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem, ir.OpPopCount:
		return false
	case ir.OpNeg, ir.OpAbs:
		return from.IsFloat() || !isScalar
	case ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax:
		return from == ir.I32 && !isScalar
	case ir.OpMul, ir.OpUMulHi, ir.OpClz:
		return from != ir.I64 || isScalar
	}
	return t.isa.Native(op)
}

func accesses(op *ir.Op) bool {
	switch in := vec.Of(op); in.Op {
	case vec.Load, vec.Store:
		return op.Args[2].IsTrue()
	case vec.Atomic:
		return op.Result().Type.Elem.IsInt() && (in.Update == ir.Add || in.Update == ir.Exchange)
	}
	return false
}

// selector emits instructions. The rules that pick them for each op are functions, in a file for each family.
type selector struct{ *mach.Selector }

func (target) Test(s *mach.Selector, cond *ir.Value) mach.Cond { return test(selector{s}, cond) }

func (target) Select(ms *mach.Selector, op *ir.Op) {
	result := selectOp(selector{ms}, op)
	if result != mach.None {
		ms.Set(op.Result(), result)
	} else if len(op.Results) > 0 {
		mach.Unsupported(op)
	}
}

func selectOp(s selector, op *ir.Op) mach.Reg {
	switch op.Code {
	case ir.OpIntrinsic:
		return intrinsic(s, op)
	case ir.OpNarrow:
		return s.Reg(op.Args[0])
	case ir.OpBitcast:
		return bitcast(s, op.Args[0], op.Result().Type)
	case ir.OpSExt, ir.OpZExt:
		return extend(s, op.Code == ir.OpSExt, op.Args[0])
	case ir.OpFConvert:
		return convertFloat(s, op.Args[0], op.Result().Type.Elem)
	case ir.OpSToF, ir.OpUToF:
		return toFloat(s, op.Code == ir.OpSToF, op.Args[0], op.Result().Type.Elem)
	case ir.OpFToS, ir.OpFToU:
		return toInt(s, op.Code == ir.OpFToS, op.Args[0], op.Result().Type.Elem)
	case ir.OpBroadcast:
		return broadcast(s, op.Args[0])
	case ir.OpSlice:
		return half(s, op)
	case ir.OpConcat:
		return join(s, op)
	case ir.OpCmp:
		return compare(s, op)
	case ir.OpSelect:
		return choose(s, op)
	}
	switch t := op.Result().Type; {
	case t.Elem.IsFloat():
		return floatOp(s, op)
	case t.IsScalar():
		return scalarOp(s, op)
	}
	return intOp(s, op)
}

func intrinsic(s selector, op *ir.Op) mach.Reg {
	switch in := vec.Of(op); in.Op {
	case vec.Call:
		return s.Emit(mach.General, mach.Inst{Op: ldrx, Size: 8, Mem: mach.InFrame(mach.FrameCall)})
	case vec.Spare:
		return s.general(wideInts | addImm | mach.FrameSpare<<10 | opcode(sp.Number())<<5)
	case vec.TruncateAny: // only ever of f64, whose one result out of range, 2³¹, wraps to what is wanted
		return narrowLanes(s, vxtn, s.vector(vfcvtzs|wideLanes, s.Reg(op.Args[0])), ir.I32)
	case vec.MulWords:
		return s.vector(vumull, narrowLanes(s, vxtn, s.Reg(op.Args[0]), ir.I32), narrowLanes(s, vxtn, s.Reg(op.Args[1]), ir.I32))
	case vec.DotPairs:
		x, y := s.Reg(op.Args[1]), s.Reg(op.Args[2])
		return s.vector(vadd, s.Reg(op.Args[0]), s.vector(vaddp, s.vector(vsmull, x, y), s.vector(vsmull2, x, y)))
	case vec.DotBytes:
		return s.vector(vsdot, s.Regs(op.Args)...)
	case vec.DotSquares:
		return s.vector(either[opcode](op.Result().Type.Elem == ir.I32, vsmmla, vbfmmla), s.Regs(op.Args)...)
	case vec.WidenPair:
		return s.vector(shiftedRight(vsshr, ir.I16, 8), s.vector(vtbl, s.Reg(op.Args[0]), s.Table(1, in.PairByte)))
	case vec.MaskBits:
		bits := s.vector(vand, s.Reg(op.Args[0]), s.Table(4, func(lane int) uint64 { return 1 << lane }))
		return s.general(fmovOut, s.vector(vaddv, bits))
	case vec.Shuffle:
		words, x, y := s.ShuffleOf(op)
		return shuffle(s, words, x, y)
	case vec.Permute:
		firstBytes := s.vector(vmul, s.Reg(op.Args[1]), s.Splat(4, 0x04040404))
		return s.vector(vtbl, s.Reg(op.Args[0]), s.vector(vadd, firstBytes, s.Splat(4, 0x03020100)))
	case vec.Pack:
		return s.vector(vuzp1, s.Reg(op.Args[0]), s.Reg(op.Args[1]))
	case vec.Extract:
		return extract(s, op.Args[0], int(in.Lane))
	case vec.Insert:
		return insert(s, op.Args[0], op.Args[1], int(in.Lane))
	default:
		return memoryOp(s, in, op)
	}
}

func (s selector) general(op opcode, sources ...mach.Reg) mach.Reg {
	return s.Emit(mach.General, mach.Inst{Op: op}.With(sources...))
}

func (s selector) vector(op opcode, sources ...mach.Reg) mach.Reg {
	in := mach.Inst{Op: op}
	switch op & layoutMask {
	case accumulate:
		in.Tied = 0b001
	case blend:
		in.Tied = 0b111
	}
	return s.Emit(mach.Vector, in.With(sources...))
}

// either returns one of two values, as the operator ?: of C does.
func either[T any](first bool, x, y T) T {
	if first {
		return x
	}
	return y
}

// at gives in the address of an access. An instruction takes an index or a displacement, and only its own size as a
// scale; otherwise the index is added first, once for all the accesses of a block that share it.
func (s selector) at(in mach.Inst, access *ir.Op) mach.Inst {
	at := s.Address(access)
	in.Mem, in.Args[mach.Base] = mach.Mem{Place: mach.Address, Disp: int32(at.Disp)}, s.Reg(at.Base)
	switch {
	case at.Index == nil:
	case at.Disp == 0 && (at.Scale == 1 || at.Scale == int(in.Size)) && in.Op&layoutMask == transfer:
		in.Mem.Scale, in.Args[mach.Index] = uint8(at.Scale), s.Reg(at.Index)
	default:
		sum := mach.Inst{Op: wideInts | add | opcode(bits.TrailingZeros(uint(at.Scale)))<<10}
		in.Args[mach.Base] = s.Once(mach.General, sum.With(s.Reg(at.Base), s.Reg(at.Index)))
	}
	// A far displacement is split, so that the accesses within one page share an addition.
	if pages := int64(at.Disp >> 12); !isNear(in.Mem.Disp, int32(in.Size)) && pages != 0 {
		if form := forSign(addImm, subImm, ir.I64, pages); form != 0 {
			in.Args[mach.Base] = s.Once(mach.General, mach.Inst{Op: form | inPages}.With(in.Args[mach.Base]))
			in.Mem.Disp &= 1<<12 - 1
		}
	}
	return in
}
