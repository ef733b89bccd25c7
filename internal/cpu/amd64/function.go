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
	program, leave, pause, resume := f.NewLabel(), f.NewLabel(), f.NewLabel(), f.NewLabel()
	e := &encoder{Text: mach.NewText(f), consts: f.Consts, width: uint8(t.isa.Bytes()), pause: pause}

	for _, r := range saved {
		e.withRegister(0x50, r, 4) // push
	}
	e.op(mov, 8, rax, rsp)
	e.plain(mach.Inst{Op: subImm, Size: 8, Imm: int64(f.Frame)}.With(rsp))
	e.plain(mach.Inst{Op: andImm, Size: 8, Imm: -64}.With(rsp))
	e.spill(mach.Inst{Mem: mach.InFrame(mach.FrameOuter)}.With(rax))
	e.spill(mach.Inst{Mem: mach.InFrame(mach.FrameCall)}.With(rdi))
	e.plain(onCall(mach.CallPoll, mach.Inst{Op: mov, Dst: rax}))
	e.spill(mach.Inst{Mem: mach.InFrame(mach.FramePoll)}.With(rax))
	hasTiles := usesTiles(f)
	if hasTiles {
		e.plain(configureTiles(f))
	}
	e.plain(onCall(mach.CallPaused, mach.Inst{Op: cmpImm}))
	e.jump(mach.Inst{Kind: mach.Branch, Cond: ifNotEqual, Imm: resume})
	e.Place(program)
	for _, in := range f.Insts {
		e.instruction(in)
	}
	e.Place(mach.ExitLabel)
	e.move(mach.Inst{Dst: rdi, Mem: mach.InFrame(mach.FrameCall)}.With(mach.Memory))
	e.plain(onCall(mach.CallCount, mach.Inst{Op: subImm, Imm: 1}))
	e.jump(mach.Inst{Kind: mach.Branch, Cond: ifNotEqual, Imm: program})
	e.Place(leave)
	if e.streams {
		e.op(sfence, 0, mach.None)
	}
	if hasTiles {
		e.op(tilerelease, 16, mach.None)
	}
	e.move(mach.Inst{Dst: rsp, Mem: mach.InFrame(mach.FrameOuter)}.With(mach.Memory))
	for _, r := range slices.Backward(saved) {
		e.withRegister(0x58, r, 4) // pop
	}
	e.emit(0xc5, 0xf8, 0x77, 0xc3) // vzeroupper, ret

	after := mach.Inst{Size: 4, Mem: mach.InFrame(mach.FrameAfter)}
	e.Place(pause)
	after.Op = pop
	e.plain(after.With(mach.Memory))
	for _, save := range f.Saves {
		e.spill(save)
	}
	e.move(mach.Inst{Dst: rdi, Mem: mach.InFrame(mach.FrameCall)}.With(mach.Memory))
	e.plain(onCall(mach.CallPaused, mach.Inst{Op: orImm, Imm: 1}))
	e.jump(mach.Inst{Imm: leave})
	e.Place(resume)
	e.plain(onCall(mach.CallPaused, mach.Inst{Op: andImm}))
	for _, save := range f.Saves {
		e.move(save.Undone())
	}
	after.Op = jumpTo
	e.plain(after.With(mach.Memory))

	return e.Finish(f.Frame+64+8*(len(saved)+1), func(code []byte, distance int) {
		binary.LittleEndian.PutUint32(code, binary.LittleEndian.Uint32(code)+uint32(distance))
	}), nil
}

// onCall makes a word of the call block, whose address is in rdi, the source of in.
func onCall(word int32, in mach.Inst) mach.Inst {
	in.Size, in.Mem, in.Args[mach.Base] = 8, mach.Mem{Place: mach.Address, Disp: 8 * word}, rdi
	return in.With(mach.Memory)
}

func (e *encoder) poll(in mach.Inst) {
	if in.Imm == mach.Always {
		e.callPause()
		return
	}
	temp := in.Args[0]
	e.move(mach.Inst{Dst: temp, Mem: mach.InFrame(mach.FramePoll)}.With(mach.Memory))
	e.plain(mach.Inst{Op: cmpImm, Size: 8, Mem: mach.Mem{Place: mach.Address}, Args: [6]mach.Reg{mach.Memory, mach.Base: temp}})
	goOn := e.shortJump(jumpIf + ifNotLess)
	e.callPause()
	goOn()
}

func (e *encoder) callPause() {
	const call = 0xe8
	e.emit(call)
	e.ReferToLabel(len(e.Bytes), e.pause)
	e.emit32(-4)
}

func (e *encoder) instruction(in mach.Inst) {
	switch in.Kind {
	case mach.Plain:
		e.plain(in)
	case mach.Move:
		e.move(in)
	case mach.Spill:
		e.spill(in)
	case mach.Poll:
		e.poll(in)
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
