package amd64

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/cpu/mach"
)

// Encode writes f between the prologue and the epilogue of a System V function.
func (t target) Encode(f *mach.Func) (mach.Code, error) {
	saved := []mach.Reg{rbx, rbp, r12, r13, r14, r15}
	program := f.NewLabel()
	e := &encoder{Text: mach.NewText(f), consts: f.Consts, width: uint8(t.isa.Bytes())}

	for _, r := range saved {
		e.withRegister(0x50, r, 4) // push
	}
	e.op(mov, 8, rax, rsp)
	e.plain(mach.Inst{Op: subImm, Size: 8, Imm: int64(f.Frame)}.With(rsp))
	e.plain(mach.Inst{Op: andImm, Size: 8, Imm: -64}.With(rsp))
	e.spill(mach.Inst{Mem: mach.InFrame(mach.FrameOuter)}.With(rax))
	e.spill(mach.Inst{Mem: mach.InFrame(mach.FrameCall)}.With(rdi))
	e.Place(program)
	for _, in := range f.Insts {
		e.instruction(in)
	}
	e.Place(mach.ExitLabel)
	e.move(mach.Inst{Dst: rdi, Mem: mach.InFrame(mach.FrameCall)}.With(mach.Memory))
	count := mach.Mem{Place: mach.Address, Disp: 8 * mach.CallCount}
	e.plain(mach.Inst{Op: subImm, Size: 8, Imm: 1, Mem: count, Args: [6]mach.Reg{mach.Memory, mach.Base: rdi}})
	e.jump(mach.Inst{Kind: mach.Branch, Cond: ifNotEqual, Imm: program})
	if e.streams {
		e.op(sfence, 0, mach.None)
	}
	e.move(mach.Inst{Dst: rsp, Mem: mach.InFrame(mach.FrameOuter)}.With(mach.Memory))
	for _, r := range slices.Backward(saved) {
		e.withRegister(0x58, r, 4) // pop
	}
	e.emit(0xc5, 0xf8, 0x77, 0xc3) // vzeroupper, ret

	return e.Finish(f.Frame+64+8*(len(saved)+1), func(code []byte, distance int) {
		binary.LittleEndian.PutUint32(code, binary.LittleEndian.Uint32(code)+uint32(distance))
	}), nil
}

func (e *encoder) instruction(in mach.Inst) {
	switch in.Kind {
	case mach.Plain:
		e.plain(in)
	case mach.Move:
		e.move(in)
	case mach.Spill:
		e.spill(in)
	case mach.Label:
		if in.Traits&mach.Aligned != 0 {
			e.pad(-len(e.Bytes) & 31)
		}
		e.Place(in.Imm)
	default:
		e.jump(in)
	}
}

// withRegister writes an instruction whose opcode holds its register.
func (e *encoder) withRegister(code byte, r mach.Reg, size uint8) {
	if rex := size&8 | r.Number()>>3; rex != 0 {
		e.emit(0x40 | rex)
	}
	e.emit(code | r.Number()&7)
}

func (e *encoder) move(in mach.Inst) {
	var constant string
	if in.Mem.Place == mach.Pool {
		constant = e.consts[in.Mem.Disp]
	}
	switch class := in.Dst.Class(); {
	case class == mach.General && constant != "":
		e.loadInt(in.Dst, binary.LittleEndian.Uint64([]byte(constant)))
		return
	case class == mach.General:
		in.Op, in.Size = mov, 8
	case class == mach.Mask:
		in.Op, in.Size = kmovw, 16
	case constant != "" && strings.Trim(constant, "\x00") == "":
		in = mach.Inst{Op: vxorps, Size: 16, Dst: in.Dst}.With(in.Dst, in.Dst)
	case in.Args[0] == mach.Memory:
		in.Op, in.Size = vmovupsLoad, e.width
	default:
		in.Op, in.Size = vmovaps, e.width
	}
	e.plain(in)
}

// loadInt does without xor, which would change the flags.
func (e *encoder) loadInt(dst mach.Reg, bits uint64) {
	const movImm = 0xb8
	if bits <= math.MaxUint32 {
		e.withRegister(movImm, dst, 4)
		e.emit32(int32(bits))
	} else {
		e.withRegister(movImm, dst, 8)
		e.Bytes = binary.LittleEndian.AppendUint64(e.Bytes, bits)
	}
}

func (e *encoder) spill(in mach.Inst) {
	switch in.Args[0].Class() {
	case mach.General:
		in.Op, in.Size = movStore, 8
	case mach.Mask:
		in.Op, in.Size = kmovwStore, 16
	default:
		in.Op, in.Size = vmovups, e.width
	}
	e.plain(in)
}

func (e *encoder) jump(in mach.Inst) {
	short, near := byte(jump), []byte{0xe9}
	if in.Kind == mach.Branch {
		short, near = jumpIf+byte(in.Cond), []byte{0x0f, 0x80 + byte(in.Cond)}
	}
	if back := e.Placed(in.Imm); back >= 0 && back-len(e.Bytes)-2 >= math.MinInt8 {
		e.emit(short, byte(back-len(e.Bytes)-2))
		return
	}
	e.emit(near...)
	e.ReferToLabel(len(e.Bytes), in.Imm)
	e.emit32(-4)
}

// pad writes n bytes that do nothing, in the long forms that the processor manuals recommend.
func (e *encoder) pad(n int) {
	nops := [...]string{
		1: "\x90",
		2: "\x66\x90",
		3: "\x0f\x1f\x00",
		4: "\x0f\x1f\x40\x00",
		5: "\x0f\x1f\x44\x00\x00",
		6: "\x66\x0f\x1f\x44\x00\x00",
		7: "\x0f\x1f\x80\x00\x00\x00\x00",
		8: "\x0f\x1f\x84\x00\x00\x00\x00\x00",
	}
	for ; n > 0; n -= 8 {
		e.Bytes = append(e.Bytes, nops[min(n, 8)]...)
	}
}
