package gen

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
)

// checkNames refuses an output that would not compile, since one of the package's files declares a name of it.
func checkNames(output []byte, paths []string) error {
	files := token.NewFileSet()
	generated, err := parser.ParseFile(files, FileName, output, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	needed := importedNames(generated)
	for _, name := range declaredNames(generated) {
		needed = append(needed, name.Name)
	}
	for _, path := range paths {
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, name := range declaredNames(file) {
			if slices.Contains(needed, name.Name) {
				return fmt.Errorf("%s: %s needs the name %s for itself; rename this one", files.Position(name.Pos()), FileName, name)
			}
		}
	}
	return nil
}

func importedNames(file *ast.File) (names []string) {
	for _, spec := range file.Imports {
		if spec.Name != nil {
			names = append(names, spec.Name.Name)
		} else if imported, err := strconv.Unquote(spec.Path.Value); err == nil {
			names = append(names, path.Base(imported))
		}
	}
	return names
}

// declaredNames lists what a file adds to its package's scope.
func declaredNames(file *ast.File) (names []*ast.Ident) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.File, *ast.GenDecl:
			return true
		case *ast.FuncDecl:
			if node.Recv == nil {
				names = append(names, node.Name)
			}
		case *ast.TypeSpec:
			names = append(names, node.Name)
		case *ast.ValueSpec:
			names = append(names, node.Names...)
		}
		return false
	})
	return names
}
