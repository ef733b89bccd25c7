package opt

import (
	"math"

	"github.com/tilego/tilego/internal/analysis"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// This file holds the rules for elementwise ops. In their normal form a constant is the second argument.

func (s *simplifier) foldElementwise(op *ir.Op) *ir.Value {
	constant := s.foldConstants(op)
	if constant != nil {
		return constant
	}
	if args := op.Args; (op.Code.Commutes() || op.Code == ir.OpCmp) && isConst(args[0]) && !isConst(args[1]) {
		args[0], args[1] = args[1], args[0]
		if pred, ok := op.Attr.(ir.Pred); ok {
			op.Attr = pred.Swapped()
		}
	}
	var v *ir.Value
	switch kind := op.Result().Type.Elem; {
	case op.Code == ir.OpMath:
	case op.Code == ir.OpCmp:
		v = s.foldComparison(op.Attr.(ir.Pred), op.Args[0], op.Args[1])
	case op.Code == ir.OpSelect:
		v = s.foldSelect(op.Args[0], op.Args[1], op.Args[2])
	case op.Code == ir.OpAddPtr:
		v = s.foldAddPtr(op.Args[0], op.Args[1])
	case op.Code >= ir.OpSExt:
		v = s.foldConversion(op, op.Args[0], op.Result().Type)
	case op.Code == ir.OpNeg && op.Args[0].Is(ir.OpNeg):
		v = op.Args[0].Def.Args[0]
	case len(op.Args) != 2:
	case kind.IsFloat():
		v = s.foldFloat(op, op.Args[0], op.Args[1])
	default:
		v = s.foldInt(op.Code, op.Args[0], op.Args[1])
	}
	if v != nil {
		return v
	}
	return s.sinkBroadcasts(op)
}

// foldConstants computes an elementwise op on constants.
func (s *simplifier) foldConstants(op *ir.Op) *ir.Value {
	var args [3]uint64
	if !op.Code.IsElementwise() || len(op.Args) > len(args) {
		return nil
	}
	for i, arg := range op.Args {
		var ok bool
		args[i], ok = arg.Const()
		if !ok {
			return nil
		}
	}
	meaning := scalar.Func(op)
	if meaning == nil {
		return nil
	}
	return s.Const(op.Result().Type, meaning(args[0], args[1], args[2]))
}

func (s *simplifier) foldInt(code ir.Code, x, y *ir.Value) *ir.Value {
	if n, ok := y.ConstInt(); ok {
		return s.foldIntByConstant(code, x, y, n)
	}
	switch code {
	case ir.OpAnd, ir.OpOr, ir.OpSMin, ir.OpSMax, ir.OpUMin, ir.OpUMax:
		// (x & y) & y => x & y
		if inner := argsOf(x, code); x == y || inner != nil && (inner[0] == y || inner[1] == y) {
			return x
		}
	case ir.OpSub, ir.OpXor:
		undone := ir.OpXor
		if code == ir.OpSub {
			undone = ir.OpAdd
		}
		// (a + y) - y => a
		switch inner := argsOf(x, undone); {
		case x == y:
			return s.Int(x.Type, 0)
		case inner != nil && inner[1] == y:
			return inner[0]
		case inner != nil && inner[0] == y:
			return inner[1]
		}
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		if isInt(x, 0) {
			return x
		}
	}
	return nil
}

func (s *simplifier) foldIntByConstant(code ir.Code, x, y *ir.Value, n int64) *ir.Value {
	t := x.Type
	switch {
	case n == 0 && (code == ir.OpMul || code == ir.OpAnd || code == ir.OpUMin || code == ir.OpUMulHi), n == -1 && code == ir.OpOr:
		return y
	case n == 0 && (code == ir.OpAdd || code == ir.OpSub || code == ir.OpOr || code == ir.OpXor || code == ir.OpUMax),
		n == 0 && (code == ir.OpShl || code == ir.OpLShr || code == ir.OpAShr),
		n == 1 && (code == ir.OpMul || code == ir.OpSDiv || code == ir.OpUDiv), n == -1 && code == ir.OpAnd:
		return x
	case n == 1 && (code == ir.OpSRem || code == ir.OpURem):
		return s.Int(t, 0)
	case code == ir.OpSub:
		return s.Arith(ir.OpAdd, x, s.Int(t, -n))
	}
	if log, ok := (analysis.Interval{Min: n, Max: n}).PowerOfTwo(); ok && code == ir.OpUDiv {
		return s.Arith(ir.OpLShr, x, s.Int(t, log))
	} else if ok && code == ir.OpURem {
		return s.Arith(ir.OpAnd, x, s.Int(t, n-1))
	}
	// !(a < b) => a >= b, which NaN would spoil
	if compared := argsOf(x, ir.OpCmp); compared != nil && code == ir.OpXor && !compared[0].Type.Elem.IsFloat() {
		return s.Cmp(opposite(x.Def.Attr.(ir.Pred)), compared[0], compared[1])
	}
	// (a + 1) + 2 => a + 3
	if inner := argsOf(x, code); inner != nil && code.Commutes() && code != ir.OpUMulHi && isConst(inner[1]) {
		return s.Arith(code, inner[0], s.Arith(code, inner[1], y))
	}
	return nil
}

// opposite returns the comparison of integers that holds when pred does not.
func opposite(pred ir.Pred) ir.Pred {
	return [...]ir.Pred{ir.Ne, ir.Eq, ir.Ge, ir.Gt, ir.Le, ir.Lt, ir.UGe, ir.UGt, ir.ULe, ir.ULt}[pred]
}

// foldFloat keeps every result bit for bit, signed zeros included.
func (s *simplifier) foldFloat(op *ir.Op, x, y *ir.Value) *ir.Value {
	bits, ok := y.Const()
	kind := x.Type.Elem
	if !ok || kind == ir.F8E5M2 { // whose arithmetic turns an infinity finite
		return nil
	}
	c := scalar.ToFloat(kind, bits)
	switch fraction, exponent := math.Frexp(c); {
	case c == 0 && (op.Code == ir.OpAdd && math.Signbit(c) || op.Code == ir.OpSub && !math.Signbit(c)):
		return x
	case c == 1 && (op.Code == ir.OpMul || op.Code == ir.OpDiv):
		return x
	case op.Code == ir.OpDiv && !kind.IsNarrowFloat() && math.Abs(fraction) == 0.5 && -120 < exponent && exponent < 120:
		return s.Arith(ir.OpMul, x, s.Float(x.Type, 1/c))
	}
	return nil
}

func (s *simplifier) foldComparison(pred ir.Pred, x, y *ir.Value) *ir.Value {
	if x.Type.Elem.IsFloat() {
		return nil
	}
	if x == y {
		return s.Bool(x.Type.Shape, scalar.Compare(pred, x.Type.Elem)(0, 0, 0) != 0)
	}
	// zext(mask) != 0 => mask
	if mask := argsOf(x, ir.OpZExt); mask != nil && mask[0].Type.Elem == ir.I1 && isInt(y, 0) {
		switch pred {
		case ir.Ne:
			return mask[0]
		case ir.Eq:
			return s.Not(mask[0])
		}
	}
	return nil
}

func (s *simplifier) foldSelect(cond, x, y *ir.Value) *ir.Value {
	isMask := x.Type.Elem == ir.I1
	switch inverse := argsOf(cond, ir.OpXor); {
	case cond.IsTrue() || x == y:
		return x
	case isInt(cond, 0):
		return y
	case isMask && isInt(y, 0):
		return s.Arith(ir.OpAnd, cond, x)
	case isMask && x.IsTrue():
		return s.Arith(ir.OpOr, cond, y)
	case isMask && isInt(x, 0):
		return s.Arith(ir.OpAnd, s.Not(cond), y)
	case inverse != nil && inverse[1].IsTrue():
		return s.Select(inverse[0], y, x)
	}
	// A masked load that already gives y where cond is false.
	if loaded := argsOf(x, ir.OpLoad); loaded != nil && loaded[1] == cond && loaded[2] == y {
		return x
	}
	return nil
}

func (s *simplifier) foldAddPtr(p, offset *ir.Value) *ir.Value {
	n, ok := offset.ConstInt()
	if !ok {
		return nil
	}
	if n == 0 {
		return p
	}
	if inner := argsOf(p, ir.OpAddPtr); inner != nil {
		first, ok := inner[1].ConstInt()
		if ok && analysis.RangeOfKind(offset.Type.Elem).Contains(first+n) {
			return s.Arith(ir.OpAddPtr, inner[0], s.Int(offset.Type, first+n))
		}
	}
	return nil
}

func (s *simplifier) foldConversion(op *ir.Op, x *ir.Value, to ir.Type) *ir.Value {
	if op.Code == ir.OpBitcast && x.Type == to {
		return x
	}
	if x.Def == nil || x.Hint != nil || len(x.Def.Args) != 1 {
		return nil
	}
	inner, source := x.Def.Code, x.Def.Args[0]
	extends := inner == ir.OpSExt || inner == ir.OpZExt
	switch op.Code {
	case ir.OpSExt, ir.OpZExt:
		if inner == ir.OpZExt || inner == op.Code {
			return s.Convert(inner, source, to.Elem)
		}
	case ir.OpNarrow:
		if extends || inner == ir.OpNarrow {
			return s.Resize(inner, source, to.Elem)
		}
	case ir.OpBitcast:
		if inner == ir.OpBitcast {
			return s.Value(ir.OpBitcast, to, nil, source)
		}
	case ir.OpFConvert:
		// There and back through a wider float, except that e5m2 would lose its infinities.
		if inner == ir.OpFConvert && source.Type == to && x.Type.Elem.Bits() > to.Elem.Bits() && to.Elem != ir.F8E5M2 {
			return source
		}
	}
	return nil
}
