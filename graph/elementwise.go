package graph

import (
	"math"

	"github.com/tilego/tilego/internal/graph/prim"
)

func (x Value) binary(code prim.Op, y Operand) Value { return op(code, nil, x, x.like(y)) }

func function(name string, args ...Value) Value {
	return op(prim.Math, &prim.Attr{Name: name}, args...)
}

// Add returns x + y. Integers wrap.
func (x Value) Add(y Operand) Value { return x.binary(prim.Add, y) }

// Sub returns x − y.
func (x Value) Sub(y Operand) Value { return x.binary(prim.Sub, y) }

// Mul returns x·y.
func (x Value) Mul(y Operand) Value { return x.binary(prim.Mul, y) }

// Div returns x/y. Integers round towards zero, and for them x/0 is x.
func (x Value) Div(y Operand) Value { return x.binary(prim.Div, y) }

// Rem returns the remainder of x/y, which has the sign of x. For integers x%0 is 0.
func (x Value) Rem(y Operand) Value {
	if x.Elem().IsFloat() {
		return function("fmod", x, x.like(y))
	}
	return x.binary(prim.Rem, y)
}

// Min returns the lesser of x and y, or NaN if either is.
func (x Value) Min(y Operand) Value { return x.binary(prim.Min, y) }

// Max returns the greater of x and y, or NaN if either is.
func (x Value) Max(y Operand) Value { return x.binary(prim.Max, y) }

// Pow returns xʸ for floats.
func (x Value) Pow(y Operand) Value { return function("pow", x, x.like(y)) }

// Atan2 returns the angle of the point (y, x).
func (x Value) Atan2(y Operand) Value { return function("atan2", x, x.like(y)) }

// And is for bools and for the bits of integers, as are Or, Xor and Not.
func (x Value) And(y Operand) Value { return x.binary(prim.And, y) }
func (x Value) Or(y Operand) Value  { return x.binary(prim.Or, y) }
func (x Value) Xor(y Operand) Value { return x.binary(prim.Xor, y) }

func (x Value) Not() Value {
	if !x.typed() {
		return x.failed()
	}
	return x.Xor(x.g.identity(x.Elem(), prim.And))
}

func (g *Graph) identity(elem Elem, combine prim.Op) Value {
	if !prim.Elem(elem).Valid() {
		return g.fail("%v is no element type", elem)
	}
	return g.node(prim.Const, &prim.Attr{Data: prim.ScalarOf(prim.Elem(elem), prim.Elem(elem).Identity(combine))})
}

// Lowest returns the least value of a type, which for a float is −Inf if it has that.
func (g *Graph) Lowest(elem Elem) Value { return g.identity(elem, prim.Max) }

// Highest returns the greatest value of a type.
func (g *Graph) Highest(elem Elem) Value { return g.identity(elem, prim.Min) }

// ShiftLeft and ShiftRight shift as Go does. A negative count shifts everything out.
func (x Value) ShiftLeft(n Operand) Value  { return x.binary(prim.Shl, n) }
func (x Value) ShiftRight(n Operand) Value { return x.binary(prim.Shr, n) }

// Equal and the other comparisons give bools. All but NotEqual are false for NaN.
func (x Value) Equal(y Operand) Value        { return x.binary(prim.Equal, y) }
func (x Value) NotEqual(y Operand) Value     { return x.Equal(y).Not() }
func (x Value) Less(y Operand) Value         { return x.binary(prim.Less, y) }
func (x Value) LessEqual(y Operand) Value    { return x.binary(prim.LessEqual, y) }
func (x Value) Greater(y Operand) Value      { return op(prim.Less, nil, x.like(y), x) }
func (x Value) GreaterEqual(y Operand) Value { return op(prim.LessEqual, nil, x.like(y), x) }

// IsNaN says which elements are not numbers.
func (x Value) IsNaN() Value { return x.NotEqual(x) }

// Where returns then where x is true, and else otherwise. At least one of them must be a Value.
func (x Value) Where(then, otherwise Operand) Value {
	if y, ok := then.(Value); ok {
		return op(prim.Select, nil, x, y, y.like(otherwise))
	}
	if y, ok := otherwise.(Value); ok {
		return op(prim.Select, nil, x, y.like(then), y)
	}
	return x.Graph().fail("neither %#v nor %#v has an element type", then, otherwise)
}

// Convert returns x in another element type. Floats round to the nearest, and into an integer they round towards zero and
// saturate. Integers wrap. Anything but zero is true.
func (x Value) Convert(to Elem) Value {
	if to == x.Elem() && x.typed() {
		return x
	}
	return op(prim.Convert, &prim.Attr{Type: typeOf(to, nil)}, x)
}

// Bitcast reads x's bits as numbers of another type of the same width.
func (x Value) Bitcast(to Elem) Value { return op(prim.Bitcast, &prim.Attr{Type: typeOf(to, nil)}, x) }

// Neg and the functions that follow are those of packages math and math/bits, for each element.
func (x Value) Neg() Value          { return op(prim.Neg, nil, x) }
func (x Value) Abs() Value          { return op(prim.Abs, nil, x) }
func (x Value) LeadingZeros() Value { return op(prim.Clz, nil, x) }
func (x Value) OnesCount() Value    { return op(prim.PopCount, nil, x) }
func (x Value) Floor() Value        { return op(prim.Floor, nil, x) }
func (x Value) Ceil() Value         { return op(prim.Ceil, nil, x) }
func (x Value) Trunc() Value        { return op(prim.Trunc, nil, x) }
func (x Value) RoundToEven() Value  { return op(prim.RoundEven, nil, x) }
func (x Value) Sqrt() Value         { return op(prim.Sqrt, nil, x) }
func (x Value) Exp() Value          { return function("exp", x) }
func (x Value) Expm1() Value        { return function("expm1", x) }
func (x Value) Log() Value          { return function("log", x) }
func (x Value) Log1p() Value        { return function("log1p", x) }
func (x Value) Erf() Value          { return function("erf", x) }
func (x Value) Sin() Value          { return function("sin", x) }
func (x Value) Cos() Value          { return function("cos", x) }
func (x Value) Tan() Value          { return function("tan", x) }
func (x Value) Asin() Value         { return function("asin", x) }
func (x Value) Acos() Value         { return function("acos", x) }
func (x Value) Atan() Value         { return function("atan", x) }
func (x Value) Sinh() Value         { return function("sinh", x) }
func (x Value) Cosh() Value         { return function("cosh", x) }
func (x Value) Tanh() Value         { return function("tanh", x) }
func (x Value) Asinh() Value        { return function("asinh", x) }
func (x Value) Acosh() Value        { return function("acosh", x) }
func (x Value) Atanh() Value        { return function("atanh", x) }

// Rsqrt returns 1/√x.
func (x Value) Rsqrt() Value { return function("rsqrt", x) }

// wide applies f in float32 if x is a narrow float, and rounds once.
func (x Value) wide(f func(x Value) Value) Value {
	if prim.Elem(x.Elem()).IsNarrow() {
		return f(x.Convert(Float32)).Convert(x.Elem())
	}
	return f(x)
}

// ReLU returns max(x, 0).
func (x Value) ReLU() Value { return x.Max(0) }

// Sigmoid returns 1/(1 + e⁻ˣ).
func (x Value) Sigmoid() Value {
	return x.wide(func(x Value) Value { return x.like(1).Div(x.Neg().Exp().Add(1)) })
}

// GELU returns x·Φ(x), with the exact normal distribution.
func (x Value) GELU() Value {
	return x.wide(func(x Value) Value { return x.Mul(0.5).Mul(x.Mul(1 / math.Sqrt2).Erf().Add(1)) })
}

// RandomBits returns 32 random bits, as a Uint32, for each element of counter: the first word of Philox4x32-10, as
// tl.RandBits gives it. Both seed and counter are Uint64. For new numbers on each run, keep one of them in a [State].
func RandomBits(seed, counter Value) Value {
	high := func(x Value) Value { return x.ShiftRight(32).Convert(Uint32) }
	key := [2]Value{seed.Convert(Uint32), high(seed)}
	zero := key[0].like(0)
	c := [4]Value{counter.Convert(Uint32), high(counter), zero, zero}
	for range 10 {
		p, q := c[0].Convert(Uint64).Mul(0xD2511F53), c[2].Convert(Uint64).Mul(0xCD9E8D57)
		c = [4]Value{high(q).Xor(c[1]).Xor(key[0]), q.Convert(Uint32), high(p).Xor(c[3]).Xor(key[1]), p.Convert(Uint32)}
		key = [2]Value{key[0].Add(0x9E3779B9), key[1].Add(0xBB67AE85)}
	}
	return c[0]
}
