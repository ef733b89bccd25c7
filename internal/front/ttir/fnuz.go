package ttir

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/front/ttir/syntax"
	"github.com/tilego/tilego/internal/ir"
)

const (
	fnuzSign    = 0x80
	f32Mantissa = 23
	f32Bias     = 127
)

func (op instance) hasFNUZ() bool {
	return slices.ContainsFunc(op.Types, (*syntax.Type).IsFNUZ) || slices.ContainsFunc(op.args, func(v value) bool { return v.typ.IsFNUZ() })
}

// inF32 lowers an op with one result as if each fnuz among its types were f32.
func inF32(l *lowerer, op instance) []*ir.Value {
	wide, result := *op.Operation, op.Types[0]
	for i, arg := range op.args {
		if arg.typ.IsFNUZ() {
			x := fromFNUZ(l, arg.typ.FNUZ, arg.parts[0])
			op.args[i] = value{l.types.Intern(syntax.Type{IR: x.Type}), []*ir.Value{x}}
		}
	}
	if !result.IsFNUZ() {
		return l.dialect[op.Name].lower(l, op)
	}
	wide.Types = []*syntax.Type{l.types.Intern(syntax.Type{IR: result.IR.WithElem(ir.F32)})}
	x := l.assemble(wide.Types, l.dialect[op.Name].lower(l, instance{&wide, op.args}))[0].parts[0]
	return []*ir.Value{toFNUZ(l, result.FNUZ, x, op.choice("rounding", roundings) == "rtz")}
}

// with applies an op to x and an integer.
func with(l *lowerer, code ir.Code, x *ir.Value, n int64) *ir.Value {
	return l.Arith(code, x, l.Int(x.Type, n))
}

// timesPowerOfTwo returns x × 2^(n+offset).
func timesPowerOfTwo(l *lowerer, x, n *ir.Value, offset int64) *ir.Value {
	power := with(l, ir.OpShl, with(l, ir.OpAdd, n, offset+f32Bias), f32Mantissa)
	return l.Arith(ir.OpMul, x, l.Convert(ir.OpBitcast, power, ir.F32))
}

// Both directions see a magnitude as binade<<mantissa + steps. Binade 0 has the subnormals as well as the first normals.

func fromFNUZ(l *lowerer, f *syntax.FNUZ, x *ir.Value) *ir.Value {
	x = l.Convert(ir.OpZExt, x, ir.I32)
	magnitude := with(l, ir.OpAnd, x, fnuzSign-1)
	binade := with(l, ir.OpSMax, with(l, ir.OpSub, with(l, ir.OpLShr, magnitude, f.Mantissa), 1), 0)
	steps := l.Convert(ir.OpSToF, l.Arith(ir.OpSub, magnitude, with(l, ir.OpShl, binade, f.Mantissa)), ir.F32)
	y := timesPowerOfTwo(l, steps, binade, 1-f.Bias-f.Mantissa)
	y = l.Select(l.Cmp(ir.Eq, x, magnitude), y, l.Arith(ir.OpNeg, y))
	return l.Select(l.Cmp(ir.Eq, x, l.Int(x.Type, fnuzSign)), l.Float(y.Type, math.NaN()), y)
}

// toFNUZ saturates, as conversions to the other 8-bit floats do.
func toFNUZ(l *lowerer, f *syntax.FNUZ, x *ir.Value, towardZero bool) *ir.Value {
	size := l.Arith(ir.OpMinNum, l.Arith(ir.OpAbs, x), l.Float(x.Type, f.Largest))
	exponent := with(l, ir.OpLShr, l.Convert(ir.OpBitcast, size, ir.I32), f32Mantissa)
	binade := with(l, ir.OpSMax, with(l, ir.OpAdd, exponent, f.Bias-1-f32Bias), 0)
	steps := timesPowerOfTwo(l, size, with(l, ir.OpMul, binade, -1), f.Bias+f.Mantissa-1)
	if !towardZero {
		steps = l.Arith(ir.OpRoundEven, steps)
	}
	y := l.Arith(ir.OpAdd, with(l, ir.OpShl, binade, f.Mantissa), l.Convert(ir.OpFToS, steps, ir.I32))
	negative := l.Arith(ir.OpAnd, l.Cmp(ir.Lt, x, l.Float(x.Type, 0)), l.Cmp(ir.Ne, y, l.Int(y.Type, 0)))
	y = l.Select(negative, with(l, ir.OpOr, y, fnuzSign), y)
	return l.Convert(ir.OpNarrow, l.Select(l.Cmp(ir.Ne, x, x), l.Int(y.Type, fnuzSign), y), ir.I8)
}
