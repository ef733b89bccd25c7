package gosrc

import (
	"errors"
	"go/ast"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front"
)

// vendor is the folder of a file system in which packages lie under their import paths.
const vendor = "vendor/"

// Bundle is the kernels of a package on disk, and the source from which [Load] gives them again.
type Bundle struct {
	Kernels  []front.Kernel
	Files    []string            // the names of the package's own files that the kernels use
	Imported map[string][]byte   // the files of other packages that they use, by their names in a file system
	Declared map[string]diag.Pos // the names that the given files add to the package's scope
}

// LoadBundle is [LoadPaths] for files of one package. Where build constraints choose between declarations of a name
// that the kernels use, the bundle has them all, so that it is the same and is right on every platform.
func LoadBundle(files ...string) (*Bundle, error) {
	selects := goCommand()
	files = slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		text, err := os.ReadFile(name)
		selected, malformed := selects(name, text)
		return !selected && err == nil && malformed == nil
	})
	if len(files) == 0 {
		return nil, errors.New("build constraints exclude all Go files: name the tags in GOFLAGS, as in GOFLAGS=-tags=gpu")
	}
	l, err := readPaths(files, selects)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Imported: map[string][]byte{}, Declared: map[string]diag.Pos{}}
	b.Kernels, err = l.kernels()
	if err != nil {
		return nil, err
	}
	for name, decls := range l.packages[0].index() {
		if i := slices.IndexFunc(decls, func(d *declaration) bool { return d.file.listed }); i >= 0 {
			b.Declared[name] = l.position(decls[i].Pos())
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
	include := func(from *loader, file *sourceFile) {
		name := from.position(file.Package).File
		if file.pkg.dir == l.packages[0].dir {
			own[filepath.Base(name)] = true
		} else {
			b.Imported[path.Join(vendor, importPaths[file.pkg.dir], filepath.Base(name))] = from.sources[name]
		}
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
	return b, nil
}

// otherBuilds reads l's packages with the files of every build. It wants each name that the kernels reach and that a
// constrained file declares, and so all that any of those declarations may need.
func (l *loader) otherBuilds() *loader {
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
				return isConstrained(other.position(d.Pos()).File, d.file.File)
			})
			if constrained && slices.ContainsFunc(pkg.index()[name], l.isReached) {
				other.wantNamed(twin, name)
			}
		}
	}
	return other
}

func (l *loader) isReached(decl *declaration) bool {
	return slices.ContainsFunc(l.reached, func(node ast.Node) bool { return within(node.Pos(), decl) })
}

// usedFiles returns the files of pkg that declare what the kernels reach. All methods of a type count, since a
// constraint may ask for one that is never called.
func (l *loader) usedFiles(pkg *sourcePackage) map[*sourceFile]bool {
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

// IsUnexported reports whether k is a Go function that only its own package can name.
func IsUnexported(k front.Kernel) bool {
	_, isGo := k.(*kernel)
	return isGo && !ast.IsExported(k.Name())
}
