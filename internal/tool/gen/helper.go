package gen

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tilego/tilego/internal/child"
	"github.com/tilego/tilego/internal/front/gosrc/load"
)

// helperFileName is the name of the output within the folder of a package that kernels import.
const helperFileName = "tilego_helpers_gen.go"

//go:embed helper.tmpl
var helperTemplate string

// watchHelpers lets the launchers of dir tell which source of each helper package the program was built from. A released
// module is known by its version, which goes in f. Any other package gets a file that embeds its source, and those are returned.
func (f *file) watchHelpers(dir string, helpers map[string]load.Helper) (map[string][]byte, error) {
	f.Module = moduleOf(dir)
	outputs := map[string][]byte{}
	for _, importPath := range slices.Sorted(maps.Keys(helpers)) {
		helper := helpers[importPath]
		if moduleOf(helper.Dir) != f.Module || !strings.HasPrefix(importPath+"/", f.Module+"/") {
			module, version, err := releaseOf(dir, importPath)
			if err != nil {
				return nil, err
			}
			if version != "" {
				f.Versions[module] = version
				continue
			}
		}
		text, err := helperFile(importPath, helper)
		if err != nil {
			return nil, err
		}
		outputs[filepath.Join(helper.Dir, helperFileName)] = text
	}
	return outputs, nil
}

// helperFile keeps the files that were embedded before, which the kernels of other packages may use.
func helperFile(importPath string, helper load.Helper) ([]byte, error) {
	entries, err := os.ReadDir(helper.Dir)
	if err != nil {
		return nil, err
	}
	old, _ := os.ReadFile(filepath.Join(helper.Dir, helperFileName)) // there is none at first
	lines := strings.Split(strings.ReplaceAll(string(old), "\r", ""), "\n")
	var patterns []string
	for _, entry := range entries {
		pattern, err := embedPattern(helper.Dir, entry.Name())
		needed := slices.Contains(helper.Files, entry.Name())
		if needed && err != nil {
			return nil, err
		}
		if needed || err == nil && slices.Contains(lines, "//go:embed "+pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return fill(helperTemplate, map[string]any{"Header": Header, "Package": helper.Name, "Patterns": patterns, "ImportPath": importPath})
}

// moduleOf returns the path of the module that holds dir, or "".
func moduleOf(dir string) string {
	for dir, _ = filepath.Abs(dir); ; dir = filepath.Dir(dir) {
		text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
		if err == nil || filepath.Dir(dir) == dir {
			return modfile.ModulePath(text)
		}
	}
}

// releaseOf returns the module of a package that dir imports, and its version unless it is a folder that can be edited.
func releaseOf(dir, importPath string) (module, version string, err error) {
	const format = "{{with .Module}}{{.Path}} {{(or .Replace .).Version}}{{end}}"
	var text strings.Builder
	err = child.Run("go", []string{"list", "-e", "-find", "-f", format, importPath}, func(c *exec.Cmd) { c.Dir, c.Stdout = dir, &text })
	if err != nil {
		return "", "", fmt.Errorf("asking the go command for the version of %s: %w", importPath, err)
	}
	module, version, _ = strings.Cut(strings.TrimSpace(text.String()), " ")
	return module, version, nil
}
