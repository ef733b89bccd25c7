package load

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/tilego/tilego/internal/diag"
)

// checking is what the type checker needs to know of a package.
type checking struct {
	byName  map[string][]*declaration // methods go under their type's name
	wanted  map[ast.Decl]bool
	imports map[string]*sourcePackage
	started bool
	types   *types.Package
}

// check type-checks what is wanted, and records the mistakes in all that roots use.
func (l *Loader) check(roots []*ast.FuncDecl) *subset {
	l.reserveInfo()
	s := newSubset(l.Program)
	for _, pkg := range l.packages {
		l.findRedeclared(pkg, s)
	}
	for _, pkg := range l.packages {
		l.checkPackage(pkg, s)
	}
	for _, root := range roots {
		s.visit(root)
	}
	l.Errors = append(l.Errors, s.errors...)
	return s
}

// reserveInfo sizes the two largest tables for the text to be checked, which would else spend its time growing them.
func (l *Loader) reserveInfo() {
	const bytesPerExpr, bytesPerName = 4, 8
	size := 0
	for _, pkg := range l.packages {
		for decl := range pkg.wanted {
			size += int(decl.End() - decl.Pos())
		}
	}
	l.info.Types = make(map[ast.Expr]types.TypeAndValue, size/bytesPerExpr)
	l.info.Uses = make(map[*ast.Ident]types.Object, size/bytesPerName)
}

func (l *Loader) checkPackage(pkg *sourcePackage, s *subset) {
	if pkg.started || len(pkg.wanted) == 0 {
		return
	}
	pkg.started = true
	var files []*ast.File
	for _, file := range pkg.files {
		file.Decls = slices.DeleteFunc(file.Decls, func(decl ast.Decl) bool {
			group, ok := decl.(*ast.GenDecl)
			return !pkg.wanted[decl] && (!ok || group.Tok != token.IMPORT)
		})
		spellOutConstants(file.File)
		files = append(files, file.File)
	}
	config := types.Config{
		Sizes:                    types.SizesFor("gc", "amd64"),
		DisableUnusedImportCheck: true,
		Error:                    s.recordTypeError,
		Importer: importerFunc(func(importPath string) (*types.Package, error) {
			return l.importPackage(pkg, importPath, s)
		}),
	}
	pkg.types, _ = config.Check(pkg.name, l.fset, files, l.info) // s has the errors
	for _, file := range files {
		for _, decl := range file.Decls {
			s.declare(decl)
		}
	}
}

func (l *Loader) importPackage(from *sourcePackage, importPath string, s *subset) (*types.Package, error) {
	switch imported := from.imports[importPath]; {
	case importPath == tlPath:
		return l.prelude.tl, nil
	case importPath == "math":
		return l.prelude.math, nil
	case imported != nil:
		l.checkPackage(imported, s)
		if imported.types != nil {
			s.compiled[imported.types] = true
			return imported.types, nil
		}
	}
	return nil, errors.New("not kernel source")
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// findRedeclared reports the names that a package declares twice. The type checker would blame only the second
// declaration, which no kernel uses. A clash with a file that was not asked for counts only if a kernel uses the name.
func (l *Loader) findRedeclared(pkg *sourcePackage, s *subset) {
	type origin struct {
		name *ast.Ident
		file *sourceFile
	}
	seen := map[string]origin{}
	for _, file := range pkg.files {
		for _, decl := range file.Decls {
			names, owner := declaredNames(decl), ""
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv != nil && len(names) > 0 {
				names, owner = []*ast.Ident{fn.Name}, names[0].Name+"."
			}
			for _, name := range names {
				full := owner + name.Name
				first, taken := seen[full]
				if !taken || name.Name == "_" || full == "init" {
					seen[full] = origin{name, file}
					continue
				}
				err := diag.Errorf(l.Position(name.Pos()), "%s is declared twice", full).Note(l.Position(first.name.Pos()), "here is the first declaration")
				s.typeErrors = append(s.typeErrors, typeError{first.name.Pos(), err}, typeError{name.Pos(), err})
				if file.listed && first.file.listed && len(pkg.wanted) > 0 {
					l.Errors = append(l.Errors, err)
				}
			}
		}
	}
}
