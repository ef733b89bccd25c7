package eval

import (
	"github.com/tilego/tilego/internal/graph/prim"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// codes has the tile IR's op for floats, for signed integers, and for unsigned integers and bools.
var codes = [prim.NumOps][3]ir.Code{
	prim.Add:       {ir.OpAdd, ir.OpAdd, ir.OpAdd},
	prim.Sub:       {ir.OpSub, ir.OpSub, ir.OpSub},
	prim.Mul:       {ir.OpMul, ir.OpMul, ir.OpMul},
	prim.Div:       {ir.OpDiv, ir.OpSDiv, ir.OpUDiv},
	prim.Rem:       {1: ir.OpSRem, ir.OpURem},
	prim.Min:       {ir.OpMin, ir.OpSMin, ir.OpUMin},
	prim.Max:       {ir.OpMax, ir.OpSMax, ir.OpUMax},
	prim.And:       {1: ir.OpAnd, ir.OpAnd},
	prim.Or:        {1: ir.OpOr, ir.OpOr},
	prim.Xor:       {1: ir.OpXor, ir.OpXor},
	prim.Shl:       {1: ir.OpShl, ir.OpShl},
	prim.Shr:       {1: ir.OpAShr, ir.OpLShr},
	prim.Neg:       {ir.OpNeg, ir.OpNeg, ir.OpNeg},
	prim.Abs:       {ir.OpAbs, ir.OpAbs, ir.OpUMax}, // the greater of x and the zero that stands for a missing argument
	prim.Clz:       {1: ir.OpClz, ir.OpClz},
	prim.PopCount:  {1: ir.OpPopCount, ir.OpPopCount},
	prim.Floor:     {ir.OpFloor},
	prim.Ceil:      {ir.OpCeil},
	prim.Trunc:     {ir.OpTrunc},
	prim.RoundEven: {ir.OpRoundEven},
	prim.Sqrt:      {ir.OpSqrt},
}

var preds = [prim.NumOps][3]ir.Pred{
	prim.Equal:     {ir.Eq, ir.Eq, ir.Eq},
	prim.Less:      {ir.Lt, ir.Lt, ir.ULt},
	prim.LessEqual: {ir.Le, ir.Le, ir.ULe},
}

// column says which entry of a row of codes or preds is for e.
func column(e prim.Elem) int {
	switch {
	case e.IsFloat():
		return 0
	case e.IsInt() && !e.IsUnsigned():
		return 1
	}
	return 2
}

func elementwise(out *prim.Array, n *prim.Node, args []*prim.Array) {
	f := meaning(n)
	walk(out.Shape, spreadAll(args, out.Rank()), func(i int, offsets []int) {
		var x [3]uint64
		for k, arg := range args {
			x[k] = arg.At(offsets[k])
		}
		out.Set(i, f(x[0], x[1], x[2]))
	})
}

func meaning(n *prim.Node) scalar.Fn {
	from := n.Args[0].Elem
	switch n.Op {
	case prim.Equal, prim.Less, prim.LessEqual:
		return scalar.Compare(preds[n.Op][column(from)], from.Kind())
	case prim.Select:
		return func(cond, x, y uint64) uint64 { return [2]uint64{y, x}[cond] }
	case prim.Bitcast:
		return func(x, _, _ uint64) uint64 { return x }
	case prim.Convert:
		return conversion(from, n.Elem)
	case prim.Math:
		f := scalar.Reference(n.Attr.Name, from.Kind())
		return func(x, y, _ uint64) uint64 { return from.Bits(f(from.Float(x), from.Float(y), 0)) }
	}
	return arithmetic(n.Op, from)
}

func arithmetic(op prim.Op, e prim.Elem) scalar.Fn {
	code := codes[op][column(e)]
	f := scalar.Arith(code, e.Kind())
	if !code.IsDivision() {
		return f
	}
	return func(x, y, _ uint64) uint64 { return f(x, max(y, 1), 0) }
}

func conversion(from, to prim.Elem) scalar.Fn {
	if to == prim.Bool {
		differs := scalar.Compare(ir.Ne, from.Kind())
		return func(x, _, _ uint64) uint64 { return differs(x, 0, 0) }
	}
	code := [3]ir.Code{[3]ir.Code{ir.OpFConvert, ir.OpFToS, ir.OpFToU}[column(to)], ir.OpSExt, ir.OpZExt}[column(from)]
	if to.IsFloat() {
		code = [3]ir.Code{ir.OpFConvert, ir.OpSToF, ir.OpUToF}[column(from)]
	}
	return scalar.Convert(code, from.Kind(), to.Kind())
}
