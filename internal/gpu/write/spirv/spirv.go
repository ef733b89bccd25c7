// Package spirv writes thread IR as SPIR-V, in the flavour of Vulkan's compute shaders or of OpenCL's kernels.
//
// A warp is a subgroup of a required size. One walk gives each op an instruction or a few. Loading a word at %p becomes
//
//	%q = OpConvertUToPtr %ptr_u32 %p
//	%x = OpLoad %u32 %q Aligned 4
//
// A pointer is a 64-bit integer. An element of 8 or 16 bits, float or not, is a word with zeros above it, so a device
// needs no narrow arithmetic. Where SPIR-V leaves a result open that the IR defines (long shifts, NaN, saturation, the
// rounding of a quotient), the writer adds what closes it, and it forbids contraction.
//
// An OpenCL kernel takes the function's parameters. A Vulkan shader takes push constants: see [PushWords].
package spirv

import (
	"fmt"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// Entry is the name of a module's one entry point.
const Entry = "tile"

type id = spv.ID

type writer struct {
	*spv.Builder
	*target.SPIRV
	target *target.Target
	kernel *thread.Kernel
	err    error
	at     *ir.Op // the op being written

	values   []id // by value ID
	types    [ir.Ptr + 1]id
	label    id   // of the open block
	globals  []id // that the entry point must list
	views    map[int]id
	matrices map[id]id // the type of each cooperative matrix
	extremes map[id]extreme
	opaque   map[id]bool // 64-bit values that the driver can take neither for constants nor for extended words
	reused   []bool      // by value ID: whether anything but a store takes it

	lane, threadID      id
	programID, programs [3]id

	helpers []helper // functions to be written after the entry
}

// Write returns a module whose one entry point is k.
func Write(k *thread.Kernel, t *target.Target) ([]byte, error) {
	m, err := build(k, t)
	if err != nil {
		return nil, err
	}
	return m.Encode(), nil
}

// WriteText is Write in the syntax of Khronos's assembler.
func WriteText(k *thread.Kernel, t *target.Target) ([]byte, error) {
	m, err := build(k, t)
	if err != nil {
		return nil, err
	}
	text, err := m.Text()
	return []byte(text), err
}

func build(k *thread.Kernel, t *target.Target) (*spv.Module, error) {
	if t.SPIRV == nil {
		return nil, fmt.Errorf("%s takes no SPIR-V", t.Name)
	}
	if err := k.Fits(t); err != nil {
		return nil, err
	}
	if n := len(k.Func.Body.Params); t.SPIRV.Kernel && n > spv.MaxParameters {
		return nil, fmt.Errorf("the kernel has %d parameters, and SPIR-V allows %d", n, spv.MaxParameters)
	}
	w := &writer{
		SPIRV: t.SPIRV, target: t, kernel: k, at: &ir.Op{}, values: make([]id, k.Func.NumValues()),
		views: map[int]id{}, matrices: map[id]id{}, extremes: map[id]extreme{}, opaque: map[id]bool{},
		reused: make([]bool, k.Func.NumValues()),
	}
	findReused(w, k.Func.Body)
	begin, model, version := w.beginShader, uint32(spv.ExecutionModelGLCompute), spv.Version(1, 6)
	if w.Kernel {
		begin, model, version = w.beginKernel, spv.ExecutionModelKernel, spv.Version(1, 4)
	}
	w.Builder = spv.NewBuilder(version)
	w.Capability(spv.CapabilityInt64)
	w.Capability(spv.CapabilityGroupNonUniform)
	entry := begin()
	w.block(k.Func.Body)
	w.Do(spv.OpReturn)
	w.Do(spv.OpFunctionEnd)
	writeHelpers(w)
	w.Do(spv.OpEntryPoint, slices.Concat([]uint32{model, entry}, spv.Literal(Entry), w.globals)...)
	w.Do(spv.OpExecutionMode, entry, spv.ExecutionModeLocalSize, uint32(k.Warps*t.WarpSize), 1, 1)
	w.floatModes(entry)
	return w.Module(), w.err
}

func (w *writer) block(b *ir.Block) {
	for _, op := range b.Ops {
		w.at = op
		w.op(op)
	}
}

func (w *writer) op(op *ir.Op) {
	switch op.Code {
	case ir.OpConst:
	case ir.OpProgramID:
		w.set(op, w.programID[op.Axis()])
	case ir.OpNumPrograms:
		w.set(op, w.programs[op.Axis()])
	case ir.OpFor:
		w.countedLoop(op)
	case ir.OpWhile:
		w.whileLoop(op)
	case ir.OpIf:
		w.branch(op)
	case ir.OpBarrier:
		barrier(w, spv.ScopeWorkgroup, !op.Has(ir.SharedOnly))
	case ir.OpExit:
		w.Do(spv.OpReturn)
		w.open(w.NewID())
	case ir.OpAsm:
		w.fail("inline assembly is PTX, and cannot run on %s", w.target.Name)
	case ir.OpIntrinsic:
		intrinsic(w, op, op.Attr.(thread.Intrinsic))
	default:
		if err := thread.CheckElementwise(op, w.target); err != nil {
			w.fail("%v", err)
			return
		}
		w.set(op, elementwise(w, op))
	}
}

func (w *writer) fail(format string, args ...any) {
	if w.err == nil {
		w.err = diag.Errorf(w.at.Pos, format, args...)
	}
}

// need refuses the kernel if the device lacks a feature, which has a name in Vulkan and one in OpenCL.
func (w *writer) need(has bool, vulkan, opencl string) {
	if w.Kernel {
		vulkan = opencl
	}
	if !has {
		w.fail("the kernel needs the feature %s, which this device lacks", vulkan)
	}
}

func (w *writer) set(op *ir.Op, results ...id) { w.bind(op.Results, results) }

func (w *writer) bind(values []*ir.Value, ids []id) {
	for i, v := range values {
		w.values[v.ID] = ids[i]
	}
}

func (w *writer) get(v *ir.Value) id {
	if bits, ok := v.Const(); ok && w.values[v.ID] == 0 {
		w.values[v.ID] = w.constant(v.Type.Elem, bits)
	}
	return w.values[v.ID]
}

func (w *writer) all(values []*ir.Value) []id {
	ids := make([]id, len(values))
	for i, v := range values {
		ids[i] = w.get(v)
	}
	return ids
}

// held returns the kind that stands for k in a register.
func held(k ir.Kind) ir.Kind {
	switch {
	case k == ir.Ptr:
		return ir.I64
	case k != ir.I1 && k.Bits() < 32:
		return ir.I32
	}
	return k
}

// typ returns the type of a register that holds kind k.
func (w *writer) typ(k ir.Kind) id { return w.exact(held(k)) }

// exact returns the type that is just as wide as k.
func (w *writer) exact(k ir.Kind) id {
	if w.types[k] != 0 {
		return w.types[k]
	}
	switch {
	case k == ir.I1:
		w.types[k] = w.Type(spv.OpTypeBool)
	case k == ir.BF16:
		w.Capability(spv.CapabilityBFloat16TypeKHR, "SPV_KHR_bfloat16")
		w.types[k] = w.Type(spv.OpTypeFloat, 16, spv.FPEncodingBFloat16KHR)
	case k.IsFloat():
		w.types[k] = w.Type(spv.OpTypeFloat, uint32(k.Bits()))
	default:
		w.types[k] = w.Type(spv.OpTypeInt, uint32(k.Bits()), 0)
	}
	switch {
	case k == ir.F64:
		w.need(w.Float64, "shaderFloat64", "cl_khr_fp64")
		w.Capability(spv.CapabilityFloat64)
	case k == ir.F16:
		w.Capability(spv.CapabilityFloat16)
	case k == ir.I16 && w.Kernel:
		w.Capability(spv.CapabilityInt16)
	case k == ir.I8 && w.Kernel:
		w.Capability(spv.CapabilityInt8)
	}
	return w.types[k]
}

func (w *writer) vector(element id, n int) id {
	if n == 1 {
		return element
	}
	if n > 4 {
		w.Capability(spv.CapabilityVector16)
	}
	return w.Type(spv.OpTypeVector, element, uint32(n))
}

func (w *writer) pointer(class uint32, to id) id { return w.Type(spv.OpTypePointer, class, to) }

func (w *writer) constant(k ir.Kind, bits uint64) id { return w.Constant(w.typ(k), held(k).Wrap(bits)) }

func (w *writer) word(n int) id { return w.constant(ir.I32, uint64(n)) }

// do emits an instruction whose result is of kind k.
func (w *writer) do(op spv.Op, k ir.Kind, operands ...id) id {
	result := w.Value(op, w.typ(k), operands...)
	if op == spv.OpFAdd || op == spv.OpFSub || op == spv.OpFMul || op == spv.OpFDiv || op == spv.OpFConvert {
		return w.precise(result)
	}
	return result
}

// precise keeps a Vulkan driver from fusing the instruction that made x, or cancelling it against another.
func (w *writer) precise(x id) id {
	if !w.Kernel {
		w.Do(spv.OpDecorate, x, spv.DecorationNoContraction)
	}
	return x
}

// with applies a binary instruction to x and a constant.
func (w *writer) with(op spv.Op, k ir.Kind, x id, bits uint64) id {
	return w.do(op, k, x, w.constant(k, bits))
}

func (w *writer) is(op spv.Op, x, y id) id { return w.do(op, ir.I1, x, y) }

func (w *writer) choose(k ir.Kind, cond, x, y id) id { return w.do(spv.OpSelect, k, cond, x, y) }

// split returns the n components of a vector, each of the given type.
func (w *writer) split(vector, component id, n int) []id {
	if n == 1 {
		return []id{vector}
	}
	parts := make([]id, n)
	for i := range parts {
		parts[i] = w.Value(spv.OpCompositeExtract, component, vector, uint32(i))
	}
	return parts
}

func (w *writer) join(component id, parts ...id) id {
	if len(parts) == 1 {
		return parts[0]
	}
	return w.Value(spv.OpCompositeConstruct, w.vector(component, len(parts)), parts...)
}
