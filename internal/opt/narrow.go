package opt

import (
	"slices"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
)

// narrowToWords does an op on i64 in i32 where its operands are extended words and its result fits one:
//
//	add(sext(x), sext(y))  =>  sext(add(x, y))
//
// A GPU takes two instructions or more for each op on i64, and a vector holds half as many. The op changes in place, so that
// its facts stay for the ops that follow, which then find an extended word too.
func narrowToWords(b *ir.Builder, op *ir.Op, facts *analysis.Facts) {
	operands := op.Args
	if op.Code == ir.OpSelect {
		operands = operands[1:]
	}
	notWord := func(v *ir.Value) bool { return v.Type.Elem != ir.I64 || !isWord(v) }
	if !sameInWords(op, facts) || slices.ContainsFunc(operands, notWord) {
		return
	}
	for i, v := range operands {
		operands[i] = word(b, v)
	}
	if op.Code != ir.OpCmp {
		narrowed := b.Emit(&ir.Op{Code: op.Code, Args: op.Args}, op.Result().Type.WithElem(ir.I32))
		op.Code, op.Args = ir.OpSExt, []*ir.Value{narrowed[0]}
	}
}

// sameInWords reports whether op on words gives the number that it gives on their extensions.
func sameInWords(op *ir.Op, facts *analysis.Facts) bool {
	if !facts.Range(op.Result()).Within(analysis.RangeOfKind(ir.I32)) {
		return false
	}
	switch op.Code {
	case ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpSMin, ir.OpSMax, ir.OpSDiv, ir.OpSRem, ir.OpCmp, ir.OpSelect:
		return true
	case ir.OpAShr:
		return facts.Range(op.Args[1]).Min >= 0
	case ir.OpUDiv, ir.OpURem, ir.OpShl, ir.OpLShr:
		return facts.Range(op.Args[0]).Min >= 0 && facts.Range(op.Args[1]).Min >= 0
	}
	return false
}

// isWord reports whether the i64 v is an i32, extended with its sign, that can be had for nothing.
func isWord(v *ir.Value) bool {
	if n, ok := v.ConstInt(); ok {
		return analysis.RangeOfKind(ir.I32).Contains(n)
	}
	switch {
	case v.Hint != nil:
		return false // the word would lose it
	case v.Is(ir.OpBroadcast), v.Is(ir.OpReshape):
		return isWord(v.Def.Args[0])
	case v.Is(ir.OpZExt):
		return v.Def.Args[0].Type.Elem < ir.I32
	}
	return v.Is(ir.OpSExt)
}

// word returns that i32.
func word(b *ir.Builder, v *ir.Value) *ir.Value {
	if n, ok := v.ConstInt(); ok {
		return b.Int(v.Type.WithElem(ir.I32), n)
	}
	def := v.Def
	if def.Code == ir.OpBroadcast || def.Code == ir.OpReshape {
		return b.Value(def.Code, v.Type.WithElem(ir.I32), def.Attr, word(b, def.Args[0]))
	}
	return b.Resize(def.Code, def.Args[0], ir.I32)
}
