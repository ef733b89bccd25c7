package load

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/tilego/tilego/internal/diag"
)

// Program is the checked source of one load. It never changes afterwards.
type Program struct {
	unit
	prelude *prelude
	fset    *token.FileSet
	Sources map[string][]byte
	defined map[*types.TypeName]types.Type // what each of the user's types is declared as
	Rounded map[*types.Const]ast.Expr      // the definitions of the constants that are computed from narrow floats
}

func newProgram() *Program {
	p := &Program{
		unit: newUnit(), prelude: loadPrelude(), fset: token.NewFileSet(),
		Sources: map[string][]byte{}, defined: map[*types.TypeName]types.Type{}, Rounded: map[*types.Const]ast.Expr{},
	}
	p.fset.AddExistingFiles(p.prelude.files...)
	return p
}

// Position returns a place in the source, whatever //line comments say.
func (p *Program) Position(pos token.Pos) diag.Pos {
	at := p.fset.PositionFor(pos, false)
	return diag.Pos{File: at.Filename, Line: int32(at.Line), Col: int32(at.Column)}
}

// InLibrary reports whether package tl declares obj.
func (p *Program) InLibrary(obj types.Object) bool { return obj != nil && obj.Pkg() == p.prelude.tl }

// unit is type-checked source.
type unit struct {
	info      *types.Info
	functions map[*types.Func]*Function
}

func newUnit() unit {
	return unit{
		info: &types.Info{
			Types:        map[ast.Expr]types.TypeAndValue{},
			Defs:         map[*ast.Ident]types.Object{},
			Uses:         map[*ast.Ident]types.Object{},
			Instances:    map[*ast.Ident]types.Instance{},
			FileVersions: map[*ast.File]string{},
			Selections:   map[*ast.SelectorExpr]*types.Selection{},
		},
		functions: map[*types.Func]*Function{},
	}
}
