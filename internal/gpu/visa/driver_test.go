package visa_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tilego/tilego/internal/gpu/thread/threadtest"
	"github.com/tilego/tilego/internal/gpu/visa"
	"github.com/tilego/tilego/internal/testenv"
)

// drive has the compiler of Intel's driver make a device binary, and returns the vISA that it gave its finalizer.
func (c chip) drive(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Tool(t, "ocloc"), append([]string{"compile", "-device", c.driver}, args...)...)
	// Debian 12's driver is older than messages of 8 lanes, and must be told of them.
	command.Dir, command.Env = dir, append(os.Environ(), "IGC_VISAOptions=-enableHalfLSC", "IGC_ShaderDumpEnable=1", "IGC_DumpToCustomDir="+dir)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("ocloc: %v\n%.2000s", err, out)
	}
	dumps, _ := filepath.Glob(filepath.Join(dir, "*[0-9].visaasm"))
	if len(dumps) != 1 {
		t.Fatalf("ocloc left the vISA files %v, want one", dumps)
	}
	text, err := os.ReadFile(dumps[0])
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// The driver's own vISA, with its own inputs, must still give the right results.
func TestWrappedSamples(t *testing.T) {
	forEachChip(t, func(t *testing.T, c chip) {
		for _, s := range threadtest.Samples(c.Target) {
			t.Run(s.Name, func(t *testing.T) {
				module, err := visa.Wrap(s.Kernel, c.Target)
				if err != nil {
					t.Fatal(err)
				}
				dir := inFolder(t, "k.spv", module)
				tool(t, dir, "spirv-val", "k.spv")
				text := c.drive(t, dir, "-spirv_input", "-file", "k.spv")
				mem, args := s.Memory()
				l := c.launchOf(s.Kernel, s.Grid, nil, mem)
				l.Inputs = driverInputs(args)
				if err := c.interpret(t.Context(), text, l); err != nil {
					t.Fatal(err)
				}
				if err := s.Check(mem[len(mem)-1].Data); err != nil {
					t.Error(err)
				}
			})
		}
	})
}

// driverInputs returns the inputs of a kernel of the driver's: the global offset, which is zero, and the arguments.
func driverInputs(args []uint64) [][]byte { return append([][]byte{nil}, bytesOf(args)...) }
