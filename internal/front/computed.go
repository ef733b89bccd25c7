package front

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// Computing is a kernel that makes views from sizes and strides which it computes, such as batch·heads·n.
// A launch works those out and passes them, so that they are specialised as a tensor's are, and can describe the view
// to hardware that copies tiles.
type Computing interface {
	// Compute evaluates [Computed] of the kernel's IR, given the bits of each of that IR's parameters.
	Compute(grid [3]int, params []uint64) []int64
}

// maxTerms bounds a formula written as a tree, and so the work of a launch.
const maxTerms = 32

// Computed returns the sizes and strides of f's views that follow from its parameters and its grid by arithmetic.
func Computed(f *ir.Func) (values []*ir.Value) {
	for op := range f.All() {
		if op.Code != ir.OpView {
			continue
		}
		for _, v := range op.Args[1:] {
			budget := maxTerms
			if isFormula(f, v, &budget) && !isPlain(v) && !slices.Contains(values, v) && len(values) < maxTerms {
				values = append(values, v)
			}
		}
	}
	return values
}

func isPlain(v *ir.Value) bool {
	return v.Def == nil || v.Is(ir.OpConst) || v.Is(ir.OpSExt) && isPlain(v.Def.Args[0])
}

func isFormula(f *ir.Func, v *ir.Value, budget *int) bool {
	*budget--
	switch {
	case *budget < 0 || !v.Type.IsScalar() || !v.Type.Elem.IsInt():
		return false
	case v.Def == nil:
		return slices.Contains(f.Body.Params, v)
	case v.Is(ir.OpConst) || v.Is(ir.OpNumPrograms):
		return true
	}
	return scalar.Func(v.Def) != nil && !slices.ContainsFunc(v.Def.Args, func(arg *ir.Value) bool { return !isFormula(f, arg, budget) })
}

// Evaluate returns the bits of a value from [Computed], given its function, a grid and the bits of each parameter.
func Evaluate(f *ir.Func, v *ir.Value, grid [3]int, params []uint64) uint64 {
	if v.Def == nil {
		return params[slices.Index(f.Body.Params, v)]
	} else if bits, constant := v.Const(); constant {
		return bits
	} else if v.Is(ir.OpNumPrograms) {
		return uint64(grid[v.Def.Axis()])
	}
	var args [3]uint64
	for i, arg := range v.Def.Args {
		args[i] = Evaluate(f, arg, grid, params)
	}
	return scalar.Func(v.Def)(args[0], args[1], args[2])
}
