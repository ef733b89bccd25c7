package arm64

import (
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

// isNear reports whether an access of some size can hold a displacement.
func isNear(disp, size int32) bool { return isScaled(disp, size) || -256 <= disp && disp < 256 }

func isScaled(disp, size int32) bool { return disp >= 0 && disp%size == 0 && disp/size < 1<<12 }

func memoryOp(s selector, what vec.Intrinsic, op *ir.Op) mach.Reg {
	switch what.Op {
	case vec.Load:
		if t := op.Result().Type; t.IsScalar() {
			return loadAs(s, s.ClassOf(t), op)
		}
		return loadLanes(s, op, false)
	case vec.Store:
		x := op.Args[3]
		size := bytesOf(x.Type)
		s.Do(s.at(mach.Inst{Op: loadsOf[s.ClassOf(x.Type)][size] &^ loads, Size: size}, op).With(compact(s, x)))
	case vec.Prefetch:
		s.Do(s.at(mach.Inst{Op: either(what.Far, prfm+2, prfm), Size: 8}, op))
	case vec.Atomic:
		return update(s, either[int64](what.Update == ir.Add, adds, exchanges), op, s.Reg(op.Args[2]), s.Temp(mach.General))
	case vec.CAS:
		return update(s, comparesAndSwaps, op, s.Reg(op.Args[3]), s.Reg(op.Args[2]))
	}
	return mach.None
}

// loadAs puts the bytes that a load reads at the start of a register.
func loadAs(s selector, class mach.Class, load *ir.Op) mach.Reg {
	size := bytesOf(load.Result().Type)
	in := mach.Inst{Op: loadsOf[class][size], Size: size}
	if vec.Of(load).Volatile {
		in.Traits = mach.Effect
	}
	return s.Emit(class, s.at(in, load))
}

// loadLanes loads a vector, and extends narrow elements to their lanes.
func loadLanes(s selector, load *ir.Op, isSigned bool) mach.Reg {
	x := loadAs(s, mach.Vector, load)
	for bits := load.Result().Type.Elem.Bits(); bits < 32; bits *= 2 {
		x = widen(s, isSigned, x, bits)
	}
	return x
}

// compact returns a register that starts with x as it is in memory.
func compact(s selector, x *ir.Value) mach.Reg {
	switch kind := x.Type.Elem; {
	case x.Type.IsScalar() || kind.Bits() >= 32:
		return s.Reg(x)
	case kind == ir.F16 && x.Is(ir.OpFConvert):
		return s.vector(vfcvtn, s.Reg(x.Def.Args[0]))
	case kind.Bits() == 16:
		return narrowLanes(s, vxtn, s.Reg(x), ir.I16)
	}
	return narrowLanes(s, vxtn, narrowLanes(s, vxtn, s.Reg(x), ir.I16), ir.I8)
}

func update(s selector, how int64, op *ir.Op, sources ...mach.Reg) mach.Reg {
	in := mach.Inst{Op: exclusive, Imm: how, Size: bytesOf(op.Result().Type), Traits: mach.Effect | mach.Early}
	return s.Emit(mach.General, s.at(in, op).With(sources...))
}
