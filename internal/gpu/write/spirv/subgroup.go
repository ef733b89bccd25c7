package spirv

import (
	"slices"

	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// helper is a function that does a sub-group's matrix product on shuffles.
type helper struct {
	product target.Product
	name    id
}

var operandMasks = map[ir.Kind]uint32{
	ir.F16:  spv.MatrixMultiplyAccumulateOperandsMatrixAPackedFloat16INTEL | spv.MatrixMultiplyAccumulateOperandsMatrixBPackedFloat16INTEL,
	ir.BF16: spv.MatrixMultiplyAccumulateOperandsMatrixAPackedBFloat16INTEL | spv.MatrixMultiplyAccumulateOperandsMatrixBPackedBFloat16INTEL,
	ir.I8: spv.MatrixMultiplyAccumulateOperandsMatrixAPackedInt8INTEL | spv.MatrixMultiplyAccumulateOperandsMatrixBPackedInt8INTEL |
		spv.MatrixMultiplyAccumulateOperandsMatrixASignedComponentsINTEL | spv.MatrixMultiplyAccumulateOperandsMatrixBSignedComponentsINTEL,
}

// fragmentWords returns how many words of A and of B a lane holds.
func fragmentWords(w *writer, p target.Product) (a, b int) {
	return p.M * p.K * p.A.Bytes() / 4 / w.target.WarpSize, p.N * p.K * p.B.Bytes() / 4 / w.target.WarpSize
}

func subGroupProduct(w *writer, op *ir.Op, p target.Product) {
	args, u32, sum := w.all(op.Args), w.typ(ir.I32), w.typ(p.C)
	wordsA, wordsB := fragmentWords(w, p)
	a, b, c := w.join(u32, args[:wordsA]...), w.join(u32, args[wordsA:][:wordsB]...), w.join(sum, args[wordsA+wordsB:]...)
	sums := w.vector(sum, len(op.Results))
	if w.MatrixMultiply {
		w.Capability(spv.CapabilitySubgroupMatrixMultiplyAccumulateINTEL, "SPV_INTEL_subgroup_matrix_multiply_accumulate")
		a = w.Value(spv.OpBitcast, w.vector(w.exact(ir.I16), 2*wordsA), a)
		c = w.Value(spv.OpSubgroupMatrixMultiplyAccumulateINTEL, sums, w.word(p.K), a, b, c, operandMasks[p.A])
	} else {
		i := slices.IndexFunc(w.helpers, func(h helper) bool { return h.product == p })
		if i < 0 {
			i, w.helpers = len(w.helpers), append(w.helpers, helper{p, w.NewID()})
		}
		c = w.Value(spv.OpFunctionCall, sums, w.helpers[i].name, a, b, c)
	}
	w.set(op, w.split(c, sum, len(op.Results))...)
}

// writeHelpers relies on each lane's having one whole column of B and of C. It fetches each element of A from its holder.
func writeHelpers(w *writer) {
	for _, h := range w.helpers {
		p, u32 := h.product, w.typ(ir.I32)
		m, _ := w.target.Matrix(p.A, p.B)
		wordsA, wordsB := fragmentWords(w, p)
		types := []id{w.vector(u32, wordsA), w.vector(u32, wordsB), w.vector(w.typ(p.C), p.M)}
		w.function(h.name, spv.FunctionControlDontInline, types[2], types...)
		a, b, c := w.Value(spv.OpFunctionParameter, types[0]), w.Value(spv.OpFunctionParameter, types[1]), w.Value(spv.OpFunctionParameter, types[2])
		w.open(w.NewID())
		mine, column := widened(w, p.A, w.split(a, u32, wordsA)), widened(w, p.B, w.split(b, u32, wordsB))
		sums := w.split(c, w.typ(p.C), p.M)
		for lane := range w.target.WarpSize {
			for element, x := range mine {
				row, k := m.FragA.At(lane, element)
				x = shuffle(w, p.C, x, w.word(lane))
				if p.C.IsInt() {
					sums[row] = w.do(spv.OpIAdd, p.C, sums[row], w.do(spv.OpIMul, p.C, x, column[k]))
				} else {
					sums[row] = fma(w, p.C, x, column[k], sums[row])
				}
			}
		}
		w.Do(spv.OpReturnValue, w.join(w.typ(p.C), sums...))
		w.Do(spv.OpFunctionEnd)
	}
}

// widened returns the elements of kind k in some words, as i32 or f32.
func widened(w *writer, k ir.Kind, words []id) []id {
	elements := unpack(w, k, 4*len(words)/k.Bytes(), words)
	for i, x := range elements {
		switch k {
		case ir.F16:
			elements[i] = convertFloat(w, x, k, ir.F32)
		case ir.BF16:
			elements[i] = cast(w, w.with(spv.OpShiftLeftLogical, ir.I32, x, 16), ir.I32, ir.F32)
		default:
			elements[i] = extend(w, x, k, ir.I32, true)
		}
	}
	return elements
}
