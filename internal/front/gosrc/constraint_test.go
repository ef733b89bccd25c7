package gosrc_test

import (
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/ir"
)

// The files that a plain build leaves out come first, so that taking the first declaration of a name is wrong.
var constrained = fmt.Sprintf(`
-- a_plan9.go --
package k
const system = 9000 + planned
-- a_wasm.go --
package k
const arch = 900
-- b.go --
//go:build debug

package k
const mode = 90
-- c.go --
//go:build ignore

package k
this is not Go
-- d.go --
// +build debug

package k
const old = 9
-- k.go --
package k
import "github.com/tilego/tilego/tl"
func K(out tl.Ptr[int32]) { out.Store(system + arch + mode + old) }
-- plan.go --
package k
const planned = 0
-- unused_plan9.go --
package k
const unused = 0
-- v_%s.go --
package k
const system = 1000
-- w_%s.go --
package k
const arch = 100
-- x.go --
%s//go:build !debug && go1.21

package k
const mode, old = 10, 1
`, runtime.GOOS, runtime.GOARCH, "\uFEFF")

func onDisk(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, filesOf(t, archive)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func wantStored(t *testing.T, want int64) func([]front.Kernel, error) {
	return func(kernels []front.Kernel, err error) {
		t.Helper()
		if err != nil || len(kernels) != 1 {
			t.Fatalf("got %d kernels and %v", len(kernels), err)
		}
		if got, _ := opsOf(verified(t)(kernels[0].Build(front.Binding{})), ir.OpStore)[0].Args[1].ConstInt(); got != want {
			t.Errorf("the kernel stores %d, want %d", got, want)
		}
	}
}

func TestConstraintsSelectFiles(t *testing.T) {
	t.Setenv("GOFLAGS", "")
	dir := onDisk(t, constrained+"-- a_test.go --\npackage k\nconst mode = 0\n")
	wantStored(t, 1111)(gosrc.Load(filesOf(t, constrained)))
	wantStored(t, 1111)(gosrc.Load(filesOf(t, strings.ReplaceAll(constrained, "debug\n", "debug\r\n"))))
	wantStored(t, 1111)(gosrc.LoadPaths(dir))
	wantStored(t, 1111)(gosrc.LoadPaths(filepath.Join(dir, "k.go")))

	t.Setenv("GOFLAGS", "-mod=mod -tags=other,debug")
	wantStored(t, 1199)(gosrc.LoadPaths(dir))
	wantStored(t, 1111)(gosrc.Load(filesOf(t, constrained))) // this program was not built so
}

func TestANamedFileCountsWhateverItsConstraints(t *testing.T) {
	dir := onDisk(t, "-- a.go --\npackage k\nconst n = 1\n-- b.go --\n//go:build ignore\n\n"+header+"const n = 2\nfunc K(p tl.Ptr[int32]) { p.Store(n) }\n")
	wantStored(t, 2)(gosrc.LoadPaths(filepath.Join(dir, "b.go")))
}

func TestABundleServesEveryBuild(t *testing.T) {
	bundle, err := gosrc.LoadBundle(filepath.Join(onDisk(t, constrained), "k.go"))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"a_plan9.go", "a_wasm.go", "b.go", "d.go", "k.go", "plan.go", "v_" + runtime.GOOS + ".go", "w_" + runtime.GOARCH + ".go", "x.go"}
	if !slices.Equal(bundle.Files, want) {
		t.Errorf("got %v, want %v", bundle.Files, want)
	}
}

func TestCgoIsAConstraint(t *testing.T) {
	const archive = "-- a.go --\npackage kernels\nimport \"C\"\nconst n = 1\n-- b.go --\n//go:build !cgo\n\npackage kernels\nconst n = 2\n" +
		"-- k.go --\n" + header + "func K(p tl.Ptr[int32]) { p.Store(n) }\n"
	want := int64(2)
	if build.Default.CgoEnabled {
		want = 1
	}
	wantStored(t, want)(gosrc.LoadPaths(onDisk(t, archive)))
}

func TestBadConstraint(t *testing.T) {
	if got := report(filesOf(t, "-- k.go --\n//go:build (linux\n\npackage k\n")); !strings.Contains(got, "k.go") || !strings.Contains(got, "//go:build") {
		t.Errorf("got %q", got)
	}
}

func TestTwoDeclarations(t *testing.T) {
	const kernel = "-- k.go --\n" + header + "func K(p tl.Ptr[int32]) { p.Store(n + f() + T{}.m()) }\n" +
		"const n = 1\nfunc f() int32 { return 1 }\ntype T struct{}\nfunc (T) m() int32 { return 1 }\nvar idle int\nfunc init() {}\n"
	for name, again := range map[string]string{
		"n": "const n = 2", "f": "var f int", "T": "type T int32", "T.m": "func (*T) m() int32 { return 2 }", "K": "func K() {}", "idle": "func idle() {}",
	} {
		for _, file := range []string{"a.go", "z.go"} {
			archive := kernel + "-- " + file + " --\npackage kernels\nfunc init() {}\n" + again + "\n"
			if got := report(filesOf(t, archive)); !strings.Contains(got, name+" is declared twice") {
				t.Errorf("%s in %s: got %q", again, file, got)
			}
			_, err := gosrc.LoadPaths(filepath.Join(onDisk(t, archive), "k.go"))
			if (err == nil) != (name == "idle") {
				t.Errorf("%s in %s, which is not asked for: got %v", again, file, err)
			}
		}
	}
}
