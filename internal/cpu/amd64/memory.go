package amd64

import (
	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
)

func memoryOp(s selector, what vec.Intrinsic, op *ir.Op) mach.Reg {
	in := s.at(mach.Inst{}, op)
	if what.Effects()&ir.Writes != 0 {
		in.Traits = mach.Effect
	}
	switch what.Op {
	case vec.Load:
		return loadOp(s, in, op.Result().Type, op.Args[2])
	case vec.Gather:
		return gatherOp(s, in, op)
	case vec.Store:
		store(s, in, op.Args[3], op.Args[2], what.Streaming)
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

func loadOp(s selector, in mach.Inst, t ir.Type, mask *ir.Value) mach.Reg {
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

func store(s selector, in mach.Inst, x, mask *ir.Value, streams bool) {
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
		in.Op, in.Size, value = [...]opcode{1: forScalar(vmovups, ir.F64), 2: vmovups}[bytes], 16, compact(s, value, bytes)
	case !mask.IsTrue() && !s.avx512:
		in.Op, in.Args[1] = vmaskmovStore+opcode(bytes/8), s.Reg(mask)
	case streams && mask.IsTrue():
		in.Op = vmovntps
	}
	s.Do(in.With(value))
}

func gatherOp(s selector, in mach.Inst, op *ir.Op) mach.Reg {
	index, kind, mask := op.Args[1].Type.Elem, op.Result().Type.Elem, s.Reg(op.Args[2])
	if !s.avx512 && index.Bits() > kind.Bits() {
		mask = pack(s, mask, mask)
	}
	in.Op = ifWide(index, vgatherqps, vgatherdps) | ifWide(kind, w1, 0)
	in.Size, in.Traits = s.width(), in.Traits|mach.Early
	return s.vector(in.With(mask, s.Temp(s.ClassOf(op.Args[2].Type))))
}
