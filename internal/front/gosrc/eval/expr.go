package eval

import (
	"go/ast"
	"go/types"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
)

func (c *compiler) typeOf(e ast.Expr) *sym.Type { return c.Resolve(c.Frame.Fn.Info.TypeOf(e)) }

// exprs evaluates a list that gives count values, perhaps as the results of one call.
func (c *compiler) exprs(list []ast.Expr, count int) []sym.Value {
	if len(list) == 1 && count > 1 {
		return c.expr(list[0]).Parts
	}
	values := make([]sym.Value, len(list))
	for i, e := range list {
		values[i] = c.expr(e)
	}
	return values
}

func (c *compiler) expr(e ast.Expr) sym.Value {
	if typed := c.Frame.Fn.Info.Types[e]; typed.Value != nil && !c.UsesNarrowFloats(c.Frame.Fn.Info, e) {
		return c.Literal(typed.Value, c.Resolve(typed.Type))
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return c.expr(e.X)
	case *ast.Ident:
		return c.ident(e)
	case *ast.UnaryExpr:
		return unary(c, e)
	case *ast.BinaryExpr:
		return binary(c, e)
	case *ast.CallExpr:
		return c.call(e)
	case *ast.SelectorExpr:
		return c.selector(e)
	case *ast.IndexListExpr:
		return c.expr(e.X)
	case *ast.IndexExpr:
		if c.Frame.Fn.Info.Types[e.Index].IsType() {
			return c.expr(e.X)
		}
		return c.Operand(c.elementPlace(e))
	case *ast.SliceExpr:
		return c.sliceExpr(e)
	case *ast.StarExpr:
		return c.Operand(c.place(e))
	case *ast.CompositeLit:
		return composite(c, e)
	case *ast.FuncLit:
		return funcLit(c, e)
	}
	c.At(e.Pos())
	c.Failf("a kernel cannot use %s", c.Text(e, "this expression"))
	return sym.Value{}
}

func (c *compiler) ident(id *ast.Ident) sym.Value {
	switch obj := c.Frame.Fn.Info.Uses[id].(type) {
	case *types.Var:
		return c.Operand(sym.Place{Variable: c.Lookup(obj)})
	case *types.Func:
		return functionValue(c, id, obj)
	case *types.Const:
		if c.Rounded[obj] != nil {
			return narrowConstant(c, obj, c.typeOf(id))
		}
		return c.Literal(obj.Val(), c.typeOf(id))
	}
	return sym.Value{}
}

func (c *compiler) selector(e *ast.SelectorExpr) sym.Value {
	selection := c.Frame.Fn.Info.Selections[e]
	switch {
	case selection == nil:
		return c.ident(e.Sel)
	case selection.Kind() == types.MethodVal:
		return methodValue(c, e, selection)
	case selection.Kind() == types.MethodExpr:
		c.At(e.Pos())
		c.Fail(diag.Advise(c.Errorf("a kernel cannot use a method expression"), "wrap the call in a function literal"))
	}
	return c.Operand(c.place(e))
}
