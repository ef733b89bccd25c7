package load

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/tilego/tilego/internal/diag"
)

// explain adds a way out to the type errors that untyped constants cause.
func (s *subset) explain(err *diag.Error, decl ast.Node) {
	words := strings.FieldsFunc(err.Message, func(r rune) bool { return strings.ContainsRune(" ()\n", r) })
	for _, kind := range []types.BasicKind{types.Int, types.Float64} {
		t := types.Typ[kind]
		if !slices.Contains(words, t.Name()) {
			continue
		}
		for node := range ast.Preorder(decl) {
			id, ok := node.(*ast.Ident)
			if v, isVar := s.info.Uses[id].(*types.Var); ok && isVar && v.Type() == t &&
				s.Position(id.Pos()).Line == err.Pos.Line && s.explainDefault(err, v, decl) {
				return
			}
		}
	}
	if strings.Contains(err.Message, "int does not satisfy") {
		diag.Advise(err, "an untyped constant became an int: give it a type, as in int32(1) or float32(1)")
	}
}

// explainDefault points at the declaration of v, if that is where an untyped constant gave it its type.
func (s *subset) explainDefault(err *diag.Error, v *types.Var, decl ast.Node) bool {
	better := strings.TrimSuffix(v.Type().String(), "64") + "32"
	explain := func(name, from ast.Expr, format string) bool {
		if id, ok := name.(*ast.Ident); !ok || s.info.Defs[id] != v || !IsUntypedConstant(s.info, from) {
			return false
		}
		err.Note(s.Position(from.Pos()), "%s is %v only by default: write "+format, v.Name(), v.Type(), better, types.ExprString(from))
		return true
	}
	for node := range ast.Preorder(decl) {
		switch node := node.(type) {
		case *ast.RangeStmt:
			if explain(node.Key, node.X, "range %s(%s)") {
				return true
			}
		case *ast.AssignStmt:
			for i := range min(len(node.Lhs), len(node.Rhs)) {
				if explain(node.Lhs[i], node.Rhs[i], "%s(%s)") {
					return true
				}
			}
		}
	}
	return false
}
