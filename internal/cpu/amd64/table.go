package amd64

import "github.com/tilego/tilego/internal/ir"

// An opcode is one number that holds all that the encoder must know of an instruction form: its last opcode byte,
// and these fields above it.
type opcode = uint64

const (
	map0F   opcode = 1 << 8
	map0F38 opcode = 2 << 8
	map0F3A opcode = 3 << 8
	p66     opcode = 1 << 10
	pF3     opcode = 2 << 10
	pF2     opcode = 3 << 10
	digit   opcode = 1 << 12 // three bits that stand in ModRM.reg

	// The bytes of a memory operand, by which EVEX scales a short displacement. The default is the vector's.
	readsHalf    opcode = 1 << 15
	readsQuarter opcode = 2 << 15
	readsElement opcode = 3 << 15

	layoutUnit opcode = 1 << 17
	layoutMask opcode = 31 * layoutUnit
)

const (
	w1        opcode = 1 << (22 + iota)
	evexW1           // W is set only in the EVEX form
	imm8             // ends with a byte of Inst.Imm
	evexOnly         //
	maskOp           // works on mask registers, and so is never EVEX
	commutes         // its first two sources can swap
	merges           // masked-off lanes are not zeroed
	byteReg          // has a byte register, which needs a REX prefix to be sil or dil
	locked           //
	streaming        // must be followed by a store fence some time
)

// The layouts say where operands go: r is ModRM.reg, v is VEX.vvvv, and m is ModRM.rm, a register or memory.
const (
	rvm         = iota * layoutUnit // r = v op m
	rm                              // r = op m
	mr                              // m = op r; m is memory if there is no Dst
	vm                              // v = op m
	mvr                             // memory = r under the mask v
	rmv                             // r = m op v
	compare                         // flags = r op m
	blendBy                         // rvm, with a third source in the immediate's place
	accumulate                      // r = r op (v, m)
	multiplyAdd                     // r is any of the three sources
	gather                          // r = memory by a vector of indices, through a copy of the mask
	onTiles                         // r, m and v are the tile registers in Inst.Imm, but m is memory if there is an address

	// The rest are not VEX or EVEX.

	intRM      // r = op m
	intBinary  // r = r op m, or flags = r op m
	intStore   // memory = r
	intImm     // m = m op imm32, or flags
	intUnary   // op m
	setIf      // r = 1 or 0 by the flags
	divide     // see encoder.divide
	mulHigh    // r = the upper half of a product
	swapIf     // compare and swap
	fixedBytes // three bytes
)

// Float instructions, in their form for packed f32. See forFloats.
const (
	vaddps      = 0x58 | map0F | commutes
	vmulps      = 0x59 | map0F | commutes
	vsubps      = 0x5c | map0F
	vminps      = 0x5d | map0F
	vdivps      = 0x5e | map0F
	vmaxps      = 0x5f | map0F
	vsqrtps     = 0x51 | map0F | rm
	vandps      = 0x54 | map0F | commutes
	vandnps     = 0x55 | map0F
	vorps       = 0x56 | map0F | commutes
	vxorps      = 0x57 | map0F | commutes
	vcmpps      = 0xc2 | map0F | imm8
	vucomiss    = 0x2e | map0F | compare | readsElement
	vmovmskps   = 0x50 | map0F | rm
	vmovupsLoad = 0x10 | map0F | rm
	vmovups     = 0x11 | map0F | mr
	vmovaps     = 0x28 | map0F | rm
	vmovntps    = 0x2b | map0F | mr | streaming
	vunpcklps   = 0x14 | map0F
	vunpckhps   = 0x15 | map0F
	vshufps     = 0xc6 | map0F | imm8
)

// Float instructions whose form for f64 sets W.
const (
	vfmadd213ps  = 0xa8 | map0F38 | p66 | multiplyAdd // add 1 for a scalar, 2 to negate the addend, 4 the product
	vrangeps     = 0x50 | map0F3A | p66 | imm8 | evexOnly | commutes
	vscalefps    = 0x2c | map0F38 | p66 | evexOnly
	vblendmps    = 0x65 | map0F38 | p66 | evexOnly | merges
	vgatherdps   = 0x92 | map0F38 | p66 | gather | readsElement | merges
	vgatherqps   = 0x93 | map0F38 | p66 | gather | readsElement | merges
	vcvttps2qq   = 0x7a | map0F | p66 | rm | evexOnly // from half a register, unless W is set
	vpcmpd       = 0x1f | map0F3A | p66 | imm8 | evexOnly
	vpcmpud      = 0x1e | map0F3A | p66 | imm8 | evexOnly
	vpsllvd      = 0x47 | map0F38 | p66
	vpsrlvd      = 0x45 | map0F38 | p66
	vpsravd      = 0x46 | map0F38 | p66
	vmovdToVec   = 0x6e | map0F | p66 | rm | readsElement
	vmovdFromVec = 0x7e | map0F | p66 | mr | readsElement
)

// Other vector instructions.
const (
	vroundps      = 0x08 | map0F3A | p66 | rm | imm8 // vrndscaleps in its EVEX form
	vroundpd      = 0x09 | map0F3A | p66 | rm | imm8 | evexW1
	vblendvps     = 0x4a | map0F3A | p66 | blendBy
	vblendvpd     = 0x4b | map0F3A | p66 | blendBy
	vblendps      = 0x0c | map0F3A | p66 | imm8
	vbroadcastss  = 0x18 | map0F38 | p66 | rm | readsElement
	vbroadcastsd  = 0x19 | map0F38 | p66 | rm | readsElement | evexW1
	vmaskmovLoad  = 0x2c | map0F38 | p66 // add 1 for f64, as for the next
	vmaskmovStore = 0x2e | map0F38 | p66 | mvr

	vcvtdq2ps  = 0x5b | map0F | rm
	vcvtqq2ps  = 0x5b | map0F | rm | w1 | evexOnly
	vcvtdq2pd  = 0xe6 | map0F | pF3 | rm | readsHalf
	vcvtqq2pd  = 0xe6 | map0F | pF3 | rm | w1 | evexOnly
	vcvttps2dq = 0x5b | map0F | pF3 | rm
	vcvttpd2dq = 0xe6 | map0F | p66 | rm | evexW1
	vcvtps2pd  = 0x5a | map0F | rm | readsHalf
	vcvtpd2ps  = 0x5a | map0F | p66 | rm | evexW1
	vcvtph2ps  = 0x13 | map0F38 | p66 | rm | readsHalf
	vcvtps2ph  = 0x1d | map0F3A | p66 | mr | imm8 | readsHalf
	vcvtsi2ss  = 0x2a | map0F | pF3 // W says that the integer is an i64, as for the next three
	vcvtsi2sd  = 0x2a | map0F | pF2
	vcvttss2si = 0x2c | map0F | pF3 | rm
	vcvttsd2si = 0x2c | map0F | pF2 | rm

	vpaddd     = 0xfe | map0F | p66 | commutes
	vpaddq     = 0xd4 | map0F | p66 | commutes | evexW1
	vpsubd     = 0xfa | map0F | p66
	vpsubq     = 0xfb | map0F | p66 | evexW1
	vpmulld    = 0x40 | map0F38 | p66 | commutes
	vpmuludq   = 0xf4 | map0F | p66 | commutes | evexW1
	vpand      = 0xdb | map0F | p66 | commutes
	vpandn     = 0xdf | map0F | p66
	vpor       = 0xeb | map0F | p66 | commutes
	vpxor      = 0xef | map0F | p66 | commutes
	vpminsd    = 0x39 | map0F38 | p66 | commutes
	vpminud    = 0x3b | map0F38 | p66 | commutes
	vpmaxsd    = 0x3d | map0F38 | p66 | commutes
	vpmaxud    = 0x3f | map0F38 | p66 | commutes
	vpabsd     = 0x1e | map0F38 | p66 | rm
	vpcmpeqd   = 0x76 | map0F | p66 | commutes
	vpcmpeqq   = 0x29 | map0F38 | p66 | commutes
	vpcmpgtd   = 0x66 | map0F | p66
	vpcmpgtq   = 0x37 | map0F38 | p66
	vpslld     = 0x72 | map0F | p66 | vm | imm8 | 6*digit
	vpsrld     = 0x72 | map0F | p66 | vm | imm8 | 2*digit
	vpsrad     = 0x72 | map0F | p66 | vm | imm8 | 4*digit
	vpsllq     = 0x73 | map0F | p66 | vm | imm8 | 6*digit | evexW1
	vpsrlq     = 0x73 | map0F | p66 | vm | imm8 | 2*digit | evexW1
	vpsraq     = vpsrad | w1 | evexOnly
	vpmaddubsw = 0x04 | map0F38 | p66
	vpmaddwd   = 0xf5 | map0F | p66 | commutes
	vpsraw     = 0x71 | map0F | p66 | vm | imm8 | 4*digit
	vpdpbusd   = 0x50 | map0F38 | p66 | accumulate // the VEX forms of these two need AVX-VNNI
	vpdpwssd   = 0x52 | map0F38 | p66 | accumulate
	vdpbf16ps  = 0x52 | map0F38 | pF3 | accumulate | evexOnly
	vpmovsxbd  = 0x21 | map0F38 | p66 | rm | readsQuarter
	vpmovsxwd  = 0x23 | map0F38 | p66 | rm | readsHalf
	vpmovsxdq  = 0x25 | map0F38 | p66 | rm | readsHalf
	vpmovzxbd  = 0x31 | map0F38 | p66 | rm | readsQuarter
	vpmovzxwd  = 0x33 | map0F38 | p66 | rm | readsHalf
	vpmovzxdq  = 0x35 | map0F38 | p66 | rm | readsHalf
	vpmovdb    = 0x31 | map0F38 | pF3 | mr | readsQuarter | evexOnly
	vpmovdw    = 0x33 | map0F38 | pF3 | mr | readsHalf | evexOnly

	vpshufb       = 0x00 | map0F38 | p66
	vpermilps     = 0x04 | map0F3A | p66 | rm | imm8
	vpermps       = 0x16 | map0F38 | p66 // the indices come first
	vpermpd       = 0x01 | map0F3A | p66 | rm | imm8 | w1
	vperm2f128    = 0x06 | map0F3A | p66 | imm8
	vshuff32x4    = 0x23 | map0F3A | p66 | imm8 | evexOnly
	valignd       = 0x03 | map0F3A | p66 | imm8 | evexOnly
	vpermt2ps     = 0x7f | map0F38 | p66 | accumulate | evexOnly
	vinsertf128   = 0x18 | map0F3A | p66 | imm8
	vextractf128  = 0x19 | map0F3A | p66 | mr | imm8 // vextractf32x4 in its EVEX form
	vinsertf32x8  = 0x1a | map0F3A | p66 | imm8 | evexOnly
	vextractf32x8 = 0x1b | map0F3A | p66 | mr | imm8 | evexOnly
)

// Instructions on mask registers. Those with two sources have a Size of 32, and the others of 16.
const (
	kandw        = 0x41 | map0F | maskOp
	kandnw       = 0x42 | map0F | maskOp
	korw         = 0x45 | map0F | maskOp
	kxorw        = 0x47 | map0F | maskOp
	kunpckbw     = 0x4b | map0F | p66 | maskOp
	kshiftrw     = 0x30 | map0F3A | p66 | rm | imm8 | w1 | maskOp
	kmovw        = 0x90 | map0F | rm | maskOp
	kmovwStore   = 0x91 | map0F | mr | maskOp
	kmovwFromInt = 0x92 | map0F | rm | maskOp
	kmovwToInt   = 0x93 | map0F | rm | maskOp
)

// The instructions of AMX, whose Size is 16. The index of an access is the distance between its rows.
const (
	ldtilecfg   = 0x49 | map0F38 | onTiles
	tilerelease = ldtilecfg // with no address
	tilezero    = 0x49 | map0F38 | pF2 | onTiles
	tileloadd   = 0x4b | map0F38 | pF2 | onTiles
	tileloaddt1 = 0x4b | map0F38 | p66 | onTiles
	tilestored  = 0x4b | map0F38 | pF3 | onTiles
	tdpbf16ps   = 0x5c | map0F38 | pF3 | onTiles
	tdpbssd     = 0x5e | map0F38 | pF2 | onTiles
)

// Instructions on general registers, whose Size is that of their operands.
const (
	add        = 0x03 | intBinary | commutes
	or         = 0x0b | intBinary | commutes
	and        = 0x23 | intBinary | commutes
	sub        = 0x2b | intBinary
	xor        = 0x33 | intBinary | commutes
	cmp        = 0x3b | intBinary
	test       = 0x85 | intBinary
	imul       = 0xaf | map0F | intBinary | commutes
	cmov       = 0x40 | map0F | intBinary // add the condition
	addImm     = 0x81 | intImm
	orImm      = 0x81 | intImm | 1*digit
	andImm     = 0x81 | intImm | 4*digit
	subImm     = 0x81 | intImm | 5*digit
	xorImm     = 0x81 | intImm | 6*digit
	cmpImm     = 0x81 | intImm | 7*digit
	imulImm    = 0x69 | intImm // r = m · imm32
	shlImm     = 0xc1 | intUnary | imm8 | 4*digit
	shrImm     = 0xc1 | intUnary | imm8 | 5*digit
	sarImm     = 0xc1 | intUnary | imm8 | 7*digit
	mul        = 0xf7 | intUnary | 4*digit
	div        = 0xf7 | intUnary | 6*digit
	idiv       = 0xf7 | intUnary | 7*digit
	pop        = 0x8f | intUnary // these two take 64 bits whatever their size
	jumpTo     = 0xff | intUnary | 4*digit
	prefetcht0 = 0x18 | map0F | intUnary | 1*digit
	prefetcht1 = 0x18 | map0F | intUnary | 2*digit
	shlx       = 0xf7 | map0F38 | p66 | rmv // these three are VEX, with W for 64 bits
	shrx       = 0xf7 | map0F38 | pF2 | rmv
	sarx       = 0xf7 | map0F38 | pF3 | rmv
	mov        = 0x8b | intRM
	lea        = 0x8d | intRM
	movzxb     = 0xb6 | map0F | intRM | byteReg
	movzxw     = 0xb7 | map0F | intRM
	movsxb     = 0xbe | map0F | intRM | byteReg
	movsxw     = 0xbf | map0F | intRM
	movsxd     = 0x63 | intRM
	popcnt     = 0xb8 | map0F | pF3 | intRM
	movStore   = 0x89 | intStore // for a byte, this and the next three are one less
	xchg       = 0x87 | intStore
	xadd       = 0xc1 | map0F | intStore | locked
	cmpxchg    = 0xb1 | map0F | intStore | locked
	setcc      = 0x90 | map0F | intUnary | byteReg // add the condition
	sfence     = 0xf8 | fixedBytes
)

// forFloats returns the form for a kind of an instruction on packed f32.
func forFloats(op opcode, k ir.Kind) opcode {
	if k.Bits() == 64 {
		return op | p66 | evexW1
	}
	return op
}

// forScalar returns the form for one f32 or f64 of an instruction on packed f32.
func forScalar(op opcode, k ir.Kind) opcode {
	if k.Bits() == 64 {
		return op | pF2 | evexW1 | readsElement
	}
	return op | pF3 | readsElement
}

// ifWide returns wide for a kind of 64 bits, and otherwise narrow.
func ifWide(k ir.Kind, wide, narrow opcode) opcode {
	if k.Bits() == 64 {
		return wide
	}
	return narrow
}

// The conditions on the flags.
const (
	ifBelow        = 0x2
	ifAboveOrEqual = 0x3
	ifEqual        = 0x4
	ifNotEqual     = 0x5
	ifBelowOrEqual = 0x6
	ifAbove        = 0x7
	ifLess         = 0xc
	ifNotLess      = 0xd
	ifNotGreater   = 0xe
	ifGreater      = 0xf
)
