package ptx_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// Any word from ptxas fails the test, for that is how it says that it has serialised a warp group's products.
func TestSamplesAssembleWithoutAWarning(t *testing.T) {
	ptxas, dir := testenv.Tool(t, "ptxas"), t.TempDir()
	for _, name := range []string{"sm_80", "sm_90"} {
		gpu := parse(t, name)
		for _, s := range threadtest.Samples(gpu) {
			source := filepath.Join(dir, "sample.ptx")
			if err := os.WriteFile(source, []byte(write(t, s.Kernel, gpu)), 0o600); err != nil {
				t.Fatal(err)
			}
			command := exec.CommandContext(t.Context(), ptxas, "-O1", "-arch", gpu.PTX.Target, "-o", source+".cubin", source)
			if out, err := command.CombinedOutput(); err != nil || len(out) > 0 {
				t.Errorf("%s for %s: %v\n%s", s.Name, name, err, out)
			}
		}
	}
}
