package hsaco

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// echo is a compiler whose code object is its input.
type echo struct {
	version string
	runs    int
}

func (e *echo) String() string { return e.version }

func (e *echo) Compile(module []byte, _ target.AMD) ([]byte, error) {
	e.runs++
	return module, nil
}

func TestCache(t *testing.T) {
	dir, c, gpu := t.TempDir(), &echo{}, target.AMD{Processor: "gfx942"}
	build := func(what, module string, runs int) {
		t.Helper()
		if object, err := cached(dir, c, []byte(module), gpu); string(object) != module || err != nil || c.runs != runs {
			t.Fatalf("%s: got %q, %v after %d runs of the compiler, want %q after %d", what, object, err, c.runs, module, runs)
		}
	}
	build("first", "a", 1)
	build("again", "a", 1)
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	if err := os.WriteFile(files[0], []byte(strings.Repeat("damaged", 10)), 0o600); err != nil {
		t.Fatal(err)
	}
	build("damaged", "a", 2)
	build("mended", "a", 2)
	build("another module", "b", 3)
	gpu.Modes = []string{"xnack+"}
	build("another mode", "a", 4)
	c.version = "2"
	build("another compiler", "a", 5)
	dir = files[0]
	build("no folder", "a", 6)
}

func TestNoCompilerIsExplained(t *testing.T) {
	_, err := Find(target.AMD{Processor: "gfx9999"})
	if !errors.Is(err, ErrNoCompiler) || !strings.Contains(err.Error(), "install ROCm") {
		t.Errorf("got %v", err)
	}
}

func TestACompilersComplaintIsPassedOn(t *testing.T) {
	gpu := target.AMD{Family: target.CDNA3, Processor: "gfx942"}
	for name, find := range map[string]func(target.AMD) (Compiler, error){"library": FindLibrary, "tools": FindTools} {
		t.Run(name, func(t *testing.T) {
			c, err := find(gpu)
			if err != nil {
				testenv.Missing(t, "%v", err)
			}
			if _, err := c.Compile([]byte("nonsense"), gpu); err == nil || !strings.Contains(err.Error(), "expected top-level entity") {
				t.Errorf("got %v", err)
			}
		})
	}
}
