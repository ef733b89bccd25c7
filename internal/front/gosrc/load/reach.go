package load

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
)

type declaration struct {
	ast.Decl
	file *sourceFile
}

// candidate is a function that is a kernel, unless its parameters show it to be a helper.
type candidate struct {
	*Function
	Called   bool // other kernels use it as a helper too
	Imported bool // other kernels import its package, so it may be a helper that they happen not to use
}

// Candidates checks the functions in the listed files that look like kernels, and returns those without mistakes.
func (l *Loader) Candidates() (found []candidate) {
	decls := l.listedFunctions(looksLikeKernel)
	s := l.check(decls)
	l.reached = slices.Collect(maps.Keys(s.states))
	imported := map[*types.Package]bool{}
	for _, decl := range decls {
		if obj := l.info.Defs[decl.Name]; obj != nil {
			for _, pkg := range obj.Pkg().Imports() {
				imported[pkg] = true
			}
		}
	}
	for _, decl := range decls {
		if obj := l.info.Defs[decl.Name]; s.sound(decl) && (decl.Name.IsExported() || !s.used[obj]) {
			found = append(found, candidate{l.functions[obj.(*types.Func)], s.used[obj], imported[obj.Pkg()]})
		}
	}
	return found
}

// AllFunctions checks every function in the listed files, and returns them by name.
func (l *Loader) AllFunctions() (map[string]*Function, error) {
	decls := l.listedFunctions(func(*ast.FuncDecl, *sourceFile) bool { return true })
	l.check(decls)
	if len(l.Errors) > 0 {
		return nil, NewErrors(l.Errors, l.Sources)
	}
	functions := map[string]*Function{}
	for _, decl := range decls {
		functions[decl.Name.Name] = l.functions[l.info.Defs[decl.Name].(*types.Func)]
	}
	return functions, nil
}

// listedFunctions returns the functions that match, and marks all that they may need as wanted.
func (l *Loader) listedFunctions(match func(*ast.FuncDecl, *sourceFile) bool) (found []*ast.FuncDecl) {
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
func (l *Loader) want(decl *declaration) {
	pkg := decl.file.pkg
	pkg.index()
	if pkg.wanted[decl.Decl] {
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

func (l *Loader) wantNamed(pkg *sourcePackage, name string) {
	for _, decl := range pkg.index()[name] {
		l.want(decl)
	}
}

func (l *Loader) wantImported(file *sourceFile, qualifier, name string) {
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
