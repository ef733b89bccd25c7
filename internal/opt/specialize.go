package opt

import "github.com/tilego/tilego/internal/ir"

// Specialize makes f compute as if its scalar parameter param always had the given bits. The parameter stays, unused,
// so that a launch passes the same arguments.
func Specialize(f *ir.Func, param *ir.Value, bits uint64) {
	b := ir.Builder{Func: f, Block: &ir.Block{}}
	replaceUses(f.Body, ir.Mapping{param: b.Const(param.Type, bits)})
	f.Body.Ops = append(b.Block.Ops, f.Body.Ops...)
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

// replaceUses makes the ops in block, and its yields, use what m gives.
func replaceUses(block *ir.Block, m ir.Mapping) {
	substitute := func(values []*ir.Value) {
		for i, v := range values {
			values[i] = m.Of(v)
		}
	}
	for _, op := range block.Ops {
		substitute(op.Args)
		for _, inner := range op.Blocks {
			replaceUses(inner, m)
		}
	}
	substitute(block.Yields)
}
