package load

import (
	"go/build"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
)

// vendor is the folder of a file system in which packages lie under their import paths.
const vendor = "vendor/"

// locateLoaded prefers the package whose folder matches most of the import path.
func (l *Loader) locateLoaded(from *sourcePackage, importPath string) (best *sourcePackage) {
	for _, pkg := range l.packages {
		suffix := filepath.ToSlash(pkg.dir)
		if suffix == vendor+importPath {
			return pkg
		}
		if suffix == "." {
			suffix = pkg.name
		}
		if pkg != from && pkg.importable() && strings.HasSuffix(importPath, "/"+suffix) && (best == nil || len(pkg.dir) > len(best.dir)) {
			best = pkg
		}
	}
	return best
}

// locateOnDisk needs no toolchain for the packages of the importer's own module.
func (l *Loader) locateOnDisk(from *sourcePackage, importPath string) *sourcePackage {
	for root := from.dir; ; root = filepath.Join(root, "..") {
		if text, err := os.ReadFile(filepath.Join(root, "go.mod")); err == nil {
			below, ok := strings.CutPrefix(importPath+"/", modfile.ModulePath(text)+"/")
			if !ok {
				return l.locateDependency(root, importPath)
			}
			return l.packageIn(filepath.Join(root, below))
		}
		if absolute, err := filepath.Abs(root); err != nil || filepath.Dir(absolute) == absolute {
			return nil
		}
	}
}

// locateDependency asks the go command for a package of another module.
func (l *Loader) locateDependency(root, importPath string) *sourcePackage {
	context := build.Default
	context.Dir, _ = filepath.Abs(root)
	if host, _, _ := strings.Cut(importPath, "/"); strings.Contains(host, ".") {
		if found, err := context.Import(importPath, context.Dir, build.FindOnly); err == nil {
			return l.packageIn(found.Dir)
		}
	}
	return nil
}

func (l *Loader) packageIn(dir string) *sourcePackage {
	l.readFolder(dir)
	for _, pkg := range l.packages {
		if pkg.dir == dir && pkg.importable() {
			return pkg
		}
	}
	return nil
}

func (p *sourcePackage) importable() bool {
	return p.name != "main" && !strings.HasSuffix(p.name, "_test")
}

// importNamed returns the path that the file imports under a name, taking a package to be named after its folder.
func (f *sourceFile) importNamed(name string) (importPath string, ok bool) {
	for _, spec := range f.Imports {
		importPath = strings.Trim(spec.Path.Value, "\"`")
		if spec.Name != nil && spec.Name.Name == name || spec.Name == nil && path.Base(importPath) == name {
			return importPath, true
		}
	}
	return "", false
}
