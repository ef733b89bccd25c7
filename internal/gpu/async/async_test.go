package async_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/async"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/parse"
)

func funcWith(line string) (*ir.Func, error) {
	return parse.Func("f.ir", `func @f(%n: i32, %x: f16[64, 64], %row: f32[1]) {
	%ring = intrinsic<ring.alloc slots=2 bytes=8192> : i32
	%tma = intrinsic<ring.alloc tma slots=2 bytes=8192> : i32
	`+line+"\n}\n", async.Parse)
}

func TestOpsPrintAsTheyParse(t *testing.T) {
	for _, line := range []string{
		"intrinsic<ring.copy axis=1> %ring, %n, %x",
		"%y = intrinsic<ring.read offset=4096 axis=1> %ring, %n : f16[32, 64]",
		"intrinsic<specialize warps=4 registers=168> %tma, %tma",
		"intrinsic<producer.acquire bytes=8192> %tma, %n, %n",
		"%y = intrinsic<dot.wait pending=1> %x : f16[64, 64]",
		"%y = intrinsic<cluster.allgather> %row : f32[4]",
		"intrinsic<cluster.barrier>",
	} {
		f, err := funcWith(line)
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if text := ir.Print(f); !strings.Contains(text, "\t"+line+"\n") {
			t.Errorf("%s prints as\n%s", line, text)
		}
	}
}

func TestBadOpsAreRefusedOnTheirLine(t *testing.T) {
	for line, want := range map[string]string{
		"intrinsic<step>":                                            `unknown asynchronous op "step"`,
		"intrinsic<copy.wait pending=-1>":                            "bad option",
		"intrinsic<sync pending=1>":                                  "takes no option pending",
		"intrinsic<ring.free> %n":                                    "operand 0 is not a ring",
		"intrinsic<ring.free>":                                       "has 0 operands, want 1",
		"%r = intrinsic<ring.alloc slots=2 bytes=100> : i32":         "a multiple of 128 bytes",
		"intrinsic<ring.copy offset=1024> %ring, %n, %x":             "outside a slot of 8192 bytes",
		"intrinsic<ring.copy axis=2> %ring, %n, %x":                  "has no axis 2",
		"intrinsic<ring.copy> %tma, %n, %x":                          "TMA copies only what a viewload reads",
		"intrinsic<ring.copy multicast> %ring, %n, %x":               "multicasts into a ring that does not",
		"intrinsic<consumer.wait> %ring, %n, %n":                     "is not a ring filled by TMA",
		"intrinsic<producer.acquire bytes=9000> %tma, %n, %n":        "expects 9000 bytes in a slot of 8192",
		"intrinsic<setmaxnreg.inc registers=100>":                    "a multiple of 8 registers",
		"%y = intrinsic<dot.wait> %x : f32[64, 64]":                  "gives f32[64, 64] for f16[64, 64]",
		"%y = intrinsic<cluster.allgather axis=1> %x : f16[64, 128]": "is not copies of",
	} {
		if _, err := funcWith(line); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "f.ir:4:") {
			t.Errorf("%s: got %v, want %q on line 4", line, err, want)
		}
	}
}
