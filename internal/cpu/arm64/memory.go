package arm64

import (
	"math/bits"

	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// loadsOf holds the load of each number of bytes into each class of register.
var loadsOf = [...][17]opcode{
	mach.General: {1: ldrb, 2: ldrh, 4: ldrw, 8: ldrx},
	mach.Vector:  {4: ldrs, 8: ldrd, 16: ldrq},
}

func bytesOf(t ir.Type) uint8 { return uint8(t.Elem.Bytes() * t.Shape.Size()) }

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

// isNear reports whether an access of some size can hold a displacement.
func isNear(disp, size int32) bool { return isScaled(disp, size) || -256 <= disp && disp < 256 }

func isScaled(disp, size int32) bool { return disp >= 0 && disp%size == 0 && disp/size < 1<<12 }

func (s selector) access(what vec.Intrinsic, op *ir.Op) mach.Reg {
	switch what.Op {
	case vec.Load:
		if t := op.Result().Type; t.IsScalar() {
			return s.loadAs(s.ClassOf(t), op)
		}
		return s.loadLanes(op, false)
	case vec.Store:
		x := op.Args[3]
		size := bytesOf(x.Type)
		s.Do(s.at(mach.Inst{Op: loadsOf[s.ClassOf(x.Type)][size] &^ loads, Size: size}, op).With(s.compact(x)))
	case vec.Prefetch:
		s.Do(s.at(mach.Inst{Op: either(what.Far, prfm+2, prfm), Size: 8}, op))
	case vec.Fence:
		s.Do(mach.Inst{Op: dmb})
	case vec.Atomic:
		return s.update(either[int64](what.Update == ir.Add, adds, exchanges), op, s.Reg(op.Args[2]), s.Temp(mach.General))
	case vec.CAS:
		return s.update(comparesAndSwaps, op, s.Reg(op.Args[3]), s.Reg(op.Args[2]))
	}
	return mach.None
}

// loadAs puts the bytes that a load reads at the start of a register.
func (s selector) loadAs(class mach.Class, load *ir.Op) mach.Reg {
	size := bytesOf(load.Result().Type)
	in := mach.Inst{Op: loadsOf[class][size], Size: size}
	if vec.Of(load).Volatile {
		in.Traits = mach.Effect
	}
	return s.Emit(class, s.at(in, load))
}

// loadLanes loads a vector, and extends narrow elements to their lanes.
func (s selector) loadLanes(load *ir.Op, isSigned bool) mach.Reg {
	x := s.loadAs(mach.Vector, load)
	for bits := load.Result().Type.Elem.Bits(); bits < 32; bits *= 2 {
		x = s.widen(isSigned, x, bits)
	}
	return x
}

// compact returns a register that starts with x as it is in memory.
func (s selector) compact(x *ir.Value) mach.Reg {
	switch kind := x.Type.Elem; {
	case x.Type.IsScalar() || kind.Bits() >= 32:
		return s.Reg(x)
	case kind == ir.F16 && x.Is(ir.OpFConvert):
		return s.vector(vfcvtn, s.Reg(x.Def.Args[0]))
	case kind.Bits() == 16:
		return s.narrow(vxtn, s.Reg(x), ir.I16)
	}
	return s.narrow(vxtn, s.narrow(vxtn, s.Reg(x), ir.I16), ir.I8)
}

func (s selector) update(how int64, op *ir.Op, sources ...mach.Reg) mach.Reg {
	in := mach.Inst{Op: exclusive, Imm: how, Size: bytesOf(op.Result().Type), Traits: mach.Effect | mach.Early}
	return s.Emit(mach.General, s.at(in, op).With(sources...))
}
