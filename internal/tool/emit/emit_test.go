package emit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front/ttir"
	"github.com/tilego/tilego/internal/tool/emit"
)

// write compiles a kernel that has the given number of parameters and does nothing.
func write(count int, target string, form emit.Form) ([]byte, error) {
	params := make([]string, count)
	for i := range params {
		params[i] = fmt.Sprintf("%%p%d: i64", i)
	}
	kernels, err := ttir.Parse("k.ttir", fmt.Appendf(nil, "tt.func public @idle(%s) {\ntt.return\n}", strings.Join(params, ", ")), ttir.Options{})
	if err != nil {
		return nil, err
	}
	unit, err := compile.Build(kernels[0], compile.Spec{}, compile.Options{})
	if err != nil {
		return nil, err
	}
	return emit.Write(unit, target, form)
}

func TestEveryTargetHasAWriter(t *testing.T) {
	for _, target := range emit.Targets() {
		if text, err := write(1, target, emit.Assembly); err != nil || len(text) == 0 {
			t.Errorf("%s: got %q and error %v", target, text, err)
		}
	}
}

func TestTooManyParametersForSPIRV(t *testing.T) {
	for _, target := range []string{"opencl", "visa-pvc"} {
		for params, want := range map[int]string{250: "<nil>", 256: "has 256 parameters"} {
			if _, err := write(params, target, emit.Binary); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%d parameters on %s: got %v, want %s", params, target, err, want)
			}
		}
	}
}
