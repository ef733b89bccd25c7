package arm64

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"

	"github.com/tilego/tilego/internal/cpu/mach"
)

// The general registers with fixed roles. The encoder has x16 and x17 to itself.
var (
	x0  = mach.Real(mach.General, 0)
	x16 = mach.Real(mach.General, 16)
	x17 = mach.Real(mach.General, 17)
	sp  = mach.Real(mach.General, 31) // or zero, in most instructions
)

// maxText is as far as a conditional branch and the load of a constant reach.
const maxText = 1 << 20

type encoder struct {
	*mach.Text
	consts []string
	pause  int64 // the label
}

// Encode writes f between the prologue and the epilogue of an AAPCS64 function.
func (target) Encode(f *mach.Func) (mach.Code, error) {
	var saved []mach.Reg
	for n := range uint8(9) {
		saved = append(saved, mach.Real(mach.General, 19+n))
	}
	for n := range uint8(8) {
		saved = append(saved, mach.Real(mach.Vector, 8+n))
	}
	placeOf := func(i int) mach.Mem { return mach.InFrame(int32(f.Frame + 16*i)) }
	frame, program := f.Frame+16*len(saved), f.NewLabel()
	leave, pause, resume := f.NewLabel(), f.NewLabel(), f.NewLabel()
	e := &encoder{mach.NewText(f), f.Consts, pause}

	e.word(wideInts|addImm, x17, sp)
	e.loadInt(x16, uint64(frame))
	e.word(wideInts|sub, x16, x17, x16)
	e.word(roundDown, sp, x16)
	e.store(x17, mach.InFrame(mach.FrameOuter))
	e.store(x0, mach.InFrame(mach.FrameCall))
	for i, r := range saved {
		e.store(r, placeOf(i))
	}
	e.word(ldrx|mach.CallPoll<<10, x17, x0)
	e.store(x17, mach.InFrame(mach.FramePoll))
	e.word(ldrx|mach.CallPaused<<10, x17, x0)
	e.branch(wideInts|cbnz|opcode(x17.Number()), resume)
	e.Place(program)
	for _, in := range f.Insts {
		e.instruction(in)
	}
	e.Place(mach.ExitLabel)
	e.load(x0, mach.InFrame(mach.FrameCall))
	const count = mach.CallCount << 10
	e.word(ldrx|count, x17, x0)
	e.word(wideInts|subImm|1<<10, x17, x17)
	e.word(ldrx&^loads|count, x17, x0)
	e.branch(wideInts|cbnz|opcode(x17.Number()), program)
	e.Place(leave)
	for i, r := range saved {
		e.load(r, placeOf(i))
	}
	e.load(x17, mach.InFrame(mach.FrameOuter))
	e.word(wideInts|addImm, sp, x17)
	e.word(ret)

	e.Place(pause) // CallPaused holds the address at which to go on
	for _, save := range f.Saves {
		e.instruction(save)
	}
	e.load(x0, mach.InFrame(mach.FrameCall))
	e.word(ldrx&^loads|mach.CallPaused<<10, x17, x0)
	e.branch(b, leave)
	e.Place(resume)
	e.word(ldrx&^loads|mach.CallPaused<<10, sp, x0)
	for _, save := range f.Saves {
		e.instruction(save.Undone())
	}
	e.word(br, mach.None, x17)

	code := e.Finish(frame+64, func(code []byte, distance int) {
		binary.LittleEndian.PutUint32(code, uint32(withDistance(opcode(binary.LittleEndian.Uint32(code)), distance/4)))
	})
	if len(code.Text) > maxText {
		return mach.Code{}, fmt.Errorf("the kernel takes %d bytes of arm64 code, and at most %d can be addressed", len(code.Text), maxText)
	}
	return code, nil
}

func withDistance(op opcode, words int) opcode {
	if op == b {
		return op | opcode(words)&(1<<26-1)
	}
	return op | opcode(words)&(1<<19-1)<<5
}

// word writes op with registers in its fields d, n, m and a. A field whose register is None stays as it is.
func (e *encoder) word(op opcode, fields ...mach.Reg) {
	for i, r := range fields {
		if r != mach.None {
			op |= opcode(r.Number()) << [...]int{0, 5, 16, 10}[i]
		}
	}
	e.Bytes = binary.LittleEndian.AppendUint32(e.Bytes, uint32(op))
}

func (e *encoder) branch(op opcode, label int64) {
	e.ReferToLabel(len(e.Bytes), label)
	e.word(op)
}

func (e *encoder) instruction(in mach.Inst) {
	switch in.Kind {
	case mach.Plain:
		e.plain(in)
	case mach.Move:
		e.move(in)
	case mach.Spill:
		e.store(in.Args[0], in.Mem)
	case mach.Poll:
		if in.Imm != mach.Always {
			e.load(x16, mach.InFrame(mach.FramePoll))
			e.word(ldrx, x16, x16)
			e.word(withDistance(tbzSign, 3), x16)
		}
		e.word(withDistance(adr, 2), x17)
		e.branch(b, e.pause)
	case mach.Label:
		e.Place(in.Imm)
	case mach.Jump:
		e.branch(b, in.Imm)
	case mach.Branch:
		e.branch(bIf+opcode(in.Cond), in.Imm)
	}
}

func (e *encoder) plain(in mach.Inst) {
	x, y, z := in.Args[0], in.Args[1], in.Args[2]
	switch layout := in.Op & layoutMask; {
	case layout == plain:
		e.word(in.Op, in.Dst, x, y, z)
	case layout == transfer:
		e.transfer(in, max(in.Dst, x))
	case layout == exclusive:
		e.update(in, x, y)
	case layout == accumulate || in.Dst == x:
		e.word(in.Op, in.Dst, y, z)
	case in.Dst == y:
		e.word(vbif, in.Dst, z, x)
	default:
		e.word(vbit, in.Dst, y, x)
	}
}

func (e *encoder) move(in mach.Inst) {
	from, isVector := in.Args[0], in.Dst.Class() == mach.Vector
	switch {
	case from != mach.Memory && isVector:
		e.word(vorr, in.Dst, from, from)
	case from != mach.Memory:
		e.word(wideInts|orr, in.Dst, sp, from)
	case in.Mem.Place != mach.Pool:
		e.load(in.Dst, in.Mem)
	case !isVector:
		e.loadInt(in.Dst, binary.LittleEndian.Uint64([]byte(e.consts[in.Mem.Disp])))
	case strings.Trim(e.consts[in.Mem.Disp], "\x00") == "":
		e.word(vzero, in.Dst)
	default:
		e.ReferToConst(len(e.Bytes), in.Mem.Disp)
		e.word(ldrLiteral, in.Dst)
	}
}

// loadInt sets 16 bits at a time, and skips those that are all copies of the sign.
func (e *encoder) loadInt(dst mach.Reg, n uint64) {
	sign := uint64(int64(n) >> 63)
	e.word(either[opcode](sign == 0, movz, movn)|(n^sign)&0xffff<<5, dst)
	for place := opcode(1); place < 4; place++ {
		if part := n >> (16 * place) & 0xffff; part != sign&0xffff {
			e.word(movk|place<<21|part<<5, dst)
		}
	}
}

// whole returns the load of all of a register.
func whole(r mach.Reg, from mach.Mem) mach.Inst {
	size := either[uint8](r.Class() == mach.Vector, 16, 8)
	return mach.Inst{Op: loadsOf[r.Class()][size], Size: size, Mem: from}
}

func (e *encoder) load(r mach.Reg, from mach.Mem) { e.transfer(whole(r, from), r) }

func (e *encoder) store(r mach.Reg, to mach.Mem) {
	in := whole(r, to)
	in.Op &^= loads
	e.transfer(in, r)
}

// transfer writes a load or a store of r in the first of three forms that can hold its address.
func (e *encoder) transfer(in mach.Inst, r mach.Reg) {
	const unsignedOffset, byRegister, scaled = 1 << 24, 0x00206800, 1 << 12
	base, index, disp, size := in.Args[mach.Base], in.Args[mach.Index], in.Mem.Disp, int32(in.Size)
	if in.Mem.Place == mach.Frame {
		base = sp
	}
	switch other := in.Op &^ unsignedOffset; {
	case index != mach.None:
		e.word(other|byRegister|either[opcode](in.Mem.Scale > 1, scaled, 0), r, base, index)
	case isScaled(disp, size):
		e.word(in.Op|opcode(disp/size)<<10, r, base)
	case isNear(disp, size):
		e.word(other|opcode(disp&511)<<12, r, base)
	default:
		e.loadInt(x16, uint64(disp))
		e.word(other|byRegister, r, base, x16)
	}
}

// The Imm of an exclusive update of memory by x. An addition has a temporary as y, and a swap the expected value.
const (
	exchanges = iota
	adds
	comparesAndSwaps
)

// update writes a loop of an exclusive load and store, between barriers that order it with every other access.
func (e *encoder) update(in mach.Inst, x, y mach.Reg) {
	address, size := in.Args[mach.Base], opcode(bits.TrailingZeros8(in.Size))<<30
	if in.Mem.Disp != 0 {
		e.loadInt(x16, uint64(in.Mem.Disp))
		e.word(wideInts|add, x16, address, x16)
		address = x16
	}
	e.word(dmb)
	retry := len(e.Bytes)
	e.word(ldxrb|size, in.Dst, address)
	switch in.Imm {
	case adds:
		e.word(wideInts|add, y, in.Dst, x)
		x = y
	case comparesAndSwaps:
		e.word([...]opcode{1: cmpByte, 2: cmpHalf, 4: cmp, 8: wideInts | cmp}[in.Size], mach.None, in.Dst, y)
		e.word(withDistance(bIf+ifNotEqual, 3))
	}
	e.word(stlxrb|size, x, address, x17)
	e.word(withDistance(cbnz, (retry-len(e.Bytes))/4), x17)
	e.word(dmb)
}
