package hip

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/tilego/tilego/internal/testing/testenv"
)

// A program built with -race ends in C's exit, which runs ROCm's handlers. Ordinary ones never do.
func TestExitHandlersSurviveLoad(t *testing.T) {
	const inChild = "TILEGO_TEST_LOAD_AND_EXIT"
	if os.Getenv(inChild) != "" {
		loadAndExit(t)
	}
	if _, err := loadOnce(); errors.Is(err, ErrNoRuntime) {
		testenv.Missing(t, "%v", err)
	}
	for range 30 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
		child.Env = append(os.Environ(), inChild+"=1", "GOMAXPROCS=4")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %.300s", err, out)
		}
	}
}

func loadAndExit(t *testing.T) {
	exit, err := purego.Dlsym(purego.RTLD_DEFAULT, "exit")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for {
			runtime.ReadMemStats(new(runtime.MemStats)) // stops the world, which moves goroutines between threads
		}
	}()
	_, _ = loadOnce()
	purego.SyscallN(exit, 0)
}
