package spirv

import (
	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/ir"
)

// NVIDIA's Vulkan driver 580 computes a sign-extended word times 2³¹ as that word times −2³¹. Its optimiser merges
// factors, unrolls loops and recognises extensions by itself, so looking for that pattern in the IR would miss cases.
// Instead a shader never shows it the two halves of the pattern:
//
//   - The upper word of a sign extension comes from a shift whose count the driver cannot know.
//   - Every 64-bit product and left shift has an opaque operand: one that can be neither a constant nor an extension.
//
// Only an address keeps a plain extension, since it scales that by 8 at most and is then one instruction.

// unknownZero returns a zero that the driver cannot tell from any other number.
func (w *writer) unknownZero(k ir.Kind) id {
	// A grid has fewer than 2^62 programs, so some axis is below 2^21.
	all := w.do(spv.OpBitwiseAnd, ir.I32, w.programs[0], w.do(spv.OpBitwiseAnd, ir.I32, w.programs[1], w.programs[2]))
	return extend(w, w.with(spv.OpShiftRightLogical, ir.I32, all, 21), ir.I32, k, false)
}

// hidden returns x in a way that the driver cannot see through.
func (w *writer) hidden(k ir.Kind, x id) id {
	bits := ir.IntKind(k.Bits())
	zero := w.unknownZero(bits)
	return cast(w, w.do(spv.OpBitwiseXor, bits, cast(w, x, k, bits), zero), bits, k)
}

// signExtend widens a word to 64 bits.
func (w *writer) signExtend(x id) id {
	if w.Kernel {
		return w.do(spv.OpSConvert, ir.I64, x)
	}
	upper := w.do(spv.OpShiftRightArithmetic, ir.I32, x, w.hidden(ir.I32, w.word(31)))
	wide := w.do(spv.OpBitcast, ir.I64, w.join(w.typ(ir.I32), x, upper))
	w.opaque[wide] = true
	return wide
}

// mayLoseSign reports whether the driver might take a product with x for the one that it gets wrong.
func (w *writer) mayLoseSign(k ir.Kind, x id) bool { return k == ir.I64 && !w.Kernel && !w.opaque[x] }

// multiply makes y opaque if it must, since a constant factor comes second and so is worked out once.
func (w *writer) multiply(k ir.Kind, x, y id) id {
	if w.mayLoseSign(k, x) && w.mayLoseSign(k, y) {
		y = w.do(spv.OpShiftRightLogical, k, y, w.unknownZero(ir.I32))
	}
	return w.do(spv.OpIMul, k, x, y)
}

// byteOffset returns how many bytes so many elements take.
func (w *writer) byteOffset(elements *ir.Value, of ir.Kind) id {
	size := uint64(of.Bytes())
	if n, known := elements.ConstInt(); known {
		return w.constant(ir.I64, uint64(n)*size)
	}
	if elements.Is(ir.OpSExt) {
		elements = elements.Def.Args[0]
	}
	wide := w.get(elements)
	if k := elements.Type.Elem; k != ir.I64 {
		wide = w.do(spv.OpSConvert, ir.I64, extend(w, wide, k, ir.I32, true))
	}
	return w.with(spv.OpIMul, ir.I64, wide, size)
}
