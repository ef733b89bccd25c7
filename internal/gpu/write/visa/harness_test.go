package visa_test

import (
	"context"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/gpu/write/visa"
	"github.com/tilego/tilego/internal/gpu/write/visa/visatest"
	"github.com/tilego/tilego/internal/interp/memory"
	"github.com/tilego/tilego/internal/testing/testenv"
)

// chip is a target with its names in Intel's tools.
type chip struct {
	*target.Target
	finalizer, disassembler, driver string
}

func forEachChip(t *testing.T, test func(*testing.T, chip)) {
	for _, c := range []chip{{nil, "DG2", "xehpg", "dg2"}, {nil, "PVCXT", "xehpc", "pvc"}} {
		var err error
		c.Target, err = target.ParseIntel("visa-" + c.driver)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(c.driver, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func (c chip) write(t *testing.T, k *thread.Kernel) []byte {
	t.Helper()
	text, err := visa.Write(k, c.Target)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// launchOf returns a launch with the inputs that the writer asks for.
func (c chip) launchOf(k *thread.Kernel, grid [3]int, args []uint64, mem memory.Map) visatest.Launch {
	inputs := bytesOf(append([]uint64{uint64(grid[0]), uint64(grid[1]), uint64(grid[2])}, args...))
	return visatest.Launch{Grid: grid, Threads: k.Warps * c.WarpSize, SharedBytes: k.SharedBytes, Inputs: inputs, Memory: mem}
}

func bytesOf(numbers []uint64) (inputs [][]byte) {
	for _, n := range numbers {
		inputs = append(inputs, binary.LittleEndian.AppendUint64(nil, n))
	}
	return inputs
}

func (c chip) interpret(ctx context.Context, text []byte, l visatest.Launch) error {
	k, err := visatest.Parse(string(text), 4*c.WarpSize)
	if err != nil {
		return err
	}
	return k.Run(ctx, l)
}

// tool runs a program in dir, and returns what it prints.
func tool(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Tool(t, name), args...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%.1000s", name, err, out)
	}
	return string(out)
}

func inFolder(t *testing.T, name string, data []byte) (dir string) {
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

// spillNotice is all that the finalizer says of a kernel that spills registers, for which it also exits with status 1.
var spillNotice = regexp.MustCompile(`^\[vISA Finalizer Messages\](?:\s+Spill memory used = (\d+) bytes .*\s+Compiling kernel with spill .*)+$`)

// finalize has Intel's finalizer make machine code, and returns its folder and how many bytes of registers it spills.
// Anything else that the finalizer says is a failure.
func (c chip) finalize(t *testing.T, text []byte) (dir string, spilled int) {
	t.Helper()
	dir = inFolder(t, "k.visaasm", text)
	options := strings.Fields(string(regexp.MustCompile(`// finalizer: (.*)`).FindSubmatch(text)[1]))
	command := exec.CommandContext(t.Context(), testenv.Tool(t, "GenX_IR"), append([]string{"k.visaasm", "-platform", c.finalizer, "-binary"}, options...)...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	said := strings.TrimSpace(regexp.MustCompile(`.*GenX_IR k.visaasm.*`).ReplaceAllString(string(out), ""))
	if m := spillNotice.FindStringSubmatch(said); m != nil {
		spilled, _ = strconv.Atoi(m[1])
	} else if err != nil || said != "" {
		details, _ := os.ReadFile(filepath.Join(dir, "k.errors.txt"))
		t.Fatalf("GenX_IR: %v\n%.1000s\n%.2000s", err, said, details)
	}
	if _, err := os.Stat(filepath.Join(dir, "k.dat")); err != nil {
		t.Fatal(err)
	}
	return dir, spilled
}

func (c chip) disassemble(t *testing.T, dir string) string {
	t.Helper()
	return tool(t, dir, "iga64", "-d", "-p="+c.disassembler, "k.dat")
}
