// Package cudatest builds a stand-in for NVIDIA's driver, so that a machine with no GPU can play any card and driver.
//
//	m := cudatest.Machine{CUDA: 12000, Cards: []int{75, 90}}
//	if !m.Play(t) {
//		return // a child process has run this test, and found cuda and cuda:1
//	}
//
// It compiles with a real ptxas and keeps the cards' limits, but runs no kernel: the simulator does that.
package cudatest

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/device/driver/cuda"
	"github.com/tilego/tilego/internal/testing/testenv"
)

//go:embed c/libcuda.c
var source string

//go:embed c/libnccl.c
var ncclSource string

// Machine is a driver and its cards.
type Machine struct {
	CUDA  int    // the driver's version, as 1000·major + 10·minor
	Cards []int  // their compute capabilities, as 10·major + minor
	PTXAS string // the name of the assembler on PATH, if it is not ptxas

	// Together is how many compiles must have begun before any goes on. One that waits for 20 s fails.
	Together int

	NCCL bool // it has a stand-in for that too
}

// These are from NVIDIA's manuals, and apart from the compiler's own tables on purpose.
var (
	sharedKiB = map[int]int{70: 96, 75: 64, 80: 163, 86: 99, 89: 99, 90: 227, 100: 227, 103: 227, 120: 99, 121: 99}
	lastPTX   = map[int]int{12000: 80, 12010: 81, 12020: 82, 12040: 84, 12080: 87, 12090: 88, 13000: 90}
)

// build returns a folder, for LD_LIBRARY_PATH, with the machine's libcuda.so.1.
func (m Machine) build(t testing.TB) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the stand-in for NVIDIA's driver needs Linux")
	}
	if m.PTXAS == "" {
		m.PTXAS = "ptxas"
	}
	gcc, ptxas, folder := testenv.Tool(t, "gcc"), testenv.Tool(t, m.PTXAS), t.TempDir()
	var cards strings.Builder
	for _, capability := range m.Cards {
		fmt.Fprintf(&cards, "{%d, %d},", capability, sharedKiB[capability]<<10)
	}
	text := fmt.Appendf(nil, "#define CUDA %d\n#define PTX %d\n#define CARDS %s\n#define FOLDER %q\n#define PTXAS %q\n#define TOGETHER %d\n%s",
		m.CUDA, lastPTX[m.CUDA], &cards, folder, ptxas, m.Together, source)
	for _, symbol := range cuda.Symbols() {
		if !strings.Contains(source, "int "+symbol+"(") { // with no work to order, streams and events have nothing to do
			text = fmt.Appendf(text, "int %s(void) { return 0; }\n", symbol)
		}
	}
	libraries := map[string]string{"libcuda.so.1": string(text)}
	if m.NCCL {
		libraries["libnccl.so.2"] = fmt.Sprintf("#define FOLDER %q\n%s", folder, ncclSource)
	}
	for name, text := range libraries {
		build := exec.CommandContext(t.Context(), gcc, "-shared", "-fPIC", "-x", "c", "-", "-o", filepath.Join(folder, name))
		build.Stdin = strings.NewReader(text)
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building the stand-in: %v\n%s", err, out)
		}
	}
	return folder
}

const folderVariable = "TILEGO_STAND_IN"

// Play reports whether this process has the machine's driver. If not, it runs t in a child that has, since a process loads only one.
func (m Machine) Play(t *testing.T) bool {
	t.Helper()
	if os.Getenv(folderVariable) != "" {
		return true
	}
	folder := m.build(t)
	args := []string{"-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	child := exec.CommandContext(t.Context(), os.Args[0], args...)
	child.Env = append(os.Environ(), folderVariable+"="+folder, "LD_LIBRARY_PATH="+folder)
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// Log returns the lines that start with a word, compile or launch, among those that the stand-in has written since the last call.
func Log(t testing.TB, word string) (lines []string) {
	t.Helper()
	path := filepath.Join(os.Getenv(folderVariable), "log")
	text, _ := os.ReadFile(path) // there is none before the first line
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, word+" "); ok {
			lines = append(lines, strings.TrimSpace(rest))
		}
	}
	return lines
}
