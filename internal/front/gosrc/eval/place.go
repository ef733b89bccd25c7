package eval

import (
	"go/ast"
	"go/types"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
)

// place evaluates an expression whose address is taken, or that is assigned to.
func (c *compiler) place(e ast.Expr) sym.Place {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if obj, ok := c.Frame.Fn.Info.ObjectOf(e).(*types.Var); ok {
			return sym.Place{Variable: c.Lookup(obj)}
		}
	case *ast.StarExpr:
		return c.Follow(c.expr(e.X))
	case *ast.SelectorExpr:
		if selection := c.Frame.Fn.Info.Selections[e]; selection != nil {
			return c.Field(c.place(e.X), selection.Index())
		}
	case *ast.IndexExpr:
		return c.elementPlace(e)
	}
	return sym.Place{Variable: c.NewVariable("the value", c.expr(e))}
}

// sequence evaluates an array or a slice. A pointer to an array gives a window on it.
func (c *compiler) sequence(e ast.Expr) sym.Value {
	v := c.expr(e)
	if t := c.typeOf(e).Source; t != nil && load.Pointee(t) != t {
		c.At(e.Pos())
		return c.WindowOn(c.Follow(v))
	}
	c.checkSequence(v, e)
	return v
}

func (c *compiler) checkSequence(v sym.Value, e ast.Expr) {
	if v.Form != sym.RecordForm && v.Form != sym.ListForm && v.Form != sym.NilForm {
		c.At(e.Pos())
		c.Failf("a kernel can take apart only arrays and slices, and %s is neither", c.Text(e, "this"))
	}
}

// elementPlace is place for an index expression.
func (c *compiler) elementPlace(e *ast.IndexExpr) sym.Place {
	whole := c.Indirect(c.place(e.X))
	sequence := c.ValueAt(whole)
	c.checkSequence(sequence, e.X)
	if sequence.Form == sym.ListForm {
		c.Operand(whole)
	}
	i := c.index(e.Index, len(sequence.Parts))
	switch {
	case sequence.Form == sym.RecordForm:
		return whole.Part(i)
	case sequence.Static == (sym.Window{}):
		return c.Follow(sequence.Parts[i])
	}
	element := c.NewVariable("the element", sequence.Parts[i])
	element.ReadOnly = true
	return sym.Place{Variable: element}
}

// index evaluates an index that must be below limit.
func (c *compiler) index(e ast.Expr, limit int) int {
	v := c.expr(e)
	c.At(e.Pos())
	n, ok := v.Known()
	switch {
	case v.Shape().Rank() > 0:
		c.Fail(diag.Advise(c.Errorf("an array cannot be indexed by a tile, and %s has shape %v", c.Text(e, "the index"), v.Shape()),
			"look values up in a tile with tl.Gather, or in a tensor with Load"))
	case !ok:
		c.FailUnknown(c.Errorf("the index of an array must be known when compiling, but %s is not", c.Text(e, "this one")), v)
	case n < 0 || n >= int64(limit):
		c.Failf("index %d is out of range for length %d", n, limit)
	}
	return int(n)
}

func (c *compiler) sliceExpr(e *ast.SliceExpr) sym.Value {
	whole := c.place(e.X)
	v := c.ValueAt(whole)
	switch v.Form {
	case sym.RecordForm, sym.AddressForm:
		v = c.WindowOn(c.Indirect(whole))
	case sym.ListForm:
		c.Operand(whole)
	case sym.StringForm:
		c.At(e.Pos())
		c.Failf("a kernel cannot slice a string")
	}
	low, high := 0, len(v.Parts)
	if e.Low != nil {
		low = c.index(e.Low, len(v.Parts)+1)
	}
	if e.High != nil {
		high = c.index(e.High, len(v.Parts)+1)
	}
	if low > high || e.Max != nil && c.index(e.Max, sym.MaxParts+1) < high {
		c.Failf("the bounds of this slice are out of order")
	}
	v.Parts = v.Parts[low:high]
	return v
}
