package vec

import "github.com/tilego/tilego/internal/ir"

// Arch is a family of processors, named as GOARCH names it.
type Arch string

// The families that have a code generator.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// ISA describes an instruction set. Lowering asks what it can do, never what it is called.
type ISA struct {
	Name string // as in the device "cpu:avx2"
	Arch Arch

	Lanes     int // elements in a vector of any kind; a register holds that many of 32 bits
	Registers int // vector registers
	Masks     int // mask registers; with none, a mask takes a vector register
	Caches    Caches

	MaskedAccess bool // a masked access of 32- or 64-bit elements costs about as much as a plain one
	Scales       bool // has [Builder.Scale]

	DotSmallQuads bool // has the intrinsic [DotSmallQuads]
	DotQuads      bool // has [DotQuads]
	DotBytes      bool // has [DotBytes]
	DotHalves     bool // has [DotHalves]
	Tiles         bool // has the tile registers, and [TileDot] for bf16 and i8

	ByteSquares bool // has [DotSquares] for i8
	HalfSquares bool // and for bf16
}

// Caches is the bytes in a core's data caches. They decide how work is blocked, and never a result. [Sets] has typical sizes,
// and native.Host the processor's own.
type Caches struct{ First, Second int }

var typicalCaches = Caches{32 << 10, 512 << 10}

// Sets returns every instruction set. Those of one family go from the slowest to the fastest.
// The set with AMX leaves out [DotHalves], which on such processors is slower than widening to f32.
func Sets() []*ISA {
	avx2, avx512, neon := AVX2(), AVX512(), NEON()
	avx2VNNI := avx2.extended("avx2-vnni", func(isa *ISA) { isa.DotQuads = true })
	vnni := avx512.extended("avx512-vnni", func(isa *ISA) { isa.DotQuads = true })
	bf16 := vnni.extended("avx512-bf16", func(isa *ISA) { isa.DotHalves = true })
	amx := vnni.extended("amx", func(isa *ISA) { isa.Tiles, isa.Caches = true, Caches{48 << 10, 2 << 20} })
	dotprod := neon.extended("neon-dotprod", func(isa *ISA) { isa.DotBytes = true })
	i8mm := dotprod.extended("neon-i8mm", func(isa *ISA) { isa.ByteSquares = true })
	neonBF16 := i8mm.extended("neon-bf16", func(isa *ISA) { isa.HalfSquares = true })
	return []*ISA{avx2, avx2VNNI, avx512, vnni, bf16, amx, neon, dotprod, i8mm, neonBF16}
}

func (isa *ISA) extended(name string, add func(*ISA)) *ISA {
	more := *isa
	more.Name = name
	add(&more)
	return &more
}

// AVX2 is x86-64 with AVX2, FMA, F16C and BMI2.
func AVX2() *ISA {
	return &ISA{Name: "avx2", Arch: AMD64, Lanes: 8, Registers: 16, Caches: typicalCaches, MaskedAccess: true, DotSmallQuads: true}
}

// AVX512 is x86-64 with AVX-512 F, BW, DQ and VL.
func AVX512() *ISA {
	return &ISA{Name: "avx512", Arch: AMD64, Lanes: 16, Registers: 32, Masks: 7, Caches: typicalCaches, MaskedAccess: true, Scales: true, DotSmallQuads: true}
}

// NEON is the vector unit of every arm64 processor.
func NEON() *ISA {
	return &ISA{Name: "neon", Arch: ARM64, Lanes: 4, Registers: 32, Caches: typicalCaches}
}

// Bytes returns the size of a vector register.
func (isa *ISA) Bytes() int { return 4 * isa.Lanes }

// Mnemonic returns what the processor's manual calls the instruction that multiplies operands of a kind for an intrinsic.
// None stands for the elementwise FMA.
func (isa *ISA) Mnemonic(op Op, operand ir.Kind) string {
	switch {
	case op == DotSquares && operand == ir.I8:
		return "smmla"
	case isa.Arch == ARM64:
		return [numOps]string{None: "fmla", DotPairs: "smull", DotBytes: "sdot", DotSquares: "bfmmla"}[op]
	case op == TileDot && operand == ir.I8:
		return "tdpbssd"
	case op == DotPairs && isa.DotQuads:
		return "vpdpwssd"
	case operand == ir.F64:
		return "vfmadd231pd"
	}
	return [numOps]string{
		None: "vfmadd231ps", DotPairs: "vpmaddwd", DotSmallQuads: "vpmaddubsw", DotQuads: "vpdpbusd", DotHalves: "vdpbf16ps", TileDot: "tdpbf16ps",
	}[op]
}

// Native reports whether the code generator takes op's arithmetic as it is, whatever its shape. It takes all but
// library functions and arithmetic on narrow floats, which it only moves, and converts between f16 and f32.
func (isa *ISA) Native(op *ir.Op) bool {
	switch op.Code {
	case ir.OpMath:
		return false
	case ir.OpSelect, ir.OpBitcast:
		return true
	case ir.OpAtomic:
		return !op.Result().Type.Elem.IsNarrowFloat() || op.Attr.(ir.Atomic).Update == ir.Exchange
	case ir.OpFConvert:
		from, to := op.Args[0].Type.Elem, op.Result().Type.Elem
		other := from
		if from == ir.F32 {
			other = to
		}
		return (from == ir.F32 || to == ir.F32) && (other == ir.F16 || other == ir.F64) && !op.Has(ir.TowardZero)
	}
	return !op.Code.IsElementwise() || !op.Result().Type.Elem.IsNarrowFloat() && !op.Args[0].Type.Elem.IsNarrowFloat()
}
