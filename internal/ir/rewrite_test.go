package ir_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/parse"
)

func nestedSum(t *testing.T) *ir.Func {
	t.Helper()
	f, err := parse.Func("f", `func @f(%a: i32, %b: i32) {
		%sum = for %a, %b, %a, %a : i32 (%i: i32, %s: i32) {
			%next = add %s, %a : i32
			yield %next
		}
		return %sum, %a
	}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAnalysesRefuseToRunDuringARewrite(t *testing.T) {
	for name, analyse := range map[string]func(*ir.Func){
		"UseCounts": func(f *ir.Func) { f.UseCounts() },
		"Combiners": func(f *ir.Func) { f.Combiners() },
		"Clone":     func(f *ir.Func) { f.Clone() },
		"Verify":    func(f *ir.Func) { _ = ir.Verify(f) },
	} {
		t.Run(name, func(t *testing.T) {
			f := nestedSum(t)
			ir.Rewrite(f, func(_ *ir.Rewriter, op *ir.Op) { op.ContainsCode(ir.OpAdd) }) // an op's own blocks are whole
			analyse(f)
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "being rewritten") {
					t.Errorf("the panic is %s", got)
				}
			}()
			ir.Rewrite(f, func(*ir.Rewriter, *ir.Op) { analyse(f) })
		})
	}
}

func TestReplaceUsesReachesNestedBlocksAndYields(t *testing.T) {
	f := nestedSum(t)
	a, b := f.Body.Params[0], f.Body.Params[1]
	f.Body.ReplaceUses(ir.Mapping{a: b})
	if uses := f.UseCounts(); uses[a.ID] != 0 || uses[b.ID] != 6 {
		t.Errorf("a has %d uses and b %d, want 0 and 6:\n%s", uses[a.ID], uses[b.ID], ir.Print(f))
	}
}
