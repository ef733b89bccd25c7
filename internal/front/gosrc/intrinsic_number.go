package gosrc

import (
	"math"

	"github.com/tilego/tilego/internal/front"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

func elementwise(code ir.Code, flags ir.Flags) intrinsic {
	return func(c *call) value { return c.args[0].with(c.Flagged(code, flags, c.operands(c.name, c.args...)...)) }
}

func mathFunction(flags ir.Flags) intrinsic {
	return func(c *call) value {
		args, result := c.operands(c.name, c.args[1].parts...), c.typeArg(0)
		op := &ir.Op{Code: ir.OpMath, Flags: flags, Attr: ir.Text(c.stringArg(0)), Args: args}
		return numberOf(c.Emit(op, args[0].Type.WithElem(result.Kind))[0], result.Unsigned)
	}
}

func (c *call) where() value {
	cond := c.args[0]
	return c.zip(c.data(c.args[1]), c.data(c.args[2]), c.name, func(x, y value) value {
		args := c.operands(c.name, cond, x, y)
		if holds, known := cond.ir.Const(); known {
			return x.with(args[2-holds])
		}
		return x.with(c.Select(args[0], args[1], args[2]))
	})
}

func (c *call) abs() value {
	if x := c.args[0]; !x.unsigned {
		return x.with(c.Arith(ir.OpAbs, x.ir))
	}
	return c.args[0]
}

func (c *call) isNaN() value {
	if x := c.args[0].ir; x.Type.Elem.IsFloat() {
		return numberOf(c.Cmp(ir.Ne, x, x), false)
	}
	return c.boolean(false)
}

func (c *compiler) bitsOf(x *ir.Value) *ir.Value {
	return c.Convert(ir.OpBitcast, x, ir.IntKind(x.Type.Elem.Bits()))
}

func (c *call) signbit() value {
	bits := c.bitsOf(c.args[0].ir)
	return numberOf(c.Cmp(ir.Lt, bits, c.Int(bits.Type, 0)), false)
}

func (c *call) copysign() value {
	args := c.operands(c.name, c.args...)
	x, y, kind := c.bitsOf(args[0]), c.bitsOf(args[1]), args[0].Type.Elem
	sign := uint64(1) << (kind.Bits() - 1)
	bits := c.Arith(ir.OpOr, c.Arith(ir.OpAnd, x, c.Const(x.Type, sign-1)), c.Arith(ir.OpAnd, y, c.Const(x.Type, sign)))
	return numberOf(c.Convert(ir.OpBitcast, bits, kind), false)
}

func (c *call) bitcast() value {
	to, x := c.typeArg(0), c.args[0]
	if from := x.elem(); from.Kind.Bits() != to.Kind.Bits() {
		c.fail(advise(c.errorf("%s cannot turn the %d bits of %s into the %d of %s",
			c.name, from.Kind.Bits(), elemName(from), to.Kind.Bits(), elemName(to)), "to keep the value and not the bits, write %s(…)", elemName(to)))
	}
	return numberOf(c.Convert(ir.OpBitcast, x.ir, to.Kind), to.Unsigned)
}

func (c *call) convertTowardZero() value {
	to, x := c.typeArg(0).Kind, c.args[0]
	if keepRounding(x.ir); x.ir.Type.Elem == to {
		return x
	}
	return x.with(c.Emit(&ir.Op{Code: ir.OpFConvert, Flags: ir.TowardZero, Args: []*ir.Value{x.ir}}, x.ir.Type.WithElem(to))[0])
}

func (c *compiler) element(elem front.Elem, bits uint64) value {
	return numberOf(c.constant(ir.Scalar(elem.Kind), bits), elem.Unsigned)
}

func (c *call) inf() value {
	return c.element(c.typeArg(0), scalar.FromFloat(c.typeArg(0).Kind, math.Inf(1)))
}

func (c *call) nan() value {
	return c.element(c.typeArg(0), scalar.FromFloat(c.typeArg(0).Kind, math.NaN()))
}

func (c *call) maxFinite() value {
	elem := c.typeArg(0)
	if elem.Kind.IsFloat() {
		return c.element(elem, scalar.FromFloatTowardZero(elem.Kind, math.MaxFloat64))
	}
	return c.element(elem, elem.Kind.Wrap(math.MaxUint64)>>bySign(elem.Unsigned, 1, 0))
}

func (c *call) minFinite() value {
	greatest := c.maxFinite()
	if greatest.ir.Type.Elem.IsFloat() {
		return greatest.with(c.Arith(ir.OpNeg, greatest.ir))
	}
	return greatest.with(c.Not(greatest.ir))
}
