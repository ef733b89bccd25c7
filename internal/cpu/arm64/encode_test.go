package arm64

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/cpu/mach"
	"github.com/tilego/tilego/internal/cpu/mach/asmtest"
	"github.com/tilego/tilego/internal/ir"
)

// form is an instruction's text, where D stands for the number of Dst and X, Y and Z for those of the sources.
type form struct {
	op   opcode
	text string
}

var forms = []form{
	{wideInts | add | 3<<10, "add xD, xX, xY, lsl #3"}, {cmpByte, "cmp wX, wY, uxtb"}, {cmpHalf, "cmp wX, wY, uxth"},
	{withImmediate(ir.OpAdd, ir.I64, -4095), "sub xD, xX, #4095"}, {withImmediate(ir.OpShl, ir.I32, 5), "lsl wD, wX, #5"},
	{withImmediate(ir.OpShl, ir.I64, 63), "lsl xD, xX, #63"}, {withImmediate(ir.OpLShr, ir.I64, 33), "lsr xD, xX, #33"},
	{withImmediate(ir.OpAShr, ir.I32, 31), "asr wD, wX, #31"},
	{bitfield(sbfm, ir.I64, 0, 7), "sxtb xD, wX"}, {bitfield(ubfm, ir.I64, 0, 31), "ubfx xD, xX, #0, #32"},
	{wideInts | subImm | inPages | 9<<10, "sub xD, xX, #9, lsl #12"},
	{umulh, "umulh xD, xX, xY"}, {umull, "umull xD, wX, wY"}, {roundDown, "and xD, xX, #0xffffffffffffffc0"},
	{movz | 7<<5, "mov xD, #7"}, {movn | 7<<5, "mov xD, #-8"}, {movk | 3<<21 | 7<<5, "movk xD, #7, lsl #48"},
	{dmb, "dmb ish"}, {ret, "ret"}, {csetNot | ifLess<<12, "cset wD, ge"},
	{withDistance(b, -3), "b #-12"}, {withDistance(cbnz, -1<<18), "cbnz wD, #-1048576"}, {withDistance(ldrLiteral, 1<<18-1), "ldr qD, #1048572"},
	{withDistance(tbzSign, 3), "tbz xD, #63, #12"}, {withDistance(adr, 2), "adr xD, #8"}, {br, "br xX"},
	{ldxrb | 3<<30, "ldxr xD, [xX]"}, {stlxrb, "stlxrb wY, wD, [xX]"},

	{scvtf, "scvtf sD, wX"}, {ucvtf | wideInts | wideLanes, "ucvtf dD, xX"}, {fcvtzs | wideInts, "fcvtzs xD, sX"},
	{fcvtzu | wideLanes, "fcvtzu wD, dX"}, {fmovOut, "fmov wD, sX"}, {fmovIn | wideInts | wideLanes, "fmov dD, xX"},
	{fcvtSToD, "fcvt dD, sX"}, {fcvtDToS, "fcvt sD, dX"}, {fcvtSToH, "fcvt hD, sX"}, {fcvtHToS, "fcvt sD, hX"},

	{vaddv, "addv sD, vX.4s"}, {vfcvtl, "fcvtl vD.4s, vX.4h"}, {vfcvtl | wideLanes, "fcvtl vD.2d, vX.2s"},
	{vfcvtn, "fcvtn vD.4h, vX.4s"}, {vfcvtn | wideLanes, "fcvtn vD.2s, vX.2d"},
	{vfmlaBy, "fmla vDX.4s, vY.4s, vZ.s[0]"}, {vfmlsBy | wideLanes, "fmls vDX.2d, vY.2d, vZ.d[0]"},
	{vbsl, "bsl vDX.16b, vY.16b, vZ.16b"}, {vbsl, "bif vDY.16b, vZ.16b, vX.16b"}, {vbsl, "bit vDZ.16b, vY.16b, vX.16b"},
	{vsmmla, "smmla vDX.4s, vY.16b, vZ.16b"}, {vbfmmla, "bfmmla vDX.4s, vY.8h, vZ.8h"},
	{vsdot, "sdot vDX.4s, vY.16b, vZ.16b"}, {shiftedRight(vsshr, ir.I16, 8), "sshr vD.8h, vX.8h, #8"},
	{vnot, "mvn vD.16b, vX.16b"}, {vzero, "movi vD.2d, #0"}, {vtbl, "tbl vD.16b, {vX.16b}, vY.16b"},
	{vext | 12<<11, "ext vD.16b, vX.16b, vY.16b, #12"},
	{shiftedLeft(vshl, ir.I32, 31), "shl vD.4s, vX.4s, #31"}, {shiftedLeft(vuqshl, ir.I64, 57), "uqshl vD.2d, vX.2d, #57"},
	{shiftedRight(vushr, ir.I64, 64), "ushr vD.2d, vX.2d, #64"}, {shiftedRight(vsshr, ir.I32, 1), "sshr vD.4s, vX.4s, #1"},
	{vsxtl | 8<<16, "sxtl vD.8h, vX.8b"}, {vuxtl | 32<<16, "uxtl vD.2d, vX.2s"},
	{vxtn, "xtn vD.8b, vX.8h"}, {vsqxtn | 2<<22, "sqxtn vD.2s, vX.2d"}, {vuqxtn | 1<<22, "uqxtn vD.4h, vX.4s"},
	{vumull, "umull vD.2d, vX.2s, vY.2s"}, {vumull2, "umull2 vD.2d, vX.4s, vY.4s"},
	{vsmull, "smull vD.4s, vX.4h, vY.4h"}, {vsmull2, "smull2 vD.4s, vX.8h, vY.8h"},
	{atLane(vdup, ir.F32, 3), "dup vD.4s, vX.s[3]"}, {atLane(vdupInt, ir.I64, 0), "dup vD.2d, xX"},
	{atLane(vins, ir.F64, 1), "mov vDX.d[1], vY.d[0]"}, {atLane(vinsInt, ir.I8, 2), "mov vDX.s[2], wY"},
	{atLane(umovw, ir.I32, 1), "mov wD, vX.s[1]"}, {atLane(umovx, ir.I64, 1), "mov xD, vX.d[1]"},
}

// families are instructions that share their operands. A question mark stands for the size, where there are two.
var families = []struct {
	operands, narrow, wide string
	widens                 opcode
	ops                    map[string]opcode
}{
	{"?D, ?X, ?Y", "w", "x", wideInts, map[string]opcode{
		"add": add, "sub": sub, "and": and, "orr": orr, "eor": eor, "mul": mul, "udiv": udiv, "sdiv": sdiv, "lsl": lsl, "lsr": lsr, "asr": asr,
	}},
	{"?D, ?X, ?Y, ?Z", "w", "x", wideInts, map[string]opcode{"msub": msub}},
	{"?D, ?X", "w", "x", wideInts, map[string]opcode{"clz": clz}},
	{"?X, ?Y", "w", "x", wideInts, map[string]opcode{"cmp": cmp}},
	{"?D, ?X, #9", "w", "x", wideInts, map[string]opcode{"add": addImm | 9<<10, "sub": subImm | 9<<10}},
	{"?X, #9", "w", "x", wideInts, map[string]opcode{"cmp": cmpImm | 9<<10, "cmn": cmnImm | 9<<10}},
	{"?D, ?X, ?Y, hi", "w", "x", wideInts, map[string]opcode{"csel": csel | ifHigher<<12}},

	{"?D, ?X, ?Y", "s", "d", wideLanes, map[string]opcode{
		"fmul": fmul, "fdiv": fdiv, "fadd": fadd, "fsub": fsub, "fmax": fmax, "fmin": fmin, "fmaxnm": fmaxnm, "fminnm": fminnm,
	}},
	{"?D, ?X", "s", "d", wideLanes, map[string]opcode{
		"fabs": fabs, "fneg": fneg, "fsqrt": fsqrt, "frintn": frintn, "frintp": frintp, "frintm": frintm, "frintz": frintz,
	}},
	{"?X, ?Y", "s", "d", wideLanes, map[string]opcode{"fcmp": fcmp}},
	{"?D, ?X, ?Y, mi", "s", "d", wideLanes, map[string]opcode{"fcsel": fcsel | ifMinus<<12}},
	{"?D, ?X, ?Y, ?Z", "s", "d", wideLanes, map[string]opcode{"fmadd": fmadd, "fmsub": fmsub, "fnmadd": fnmadd, "fnmsub": fnmsub}},

	{"vD.?, vX.?, vY.?", "4s", "2d", wideLanes, map[string]opcode{
		"add": vadd, "sub": vsub, "sshl": vsshl, "ushl": vushl, "addp": vaddp,
		"cmeq": vcmeq, "cmgt": vcmgt, "cmge": vcmge, "cmhi": vcmhi, "cmhs": vcmhs, "fcmeq": vfcmeq, "fcmge": vfcmge, "fcmgt": vfcmgt,
		"fadd": vfadd, "fsub": vfsub, "fmul": vfmul, "fdiv": vfdiv, "fmax": vfmax, "fmin": vfmin, "fmaxnm": vfmaxnm, "fminnm": vfminnm,
		"uzp1": vuzp1, "uzp2": vuzp2, "trn1": vtrn1, "trn2": vtrn2, "zip1": vzip1, "zip2": vzip2,
	}},
	{"vD.?, vX.?", "4s", "2d", wideLanes, map[string]opcode{
		"neg": vneg, "abs": vabs, "fabs": vfabs, "fneg": vfneg, "fsqrt": vfsqrt, "scvtf": vscvtf, "ucvtf": vucvtf,
		"frintn": vfrintn, "frintm": vfrintm, "frintp": vfrintp, "frintz": vfrintz, "fcvtzs": vfcvtzs, "fcvtzu": vfcvtzu,
	}},
	{"vDX.?, vY.?, vZ.?", "4s", "2d", wideLanes, map[string]opcode{"fmla": vfmla, "fmls": vfmls}},
	{operands: "vD.4s, vX.4s, vY.4s", ops: map[string]opcode{"mul": vmul, "smax": vsmax, "smin": vsmin, "umax": vumax, "umin": vumin}},
	{operands: "vD.4s, vX.4s", ops: map[string]opcode{"clz": vclz, "rev64": vrev64}},
	{operands: "vD.16b, vX.16b, vY.16b", ops: map[string]opcode{"and": vand, "bic": vbic, "orr": vorr, "eor": veor, "bit": vbit, "bif": vbif}},
}

func TestEveryInstructionHasAForm(t *testing.T) { asmtest.Covers(t, "table.go", "encode_test.go") }

func encoded(want string, emit func(e *encoder)) asmtest.Case {
	e := &encoder{Text: mach.NewText(&mach.Func{})}
	emit(e)
	return asmtest.Case{Code: e.Bytes, Want: want}
}

func TestEncodings(t *testing.T) {
	all := slices.Clone(forms)
	for _, f := range families {
		for name, op := range f.ops {
			all = append(all, form{op, name + " " + strings.ReplaceAll(f.operands, "?", f.narrow)})
			if f.widens != 0 {
				all = append(all, form{op | f.widens, name + " " + strings.ReplaceAll(f.operands, "?", f.wide)})
			}
		}
	}
	for pred, name := range strings.Fields("eq ne lt le gt ge lo ls hi hs") {
		all = append(all, form{withDistance(bIf+opcode(intConds[pred]), 2), "b." + name + " #8"})
	}
	var cases []asmtest.Case
	roles, rng := regexp.MustCompile("[DXYZ]+"), rand.New(rand.NewPCG(1, 1))
	for _, f := range all {
		for range 8 {
			in, numbers := mach.Inst{Op: f.op}, rng.Perm(31)
			want := roles.ReplaceAllStringFunc(f.text, func(letters string) string {
				n := numbers[strings.IndexByte("DXYZ", letters[0])]
				for _, letter := range letters {
					*map[rune]*mach.Reg{'D': &in.Dst, 'X': &in.Args[0], 'Y': &in.Args[1], 'Z': &in.Args[2]}[letter] = mach.Real(mach.General, uint8(n))
				}
				return fmt.Sprint(n)
			})
			cases = append(cases, encoded(want, func(e *encoder) { e.plain(in) }))
		}
	}
	asmtest.Compare(t, cases, "--triple=aarch64", "--mattr=+dotprod,+i8mm,+bf16")
}

func TestAddressingModes(t *testing.T) {
	x := func(n uint8) mach.Reg { return mach.Real(mach.General, n) }
	var cases []asmtest.Case
	for _, f := range []struct {
		op   opcode
		size int32
		text string
	}{
		{ldrb, 1, "ld%srb w7"}, {ldrh &^ loads, 2, "st%srh w7"}, {ldrw, 4, "ld%sr w7"}, {ldrx &^ loads, 8, "st%sr x7"},
		{ldrs, 4, "ld%sr s7"}, {ldrd, 8, "ld%sr d7"}, {ldrq, 16, "ld%sr q7"}, {ldrq &^ loads, 16, "st%sr q7"}, {prfm + 2, 8, "prf%sm pldl2keep"},
	} {
		access := func(want string, index mach.Reg, scale, disp int32) {
			in := mach.Inst{Op: f.op, Size: uint8(f.size), Mem: mach.Mem{Place: mach.Address, Scale: uint8(scale), Disp: disp}}
			in.Args[mach.Base], in.Args[mach.Index] = x(25), index
			if f.op != prfm+2 {
				in.Dst = x(7)
			}
			cases = append(cases, encoded(want, func(e *encoder) { e.plain(in) }))
		}
		scaled, unscaled := fmt.Sprintf(f.text, ""), fmt.Sprintf(f.text, "u")
		access(fmt.Sprintf("%s, [x25, #%d]", scaled, 4095*f.size), mach.None, 0, 4095*f.size)
		access(unscaled+", [x25, #-256]", mach.None, 0, -256)
		access("mov x16, #-257;"+scaled+", [x25, x16]", mach.None, 0, -257)
		access("mov x16, #1; movk x16, #1, lsl #16;"+scaled+", [x25, x16]", mach.None, 0, 1<<16+1)
		access(scaled+", [x25, x3]", x(3), 1, 0)
		if f.size > 1 {
			access(fmt.Sprintf("%s, [x25, x3, lsl #%d]", scaled, slices.Index([]int32{1, 2, 4, 8, 16}, f.size)), x(3), f.size, 0)
		}
	}
	asmtest.Compare(t, cases, "--triple=aarch64")
}
