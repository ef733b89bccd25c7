package spirv

import (
	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

const signedProduct = spv.CooperativeMatrixOperandsMatrixASignedComponentsKHR | spv.CooperativeMatrixOperandsMatrixBSignedComponentsKHR |
	spv.CooperativeMatrixOperandsMatrixCSignedComponentsKHR | spv.CooperativeMatrixOperandsMatrixResultSignedComponentsKHR

func cooperative(w *writer, op *ir.Op, in thread.Intrinsic) {
	m, args := in.Opaque(), w.all(op.Args)
	t := matrixType(w, m, in.Role())
	var result id
	switch {
	case in.Code == thread.CooperativeFill:
		result = w.Value(spv.OpCompositeConstruct, t, args...)
	case in.Code == thread.CooperativeMMA && m.Kind.IsInt():
		result = w.Value(spv.OpCooperativeMatrixMulAddKHR, t, append(args, signedProduct)...)
	case in.Code == thread.CooperativeMMA:
		result = w.Value(spv.OpCooperativeMatrixMulAddKHR, t, args...)
	default:
		a, piece, order := sharedAccess{w, op.Args[0]}, m.Alignment(), spv.CooperativeMatrixLayoutRowMajorKHR
		if !a.reaches(piece) {
			piece = 4
		}
		if in.Has(thread.Transposed) {
			order = spv.CooperativeMatrixLayoutColumnMajorKHR
		}
		at, how := a.at(0, piece), append([]uint32{w.word(order), w.word(in.Stride / piece)}, a.operands(piece)...)
		if in.Code == thread.CooperativeStore {
			w.Do(spv.OpCooperativeMatrixStoreKHR, append([]uint32{at, args[1]}, how...)...)
			return
		}
		result = w.Value(spv.OpCooperativeMatrixLoadKHR, t, append([]uint32{at}, how...)...)
	}
	w.set(op, result)
	w.matrices[result] = t
}

func matrixType(w *writer, m thread.Opaque, role int) id {
	w.Capability(spv.CapabilityCooperativeMatrixKHR, "SPV_KHR_cooperative_matrix")
	component := w.exact(m.Kind)
	switch m.Kind {
	case ir.I8:
		w.Capability(spv.CapabilityInt8)
	case ir.BF16:
		w.Capability(spv.CapabilityBFloat16CooperativeMatrixKHR)
	}
	use := [...]int{
		thread.RoleA: spv.CooperativeMatrixUseMatrixAKHR, thread.RoleB: spv.CooperativeMatrixUseMatrixBKHR,
		thread.RoleC: spv.CooperativeMatrixUseMatrixAccumulatorKHR,
	}[role]
	return w.Type(spv.OpTypeCooperativeMatrixKHR, component, w.word(spv.ScopeSubgroup), w.word(m.Rows), w.word(m.Cols), w.word(use))
}

// phi joins values of a type, and notes the result as a matrix if the first is one.
func phi(w *writer, t id, pairs ...id) id {
	joined := w.Value(spv.OpPhi, t, pairs...)
	if _, ok := w.matrices[pairs[0]]; ok {
		w.matrices[joined] = t
	}
	return joined
}
