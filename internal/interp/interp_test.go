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
	"github.com/tilego/tilego/internal/memory"
	"github.com/tilego/tilego/internal/report"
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
		{"PastTheEnd", ""},
		{"BeforeTheStart", ""},
		{"Assembly", ""},
		{"TwoStores", ""},
		{"ReadsNeighbour", ""},
		{"ClearsThenAdds", ""},
		{"LockNoAcquire", ""},
		{"LockNoRelease", ""},
		{"WritesAfterRelease", ""},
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
	const want = `TRACE`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out.String(), want)
	}
}
