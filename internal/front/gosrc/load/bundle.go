package load

import (
	"go/ast"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/tilego/tilego/internal/diag"
)

// Sources is the files that a package's kernels need.
type Sources struct {
	Files    []string            // the names of the package's own files that the kernels use
	Imported map[string][]byte   // the files of other packages that they use, by their names in a file system
	Helpers  map[string]Helper   // the packages of those, by import path
	Declared map[string]diag.Pos // the names that the given files add to the package's scope
}

// Helper is a package on disk that kernels import.
type Helper struct {
	Name, Dir string
	Files     []string // that the kernels use
}

// SourcesNeeded returns the files that the candidates need, in any build.
func (l *Loader) SourcesNeeded() Sources {
	b := Sources{Imported: map[string][]byte{}, Helpers: map[string]Helper{}, Declared: map[string]diag.Pos{}}
	for name, decls := range l.packages[0].index() {
		if i := slices.IndexFunc(decls, func(d *declaration) bool { return d.file.listed }); i >= 0 {
			b.Declared[name] = l.Position(decls[i].Pos())
		}
	}
	other := l.otherBuilds()
	importPaths := map[string]string{} // by folder
	for _, pkg := range slices.Concat(l.packages, other.packages) {
		for importPath, imported := range pkg.imports {
			if imported != nil {
				importPaths[imported.dir] = importPath
			}
		}
	}
	own := map[string]bool{}
	include := func(from *Loader, file *sourceFile) {
		name := from.Position(file.Package).File
		if file.pkg.dir == l.packages[0].dir {
			own[filepath.Base(name)] = true
			return
		}
		importPath := importPaths[file.pkg.dir]
		b.Imported[path.Join(vendor, importPath, filepath.Base(name))] = from.Sources[name]
		b.Helpers[importPath] = Helper{file.pkg.name, file.pkg.dir, append(b.Helpers[importPath].Files, filepath.Base(name))}
	}
	for _, pkg := range l.packages {
		for file := range l.usedFiles(pkg) {
			include(l, file)
		}
	}
	for _, pkg := range other.packages {
		for _, file := range pkg.files {
			if slices.ContainsFunc(file.Decls, func(decl ast.Decl) bool { return pkg.wanted[decl] }) {
				include(other, file)
			}
		}
	}
	b.Files = slices.Sorted(maps.Keys(own))
	return b
}

// otherBuilds reads l's packages with the files of every build. It wants each name that the kernels reach and that a
// constrained file declares, and so all that any of those declarations may need.
func (l *Loader) otherBuilds() *Loader {
	other := newLoader(anyBuild)
	other.locate = other.locateOnDisk
	for _, pkg := range l.packages {
		other.readFolder(pkg.dir)
		at := slices.IndexFunc(other.packages, func(p *sourcePackage) bool { return p.dir == pkg.dir && p.name == pkg.name })
		if at < 0 {
			continue
		}
		twin := other.packages[at]
		for name, decls := range twin.index() {
			constrained := slices.ContainsFunc(decls, func(d *declaration) bool {
				return isConstrained(other.Position(d.Pos()).File, d.file.File)
			})
			if constrained && slices.ContainsFunc(pkg.index()[name], l.isReached) {
				other.wantNamed(twin, name)
			}
		}
	}
	return other
}

func (l *Loader) isReached(decl *declaration) bool {
	return slices.ContainsFunc(l.reached, func(node ast.Node) bool { return Within(node.Pos(), decl) })
}

// usedFiles returns the files of pkg that declare what the kernels reach. All methods of a type count, since a
// constraint may ask for one that is never called.
func (l *Loader) usedFiles(pkg *sourcePackage) map[*sourceFile]bool {
	used := map[*sourceFile]bool{}
	for _, node := range l.reached {
		at := slices.IndexFunc(pkg.files, func(f *sourceFile) bool { return f.FileStart <= node.Pos() && node.Pos() < f.FileEnd })
		if at < 0 {
			continue
		}
		used[pkg.files[at]] = true
		if spec, ok := node.(*ast.TypeSpec); ok {
			for _, method := range pkg.byName[spec.Name.Name] {
				used[method.file] = true
			}
		}
	}
	return used
}
