// Package amdgcn writes thread IR as LLVM IR for AMD GPUs.
//
// The writer is thin: one walk over the function appends an instruction or a few for each op, and LLVM selects,
// schedules and allocates. The text calls no device library. A load where %on holds becomes
//
//		br i1 %on, label %b1, label %b2
//	b1:
//		%v4 = load i32, ptr addrspace(1) %p, align 4
//		br label %b2
//	b2:
//		%v5 = phi i32 [%v4, %b1], [0, %b0]
//
// Narrow floats are integers until they are converted. No op gives poison: shift counts and divisors are guarded.
// The kernel's parameters are the function's, with an i1 in a byte, and its shared memory is static.
package amdgcn

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// writer holds the text of a kernel's body so far.
type writer struct {
	text   []byte
	target *target.Target

	values   []value // by ID
	named    int     // values and blocks so far
	here     string  // the label of the current block
	declared map[string]bool

	lane        value
	directLoads bool // the kernel has linear copies
}

// Write returns an LLVM module whose one kernel is k.
func Write(k *thread.Kernel, t *target.Target) ([]byte, error) {
	if t.AMD.Family == 0 {
		return nil, fmt.Errorf("%s is no AMD GPU", t.Name)
	}
	for op := range k.Func.All() {
		if op.Code == ir.OpAsm {
			return nil, diag.Errorf(op.Pos, "inline assembly is PTX, and cannot run on %s", t.Name)
		}
	}
	if err := thread.Verify(k, t); err != nil {
		return nil, err
	}
	w := &writer{target: t, values: make([]value, k.Func.NumValues()), declared: map[string]bool{}}
	w.place(w.newLabel())
	params := w.prologue(k)
	w.block(k.Func.Body)
	w.line("ret void")
	return w.module(k, params), nil
}

func (w *writer) prologue(k *thread.Kernel) (params []value) {
	for _, param := range k.Func.Body.Params {
		v := w.fresh(typeOf(max(param.Type.Elem, ir.I8)))
		params, w.values[param.ID] = append(params, v), v
		if param.Type.Elem == ir.I1 {
			w.values[param.ID] = w.compare("icmp ne", v, v.like(0))
		}
	}
	w.lane = w.binary("and", threadID(w), word(w.target.WarpSize-1))
	for op := range k.Func.All() {
		w.directLoads = w.directLoads || thread.CodeOf(op) == thread.LinearCopy
	}
	return params
}

// unusedInputs are what a launch would otherwise set up for every kernel.
var unusedInputs = []string{
	"completion-action", "default-queue", "dispatch-id", "dispatch-ptr", "flat-scratch-init", "heap-ptr", "hostcall-ptr",
	"lds-kernel-id", "multigrid-sync-arg", "queue-ptr", "workitem-id-y", "workitem-id-z",
}

func (w *writer) module(k *thread.Kernel, params []value) []byte {
	var text bytes.Buffer
	text.WriteString("target triple = \"amdgcn-amd-amdhsa\"\n\n")
	fmt.Fprintf(&text, "@shared = internal addrspace(3) global [%d x i8] undef, align 1024\n\n", max(k.SharedBytes, 1))
	fmt.Fprintf(&text, "define protected amdgpu_kernel void @%s(%s) #0 !reqd_work_group_size !1 {\n%s}\n\n", k.Symbol(), list(params), w.text)
	for _, declaration := range slices.Sorted(maps.Keys(w.declared)) {
		fmt.Fprintf(&text, "declare %s\n", declaration)
	}
	threads := k.Warps * w.target.WarpSize
	fmt.Fprintf(&text, "\nattributes #0 = { convergent nounwind \"target-cpu\"=%q \"target-features\"=%q", w.target.AMD.Processor, w.target.AMD.Features())
	fmt.Fprintf(&text, ` "amdgpu-flat-work-group-size"="%d,%[1]d" "uniform-work-group-size"="true"`, threads)
	if w.target.WarpSize == 64 && w.target.AMD.Family != target.CDNA1 {
		// Sums stay in ordinary registers, where arithmetic can reach them without copies.
		text.WriteString(` "amdgpu-agpr-alloc"="0"`)
	}
	for _, input := range unusedInputs {
		fmt.Fprintf(&text, ` "amdgpu-no-%s"`, input)
	}
	fmt.Fprintf(&text, ` }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!1 = !{i32 %d, i32 1, i32 1}
!2 = distinct !{!2}
!3 = distinct !{!3, !2}
%s = !{!3}
`, threads, copyScope)
	return text.Bytes()
}

func (w *writer) block(b *ir.Block) {
	for _, op := range b.Ops {
		w.bind(op.Results, w.op(op))
	}
}

func (w *writer) op(op *ir.Op) []value {
	args := w.all(op.Args)
	switch op.Code {
	case ir.OpConst:
		return []value{constant(op.Result().Type.Elem, uint64(op.Attr.(ir.Bits)))}
	case ir.OpProgramID:
		return []value{w.call("i32", "amdgcn.workgroup.id."+"xyz"[op.Axis():][:1])}
	case ir.OpNumPrograms:
		// The hidden arguments start with the grid's size.
		size := w.offset(w.call("ptr addrspace(4)", "amdgcn.implicitarg.ptr"), word(4*op.Axis()))
		return []value{w.let("i32", "load i32, %v, align 4, !invariant.load !{}", size)}
	case ir.OpFor:
		return w.countedLoop(op, args)
	case ir.OpWhile:
		return w.whileLoop(op, args)
	case ir.OpIf:
		return w.branch(args[0], func() []value { return w.run(op.Blocks[0]) }, func() []value { return w.run(op.Blocks[1]) })
	case ir.OpBarrier:
		w.barrier("workgroup", "amdgcn.s.barrier", op.Has(ir.SharedOnly))
		return nil
	case ir.OpExit:
		w.line("ret void")
		w.place(w.newLabel())
		return nil
	case ir.OpIntrinsic:
		return intrinsic(w, op, op.Attr.(thread.Intrinsic), args)
	}
	return []value{elementwise(w, op, args)}
}

// barrier lets loads from global memory stay in flight if it is only for shared memory.
func (w *writer) barrier(scope, intrinsic string, sharedOnly bool) {
	spaces := ""
	if sharedOnly {
		spaces = `, !mmra !{!"amdgpu-synchronize-as", !"local"}`
	}
	w.line("fence syncscope(%q) release%s", scope, spaces)
	w.call("void", intrinsic)
	w.line("fence syncscope(%q) acquire%s", scope, spaces)
}
