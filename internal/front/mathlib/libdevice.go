package mathlib

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/tilego/tilego/internal/ir"
)

// Libdevice emits what the libdevice function symbol, such as __nv_expf, gives for args, which have one shape.
// A predicate gives an i32 that is 0 or 1.
func Libdevice(b *ir.Builder, symbol string, args []*ir.Value) (*ir.Value, error) {
	name, prefixed := strings.CutPrefix(symbol, "__nv_")
	e, ok := externs()[name]
	if !prefixed || !ok {
		return nil, fmt.Errorf("%s is not a function of libdevice", symbol)
	}
	if got := argKinds(args); !slices.Equal(got, e.args) {
		return nil, fmt.Errorf("%s takes %v, not %v", symbol, e.args, got)
	}
	for _, arg := range args {
		if arg.Type.Shape != args[0].Type.Shape {
			return nil, fmt.Errorf("%s takes operands of one shape, not %v and %v", symbol, args[0].Type.Shape, arg.Type.Shape)
		}
	}
	return e.emit(b, args), nil
}

type emitter func(b *ir.Builder, x []*ir.Value) *ir.Value

type extern struct {
	args []ir.Kind
	emit emitter
}

// symbols holds libdevice's functions by their names after __nv_.
type symbols map[string]extern

var externs = sync.OnceValue(func() symbols {
	s := symbols{}
	s.addLibrary()
	s.addBasic()
	s.addPredicates()
	s.addRounded()
	s.addConversions()
	s.addIntegers()
	return s
})

func (s symbols) add(name, args string, float ir.Kind, emit emitter) {
	s[name] = extern{kindsOf(args, float), emit}
}

// pair adds a function's f32 and f64 forms.
func (s symbols) pair(single, double, args string, emit emitter) {
	s.add(single, args, ir.F32, emit)
	s.add(double, args, ir.F64, emit)
}

func basic(code ir.Code, flags ir.Flags) emitter {
	return func(b *ir.Builder, x []*ir.Value) *ir.Value { return b.Flagged(code, flags, x...) }
}

func library(name string, flags ir.Flags) emitter {
	return func(b *ir.Builder, x []*ir.Value) *ir.Value { return Call(b, name, flags, x...) }
}

func (s symbols) addLibrary() {
	for _, name := range Names() {
		signature, _ := Lookup(name)
		symbol := name
		switch {
		case strings.Contains(name, "_"), name == "rcp":
			continue
		case name == "i0", name == "i1":
			symbol = "cyl_bessel_" + name
		}
		s.pair(symbol+"f", symbol, signature.Args, library(name, 0))
	}
	for prefix, last := range map[string]string{"": "hypot", "r": "rhypot"} {
		s.pair(prefix+"norm3df", prefix+"norm3d", "fff", func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return Call(b, last, 0, Call(b, "hypot", 0, x[:2]...), x[2])
		})
		s.pair(prefix+"norm4df", prefix+"norm4d", "ffff", func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return Call(b, last, 0, Call(b, "hypot", 0, x[:2]...), Call(b, "hypot", 0, x[2:]...))
		})
	}
	s.pair("scalbnf", "scalbn", "fi", library("ldexp", 0))
	for _, name := range []string{"sin", "cos", "tan", "exp", "exp10", "log", "log2", "log10"} {
		s.add("fast_"+name+"f", "f", ir.F32, library(name, ir.Approx))
	}
	// Triton's libdevice is built to take the hardware's word for these.
	s.add("exp2f", "f", ir.F32, library("exp2", ir.Approx))
	s.add("rsqrtf", "f", ir.F32, library("rsqrt", ir.Approx))
	s.add("fast_powf", "ff", ir.F32, library("pow", ir.Approx))
}

func (s symbols) addBasic() {
	for name, code := range map[string]ir.Code{
		"fabs": ir.OpAbs, "floor": ir.OpFloor, "ceil": ir.OpCeil, "trunc": ir.OpTrunc,
		"rint": ir.OpRoundEven, "nearbyint": ir.OpRoundEven, "sqrt": ir.OpSqrt,
	} {
		s.pair(name+"f", name, "f", basic(code, 0))
	}
	s.pair("fminf", "fmin", "ff", basic(ir.OpMinNum, 0))
	s.pair("fmaxf", "fmax", "ff", basic(ir.OpMaxNum, 0))
	s.pair("fmaf", "fma", "fff", basic(ir.OpFMA, 0))
	s.add("sqrtf", "f", ir.F32, basic(ir.OpSqrt, ir.Approx)) // as in Triton, where fsqrt_rn is the exact one
	s.add("fast_fdividef", "ff", ir.F32, basic(ir.OpDiv, ir.Approx))
	s.add("saturatef", "f", ir.F32, func(b *ir.Builder, x []*ir.Value) *ir.Value {
		return b.Arith(ir.OpMinNum, b.Arith(ir.OpMaxNum, x[0], b.Const(x[0].Type, 0)), b.Float(x[0].Type, 1))
	})
	s.add("frsqrt_rn", "f", ir.F32, func(b *ir.Builder, x []*ir.Value) *ir.Value {
		root := b.Arith(ir.OpSqrt, b.Convert(ir.OpFConvert, x[0], ir.F64))
		return b.Convert(ir.OpFConvert, b.Arith(ir.OpDiv, b.Float(root.Type, 1), root), ir.F32)
	})
	s.add("rcp64h", "f", ir.F64, func(b *ir.Builder, x []*ir.Value) *ir.Value {
		upper := func(v *ir.Value) *ir.Value {
			bits := asInt(b, v)
			return b.Convert(ir.OpBitcast, b.Arith(ir.OpAnd, bits, b.Int(bits.Type, -1<<32)), ir.F64)
		}
		return upper(b.Arith(ir.OpDiv, b.Float(x[0].Type, 1), upper(x[0])))
	})
}

func (s symbols) addPredicates() {
	against := func(pred ir.Pred) emitter {
		return func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return b.Convert(ir.OpZExt, b.Cmp(pred, b.Arith(ir.OpAbs, x[0]), b.Float(x[0].Type, math.Inf(1))), ir.I32)
		}
	}
	s.pair("isinff", "isinfd", "f", against(ir.Eq))
	s.pair("finitef", "isfinited", "f", against(ir.Lt))
	s.pair("isnanf", "isnand", "f", func(b *ir.Builder, x []*ir.Value) *ir.Value {
		return b.Convert(ir.OpZExt, b.Cmp(ir.Ne, x[0], x[0]), ir.I32)
	})
	s.pair("signbitf", "signbitd", "f", func(b *ir.Builder, x []*ir.Value) *ir.Value {
		bits := asInt(b, x[0])
		return b.Convert(ir.OpZExt, b.Cmp(ir.Lt, bits, b.Int(bits.Type, 0)), ir.I32)
	})
}

// modes are the suffixes for rounding to nearest, towards zero, down and up.
var modes = []string{"_rn", "_rz", "_rd", "_ru"}

func (s symbols) addRounded() {
	for _, mode := range modes {
		rounded := func(code ir.Code) emitter {
			if mode == "_rn" {
				return basic(code, 0)
			}
			return library(code.String()+mode, 0)
		}
		pair := func(name, args string, emit emitter) { s.pair("f"+name+mode, "d"+name+mode, args, emit) }
		pair("add", "ff", rounded(ir.OpAdd))
		pair("mul", "ff", rounded(ir.OpMul))
		pair("div", "ff", rounded(ir.OpDiv))
		pair("sqrt", "f", rounded(ir.OpSqrt))
		pair("sub", "ff", func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return rounded(ir.OpAdd)(b, []*ir.Value{x[0], b.Arith(ir.OpNeg, x[1])})
		})
		pair("rcp", "f", func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return rounded(ir.OpDiv)(b, []*ir.Value{b.Float(x[0].Type, 1), x[0]})
		})
		s.pair("fmaf"+mode, "fma"+mode, "fff", rounded(ir.OpFMA))
	}
}

func asInt(b *ir.Builder, x *ir.Value) *ir.Value {
	return b.Convert(ir.OpBitcast, x, ir.IntKind(x.Type.Elem.Bits()))
}
