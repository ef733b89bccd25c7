package typed

import "github.com/tilego/tilego/internal/ir"

// Op is a binary operator.
type Op uint8

// The operators, which mean what Go's do. Floats have the first six, and truth values And, Or and Xor.
const (
	Add Op = iota
	Sub
	Mul // of floats, may fuse with a sum unless it is converted first
	Div
	Min
	Max
	Rem
	And
	Or
	Xor
	Shl // the count may have any type
	Shr
)

var codes = [...]struct{ signed, unsigned, float ir.Code }{
	Add: {ir.OpAdd, ir.OpAdd, ir.OpAdd},
	Sub: {ir.OpSub, ir.OpSub, ir.OpSub},
	Mul: {ir.OpMul, ir.OpMul, ir.OpMul},
	Div: {ir.OpSDiv, ir.OpUDiv, ir.OpDiv},
	Min: {ir.OpSMin, ir.OpUMin, ir.OpMin},
	Max: {ir.OpSMax, ir.OpUMax, ir.OpMax},
	Rem: {signed: ir.OpSRem, unsigned: ir.OpURem},
	And: {signed: ir.OpAnd, unsigned: ir.OpAnd},
	Or:  {signed: ir.OpOr, unsigned: ir.OpOr},
	Xor: {signed: ir.OpXor, unsigned: ir.OpXor},
	Shl: {signed: ir.OpShl, unsigned: ir.OpShl},
	Shr: {signed: ir.OpAShr, unsigned: ir.OpLShr},
}

// Binary returns x op y.
func (b *Builder) Binary(op Op, x, y Value) Value {
	switch kind := x.Elem().Kind; {
	case kind.IsFloat() && !kind.IsNarrowFloat() && op == Mul:
		return b.Elementwise(ir.OpMul, ir.Fusable, x, y)
	case kind.IsFloat():
		return b.Elementwise(codes[op].float, 0, x, y)
	case kind == ir.I1 && (op == And || op == Or):
		return b.logical(op, x, y)
	case op == Shl || op == Shr:
		y = b.shiftCount(y, kind)
	}
	return b.Elementwise(bySign(x.Unsigned, codes[op].signed, codes[op].unsigned), 0, x, y)
}

// logical needs only one operand to be known, so that a mask which is true stays known to be.
func (b *Builder) logical(op Op, x, y Value) Value {
	args := b.Operands(x, y)
	for i, arg := range args {
		if bits, known := arg.Const(); known && (bits == 1) == (op == And) {
			return Of(args[1-i])
		} else if known {
			return Of(arg)
		}
	}
	return Of(b.IR.Arith(codes[op].signed, args...))
}

// shiftCount gives a count the kind of what it shifts, so that an oversized count stays oversized.
func (b *Builder) shiftCount(count Value, kind ir.Kind) Value {
	n := count.IR
	if n.Type.Elem.IsFloat() {
		n = b.IR.Convert(ir.OpFToU, n, ir.I64)
	}
	if n.Type.Elem > kind {
		n = b.IR.Arith(ir.OpUMin, n, b.IR.Int(n.Type, int64(kind.Bits())))
	}
	return count.With(b.IR.Resize(ir.OpZExt, n, kind))
}

// Elementwise emits an op whose result has the element type of its first operand, such as a square root.
func (b *Builder) Elementwise(code ir.Code, flags ir.Flags, operands ...Value) Value {
	return operands[0].With(b.IR.Flagged(code, flags, b.Operands(operands...)...))
}

// Math calls a function of the maths library.
func (b *Builder) Math(name string, flags ir.Flags, result Elem, operands ...Value) Value {
	op := &ir.Op{Code: ir.OpMath, Flags: flags, Attr: ir.Text(name), Args: b.Operands(operands...)}
	return Value{b.IR.Emit(op, op.Args[0].Type.WithElem(result.Kind))[0], result.Unsigned}
}

var unsignedPreds = [...]ir.Pred{ir.Eq: ir.Eq, ir.Ne: ir.Ne, ir.Lt: ir.ULt, ir.Le: ir.ULe, ir.Gt: ir.UGt, ir.Ge: ir.UGe}

// Compare takes one of Eq to Ge, and compares by the sign of x.
func (b *Builder) Compare(pred ir.Pred, x, y Value) Value {
	args := b.Operands(x, y)
	return Of(b.IR.Cmp(bySign(x.Unsigned, pred, unsignedPreds[pred]), args[0], args[1]))
}

// Where picks x where cond holds, and y elsewhere.
func (b *Builder) Where(cond, x, y Value) Value {
	args := b.Operands(cond, x, y)
	if holds, known := cond.IR.Const(); known {
		return x.With(args[2-holds])
	}
	return x.With(b.IR.Select(args[0], args[1], args[2]))
}

// Neg returns -x.
func (b *Builder) Neg(x Value) Value { return x.With(b.IR.Arith(ir.OpNeg, x.IR)) }

// Not flips every bit of an integer or a truth value.
func (b *Builder) Not(x Value) Value { return x.With(b.IR.Not(x.IR)) }

// Abs returns the magnitude of x.
func (b *Builder) Abs(x Value) Value {
	if x.Unsigned {
		return x
	}
	return x.With(b.IR.Arith(ir.OpAbs, x.IR))
}

// Convert returns the numbers in x as another type. Integers wrap, and floats round to the nearest or, if they become
// integers, towards zero and saturate. A truth value becomes 0 or 1, and a number is true unless it is zero.
func (b *Builder) Convert(x Value, to Elem) Value {
	var converted *ir.Value
	from := x.Elem().Kind
	switch unsigned := x.Unsigned || from == ir.I1; {
	case to.Kind == ir.I1 && from != ir.I1:
		return b.Compare(ir.Ne, x, b.Int(x.Elem(), 0))
	case from.IsInt() && to.Kind.IsInt():
		converted = b.IR.Resize(bySign(unsigned, ir.OpSExt, ir.OpZExt), x.IR, to.Kind)
	case from.IsInt():
		converted = b.IR.Convert(bySign(unsigned, ir.OpSToF, ir.OpUToF), x.IR, to.Kind)
	case to.Kind.IsInt():
		converted = b.IR.Convert(bySign(to.Unsigned, ir.OpFToS, ir.OpFToU), x.IR, to.Kind)
	default:
		keepRounding(x.IR)
		converted = b.IR.Convert(ir.OpFConvert, x.IR, to.Kind)
	}
	return Value{converted, to.Unsigned}
}

// ConvertTowardZero converts between floats, and rounds towards zero.
func (b *Builder) ConvertTowardZero(x Value, to ir.Kind) Value {
	keepRounding(x.IR)
	if x.Elem().Kind == to {
		return x
	}
	return Of(b.IR.Emit(&ir.Op{Code: ir.OpFConvert, Flags: ir.TowardZero, Args: []*ir.Value{x.IR}}, x.IR.Type.WithElem(to))[0])
}

// keepRounding stops a product from fusing with a sum, as an explicit conversion does in Go.
func keepRounding(v *ir.Value) {
	for v.Is(ir.OpNeg) || v.Is(ir.OpBroadcast) || v.Is(ir.OpReshape) || v.Is(ir.OpPermute) {
		v = v.Def.Args[0]
	}
	if v.Is(ir.OpMul) {
		v.Def.Flags &^= ir.Fusable
	}
}

// Bitcast reads the bits of x as another type of the same width.
func (b *Builder) Bitcast(x Value, to Elem) Value {
	return Value{b.IR.Convert(ir.OpBitcast, x.IR, to.Kind), to.Unsigned}
}
