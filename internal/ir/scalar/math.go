package scalar

import (
	"math"
	"strings"

	"github.com/tilego/tilego/internal/ir"
)

type reference = func(x, y, z float64) float64

// references holds the functions of the maths library in f64. Integers go in and out as their values. They share nothing
// with the library, which they judge, and are Go's own except where that loses digits or range.
var references = map[string]reference{
	"exp":   ofOne(exp),
	"exp2":  ofOne(math.Exp2),
	"exp10": func(x, _, _ float64) float64 { return pow(10, x) },
	"expm1": ofOne(math.Expm1),
	"log":   ofOne(log),
	"log2":  ofOne(log2),
	"log10": ofOne(log10),
	"log1p": ofOne(math.Log1p),
	"pow":   ofTwo(pow),
	"powi":  ofTwo(pow),

	"rcp":    func(x, _, _ float64) float64 { return 1 / x },
	"rsqrt":  func(x, _, _ float64) float64 { return 1 / math.Sqrt(x) },
	"cbrt":   ofOne(math.Cbrt),
	"rcbrt":  func(x, _, _ float64) float64 { return 1 / math.Cbrt(x) },
	"hypot":  ofTwo(math.Hypot),
	"rhypot": ofTwo(rhypot),

	"sin":   ofOne(sin),
	"cos":   ofOne(cos),
	"tan":   func(x, _, _ float64) float64 { return sin(x) / cos(x) },
	"sinpi": ofOne(sinPi),
	"cospi": ofOne(cosPi),
	"asin":  func(x, _, _ float64) float64 { return math.Atan2(x, math.Sqrt(math.FMA(-x, x, 1))) },
	"acos":  func(x, _, _ float64) float64 { return math.Atan2(math.Sqrt(math.FMA(-x, x, 1)), x) },
	"atan":  ofOne(math.Atan),
	"atan2": func(y, x, _ float64) float64 { return math.Copysign(math.Atan2(math.Abs(y), x), y) },
	"sinh":  func(x, _, _ float64) float64 { return math.Copysign(hyperbolic(math.Sinh, x), x) },
	"cosh":  func(x, _, _ float64) float64 { return hyperbolic(math.Cosh, x) },
	"tanh":  ofOne(math.Tanh),
	"asinh": ofOne(math.Asinh),
	"acosh": ofOne(math.Acosh),
	"atanh": ofOne(math.Atanh),

	"erf":        ofOne(math.Erf),
	"erfc":       ofOne(math.Erfc),
	"erfcx":      ofOne(erfcx),
	"erfinv":     ofOne(erfinv),
	"erfcinv":    ofOne(erfcinv),
	"normcdf":    ofOne(normCDF),
	"normcdfinv": func(x, _, _ float64) float64 { return (0 - erfcinv(2*x)) * math.Sqrt2 },
	"lgamma":     ofOne(lgamma),
	"tgamma":     ofOne(gamma),
	"j0":         ofOne(math.J0),
	"j1":         func(x, _, _ float64) float64 { return jn(1, x) },
	"y0":         ofOne(y0),
	"y1":         ofOne(math.Y1),
	"jn":         ofOrder(jn),
	"yn":         ofOrder(yn),
	"i0":         func(x, _, _ float64) float64 { return besselI(0, math.Abs(x)) },
	"i1":         func(x, _, _ float64) float64 { return math.Copysign(besselI(1, math.Abs(x)), x) },

	"round":     ofOne(math.Round),
	"copysign":  ofTwo(math.Copysign),
	"fdim":      ofTwo(fdim),
	"fmod":      ofTwo(math.Mod),
	"remainder": ofTwo(math.Remainder),
	"ldexp":     func(x, n, _ float64) float64 { return math.Ldexp(x, int(max(min(n, 4096), -4096))) },
	"logb":      ofOne(math.Logb),
	"ilogb":     ofOne(ilogb),
}

func ofTwo(f func(x, y float64) float64) reference {
	return func(x, y, _ float64) float64 { return f(x, y) }
}

func ofOrder(f func(n int, x float64) float64) reference {
	return func(n, x, _ float64) float64 {
		if n < 0 {
			return math.NaN()
		}
		return f(int(n), x)
	}
}

// Reference returns the named function of the maths library for floats of kind k, before its result is rounded to
// nearest, or nil. Integers go in and out as their values.
func Reference(name string, k ir.Kind) func(x, y, z float64) float64 {
	if base, mode, ok := strings.Cut(name, "_"); ok {
		return directed(base, mode, k)
	}
	if name == "nextafter" {
		return func(x, y, _ float64) float64 { return nextAfter(k, x, y) }
	}
	return references[name]
}

// mathFunc returns the reference for an OpMath, rounded to the kind of its result.
func mathFunc(op *ir.Op) Fn {
	to := op.Result().Type.Elem
	f, kinds := Reference(string(op.Attr.(ir.Text)), to), [3]ir.Kind{ir.F64, ir.F64, ir.F64}
	if f == nil || len(op.Args) > len(kinds) {
		return nil
	}
	for i, arg := range op.Args {
		kinds[i] = arg.Type.Elem
	}
	return func(x, y, z uint64) uint64 {
		result := f(number(kinds[0], x), number(kinds[1], y), number(kinds[2], z))
		switch {
		case to.IsInt():
			return toSigned(to, result)
		case to.IsNarrowFloat():
			return throughSingle(to, result)
		}
		return FromFloat(to, result)
	}
}

func number(k ir.Kind, x uint64) float64 {
	if k.IsFloat() {
		return ToFloat(k, x)
	}
	return float64(k.Signed(x))
}
