package expand

import (
	"math/bits"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
)

// wide does an op on 64-bit integers with their halves, unless the chip has it. Unpack undoes Pack, so a chain of such
// ops stays in halves until its result is needed whole.
func (e expander) wide(op *ir.Op) *ir.Value {
	if !op.Code.IsElementwise() {
		return nil
	}
	x, y, result := op.Args[0], op.Args[len(op.Args)-1], op.Result().Type
	switch {
	case op.Code == ir.OpAddPtr:
		return e.Cast(e.sum(e.Pack(x), e.byteOffset(y, x.Type.Pointee.Bytes())), result)
	case op.Code == ir.OpSelect && result.Elem.Bits() == 64:
		a, b := e.halves(op.Args[1]), e.halves(y)
		return e.Cast(e.Pack(e.Select(x, a[0], b[0]), e.Select(x, a[1], b[1])), result)
	case (op.Code == ir.OpSExt || op.Code == ir.OpZExt) && result.Elem == ir.I64:
		return e.extended(op.Code, x)
	case x.Type.Elem != ir.I64 && x.Type.Elem != ir.Ptr:
		return nil
	}
	switch op.Code {
	case ir.OpAdd:
		return e.sum(x, y)
	case ir.OpSub:
		a, b := e.halves(x), e.halves(y)
		return e.Pack(e.sub(a[0], b[0]), e.add(e.sub(a[1], b[1]), e.allOnes(e.Cmp(ir.ULt, a[0], b[0]))))
	case ir.OpMul:
		return e.product(x, y)
	case ir.OpAnd, ir.OpOr, ir.OpXor:
		a, b := e.halves(x), e.halves(y)
		return e.Pack(e.Arith(op.Code, a[0], b[0]), e.Arith(op.Code, a[1], b[1]))
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		return e.shifted(op.Code, x, y)
	case ir.OpCmp:
		return e.compared(op.Attr.(ir.Pred), e.halves(x), e.halves(y))
	case ir.OpNarrow:
		return e.Resize(ir.OpZExt, e.halves(x)[0], result.Elem)
	}
	return nil
}

// halves returns the low and the high word of any value of 64 bits.
func (e expander) halves(x *ir.Value) []*ir.Value {
	if c, ok := x.Const(); ok {
		return []*ir.Value{e.I32(int(int32(c))), e.I32(int(int32(c >> 32)))}
	}
	if x.Is(ir.OpSExt) && x.Def.Args[0].Type.Elem == ir.I32 {
		return []*ir.Value{x.Def.Args[0], e.with(ir.OpAShr, x.Def.Args[0], 31)}
	}
	return e.Unpack(e.Pack(x), ir.I32)
}

func (e expander) extended(code ir.Code, x *ir.Value) *ir.Value {
	if x.Type.Elem == ir.I64 {
		return x
	}
	if c, ok := x.ConstInt(); ok && code == ir.OpSExt {
		return e.Int(ir.Scalar(ir.I64), c)
	}
	low := e.Resize(code, x, ir.I32)
	switch {
	case code == ir.OpZExt:
		return e.Pack(low, e.I32(0))
	case e.chip.Int64:
		return e.Convert(code, low, ir.I64)
	default:
		return e.Pack(low, e.with(ir.OpAShr, low, 31))
	}
}

func (e expander) byteOffset(n *ir.Value, size int) *ir.Value {
	if c, ok := n.ConstInt(); ok {
		return e.Int(ir.Scalar(ir.I64), c*int64(size))
	}
	return e.shifted(ir.OpShl, e.extended(ir.OpSExt, n), e.Int(ir.Scalar(ir.I64), int64(bits.TrailingZeros(uint(size)))))
}

func (e expander) sum(x, y *ir.Value) *ir.Value {
	switch {
	case y.IsZero():
		return x
	case e.chip.Int64:
		return e.add(x, y)
	}
	a, b := e.halves(x), e.halves(y)
	low, high := e.add(a[0], b[0]), a[1]
	if !b[1].IsZero() {
		high = e.add(high, b[1])
	}
	return e.Pack(low, e.sub(high, e.allOnes(e.Cmp(ir.ULt, low, b[0]))))
}

func (e expander) product(x, y *ir.Value) *ir.Value {
	a, b := e.halves(x), e.halves(y)
	high := e.Arith(ir.OpUMulHi, a[0], b[0])
	for i := range 2 {
		if !a[i].IsZero() && !b[1-i].IsZero() {
			high = e.add(high, e.mul(a[i], b[1-i]))
		}
	}
	return e.Pack(e.mul(a[0], b[0]), high)
}

// shifted relies on shifts of words by 32 or more, which negative counts are too, leaving nothing.
func (e expander) shifted(code ir.Code, x, count *ir.Value) *ir.Value {
	c, known := count.Const()
	switch {
	case known && c == 0:
		return x
	case known && c < 64 && code == ir.OpShl && e.chip.Int64 && thread.CodeOf(x.Def) != thread.Pack:
		return e.Arith(code, x, count)
	}
	a := e.halves(x)
	// Bits leave the first of these halves for the second.
	from, to, within, across := 1, 0, ir.OpLShr, ir.OpShl
	if code == ir.OpShl {
		from, to, within, across = 0, 1, ir.OpShl, ir.OpLShr
	}
	near := func(n, rest *ir.Value) *ir.Value {
		return e.or(e.Arith(within, a[to], n), e.Arith(across, a[from], rest))
	}
	var n *ir.Value
	var parts [2]*ir.Value
	switch k := int(min(c, 64)); {
	case known && k < 32:
		n, parts[to] = e.I32(k), near(e.I32(k), e.I32(32-k))
	case known:
		n, parts[to] = e.I32(k), e.Arith(code, a[from], e.I32(k-32))
	default:
		by := e.halves(count)
		n = e.or(by[0], e.allOnes(e.is(by[1], ir.Ne, 0)))
		parts[to] = e.Select(e.is(n, ir.ULt, 32), near(n, e.sub(e.I32(32), n)), e.Arith(code, a[from], e.with(ir.OpAdd, n, -32)))
	}
	parts[from] = e.Arith(code, a[from], n)
	return e.Pack(parts[:]...)
}

func (e expander) compared(pred ir.Pred, a, b []*ir.Value) *ir.Value {
	if pred == ir.Ne {
		return e.or(e.Cmp(pred, a[0], b[0]), e.Cmp(pred, a[1], b[1]))
	}
	if pred == ir.Eq {
		return e.and(e.Cmp(pred, a[0], b[0]), e.Cmp(pred, a[1], b[1]))
	}
	unsigned := pred
	if pred < ir.ULt {
		unsigned += ir.ULt - ir.Lt
	}
	return e.Select(e.Cmp(ir.Eq, a[1], b[1]), e.Cmp(unsigned, a[0], b[0]), e.Cmp(pred, a[1], b[1]))
}
