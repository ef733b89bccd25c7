package eval

import (
	"go/ast"
	"go/types"

	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
)

func composite(c *compiler, e *ast.CompositeLit) sym.Value {
	c.At(e.Pos())
	t := c.Frame.Fn.Info.TypeOf(e)
	resolved := c.Resolve(load.Pointee(t))
	var v sym.Value
	switch under := load.Pointee(resolved.Source).Underlying().(type) {
	case *types.Struct:
		v = c.Zero(resolved)
		for i, element := range e.Elts {
			if pair, keyed := element.(*ast.KeyValueExpr); keyed {
				i, element = fieldIndex(under, pair.Key.(*ast.Ident).Name), pair.Value
			}
			field := c.expr(element)
			if under.Field(i).Name() != "_" { // a blank field stays zero, so that == ignores it
				v.Parts[i] = field
			}
		}
	case *types.Array:
		v = c.Zero(resolved)
		v.Parts = elements(c, e, v.Parts, sym.Value{})
	case *types.Slice:
		v = sym.Value{Form: sym.ListForm, Parts: elements(c, e, nil, c.Zero(c.ResolveIn(under.Elem(), resolved.Env)))}
	default:
		c.Failf("a kernel cannot use a literal of type %s", load.TypeString(t))
	}
	if load.Pointee(t) != t { // an element of a literal of pointers, with its & left out
		return sym.AddressOf(sym.Place{Variable: c.NewVariable("the literal", v)})
	}
	return v
}

// elements fills in the parts of an array, or of a slice, which grows with zero.
func elements(c *compiler, e *ast.CompositeLit, parts []sym.Value, zero sym.Value) []sym.Value {
	at := 0
	for _, element := range e.Elts {
		if pair, keyed := element.(*ast.KeyValueExpr); keyed {
			at, element = c.index(pair.Key, sym.MaxParts), pair.Value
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

// narrowConstant evaluates a constant that is computed from narrow floats, as if its definition stood in its place.
func narrowConstant(c *compiler, name *types.Const, t *sym.Type) sym.Value {
	pos := c.Pos
	v := c.expr(c.Rounded[name])
	c.Pos = pos
	if v.Form != sym.NumberForm || v.Elem() == t.Elem {
		return v
	}
	return sym.NumberOf(c.Typed.Convert(v.Number, t.Elem)) // the constant is untyped
}

// conversion evaluates T(x).
func conversion(c *compiler, e *ast.CallExpr) sym.Value {
	to := c.typeOf(e.Fun)
	if constant := c.Frame.Fn.Info.Types[e.Args[0]].Value; constant != nil && to.Form == sym.NumberForm &&
		load.IsUntypedConstant(c.Frame.Fn.Info, e.Args[0]) && !c.UsesNarrowFloats(c.Frame.Fn.Info, e.Args[0]) {
		return c.Literal(constant, to)
	}
	x := c.expr(e.Args[0])
	c.At(e.Pos())
	switch {
	case x.Form == sym.NumberForm && to.Form == sym.NumberForm:
		return sym.NumberOf(c.Typed.Convert(x.Number, to.Elem))
	case x.Form == sym.ListForm && to.Form == sym.RecordForm && len(x.Parts) >= len(to.Parts):
		return sym.RecordOf(c.Snapshot(x).Parts[:len(to.Parts)]...)
	case x.Form == to.Form || types.IsInterface(to.Source):
	case to.Form != sym.NilForm || x.Form == sym.StringForm || x.Form == sym.ListForm && load.Pointee(to.Source) != to.Source:
		c.Failf("a kernel cannot convert %s to %s", c.Text(e.Args[0], "this"), load.TypeString(to.Source))
	}
	return x
}
