package visa

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// pieceBytes keeps a piece of text within one instruction of SPIR-V, which has at most 65535 words.
const pieceBytes = 200_000

// maxParameters leaves the assembly operands for the thread, the three sizes of the grid and the shared memory.
const maxParameters = spirv.MaxParameters - 5

// Wrap returns k as OpenCL SPIR-V whose whole body is inline vISA, since Intel's drivers take no vISA by itself.
// The kernel has k's parameters, and is launched with a work-item for each thread along axis 0.
func Wrap(k *thread.Kernel, t *target.Target) ([]byte, error) {
	p, err := generate(k, t)
	if err != nil {
		return nil, err
	}
	if n := len(k.Func.Body.Params); n > maxParameters {
		return nil, fmt.Errorf("the kernel has %d parameters, and its SPIR-V wrapper allows %d", n, maxParameters)
	}
	text := newPrinter(p)
	text.wrapped = true
	code := text.body()

	w := wrapper{Builder: spirv.NewBuilder(spirv.Version(1, 4))}
	for _, c := range []uint32{spirv.CapabilityAddresses, spirv.CapabilityKernel, spirv.CapabilityInt8, spirv.CapabilityInt16,
		spirv.CapabilityInt64, spirv.CapabilitySubgroupDispatch} {
		w.Capability(c)
	}
	w.Capability(spirv.CapabilityAsmINTEL, "SPV_INTEL_inline_assembly")
	w.Do(spirv.OpMemoryModel, spirv.AddressingModelPhysical64, spirv.MemoryModelOpenCL)
	kernel := w.begin(k)
	w.assemble(append(text.declarations, code...))
	w.Do(spirv.OpReturn)
	w.Do(spirv.OpFunctionEnd)
	w.Do(spirv.OpEntryPoint, append(append([]uint32{spirv.ExecutionModelKernel, kernel}, spirv.Literal(entryName(k))...), w.variables...)...)
	w.Do(spirv.OpExecutionMode, kernel, spirv.ExecutionModeLocalSize, uint32(k.Warps*p.lanes), 1, 1)
	w.Do(spirv.OpExecutionMode, kernel, spirv.ExecutionModeSubgroupSize, uint32(p.lanes))
	if p.registerFile(k.Warps) == largeFile {
		w.Do(spirv.OpDecorate, append([]uint32{kernel, spirv.DecorationUserSemantic}, spirv.Literal("num-thread-per-eu 4")...)...)
	}
	return w.Module().Encode(), nil
}

type wrapper struct {
	*spirv.Builder
	variables       []spirv.ID
	operands, types []spirv.ID // of the assembly: the program's inputs, and then its shared memory
}

func (w *wrapper) integer(bytes int) spirv.ID { return w.Type(spirv.OpTypeInt, uint32(8*bytes), 0) }

func (w *wrapper) pass(typ, value spirv.ID) {
	w.operands, w.types = append(w.operands, value), append(w.types, typ)
}

// begin starts the kernel's function, and collects the operands. Floats travel as integers of their size.
func (w *wrapper) begin(k *thread.Kernel) (kernel spirv.ID) {
	var types, params []spirv.ID
	for _, v := range k.Func.Body.Params {
		t := w.integer(v.Type.Elem.Bytes())
		if v.Type.Elem == ir.Ptr {
			t = w.Type(spirv.OpTypePointer, spirv.StorageClassCrossWorkgroup, w.integer(1))
		}
		types = append(types, t)
	}
	void := w.Type(spirv.OpTypeVoid)
	kernel = w.Value(spirv.OpFunction, void, spirv.FunctionControlNone, w.Type(spirv.OpTypeFunction, append([]spirv.ID{void}, types...)...))
	for _, t := range types {
		params = append(params, w.Value(spirv.OpFunctionParameter, t))
	}
	w.Do(spirv.OpLabel, w.NewID())
	w.passBuiltIn(spirv.BuiltInLocalInvocationId, 1, w.integer(2))
	w.passBuiltIn(spirv.BuiltInNumWorkgroups, 3, w.integer(4))
	for i, param := range params {
		w.pass(types[i], param)
	}
	if k.SharedBytes > 0 {
		// The code never reads this operand. The only variable of its kind lies at address 0, and must look used.
		array := w.Type(spirv.OpTypeArray, w.integer(8), w.Constant(w.integer(8), uint64(k.SharedBytes+7)/8))
		pointer := w.Type(spirv.OpTypePointer, spirv.StorageClassWorkgroup, array)
		variable := w.Global(spirv.OpVariable, pointer, spirv.StorageClassWorkgroup)
		w.variables = append(w.variables, variable)
		w.pass(pointer, variable)
	}
	return kernel
}

func (w *wrapper) passBuiltIn(builtIn, axes uint32, as spirv.ID) {
	vector := w.Type(spirv.OpTypeVector, w.integer(8), 3)
	variable := w.Global(spirv.OpVariable, w.Type(spirv.OpTypePointer, spirv.StorageClassInput, vector), spirv.StorageClassInput)
	w.Do(spirv.OpDecorate, variable, spirv.DecorationBuiltIn, builtIn)
	w.variables = append(w.variables, variable)
	loaded := w.Value(spirv.OpLoad, vector, variable)
	for axis := range axes {
		w.pass(as, w.Value(spirv.OpUConvert, as, w.Value(spirv.OpCompositeExtract, w.integer(8), loaded, axis)))
	}
}

// assemble emits text in pieces, which the driver joins again: names and labels reach from one to another. Only the
// first takes operands, of which only the first differs between lanes.
func (w *wrapper) assemble(text []byte) {
	void, machine := w.Type(spirv.OpTypeVoid), w.NewID()
	w.Declare(spirv.OpAsmTargetINTEL, append([]uint32{machine}, spirv.Literal("spir64-unknown-unknown")...)...)
	operands, types, constraints := w.operands, w.types, "rw"+strings.Repeat(",rw.u", len(w.operands)-1)
	for len(text) > 0 {
		n := bytes.LastIndexByte(text[:min(len(text), pieceBytes)], '\n') + 1
		signature := w.Type(spirv.OpTypeFunction, append([]spirv.ID{void}, types...)...)
		words := append(append([]uint32{signature, machine}, spirv.Literal(string(text[:n]))...), spirv.Literal(constraints)...)
		piece := w.Global(spirv.OpAsmINTEL, void, words...)
		w.Do(spirv.OpDecorate, piece, spirv.DecorationSideEffectsINTEL)
		w.Value(spirv.OpAsmCallINTEL, void, append([]spirv.ID{piece}, operands...)...)
		text, operands, types, constraints = text[n:], nil, nil, ""
	}
}
