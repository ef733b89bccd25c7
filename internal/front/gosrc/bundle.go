package gosrc

import (
	"go/ast"
	"maps"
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

// LoadBundle is [LoadPaths] for files of one package.
func LoadBundle(files ...string) (*Bundle, error) {
	l, err := readPaths(files)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Imported: map[string][]byte{}, Declared: map[string]diag.Pos{}}
	if b.Kernels, err = l.kernels(); err != nil {
		return nil, err
	}
	for name, decls := range l.packages[0].index() {
		if i := slices.IndexFunc(decls, func(d *declaration) bool { return d.file.listed }); i >= 0 {
			b.Declared[name] = l.position(decls[i].Pos())
		}
	}
	importPaths := map[*sourcePackage]string{}
	for _, pkg := range l.packages {
		for importPath, imported := range pkg.imports {
			importPaths[imported] = importPath
		}
	}
	own := map[string]bool{}
	for _, pkg := range l.packages {
		for file := range l.usedFiles(pkg) {
			name := l.position(file.Package).File
			if pkg == l.packages[0] {
				own[filepath.Base(name)] = true
			} else {
				b.Imported[path.Join(vendor, importPaths[pkg], filepath.Base(name))] = l.sources[name]
			}
		}
	}
	b.Files = slices.Sorted(maps.Keys(own))
	return b, nil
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
