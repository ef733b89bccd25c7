// Package tlvet offers the checks of `tilego check` as an analyzer, for go vet and other drivers.
//
//	go install github.com/tilego/tilego/cmd/tlvet
//	go vet -vettool=$(which tlvet) ./...
package tlvet

import (
	"errors"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc"
)

// Analyzer reports mistakes in the shapes of tiles, and Go that a kernel cannot use.
var Analyzer = &analysis.Analyzer{
	Name: "tilego",
	Doc:  "check tilego kernels for mistakes in shapes and for Go that a kernel cannot use",
	Run:  run,
}

func run(pass *analysis.Pass) (any, error) {
	if !slices.ContainsFunc(pass.Pkg.Imports(), func(pkg *types.Package) bool { return pkg.Path() == "github.com/tilego/tilego/tl" }) {
		return nil, nil
	}
	var names []string
	files := map[string]*token.File{}
	for _, file := range pass.Files {
		file := pass.Fset.File(file.Pos())
		name := filepath.Clean(file.Name())
		names, files[name] = append(names, name), file
	}
	kernels, err := gosrc.LoadPaths(names...)
	for _, err := range []error{err, gosrc.Check(kernels)} {
		if mistakes, ok := errors.AsType[*gosrc.Errors](err); ok {
			for _, mistake := range mistakes.List {
				pass.Report(diagnostic(mistake, files, pass.Files[0].Package))
			}
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// diagnostic puts the notes in the message, where go vet shows them. A mistake in another package's helper goes to
// the call that leads there, or failing that to the fallback.
func diagnostic(mistake *diag.Error, files map[string]*token.File, fallback token.Pos) analysis.Diagnostic {
	for _, place := range append([]*diag.Error{mistake}, mistake.Notes...) {
		if file := files[place.Pos.File]; file != nil && int(place.Pos.Line) <= file.LineCount() {
			pos := file.LineStart(int(place.Pos.Line)) + token.Pos(place.Pos.Col-1)
			return analysis.Diagnostic{Pos: pos, Message: strings.TrimPrefix(mistake.Error(), place.Pos.String()+": ")}
		}
	}
	return analysis.Diagnostic{Pos: fallback, Message: mistake.Error()}
}
