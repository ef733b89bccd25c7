package emit

import (
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// fold returns a simpler value for op, or nil.
func fold(b *builder, op *ir.Op) *ir.Value {
	if !op.Code.IsElementwise() {
		return nil
	}
	t := op.Result().Type
	var operands [3]uint64
	constants := 0
	for i, arg := range op.Args {
		if bits, ok := arg.Const(); ok {
			operands[i] = bits
			constants++
		}
	}
	_, firstKnown := op.Args[0].Const()
	switch {
	case op.Code == ir.OpSelect && firstKnown:
		return op.Args[2-operands[0]]
	case constants == len(op.Args):
		return b.Const(t, scalar.Func(op)(operands[0], operands[1], operands[2]))
	case constants != 1 || len(op.Args) != 2 || !t.Elem.IsInt():
		return nil
	case !firstKnown:
		return foldInt(b, op.Code, op.Args[0], op.Args[1], operands[1])
	case op.Code.Commutes():
		return foldInt(b, op.Code, op.Args[1], op.Args[0], operands[0])
	}
	return nil
}

// foldInt simplifies an op on the integers x and y, of which y is the constant n.
func foldInt(b *builder, code ir.Code, x, y *ir.Value, n uint64) *ir.Value {
	ones := x.Type.Elem.Wrap(^uint64(0))
	switch {
	case n == 0 && (code == ir.OpAdd || code == ir.OpSub || code == ir.OpOr || code == ir.OpShl || code == ir.OpLShr),
		n == ones && (code == ir.OpAnd || code == ir.OpUMin):
		return x
	case n == 0 && (code == ir.OpMul || code == ir.OpAnd), n == ones && code == ir.OpOr:
		return y
	case bits.OnesCount64(n) != 1:
		return nil
	case code == ir.OpMul:
		return b.Arith(ir.OpShl, x, b.Int(x.Type, int64(bits.TrailingZeros64(n))))
	case code == ir.OpUDiv:
		return b.Arith(ir.OpLShr, x, b.Int(x.Type, int64(bits.TrailingZeros64(n))))
	case code == ir.OpURem:
		return b.Arith(ir.OpAnd, x, b.Const(x.Type, n-1))
	}
	return nil
}
