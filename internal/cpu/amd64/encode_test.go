package amd64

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

// form is an instruction in Intel's syntax, with placeholders for its operands.
//
// A placeholder is %, a kind of register, and its roles: d for Dst, and x, y or z for the sources. The kinds are V, a
// vector of the instruction's size; H and F, a half and a fourth of that; X and Y, 128 and 256 bits; K, a mask; R, a
// general register of the instruction's size; and B, W, E and Q, those of 8 to 64 bits. After a slash stands the size
// of memory that may take its place, and after a star the size of a broadcast element. M is memory alone.
// %k is a mask that may be there, %z one that zeroes, and %i an immediate.
type form struct {
	op    opcode
	sizes sizes
	text  string
}

type sizes struct {
	bytes []uint8
	evex  bool
}

var (
	every   = sizes{[]uint8{16, 32, 64}, true}
	wide    = sizes{[]uint8{32, 64}, true}
	only128 = sizes{[]uint8{16}, true}
	only512 = sizes{[]uint8{64}, true}
	vex     = sizes{bytes: []uint8{16, 32}}
	vex128  = sizes{bytes: []uint8{16}}
	vex256  = sizes{bytes: []uint8{32}}
	ints    = sizes{bytes: []uint8{4, 8}}
	allInts = sizes{bytes: []uint8{1, 2, 4, 8}}
	int32s  = sizes{bytes: []uint8{4}}
	int64s  = sizes{bytes: []uint8{8}}
)

const (
	on32   = " %Vd, %Vx, %Vy/V*E"
	on64   = " %Vd, %Vx, %Vy/V*Q"
	onAny  = " %Vd, %Vx, %Vy/V"
	unary  = " %Vd, %Vx/V"
	shifts = " %Vd, %Vx, %i"
)

var forms = []form{
	{vcmpps, vex, "vcmpps" + onAny + ", %i"}, {vcmpps, every, "vcmpps %Kd, %Vx, %Vy/V*E, %i"},
	{forFloats(vcmpps, ir.F64), every, "vcmppd %Kd, %Vx, %Vy/V*Q, %i"},
	{vsqrtps, every, "vsqrtps" + unary}, {forScalar(vsqrtps&^layoutMask, ir.F64), only128, "vsqrtsd %Xd, %Xx, %Xy"},
	{vucomiss, only128, "vucomiss %Xx, %Xy/E"}, {forFloats(vucomiss, ir.F64), only128, "vucomisd %Xx, %Xy/Q"},
	{vmovmskps, vex, "vmovmskps %Ed, %Vx"}, {vmovaps, every, "vmovaps %Vd%z, %Vx"}, {vmovntps, every, "vmovntps %M/V, %Vx"},
	{vmovupsLoad, every, "vmovups %Vd%z, %Mx/V"}, {forFloats(vmovupsLoad, ir.F64), every, "vmovupd %Vd%z, %Mx/V"},
	{vmovups, every, "vmovups %M/V%k, %Vx"}, {forFloats(vmovups, ir.F64), every, "vmovupd %M/V%k, %Vx"},
	{forScalar(vmovupsLoad, ir.F32), only128, "vmovss %Xd, %Mx/E"}, {forScalar(vmovups, ir.F64), only128, "vmovsd %M/Q, %Xx"},
	{vunpcklps, every, "vunpcklps" + on32}, {vunpckhps, every, "vunpckhps" + on32}, {vshufps, every, "vshufps" + on32 + ", %i"},

	{vfmadd213ps, every, "vfmadd213ps %Vdx, %Vy, %Vz/V*E"}, {vfmadd213ps, every, "vfmadd132ps %Vdx, %Vz, %My/V*E"},
	{vfmadd213ps, every, "vfmadd231ps %Vdz, %Vx, %Vy/V*E"}, {vfmadd213ps, every, "vfmadd231ps %Vdz, %Vy, %Mx/V*E"},
	{vfmadd213ps + 2 | w1, every, "vfmsub213pd %Vdy, %Vx, %Vz/V*Q"},
	{vfmadd213ps + 5 | readsElement, only128, "vfnmadd231ss %Xdz, %Xx, %Xy/E"},
	{vfmadd213ps + 7 | readsElement | w1, only128, "vfnmsub231sd %Xdz, %Xx, %Xy/Q"},
	{vrangeps, every, "vrangeps" + on32 + ", %i"}, {vrangeps | w1, every, "vrangepd" + on64 + ", %i"},
	{vscalefps, every, "vscalefps" + on32}, {vscalefps | w1, every, "vscalefpd" + on64},
	{vblendmps, every, "vblendmps %Vd%k, %Vx, %Vy/V*E"}, {vblendmps | w1, every, "vblendmpd %Vd%k, %Vx, %Vy/V*Q"},
	{vgatherdps, vex256, "vxorps %Xd, %Xd, %Xd; vmovaps %Vy, %Vx; vgatherdps %Vd, %GV, %Vy"},
	{vgatherqps, vex256, "vxorps %Xd, %Xd, %Xd; vmovaps %Vy, %Vx; vgatherqps %Hd, %GV, %Hy"},
	{vgatherdps | w1, only512, "vxorps %Xd, %Xd, %Xd; kmovw %Ky, %Kx; vgatherdpd %Vd {%Ky}, %GH"},
	{vgatherqps, only512, "vxorps %Xd, %Xd, %Xd; kmovw %Ky, %Kx; vgatherqps %Hd {%Ky}, %GV"},
	{vcvttps2qq, only512, "vcvttps2qq %Vd, %Hx"}, {vcvttps2qq | w1, only512, "vcvttpd2qq %Vd, %Vx"},
	{vpcmpd, only512, "vpcmpd %Kd, %Vx, %Vy/V*E, %i"}, {vpcmpud | w1, only512, "vpcmpuq %Kd, %Vx, %Vy/V*Q, %i"},
	{vpsllvd, every, "vpsllvd" + on32}, {vpsrlvd | w1, every, "vpsrlvq" + on64}, {vpsravd, every, "vpsravd" + on32},
	{vmovdToVec, only128, "vmovd %Xd, %Ex/E"}, {vmovdToVec | w1, only128, "vmovq %Xd, %Qx"},
	{vmovdFromVec, only128, "vmovd %Ed, %Xx"}, {vmovdFromVec | w1, only128, "vmovq %Qd, %Xx"},

	{vroundps, vex, "vroundps" + unary + ", %i"}, {vroundps, only512, "vrndscaleps" + unary + ", %i"},
	{vroundpd, vex, "vroundpd" + unary + ", %i"}, {vroundpd, only512, "vrndscalepd" + unary + ", %i"},
	{vblendvps, vex, "vblendvps" + onAny + ", %Vz"}, {vblendvpd, vex, "vblendvpd" + onAny + ", %Vz"},
	{vblendps, vex, "vblendps" + onAny + ", %i"},
	{vbroadcastss, wide, "vbroadcastss %Vd, %Xx/E"}, {vbroadcastsd, wide, "vbroadcastsd %Vd, %Xx/Q"},
	{vmaskmovLoad, vex, "vmaskmovps %Vd, %Vx, %My/V"}, {vmaskmovStore + 1, vex, "vmaskmovpd %M/V, %Vy, %Vx"},
	{vcvtdq2ps, every, "vcvtdq2ps" + unary}, {vcvtqq2ps, only512, "vcvtqq2ps %Hd, %Vx"},
	{vcvtdq2pd, wide, "vcvtdq2pd %Vd, %Hx/H"}, {vcvtqq2pd, only512, "vcvtqq2pd" + unary},
	{vcvttps2dq, every, "vcvttps2dq" + unary}, {vcvttpd2dq, wide, "vcvttpd2dq %Hd, %Vx"},
	{vcvtps2pd, every, "vcvtps2pd %Vd, %Hx/H"}, {vcvtpd2ps, every, "vcvtpd2ps %Hd, %Vx"},
	{vcvtph2ps, every, "vcvtph2ps %Vd%z, %Hx/H"},
	{vcvtps2ph, every, "vcvtps2ph %Hd, %Vx, %i"}, {vcvtps2ph, wide, "vcvtps2ph %M/H%k, %Vx, %i"},
	{vcvtsi2ss, only128, "vcvtsi2ss %Xd, %Xx, %Ey"}, {vcvtsi2sd | w1, only128, "vcvtsi2sd %Xd, %Xx, %Qy"},
	{vcvttss2si | w1, only128, "vcvttss2si %Qd, %Xx"}, {vcvttsd2si, only128, "vcvttsd2si %Ed, %Xx"},

	{vpaddd, every, "vpaddd" + on32}, {vpaddq, every, "vpaddq" + on64}, {vpsubd, every, "vpsubd" + on32}, {vpsubq, every, "vpsubq" + on64},
	{vpmulld, every, "vpmulld" + on32}, {vpmuludq, every, "vpmuludq" + on64}, {vpabsd, every, "vpabsd" + unary},
	{vpand, vex, "vpand" + onAny}, {vpand, only512, "vpandd" + on32}, {vpandn, vex, "vpandn" + onAny},
	{vpor, vex, "vpor" + onAny}, {vpor | evexW1, only512, "vporq" + on64}, {vpxor, vex, "vpxor" + onAny},
	{vpminsd, every, "vpminsd" + on32}, {vpminud, every, "vpminud" + on32}, {vpmaxsd, every, "vpmaxsd" + on32}, {vpmaxud, every, "vpmaxud" + on32},
	{vpcmpeqd, vex, "vpcmpeqd" + onAny}, {vpcmpeqq, vex, "vpcmpeqq" + onAny}, {vpcmpgtd, vex, "vpcmpgtd" + onAny}, {vpcmpgtq, vex, "vpcmpgtq" + onAny},
	{vpslld, every, "vpslld" + shifts}, {vpsrld, every, "vpsrld" + shifts}, {vpsrad, every, "vpsrad" + shifts},
	{vpsllq, every, "vpsllq" + shifts}, {vpsrlq, every, "vpsrlq" + shifts}, {vpsraq, every, "vpsraq" + shifts},
	{vpmaddubsw, every, "vpmaddubsw" + onAny},
	{vpmaddwd, every, "vpmaddwd" + onAny},
	{vpdpbusd, only512, "vpdpbusd %Vdx, %Vy, %Vz/V*E"}, {vpdpwssd, only512, "vpdpwssd %Vdx, %Vy, %Vz/V*E"},
	{vpdpbusd, vex256, "{vex} vpdpbusd %Vdx, %Vy, %Vz/V"}, {vpdpwssd, vex256, "{vex} vpdpwssd %Vdx, %Vy, %Vz/V"},
	{vdpbf16ps, only512, "vdpbf16ps %Vdx, %Vy, %Vz/V*E"}, {vpsraw, every, "vpsraw" + shifts},
	{vpmovsxbd, wide, "vpmovsxbd %Vd, %Fx/F"}, {vpmovsxwd, wide, "vpmovsxwd %Vd, %Hx/H"}, {vpmovsxdq, wide, "vpmovsxdq %Vd, %Hx/H"},
	{vpmovzxbd, wide, "vpmovzxbd %Vd%z, %Fx/F"}, {vpmovzxwd, wide, "vpmovzxwd %Vd%z, %Hx/H"}, {vpmovzxdq, wide, "vpmovzxdq %Vd, %Hx/H"},
	{vpmovdb, only512, "vpmovdb %Fd, %Vx"}, {vpmovdb, only512, "vpmovdb %M/F%k, %Vx"},
	{vpmovdw, only512, "vpmovdw %Hd, %Vx"}, {vpmovdw, only512, "vpmovdw %M/H%k, %Vx"},

	{vpshufb, every, "vpshufb" + onAny}, {vpermilps, every, "vpermilps" + unary + ", %i"}, {vpermps, wide, "vpermps" + on32},
	{vpermpd, wide, "vpermpd" + unary + ", %i"}, {vperm2f128, vex256, "vperm2f128" + onAny + ", %i"},
	{vshuff32x4, only512, "vshuff32x4" + on32 + ", %i"}, {valignd, only512, "valignd" + on32 + ", %i"},
	{vpermt2ps, only512, "vpermt2ps %Vdx, %Vy, %Vz/V*E"},
	{vinsertf128, vex256, "vinsertf128 %Vd, %Vx, %Xy, %i"}, {vinsertf32x8, only512, "vinsertf32x8 %Vd, %Vx, %Yy, %i"},
	{vextractf128, vex256, "vextractf128 %Xd, %Vx, %i"}, {vextractf128, only512, "vextractf32x4 %Xd, %Vx, %i"},
	{vextractf32x8, only512, "vextractf32x8 %Yd, %Vx, %i"},

	{kandw, vex256, "kandw %Kd, %Kx, %Ky"}, {kandnw, vex256, "kandnw %Kd, %Kx, %Ky"}, {korw, vex256, "korw %Kd, %Kx, %Ky"},
	{kxorw, vex256, "kxorw %Kd, %Kx, %Ky"}, {kunpckbw, vex256, "kunpckbw %Kd, %Kx, %Ky"}, {kshiftrw, vex128, "kshiftrw %Kd, %Kx, %i"},
	{kmovw, vex128, "kmovw %Kd, %Kx/W"}, {kmovwStore, vex128, "kmovw %M/W, %Kx"},
	{kmovwFromInt, vex128, "kmovw %Kd, %Ex"}, {kmovwToInt, vex128, "kmovw %Ed, %Kx"},

	{add, ints, "add %Rdx, %Ry/R"}, {or, ints, "or %Rdy, %Rx/R"}, {and, ints, "and %Rdx, %Ry/R"}, {sub, ints, "sub %Rdx, %Ry/R"},
	{xor, ints, "xor %Rdx, %Ry/R"}, {cmp, ints, "cmp %Rx, %Ry/R"}, {test, ints, "test %Ry, %Rx"}, {imul, ints, "imul %Rdx, %Ry/R"},
	{addImm, ints, "add %Rdx, %i"}, {orImm, ints, "or %Rdx, %i"}, {andImm, ints, "and %Rdx, %i"}, {subImm, ints, "sub %Rx/R, %i"},
	{xorImm, ints, "xor %Rdx, %i"}, {cmpImm, ints, "cmp %Rx/R, %i"}, {imulImm, ints, "imul %Rd, %Rx, %i"},
	{shlImm, ints, "shl %Rdx, %i"}, {shrImm, ints, "shr %Rdx, %i"}, {sarImm, ints, "sar %Rdx, %i"},
	{mul, ints, "mul %Rx"}, {div, ints, "div %Rx"}, {idiv, ints, "idiv %Rx"},
	{pop, int32s, "pop %Mx/Q"}, {jumpTo, int32s, "jmp %Mx/Q"},
	{prefetcht0, int32s, "prefetcht0 %Mx/B"}, {prefetcht1, int32s, "prefetcht1 %Mx/B"},
	{shlx, int32s, "shlx %Rd, %Rx, %Ry"}, {shrx | w1, int64s, "shrx %Rd, %Rx, %Ry"}, {sarx, int32s, "sarx %Rd, %Rx, %Ry"},
	{mov, ints, "mov %Rd, %Rx/R"}, {lea, ints, "lea %Rd, %Mx/R"}, {popcnt, ints, "popcnt %Rd, %Rx"},
	{movzxb, ints, "movzx %Rd, %Bx/B"}, {movzxw, ints, "movzx %Rd, %Wx/W"},
	{movsxb, ints, "movsx %Rd, %Bx/B"}, {movsxw, ints, "movsx %Rd, %Wx/W"}, {movsxd, int64s, "movsxd %Rd, %Ex/E"},
	{movStore, allInts, "mov %M/R, %Rx"}, {xchg, allInts, "xchg %M/R, %Rx"},
	{xadd, allInts, "lock; xadd %M/R, %Rx"}, {cmpxchg, allInts, "lock; cmpxchg %M/R, %Rx"},
	{mulHigh, ints, "mov rax, %Qx; mul %Ry; mov %Qd, rdx"}, {swapIf, allInts, "mov rax, %Qx; lock; cmpxchg %M/R, %Ry; mov %Qd, rax"},
	{sfence, int32s, "sfence"},
}

// derivedForms returns the forms for each kind of float, and for each condition.
func derivedForms() (all []form) {
	for i, op := range []opcode{vaddps, vmulps, vsubps, vdivps, vminps, vmaxps, vandps, vandnps, vorps, vxorps} {
		name := strings.Fields("vadd vmul vsub vdiv vmin vmax vand vandn vor vxor")[i]
		all = append(all, form{op, every, name + "ps" + on32}, form{forFloats(op, ir.F64), every, name + "pd" + on64})
		if i < 4 {
			all = append(all, form{forScalar(op, ir.F32), only128, name + "ss %Xd, %Xx, %Xy/E"}, form{forScalar(op, ir.F64), only128, name + "sd %Xd, %Xx, %Xy/Q"})
		}
	}
	for pred, name := range [...]string{
		ir.Eq: "e", ir.Ne: "ne", ir.Lt: "l", ir.Le: "le", ir.Gt: "g", ir.Ge: "ge", ir.ULt: "b", ir.ULe: "be", ir.UGt: "a", ir.UGe: "ae",
	} {
		cond := opcode(intConds[pred])
		all = append(all, form{cmov + cond, ints, "cmov" + name + " %Rdx, %Ry/R"}, form{setcc + cond, int32s, "set" + name + " %Bx"})
	}
	return all
}

func TestEveryInstructionHasAForm(t *testing.T) { asmtest.Covers(t, "table.go", "encode_test.go") }

func TestEncodings(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var cases []asmtest.Case
	for _, f := range slices.Concat(forms, derivedForms()) {
		for range 100 {
			s := &sample{form: f, rng: rng, in: mach.Inst{Op: f.op, Size: pick(rng, f.sizes.bytes...)}, numbers: rng.Perm(32)}
			s.high = f.sizes.evex && rng.IntN(2) == 0
			want := placeholder.ReplaceAllStringFunc(f.text, s.fill)
			e := &encoder{Text: mach.NewText(&mach.Func{}), width: 64}
			if !f.sizes.evex && f.op&maskOp == 0 {
				e.width = 32
			}
			e.plain(s.in)
			if e.Bytes[0] == 0xc4 && want[0] != '{' {
				want = "{vex3} " + want // or LLVM swaps operands to get the shorter prefix
			}
			cases = append(cases, asmtest.Case{Code: e.Bytes, Want: want})
		}
	}
	asmtest.Compare(t, cases, "--triple=x86_64", "--x86-asm-syntax=intel", "--output-asm-variant=1")
}

func TestTileEncodings(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var cases []asmtest.Case
	for range 100 {
		for _, f := range []struct {
			op    opcode
			tiles int
			text  string
		}{
			{ldtilecfg, 0, "ldtilecfg M"}, {tilerelease, 0, "tilerelease"}, {tilezero, 1, "tilezero T"},
			{tileloadd, 1, "tileloadd T, M"}, {tileloaddt1, 1, "tileloaddt1 T, M"}, {tilestored, 1, "tilestored M, T"},
			{tdpbf16ps, 3, "tdpbf16ps T, T, T"}, {tdpbssd, 3, "tdpbssd T, T, T"},
		} {
			s := &sample{rng: rng, in: mach.Inst{Op: f.op, Size: 16}, numbers: rng.Perm(32)}
			want := f.text
			var tiles [3]uint8
			for i, n := range rng.Perm(8)[:f.tiles] {
				tiles[i], want = uint8(n), strings.Replace(want, "T", fmt.Sprint("tmm", n), 1)
			}
			s.in.Imm = tileNumbers(tiles)
			if strings.Contains(want, "M") {
				base, stride, disp := s.fresh(mach.General), s.fresh(mach.General), pick[int32](rng, 0, 64, -128, 1024)
				s.in.Mem, s.in.Args[mach.Base], s.in.Args[mach.Index] = mach.Mem{Place: mach.Address, Scale: 1, Disp: disp}, base, stride
				want = strings.Replace(want, "M", fmt.Sprintf("[%s + %s + %d]", nameOf(base, 8), nameOf(stride, 8), disp), 1)
			}
			e := &encoder{Text: mach.NewText(&mach.Func{}), width: 64}
			e.plain(s.in)
			cases = append(cases, asmtest.Case{Code: e.Bytes, Want: want})
		}
	}
	asmtest.Compare(t, cases, "--triple=x86_64", "--x86-asm-syntax=intel", "--output-asm-variant=1")
}

var placeholder = regexp.MustCompile(`%(?:[kzi]|G[VH]|([A-Z])([dxyz]*)(?:/([A-Z]))?(?:\*([A-Z]))?)`)

// sample is one form with random operands.
type sample struct {
	form
	rng     *rand.Rand
	in      mach.Inst
	numbers []int // from which distinct registers are drawn
	high    bool  // may use what only EVEX can say
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (s *sample) bytes(kind string) int {
	size := int(s.in.Size)
	return map[string]int{"V": size, "H": size / 2, "F": size / 4, "R": size, "X": 16, "Y": 32, "B": 1, "W": 2, "E": 4, "Q": 8}[kind]
}

func (s *sample) fill(text string) string {
	switch text {
	case "%i":
		s.in.Imm = 2 + s.rng.Int64N(6)
		if s.op&imm8 == 0 {
			s.in.Imm = pick[int64](s.rng, -128, 127, 128, -129, 1<<31-1, -1<<31)
		}
		if s.in.Size == 4 && s.in.Imm < -128 {
			return fmt.Sprint(uint32(s.in.Imm))
		}
		return fmt.Sprint(s.in.Imm)
	case "%k", "%z":
		if !s.high {
			return ""
		}
		s.in.Args[mach.MaskArg] = s.fresh(mach.Mask)
		return fmt.Sprintf(" {k%d}%s", s.in.Args[mach.MaskArg].Number(), map[string]string{"%z": " {z}"}[text])
	case "%GV", "%GH":
		return s.address(text[2:])
	}
	parts := placeholder.FindStringSubmatch(text)
	kind, roles, memory, element := parts[1], parts[2], parts[3], parts[4]
	if kind != "M" && (memory == "" || s.rng.IntN(2) == 0) {
		return s.register(kind, roles)
	}
	s.assign(roles, mach.Memory)
	suffix := ""
	s.in.Mem.Broadcast = element != "" && s.high && s.rng.IntN(2) == 0
	if s.in.Mem.Broadcast {
		suffix, memory = fmt.Sprintf("{1to%d}", s.bytes(memory)/s.bytes(element)), element
	}
	word := map[int]string{1: "byte", 2: "word", 4: "dword", 8: "qword", 16: "xmmword", 32: "ymmword", 64: "zmmword"}[s.bytes(memory)]
	return word + " ptr " + s.address("") + suffix
}

func (s *sample) role(letter rune) *mach.Reg {
	if letter == 'd' {
		return &s.in.Dst
	}
	return &s.in.Args[letter-'x']
}

func (s *sample) assign(roles string, r mach.Reg) {
	for _, letter := range roles {
		*s.role(letter) = r
	}
}

func (s *sample) fresh(class mach.Class) mach.Reg {
	i := slices.IndexFunc(s.numbers, func(n int) bool {
		return [...]bool{mach.General: n < 16 && n != int(rsp.Number()), mach.Vector: n < 16 || s.high, mach.Mask: 0 < n && n < 8}[class]
	})
	r := mach.Real(class, uint8(s.numbers[i]))
	s.numbers = slices.Delete(s.numbers, i, i+1)
	return r
}

func (s *sample) register(kind, roles string) string {
	class := mach.Vector
	if kind == "K" {
		class = mach.Mask
	} else if strings.ContainsAny(kind, "RBWEQ") {
		class = mach.General
	}
	if *s.role(rune(roles[0])) == mach.None {
		s.assign(roles, s.fresh(class))
	}
	return nameOf(*s.role(rune(roles[0])), s.bytes(kind))
}

func nameOf(r mach.Reg, bytes int) string {
	switch n := r.Number(); {
	case r.Class() == mach.Mask:
		return fmt.Sprint("k", n)
	case r.Class() == mach.Vector:
		return fmt.Sprintf("%cmm%d", "xyz"[bytes/32], n)
	case n >= 8:
		return fmt.Sprint("r", n, [...]string{1: "b", 2: "w", 4: "d", 8: ""}[bytes])
	case bytes == 1:
		return strings.Fields("al cl dl bl spl bpl sil dil")[n]
	}
	return [...]string{4: "e", 8: "r"}[bytes] + strings.Fields("ax cx dx bx sp bp si di")[r.Number()]
}

// address returns a random address, whose index is a vector of the given kind if there is one.
func (s *sample) address(indices string) string {
	mem, args := &s.in.Mem, &s.in.Args
	mem.Disp = pick[int32](s.rng, 0, 1, 4, 8, 16, 32, 64, 127, 128) * pick[int32](s.rng, 1, -1, 4, 8, -16, 32, 64, -64, 1<<20)
	if indices == "" && s.rng.IntN(8) == 0 {
		mem.Place = mach.Frame
		return fmt.Sprintf("[rsp + %d]", mem.Disp)
	}
	mem.Place, mem.Scale, args[mach.Base] = mach.Address, pick[uint8](s.rng, 1, 2, 4, 8), s.fresh(mach.General)
	index := ""
	if indices != "" {
		args[mach.Index] = s.fresh(mach.Vector)
		index = fmt.Sprintf(" + %d*%s", mem.Scale, nameOf(args[mach.Index], s.bytes(indices)))
	} else if s.rng.IntN(2) == 0 {
		args[mach.Index] = s.fresh(mach.General)
		index = fmt.Sprintf(" + %d*%s", mem.Scale, nameOf(args[mach.Index], 8))
	}
	return fmt.Sprintf("[%s%s + %d]", nameOf(args[mach.Base], 8), index, mem.Disp)
}
