package gosrc

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

var operators = [...]typed.Op{
	token.ADD: typed.Add, token.SUB: typed.Sub, token.MUL: typed.Mul, token.QUO: typed.Div, token.REM: typed.Rem,
	token.AND: typed.And, token.OR: typed.Or, token.XOR: typed.Xor, token.SHL: typed.Shl, token.SHR: typed.Shr,
	token.LAND: typed.And, token.LOR: typed.Or,
}

var comparisons = map[token.Token]ir.Pred{token.NEQ: ir.Ne, token.LSS: ir.Lt, token.LEQ: ir.Le, token.GTR: ir.Gt, token.GEQ: ir.Ge}

func (c *compiler) binary(e *ast.BinaryExpr) value {
	if e.Op == token.LAND || e.Op == token.LOR {
		return c.logical(e)
	}
	x, y := c.expr(e.X), c.expr(e.Y)
	c.at(e.OpPos)
	return c.operate(e.Op, x, y)
}

// operate applies an operator to two values that have both been computed.
func (c *compiler) operate(op token.Token, x, y value) value {
	c.operation = op.String()
	if c.frame.fn.library {
		c.operation = c.frame.entry.title()
	}
	switch pred, compares := comparisons[op]; {
	case op == token.EQL:
		return c.equal(x, y)
	case compares && x.form == numberForm && mismatch(x, y) == "":
		return numberOf(c.typed.Compare(pred, x.number, y.number))
	case op == token.NEQ:
		return numberOf(c.typed.Not(c.equal(x, y).number))
	case x.form != numberForm:
		c.failf("in a kernel %s takes only numbers", op)
	case op == token.AND_NOT:
		op, y = token.AND, numberOf(c.typed.Not(y.number))
	}
	return numberOf(c.typed.Binary(operators[op], x.number, y.number))
}

func (c *compiler) equal(x, y value) value {
	c.step()
	switch {
	case x.form == numberForm && mismatch(x, y) == "":
		return numberOf(c.typed.Compare(ir.Eq, x.number, y.number))
	case x.form == recordForm && mismatch(x, y) == "":
		all := c.boolean(true)
		for i := range x.parts {
			all = numberOf(c.typed.Binary(typed.And, all.number, c.equal(x.parts[i], y.parts[i]).number))
		}
		return all
	case x.form == addressForm && y.form == addressForm:
		p, q := c.follow(x), c.follow(y)
		return c.boolean(p.variable == q.variable && slices.Equal(p.path, q.path))
	}
	return c.boolean(x.form == y.form && x.form != numberForm && x.form != recordForm && x.static == y.static)
}

// logical evaluates && or ||. After a scalar it skips the right side as Go does, where that can be told.
func (c *compiler) logical(e *ast.BinaryExpr) value {
	earlier := len(c.frame.operands)
	x := c.expr(e.X)
	c.frame.operands = c.frame.operands[:earlier] // the left side is read before the right
	decisive := e.Op == token.LOR
	if x.Is(decisive) {
		return x
	} else if x.Is(!decisive) {
		return c.expr(e.Y)
	}

	c.at(e.OpPos)
	rawLoads, result := c.rawLoads, c.newVariable(e.Op.String(), c.boolean(decisive))
	right := c.arm(func() { c.set(result, c.expr(e.Y)) })
	assigns, isTile := len(right.changes) > 1, x.Shape().Rank() > 0
	switch {
	case isTile && (c.rawLoads > rawLoads || effectsOf(right.block.Ops)&ir.Writes != 0 || assigns):
		c.at(e.Y.Pos())
		c.fail(advise(c.errorf("%s on a tile of shape %v is elementwise, so it does not guard what its right side accesses or changes", e.Op, x.Shape()),
			"do that in a statement of its own, and guard the pointer with Mask"))
	case isTile || isHarmless(right.block) && !assigns:
		c.Block.Ops = append(c.Block.Ops, right.block.Ops...)
		return c.operate(e.Op, x, right.changes[0].value)
	case decisive:
		c.merge(x, c.arm(nil), right)
	default:
		c.merge(x, right, c.arm(nil))
	}
	return result.value
}
