package spirv

import (
	"math"

	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

func convert(w *writer, op *ir.Op, x id, from, to ir.Kind) id {
	switch op.Code {
	case ir.OpSExt, ir.OpZExt:
		return extend(w, x, from, to, op.Code == ir.OpSExt)
	case ir.OpNarrow:
		return narrow(w, x, from, to)
	case ir.OpSToF:
		return w.do(spv.OpConvertSToF, to, x)
	case ir.OpUToF:
		return w.do(spv.OpConvertUToF, to, x)
	case ir.OpFToS, ir.OpFToU:
		return saturate(w, x, from, to, op.Code == ir.OpFToS)
	case ir.OpFConvert:
		result := convertFloat(w, x, from, to)
		if op.Has(ir.TowardZero) && to.Bits() < from.Bits() {
			return towardZero(w, result, x, from, to)
		}
		return result
	}
	return cast(w, x, from, to)
}

func cast(w *writer, x id, from, to ir.Kind) id {
	if held(from) == held(to) {
		return x
	}
	return w.do(spv.OpBitcast, to, x)
}

func extend(w *writer, x id, from, to ir.Kind, signed bool) id {
	switch {
	case from == ir.I1 && signed:
		return w.choose(to, x, w.constant(to, to.Wrap(math.MaxUint64)), w.constant(to, 0))
	case from == ir.I1:
		return w.choose(to, x, w.constant(to, 1), w.constant(to, 0))
	case signed && from.Bits() < 32:
		spare := uint64(32 - from.Bits())
		x = w.with(spv.OpShiftRightArithmetic, ir.I32, w.with(spv.OpShiftLeftLogical, ir.I32, x, spare), spare)
	}
	switch {
	case held(from) == held(to) && signed:
		return narrow(w, x, held(to), to)
	case held(from) == held(to):
		return x
	case signed:
		return w.signExtend(x)
	}
	return w.do(spv.OpUConvert, to, x)
}

func narrow(w *writer, x id, from, to ir.Kind) id {
	if from == ir.I64 && to != ir.I64 {
		x = w.do(spv.OpUConvert, ir.I32, x)
	}
	if to.Bits() < 32 {
		x = w.with(spv.OpBitwiseAnd, ir.I32, x, to.Wrap(math.MaxUint64))
	}
	if to == ir.I1 {
		return w.is(spv.OpINotEqual, x, w.word(0))
	}
	return x
}

// saturate converts a float to an integer, which SPIR-V defines only within range.
func saturate(w *writer, x id, from, to ir.Kind, signed bool) id {
	instruction, least, beyond, most := spv.OpConvertFToU, 0.0, math.Ldexp(1, to.Bits()), to.Wrap(math.MaxUint64)
	if signed {
		instruction, least, beyond, most = spv.OpConvertFToS, -beyond/2, beyond/2, most/2
	}
	over, zero := w.is(spv.OpFOrdGreaterThanEqual, x, number(w, from, beyond)), number(w, from, 0)
	inside := w.choose(from, w.is(spv.OpFOrdLessThan, x, number(w, from, least)), number(w, from, least), x)
	inside = w.choose(from, w.is(spv.OpFOrdLessThan, x, number(w, from, beyond)), inside, zero)
	return w.choose(to, over, w.constant(to, most), w.do(instruction, to, inside))
}

// convertFloat goes to and from f16 by way of a pair, which is as wide as a word.
func convertFloat(w *writer, x id, from, to ir.Kind) id {
	switch {
	case from == ir.F16:
		f16 := w.exact(from)
		return w.do(spv.OpFConvert, to, w.Value(spv.OpCompositeExtract, f16, w.Value(spv.OpBitcast, w.vector(f16, 2), x), 0))
	case to == ir.F16:
		return convertPair(w, x, number(w, from, 0))
	case from == to:
		return x
	}
	return w.do(spv.OpFConvert, to, x)
}

func convertPair(w *writer, low, high id) id {
	pair := w.do(spv.OpBitcast, ir.I32, w.Value(spv.OpFConvert, w.vector(w.exact(ir.F16), 2), w.join(w.typ(ir.F32), low, high)))
	if w.Kernel || !w.reused[w.at.Result().ID] {
		return pair
	}
	// NVIDIA's driver would cancel this against a later widening, whatever the decorations say, and lose the rounding.
	return w.hidden(ir.I32, pair)
}

func findReused(w *writer, b *ir.Block) {
	for _, v := range b.Yields {
		w.reused[v.ID] = true
	}
	for _, op := range b.Ops {
		if in, ok := op.Attr.(thread.Intrinsic); !ok || in.Code != thread.Store && in.Code != thread.StoreShared {
			for _, v := range op.Args {
				w.reused[v.ID] = true
			}
		}
		for _, inner := range op.Blocks {
			findReused(w, inner)
		}
	}
}

// towardZero steps back from the nearest float, if that lies beyond x.
func towardZero(w *writer, nearest, x id, from, to ir.Kind) id {
	size := func(x id) id { return call(w, floatFunctions[ir.OpAbs], from, x) }
	beyond := w.is(spv.OpFOrdGreaterThan, size(convertFloat(w, nearest, to, from)), size(x))
	return cast(w, w.do(spv.OpISub, ir.I32, cast(w, nearest, to, ir.I32), extend(w, beyond, ir.I1, ir.I32, false)), ir.I32, to)
}

// pack returns the words that parts of kind k fill, the last perhaps in part.
func pack(w *writer, k ir.Kind, parts []id) (words []id) {
	for i, part := range parts {
		switch at := i * k.Bits() % 32; {
		case k.Bits() == 64:
			words = append(words, halves(w, part)...)
		case at == 0:
			words = append(words, cast(w, part, k, ir.I32))
		default:
			last := &words[len(words)-1]
			*last = w.do(spv.OpBitwiseOr, ir.I32, *last, w.with(spv.OpShiftLeftLogical, ir.I32, part, uint64(at)))
		}
	}
	return words
}

// unpack is the reverse, for n parts.
func unpack(w *writer, k ir.Kind, n int, words []id) []id {
	parts := make([]id, n)
	for i := range parts {
		switch word, at := i*k.Bits()/32, i*k.Bits()%32; {
		case k.Bits() == 64:
			parts[i] = w.do(spv.OpBitcast, k, w.join(w.typ(ir.I32), words[word], words[word+1]))
		case k.Bits() == 32:
			parts[i] = cast(w, words[word], ir.I32, k)
		case at == 0:
			parts[i] = narrow(w, words[word], ir.I32, k)
		default:
			parts[i] = narrow(w, w.with(spv.OpShiftRightLogical, ir.I32, words[word], uint64(at)), ir.I32, k)
		}
	}
	return parts
}
