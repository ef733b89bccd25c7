package interp_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/front/gosrc"
	"github.com/tilego/tilego/internal/interp"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/opt/report"
)

// run launches four programs of a kernel of testdata on 20 zeros.
func run(ctx context.Context, t *testing.T, name string, options interp.Options) error {
	t.Helper()
	kernels, err := gosrc.Load(os.DirFS("testdata"))
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range kernels {
		if k.Name() == name {
			f, err := k.Build(front.Binding{})
			if err != nil {
				t.Fatal(err)
			}
			x := memory.Buffer{Name: "x", Data: make([]byte, 80)}
			return interp.Run(ctx, f, [3]int{4, 1, 1}, []uint64{x.Address()}, memory.Map{x}, options)
		}
	}
	t.Fatalf("no kernel %s", name)
	return nil
}

func TestErrors(t *testing.T) {
	for _, c := range []struct{ kernel, want string }{
		{"PastTheEnd", "kernels.go:7:40: store outside x: element 20, but x has 20 (program 2, 0, 0)"},
		{"BeforeTheStart", "kernels.go:11:20: load outside x: element -3, but x has 20 (program 0, 0, 0)"},
		{"Assembly", "kernels.go:20:10: inline assembly is PTX, and runs only on an NVIDIA GPU"},
		{"TwoStores", "kernels.go:29:38: race on element 1 of x: nothing orders this store after another program's store (program 1, 0, 0)\n" +
			"\tkernels.go:29:38: the store of program 0, 0, 0"},
		{"ReadsNeighbour", "kernels.go:34:25: race on element 1 of x: nothing orders this store after another program's load (program 1, 0, 0)\n" +
			"\tkernels.go:33:37: the load of program 0, 0, 0"},
		{"ClearsThenAdds", "kernels.go:41:2: race on element 0 of x: nothing orders this atomic after another program's store (program 1, 0, 0)\n" +
			"\tkernels.go:39:5: the store of program 0, 0, 0"},
		{"LockNoAcquire", "kernels.go:47:26: race on element 1 of x: nothing orders this load after another program's store (program 1, 0, 0)\n" +
			"\tkernels.go:47:11: the store of program 0, 0, 0"},
		{"LockNoRelease", "kernels.go:47:26: race on element 1 of x: nothing orders this load after another program's store (program 1, 0, 0)\n" +
			"\tkernels.go:47:11: the store of program 0, 0, 0"},
		{"WritesAfterRelease", "kernels.go:64:11: race on element 1 of x: nothing orders this store after another program's store (program 1, 0, 0)\n" +
			"\tkernels.go:64:11: the store of program 0, 0, 0"},
	} {
		if err := run(t.Context(), t, c.kernel, interp.Options{Races: true}); err == nil || err.Error() != c.want {
			t.Errorf("%s: got %q, want %q", c.kernel, err, c.want)
		}
	}
}

func TestOrderedAccessesAreNoRace(t *testing.T) {
	for _, kernel := range []string{"Lock", "LastFinishes", "SharedReads"} {
		if err := run(t.Context(), t, kernel, interp.Options{Races: true}); err != nil {
			t.Errorf("%s: %v", kernel, err)
		}
	}
}

func TestCancelEndlessLoop(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := run(ctx, t, "Endless", interp.Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestPrintAndAssert(t *testing.T) {
	var out strings.Builder
	var failure *report.Failure
	err := run(t.Context(), t, "Reports", interp.Options{Output: &out})
	if !errors.As(err, &failure) || failure.Program != [3]int{1, 0, 0} || failure.Pos.Line != 25 || !strings.Contains(failure.Message, "program 1 is too late") {
		t.Errorf("got %v", err)
	}
	if want := "at 0\nat 1\nat 2\nat 3\n"; out.String() != want {
		t.Errorf("printed %q, want %q", out.String(), want)
	}
}

func TestTrace(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), t, "Traced", interp.Options{Trace: &out, TraceProgram: [3]int{1, 0, 0}}); err != nil {
		t.Fatal(err)
	}
	const want = `x ptr<i32> = x+0
kernels.go:73: half f32[1, 300] = [[150 150.5 151 151.5 … 298 298.5 299 299.5]]
kernels.go:74: i i32 = 0
kernels.go:75: store i32[2, 2] =
	[[299 299]
	 [299 299]]
kernels.go:74: i i32 = 1
kernels.go:75: store i32[2, 2] =
	[[300 300]
	 [300 300]]
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out.String(), want)
	}
}
