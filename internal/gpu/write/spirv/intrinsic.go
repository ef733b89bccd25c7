package spirv

import (
	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

func intrinsic(w *writer, op *ir.Op, in thread.Intrinsic) {
	switch in.Code {
	case thread.ThreadID:
		w.set(op, w.threadID)
	case thread.Pack:
		w.set(op, unpack(w, held(op.Result().Type.Elem), 1, pack(w, op.Args[0].Type.Elem, w.all(op.Args)))...)
	case thread.Unpack:
		w.set(op, unpack(w, op.Result().Type.Elem, len(op.Results), pack(w, op.Args[0].Type.Elem, w.all(op.Args)))...)
	case thread.ConvertPair:
		w.set(op, convertPair(w, w.get(op.Args[0]), w.get(op.Args[1])))
	case thread.Load, thread.LoadShared:
		w.guarded(op, op.Args[1], thread.Rest(op), func() []id { return loadWords(w, place(w, op, in), op.Result().Type.Elem, len(op.Results)) })
	case thread.Store, thread.StoreShared:
		w.guarded(op, op.Args[1], nil, func() []id { storeWords(w, place(w, op, in), thread.Rest(op)); return nil })
	case thread.Atomic, thread.CAS:
		w.guarded(op, op.Args[1], nil, func() []id { return []id{atomic(w, op, in)} })
	case thread.AtomicShared:
		w.guarded(op, op.Args[1], nil, func() []id {
			a := place(w, op, in)
			return []id{w.do(spv.OpAtomicIAdd, ir.I32, a.at(0, 4), a.scope(), w.word(0), w.get(op.Args[2]))}
		})
	case thread.SyncWarp:
		barrier(w, spv.ScopeSubgroup, false)
	case thread.ShuffleXor, thread.ShuffleUp, thread.ShuffleDown, thread.ShuffleIndex:
		w.set(op, shuffle(w, op.Result().Type.Elem, w.get(op.Args[0]), sourceLane(w, in.Code, w.get(op.Args[1]))))
	case thread.Ballot:
		w.Capability(spv.CapabilityGroupNonUniformBallot)
		u32 := w.typ(ir.I32)
		votes := w.Value(spv.OpGroupNonUniformBallot, w.vector(u32, 4), w.word(spv.ScopeSubgroup), w.get(op.Args[0]))
		w.set(op, unpack(w, op.Result().Type.Elem, 1, w.split(votes, u32, 2))...)
	case thread.CooperativeLoad, thread.CooperativeStore, thread.CooperativeFill, thread.CooperativeMMA:
		cooperative(w, op, in)
	case thread.MMA:
		subGroupProduct(w, op, in.Product)
	default:
		w.fail("%s has no instruction for %v", w.target.Name, in.Code)
	}
}

func place(w *writer, op *ir.Op, in thread.Intrinsic) access {
	if op.Args[0].Type.Elem == ir.Ptr {
		address := w.get(op.Args[0])
		if w.LoadsInIdleBranches && in.Code == thread.Load { // no address has its top bit set, which the driver cannot know
			zero := w.do(spv.OpBitwiseAnd, ir.I64, w.with(spv.OpShiftRightLogical, ir.I64, address, 63), w.do(spv.OpUConvert, ir.I64, w.threadID))
			address = w.do(spv.OpIAdd, ir.I64, address, zero)
		}
		return globalAccess{w, address, in.Flags}
	}
	return sharedAccess{w, op.Args[0]}
}

func sourceLane(w *writer, code thread.Code, n id) id {
	size := uint64(w.target.WarpSize)
	switch code {
	case thread.ShuffleXor:
		return w.do(spv.OpBitwiseXor, ir.I32, w.lane, n)
	case thread.ShuffleIndex:
		return w.with(spv.OpBitwiseAnd, ir.I32, n, size-1)
	case thread.ShuffleUp:
		n = w.do(spv.OpSNegate, ir.I32, n)
	}
	source := w.do(spv.OpIAdd, ir.I32, w.lane, n)
	return w.choose(ir.I32, w.is(spv.OpULessThan, source, w.constant(ir.I32, size)), source, w.lane)
}

func shuffle(w *writer, k ir.Kind, x, lane id) id {
	w.Capability(spv.CapabilityGroupNonUniformShuffle)
	return w.do(spv.OpGroupNonUniformShuffle, k, w.word(spv.ScopeSubgroup), x, lane)
}

func barrier(w *writer, scope int, global bool) {
	w.Do(spv.OpControlBarrier, w.word(scope), w.word(scope), semantics(w, ir.AcqRel, global))
}

// scope has nothing wider than the device: the host sees memory only once a launch has ended.
func scope(w *writer, s ir.Scope) id {
	if s == ir.Program {
		return w.word(spv.ScopeWorkgroup)
	}
	return w.word(spv.ScopeDevice)
}

func semantics(w *writer, order ir.Order, global bool) id {
	if order == ir.Relaxed {
		return w.word(0)
	}
	mask := spv.MemorySemanticsWorkgroupMemory | [...]int{
		ir.Acquire: spv.MemorySemanticsAcquire, ir.Release: spv.MemorySemanticsRelease, ir.AcqRel: spv.MemorySemanticsAcquireRelease,
	}[order]
	switch {
	case global && w.Kernel:
		mask |= spv.MemorySemanticsCrossWorkgroupMemory
	case global:
		mask |= spv.MemorySemanticsUniformMemory
	}
	if !w.Kernel && order&ir.Acquire != 0 {
		mask |= spv.MemorySemanticsMakeVisible
	}
	if !w.Kernel && order&ir.Release != 0 {
		mask |= spv.MemorySemanticsMakeAvailable
	}
	return w.word(mask)
}

var updates = [...]spv.Op{
	ir.Exchange: spv.OpAtomicExchange, ir.Add: spv.OpAtomicIAdd, ir.And: spv.OpAtomicAnd, ir.Or: spv.OpAtomicOr, ir.Xor: spv.OpAtomicXor,
	ir.Min: spv.OpAtomicSMin, ir.Max: spv.OpAtomicSMax, ir.UMin: spv.OpAtomicUMin, ir.UMax: spv.OpAtomicUMax,
}

// atomic works on integers, but for a sum of floats.
func atomic(w *writer, op *ir.Op, in thread.Intrinsic) id {
	k, how, address := op.Result().Type.Elem, in.Atomic, w.get(op.Args[0])
	scope, order, x := scope(w, how.Scope), semantics(w, how.Order, true), w.get(op.Args[len(op.Args)-1])
	if in.Code == thread.Atomic && how.Update == ir.Add && k.IsFloat() {
		capability := uint32(spv.CapabilityAtomicFloat32AddEXT)
		if k == ir.F64 {
			capability = spv.CapabilityAtomicFloat64AddEXT
		}
		w.Capability(capability, "SPV_EXT_shader_atomic_float_add")
		return w.do(spv.OpAtomicFAddEXT, k, globalPointer(w, w.typ(k), address), scope, order, x)
	}
	bits := ir.IntKind(k.Bits())
	if bits == ir.I64 {
		w.need(w.Atomics64, "shaderBufferInt64Atomics", "cl_khr_int64_extended_atomics")
		w.Capability(spv.CapabilityInt64Atomics)
	}
	p, x := globalPointer(w, w.typ(bits), address), cast(w, x, k, bits)
	if in.Code == thread.CAS {
		failed, expected := semantics(w, how.Order&ir.Acquire, true), cast(w, w.get(op.Args[2]), k, bits)
		return cast(w, w.do(spv.OpAtomicCompareExchange, bits, p, scope, order, failed, x, expected), bits, k)
	}
	return cast(w, w.do(updates[how.Update], bits, p, scope, order, x), bits, k)
}
