package inlineptx_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/front/inlineptx"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/ir"
)

// translated returns a function of some elements of one kind, or nil if the code is not plain.
func translated(t *testing.T, asm ir.Asm, kind ir.Kind, operands int) *ir.Func {
	t.Helper()
	f := ir.NewFunc("asm")
	op := &ir.Op{Code: ir.OpAsm, Attr: asm}
	for range operands {
		op.Args = append(op.Args, f.AddParam("x", ir.Tile(kind, 1)))
	}
	f.Body.Yields = ir.NewBuilder(f).Emit(op, ir.Tile(kind, 1))
	inlineptx.Translate(f)
	if err := ir.Verify(f); err != nil {
		t.Fatalf("%s: %v", asm.Text, err)
	}
	if f.Body.Yields[0].Is(ir.OpAsm) {
		return nil
	}
	return f
}

func evaluate(t *testing.T, asm ir.Asm, kind ir.Kind, operands ...uint64) uint64 {
	t.Helper()
	f := translated(t, asm, kind, len(operands))
	if f == nil {
		t.Fatalf("%s is refused", asm.Text)
	}
	var args [][]uint64
	for _, x := range operands {
		args = append(args, []uint64{x})
	}
	results, err := interp.Call(t.Context(), f, args, nil, interp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return results[0][0]
}

func single(x float32) uint64 { return uint64(math.Float32bits(x)) }

// The results follow from the definitions in NVIDIA's manual of PTX.
var cases = []struct {
	code       string
	x, y, want uint64
}{
	{"{ .reg .f32 t; mul.f32 t, $1, $2; add.f32 $0, t, 0f3F800000; }", single(3), single(2), single(7)},
	{"fma.rn.sat.f32 ${0}, ${1:r}, $2, -0.5; // a comment; with a semicolon", single(3), single(2), single(1)},
	{"ex2.approx.ftz.f32 $0, $1;", single(-130), 0, 0},
	{"ex2.approx.f32 $0, $1;", single(-130), 0, single(0x1p-130)},
	{"rcp.approx.f32 $0, $1;", single(4), 0, single(0.25)},
	{"copysign.f32 $0, $1, $2;", single(-1), single(5), single(-5)},
	{"max.f32 $0, $1, $2;", 0x7fc00000, single(5), single(5)},
	{"sub.f16x2 $0, $1, $2;", 0x4400_4200, 0x3c00_3c00, 0x4200_4000},
	{"cvt.rna.tf32.f32 $0, $1;", 0x3f801000, 0, 0x3f802000},
	{"cvt.rn.bf16x2.f32 $0, $1, $2;", single(1), single(-2), 0x3f80_c000},
	{"cvt.rz.f16.f32 $0, $1;", single(1e9), 0, 0x7bff},
	{"{.reg.b16 h; cvt.rn.satfinite.e4m3x2.f32 h, $1, $2; cvt.rn.f16x2.e4m3x2 $0, h;}", single(1e9), single(1), 0x5f00_3c00},
	{"cvt.rmi.s32.f32 $0, $1;", single(-1.5), 0, 0xfffffffe},
	{"cvt.rn.f32.u32 $0, $1;", 1 << 31, 0, single(0x1p31)},
	{"cvt.s8.u32 $0, $1;", 0x180, 0, 0xffffff80},
	{"{ .reg .b16 h<2>; mov.b32 {h0, h1}, $1; mov.b32 $0, {h1, h0}; }", 0x1234_5678, 0, 0x5678_1234},
	{"prmt.b32 $0, $1, $2, 0xb740;", 0x8322_1100, 0x7766_5544, 0xff77_4400},
	{"lop3.b32 $0, $1, $2, 0x0f, 0xea;", 0xff00, 0x0ff0, 0x0f0f},
	{"bfe.s32 $0, $1, 4, $2;", 0x0a50, 8, 0xffffffa5},
	{"bfe.u32 $0, $1, 28, $2;", 0xa0000000, 8, 0xa},
	{"bfe.s32 $0, $1, 4, $2;", 0xffff, 0, 0},
	{"shr.s32 $0, $1, $2;", 1 << 31, 256, 0xffffffff},
	{"mul.hi.s32 $0, $1, $2;", 0xffffffff, 2, 0xffffffff},
	{"mad.hi.u32 $0, $1, $2, 1;", 0xffffffff, 2, 2},
	{"{ .reg .b64 w; mul.wide.u32 w, $1, $2; mov.b64 {_, $0}, w; }", 1 << 31, 6, 3},
	{"{ .reg .pred p; setp.lt.u32 p, $1, $2; mov.b32 $0, 7; @!p neg.s32 $0, $0; }", 0xffffffff, 1, 0xfffffff9},
	{"{ .reg .pred p; setp.ne.f32 p, $1, $2; selp.b32 $0, 1, 2, p; }", 0x7fc00000, 0, 2},
	{"griddepcontrol.wait; // dummy $0", 1, 1, 0},
}

func TestInstructions(t *testing.T) {
	for _, c := range cases {
		if got := evaluate(t, ir.Asm{Text: c.code, Constraints: "=r,r,r", Pack: 1}, ir.I32, c.x, c.y); got != c.want {
			t.Errorf("%s gives %#x for %#x and %#x, want %#x", c.code, got, c.x, c.y, c.want)
		}
	}
}

func TestPacksAndTies(t *testing.T) {
	if got := evaluate(t, ir.Asm{Text: "and.b32 $0, $1, 0x1f1f1f1f; shl.b32 $0, $0, 3;", Constraints: "=r,r", Pack: 4}, ir.I8, 0xff); got != 0xf8 {
		t.Errorf("four bytes in a word give %#x", got)
	}
	if got := evaluate(t, ir.Asm{Text: "add.s32 $0, $2, 1; add.s32 $1, $3, 1;", Constraints: "=r,=r,r,r", Pack: 2}, ir.I32, 5); got != 6 {
		t.Errorf("a pack of two words gives %d", got)
	}
	if got := evaluate(t, ir.Asm{Text: "add.s32 $0, $0, 1; add.s32 $0, $1, $1;", Constraints: "=r,0,~{memory}", Pack: 1}, ir.I32, 5); got != 12 {
		t.Errorf("a tied operand gives %d", got)
	}
}

func TestOtherCodeIsLeft(t *testing.T) {
	for _, code := range []string{
		"ld.global.b32 $0, [$1];", "mov.u32 $0, %laneid;", "add.rz.f32 $0, $1, $1;", "add.cc.u32 $0, $1, $1;", "again: bra again;",
		"add.s32 $0, $1;", "mov.b32 $0, $2;", "{ .reg .b32 t; { .reg .b32 t; } }", "shfl.sync.bfly.b32 $0, $1, 1, 31, -1;", "cvt.sat.s8.s32 $0, $1;",
	} {
		if translated(t, ir.Asm{Text: code, Constraints: "=r,r", Pack: 1}, ir.I32, 1) != nil {
			t.Errorf("%s is translated", code)
		}
	}
}

// Each mutant must be left alone, or become valid IR.
func TestMutants(t *testing.T) {
	words := strings.Fields("pred b8 s16 u64 s64 f16 f64 bf16x2 e5m2x2 f32 " +
		"cvt mul mad setp shl bfe tanh prmt lop3 rz rni ftz sat relu hi wide lt {$0,$1} , { } ; @$1 !$1")
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		parts := strings.SplitAfter(strings.ReplaceAll(cases[r.IntN(len(cases))].code, ".", " . "), " ")
		for range 1 + r.IntN(2) {
			parts[r.IntN(len(parts))] = words[r.IntN(len(words))] + " "
		}
		asm := ir.Asm{Text: strings.ReplaceAll(strings.Join(parts, ""), " . ", "."), Constraints: "=r,r,r", Pack: 1 + r.IntN(4)}
		translated(t, asm, []ir.Kind{ir.I32, ir.I1, ir.I8, ir.F16, ir.F64}[r.IntN(5)], 2)
	}
}
