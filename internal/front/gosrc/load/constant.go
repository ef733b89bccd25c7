package load

import (
	"go/ast"
	"go/token"
	"go/types"
)

// To Go a narrow float is a float32, so the type checker folds constants of such a type without rounding them to it.
// The compiler evaluates those itself, and for a named one it evaluates the definition.

// UsesNarrowFloats reports whether a constant expression computes with narrow floats, itself or through a name.
func (p *Program) UsesNarrowFloats(info *types.Info, e ast.Expr) bool {
	computes := NameIn(e) == nil && !IsUntypedConstant(info, e)
	for node := range ast.Preorder(e) {
		if id, ok := node.(*ast.Ident); ok {
			if name, ok := info.Uses[id].(*types.Const); ok && p.Rounded[name] != nil {
				return true
			}
		}
		if part, ok := node.(ast.Expr); ok && computes && info.Types[part].Value != nil {
			if elem, _ := p.ElemOf(info.Types[part].Type); elem.Kind.IsNarrowFloat() {
				return true
			}
		}
	}
	return false
}

// IsUntypedConstant reports whether e is made of literals and untyped constants alone.
func IsUntypedConstant(info *types.Info, e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.BasicLit:
		return true
	case *ast.UnaryExpr:
		return IsUntypedConstant(info, e.X)
	case *ast.BinaryExpr:
		return IsUntypedConstant(info, e.X) && IsUntypedConstant(info, e.Y)
	}
	named, ok := info.Uses[NameIn(e)].(*types.Const)
	if !ok {
		return false
	}
	basic, ok := named.Type().(*types.Basic)
	return ok && basic.Info()&types.IsUntyped != 0
}

// spellOutConstants gives each constant that repeats the line before it a copy of that line's expressions.
// The type checker records one value for a node, and with iota each repetition has its own.
func spellOutConstants(file *ast.File) {
	for node := range ast.Preorder(file) {
		group, ok := node.(*ast.GenDecl)
		if !ok || group.Tok != token.CONST {
			continue
		}
		last := &ast.ValueSpec{}
		for _, spec := range group.Specs {
			spec := spec.(*ast.ValueSpec)
			if spec.Type != nil || len(spec.Values) > 0 {
				last = spec
				continue
			}
			spec.Type = copyAt(last.Type, spec.Pos())
			for _, e := range last.Values {
				spec.Values = append(spec.Values, copyAt(e, spec.Pos()))
			}
		}
	}
}

// copyAt returns a copy of a constant expression that lies at pos.
func copyAt(e ast.Expr, pos token.Pos) ast.Expr {
	switch e := e.(type) {
	case *ast.Ident:
		return &ast.Ident{NamePos: pos, Name: e.Name}
	case *ast.BasicLit:
		return &ast.BasicLit{ValuePos: pos, Kind: e.Kind, Value: e.Value}
	case *ast.ParenExpr:
		return &ast.ParenExpr{Lparen: pos, X: copyAt(e.X, pos), Rparen: pos}
	case *ast.SelectorExpr:
		return &ast.SelectorExpr{X: copyAt(e.X, pos), Sel: &ast.Ident{NamePos: pos, Name: e.Sel.Name}}
	case *ast.UnaryExpr:
		return &ast.UnaryExpr{OpPos: pos, Op: e.Op, X: copyAt(e.X, pos)}
	case *ast.BinaryExpr:
		return &ast.BinaryExpr{X: copyAt(e.X, pos), OpPos: pos, Op: e.Op, Y: copyAt(e.Y, pos)}
	case *ast.CallExpr:
		call := &ast.CallExpr{Fun: copyAt(e.Fun, pos), Lparen: pos, Rparen: pos}
		for _, arg := range e.Args {
			call.Args = append(call.Args, copyAt(arg, pos))
		}
		return call
	}
	return e // a type or the operand of len, of which only the type matters
}
