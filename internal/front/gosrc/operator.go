package gosrc

import (
	"go/ast"
	"go/token"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// operators gives the op for signed integers, unsigned integers and floats.
var operators = [...]struct{ signed, unsigned, float ir.Code }{
	token.ADD: {ir.OpAdd, ir.OpAdd, ir.OpAdd},
	token.SUB: {ir.OpSub, ir.OpSub, ir.OpSub},
	token.MUL: {ir.OpMul, ir.OpMul, ir.OpMul},
	token.QUO: {ir.OpSDiv, ir.OpUDiv, ir.OpDiv},
	token.REM: {signed: ir.OpSRem, unsigned: ir.OpURem},
	token.AND: {signed: ir.OpAnd, unsigned: ir.OpAnd},
	token.OR:  {signed: ir.OpOr, unsigned: ir.OpOr},
	token.XOR: {signed: ir.OpXor, unsigned: ir.OpXor},
	token.SHL: {signed: ir.OpShl, unsigned: ir.OpShl},
	token.SHR: {signed: ir.OpAShr, unsigned: ir.OpLShr},
}

var orderings = [...]struct{ signed, unsigned ir.Pred }{
	token.LSS: {ir.Lt, ir.ULt},
	token.LEQ: {ir.Le, ir.ULe},
	token.GTR: {ir.Gt, ir.UGt},
	token.GEQ: {ir.Ge, ir.UGe},
}

func bySign[T any](isUnsigned bool, signed, unsigned T) T {
	if isUnsigned {
		return unsigned
	}
	return signed
}

func (c *compiler) binary(e *ast.BinaryExpr) value {
	if e.Op == token.LAND || e.Op == token.LOR {
		return c.logical(e)
	}
	x, y := c.expr(e.X), c.expr(e.Y)
	c.at(e.OpPos)
	return c.operate(e.Op, x, y)
}

func (c *compiler) operate(op token.Token, x, y value) value {
	switch {
	case op == token.EQL:
		return c.equal(x, y)
	case op == token.NEQ && x.form == numberForm && mismatch(x, y) == "":
		args := c.operands(c.operatorName(op), x, y)
		return numberOf(c.Cmp(ir.Ne, args[0], args[1]), false)
	case op == token.NEQ:
		return numberOf(c.Not(c.equal(x, y).ir), false)
	case x.form != numberForm:
		c.failf("in a kernel %s takes only numbers", op)
	case op == token.AND_NOT:
		op, y = token.AND, y.with(c.Not(y.ir))
	case op == token.SHL || op == token.SHR:
		y = c.shiftCount(y, x.ir.Type.Elem)
	}
	args, isFloat := c.operands(c.operatorName(op), x, y), x.ir.Type.Elem.IsFloat()
	switch {
	case op > token.SHR:
		return numberOf(c.Cmp(bySign(x.unsigned, orderings[op].signed, orderings[op].unsigned), args[0], args[1]), false)
	case isFloat && op == token.MUL:
		return x.with(c.Flagged(ir.OpMul, ir.Fusable, args...))
	case isFloat:
		return x.with(c.Arith(operators[op].float, args...))
	}
	return x.with(c.Arith(bySign(x.unsigned, operators[op].signed, operators[op].unsigned), args...))
}

// operatorName names an operator in a message: inside tl, by the function that the user called.
func (c *compiler) operatorName(op token.Token) string {
	if c.frame.fn.library {
		return c.frame.entry.title()
	}
	return op.String()
}

// shiftCount gives a count the kind of what it shifts, so that an oversized count stays oversized.
func (c *compiler) shiftCount(count value, kind ir.Kind) value {
	n := count.ir
	if n.Type.Elem.IsFloat() { // an untyped constant such as 2.0
		n = c.Convert(ir.OpFToU, n, ir.I64)
	}
	if n.Type.Elem > kind {
		n = c.Arith(ir.OpUMin, n, c.Int(n.Type, int64(kind.Bits())))
	}
	return count.with(c.Resize(ir.OpZExt, n, kind))
}

func (c *compiler) equal(x, y value) value {
	c.step()
	switch {
	case x.form == numberForm && mismatch(x, y) == "":
		args := c.operands(c.operatorName(token.EQL), x, y)
		return numberOf(c.Cmp(ir.Eq, args[0], args[1]), false)
	case x.form == recordForm && mismatch(x, y) == "":
		all := c.boolean(true)
		for i := range x.parts {
			all = c.combine(token.LAND, all, c.equal(x.parts[i], y.parts[i]))
		}
		return all
	case x.form == addressForm && y.form == addressForm:
		p, q := c.follow(x), c.follow(y)
		return c.boolean(p.variable == q.variable && slices.Equal(p.path, q.path))
	}
	return c.boolean(x.form == y.form && x.form != numberForm && x.form != recordForm && x.static == y.static)
}

// combine is && or || of two values that have both been computed.
func (c *compiler) combine(op token.Token, x, y value) value {
	code := ir.OpAnd
	if op == token.LOR {
		code = ir.OpOr
	}
	args := c.operands(c.operatorName(op), x, y)
	for i, arg := range args {
		if bits, known := arg.Const(); known && (bits == 1) == (op == token.LAND) {
			return x.with(args[1-i])
		} else if known {
			return x.with(arg)
		}
	}
	return x.with(c.Arith(code, args...))
}

// logical evaluates && or ||. After a scalar it skips the right side as Go does, where that can be told.
func (c *compiler) logical(e *ast.BinaryExpr) value {
	earlier := len(c.frame.operands)
	x := c.expr(e.X)
	c.frame.operands = c.frame.operands[:earlier] // the left side is read before the right
	decisive := e.Op == token.LOR
	if x.is(decisive) {
		return x
	} else if x.is(!decisive) {
		return c.expr(e.Y)
	}

	c.at(e.OpPos)
	rawLoads, result := c.rawLoads, c.newVariable(e.Op.String(), c.boolean(decisive))
	right := c.arm(func() { c.set(result, c.expr(e.Y)) })
	assigns, isTile := len(right.changes) > 1, x.shape().Rank() > 0
	switch {
	case isTile && (c.rawLoads > rawLoads || effectsOf(right.block.Ops)&ir.Writes != 0 || assigns):
		c.at(e.Y.Pos())
		c.fail(advise(c.errorf("%s on a tile of shape %v is elementwise, so it does not guard what its right side accesses or changes", e.Op, x.shape()),
			"do that in a statement of its own, and guard the pointer with Mask"))
	case isTile || isHarmless(right.block) && !assigns:
		c.Block.Ops = append(c.Block.Ops, right.block.Ops...)
		return c.combine(e.Op, x, right.changes[0].value)
	case decisive:
		c.merge(x, c.arm(nil), right)
	default:
		c.merge(x, right, c.arm(nil))
	}
	return result.value
}
