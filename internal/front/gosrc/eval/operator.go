package eval

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

var operators = [...]typed.Op{
	token.ADD: typed.Add, token.SUB: typed.Sub, token.MUL: typed.Mul, token.QUO: typed.Div, token.REM: typed.Rem,
	token.AND: typed.And, token.OR: typed.Or, token.XOR: typed.Xor, token.SHL: typed.Shl, token.SHR: typed.Shr,
	token.LAND: typed.And, token.LOR: typed.Or,
}

var comparisons = map[token.Token]ir.Pred{token.NEQ: ir.Ne, token.LSS: ir.Lt, token.LEQ: ir.Le, token.GTR: ir.Gt, token.GEQ: ir.Ge}

func binary(c *compiler, e *ast.BinaryExpr) sym.Value {
	if e.Op == token.LAND || e.Op == token.LOR {
		return logical(c, e)
	}
	x, y := c.expr(e.X), c.expr(e.Y)
	c.At(e.OpPos)
	return operate(c, e.Op, x, y)
}

// operate applies an operator to two values that have both been computed.
func operate(c *compiler, op token.Token, x, y sym.Value) sym.Value {
	c.Operation = op.String()
	if c.Frame.Fn.Library {
		c.Operation = c.Frame.Entry.Title()
	}
	switch pred, compares := comparisons[op]; {
	case op == token.EQL:
		return equal(c, x, y)
	case compares && x.Form == sym.NumberForm && sym.Mismatch(x, y) == "":
		return sym.NumberOf(c.Typed.Compare(pred, x.Number, y.Number))
	case op == token.NEQ:
		return sym.NumberOf(c.Typed.Not(equal(c, x, y).Number))
	case x.Form != sym.NumberForm:
		c.Failf("in a kernel %s takes only numbers", op)
	case op == token.AND_NOT:
		op, y = token.AND, sym.NumberOf(c.Typed.Not(y.Number))
	}
	return sym.NumberOf(c.Typed.Binary(operators[op], x.Number, y.Number))
}

func equal(c *compiler, x, y sym.Value) sym.Value {
	c.Spend()
	switch {
	case x.Form == sym.NumberForm && sym.Mismatch(x, y) == "":
		return sym.NumberOf(c.Typed.Compare(ir.Eq, x.Number, y.Number))
	case x.Form == sym.RecordForm && sym.Mismatch(x, y) == "":
		all := c.Boolean(true)
		for i := range x.Parts {
			all = sym.NumberOf(c.Typed.Binary(typed.And, all.Number, equal(c, x.Parts[i], y.Parts[i]).Number))
		}
		return all
	case x.Form == sym.AddressForm && y.Form == sym.AddressForm:
		p, q := c.Follow(x), c.Follow(y)
		return c.Boolean(p.Variable == q.Variable && slices.Equal(p.Path, q.Path))
	}
	return c.Boolean(x.Form == y.Form && x.Form != sym.NumberForm && x.Form != sym.RecordForm && x.Static == y.Static)
}

// logical evaluates && or ||. After a scalar it skips the right side as Go does, where that can be told.
func logical(c *compiler, e *ast.BinaryExpr) sym.Value {
	earlier := len(c.Frame.Operands)
	x := c.expr(e.X)
	c.Frame.Operands = c.Frame.Operands[:earlier] // the left side is read before the right
	decisive := e.Op == token.LOR
	if x.Is(decisive) {
		return x
	} else if x.Is(!decisive) {
		return c.expr(e.Y)
	}

	c.At(e.OpPos)
	rawLoads, result := c.RawLoads, c.NewVariable(e.Op.String(), c.Boolean(decisive))
	right := c.Arm(func() { c.Set(result, c.expr(e.Y)) })
	assigns, isTile := len(right.Changes) > 1, x.Shape().Rank() > 0
	switch {
	case isTile && (c.RawLoads > rawLoads || sym.EffectsOf(right.Block.Ops)&ir.Writes != 0 || assigns):
		c.At(e.Y.Pos())
		c.Fail(diag.Advise(c.Errorf("%s on a tile of shape %v is elementwise, so it does not guard what its right side accesses or changes", e.Op, x.Shape()),
			"do that in a statement of its own, and guard the pointer with Mask"))
	case isTile || sym.IsHarmless(right.Block) && !assigns:
		c.Block.Ops = append(c.Block.Ops, right.Block.Ops...)
		return operate(c, e.Op, x, right.Changes[0].Value)
	case decisive:
		c.Merge(x, c.Arm(nil), right)
	default:
		c.Merge(x, right, c.Arm(nil))
	}
	return result.Value
}

func unary(c *compiler, e *ast.UnaryExpr) sym.Value {
	if e.Op == token.AND {
		return sym.AddressOf(c.place(e.X))
	}
	x := c.expr(e.X)
	c.At(e.OpPos)
	switch e.Op {
	case token.SUB:
		return sym.NumberOf(c.Typed.Neg(x.Number))
	case token.NOT, token.XOR:
		return sym.NumberOf(c.Typed.Not(x.Number))
	}
	return x
}

func callBuiltin(c *compiler, name string, e *ast.CallExpr) sym.Value {
	if name == "len" {
		return c.Integer(ir.I64, int64(len(c.sequence(e.Args[0]).Parts)))
	}
	args := c.arguments(e)
	c.At(e.Pos())
	x := args[0]
	if x.Form != sym.NumberForm {
		c.Failf("in a kernel %s takes only numbers", name)
	}
	op := typed.Min
	if name == "max" {
		op = typed.Max
	}
	c.Operation = name
	for _, y := range args[1:] {
		x = sym.NumberOf(c.Typed.Binary(op, x.Number, y.Number))
	}
	return x
}
