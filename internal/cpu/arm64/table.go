package arm64

import "github.com/tilego/tilego/internal/ir"

// An opcode is an instruction's word with its register fields clear, and above that word its layout.
type opcode = uint64

// The layouts say where operands go. The fields are d at bit 0, n at bit 5, m at bit 16 and a at bit 10.
const (
	plain      opcode = iota << 32 // d = op(n, m, a)
	accumulate                     // d = op(d, n, m)
	blend                          // d is any of the three sources: a mask, and what it picks from
	transfer                       // d is loaded from the memory operand, or stored to it
	exclusive                      // see encoder.update

	layoutMask opcode = 7 << 32
)

// Instructions on general registers, in their form for 32 bits. See forInts.
const (
	add       = 0x0b000000 // a left shift of m goes at bit 10
	sub       = 0x4b000000
	and       = 0x0a000000
	orr       = 0x2a000000
	eor       = 0x4a000000
	mul       = 0x1b007c00
	msub      = 0x1b008000
	udiv      = 0x1ac00800
	sdiv      = 0x1ac00c00
	lsl       = 0x1ac02000
	lsr       = 0x1ac02400
	asr       = 0x1ac02800
	clz       = 0x5ac01000
	cmp       = 0x6b00001f
	cmpByte   = 0x6b20001f // with the low byte of m
	cmpHalf   = 0x6b20201f
	addImm    = 0x11000000 // these four have 12 bits at bit 10
	subImm    = 0x51000000
	cmpImm    = 0x7100001f
	cmnImm    = 0x3100001f
	csel      = 0x1a800000 // these two have a condition at bit 12
	csetNot   = 0x1a9f07e0
	ubfm      = 0x53000000 // see bitfield
	sbfm      = 0x13000000
	umulh     = 0x9bc07c00 // from here on there is one form only
	umull     = 0x9ba07c00
	movz      = 0xd2800000 // these three have 16 bits at bit 5, and their place at bit 21
	movn      = 0x92800000
	movk      = 0xf2800000
	roundDown = 0x927ae400 // to a multiple of 64
	dmb       = 0xd5033bbf
	br        = 0xd61f0000
	ret       = 0xd65f03c0
)

// Instructions that hold a distance in words: at bit 0 for b, and otherwise at bit 5.
const (
	b          = 0x14000000
	bIf        = 0x54000000 // add the condition
	cbnz       = 0x35000000
	tbzSign    = 0xb6f80000 // reaches only forwards, and 8191 words
	adr        = 0x10000000
	ldrLiteral = 0x9c000000
)

// Accesses, in their form with an unsigned offset. A store is its load without the bit loads.
const (
	ldrb = 0x39400000 | transfer
	ldrh = 0x79400000 | transfer
	ldrw = 0xb9400000 | transfer
	ldrx = 0xf9400000 | transfer
	ldrs = 0xbd400000 | transfer
	ldrd = 0xfd400000 | transfer
	ldrq = 0x3dc00000 | transfer
	prfm = 0xf9800000 | transfer // add 2 for the second cache

	ldxrb  = 0x085f7c00 // these two have the logarithm of their size at bit 30
	stlxrb = 0x0800fc00
)

// Instructions on one float, in their form for f32. See forLanes.
const (
	fmul    = 0x1e200800
	fdiv    = 0x1e201800
	fadd    = 0x1e202800
	fsub    = 0x1e203800
	fmax    = 0x1e204800
	fmin    = 0x1e205800
	fmaxnm  = 0x1e206800
	fminnm  = 0x1e207800
	fabs    = 0x1e20c000
	fneg    = 0x1e214000
	fsqrt   = 0x1e21c000
	frintn  = 0x1e244000
	frintp  = 0x1e24c000
	frintm  = 0x1e254000
	frintz  = 0x1e25c000
	fcmp    = 0x1e202000
	fcsel   = 0x1e200c00
	fmadd   = 0x1f000000
	fmsub   = 0x1f008000
	fnmadd  = 0x1f200000
	fnmsub  = 0x1f208000
	scvtf   = 0x1e220000 // these six have an integer, and so take forInts too
	ucvtf   = 0x1e230000
	fcvtzs  = 0x1e380000
	fcvtzu  = 0x1e390000
	fmovOut = 0x1e260000
	fmovIn  = 0x1e270000

	fcvtSToD = 0x1e22c000
	fcvtDToS = 0x1e624000
	fcvtSToH = 0x1e23c000
	fcvtHToS = 0x1ee24000
)

// Vector instructions, in their form for lanes of 32 bits. See forLanes.
const (
	vadd  = 0x4ea08400
	vsub  = 0x6ea08400
	vmul  = 0x4ea09c00
	vsmax = 0x4ea06400
	vsmin = 0x4ea06c00
	vumax = 0x6ea06400
	vumin = 0x6ea06c00
	vsshl = 0x4ea04400
	vushl = 0x6ea04400
	vcmeq = 0x6ea08c00
	vcmgt = 0x4ea03400
	vcmge = 0x4ea03c00
	vcmhi = 0x6ea03400
	vcmhs = 0x6ea03c00
	vaddp = 0x4ea0bc00
	vneg  = 0x6ea0b800
	vabs  = 0x4ea0b800
	vclz  = 0x6ea04800
	vaddv = 0x4eb1b800

	vfadd   = 0x4e20d400
	vfsub   = 0x4ea0d400
	vfmul   = 0x6e20dc00
	vfdiv   = 0x6e20fc00
	vfmax   = 0x4e20f400
	vfmin   = 0x4ea0f400
	vfmaxnm = 0x4e20c400
	vfminnm = 0x4ea0c400
	vfmla   = 0x4e20cc00 | accumulate
	vfmls   = 0x4ea0cc00 | accumulate
	vfmlaBy = 0x4f801000 | accumulate // these two multiply by the first lane of m
	vfmlsBy = 0x4f805000 | accumulate
	vfcmeq  = 0x4e20e400
	vfcmge  = 0x6e20e400
	vfcmgt  = 0x6ea0e400
	vfabs   = 0x4ea0f800
	vfneg   = 0x6ea0f800
	vfsqrt  = 0x6ea1f800
	vfrintn = 0x4e218800
	vfrintm = 0x4e219800
	vfrintp = 0x4ea18800
	vfrintz = 0x4ea19800
	vscvtf  = 0x4e21d800
	vucvtf  = 0x6e21d800
	vfcvtzs = 0x4ea1b800
	vfcvtzu = 0x6ea1b800
	vfcvtl  = 0x0e217800 // from the low half of a register
	vfcvtn  = 0x0e216800 // to the low half

	vuzp1  = 0x4e801800
	vtrn1  = 0x4e802800
	vzip1  = 0x4e803800
	vuzp2  = 0x4e805800
	vtrn2  = 0x4e806800
	vzip2  = 0x4e807800
	vrev64 = 0x4ea00800
)

// The instructions of the extensions for matrices.
const (
	vsdot   = 0x4e809400 | accumulate
	vsmmla  = 0x4e80a400 | accumulate
	vbfmmla = 0x6e40ec00 | accumulate
)

// Vector instructions that have one form, or that hold their lanes' size in an immediate.
const (
	vand  = 0x4e201c00
	vbic  = 0x4e601c00
	vorr  = 0x4ea01c00
	veor  = 0x6e201c00
	vnot  = 0x6e205800
	vbsl  = 0x6e601c00 | blend // overwrites the mask
	vbit  = 0x6ea01c00         // overwrites what is picked where the mask is clear
	vbif  = 0x6ee01c00         // overwrites what is picked where it is set
	vzero = 0x6f00e400
	vtbl  = 0x4e000000
	vext  = 0x6e000000 // has a number of bytes at bit 11

	vshl   = 0x4f005400 // see shiftedLeft and shiftedRight
	vuqshl = 0x6f007400
	vushr  = 0x6f000400
	vsshr  = 0x4f000400
	vsxtl  = 0x0f00a400 // these two have the narrow lanes' bits at bit 16
	vuxtl  = 0x2f00a400
	vxtn   = 0x0e212800 // these three have the logarithm of the narrow lanes' bytes at bit 22
	vsqxtn = 0x0e214800
	vuqxtn = 0x2e214800

	vumull  = 0x2ea0c000 // of 32-bit lanes
	vumull2 = 0x6ea0c000
	vsmull  = 0x0e60c000 // of 16-bit lanes
	vsmull2 = 0x4e60c000

	vdup    = 0x4e000400 // see atLane, as for the rest
	vdupInt = 0x4e000c00
	vins    = 0x6e000400 | accumulate // from the first lane of n
	vinsInt = 0x4e001c00 | accumulate
	umovw   = 0x0e003c00
	umovx   = 0x4e003c00
)

// Bits that turn one form into another.
const (
	wideInts  = 1 << 31
	wideLanes = 1 << 22
	loads     = 1 << 22
	inPages   = 1 << 22 // shifts an immediate left by 12
)

func forInts(op opcode, k ir.Kind) opcode {
	if k.Bits() == 64 {
		return op | wideInts
	}
	return op
}

func forLanes(op opcode, k ir.Kind) opcode {
	if k.Bits() == 64 {
		return op | wideLanes
	}
	return op
}

// bitfield returns the ubfm or sbfm that rotates an integer right, and keeps what were its bits up to top.
func bitfield(op opcode, k ir.Kind, rotation, top int) opcode {
	return forInts(forLanes(op, k), k) | opcode(rotation<<16|top<<10)
}

func shiftedLeft(op opcode, k ir.Kind, n int) opcode  { return op | opcode(k.Bits()+n)<<16 }
func shiftedRight(op opcode, k ir.Kind, n int) opcode { return op | opcode(2*k.Bits()-n)<<16 }

// atLane returns the form of op for one of the lanes that hold kind k.
func atLane(op opcode, k ir.Kind, lane int) opcode {
	return op | opcode((2*lane+1)*max(k.Bytes(), 4))<<16
}

// The conditions on the flags.
const (
	ifEqual        = 0x0
	ifNotEqual     = 0x1
	ifHigherOrSame = 0x2
	ifLower        = 0x3
	ifMinus        = 0x4
	ifHigher       = 0x8
	ifLowerOrSame  = 0x9
	ifNotLess      = 0xa
	ifLess         = 0xb
	ifGreater      = 0xc
	ifNotGreater   = 0xd
)
