// Package prepare holds the CPU's passes over tile IR. Package lower lists them in order.
//
// Each takes away an op, or a form of one, that the planner would otherwise have to know. After them all:
//   - there are no views, and the pointers of an access are contiguous along the last axis if they are along any long one;
//   - a dot is elementwise ops and reductions, or a matmul.Microkernel whose right operand is a matmul.Pack or in panels;
//   - reductions and scans combine more than one element, and scans go forwards, between affine.Flips if need be;
//   - the instruction set has all the arithmetic that is left.
package prepare

import (
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/diag"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/legal"
)

// Check refuses a function with an op that no CPU runs.
func Check(f *ir.Func) error {
	for op := range f.All() {
		switch op.Code {
		case ir.OpAsm:
			return diag.Errorf(op.Pos, "inline assembly runs only on NVIDIA GPUs")
		case ir.OpPrint, ir.OpAssert, ir.OpIntrinsic:
			return diag.Errorf(op.Pos, "%v must be rewritten before code is generated", op.Code)
		}
	}
	return nil
}

// Legalize expands the arithmetic that isa lacks. It leaves the exponentials of f32 where isa has [vec.Builder.Scale], with
// which package emit makes them shorter than the maths library does.
func Legalize(f *ir.Func, isa *vec.ISA) error {
	return legal.Legalize(f, func(op *ir.Op) bool {
		isExp := op.Code == ir.OpMath && (op.Attr == ir.Text("exp") || op.Attr == ir.Text("exp2"))
		return isa.Native(op) || isa.Scales && isExp && op.Result().Type.Elem == ir.F32
	})
}
