package launcher

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/tilego/tilego/launcher/helpers"
)

// checkCopies fails if the program was built with other helpers than those that were copied into the launchers.
func (p *Package) checkCopies() error {
	for _, name := range slices.Sorted(maps.Keys(p.Imported)) {
		file := strings.TrimPrefix(name, "vendor/")
		files, ok := helpers.Source(path.Dir(file))
		if !ok {
			continue
		}
		text, err := fs.ReadFile(files, path.Base(file))
		if err != nil || strings.ReplaceAll(string(text), "\r", "") != p.Imported[name] {
			return fmt.Errorf("the launcher has an old copy of %s; run go generate", file)
		}
	}
	// A library keeps the helpers that it was released with, since its users cannot generate it anew.
	build, ok := debug.ReadBuildInfo()
	if !ok || build.Main.Path != p.Module {
		return nil
	}
	for _, module := range build.Deps {
		built := cmp.Or(module.Replace, module).Version
		if copied, ok := p.Versions[module.Path]; ok && copied != built {
			return fmt.Errorf("the launcher has a copy of %s %s, but the program was built with %s; run go generate", module.Path, copied, built)
		}
	}
	return nil
}
