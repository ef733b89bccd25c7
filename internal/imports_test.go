package internal_test

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/tilego/tilego/internal/testing/testenv"
)

const module = "github.com/tilego/tilego"

// layers lists the packages from the bottom up. One may import those of lower layers, and those of its own entry.
// An entry that ends in /... covers a whole folder, but for packages that a longer entry names.
var layers = [][]string{
	{"internal/child", "internal/diag", "tl"},
	{"internal/ir/..."},
	{"internal/analysis/..."},
	{"internal/opt/..."},
	{"internal/interp/..."},
	{"internal/opt/safety/prove", "internal/opt/safety/provenance"},
	{"internal/opt/safety/guard"}, // it interprets the assertions that need a tile or a loop
	{"internal/opt/safety"},
	{"internal/front"}, // what a kernel's parameters are, which files need too
	{"internal/format/..."},
	{"internal/front/..."},
	{"internal/legal/..."}, // it inlines the maths library, which is written in Go
	{"internal/cpu/...", "internal/gpu/..."},
	{"internal/gpu/plan"},
	{"internal/gpu/occupancy", "internal/gpu/emit"},
	{"internal/gpu/schedule"},
	{"internal/gpu/prepare", "internal/gpu/pipeline"},
	{"internal/gpu/lower"},
	{"internal/compile/..."},
	{"internal/device/..."},
	{"internal/tiling", "kernels/template"},
	{"."},
	{"collective", "launcher/...", "tensorfile", "tilegotest", "tlvet"},
	{"kernels/..."},
	{"internal/graph/..."},
	{"graph"},
	{"onnx/..."},
	{"internal/tool/..."},
	{"cmd/...", "examples/..."},
}

// layerOf returns the entry that covers a package, and its layer, which is -1 if there is none.
func layerOf(pkg string) (entry string, layer int) {
	entries := []string{pkg}
	for folder := pkg; folder != "."; folder = path.Dir(folder) {
		entries = append(entries, folder+"/...")
	}
	for _, entry := range entries {
		if layer := slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, entry) }); layer >= 0 {
			return entry, layer
		}
	}
	return "", -1
}

// isTestSupport reports whether only tests may import a package.
func isTestSupport(pkg string) bool {
	return strings.HasPrefix(pkg, "internal/testing/") || strings.HasPrefix(pkg, "internal/") && strings.HasSuffix(pkg, "test")
}

// list returns the words of each line that go list prints, with this module's packages named from its root.
func list(t *testing.T, goos string, args ...string) (lines [][]string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Tool(t, "go"), append([]string{"list"}, args...)...)
	command.Dir, command.Env = "..", append(command.Environ(), "GOOS="+goos)
	var complaints strings.Builder
	command.Stderr = &complaints
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &complaints)
	}
	for line := range strings.Lines(strings.NewReplacer(module+"/", "", module, ".").Replace(string(out))) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

var systems = []string{"linux", "darwin", "windows"}

func TestImportsPointDown(t *testing.T) {
	for _, goos := range systems {
		imports := map[string][]string{}
		for _, words := range list(t, goos, "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...") {
			imports[words[0]] = words[1:]
		}
		for pkg, imported := range imports {
			if isTestSupport(pkg) {
				continue
			}
			entry, layer := layerOf(pkg)
			if layer < 0 {
				t.Errorf("%s has no layer; add it to the list in this file", pkg)
				continue
			}
			for _, other := range imported {
				_, ours := imports[other]
				switch otherEntry, otherLayer := layerOf(other); {
				case !ours:
				case isTestSupport(other):
					t.Errorf("on %s, %s imports %s, which is only for tests", goos, pkg, other)
				case otherLayer >= layer && otherEntry != entry:
					t.Errorf("on %s, %s imports %s, which is not in a layer below it", goos, pkg, other)
				}
			}
		}
	}
}

func TestProgramsWithoutGPUsAreStatic(t *testing.T) {
	for _, words := range list(t, "linux", "-tags", "tilego_nogpu", "-deps", "-f", "{{.ImportPath}}",
		".", "./launcher", "./kernels/...", "./tensorfile", "./onnx") {
		if pkg := words[0]; pkg == "runtime/cgo" || pkg == "net" || strings.Contains(pkg, "purego") {
			t.Errorf("%s makes a program need the dynamic loader", pkg)
		}
	}
}

// TestProgramsLinkOnlyWhatTheyRun looks at all that a user's program gets by importing the host API and the ready-made kernels.
func TestProgramsLinkOnlyWhatTheyRun(t *testing.T) {
	allowed := []string{"github.com/ebitengine/purego", "golang.org/x/mod", "golang.org/x/sys"}
	unwanted := []string{"internal/gpu/write/visa", "internal/tool", "internal/format/npy", "internal/format/atomicfile", "tensorfile", "tlvet", "tilegotest"}
	for _, goos := range systems {
		for _, words := range list(t, goos, "-deps", "-f", "{{with .Module}}{{$.ImportPath}} {{.Path}}{{end}}", ".", "./launcher", "./kernels/...") {
			pkg, from := words[0], words[1]
			covers := func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }
			if from != "." && !slices.Contains(allowed, from) || slices.ContainsFunc(unwanted, covers) {
				t.Errorf("on %s, every program links %s", goos, pkg)
			}
		}
	}
}
