package inlineptx

import (
	"slices"

	"github.com/tilego/tilego/internal/ir"
)

var u32 = types["u32"]

// compute returns the bits of an instruction's result, or nil if it is not plain.
func (in *instruction) compute() *ir.Value {
	switch t := in.types[0]; {
	case in.name == "mov":
		return in.sources(t)[0]
	case in.name == "selp":
		x := in.sources(t, t, types["pred"])
		return in.Select(x[2], x[0], x[1])
	case in.name == "setp":
		return in.compare(t)
	case in.name == "cvt":
		return in.convert()
	case t.kind.IsFloat():
		return in.float(t)
	default:
		return in.integer(t)
	}
}

// integerOps holds the instructions that are one op on two operands: for a type with a sign, and for one without.
var integerOps = map[string][2]ir.Code{
	"add": {ir.OpAdd, ir.OpAdd}, "sub": {ir.OpSub, ir.OpSub}, "div": {ir.OpSDiv, ir.OpUDiv}, "rem": {ir.OpSRem, ir.OpURem},
	"min": {ir.OpSMin, ir.OpUMin}, "max": {ir.OpSMax, ir.OpUMax},
	"and": {ir.OpAnd, ir.OpAnd}, "or": {ir.OpOr, ir.OpOr}, "xor": {ir.OpXor, ir.OpXor},
}

func (in *instruction) integer(t typ) *ir.Value {
	if t.kind == ir.I1 && !slices.Contains([]string{"and", "or", "xor", "not"}, in.name) {
		return nil
	}
	if codes, ok := integerOps[in.name]; ok {
		return in.Arith(t.pick(codes[0], codes[1]), in.sources(t, t)...)
	}
	switch in.name {
	case "not":
		return in.Not(in.sources(t)[0])
	case "neg":
		return in.Arith(ir.OpNeg, in.sources(t)...)
	case "abs":
		return in.Arith(ir.OpAbs, in.sources(t)...)
	case "popc":
		return in.Arith(ir.OpPopCount, in.sources(t)...)
	case "clz":
		return in.Arith(ir.OpClz, in.sources(t)...)
	case "shl", "shr":
		return in.shift(t)
	case "mul", "mad":
		return in.multiply(t)
	case "lop3":
		return in.logic()
	case "prmt":
		return in.permute()
	case "bfe":
		return in.field(t)
	}
	return nil
}

func (in *instruction) shift(t typ) *ir.Value {
	x, code := in.sources(t, u32), t.pick(ir.OpAShr, ir.OpLShr)
	if in.name == "shl" {
		code = ir.OpShl
	}
	return in.Arith(code, x[0], in.Resize(ir.OpZExt, in.with(ir.OpUMin, x[1], 64), t.kind))
}

func (in *instruction) multiply(t typ) *ir.Value {
	wide, high, result := in.take("wide"), in.take("hi"), t
	if wide == high && (wide || !in.take("lo")) || t.kind == ir.I64 && (wide || high && t.signed) {
		return nil
	}
	if wide {
		result.kind = ir.IntKind(2 * t.kind.Bits())
	}
	operands := []typ{t, t}
	if in.name == "mad" {
		operands = append(operands, result)
	}
	x := in.sources(operands...)
	extend := func(v *ir.Value, to ir.Kind) *ir.Value { return in.Resize(t.pick(ir.OpSExt, ir.OpZExt), v, to) }
	product := in.Arith(ir.OpMul, extend(x[0], result.kind), extend(x[1], result.kind))
	if high && t.signed {
		product = in.split(in.Arith(ir.OpMul, extend(x[0], ir.I64), extend(x[1], ir.I64)), 64/t.kind.Bits())[1]
	} else if high {
		product = in.Arith(ir.OpUMulHi, x[0], x[1])
	}
	if in.name == "mad" {
		return in.Arith(ir.OpAdd, product, x[2])
	}
	return product
}

// logic is lop3, whose last operand has a bit for each combination of three others.
func (in *instruction) logic() *ir.Value {
	x := in.sources(u32, u32, u32, u32)
	table, known := x[3].Const()
	if !known {
		return nil
	}
	result := in.zero(ir.I32)
	for row := range 8 {
		if table>>row&1 == 0 {
			continue
		}
		term := in.Int(result.Type, -1)
		for i, v := range x[:3] {
			if row>>(2-i)&1 == 0 {
				v = in.Not(v)
			}
			term = in.Arith(ir.OpAnd, term, v)
		}
		result = in.Arith(ir.OpOr, result, term)
	}
	return result
}

// permute is prmt. Each nibble of the selector picks one of eight bytes, or with its top bit that byte's sign.
func (in *instruction) permute() *ir.Value {
	x := in.sources(u32, u32, u32)
	source, bytes := in.join(x[:2]), make([]*ir.Value, 4)
	for i := range bytes {
		nibble := in.with(ir.OpLShr, x[2], int64(4*i))
		shift := in.Resize(ir.OpZExt, in.with(ir.OpShl, in.with(ir.OpAnd, nibble, 7), 3), ir.I64)
		picked := in.Resize(ir.OpZExt, in.Arith(ir.OpLShr, source, shift), ir.I8)
		bytes[i] = in.Select(in.Cmp(ir.Eq, in.with(ir.OpAnd, nibble, 8), in.zero(ir.I32)), picked, in.with(ir.OpAShr, picked, 7))
	}
	return in.join(bytes)
}

// field is bfe: it moves a field to the top of the word, and then down.
func (in *instruction) field(t typ) *ir.Value {
	if t.kind.Bits() < 32 {
		return nil
	}
	x, down := in.sources(t, u32, u32), t.pick(ir.OpAShr, ir.OpLShr)
	start, length := in.Resize(ir.OpZExt, in.with(ir.OpAnd, x[1], 0xff), t.kind), in.Resize(ir.OpZExt, in.with(ir.OpAnd, x[2], 0xff), t.kind)
	spare := in.with(ir.OpSMax, in.Arith(ir.OpSub, in.Int(start.Type, int64(t.kind.Bits())), length), 0)
	return in.Arith(down, in.Arith(ir.OpShl, in.Arith(down, x[0], start), spare), spare)
}

// comparisons holds each comparison for numbers with a sign, and for those without.
var comparisons = map[string][2]ir.Pred{
	"eq": {ir.Eq, ir.Eq}, "ne": {ir.Ne, ir.Ne}, "lt": {ir.Lt, ir.ULt}, "le": {ir.Le, ir.ULe}, "gt": {ir.Gt, ir.UGt}, "ge": {ir.Ge, ir.UGe},
}

func (in *instruction) compare(t typ) *ir.Value {
	if len(in.modifiers) != 1 || t.pair || t.kind == ir.I1 {
		return nil
	}
	preds, known := comparisons[in.modifiers[0]]
	in.modifiers = nil
	x := in.sources(t, t)
	switch {
	case !known:
		return nil
	case t.signed:
		return in.Cmp(preds[0], x[0], x[1])
	case !t.kind.IsFloat():
		return in.Cmp(preds[1], x[0], x[1])
	}
	a, b := in.Convert(ir.OpBitcast, x[0], t.kind), in.Convert(ir.OpBitcast, x[1], t.kind)
	if preds[0] == ir.Ne { // which a NaN fails in PTX
		return in.Arith(ir.OpOr, in.Cmp(ir.Lt, a, b), in.Cmp(ir.Gt, a, b))
	}
	return in.Cmp(preds[0], a, b)
}
