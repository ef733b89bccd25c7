package ttir

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// fnuz is one of AMD's 8-bit floats, which have no infinity, and NaN in the place of negative zero. The tile IR has
// no kind for them, so they are held as i8, and an op that computes with them does so in f32.
type fnuz struct {
	name           string
	mantissa, bias int64
	largest        float64
}

var fnuzFormats = map[string]*fnuz{
	"f8E4M3FNUZ": {"f8E4M3FNUZ", 3, 8, 240},
	"f8E5M2FNUZ": {"f8E5M2FNUZ", 2, 16, 57344},
}

const (
	fnuzSign    = 0x80
	f32Mantissa = 23
	f32Bias     = 127
)

func (t *typ) isFNUZ() bool { return t.fnuz != nil }

func (op instance) hasFNUZ() bool {
	return slices.ContainsFunc(op.types, (*typ).isFNUZ) || slices.ContainsFunc(op.args, func(v value) bool { return v.typ.isFNUZ() })
}

// inF32 lowers an op with one result as if each fnuz among its types were f32.
func (l *lowerer) inF32(op instance) []*ir.Value {
	wide, result := *op.operation, op.types[0]
	for i, arg := range op.args {
		if arg.typ.isFNUZ() {
			x := l.fromFNUZ(arg.typ.fnuz, arg.parts[0])
			op.args[i] = value{l.types.intern(typ{ir: x.Type}), []*ir.Value{x}}
		}
	}
	if !result.isFNUZ() {
		return op.info.lower(l, op)
	}
	wide.types = []*typ{l.types.intern(typ{ir: result.ir.WithElem(ir.F32)})}
	x := l.assemble(wide.types, op.info.lower(l, instance{&wide, op.args}))[0].parts[0]
	return []*ir.Value{l.toFNUZ(result.fnuz, x, op.choice("rounding", roundings) == "rtz")}
}

// with applies an op to x and an integer.
func (l *lowerer) with(code ir.Code, x *ir.Value, n int64) *ir.Value {
	return l.Arith(code, x, l.Int(x.Type, n))
}

// timesPowerOfTwo returns x × 2^(n+offset).
func (l *lowerer) timesPowerOfTwo(x, n *ir.Value, offset int64) *ir.Value {
	power := l.with(ir.OpShl, l.with(ir.OpAdd, n, offset+f32Bias), f32Mantissa)
	return l.Arith(ir.OpMul, x, l.Convert(ir.OpBitcast, power, ir.F32))
}

// Both directions see a magnitude as binade<<mantissa + steps. Binade 0 has the subnormals as well as the first normals.

func (l *lowerer) fromFNUZ(f *fnuz, x *ir.Value) *ir.Value {
	x = l.Convert(ir.OpZExt, x, ir.I32)
	magnitude := l.with(ir.OpAnd, x, fnuzSign-1)
	binade := l.with(ir.OpSMax, l.with(ir.OpSub, l.with(ir.OpLShr, magnitude, f.mantissa), 1), 0)
	steps := l.Convert(ir.OpSToF, l.Arith(ir.OpSub, magnitude, l.with(ir.OpShl, binade, f.mantissa)), ir.F32)
	y := l.timesPowerOfTwo(steps, binade, 1-f.bias-f.mantissa)
	y = l.Select(l.Cmp(ir.Eq, x, magnitude), y, l.Arith(ir.OpNeg, y))
	return l.Select(l.Cmp(ir.Eq, x, l.Int(x.Type, fnuzSign)), l.Float(y.Type, math.NaN()), y)
}

// toFNUZ saturates, as conversions to the other 8-bit floats do.
func (l *lowerer) toFNUZ(f *fnuz, x *ir.Value, towardZero bool) *ir.Value {
	size := l.Arith(ir.OpMinNum, l.Arith(ir.OpAbs, x), l.Float(x.Type, f.largest))
	exponent := l.with(ir.OpLShr, l.Convert(ir.OpBitcast, size, ir.I32), f32Mantissa)
	binade := l.with(ir.OpSMax, l.with(ir.OpAdd, exponent, f.bias-1-f32Bias), 0)
	steps := l.timesPowerOfTwo(size, l.with(ir.OpMul, binade, -1), f.bias+f.mantissa-1)
	if !towardZero {
		steps = l.Arith(ir.OpRoundEven, steps)
	}
	y := l.Arith(ir.OpAdd, l.with(ir.OpShl, binade, f.mantissa), l.Convert(ir.OpFToS, steps, ir.I32))
	negative := l.Arith(ir.OpAnd, l.Cmp(ir.Lt, x, l.Float(x.Type, 0)), l.Cmp(ir.Ne, y, l.Int(y.Type, 0)))
	y = l.Select(negative, l.with(ir.OpOr, y, fnuzSign), y)
	return l.Convert(ir.OpNarrow, l.Select(l.Cmp(ir.Ne, x, x), l.Int(y.Type, fnuzSign), y), ir.I8)
}
