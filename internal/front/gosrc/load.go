package gosrc

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
)

// Load returns the kernels in the Go files of some file systems. Each folder is a package, which others import by a
// path that ends in the folder's; a package at the root is imported by a path that ends in its name. The
// package in vendor/PATH is imported by PATH, and supplies only helpers.
//
// Build constraints and file names select the files as they did for the running program.
//
// If some kernels have mistakes, Load returns the others along with an [*Errors].
func Load(systems ...fs.FS) ([]front.Kernel, error) {
	l, err := readSystems(systems)
	if err != nil {
		return nil, err
	}
	return l.kernels()
}

// LoadPaths is Load for files and folders on disk. Kernels may use the rest of their package and what it imports.
// The files in folders are those that `go build` would select.
func LoadPaths(paths ...string) ([]front.Kernel, error) {
	l, err := readPaths(paths, goCommand())
	if err != nil {
		return nil, err
	}
	return l.kernels()
}

// readPaths reads files and folders, and the rest of their packages. As for the go command, a file that is named
// counts whatever its constraints; but if the build leaves it out, it may clash with its folder and so stands alone.
func readPaths(paths []string, selects selector) (*loader, error) {
	l := newLoader(selects)
	l.locate = l.locateOnDisk
	alone := map[string]bool{} // by folder
	for _, name := range paths {
		root := filepath.Clean(strings.TrimSuffix(name, "..."))
		err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && name != root && (hidden(name) || entry.Name() == "testdata"):
				return fs.SkipDir
			case entry.IsDir() || name != root && !isGoFile(name):
				return nil
			}
			text, err := os.ReadFile(name)
			if err != nil {
				return err
			}
			if name != root {
				l.addSelected(0, name, text, true)
				return nil
			}
			l.add(0, name, text, true)
			if selected, _ := selects(strings.Replace(name, "_test.go", ".go", 1), text); !selected {
				alone[filepath.Dir(name)] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, pkg := range slices.Clone(l.packages) {
		if !alone[pkg.dir] {
			l.readFolder(pkg.dir)
		}
	}
	return l, nil
}

// loader gathers source files into packages.
type loader struct {
	*program
	selects  selector
	packages []*sourcePackage
	errors   []*diag.Error
	reached  []ast.Node                                                  // the declarations that the kernels use
	locate   func(from *sourcePackage, importPath string) *sourcePackage // nil for a foreign package
}

// sourcePackage is the files of one folder that have the same package clause.
type sourcePackage struct {
	system    int // which file system it came from
	dir, name string
	files     []*sourceFile
	checking
}

type sourceFile struct {
	*ast.File
	pkg    *sourcePackage
	listed bool // asked for, and not only read for its helpers
}

func newLoader(selects selector) *loader { return &loader{program: newProgram(), selects: selects} }

func readSystems(systems []fs.FS) (*loader, error) {
	l := newLoader(thisProgram())
	l.locate = l.locateLoaded
	for i, system := range systems {
		err := fs.WalkDir(system, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !isGoFile(name) {
				return err
			}
			text, err := fs.ReadFile(system, name)
			if err == nil {
				l.addSelected(i, name, text, !strings.HasPrefix(name, vendor))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return l, nil
}

func hidden(name string) bool { return strings.IndexAny(filepath.Base(name), "._") == 0 }

func isGoFile(name string) bool { return strings.HasSuffix(name, ".go") && !hidden(name) }

// addSelected is add for a file that the build may leave out.
func (l *loader) addSelected(system int, name string, text []byte, listed bool) {
	selected, err := l.selects(name, text)
	if selected {
		l.add(system, name, text, listed)
	} else if err != nil && listed {
		l.errors = append(l.errors, diag.Errorf(diag.Pos{File: name}, "%v", err))
	}
}

// add parses a file into its package. Syntax errors count only in a listed file.
func (l *loader) add(system int, name string, text []byte, listed bool) {
	dir := filepath.Dir(name)
	if _, taken := l.sources[name]; taken {
		if system == 0 {
			return
		}
		name = fmt.Sprintf("%s (%d)", name, system+1)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	l.sources[name] = text

	file, mistakes := l.parse(name, text)
	if len(mistakes) > 0 {
		if listed {
			l.errors = append(l.errors, mistakes...)
		}
		return
	}
	at := slices.IndexFunc(l.packages, func(p *sourcePackage) bool {
		return p.system == system && p.dir == dir && p.name == file.Name.Name
	})
	if at < 0 {
		at, l.packages = len(l.packages), append(l.packages, &sourcePackage{system: system, dir: dir, name: file.Name.Name})
	}
	pkg := l.packages[at]
	pkg.files = append(pkg.files, &sourceFile{file, pkg, listed})
}

func (l *loader) parse(name string, text []byte) (file *ast.File, mistakes []*diag.Error) {
	if isUTF16(text) {
		return nil, []*diag.Error{diag.Errorf(diag.Pos{File: name}, "the file is in UTF-16, but Go source must be UTF-8")}
	}
	base := l.fset.Base()
	file, err := parser.ParseFile(l.fset, name, text, parser.SkipObjectResolution|parser.ParseComments)
	var list scanner.ErrorList
	errors.As(err, &list)
	for _, e := range list {
		mistakes = append(mistakes, diag.Errorf(l.position(token.Pos(base+e.Pos.Offset)), "%s", e.Msg))
	}
	return file, mistakes
}

// readFolder adds the files that kernels might use. One that cannot be read shows up as an undefined name.
func (l *loader) readFolder(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := filepath.Join(dir, entry.Name()); isGoFile(name) {
			if text, err := os.ReadFile(name); err == nil {
				l.addSelected(0, name, text, false)
			}
		}
	}
}

// locateLoaded prefers the package whose folder matches most of the import path.
func (l *loader) locateLoaded(from *sourcePackage, importPath string) (best *sourcePackage) {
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
func (l *loader) locateOnDisk(from *sourcePackage, importPath string) *sourcePackage {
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
func (l *loader) locateDependency(root, importPath string) *sourcePackage {
	context := build.Default
	context.Dir, _ = filepath.Abs(root)
	if host, _, _ := strings.Cut(importPath, "/"); strings.Contains(host, ".") {
		if found, err := context.Import(importPath, context.Dir, build.FindOnly); err == nil {
			return l.packageIn(found.Dir)
		}
	}
	return nil
}

func (l *loader) packageIn(dir string) *sourcePackage {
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

func isUTF16(text []byte) bool {
	return bytes.HasPrefix(text, []byte{0xFF, 0xFE}) || bytes.HasPrefix(text, []byte{0xFE, 0xFF})
}
