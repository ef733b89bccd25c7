package target

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

// Arithmetic lists the instructions that a target has beyond the basic ops on integers, f32 and f64.
type Arithmetic struct {
	NoFloat64    bool // the writer refuses a kernel that computes in f64
	NoRounding   bool // floats are rounded to whole numbers by sums
	SlowDivision bool // the assembler divides by a constant as by any other integer

	SlowQuotients bool // an exact division of f32 takes far longer than a few fused products, which round only once

	Converted []ir.Kind // narrow floats that convert to and from f32
	Computed  []ir.Kind // narrow floats with their own sum, difference and product
	PairedFMA bool      // and with a fused product and sum, of one or of two at once

	AtomicAdd       []ir.Kind // floats with an atomic sum
	PairedAtomicAdd []ir.Kind // 16-bit floats with an atomic sum of two neighbours
	VectorAtomicAdd []ir.Kind // floats with one of a whole vector
	AtomicBits      int       // the narrowest integer that has every atomic update
	CASBits         int       // the narrowest compare-and-swap

	Math       []string // f32 functions good to 2 ULP
	ApproxMath []string // f32 functions that will do under the flag Approx
}

// Native reports whether the target does op as it stands. Legalisation expands the others.
func (t *Target) Native(op *ir.Op) bool {
	a := &t.Arithmetic
	switch op.Code {
	case ir.OpMath:
		name := string(op.Attr.(ir.Text))
		listed := slices.Contains(a.Math, name) || op.Has(ir.Approx) && slices.Contains(a.ApproxMath, name)
		// Only for the sake of subnormal results is exp more than a product and an exp2.
		return (listed || name == "exp" && t.Flushes(ir.F32)) && op.Result().Type.Elem == ir.F32
	case ir.OpFConvert:
		return t.converts(op.Args[0].Type.Elem, op.Result().Type.Elem, op.Has(ir.TowardZero))
	case ir.OpAtomic:
		return t.HasAtomic(op.Attr.(ir.Atomic).Update, op.Result().Type.Elem)
	case ir.OpCAS:
		return op.Result().Type.Elem.Bits() >= a.CASBits
	case ir.OpSelect, ir.OpBitcast, ir.OpAddPtr, ir.OpSExt, ir.OpZExt, ir.OpNarrow:
		return true
	case ir.OpAnd, ir.OpOr, ir.OpXor:
		return op.Result().Type.Elem == ir.I1 || isWide(op.Result())
	case ir.OpFloor, ir.OpCeil, ir.OpTrunc, ir.OpRoundEven:
		return !a.NoRounding && isWide(op.Result())
	case ir.OpAdd, ir.OpSub, ir.OpMul:
		return isWide(op.Result()) || slices.Contains(a.Computed, op.Result().Type.Elem)
	case ir.OpFMA:
		return isWide(op.Result()) || a.PairedFMA && op.Has(ir.Approx) && slices.Contains(a.Computed, op.Result().Type.Elem)
	case ir.OpCmp:
		return isWide(op.Args[0])
	}
	return !op.Code.IsElementwise() || isWide(op.Args[0]) && isWide(op.Result())
}

func isWide(v *ir.Value) bool { return v.Type.Elem.Bits() >= 32 }

// HasAtomic reports whether one instruction updates an element of kind k.
func (t *Target) HasAtomic(update ir.Update, k ir.Kind) bool {
	if k.IsInt() || update == ir.Exchange {
		return k.Bits() >= t.Arithmetic.AtomicBits
	}
	return update == ir.Add && slices.Contains(t.Arithmetic.AtomicAdd, k)
}

// AtomicAddWidth returns how many neighbours of kind k one instruction can add to, if their old values are not wanted.
func (t *Target) AtomicAddWidth(k ir.Kind) int {
	switch {
	case slices.Contains(t.Arithmetic.VectorAtomicAdd, k):
		return t.VectorBytes / k.Bytes()
	case slices.Contains(t.Arithmetic.PairedAtomicAdd, k):
		return 2
	}
	return 1
}

func (t *Target) converts(from, to ir.Kind, towardZero bool) bool {
	switch {
	case from.IsNarrowFloat():
		return to == ir.F32 && t.Converts(from)
	case to.IsNarrowFloat():
		return from == ir.F32 && t.Converts(to) && (to.Bits() > 8 || !towardZero)
	}
	return true
}

// Converts reports whether the target converts the narrow float k to and from f32.
func (t *Target) Converts(k ir.Kind) bool { return slices.Contains(t.Arithmetic.Converted, k) }

// Flushes reports whether arithmetic on the float k may treat subnormals as zeros.
func (t *Target) Flushes(k ir.Kind) bool {
	return t.SPIRV != nil && !t.SPIRV.Kernel && (k == ir.F32 || k == ir.F64) && !slices.Contains(t.SPIRV.KeepSubnormals, k)
}

// EmulatesFMA reports whether a fused multiply-add costs far more than a product and a sum.
func (t *Target) EmulatesFMA() bool { return t.SPIRV != nil && t.SPIRV.FMA == FMASplit }
