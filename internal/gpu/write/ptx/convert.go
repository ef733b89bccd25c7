package ptx

import (
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

var classBits = [numClasses]int{half: 16, word: 32, double: 64}

// typeName returns PTX's name for numbers of kind k, with integers signed.
func typeName(k ir.Kind) operand {
	return verbatim([...]string{
		ir.I8: "s8", ir.I16: "s16", ir.I32: "s32", ir.I64: "s64",
		ir.F8E4M3: "e4m3", ir.F8E5M2: "e5m2", ir.F16: "f16", ir.BF16: "bf16", ir.F32: "f32", ir.F64: "f64",
	}[k])
}

func sign(signed bool) operand {
	if signed {
		return verbatim("s")
	}
	return verbatim("u")
}

func convert(w *writer, op *ir.Op) {
	x, result := op.Args[0], w.def(op.Result())
	from, to := x.Type.Elem, op.Result().Type.Elem
	switch op.Code {
	case ir.OpBitcast:
		w.move(result, w.source(x))
	case ir.OpSExt, ir.OpZExt:
		extend(w, result, x, op.Code == ir.OpSExt)
	case ir.OpNarrow:
		narrow(w, result, w.held(x))
	case ir.OpSToF, ir.OpUToF:
		w.line("cvt.rn.#.## #, #", typeName(to), sign(op.Code == ir.OpSToF), number(from.Bits()), result, w.held(x))
	case ir.OpFToS, ir.OpFToU:
		const template = "cvt.rzi.##.# #, #"
		source, reading, bits := w.held(x), sign(op.Code == ir.OpFToS), number(to.Bits())
		if from == ir.F32 && to == ir.I32 {
			w.line(template, reading, bits, typeName(from), result, source)
			return
		}
		// With 64 bits on either side, the hardware turns NaN into the sign bit.
		whole, isNaN := w.temp(result.class), w.temp(predicate)
		w.line(template, reading, bits, typeName(from), whole, source)
		w.line("setp.nan.# #, #, #", typeName(from), isNaN, source, source)
		w.line("selp.b# #, 0, #, #", bits, result, whole, isNaN)
	case ir.OpFConvert:
		convertFloat(w, result, w.held(x), from, to, op.Has(ir.TowardZero))
	}
}

func extend(w *writer, result operand, x *ir.Value, signed bool) {
	bits := number(classBits[result.class])
	switch k := x.Type.Elem; {
	case k == ir.I1 && signed:
		w.line("selp.b# #, -1, 0, #", bits, result, w.held(x))
	case k == ir.I1:
		w.line("selp.b# #, 1, 0, #", bits, result, w.held(x))
	default:
		w.line("cvt.##.## #, #", sign(signed), bits, sign(signed), number(k.Bits()), result, w.held(x))
	}
}

func narrow(w *writer, result, x operand) {
	switch bits := number(classBits[x.class]); result.class {
	case x.class:
		w.move(result, x)
	case predicate:
		low := w.temp(x.class)
		w.line("and.b# #, #, 1", bits, low, x)
		w.line("setp.ne.b# #, #, 0", bits, result, low)
	default:
		w.line("cvt.u#.u# #, #", number(classBits[result.class]), bits, result, x)
	}
}

func convertFloat(w *writer, result, x operand, from, to ir.Kind, towardZero bool) {
	switch {
	case to.Bits() == 8:
		convertPair(w, to, result, x, x)
	case from.Bits() == 8:
		pair, low := w.temp(word), w.temp(half)
		needsFloat8(w)
		w.line("cvt.rn.f16x2.#x2 #, #", typeName(from), pair, x)
		narrow(w, low, pair)
		w.line("cvt.f32.f16 #, #", result, low)
	case from.Bits() < to.Bits():
		w.line("cvt.#.# #, #", typeName(to), typeName(from), result, x)
	case towardZero:
		w.line("cvt.rz.#.# #, #", typeName(to), typeName(from), result, x)
	case to == ir.BF16:
		// The instruction for a pair runs four times as fast as that for one.
		pair := w.temp(word)
		convertPair(w, to, pair, x, x)
		narrow(w, result, pair)
	default:
		w.line("cvt.rn.#.# #, #", typeName(to), typeName(from), result, x)
	}
}

func convertPair(w *writer, k ir.Kind, result, low, high operand) {
	if k.Bits() == 8 {
		needsFloat8(w)
	}
	if w.target.PTX.Capability < 80 {
		a, b := w.temp(half), w.temp(half)
		convertFloat(w, a, low, ir.F32, k, false)
		convertFloat(w, b, high, ir.F32, k, false)
		w.line("mov.b32 #, {#, #}", result, a, b)
		return
	}
	w.line("cvt.rn#.#x2.f32 #, #, #", when(k.Bits() == 8, ".satfinite"), typeName(k), result, high, low)
}

func needsFloat8(w *writer) {
	if w.target.PTX.Capability < 90 {
		w.needs(target.PTXFloat8)
	}
}

func pack(w *writer, op *ir.Op) {
	result, parts := w.def(op.Result()), op.Args
	switch {
	case parts[0].Type.Elem.Bits() > 8:
		w.line("mov.b# #, #", number(classBits[result.class]), result, w.list(parts))
	case len(parts) == 2:
		narrow(w, result, packBytes(w, parts))
	default:
		w.line("prmt.b32 #, #, #, 0x5410", result, packBytes(w, parts[:2]), packBytes(w, parts[2:]))
	}
}

// packBytes returns a word whose low half holds two bytes.
func packBytes(w *writer, parts []*ir.Value) operand {
	pair := w.temp(word)
	w.line("mov.b32 #, #", pair, w.list(parts))
	w.line("prmt.b32 #, #, 0, 0x20", pair, pair)
	return pair
}

func unpack(w *writer, op *ir.Op) {
	whole, parts := w.held(op.Args[0]), op.Results
	switch {
	case parts[0].Type.Elem.Bits() > 8:
		w.line("mov.b# #, #", number(classBits[whole.class]), w.list(parts), whole)
		return
	case len(parts) == 2:
		w.move(w.def(parts[0]), whole)
	default:
		w.line("mov.b32 {#, #}, #", w.def(parts[0]), w.def(parts[2]), whole)
	}
	for i := 1; i < len(parts); i += 2 {
		w.line("shr.u16 #, #, 8", w.def(parts[i]), w.def(parts[i-1]))
	}
}
