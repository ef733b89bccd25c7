package ptx_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
	"github.com/tilego/tilego/internal/ir"
)

func parse(tb testing.TB, name string) *target.Target {
	t, err := target.Parse(name)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

func write(tb testing.TB, k *thread.Kernel, gpu *target.Target) string {
	tb.Helper()
	text, err := ptx.Write(k, gpu)
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func TestConstantsCostNoInstructions(t *testing.T) {
	b := threadtest.New(1, 64, "p")
	x := b.LoadGlobal(0, ir.I32, 1, b.At(0, b.I32(12), -4), nil)[0]
	b.StoreShared(b.With(ir.OpAdd, b.With(ir.OpShl, x, 99), 8), nil, x)
	_, body, _ := strings.Cut(write(t, b.Kernel, parse(t, "sm_80")), "%tid.x;\n")
	const want = `	ld.global.b32 %r2, [%rd0+8];
	shl.b32 %r3, %r2, 64;
	add.s32 %r4, %r0, %r3;
	st.shared.b32 [%r4+8], %r2;
	ret;
}
`
	if body != want {
		t.Errorf("got\n%swant\n%s", body, want)
	}
}

func TestAccumulatorsStayInPlace(t *testing.T) {
	gpu := parse(t, "sm_90")
	m, _ := gpu.GroupMatrix(ir.F16, ir.F16, 8)
	text := write(t, threadtest.GroupProduct(m, threadtest.Pipeline{Swizzle: 128}).Kernel, gpu)
	lists := regexp.MustCompile(`wgmma.mma_async\S+ \{(.*?)\}`).FindAllStringSubmatch(text, -1)
	for _, list := range lists {
		if list[1] != lists[0][1] {
			t.Fatalf("products accumulate in %s and in %s", lists[0][1], list[1])
		}
	}
	for register := range strings.SplitSeq(lists[0][1], ", ") {
		if moves := regexp.MustCompile(`mov.*`+register+`\b.*`).FindAllString(text, -1); len(moves) != 1 {
			t.Errorf("want only the move that clears %s, got %q", register, moves)
		}
	}
}

func TestInlineAssembly(t *testing.T) {
	for _, c := range []struct{ text, constraints, want string }{
		{"$$L: mad.lo.s32 $0, ${1}, $2, $0;", "=r,0,n,~{memory}", "$L: mad.lo.s32 %r2, %r2, 7, %r2;"},
		{"add.s32 $0, $1, $2;", "=r,r,r", "add.s32 %r2, %r1, %r3;"},
		{"mov.b64 $0, $1;", "=l,l,n", "cvt.u64.u32 %rd1, %r1;\n\t{\n\tmov.b64 %rd0, %rd1;\n\t}\n\tcvt.u32.u64 %r2, %rd0;"},
		{"mov.b32 $0, $3;", "=r,r,r", "uses $3, but has 3 operands"},
		{"mov.b32 $0, $1;", "=r", "1 constraints for 3 operands"},
	} {
		b := threadtest.New(1, 0)
		b.Value(ir.OpAsm, b.Thread.Type, ir.Asm{Text: c.text, Constraints: c.constraints, Pack: 1}, b.Thread, b.I32(7))
		text, err := ptx.Write(b.Kernel, parse(t, "sm_80"))
		if err != nil {
			text = []byte(err.Error())
		}
		if !strings.Contains(string(text), c.want) {
			t.Errorf("%s: got %s, want %s", c.text, text, c.want)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	gpu := parse(b, "sm_90")
	k := threadtest.Arithmetic(gpu).Kernel
	for b.Loop() {
		write(b, k, gpu)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(k.Func.Body.Ops)), "ns/irop")
}
