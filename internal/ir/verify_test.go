package ir_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/parse"
)

// head gives the mistakes below their operands.
const head = "func @f(%i: i32, %w: i64, %x: f32, %c: i1, %p: ptr<f32>, %q: ptr<i1>, %a: f32[4, 8], %b: f32[8, 4], %n: i32[4], %m: i1[4]) {\n"

// mistakes are bodies, each with its error. Positions count from the body's first line.
var mistakes = []struct{ body, want string }{
	{"%r = add %i, %w : i32", "1:1: add: an operand is i64, want i32"},
	{"%r = add %p, %p : ptr<f32>", "1:1: add: takes numbers, not ptr<f32>"},
	{"%r = and %x, %x : f32", "1:1: and: takes integers, not f32"},
	{"%r = sqrt %i : i32", "1:1: sqrt: takes floats, not i32"},
	{"%r = add %i : i32", "1:1: add: has 1 operands, want 2"},
	{"add %i, %i", "1:1: add: has 0 results, want 1"},
	{"%r = add approx %i, %i : i32", "1:1: add: does not take the flags approx"},
	{"%r = cmp %i, %i : i1", "1:1: cmp: has an attribute of type <nil>, want ir.Pred"},
	{"%r = cmp<ult> %x, %x : i1", "1:1: cmp: comparison 6 is not defined on f32"},
	{"%r = select %c, %a, %a : f32[4, 8]", "1:1: select: the condition is i1, want i1[4, 8]"},
	{`%r = math<"pow"> %a, %b : f32[4, 8]`, "1:1: math: shapes [4, 8] and [8, 4] differ"},
	{"%r = sext %w : i32", "1:1: sext: cannot turn i64 into i32"},
	{"%r = bitcast %x : i64", "1:1: bitcast: cannot turn f32 into i64"},
	{"%r = addptr %p, %n : ptr<f32>", "1:1: addptr: cannot add i32[4] to ptr<f32>"},
	{"%r = const<256> : i8", "1:1: const: 0x100 is no scalar of type i8"},
	{"%r = const<1> : i8[2]", "1:1: const: 0x1 is no scalar of type i8[2]"},
	{"%r = programid<3> : i32", "1:1: programid: the grid has no axis 3"},
	{"%r = iota<1> : i32[4]", "1:1: iota: i32[4] has no axis 1"},
	{"%r = iota<0> : i32[0]", "1:1: iota: shape [0] is empty, or has more than 24 axes or 4194304 elements"},
	{"%r = broadcast %n : i32[4, 4]", "1:1: broadcast: cannot broadcast i32[4] to i32[4, 4]"},
	{"%r = reshape %a : f32[31]", "1:1: reshape: cannot reshape f32[4, 8] to f32[31]"},
	{"%r = permute<0, 0> %a : f32[4, 4]", "1:1: permute: [0 0] is no order of the axes of f32[4, 8]"},
	{"%r = slice<1, 6> %a : f32[4, 3]", "1:1: slice: 3 elements from 6 are not within axis 1 of f32[4, 8]"},
	{"%r = concat<0> %a, %b : f32[12, 8]", "1:1: concat: a part is f32[8, 4], want f32[8, 8]"},
	{"%r = gather<0> %a, %n : f32[4, 8]", "1:1: gather: the index is i32[4], want integers of shape [4, 8]"},
	{"%r = histogram %a, %m : i32[4]", "1:1: histogram: cannot count f32[4, 8] into i32[4]"},
	{"%r = reduce<0> %n : i32 (%s: i32, %t: i32) {\nyield %s\n}", "1:1: reduce: the results are [i32], want [i32[1]]"},
	{"%r = scan<0> %n : i32[4] (%s: i32, %t: i32) {\nexit\nyield %s\n}", "1:1: scan: the combiner holds exit, but may hold only elementwise ops on scalars"},
	{"%r = dot %a, %b, %a : f32[4, 8]", "1:1: dot: cannot multiply [4, 8] by [8, 4] into [4, 8]"},
	{"%z = broadcast %i : i32[4, 4]\n%r = dot %a, %b, %z : i32[4, 4]", "2:1: dot: cannot multiply f32 by f32 into i32"},
	{"%r = load %q, %c, %c : i1", "1:1: load: cannot access memory through ptr<i1>"},
	{"store %p, %i, %c", "1:1: store: the value is i32, want f32"},
	{"%r = atomic<xor, relaxed, device> %p, %x, %c : f32", "1:1: atomic: xor is not defined on f32"},
	{"%v = view %p, %w, %w : view<f32>[2, 2]", "1:1: view: 2 sizes and strides do not suit view<f32>[2, 2]"},
	{"%v = view %p, %w, %w : view<f32>[2]\n%r = viewload %v, %x, %w, %w : f32[2]", "2:1: viewload: 2 offsets for a view of 1 axes"},
	{"%v = view %p, %w, %w : view<f32>[2]\n%r = select %c, %v, %v : view<f32>[2]", "2:1: select: cannot take a view"},
	{"%r = viewload %p, %x, %w : f32[2]", "1:1: viewload: the first operand is not the result of a view op"},
	{`assert<"no"> %i`, "1:1: assert: the condition is i32, want i1"},
	{`asm<"", "", 0, true>`, "1:1: asm: cannot pack 0 elements"},
	{"for %x, %x, %x (%k: f32) {\n}", "1:1: for: the counter is f32, want i32 or i64"},
	{"%r = for %i, %i, %i, %x : f32 (%k: i32, %s: f32) {\nyield %k\n}", "1:1: for: the body's yields are [i32], want [f32]"},
	{"while {\n} do {\n}", "1:1: while: the test's yields are [], want [i1]"},
	{"%r = if %c : f32 {\nyield %x\n}", "1:1: if: a branch's yields are [], want [f32]"},
	{"if %m {\n}", "1:1: if: the condition is i1[4], want i1"},
	{"if %c {\n%r = neg %i : i32\n}\n%s = neg %r : i32", "4:1: neg: operand 0 is not defined here"},
	{"%r = for %i, %i, %i, %x : f32 (%k: i32, %s: f32) {\nyield %r\n}", "1:1: yield: operand 0 is not defined here"},
	{"invalid", "1:1: invalid: no such op"},

	{"%r = trans %a : f32[8, 4]", `1:6: want an op, found "trans"`},
	{"%r = neg %y : f32", "1:10: %y is not defined"},
	{"%x = neg %x : f32", "1:15: %x is defined twice"},
	{"%r = neg %x", `1:12: want ":", but the line ends`},
	{"%r = neg %x : f33", `1:15: want a type, found "f33"`},
	{"%r = neg %x : f32 {even}", `1:20: want a hint, found "even"`},
	{"%r = neg<1> %x : f32", "1:10: neg takes no attribute here"},
	{"%r = const<1.5> : i32", `1:12: want a constant of type i32, found "1"`},
	{"%r = const<1.5> : f16", `1:12: want bits in hexadecimal, found "1"`},
	{`print<"open> %i`, `1:7: want a string, found "\""`},
	{"intrinsic<teleport>", `1:11: unknown intrinsic "teleport"`},
	{"exit exit", `1:6: want the end of the line, found "exit"`},
	{"}\nfunc", `2:1: want the end of the text, found "func"`},
	{strings.Repeat("if %c {\n", 2000), "1001:7: blocks nest more than 1000 deep"},
}

func TestMistakes(t *testing.T) {
	for _, m := range mistakes {
		_, err := parse.Func("f.ir", head+m.body+"\n}\n", thread.ParseIntrinsic)
		mistake, ok := errors.AsType[*diag.Error](err)
		if !ok {
			t.Errorf("%.60s: got %v, want %s", m.body, err, m.want)
			continue
		}
		mistake.Pos.Line--
		if mistake.Error() != "f.ir:"+m.want {
			t.Errorf("%.60s: got %v, want %s", m.body, mistake, m.want)
		}
	}
}

// TestBrokenByAPass makes the mistakes that no text can hold.
func TestBrokenByAPass(t *testing.T) {
	for want, spoil := range map[string]func(body *ir.Block){
		"is defined twice":         func(body *ir.Block) { body.Ops = append(body.Ops, body.Ops[0]) },
		"belongs to another op":    func(body *ir.Block) { body.Ops[0].Result().Def = body.Ops[1] },
		"operand 0 is not defined": func(body *ir.Block) { slices.Reverse(body.Ops) },
		"operand 1 is not defined": func(body *ir.Block) { body.Ops[1].Args[1] = ir.NewFunc("g").AddParam("i", ir.Scalar(ir.I32)) },
		"has 1 blocks, want 0":     func(body *ir.Block) { body.Ops[0].Blocks = []*ir.Block{{}} },
	} {
		f, err := parse.Func("f.ir", head+"%r = neg %i : i32\n%s = add %r, %i : i32\n}", nil)
		if err != nil {
			t.Fatal(err)
		}
		spoil(f.Body)
		if err := ir.Verify(f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryCodeHasItsOwnName(t *testing.T) {
	seen := map[string]bool{"": true}
	for code := range ir.NumCodes {
		if seen[code.String()] {
			t.Errorf("code %d is named %q", code, code)
		}
		seen[code.String()] = true
	}
}
