package spirv

import (
	"slices"

	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// PushWords is how many 64-bit words of push constants come before a shader's arguments. Each holds, for one axis, the
// id of the dispatch's first program and above it the size of the grid, which may be more than one dispatch can run.
// An argument takes one word too: see [Spilled].
const PushWords = 3

// Spilled returns how many of a shader's first arguments find no room among the push constants. If there are any, they
// are in memory, and their address takes their place.
func Spilled(arguments int, t *target.Target) int {
	if room := t.SPIRV.ParamBytes/8 - PushWords; arguments > room {
		return arguments - room + 1
	}
	return 0
}

func (w *writer) beginShader() (entry id) {
	w.Capability(spv.CapabilityShader)
	w.Capability(spv.CapabilityPhysicalStorageBufferAddresses)
	w.Capability(spv.CapabilityVulkanMemoryModel)
	w.Capability(spv.CapabilityVulkanMemoryModelDeviceScope)
	w.Do(spv.OpMemoryModel, spv.AddressingModelPhysicalStorageBuffer64, spv.MemoryModelVulkan)
	entry = w.function(w.NewID(), spv.FunctionControlNone, w.Type(spv.OpTypeVoid))
	w.open(w.NewID())

	params := w.kernel.Func.Body.Params
	spilled := Spilled(len(params), w.target)
	pushed := w.pushConstants(PushWords + min(spilled, 1) + len(params) - spilled)
	for i, param := range params {
		var bits id
		if i < spilled {
			bits = loadWords(w, globalAccess{writer: w, address: w.with(spv.OpIAdd, ir.I64, pushed(PushWords), uint64(8*i))}, ir.I64, 1)[0]
		} else {
			bits = pushed(PushWords + min(spilled, 1) + i - spilled)
		}
		w.values[param.ID], w.opaque[bits] = w.fromArgument(param.Type.Elem, bits), true
	}
	for axis, group := range w.split(w.builtIn(spv.BuiltInWorkgroupId, ir.I32, 3), w.typ(ir.I32), 3) {
		halves := halves(w, pushed(axis))
		w.programID[axis], w.programs[axis] = w.do(spv.OpIAdd, ir.I32, halves[0], group), halves[1]
	}
	w.findThread()
	return entry
}

// pushConstants declares n words, and returns what reads one.
func (w *writer) pushConstants(n int) func(int) id {
	u64 := w.typ(ir.I64)
	block := w.DeclareType(w.NewID(), spv.OpTypeStruct, slices.Repeat([]id{u64}, n)...)
	w.Do(spv.OpDecorate, block, spv.DecorationBlock)
	for i := range uint32(n) {
		w.Do(spv.OpMemberDecorate, block, i, spv.DecorationOffset, 8*i)
	}
	variable := w.variable(spv.StorageClassPushConstant, block)
	return func(i int) id {
		return w.do(spv.OpLoad, ir.I64, w.Value(spv.OpAccessChain, w.pointer(spv.StorageClassPushConstant, u64), variable, w.word(i)))
	}
}

// beginKernel takes every argument but a pointer as a 64-bit integer, so that the host treats all alike.
func (w *writer) beginKernel() (entry id) {
	w.Capability(spv.CapabilityAddresses)
	w.Capability(spv.CapabilityKernel)
	w.Capability(spv.CapabilitySubgroupDispatch)
	w.Do(spv.OpMemoryModel, spv.AddressingModelPhysical64, spv.MemoryModelOpenCL)
	params := w.kernel.Func.Body.Params
	types, given := make([]id, len(params)), make([]id, len(params))
	for i, param := range params {
		types[i] = w.typ(ir.I64)
		if param.Type.Elem == ir.Ptr {
			types[i] = w.pointer(spv.StorageClassCrossWorkgroup, w.exact(ir.I8))
		}
	}
	entry = w.function(w.NewID(), spv.FunctionControlNone, w.Type(spv.OpTypeVoid), types...)
	for i, t := range types {
		given[i] = w.Value(spv.OpFunctionParameter, t)
	}
	w.open(w.NewID())
	for i, param := range params {
		if param.Type.Elem == ir.Ptr {
			given[i] = w.do(spv.OpConvertPtrToU, ir.I64, given[i])
		}
		w.values[param.ID] = w.fromArgument(param.Type.Elem, given[i])
	}
	groups, counts := w.builtIn(spv.BuiltInWorkgroupId, ir.I64, 3), w.builtIn(spv.BuiltInNumWorkgroups, ir.I64, 3)
	for axis := range uint32(3) {
		w.programID[axis] = w.do(spv.OpUConvert, ir.I32, w.do(spv.OpCompositeExtract, ir.I64, groups, axis))
		w.programs[axis] = w.do(spv.OpUConvert, ir.I32, w.do(spv.OpCompositeExtract, ir.I64, counts, axis))
	}
	w.findThread()
	w.Do(spv.OpExecutionMode, entry, spv.ExecutionModeSubgroupSize, uint32(w.target.WarpSize))
	return entry
}

func (w *writer) fromArgument(k ir.Kind, bits id) id {
	from := ir.I64
	if k.Bits() < 64 {
		from = ir.IntKind(k.Bits())
		bits = narrow(w, bits, ir.I64, from)
	}
	return cast(w, bits, from, k)
}

// findThread counts through subgroups, since neither API says which invocations make one.
func (w *writer) findThread() {
	w.lane = w.builtIn(spv.BuiltInSubgroupLocalInvocationId, ir.I32, 1)
	warp := w.builtIn(spv.BuiltInSubgroupId, ir.I32, 1)
	w.threadID = w.do(spv.OpIAdd, ir.I32, w.with(spv.OpIMul, ir.I32, warp, uint64(w.target.WarpSize)), w.lane)
}

func (w *writer) function(name id, control uint32, result id, params ...id) id {
	w.Do(spv.OpFunction, result, name, control, w.Type(spv.OpTypeFunction, append([]id{result}, params...)...))
	return name
}

func (w *writer) variable(class uint32, t id) id {
	v := w.Global(spv.OpVariable, w.pointer(class, t), class)
	w.globals = append(w.globals, v)
	return v
}

func (w *writer) builtIn(which uint32, k ir.Kind, n int) id {
	t := w.vector(w.typ(k), n)
	v := w.variable(spv.StorageClassInput, t)
	w.Do(spv.OpDecorate, v, spv.DecorationBuiltIn, which)
	return w.Value(spv.OpLoad, t, v)
}

// floatModes asks for IEEE 754's behaviour, as far as the device offers it.
func (w *writer) floatModes(entry id) {
	if w.Kernel {
		w.Do(spv.OpExecutionMode, entry, spv.ExecutionModeContractionOff)
		return
	}
	for _, control := range []struct {
		offered          []ir.Kind
		capability, mode uint32
	}{
		{w.KeepSpecials, spv.CapabilitySignedZeroInfNanPreserve, spv.ExecutionModeSignedZeroInfNanPreserve},
		{w.KeepSubnormals, spv.CapabilityDenormPreserve, spv.ExecutionModeDenormPreserve},
		{w.RoundToEven, spv.CapabilityRoundingModeRTE, spv.ExecutionModeRoundingModeRTE},
	} {
		for _, k := range control.offered {
			w.Capability(control.capability)
			w.Do(spv.OpExecutionMode, entry, control.mode, uint32(k.Bits()))
		}
	}
}
