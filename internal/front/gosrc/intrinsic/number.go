package intrinsic

import (
	"math"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/front/gosrc/load"
	"github.com/tilego/tilego/internal/front/gosrc/sym"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/typed"
)

func elementwise(code ir.Code, flags ir.Flags) Func {
	return func(c *Call) sym.Value {
		return sym.NumberOf(c.Typed.Elementwise(code, flags, sym.NumbersIn(c.Args)...))
	}
}

func mathFunction(flags ir.Flags) Func {
	return func(c *Call) sym.Value {
		return sym.NumberOf(c.Typed.Math(c.stringArg(0), flags, c.typeArg(0), sym.NumbersIn(c.Args[1].Parts)...))
	}
}

func infinity(c *Call) sym.Value {
	kind := c.typeArg(0).Kind
	if kind == ir.F8E4M3 {
		c.Fail(diag.Advise(c.Errorf("tl.F8E4M3 has no infinity"), "convert to float32 first, and put the infinity in with tl.Where"))
	}
	if kind == ir.F8E5M2 { // has one, but no conversion gives it
		return sym.SignedOf(c.Const(ir.Scalar(kind), 0x7c))
	}
	return sym.NumberOf(c.Typed.Float(kind, math.Inf(1)))
}

func where(c *Call) sym.Value {
	return c.Zip(c.data(c.Args[1]), c.data(c.Args[2]), c.Name, func(x, y sym.Value) sym.Value {
		return sym.NumberOf(c.Typed.Where(c.Args[0].Number, x.Number, y.Number))
	})
}

func isNaN(c *Call) sym.Value {
	if x := c.Args[0].Number; x.Elem().Kind.IsFloat() {
		return sym.NumberOf(c.Typed.Compare(ir.Ne, x, x))
	}
	return c.Boolean(false)
}

// bitsOf returns a number or an address as a signed integer of its width.
func bitsOf(c *Call, x sym.Number) sym.Number {
	return c.Typed.Bitcast(x, typed.Elem{Kind: ir.IntKind(x.Elem().Kind.Bits())})
}

func signbit(c *Call) sym.Value {
	bits := bitsOf(c, c.Args[0].Number)
	return sym.NumberOf(c.Typed.Compare(ir.Lt, bits, c.Typed.Int(bits.Elem(), 0)))
}

func copysign(c *Call) sym.Value {
	b, x, y := c.Typed, bitsOf(c, c.Args[0].Number), bitsOf(c, c.Args[1].Number)
	bits := b.Binary(typed.Or, b.Binary(typed.And, x, b.Greatest(x.Elem())), b.Binary(typed.And, y, b.Least(y.Elem())))
	return sym.NumberOf(b.Bitcast(bits, c.Args[0].Elem()))
}

func bitcast(c *Call) sym.Value {
	to, x := c.typeArg(0), c.Args[0]
	if from := x.Elem(); from.Kind.Bits() != to.Kind.Bits() {
		c.Fail(diag.Advise(c.Errorf("%s cannot turn the %d bits of %s into the %d of %s",
			c.Name, from.Kind.Bits(), load.ElemName(from), to.Kind.Bits(), load.ElemName(to)),
			"to keep the value and not the bits, write %s(…)", load.ElemName(to)))
	}
	return sym.NumberOf(c.Typed.Bitcast(x.Number, to))
}

func convertTowardZero(c *Call) sym.Value {
	return sym.NumberOf(c.Typed.ConvertTowardZero(c.Args[0].Number, c.typeArg(0).Kind))
}
