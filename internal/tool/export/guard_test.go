package export

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// guardOps returns each op that has a formula, on narrow and on wide operands.
func guardOps() []*ir.Op {
	f := ir.NewFunc("ops")
	b := ir.NewBuilder(f)
	for _, k := range []ir.Kind{ir.I8, ir.I32, ir.I64, ir.F32, ir.F64} {
		x := f.AddParam("x", ir.Scalar(k))
		y := f.AddParam("y", ir.Scalar(k))
		for pred := ir.Eq; pred <= ir.UGe && (k.IsInt() || pred <= ir.Ge); pred++ {
			b.Cmp(pred, x, y)
		}
		if k.IsFloat() {
			continue
		}
		for code := ir.OpAdd; code <= ir.OpPopCount; code++ {
			if code == ir.OpNeg || code == ir.OpAbs || code >= ir.OpClz {
				b.Arith(code, x)
			} else if code != ir.OpUMulHi {
				b.Arith(code, x, y)
			}
		}
		b.Resize(ir.OpSExt, x, ir.I16)
		b.Resize(ir.OpZExt, x, ir.I16)
		b.Arith(ir.OpAddPtr, f.AddParam("p", ir.PointerTo(ir.F32)), y)
	}
	return f.Body.Ops
}

func TestFormulasMeanWhatTheirOpsDo(t *testing.T) {
	words := []uint64{0, 1, 7, 8, 64, 0x80, 1 << 31, 1 << 63, math.MaxUint64, math.MaxUint64 - 6}
	var program, want strings.Builder
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(words), "[]"), " ", "u, ")
	fmt.Fprintf(&program, "#include <stdio.h>\n#include \"tilego_builtins.h\"\nint main(void) {\n  const uint64_t words[] = {%su};\n", list)
	for _, op := range guardOps() {
		fmt.Fprintf(&program, "  for (int i = 0; i < %d; i++) for (int j = 0; j < %[1]d; j++) {\n", len(words))
		for i, v := range op.Args {
			fmt.Fprintf(&program, "    uint64_t v%d = tilego_wrap(words[%c], %d);\n", v.ID, "ij"[i], v.Type.Elem.Bits())
		}
		fmt.Fprintf(&program, "    printf(\"%v %%llx\\n\", (unsigned long long)tilego_wrap(%s, %d));\n  }\n",
			op.Code, operandsOf(op).Replace(formulaOf(op)), op.Result().Type.Elem.Bits())
		for _, x := range words {
			for _, y := range words {
				x, y := op.Args[0].Type.Elem.Wrap(x), op.Args[len(op.Args)-1].Type.Elem.Wrap(y)
				result := scalar.Func(op)(x, y, 0)
				if y == 0 && ir.OpSDiv <= op.Code && op.Code <= ir.OpURem {
					result = 0 // may be anything
				}
				fmt.Fprintf(&want, "%v %x\n", op.Code, result)
			}
		}
	}
	source := filepath.Join(t.TempDir(), "ops.c")
	if err := os.WriteFile(source, []byte(program.String()+"}\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	gcc := exec.CommandContext(t.Context(), testenv.Tool(t, "gcc"), "-Wall", "-Wextra", "-Werror", "-fsanitize=undefined", "-Ic", "-o", source+".out", source)
	if out, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	out, err := exec.CommandContext(t.Context(), source+".out").CombinedOutput()
	got := strings.Split(string(out), "\n")
	for i, line := range strings.Split(want.String(), "\n") {
		if err != nil || got[i] != line {
			t.Fatalf("line %d is %q, want %q (%v)", i, got[i], line, err)
		}
	}
}
