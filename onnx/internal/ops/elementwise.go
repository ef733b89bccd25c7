package ops

import (
	"math"

	"github.com/tilego/tilego/graph"
)

var elementwiseOps = table{
	"Abs": unary(value.Abs), "Neg": unary(value.Neg), "Not": unary(value.Not), "BitwiseNot": unary(value.Not), "IsNaN": unary(value.IsNaN),
	"Ceil": unary(value.Ceil), "Floor": unary(value.Floor), "Round": unary(value.RoundToEven), "Sqrt": unary(value.Sqrt),
	"Exp": unary(value.Exp), "Expm1": unary(value.Expm1), "Log": unary(value.Log), "Log1p": unary(value.Log1p), "Erf": unary(value.Erf),
	"Sin": unary(value.Sin), "Cos": unary(value.Cos), "Tan": unary(value.Tan), "Sinh": unary(value.Sinh), "Cosh": unary(value.Cosh),
	"Asin": unary(value.Asin), "Acos": unary(value.Acos), "Atan": unary(value.Atan), "Asinh": unary(value.Asinh), "Acosh": unary(value.Acosh),
	"Atanh": unary(value.Atanh), "Tanh": unary(value.Tanh), "Relu": unary(value.ReLU), "Sigmoid": unary(value.Sigmoid),
	"Reciprocal": unary(func(x value) value { return like(x, 1).Div(x) }),
	"Sign":       unary(func(x value) value { return x.Greater(0).Where(like(x, 1), x.Less(0).Where(like(x, 1).Neg(), x)) }),

	"Add": binary(value.Add), "Sub": binary(value.Sub), "Mul": binary(value.Mul), "Div": binary(value.Div),
	"And": binary(value.And), "Or": binary(value.Or), "Xor": binary(value.Xor),
	"BitwiseAnd": binary(value.And), "BitwiseOr": binary(value.Or), "BitwiseXor": binary(value.Xor),
	"Equal": binary(value.Equal), "Less": binary(value.Less), "LessOrEqual": binary(value.LessEqual),
	"Greater": binary(value.Greater), "GreaterOrEqual": binary(value.GreaterEqual),

	"Max": op(1, many, "", func(c *Call) value { return fold(c.all(), value.Max) }),
	"Min": op(1, many, "", func(c *Call) value { return fold(c.all(), value.Min) }),
	"Sum": op(1, many, "", func(c *Call) value { return fold(c.all(), value.Add) }),
	"Mean": op(1, many, "", func(c *Call) value {
		return fold(c.all(), func(x value, y any) value { return widened(x).Add(widened(y.(value))) }).Div(len(c.Inputs)).Convert(c.in(0).Elem())
	}),
	"Where": op(3, 3, "", func(c *Call) value { return c.in(0).Where(c.in(1), c.in(2)) }),
	"PRelu": op(2, 2, "", func(c *Call) value { return c.in(0).Less(0).Where(c.in(0).Mul(c.in(1)), c.in(0)) }),
	"Pow":   op(2, 2, "", pow),
	"Mod":   op(2, 2, "fmod", mod),
	"Clip":  op(1, 3, "min max", clip),
	"IsInf": op(1, 1, "detect_negative detect_positive", isInf),
	"BitShift": op(2, 2, "direction", func(c *Call) value {
		if c.choice("direction", "LEFT", "RIGHT") == "LEFT" {
			return c.in(0).ShiftLeft(c.in(1))
		}
		return c.in(0).ShiftRight(c.in(1))
	}),

	"Cast":     op(1, 1, "to saturate round_mode", func(c *Call) value { return c.cast(c.in(0), c.elem("to", 0)) }),
	"CastLike": op(2, 2, "saturate round_mode", func(c *Call) value { return c.cast(c.in(0), c.in(1).Elem()) }),
	"BitCast":  op(1, 1, "to", bitCast),

	"Celu":            activation("alpha", func(c *Call, x value) value { return elu(x, x.Div(c.float("alpha", 1)), c.float("alpha", 1)) }),
	"Elu":             activation("alpha", func(c *Call, x value) value { return elu(x, x, c.float("alpha", 1)) }),
	"Selu":            activation("alpha gamma", selu),
	"Gelu":            activation("approximate", gelu),
	"GeGLU":           gated("approximate", gelu),
	"Swish":           activation("alpha", swish),
	"SwiGLU":          gated("alpha", swish),
	"HardSigmoid":     activation("alpha beta", func(c *Call, x value) value { return hardSigmoid(x, c.float("alpha", 0.2), c.float("beta", 0.5)) }),
	"HardSwish":       activation("", func(_ *Call, x value) value { return x.Mul(hardSigmoid(x, 1.0/6, 0.5)) }),
	"LeakyRelu":       activation("alpha", func(c *Call, x value) value { return leakyReLU(x, c.float("alpha", 0.01)) }),
	"Mish":            activation("", func(_ *Call, x value) value { return x.Mul(softplus(x).Tanh()) }),
	"Softplus":        activation("", func(_ *Call, x value) value { return softplus(x) }),
	"Softsign":        activation("", func(_ *Call, x value) value { return softsign(x) }),
	"ThresholdedRelu": activation("alpha", func(c *Call, x value) value { return x.Greater(c.float("alpha", 1)).Where(x, 0) }),
	"Shrink":          activation("bias lambd", shrink),
}

func unary(f func(value) value) *Op { return op(1, 1, "", func(c *Call) value { return f(c.in(0)) }) }

func binary(f func(value, any) value) *Op {
	return op(2, 2, "", func(c *Call) value { return f(c.in(0), c.in(1)) })
}

func activation(attributes string, f func(*Call, value) value) *Op {
	return op(1, 1, attributes, func(c *Call) value { return f(c, widened(c.in(0))).Convert(c.in(0).Elem()) })
}

func gated(attributes string, f func(*Call, value) value) *Op {
	return op(2, 2, attributes, func(c *Call) value { return f(c, widened(c.in(0))).Mul(widened(c.in(1))).Convert(c.in(0).Elem()) })
}

func fold(list []value, f func(value, any) value) value {
	x := list[0]
	for _, y := range list[1:] {
		x = f(x, y)
	}
	return x
}

func elu(x, exponent value, alpha float64) value {
	return x.Less(0).Where(exponent.Expm1().Mul(alpha), x)
}

func selu(c *Call, x value) value {
	return elu(x, x, c.float("alpha", 1.67326319217681884765625)).Mul(c.float("gamma", 1.05070102214813232421875))
}

func gelu(c *Call, x value) value {
	if c.choice("approximate", "none", "tanh") == "tanh" {
		return tanhGELU(x)
	}
	return x.GELU()
}

func tanhGELU(x value) value {
	inner := x.Mul(x).Mul(x).Mul(0.044715).Add(x).Mul(math.Sqrt(2 / math.Pi))
	return x.Mul(0.5).Mul(inner.Tanh().Add(1))
}

func swish(c *Call, x value) value { return x.Mul(scaled(x, c.float("alpha", 1)).Sigmoid()) }

func scaled(x value, factor float64) value {
	if factor == 1 {
		return x
	}
	return x.Mul(factor)
}

func hardSigmoid(x value, alpha, beta float64) value { return x.Mul(alpha).Add(beta).Max(0).Min(1) }
func leakyReLU(x value, alpha float64) value         { return x.Less(0).Where(x.Mul(alpha), x) }
func softplus(x value) value                         { return x.Max(0).Add(x.Abs().Neg().Exp().Log1p()) }
func softsign(x value) value                         { return x.Div(x.Abs().Add(1)) }

func shrink(c *Call, x value) value {
	if !x.Elem().IsFloat() {
		x = x.Convert(graph.Float64)
	}
	bias, limit := c.float("bias", 0), c.float("lambd", 0.5)
	return x.Less(-limit).Where(x.Add(bias), x.Greater(limit).Where(x.Sub(bias), 0))
}

func pow(c *Call) value {
	x, y := c.in(0), c.in(1)
	if c.Constants[1] != nil && c.Constants[1].Len() == 1 && y.Rank() <= x.Rank() {
		if n := c.knownFloats(y)[0]; n == 2 || n == 3 { // as in norms and GELU
			return fold([]value{widened(x), widened(x), widened(x)}[:int(n)], value.Mul).Convert(x.Elem())
		}
	}
	switch {
	case x.Elem().IsFloat():
		return widened(x).Pow(y.Convert(widened(x).Elem())).Convert(x.Elem())
	case y.Elem().IsFloat():
		return x.Convert(graph.Float64).Pow(y.Convert(graph.Float64)).Convert(x.Elem())
	}
	// By squaring. An exponent past six bits overflows, or matters only by its parity.
	y = y.Convert(graph.Int64)
	bits, power, square := y.Abs().Min(y.And(1).Add(62)), like(x, 1), x
	for bit := range 6 {
		power, square = bits.And(1<<bit).Equal(0).Where(power, power.Mul(square)), square.Mul(square)
	}
	return y.Less(0).And(x.Abs().NotEqual(1)).Where(0, power)
}

func mod(c *Call) value {
	if c.flag("fmod") {
		return c.in(0).Rem(c.in(1))
	}
	return flooredMod(c.in(0), c.in(1))
}

// flooredMod returns the remainder that has the sign of y.
func flooredMod(x, y value) value {
	r, zero := x.Rem(y), like(x, 0)
	if x.Elem().IsFloat() {
		zero = y.Less(0).Where(zero.Neg(), zero)
	}
	return r.Equal(0).Where(zero, r.Less(0).Equal(y.Less(0)).Where(r, r.Add(y)))
}

func clip(c *Call) value {
	x := c.in(0)
	for i, bound := range []func(value, any) value{value.Max, value.Min} {
		if name := [2]string{"min", "max"}[i]; c.Attributes[name] != nil {
			x = bound(x, c.float(name, 0))
		}
		if c.has(1 + i) {
			x = bound(x, c.in(1+i).Reshape())
		}
	}
	return x
}

func isInf(c *Call) value {
	x := widened(c.in(0))
	return x.Equal(math.Inf(1)).And(c.int("detect_positive", 1) != 0).Or(x.Equal(math.Inf(-1)).And(c.int("detect_negative", 1) != 0))
}

// overflows has the least number that rounds past each 8-bit float's largest.
var overflows = map[graph.Elem]float64{graph.F8E4M3: float64(math.Nextafter32(464, 512)), graph.F8E5M2: 61440}

// cast converts, and lets an 8-bit float overflow if the attribute "saturate" says so.
func (c *Call) cast(x value, to graph.Elem) value {
	y := x.Convert(to)
	overflow, ok := overflows[to]
	if !ok || c.int("saturate", 1) != 0 {
		return y
	}
	// After the largest number come the bits of infinity, or of NaN in a type that has none.
	return y.Bitcast(graph.Uint8).Add(asFloat(x).Abs().GreaterEqual(overflow).Convert(graph.Uint8)).Bitcast(to)
}

func bitCast(c *Call) value {
	x, to := c.in(0), c.elem("to", 0)
	if x.Elem() == graph.Bool {
		x = x.Convert(graph.Uint8)
	}
	if to == graph.Bool {
		return x.Bitcast(graph.Uint8).Convert(to)
	}
	return x.Bitcast(to)
}
