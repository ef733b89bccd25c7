package amd64

import (
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

// at gives in the address of an access.
func (s selector) at(in mach.Inst, access *ir.Op) mach.Inst {
	at := s.Address(access)
	in.Mem, in.Args[mach.Base] = mach.Mem{Place: mach.Address, Scale: uint8(at.Scale), Disp: int32(at.Disp)}, s.Reg(at.Base)
	if at.Index != nil {
		in.Args[mach.Index] = s.Reg(at.Index)
	}
	return in
}

func (s selector) access(what vec.Intrinsic, op *ir.Op) mach.Reg {
	if what.Op == vec.Fence {
		s.Do(mach.Inst{Op: mfence})
		return mach.None
	}
	in := s.at(mach.Inst{}, op)
	if what.Effects()&ir.Writes != 0 {
		in.Traits = mach.Effect
	}
	switch what.Op {
	case vec.Load:
		return s.load(in, op.Result().Type, op.Args[2])
	case vec.Gather:
		return s.gather(in, op)
	case vec.Store:
		s.store(in, op.Args[3], op.Args[2], what.Streaming)
	case vec.Prefetch:
		in.Op = prefetcht0
		if what.Far {
			in.Op = prefetcht1
		}
		s.Do(in.With(mach.Memory))
	case vec.Atomic:
		in.Op, in.Size, in.Tied = xadd, uint8(op.Result().Type.Elem.Bytes()), 1
		if what.Update == ir.Exchange {
			in.Op = xchg
		}
		return s.general(in.With(s.Reg(op.Args[2])))
	case vec.CAS:
		in.Op, in.Size, in.Clobbers = swapIf, uint8(op.Result().Type.Elem.Bytes()), 1<<rax.Number()
		return s.general(in.With(s.Reg(op.Args[2]), s.Reg(op.Args[3])))
	}
	return mach.None
}

func (s selector) load(in mach.Inst, t ir.Type, mask *ir.Value) mach.Reg {
	in, bytes := in.With(mach.Memory), t.Elem.Bytes()
	in.Size = s.size(t)
	switch {
	case s.ClassOf(t) == mach.General:
		in.Op, in.Size = [...]opcode{1: movzxb, 2: movzxw, 4: mov, 8: mov}[bytes], uint8(max(bytes, 4))
		return s.general(in)
	case t.IsScalar():
		in.Op = forScalar(vmovupsLoad, t.Elem)
		return s.vector(in)
	case !mask.IsTrue() && !s.avx512:
		in.Op = vmaskmovLoad + opcode(bytes/8)
		return s.vector(in.With(s.Reg(mask), mach.Memory))
	case !mask.IsTrue():
		in.Args[mach.MaskArg] = s.Reg(mask)
	}
	in.Op = [...]opcode{1: vpmovzxbd, 2: vpmovzxwd, 4: vmovupsLoad, 8: forFloats(vmovupsLoad, ir.F64)}[bytes]
	return s.vector(in)
}

func (s selector) store(in mach.Inst, x, mask *ir.Value, streams bool) {
	t, bytes, value := x.Type, x.Type.Elem.Bytes(), s.Reg(x)
	in.Op, in.Size = forFloats(vmovups, t.Elem), s.size(t)
	if !mask.IsTrue() && s.avx512 {
		in.Args[mach.MaskArg] = s.Reg(mask)
	}
	switch {
	case s.ClassOf(t) == mach.General:
		in.Op, in.Size = movStore, uint8(bytes)
	case t.IsScalar():
		in.Op = forScalar(vmovups, t.Elem)
	case t.Elem == ir.F16 && x.Is(ir.OpFConvert) && mask.IsTrue():
		in.Op, value = vcvtps2ph, s.Reg(x.Def.Args[0])
	case bytes < 4 && s.avx512:
		in.Op = [...]opcode{1: vpmovdb, 2: vpmovdw}[bytes]
	case bytes < 4:
		in.Op, in.Size, value = [...]opcode{1: forScalar(vmovups, ir.F64), 2: vmovups}[bytes], 16, s.compact(value, bytes)
	case !mask.IsTrue() && !s.avx512:
		in.Op, in.Args[1] = vmaskmovStore+opcode(bytes/8), s.Reg(mask)
	case streams && mask.IsTrue():
		in.Op = vmovntps
	}
	s.Do(in.With(value))
}

func (s selector) gather(in mach.Inst, op *ir.Op) mach.Reg {
	index, kind, mask := op.Args[1].Type.Elem, op.Result().Type.Elem, s.Reg(op.Args[2])
	if !s.avx512 && index.Bits() > kind.Bits() {
		mask = s.pack(mask, mask)
	}
	in.Op = ifWide(index, vgatherqps, vgatherdps) | ifWide(kind, w1, 0)
	in.Size, in.Traits = s.width(), in.Traits|mach.Early
	return s.vector(in.With(mask, s.Temp(s.ClassOf(op.Args[2].Type))))
}
