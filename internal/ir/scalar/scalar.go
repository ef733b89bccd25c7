// Package scalar says what every elementwise op does to one element.
//
// An element is the bits of its kind in a uint64, with zeros above them. So the i8 sum of 0xff and 0x02 is 0x01:
//
//	Func(add)(0xff, 0x02, 0) == 0x01
//
// The interpreter, constant folding and the GPU simulator all compute through this package, so they cannot disagree.
// Where the IR leaves a result open it makes one choice, on which no back end may rely: division by zero gives all
// ones, its remainder is the dividend, and the sign and payload of a computed NaN are the host's.
package scalar

import (
	"cmp"

	"github.com/tilego/tilego/internal/ir"
)

// Fn computes one element from those of the op's arguments, in order. It ignores the ones that the op lacks.
type Fn = func(x, y, z uint64) uint64

// Func returns the meaning of an elementwise op, or nil for any other op and for an unknown maths function.
// It looks at the op's code, flags, attribute and element kinds, but not at its shapes.
func Func(op *ir.Op) Fn {
	if !op.Code.IsElementwise() {
		return nil
	}
	from, to := op.Args[0].Type.Elem, op.Result().Type.Elem
	switch {
	case op.Code == ir.OpSelect:
		return choose
	case op.Code == ir.OpCmp:
		return Compare(op.Attr.(ir.Pred), from)
	case op.Code == ir.OpMath:
		return mathFunc(op)
	case op.Code == ir.OpAddPtr:
		index, size := op.Args[1].Type.Elem, int64(op.Result().Type.Pointee.Bytes())
		return func(p, n, _ uint64) uint64 { return p + uint64(index.Signed(n)*size) }
	case ir.OpSExt <= op.Code && op.Code <= ir.OpBitcast:
		return conversion(op, from, to)
	}
	return Arith(op.Code, to)
}

// Arith returns the meaning of an op whose arguments and result are all numbers of kind k, or nil if code is none such.
func Arith(code ir.Code, k ir.Kind) Fn {
	if k.IsFloat() {
		return floatArith(code, k)
	}
	return intArith(code, k)
}

func choose(cond, x, y uint64) uint64 {
	if cond != 0 {
		return x
	}
	return y
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

// Compare returns the meaning of a comparison between elements of kind k.
func Compare(pred ir.Pred, k ir.Kind) Fn {
	switch {
	case k.IsFloat():
		holds := relation[float64](pred)
		return func(x, y, _ uint64) uint64 { return truth(holds(ToFloat(k, x), ToFloat(k, y))) }
	case k.IsInt() && ir.Lt <= pred && pred <= ir.Ge:
		holds, spare := relation[int64](pred), 64-k.Bits()
		return func(x, y, _ uint64) uint64 { return truth(holds(int64(x<<spare), int64(y<<spare))) }
	}
	holds := relation[uint64](pred)
	return func(x, y, _ uint64) uint64 { return truth(holds(x, y)) }
}

func relation[T cmp.Ordered](pred ir.Pred) func(x, y T) bool {
	switch pred {
	case ir.Eq:
		return func(x, y T) bool { return x == y }
	case ir.Ne:
		return func(x, y T) bool { return x != y }
	case ir.Lt, ir.ULt:
		return func(x, y T) bool { return x < y }
	case ir.Le, ir.ULe:
		return func(x, y T) bool { return x <= y }
	case ir.Gt, ir.UGt:
		return func(x, y T) bool { return x > y }
	}
	return func(x, y T) bool { return x >= y }
}

// Update returns what an atomic leaves in memory, given the old element as x and the operand as y.
func Update(update ir.Update, k ir.Kind) Fn {
	if update == ir.Exchange {
		return func(_, y, _ uint64) uint64 { return y }
	}
	return Arith(update.Code(k), k)
}
