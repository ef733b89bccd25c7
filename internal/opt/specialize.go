package opt

import "github.com/tilego/tilego/internal/ir"

// Specialize makes f compute as if its scalar parameter param always had the given bits, and returns that constant.
// The parameter stays, unused, so that a launch passes the same arguments.
func Specialize(f *ir.Func, param *ir.Value, bits uint64) *ir.Value {
	b := ir.Builder{Func: f, Block: &ir.Block{}}
	constant := b.Const(param.Type, bits)
	f.Body.ReplaceUses(ir.Mapping{param: constant})
	f.Body.Ops = append(b.Block.Ops, f.Body.Ops...)
	return constant
}

// BoundGrid promises that f is launched with at most limit programs along each axis. Without a bound,
// program·size may wrap and be negative, and then its quotients and remainders form no runs.
func BoundGrid(f *ir.Func, limit [3]int) {
	var ids, counts [3]*ir.Hint
	for axis, n := range limit {
		ids[axis], counts[axis] = &ir.Hint{Range: &ir.Range{Max: int64(n) - 1}}, &ir.Hint{Range: &ir.Range{Min: 1, Max: int64(n)}}
	}
	for op := range f.All() {
		switch op.Code {
		case ir.OpProgramID:
			op.Result().Hint = ids[op.Axis()]
		case ir.OpNumPrograms:
			op.Result().Hint = counts[op.Axis()]
		}
	}
}
