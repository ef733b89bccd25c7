package prepare

import (
	"github.com/tilego/tilego/internal/cpu/matmul"
	"github.com/tilego/tilego/internal/cpu/vec"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/opt"
)

// MultiplyPairs uses one instruction for the products of the two i16 in words:
//
//	sum + (x<<16>>16 · y<<16>>16 + x>>16 · y>>16)  =>  pairs(sum, x, y)
func MultiplyPairs(f *ir.Func) {
	before := f.NumValues()
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpAdd || op.Result().Type.Elem != ir.I32 || !op.Result().Type.IsTile() {
			return
		}
		t, dot := op.Result().Type, matmul.Quads{Op: vec.DotPairs}
		if x, y := factorsOfPairs(op); x != nil {
			r.Replace(op, r.Value(ir.OpIntrinsic, t, dot, r.Int(t, 0), r.Broadcast(x, t.Shape), r.Broadcast(y, t.Shape)))
		} else if term := op.Args[1].Def; term != nil && term.Attr == dot && isZero(term.Args[0]) {
			r.Replace(op, r.Value(ir.OpIntrinsic, t, dot, op.Args[0], term.Args[1], term.Args[2]))
		}
	})
	if f.NumValues() > before {
		opt.Clean(f)
	}
}

func isZero(v *ir.Value) bool {
	n, ok := v.ConstInt()
	return ok && n == 0
}

// factorsOfPairs returns the words whose low halves and whose high halves a sum multiplies, or nil.
func factorsOfPairs(sum *ir.Op) (x, y *ir.Value) {
	if !sum.Args[0].Is(ir.OpMul) || !sum.Args[1].Is(ir.OpMul) {
		return nil, nil
	}
	low, high := sum.Args[0].Def.Args, sum.Args[1].Def.Args
	x, y = shiftedBy16(high[0], ir.OpAShr), shiftedBy16(high[1], ir.OpAShr)
	lowOf := func(v *ir.Value) *ir.Value { return shiftedBy16(shiftedBy16(v, ir.OpAShr), ir.OpShl) }
	p, q := lowOf(low[0]), lowOf(low[1])
	if x == nil || y == nil || (p != x || q != y) && (p != y || q != x) {
		return nil, nil
	}
	return x, y
}

// shiftedBy16 returns what v, or what it broadcasts, is such a shift of, or nil.
func shiftedBy16(v *ir.Value, shift ir.Code) *ir.Value {
	if v != nil && v.Is(ir.OpBroadcast) {
		v = v.Def.Args[0]
	}
	if v == nil || !v.Is(shift) {
		return nil
	}
	if n, _ := v.Def.Args[1].ConstInt(); n != 16 {
		return nil
	}
	return v.Def.Args[0]
}
