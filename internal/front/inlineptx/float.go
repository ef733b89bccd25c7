package inlineptx

import (
	"slices"

	"github.com/tilego/tilego/internal/front/mathlib"
	"github.com/tilego/tilego/internal/ir"
)

// floatOps holds the instructions on floats, each as an op or a function of the maths library.
var floatOps = map[string]struct {
	operands int
	code     ir.Code
	function string
}{
	"add": {2, ir.OpAdd, ""}, "sub": {2, ir.OpSub, ""}, "mul": {2, ir.OpMul, ""}, "div": {2, ir.OpDiv, ""},
	"fma": {3, ir.OpFMA, ""}, "mad": {3, ir.OpFMA, ""}, "min": {2, ir.OpMinNum, ""}, "max": {2, ir.OpMaxNum, ""},
	"neg": {1, ir.OpNeg, ""}, "abs": {1, ir.OpAbs, ""}, "sqrt": {1, ir.OpSqrt, ""}, "rcp": {1, ir.OpDiv, ""},
	"rsqrt": {1, ir.OpMath, "rsqrt"}, "ex2": {1, ir.OpMath, "exp2"}, "lg2": {1, ir.OpMath, "log2"},
	"sin": {1, ir.OpMath, "sin"}, "cos": {1, ir.OpMath, "cos"}, "tanh": {1, ir.OpMath, "tanh"}, "copysign": {2, ir.OpMath, "copysign"},
}

func (in *instruction) float(t typ) *ir.Value {
	op, known := floatOps[in.name]
	if !known || t.kind.Bits() < 16 {
		return nil
	}
	if withNaN, ok := map[ir.Code]ir.Code{ir.OpMinNum: ir.OpMin, ir.OpMaxNum: ir.OpMax}[op.code]; ok && in.take("NaN") {
		op.code = withNaN
	}
	in.take("rn", "approx", "full")
	flush, finish := in.flusher(), in.finisher()
	sources := in.sources(slices.Repeat([]typ{t}, op.operands)...)
	lanes := make([]*ir.Value, t.lanes())
	for lane := range lanes {
		var x []*ir.Value
		for _, source := range sources {
			x = append(x, flush(in.Convert(ir.OpBitcast, in.split(source, len(lanes))[lane], t.kind)))
		}
		switch in.name {
		case "rcp":
			x = []*ir.Value{in.Float(x[0].Type, 1), x[0]}
		case "copysign":
			slices.Reverse(x)
		}
		if op.code == ir.OpMath {
			lanes[lane] = mathlib.Call(in.Builder, op.function, 0, x...)
		} else {
			lanes[lane] = in.Arith(op.code, x...)
		}
		lanes[lane] = in.bits(finish(flush(lanes[lane])))
	}
	return in.join(lanes)
}

// leastNormal holds the smallest number of each kind that is not subnormal.
var leastNormal = map[ir.Kind]float64{ir.F16: 0x1p-14, ir.BF16: 0x1p-126, ir.F32: 0x1p-126, ir.F64: 0x1p-1022}

// flusher returns what the modifier ftz does to a float.
func (in *instruction) flusher() func(*ir.Value) *ir.Value {
	flushes := in.take("ftz")
	return func(x *ir.Value) *ir.Value {
		if !flushes || in.name == "cvt" && x.Type.Elem != ir.F32 {
			return x
		}
		tiny := in.Cmp(ir.Lt, in.Arith(ir.OpAbs, x), in.Float(x.Type, leastNormal[x.Type.Elem]))
		return in.Select(tiny, in.Arith(ir.OpMul, x, in.Float(x.Type, 0)), x)
	}
}

// finisher returns what the modifiers sat and relu do to a float result.
func (in *instruction) finisher() func(*ir.Value) *ir.Value {
	saturates, rectifies := in.take("sat"), in.take("relu")
	return func(x *ir.Value) *ir.Value {
		switch {
		case saturates:
			return in.Arith(ir.OpMinNum, in.Arith(ir.OpMaxNum, x, in.Float(x.Type, 0)), in.Float(x.Type, 1))
		case rectifies:
			return in.Arith(ir.OpMax, x, in.Float(x.Type, 0))
		}
		return x
	}
}

// convert is cvt. A pair comes from another, or from two operands of which the first goes on top.
func (in *instruction) convert() *ir.Value {
	if len(in.types) == 1 && in.types[0] == types["f32"] && in.take("tf32") && in.take("rna") {
		bits := in.sources(u32)[0]
		x := in.Convert(ir.OpBitcast, bits, ir.F32)
		return in.Select(in.Cmp(ir.Eq, x, x), in.with(ir.OpAnd, in.with(ir.OpAdd, bits, 1<<12), -1<<13), in.Int(bits.Type, 0x7fffe000))
	}
	if len(in.types) != 2 || in.types[0].kind == ir.I1 || in.types[1].kind == ir.I1 {
		return nil
	}
	to, from := in.types[0], in.types[1]
	var lanes []*ir.Value
	switch {
	case to.pair == from.pair:
		lanes = in.split(in.sources(from)[0], from.lanes())
	case to.pair:
		lanes = in.sources(from, from)
		slices.Reverse(lanes)
	default:
		return nil
	}
	convert := in.converter(to, from)
	for i, lane := range lanes {
		lanes[i] = in.bits(convert(in.Convert(ir.OpBitcast, lane, from.kind)))
	}
	return in.join(lanes)
}

// wholeRoundings holds the modifiers that round a float to a whole number.
var wholeRoundings = map[string]ir.Code{"rni": ir.OpRoundEven, "rzi": ir.OpTrunc, "rmi": ir.OpFloor, "rpi": ir.OpCeil}

// converter takes the modifiers that it can follow, and returns the conversion of one element.
func (in *instruction) converter(to, from typ) func(*ir.Value) *ir.Value {
	if !from.kind.IsFloat() && !to.kind.IsFloat() {
		return func(x *ir.Value) *ir.Value { return in.Resize(from.pick(ir.OpSExt, ir.OpZExt), x, to.kind) }
	}
	if !from.kind.IsFloat() {
		in.take("rn")
		return func(x *ir.Value) *ir.Value { return in.Convert(from.pick(ir.OpSToF, ir.OpUToF), x, to.kind) }
	}
	var whole ir.Code
	if i := slices.IndexFunc(in.modifiers, func(word string) bool { return wholeRoundings[word] != ir.OpInvalid }); i >= 0 {
		whole = wholeRoundings[in.modifiers[i]]
		in.take(in.modifiers[i])
	}
	flush := in.flusher()
	round := func(x *ir.Value) *ir.Value {
		if whole == ir.OpInvalid {
			return flush(x)
		}
		return in.Arith(whole, flush(x))
	}
	if !to.kind.IsFloat() {
		in.take("sat") // it always does
		return func(x *ir.Value) *ir.Value { return in.Convert(to.pick(ir.OpFToS, ir.OpFToU), round(x), to.kind) }
	}
	if to.kind.Bits() == 8 {
		in.take("satfinite") // likewise
	}
	towardZero, finish := !in.take("rn") && in.take("rz"), in.finisher()
	return func(x *ir.Value) *ir.Value {
		x = in.Convert(ir.OpFConvert, round(x), to.kind)
		if towardZero && to.kind != from.kind {
			x.Def.Flags = ir.TowardZero
		}
		return finish(flush(x))
	}
}
