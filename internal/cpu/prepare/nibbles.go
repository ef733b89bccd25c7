package prepare

import (
	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// WidenUnpacking does in i32 the arithmetic on narrow integers that leads to a float, where that gives the same number.
// A lane holds 32 bits anyway, and narrow arithmetic must extend its operands again and again:
//
//	stof(b>>4 − 8)  =>  stof(zext(b)>>4 − 8)
func WidenUnpacking(f *ir.Func) {
	var ranges *analysis.Facts
	for op := range f.All() {
		if convertsNarrow(op) {
			ranges = analysis.Analyze(f)
			break
		}
	}
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if convertsNarrow(op) {
			op.Args[0] = extended(&r.Builder, ir.OpSExt, op.Args[0], ranges)
		}
	})
}

func convertsNarrow(op *ir.Op) bool {
	if op.Code != ir.OpSToF {
		return false
	}
	x := op.Args[0]
	return x.Type.IsTile() && (x.Type.Elem == ir.I8 || x.Type.Elem == ir.I16) && hasConstant(x)
}

// hasConstant reports whether v is elementwise arithmetic on a value and a constant.
func hasConstant(v *ir.Value) bool {
	if v.Def == nil || !v.Def.Code.IsElementwise() || len(v.Def.Args) != 2 {
		return false
	}
	_, ok := v.Def.Args[1].Const()
	return ok
}

// extended returns v extended to i32 by the given op, which it moves as near to v's source as it can.
func extended(b *ir.Builder, code ir.Code, v *ir.Value, ranges *analysis.Facts) *ir.Value {
	if !hasConstant(v) {
		return b.Convert(code, v, ir.I32)
	}
	x, kind := v.Def.Args[0], v.Type.Elem
	n, _ := v.Def.Args[1].ConstInt()
	again := func(code ir.Code) *ir.Value {
		wide := extended(b, code, x, ranges)
		return b.Arith(v.Def.Code, wide, b.Int(wide.Type, n))
	}
	switch shifts := 0 < n && n < int64(kind.Bits()); {
	case v.Is(ir.OpAnd) && n >= 0, v.Is(ir.OpLShr) && shifts:
		return again(ir.OpZExt)
	case code != ir.OpSExt:
	case v.Is(ir.OpAShr) && shifts,
		v.Is(ir.OpAdd) && ranges.Range(x).Plus(analysis.Interval{Min: n, Max: n}).Within(analysis.RangeOfKind(kind)):
		return again(ir.OpSExt)
	}
	return b.Convert(code, v, ir.I32)
}
