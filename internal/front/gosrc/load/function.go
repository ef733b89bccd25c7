package load

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// Function is a function, a method or a function literal.
type Function struct {
	Name      string // with the receiver's type for a method
	Info      *types.Info
	Signature *types.Signature
	Body      *ast.BlockStmt
	Marked    []bool // by parameter: declared as tl.Const or tl.Flag
	Library   bool   // part of package tl
}

func (u *unit) declare(decl *ast.FuncDecl, tl *types.Package) *Function {
	obj, ok := u.info.Defs[decl.Name].(*types.Func)
	if !ok || obj.Type() == nil {
		return nil
	}
	fn := &Function{
		Name: decl.Name.Name, Info: u.info, Signature: obj.Signature(), Body: decl.Body,
		Marked: markedParams(decl.Type, u.info, tl),
	}
	if names := declaredNames(decl); decl.Recv != nil && len(names) > 0 {
		fn.Name = names[0].Name + "." + fn.Name
	}
	u.functions[obj] = fn
	return fn
}

// Function returns the source of a function of tl or of the user's, or nil.
func (p *Program) Function(obj *types.Func) *Function {
	if obj.Pkg() == p.prelude.tl {
		return p.prelude.functions[obj.Origin()]
	}
	return p.functions[obj.Origin()]
}

// FuncLit returns the function that a literal inside outer is.
func (p *Program) FuncLit(e *ast.FuncLit, outer *Function) *Function {
	return &Function{
		Name: "the function literal", Info: outer.Info, Signature: outer.Info.TypeOf(e).Underlying().(*types.Signature), Body: e.Body,
		Marked: markedParams(e.Type, outer.Info, p.prelude.tl), Library: outer.Library,
	}
}

// Title returns the function's name as a kernel would write it.
func (fn *Function) Title() string {
	if fn.Library && !strings.Contains(fn.Name, ".") {
		return "tl." + fn.Name
	}
	return fn.Name
}

// markedParams reads the marks from the syntax, since to the type checker they are only aliases.
func markedParams(syntax *ast.FuncType, info *types.Info, tl *types.Package) (marked []bool) {
	for _, field := range syntax.Params.List {
		t := field.Type
		if dots, ok := t.(*ast.Ellipsis); ok {
			t = dots.Elt
		}
		marked = append(marked, slices.Repeat([]bool{isMark(info.Uses[NameIn(t)], tl)}, max(len(field.Names), 1))...)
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

// NameIn returns the name that e consists of, less any qualifier and type arguments, or nil.
func NameIn(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return e.Sel
	case *ast.IndexExpr:
		return NameIn(e.X)
	case *ast.IndexListExpr:
		return NameIn(e.X)
	}
	return nil
}
