package gosrc

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
)

// program is the checked source of one load. It never changes afterwards.
type program struct {
	unit
	prelude *prelude
	fset    *token.FileSet
	sources map[string][]byte
	defined map[*types.TypeName]types.Type // what each of the user's types is declared as
	rounded map[*types.Const]ast.Expr      // the definitions of the constants that are computed from narrow floats
}

func newProgram() *program {
	p := &program{
		unit: newUnit(), prelude: loadPrelude(), fset: token.NewFileSet(),
		sources: map[string][]byte{}, defined: map[*types.TypeName]types.Type{}, rounded: map[*types.Const]ast.Expr{},
	}
	p.fset.AddExistingFiles(p.prelude.files...)
	return p
}

func (p *program) position(pos token.Pos) diag.Pos {
	at := p.fset.PositionFor(pos, false)
	return diag.Pos{File: at.Filename, Line: int32(at.Line), Col: int32(at.Column)}
}

// checking is what the type checker needs to know of a package.
type checking struct {
	byName  map[string][]*declaration // methods go under their type's name
	wanted  map[ast.Decl]bool
	imports map[string]*sourcePackage
	started bool
	types   *types.Package
}

type declaration struct {
	ast.Decl
	file *sourceFile
}

// kernels finds, checks and returns the kernels of the listed files.
func (l *loader) kernels() ([]front.Kernel, error) {
	candidates := l.listedFunctions(looksLikeKernel)
	s := l.check(candidates)
	l.reached = slices.Collect(maps.Keys(s.states))
	var kernels []front.Kernel
	for _, decl := range candidates {
		obj := l.info.Defs[decl.Name]
		if !s.sound(decl) || !decl.Name.IsExported() && s.used[obj] {
			continue
		}
		k, mistakes := l.newKernel(l.functions[obj.(*types.Func)], s.used[obj])
		if k != nil {
			kernels = append(kernels, k)
		}
		l.errors = append(l.errors, mistakes...)
	}
	return kernels, newErrors(l.errors, l.sources)
}

// listedFunctions returns the functions that match, and marks all that they may need as wanted.
func (l *loader) listedFunctions(match func(*ast.FuncDecl, *sourceFile) bool) (found []*ast.FuncDecl) {
	for _, pkg := range slices.Clone(l.packages) {
		for _, file := range pkg.files {
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && file.listed && fn.Recv == nil && fn.Name.Name != "_" && match(fn, file) {
					found = append(found, fn)
					l.want(&declaration{fn, file})
				}
			}
		}
	}
	return found
}

// looksLikeKernel reports whether fn has no results and mentions package tl.
func looksLikeKernel(fn *ast.FuncDecl, file *sourceFile) bool {
	if fn.Type.Results.NumFields() > 0 || fn.Name.Name == "main" || fn.Name.Name == "init" {
		return false
	}
	dotted, _ := file.importNamed(".")
	for node := range ast.Preorder(fn) {
		if id, ok := node.(*ast.Ident); ok {
			importPath, _ := file.importNamed(id.Name)
			if importPath == tlPath || dotted == tlPath && (id.Name == "Tensor" || id.Name == "Ptr") {
				return true
			}
		}
	}
	return false
}

// want marks a declaration, and those that it might refer to, for the type checker. Going by names alone marks too
// many, which is harmless, and leaves out most of the host's code and the packages that only it imports.
func (l *loader) want(decl *declaration) {
	pkg := decl.file.pkg
	if pkg.index(); pkg.wanted[decl.Decl] {
		return
	}
	pkg.wanted[decl.Decl] = true
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			l.wantNamed(pkg, node.Name)
			l.wantImported(decl.file, ".", node.Name)
		case *ast.SelectorExpr:
			if id, ok := node.X.(*ast.Ident); ok {
				l.wantImported(decl.file, id.Name, node.Sel.Name)
			}
			ast.Inspect(node.X, visit)
			return false
		}
		return true
	}
	ast.Inspect(decl.Decl, visit)
}

func (l *loader) wantNamed(pkg *sourcePackage, name string) {
	for _, decl := range pkg.index()[name] {
		l.want(decl)
	}
}

func (l *loader) wantImported(file *sourceFile, qualifier, name string) {
	importPath, ok := file.importNamed(qualifier)
	if !ok || importPath == tlPath {
		return
	}
	imported, known := file.pkg.imports[importPath]
	if !known {
		imported = l.locate(file.pkg, importPath)
		file.pkg.imports[importPath] = imported
	}
	if imported != nil {
		l.wantNamed(imported, name)
	}
}

func (p *sourcePackage) index() map[string][]*declaration {
	if p.byName != nil {
		return p.byName
	}
	p.byName, p.wanted, p.imports = map[string][]*declaration{}, map[ast.Decl]bool{}, map[string]*sourcePackage{}
	for _, file := range p.files {
		for _, decl := range file.Decls {
			for _, name := range declaredNames(decl) {
				p.byName[name.Name] = append(p.byName[name.Name], &declaration{decl, file})
			}
		}
	}
	delete(p.byName, "_")
	return p.byName
}

func declaredNames(decl ast.Decl) (names []*ast.Ident) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Recv.NumFields() == 0 {
			return []*ast.Ident{decl.Name}
		}
		for node := range ast.Preorder(decl.Recv.List[0].Type) {
			if id, ok := node.(*ast.Ident); ok {
				return []*ast.Ident{id}
			}
		}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			names = append(names, specNames(spec)...)
		}
	}
	return names
}

func specNames(spec ast.Spec) []*ast.Ident {
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		return []*ast.Ident{spec.Name}
	case *ast.ValueSpec:
		return spec.Names
	}
	return nil
}

// check type-checks what is wanted, and records the mistakes in all that roots use.
func (l *loader) check(roots []*ast.FuncDecl) *subset {
	s := newSubset(l.program)
	for _, pkg := range l.packages {
		l.findRedeclared(pkg, s)
	}
	for _, pkg := range l.packages {
		l.checkPackage(pkg, s)
	}
	for _, root := range roots {
		s.visit(root)
	}
	l.errors = append(l.errors, s.errors...)
	return s
}

func (l *loader) checkPackage(pkg *sourcePackage, s *subset) {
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

func (l *loader) importPackage(from *sourcePackage, importPath string, s *subset) (*types.Package, error) {
	switch imported := from.imports[importPath]; {
	case importPath == tlPath:
		return l.prelude.tl, nil
	case importPath == "math":
		return l.prelude.math, nil
	case imported != nil:
		if l.checkPackage(imported, s); imported.types != nil {
			s.compiled[imported.types] = true
			return imported.types, nil
		}
	}
	return nil, errors.New("not kernel source")
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// function is a function, a method or a function literal.
type function struct {
	name      string // with the receiver's type for a method
	info      *types.Info
	signature *types.Signature
	syntax    *ast.FuncType
	body      *ast.BlockStmt
	marked    []bool // by parameter: declared as tl.Const or tl.Flag
	library   bool   // part of package tl
	intrinsic intrinsic
}

func (u *unit) declare(decl *ast.FuncDecl, tl *types.Package) *function {
	obj, ok := u.info.Defs[decl.Name].(*types.Func)
	if !ok || obj.Type() == nil {
		return nil
	}
	fn := &function{
		name: decl.Name.Name, info: u.info, signature: obj.Signature(), syntax: decl.Type, body: decl.Body,
		marked: markedParams(decl.Type, u.info, tl),
	}
	if names := declaredNames(decl); decl.Recv != nil && len(names) > 0 {
		fn.name = names[0].Name + "." + fn.name
	}
	u.functions[obj] = fn
	return fn
}

// markedParams reads the marks from the syntax, since to the type checker they are only aliases.
func markedParams(syntax *ast.FuncType, info *types.Info, tl *types.Package) (marked []bool) {
	for _, field := range syntax.Params.List {
		t := field.Type
		if dots, ok := t.(*ast.Ellipsis); ok {
			t = dots.Elt
		}
		marked = append(marked, slices.Repeat([]bool{isMark(info.Uses[nameIn(t)], tl)}, max(len(field.Names), 1))...)
	}
	return marked
}

// isMark reports whether name is tl.Const or tl.Flag, or an alias that leads to one.
func isMark(name types.Object, tl *types.Package) bool {
	if name == nil {
		return false
	}
	if alias, ok := name.Type().(*types.Alias); ok {
		if next, ok := alias.Rhs().(*types.Alias); ok {
			return isMark(next.Obj(), tl)
		}
	}
	return name.Pkg() == tl && (name.Name() == "Const" || name.Name() == "Flag")
}

// nameIn returns the name that e consists of, less any qualifier and type arguments, or nil.
func nameIn(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return e.Sel
	case *ast.IndexExpr:
		return nameIn(e.X)
	case *ast.IndexListExpr:
		return nameIn(e.X)
	}
	return nil
}

// title returns the function's name as a kernel would write it.
func (fn *function) title() string {
	if fn.library && !strings.Contains(fn.name, ".") {
		return "tl." + fn.name
	}
	return fn.name
}

// findRedeclared reports the names that a package declares twice. The type checker would blame only the second
// declaration, which no kernel uses. A clash with a file that was not asked for counts only if a kernel uses the name.
func (l *loader) findRedeclared(pkg *sourcePackage, s *subset) {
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
				err := diag.Errorf(l.position(name.Pos()), "%s is declared twice", full).Note(l.position(first.name.Pos()), "here is the first declaration")
				s.typeErrors = append(s.typeErrors, typeError{first.name.Pos(), err}, typeError{name.Pos(), err})
				if file.listed && first.file.listed && len(pkg.wanted) > 0 {
					l.errors = append(l.errors, err)
				}
			}
		}
	}
}
