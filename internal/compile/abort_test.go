package compile_test

import (
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/compile"
	"github.com/tilego/tilego/internal/front/ttir"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/ptx"
)

func TestAssertionsAbortInASlicedGridToo(t *testing.T) {
	const text = `tt.func public @k(%p: !tt.ptr<i1>) {
		%ok = tt.load %p : !tt.ptr<i1>
		tt.assert %ok, "false" : i1
		tt.return
	}`
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	kernels, err := ttir.Parse("k.ttir", []byte(text), ttir.Options{})
	check(err)
	gpu, err := compile.GPUTarget("sm_90")
	check(err)
	for _, may := range []bool{false, true} {
		unit, err := compile.Build(kernels[0], compile.Spec{}, compile.Options{MayAbort: may})
		check(err)
		whole, err := unit.Lower(gpu)
		check(err)
		for _, k := range []*thread.Kernel{whole, whole.Sliced()} {
			code, err := ptx.Write(k, gpu)
			check(err)
			if aborts := strings.Contains(string(code), "call __assertfail"); aborts != may {
				t.Errorf("%s aborts: %v, want %v", k.Func.Name, aborts, may)
			}
		}
	}
}
