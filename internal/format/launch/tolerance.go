package launch

import "github.com/tilego/tilego/internal/ir"

// roundingTolerances is what a small change may grow to once it has been rounded to each kind, a few times over.
var roundingTolerances = map[ir.Kind]float64{
	ir.F64: 1e-12, ir.F32: 1e-5, ir.F16: 4e-3, ir.BF16: 2e-2, ir.F8E4M3: 0.125, ir.F8E5M2: 0.25,
}

const (
	summingFactor = 20   // for sums of many terms, whose order is free
	tf32Tolerance = 4e-3 // also for fp8 products that are summed with less precision
)

// DefaultTolerance returns how far two right results of a kernel may be expected to differ. It is 0 if every op has
// one right result, and otherwise follows from the narrowest float that the kernel rounds to.
func DefaultTolerance(f *ir.Func) float64 {
	inexact, tolerance := false, 0.0
	for op := range f.All() {
		if len(op.Results) == 0 || !op.Result().Type.Elem.IsFloat() {
			continue
		}
		kind := op.Result().Type.Elem
		rounding := roundingTolerances[kind]
		switch {
		case op.Code == ir.OpDot && op.Has(ir.TF32|ir.Approx):
			inexact, rounding = true, max(rounding, tf32Tolerance)
		case sumsInAnyOrder(op) && kind.IsNarrowFloat():
			inexact = true
		case sumsInAnyOrder(op):
			inexact, rounding = true, rounding*summingFactor
		case op.Code == ir.OpMath || op.Has(ir.Approx|ir.Fusable):
			inexact = true
		case !op.Code.IsElementwise():
			rounding = 0 // it only moves numbers
		}
		tolerance = max(tolerance, rounding)
	}
	if !inexact {
		return 0
	}
	return tolerance
}

func sumsInAnyOrder(op *ir.Op) bool {
	switch op.Code {
	case ir.OpReduce, ir.OpScan:
		with, simple := op.Combiner()
		return !simple || with == ir.OpAdd || with == ir.OpMul
	case ir.OpAtomic:
		return op.Attr.(ir.Atomic).Update == ir.Add
	}
	return op.Code == ir.OpDot
}
