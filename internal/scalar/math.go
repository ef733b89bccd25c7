package scalar

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

// references holds the functions of the maths library in f64. Integers go in and out as their values.
var references = map[string]func(x, y, z float64) float64{
	"cos":   ofOne(math.Cos),
	"erf":   ofOne(math.Erf),
	"exp":   ofOne(math.Exp),
	"exp2":  ofOne(math.Exp2),
	"fmod":  func(x, y, _ float64) float64 { return math.Mod(x, y) },
	"log":   ofOne(math.Log),
	"log2":  ofOne(math.Log2),
	"pow":   func(x, y, _ float64) float64 { return math.Pow(x, y) },
	"rsqrt": func(x, _, _ float64) float64 { return 1 / math.Sqrt(x) },
	"sin":   ofOne(math.Sin),
	"tanh":  ofOne(math.Tanh),
}

// mathFunc returns the reference for an OpMath, rounded to the kind of its result.
func mathFunc(op *ir.Op) Fn {
	reference := references[string(op.Attr.(ir.Text))]
	kinds := [3]ir.Kind{ir.F64, ir.F64, ir.F64}
	if reference == nil || len(op.Args) > len(kinds) {
		return nil
	}
	for i, arg := range op.Args {
		kinds[i] = arg.Type.Elem
	}
	to := op.Result().Type.Elem
	return func(x, y, z uint64) uint64 {
		result := reference(number(kinds[0], x), number(kinds[1], y), number(kinds[2], z))
		switch {
		case to == ir.I1:
			return truth(result != 0)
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
