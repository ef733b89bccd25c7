package hsaco

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	"github.com/tilego/tilego/internal/child"
	"github.com/tilego/tilego/internal/device/driver/hip"
	"github.com/tilego/tilego/internal/gpu/target"
)

// The versions of LLVM that are looked for by name.
const oldestLLVM, newestLLVM = 19, 30

// tools are LLVM's programs.
type tools struct {
	llc, lld   string
	version    string
	processors []byte // llc's list of them
}

func (t *tools) String() string { return t.llc + " " + t.version }

// FindTools returns an llc that knows gpu, with a linker.
func FindTools(gpu target.AMD) (Compiler, error) {
	found := installedTools()
	for _, t := range found {
		if bytes.Contains(t.processors, []byte(" "+gpu.Processor+" ")) {
			return t, nil
		}
	}
	if len(found) > 0 {
		return nil, fmt.Errorf("%v does not know %s", found[0], gpu.Processor)
	}
	return nil, fmt.Errorf("no llc and ld.lld of version %d or later are on PATH", oldestLLVM)
}

// installedTools has the newest first. Debian and others put the version after a tool's name.
var installedTools = sync.OnceValue(func() (found []*tools) {
	var patterns []string
	for version := newestLLVM; version >= oldestLLVM; version-- {
		patterns = append(patterns, "%s-"+strconv.Itoa(version))
	}
	for _, pattern := range append(patterns, "%s", filepath.Join(hip.Root(), "llvm", "bin", "%s")) {
		llc, noCompiler := exec.LookPath(fmt.Sprintf(pattern, "llc"))
		lld, noLinker := exec.LookPath(fmt.Sprintf(pattern, "ld.lld"))
		if noCompiler != nil || noLinker != nil {
			continue
		}
		if t := describeTools(llc, lld); t != nil {
			found = append(found, t)
		}
	}
	return found
})

func describeTools(llc, lld string) *tools {
	banner, _ := run(nil, llc, "--version")
	version := regexp.MustCompile(`LLVM version ((\d+)\S*)`).FindSubmatch(banner)
	if version == nil {
		return nil
	}
	if major, _ := strconv.Atoi(string(version[2])); major < oldestLLVM {
		return nil
	}
	processors, _ := run(nil, llc, "-mtriple=amdgcn", "-mcpu=help")
	return &tools{llc, lld, string(version[1]), processors}
}

func (t *tools) Compile(module []byte, gpu target.AMD) ([]byte, error) {
	dir, err := os.MkdirTemp("", "tilego-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	object, linked := filepath.Join(dir, "kernel.o"), filepath.Join(dir, "kernel.hsaco")
	if _, err := run(module, t.llc, "-O3", "-filetype=obj", "-mcpu="+gpu.Processor, "-mattr="+gpu.Features(), "-o", object); err != nil {
		return nil, err
	}
	if _, err := run(nil, t.lld, "-shared", "--no-undefined", "-o", linked, object); err != nil {
		return nil, err
	}
	return os.ReadFile(linked)
}

func run(input []byte, program string, args ...string) ([]byte, error) {
	var output bytes.Buffer
	err := child.Run(program, args, func(c *exec.Cmd) { c.Stdin, c.Stdout, c.Stderr = bytes.NewReader(input), &output, &output })
	out := output.Bytes()
	if err != nil {
		complaint, _, _ := bytes.Cut(out, []byte("PLEASE submit"))
		err = fmt.Errorf("%s: %w\n%s", program, err, bytes.TrimSpace(complaint))
	}
	return out, err
}
