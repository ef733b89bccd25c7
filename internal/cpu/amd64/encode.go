package amd64

import (
	"encoding/binary"

	"github.com/tilego/tilego/internal/cpu/mach"
)

// The general registers with fixed roles.
const (
	rax = mach.Reg(1 + iota)
	_
	rdx
	rbx
	rsp
	rbp
	_
	rdi
	_
	_
	_
	_
	r12
	r13
	r14
	r15
)

type encoder struct {
	*mach.Text
	consts  []string
	width   uint8 // of a vector register, in bytes
	streams bool
	pause   int64 // the label
}

func (e *encoder) emit(bytes ...byte) { e.Bytes = append(e.Bytes, bytes...) }

func (e *encoder) emit32(n int32) { e.Bytes = binary.LittleEndian.AppendUint32(e.Bytes, uint32(n)) }

// plain writes an instruction of the table.
func (e *encoder) plain(in mach.Inst) {
	x, y, z := in.Args[0], in.Args[1], in.Args[2]
	layout := in.Op & layoutMask
	if in.Op&commutes != 0 && (x == mach.Memory || layout == intBinary && x != in.Dst) {
		x, y = y, x
	}
	e.streams = e.streams || in.Op&streaming != 0
	switch layout {
	case rvm:
		e.vector(&in, in.Dst, x, y)
	case rm:
		e.vector(&in, in.Dst, mach.None, x)
	case mr:
		if in.Dst == mach.None {
			e.vector(&in, x, mach.None, mach.Memory)
		} else {
			e.vector(&in, x, mach.None, in.Dst)
		}
	case vm:
		e.vector(&in, digitOf(in.Op), in.Dst, x)
	case mvr:
		e.vector(&in, x, y, mach.Memory)
	case rmv:
		e.vector(&in, in.Dst, y, x)
	case compare:
		e.vector(&in, x, mach.None, y)
	case blendBy:
		in.Op, in.Imm = in.Op|imm8, int64(z.Number())<<4
		e.vector(&in, in.Dst, x, y)
	case accumulate:
		e.vector(&in, in.Dst, y, z)
	case multiplyAdd:
		e.multiplyAdd(in, x, y, z)
	case gather:
		e.gather(in, x, y)
	case onTiles:
		e.onTiles(in)
	default:
		e.general(in, x, y)
	}
}

func (e *encoder) general(in mach.Inst, x, y mach.Reg) {
	switch in.Op & layoutMask {
	case intRM:
		e.legacy(&in, in.Dst, x)
	case intBinary:
		in.Op += opcode(in.Cond)
		e.legacy(&in, x, y)
	case intStore:
		if in.Size == 1 {
			in.Op = (in.Op - 1) | byteReg
		}
		e.legacy(&in, x, mach.Memory)
	case intImm:
		reg := digitOf(in.Op)
		if in.Op == imulImm {
			reg = in.Dst
		}
		if in.Imm == int64(int8(in.Imm)) {
			in.Op = (in.Op + 2) | imm8
		}
		e.legacy(&in, reg, x)
	case intUnary:
		e.legacy(&in, digitOf(in.Op), x)
	case setIf:
		e.op(setcc+opcode(in.Cond), 4, mach.None, in.Dst)
		e.op(movzxb, 4, in.Dst, in.Dst)
	case divide:
		e.divide(in, x, y)
	case mulHigh:
		e.op(mov, 8, rax, x)
		e.op(mul, in.Size, mach.None, y)
		e.op(mov, 8, in.Dst, rdx)
	case swapIf:
		e.op(mov, 8, rax, x)
		in.Op = cmpxchg
		e.general(in, y, mach.None)
		e.op(mov, 8, in.Dst, rax)
	case fixedBytes:
		e.emit(0x0f, 0xae, byte(in.Op))
	}
}

// op writes an instruction on registers.
func (e *encoder) op(op opcode, size uint8, dst mach.Reg, sources ...mach.Reg) {
	e.plain(mach.Inst{Op: op, Size: size, Dst: dst}.With(sources...))
}

func digitOf(op opcode) mach.Reg { return mach.Real(mach.General, uint8(op/digit&7)) }

// multiplyAdd picks the form that overwrites the source in Dst, and that has the memory operand last.
func (e *encoder) multiplyAdd(in mach.Inst, x, y, addend mach.Reg) {
	if x == mach.Memory || addend != in.Dst && x != in.Dst {
		x, y = y, x
	}
	switch {
	case addend == in.Dst:
		in.Op += 0x10 // 231
		e.vector(&in, in.Dst, x, y)
	case y == mach.Memory:
		in.Op -= 0x10 // 132
		e.vector(&in, in.Dst, addend, y)
	default:
		e.vector(&in, in.Dst, y, addend)
	}
}

// gather clears Dst, and copies the mask to a register that the instruction may clear.
func (e *encoder) gather(in mach.Inst, mask, copied mach.Reg) {
	e.op(vxorps, 16, in.Dst, in.Dst, in.Dst)
	e.move(mach.Inst{Dst: copied}.With(mask))
	if copied.Class() == mach.Mask {
		in.Args[mach.MaskArg], copied = copied, mach.None
	}
	e.vector(&in, in.Dst, copied, mach.Memory)
}

// The Imm of a division.
const (
	signed    = 1
	remainder = 2
)

// divide steps round the divisors that can fault: 0, and −1, for which the quotient is a product.
func (e *encoder) divide(in mach.Inst, x, y mach.Reg) {
	e.op(mov, 8, rax, x)
	if in.Imm&signed == 0 {
		e.op(xor, 4, rdx, rdx, rdx)
		e.op(test, in.Size, mach.None, y, y)
		done := e.shortJump(jumpIf + ifEqual)
		e.op(div, in.Size, mach.None, y)
		done()
	} else {
		e.plain(mach.Inst{Op: lea, Size: 8, Dst: rdx, Mem: mach.Mem{Place: mach.Address, Disp: 1}, Args: [6]mach.Reg{mach.Memory, mach.Base: y}})
		e.plain(mach.Inst{Op: cmpImm, Size: in.Size, Imm: 1}.With(rdx))
		ordinary := e.shortJump(jumpIf + ifAbove)
		e.op(imul, in.Size, rax, rax, y)
		e.op(xor, 4, rdx, rdx, rdx)
		done := e.shortJump(jump)
		ordinary()
		e.emit(0x40|in.Size&8, 0x99) // cdq or cqo
		e.op(idiv, in.Size, mach.None, y)
		done()
	}
	if in.Imm&remainder != 0 {
		e.op(mov, 8, in.Dst, rdx)
	} else {
		e.op(mov, 8, in.Dst, rax)
	}
}

// The opcodes of short jumps.
const (
	jump   = 0xeb
	jumpIf = 0x70 // add the condition
)

// shortJump writes a jump to just ahead, and returns the function that lands it.
func (e *encoder) shortJump(code byte) (land func()) {
	e.emit(code, 0)
	from := len(e.Bytes)
	return func() { e.Bytes[from-1] = byte(len(e.Bytes) - from) }
}

// number returns a register's number, or zero for anything else.
func number(r mach.Reg) byte {
	if r <= mach.None {
		return 0
	}
	return r.Number()
}

// extensions returns the numbers of which the prefix holds the upper bits, for its fields X and B.
func extensions(in *mach.Inst, m mach.Reg) (index, base byte) {
	if m != mach.Memory {
		return 0, number(m)
	}
	return number(in.Args[mach.Index]), number(in.Args[mach.Base])
}

func (e *encoder) legacy(in *mach.Inst, r, m mach.Reg) {
	if in.Op&locked != 0 {
		e.emit(0xf0)
	}
	if in.Size == 2 {
		e.emit(0x66)
	}
	if in.Op&pF2 == pF3 {
		e.emit(0xf3)
	}
	index, base := extensions(in, m)
	if rex := in.Size&8 | number(r)>>3<<2 | index>>3<<1 | base>>3; rex != 0 || in.Op&byteReg != 0 {
		e.emit(0x40 | rex)
	}
	if in.Op&map0F != 0 {
		e.emit(0x0f)
	}
	e.operands(in, r, m, 1)
}

// vector writes a VEX prefix where that can say it all, and otherwise an EVEX one.
func (e *encoder) vector(in *mach.Inst, r, v, m mach.Reg) {
	op, mask := in.Op, number(in.Args[mach.MaskArg])
	reg, vvvv := number(r), number(v)
	index, base := extensions(in, m)
	opMap, prefix := byte(op>>8&3), byte(op>>10&3)
	w := bit(op&w1 != 0)
	fitsVEX := op&evexOnly == 0 && in.Size < 64 && mask == 0 && !in.Mem.Broadcast && reg|vvvv|index|base < 16 && r.Class() != mach.Mask
	if e.width < 64 && (!fitsVEX || op&maskOp != 0) {
		panic("an instruction of AVX-512 in code for AVX2") // which would run unnoticed on most machines that test it
	}
	if fitsVEX || op&maskOp != 0 {
		last := ^vvvv&15<<3 | bit(in.Size == 32)<<2 | prefix
		if index|base < 8 && w == 0 && opMap == 1 {
			e.emit(0xc5, ^reg&8<<4|last)
		} else {
			e.emit(0xc4, ^reg&8<<4|^index&8<<3|^base&8<<2|opMap, w<<7|last)
		}
		e.operands(in, r, m, 1)
		return
	}

	w |= bit(op&evexW1 != 0)
	vHigh := (vvvv | index) & 16 // a vector of indices borrows the upper bit of vvvv
	if m != mach.Memory {
		index = base >> 1 // and a register in rm borrows that of the index
	}
	zeroes := bit(mask != 0 && op&merges == 0 && in.Dst != mach.None && in.Dst.Class() == mach.Vector)
	e.emit(0x62, ^reg&8<<4|^index&8<<3|^base&8<<2|^reg&16|opMap, w<<7|^vvvv&15<<3|4|prefix,
		zeroes<<7|in.Size/32<<5|bit(in.Mem.Broadcast)<<4|^vHigh&16>>1|mask)
	unit := int32(in.Size)
	switch reads := op & readsElement; {
	case reads == readsElement || in.Mem.Broadcast:
		unit = 4 << w
	case reads == readsHalf:
		unit /= 2
	case reads == readsQuarter:
		unit /= 4
	}
	e.operands(in, r, m, unit)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// operands writes all from the last opcode byte on. A short displacement counts in units.
func (e *encoder) operands(in *mach.Inst, r, m mach.Reg, unit int32) {
	immediate := int32(bit(in.Op&imm8 != 0))
	if immediate == 0 && in.Op&layoutMask == intImm {
		immediate = 4
	}
	e.emit(byte(in.Op))
	switch reg := number(r) & 7 << 3; {
	case m != mach.Memory:
		e.emit(0xc0 | reg | number(m)&7)
	case in.Mem.Place == mach.Pool:
		e.emit(reg | 5)
		e.ReferToConst(len(e.Bytes), in.Mem.Disp)
		e.emit32(-4 - immediate)
	default:
		e.address(in, reg, unit)
	}
	switch immediate {
	case 1:
		e.emit(byte(in.Imm))
	case 4:
		e.emit32(int32(in.Imm))
	}
}

func (e *encoder) address(in *mach.Inst, reg byte, unit int32) {
	const sib, noIndex = 4, 4
	base, index, disp := number(in.Args[mach.Base])&7, in.Args[mach.Index], in.Mem.Disp
	if in.Mem.Place == mach.Frame {
		base = rsp.Number()
	}
	mod := byte(0x80)
	if disp == 0 && base != rbp.Number() {
		mod = 0
	} else if disp%unit == 0 && disp/unit == int32(int8(disp/unit)) {
		mod = 0x40
	}
	switch {
	case index != mach.None:
		e.emit(mod|reg|sib, [...]byte{2: 1, 4: 2, 8: 3}[in.Mem.Scale]<<6|index.Number()&7<<3|base)
	case base == sib:
		e.emit(mod|reg|sib, noIndex<<3|base)
	default:
		e.emit(mod | reg | base)
	}
	switch mod {
	case 0x40:
		e.emit(byte(disp / unit))
	case 0x80:
		e.emit32(disp)
	}
}
