package gosrc

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

func (c *compiler) typeOf(e ast.Expr) *typ { return c.resolve(c.frame.fn.info.TypeOf(e)) }

// exprs evaluates a list that gives count values, perhaps as the results of one call.
func (c *compiler) exprs(list []ast.Expr, count int) []value {
	if len(list) == 1 && count > 1 {
		return c.expr(list[0]).parts
	}
	values := make([]value, len(list))
	for i, e := range list {
		values[i] = c.expr(e)
	}
	return values
}

func (c *compiler) expr(e ast.Expr) value {
	if typed := c.frame.fn.info.Types[e]; typed.Value != nil && !c.roundsOnTheWay(c.frame.fn.info, e) {
		return c.literal(typed.Value, c.resolve(typed.Type))
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return c.expr(e.X)
	case *ast.Ident:
		return c.ident(e)
	case *ast.UnaryExpr:
		return c.unary(e)
	case *ast.BinaryExpr:
		return c.binary(e)
	case *ast.CallExpr:
		return c.call(e)
	case *ast.SelectorExpr:
		return c.selector(e)
	case *ast.IndexListExpr:
		return c.expr(e.X)
	case *ast.IndexExpr:
		if c.frame.fn.info.Types[e.Index].IsType() {
			return c.expr(e.X)
		}
		return c.operand(c.elementPlace(e))
	case *ast.SliceExpr:
		return c.sliceExpr(e)
	case *ast.StarExpr:
		return c.operand(c.place(e))
	case *ast.CompositeLit:
		return c.composite(e)
	case *ast.FuncLit:
		return c.funcLit(e)
	}
	c.at(e.Pos())
	c.failf("a kernel cannot use %s", c.text(e, "this expression"))
	return value{}
}

// narrowConstant evaluates a constant that is computed from narrow floats, as if its definition stood in its place.
func (c *compiler) narrowConstant(name *types.Const, t *typ) value {
	pos := c.Pos
	v := c.expr(c.rounded[name])
	c.Pos = pos
	if v.form != numberForm || v.Elem() == t.elem {
		return v
	}
	return numberOf(c.typed.Convert(v.number, t.elem)) // the constant is untyped
}

func (c *compiler) ident(id *ast.Ident) value {
	switch obj := c.frame.fn.info.Uses[id].(type) {
	case *types.Var:
		return c.operand(place{variable: c.lookup(obj)})
	case *types.Func:
		return c.functionValue(id, obj)
	case *types.Const:
		if c.rounded[obj] != nil {
			return c.narrowConstant(obj, c.typeOf(id))
		}
		return c.literal(obj.Val(), c.typeOf(id))
	}
	return value{}
}

func (c *compiler) selector(e *ast.SelectorExpr) value {
	selection := c.frame.fn.info.Selections[e]
	switch {
	case selection == nil:
		return c.ident(e.Sel)
	case selection.Kind() == types.MethodVal:
		return c.methodValue(e, selection)
	case selection.Kind() == types.MethodExpr:
		c.at(e.Pos())
		c.fail(advise(c.errorf("a kernel cannot use a method expression"), "wrap the call in a function literal"))
	}
	return c.operand(c.place(e))
}

func (c *compiler) composite(e *ast.CompositeLit) value {
	c.at(e.Pos())
	t := c.frame.fn.info.TypeOf(e)
	resolved := c.resolve(pointee(t))
	var v value
	switch under := pointee(resolved.source).Underlying().(type) {
	case *types.Struct:
		v = c.zero(resolved)
		for i, element := range e.Elts {
			if pair, keyed := element.(*ast.KeyValueExpr); keyed {
				i, element = fieldIndex(under, pair.Key.(*ast.Ident).Name), pair.Value
			}
			if field := c.expr(element); under.Field(i).Name() != "_" { // a blank field stays zero, so that == ignores it
				v.parts[i] = field
			}
		}
	case *types.Array:
		v = c.zero(resolved)
		v.parts = c.elements(e, v.parts, value{})
	case *types.Slice:
		v = value{form: listForm, parts: c.elements(e, nil, c.zero(c.resolveIn(under.Elem(), resolved.env)))}
	default:
		c.failf("a kernel cannot use a literal of type %s", typeString(t))
	}
	if pointee(t) != t { // an element of a literal of pointers, with its & left out
		return addressOf(place{variable: c.newVariable("the literal", v)})
	}
	return v
}

// elements fills in the parts of an array, or of a slice, which grows with zero.
func (c *compiler) elements(e *ast.CompositeLit, parts []value, zero value) []value {
	at := 0
	for _, element := range e.Elts {
		if pair, keyed := element.(*ast.KeyValueExpr); keyed {
			at, element = c.index(pair.Key, maxParts), pair.Value
		}
		for len(parts) <= at {
			parts = append(parts, zero)
		}
		parts[at] = c.expr(element)
		at++
	}
	return parts
}

func fieldIndex(t *types.Struct, name string) (index int) {
	for t.Field(index).Name() != name {
		index++
	}
	return index
}

// conversion evaluates T(x).
func (c *compiler) conversion(e *ast.CallExpr) value {
	to := c.typeOf(e.Fun)
	if constant := c.frame.fn.info.Types[e.Args[0]].Value; constant != nil && to.form == numberForm &&
		isUntypedConstant(c.frame.fn.info, e.Args[0]) && !c.roundsOnTheWay(c.frame.fn.info, e.Args[0]) {
		return c.literal(constant, to)
	}
	x := c.expr(e.Args[0])
	c.at(e.Pos())
	switch {
	case x.form == numberForm && to.form == numberForm:
		return numberOf(c.typed.Convert(x.number, to.elem))
	case x.form == listForm && to.form == recordForm && len(x.parts) >= len(to.parts):
		return recordOf(c.snapshot(x).parts[:len(to.parts)]...)
	case x.form == to.form || types.IsInterface(to.source):
	case to.form != nilForm || x.form == stringForm || x.form == listForm && pointee(to.source) != to.source:
		c.failf("a kernel cannot convert %s to %s", c.text(e.Args[0], "this"), typeString(to.source))
	}
	return x
}

func (c *compiler) builtin(name string, e *ast.CallExpr) value {
	if name == "len" {
		return c.integer(ir.I64, int64(len(c.sequence(e.Args[0]).parts)))
	}
	args := c.arguments(e)
	c.at(e.Pos())
	x := args[0]
	if x.form != numberForm {
		c.failf("in a kernel %s takes only numbers", name)
	}
	op := typed.Min
	if name == "max" {
		op = typed.Max
	}
	c.operation = name
	for _, y := range args[1:] {
		x = numberOf(c.typed.Binary(op, x.number, y.number))
	}
	return x
}

func (c *compiler) unary(e *ast.UnaryExpr) value {
	if e.Op == token.AND {
		return addressOf(c.place(e.X))
	}
	x := c.expr(e.X)
	c.at(e.OpPos)
	switch e.Op {
	case token.SUB:
		return numberOf(c.typed.Neg(x.number))
	case token.NOT, token.XOR:
		return numberOf(c.typed.Not(x.number))
	}
	return x
}
