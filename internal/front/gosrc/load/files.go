package load

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

// Loader gathers source files into packages.
type Loader struct {
	*Program
	selects  selector
	packages []*sourcePackage
	Errors   []*diag.Error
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

func newLoader(selects selector) *Loader { return &Loader{Program: newProgram(), selects: selects} }

// Systems reads the Go files that the running program's build selects.
func Systems(systems []fs.FS) (*Loader, error) {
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

// Paths reads files and folders, and the rest of their packages. As for the go command, a file that is named
// counts whatever its constraints; but if the build leaves it out, it may clash with its folder and so stands alone.
func Paths(paths []string) (*Loader, error) {
	l := newLoader(goCommand())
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
			if selected, _ := l.selects(strings.Replace(name, "_test.go", ".go", 1), text); !selected {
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

// Package is Paths for files of one package, less those that the build leaves out.
func Package(files []string) (*Loader, error) {
	selects := goCommand()
	files = slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		text, err := os.ReadFile(name)
		selected, malformed := selects(name, text)
		return !selected && err == nil && malformed == nil
	})
	if len(files) == 0 {
		return nil, errors.New("build constraints exclude all Go files: name the tags in GOFLAGS, as in GOFLAGS=-tags=gpu")
	}
	return Paths(files)
}

func hidden(name string) bool { return strings.IndexAny(filepath.Base(name), "._") == 0 }

func isGoFile(name string) bool { return strings.HasSuffix(name, ".go") && !hidden(name) }

// addSelected is add for a file that the build may leave out.
func (l *Loader) addSelected(system int, name string, text []byte, listed bool) {
	selected, err := l.selects(name, text)
	if selected {
		l.add(system, name, text, listed)
	} else if err != nil && listed {
		l.Errors = append(l.Errors, diag.Errorf(diag.Pos{File: name}, "%v", err))
	}
}

// add parses a file into its package. Syntax errors count only in a listed file.
func (l *Loader) add(system int, name string, text []byte, listed bool) {
	dir := filepath.Dir(name)
	if _, taken := l.Sources[name]; taken {
		if system == 0 {
			return
		}
		name = fmt.Sprintf("%s (%d)", name, system+1)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	l.Sources[name] = text

	file, mistakes := l.parse(name, text)
	if len(mistakes) > 0 {
		if listed {
			l.Errors = append(l.Errors, mistakes...)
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

func (l *Loader) parse(name string, text []byte) (file *ast.File, mistakes []*diag.Error) {
	if isUTF16(text) {
		return nil, []*diag.Error{diag.Errorf(diag.Pos{File: name}, "the file is in UTF-16, but Go source must be UTF-8")}
	}
	base := l.fset.Base()
	file, err := parser.ParseFile(l.fset, name, text, parser.SkipObjectResolution|parser.ParseComments)
	var list scanner.ErrorList
	errors.As(err, &list)
	for _, e := range list {
		mistakes = append(mistakes, diag.Errorf(l.Position(token.Pos(base+e.Pos.Offset)), "%s", e.Msg))
	}
	return file, mistakes
}

func isUTF16(text []byte) bool {
	return bytes.HasPrefix(text, []byte{0xFF, 0xFE}) || bytes.HasPrefix(text, []byte{0xFE, 0xFF})
}

// readFolder adds the files that kernels might use. One that cannot be read shows up as an undefined name.
func (l *Loader) readFolder(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := filepath.Join(dir, entry.Name()); isGoFile(name) {
			if text, err := os.ReadFile(name); err == nil {
				l.addSelected(0, name, text, false)
			}
		}
	}
}
