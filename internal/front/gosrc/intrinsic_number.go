package gosrc

import (
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

func elementwise(code ir.Code, flags ir.Flags) intrinsic {
	return func(c *call) value { return numberOf(c.typed.Elementwise(code, flags, numbersIn(c.args)...)) }
}

func mathFunction(flags ir.Flags) intrinsic {
	return func(c *call) value {
		return numberOf(c.typed.Math(c.stringArg(0), flags, c.typeArg(0), numbersIn(c.args[1].parts)...))
	}
}

func float(x float64) intrinsic {
	return func(c *call) value { return numberOf(c.typed.Float(c.typeArg(0).Kind, x)) }
}

func (c *call) where() value {
	return c.zip(c.data(c.args[1]), c.data(c.args[2]), c.name, func(x, y value) value {
		return numberOf(c.typed.Where(c.args[0].number, x.number, y.number))
	})
}

func (c *call) isNaN() value {
	if x := c.args[0].number; x.Elem().Kind.IsFloat() {
		return numberOf(c.typed.Compare(ir.Ne, x, x))
	}
	return c.boolean(false)
}

// bitsOf returns a number or an address as a signed integer of its width.
func (c *call) bitsOf(x number) number {
	return c.typed.Bitcast(x, typed.Elem{Kind: ir.IntKind(x.Elem().Kind.Bits())})
}

func (c *call) signbit() value {
	bits := c.bitsOf(c.args[0].number)
	return numberOf(c.typed.Compare(ir.Lt, bits, c.typed.Int(bits.Elem(), 0)))
}

func (c *call) copysign() value {
	b, x, y := c.typed, c.bitsOf(c.args[0].number), c.bitsOf(c.args[1].number)
	bits := b.Binary(typed.Or, b.Binary(typed.And, x, b.Greatest(x.Elem())), b.Binary(typed.And, y, b.Least(y.Elem())))
	return numberOf(b.Bitcast(bits, c.args[0].Elem()))
}

func (c *call) bitcast() value {
	to, x := c.typeArg(0), c.args[0]
	if from := x.Elem(); from.Kind.Bits() != to.Kind.Bits() {
		c.fail(advise(c.errorf("%s cannot turn the %d bits of %s into the %d of %s",
			c.name, from.Kind.Bits(), elemName(from), to.Kind.Bits(), elemName(to)), "to keep the value and not the bits, write %s(…)", elemName(to)))
	}
	return numberOf(c.typed.Bitcast(x.number, to))
}

func (c *call) convertTowardZero() value {
	return numberOf(c.typed.ConvertTowardZero(c.args[0].number, c.typeArg(0).Kind))
}
