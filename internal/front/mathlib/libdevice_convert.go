package mathlib

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

// integer is an integer type as libdevice's conversions name it.
type integer struct {
	name, letter       string
	kind               ir.Kind
	toFloat, fromFloat ir.Code
	below              ir.Pred
	end                float64 // the least number above the type's range
}

var integers = []integer{
	{"int", "i", ir.I32, ir.OpSToF, ir.OpFToS, ir.Lt, 1 << 31},
	{"uint", "i", ir.I32, ir.OpUToF, ir.OpFToU, ir.ULt, 1 << 32},
	{"ll", "l", ir.I64, ir.OpSToF, ir.OpFToS, ir.Lt, 1 << 63},
	{"ull", "l", ir.I64, ir.OpUToF, ir.OpFToU, ir.ULt, 1 << 64},
}

func (s symbols) addConversions() {
	for i, mode := range modes {
		whole := basic([]ir.Code{ir.OpRoundEven, ir.OpTrunc, ir.OpFloor, ir.OpCeil}[i], 0)
		for _, n := range integers {
			s.pair("float2"+n.name+mode, "double2"+n.name+mode, "f", toInteger(whole, n.fromFloat, n.kind))
			s.add(n.name+"2float"+mode, n.letter, ir.Invalid, n.rounded(ir.F32, mode))
			s.add(n.name+"2double"+mode, n.letter, ir.Invalid, n.rounded(ir.F64, mode))
		}
		s.add("double2float"+mode, "f", ir.F64, func(b *ir.Builder, x []*ir.Value) *ir.Value {
			nearest := b.Convert(ir.OpFConvert, x[0], ir.F32)
			back := b.Convert(ir.OpFConvert, nearest, ir.F64)
			return direct(b, mode, nearest, b.Cmp(ir.Lt, back, x[0]), b.Cmp(ir.Gt, back, x[0]))
		})
	}
	s.pair("llrintf", "llrint", "f", toInteger(basic(ir.OpRoundEven, 0), ir.OpFToS, ir.I64))
	s.pair("llroundf", "llround", "f", toInteger(library("round", 0), ir.OpFToS, ir.I64))

	cast := func(to ir.Kind) emitter {
		return func(b *ir.Builder, x []*ir.Value) *ir.Value { return b.Convert(ir.OpBitcast, x[0], to) }
	}
	for _, name := range []string{"int", "uint"} {
		s.add(name+"_as_float", "i", ir.Invalid, cast(ir.F32))
		s.add("float_as_"+name, "f", ir.F32, cast(ir.I32))
	}
	s.add("longlong_as_double", "l", ir.Invalid, cast(ir.F64))
	s.add("double_as_longlong", "f", ir.F64, cast(ir.I64))
	for name, shift := range map[string]int64{"double2loint": 0, "double2hiint": 32} {
		s.add(name, "f", ir.F64, func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return b.Convert(ir.OpNarrow, with(b, ir.OpLShr, asInt(b, x[0]), shift), ir.I32)
		})
	}
	s.add("hiloint2double", "ii", ir.Invalid, func(b *ir.Builder, x []*ir.Value) *ir.Value {
		return b.Convert(ir.OpBitcast, join(b, x[0], x[1]), ir.F64)
	})
}

func toInteger(whole emitter, code ir.Code, to ir.Kind) emitter {
	return func(b *ir.Builder, x []*ir.Value) *ir.Value { return b.Convert(code, whole(b, x), to) }
}

// rounded converts to the nearest float, and converts that back to learn on which side it fell.
func (n integer) rounded(to ir.Kind, mode string) emitter {
	return func(b *ir.Builder, x []*ir.Value) *ir.Value {
		nearest := b.Convert(n.toFloat, x[0], to)
		back := b.Convert(n.fromFloat, nearest, n.kind)
		saturated := b.Cmp(ir.Ge, nearest, b.Float(nearest.Type, n.end))
		return direct(b, mode, nearest, b.Cmp(n.below, back, x[0]), b.Arith(ir.OpOr, saturated, b.Cmp(n.below, x[0], back)))
	}
}

// direct turns a result rounded to nearest, which is too low, too high or exact, into the one that mode asks for.
func direct(b *ir.Builder, mode string, nearest, low, high *ir.Value) *ir.Value {
	step := func(where *ir.Value, towards float64) *ir.Value {
		return b.Select(where, Call(b, "nextafter", 0, nearest, b.Float(nearest.Type, towards)), nearest)
	}
	switch mode {
	case "_rz":
		return step(b.Select(b.Cmp(ir.Lt, nearest, b.Const(nearest.Type, 0)), low, high), 0)
	case "_rd":
		return step(high, math.Inf(-1))
	case "_ru":
		return step(low, math.Inf(1))
	}
	return nearest
}
