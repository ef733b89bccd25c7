package mathlib

import (
	"math"

	"github.com/tilego/tilego/internal/ir"
)

func (s symbols) addIntegers() {
	add := func(name, args string, emit emitter) { s.add(name, args, ir.Invalid, emit) }
	for suffix, letter := range map[string]string{"": "i", "ll": "l"} {
		add(suffix+"abs", letter, basic(ir.OpAbs, 0))
		add("clz"+suffix, letter, count(basic(ir.OpClz, 0)))
		add("popc"+suffix, letter, count(basic(ir.OpPopCount, 0)))
		add("ffs"+suffix, letter, count(firstSet))
		add("brev"+suffix, letter, reverseBits)
	}
	add("umulhi", "ii", basic(ir.OpUMulHi, 0))
	add("umul64hi", "ll", basic(ir.OpUMulHi, 0))
	add("mulhi", "ii", mulHigh)
	add("mul64hi", "ll", mulHigh)
	add("byte_perm", "iii", permuteBytes)

	for prefix, sign := range map[string]struct{ shift, max, min ir.Code }{
		"": {ir.OpAShr, ir.OpSMax, ir.OpSMin}, "u": {ir.OpLShr, ir.OpUMax, ir.OpUMin},
	} {
		add(prefix+"mul24", "ii", func(b *ir.Builder, x []*ir.Value) *ir.Value {
			low24 := func(v *ir.Value) *ir.Value { return with(b, sign.shift, with(b, ir.OpShl, v, 8), 8) }
			return b.Arith(ir.OpMul, low24(x[0]), low24(x[1]))
		})
		add(prefix+"sad", "iii", func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return b.Arith(ir.OpAdd, b.Arith(ir.OpSub, b.Arith(sign.max, x[:2]...), b.Arith(sign.min, x[:2]...)), x[2])
		})
		add(prefix+"hadd", "ii", func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return b.Arith(ir.OpAdd, b.Arith(ir.OpAnd, x...), with(b, sign.shift, b.Arith(ir.OpXor, x...), 1))
		})
		add(prefix+"rhadd", "ii", func(b *ir.Builder, x []*ir.Value) *ir.Value {
			return b.Arith(ir.OpSub, b.Arith(ir.OpOr, x...), with(b, sign.shift, b.Arith(ir.OpXor, x...), 1))
		})
	}
}

// with applies a binary op to x and a constant.
func with(b *ir.Builder, code ir.Code, x *ir.Value, n int64) *ir.Value {
	return b.Arith(code, x, b.Int(x.Type, n))
}

// join puts two i32s together as an i64.
func join(b *ir.Builder, high, low *ir.Value) *ir.Value {
	return b.Arith(ir.OpOr, with(b, ir.OpShl, b.Convert(ir.OpZExt, high, ir.I64), 32), b.Convert(ir.OpZExt, low, ir.I64))
}

func count(emit emitter) emitter {
	return func(b *ir.Builder, x []*ir.Value) *ir.Value { return b.Convert(ir.OpNarrow, emit(b, x), ir.I32) }
}

func firstSet(b *ir.Builder, x []*ir.Value) *ir.Value {
	lowest := b.Arith(ir.OpAnd, x[0], b.Arith(ir.OpNeg, x[0]))
	return b.Arith(ir.OpSub, b.Int(lowest.Type, int64(lowest.Type.Elem.Bits())), b.Arith(ir.OpClz, lowest))
}

// reverseBits swaps neighbouring bits, then pairs, then nibbles, and so on.
func reverseBits(b *ir.Builder, x []*ir.Value) *ir.Value {
	v := x[0]
	for width := int64(1); width < int64(v.Type.Elem.Bits()); width *= 2 {
		lower := b.Const(v.Type, math.MaxUint64/(uint64(1)<<width+1))
		v = b.Arith(ir.OpOr, with(b, ir.OpShl, b.Arith(ir.OpAnd, v, lower), width), b.Arith(ir.OpAnd, with(b, ir.OpLShr, v, width), lower))
	}
	return v
}

// mulHigh corrects the unsigned product: a negative factor was read as 2ⁿ too much.
func mulHigh(b *ir.Builder, x []*ir.Value) *ir.Value {
	high := b.Arith(ir.OpUMulHi, x...)
	for i, factor := range x {
		negative := with(b, ir.OpAShr, factor, int64(factor.Type.Elem.Bits()-1))
		high = b.Arith(ir.OpSub, high, b.Arith(ir.OpAnd, negative, x[1-i]))
	}
	return high
}

func permuteBytes(b *ir.Builder, x []*ir.Value) *ir.Value {
	source, result := join(b, x[1], x[0]), b.Int(x[0].Type, 0)
	for i := range int64(4) {
		shift := with(b, ir.OpShl, with(b, ir.OpAnd, with(b, ir.OpLShr, x[2], 4*i), 7), 3)
		picked := b.Convert(ir.OpNarrow, b.Arith(ir.OpLShr, source, b.Convert(ir.OpZExt, shift, ir.I64)), ir.I32)
		result = b.Arith(ir.OpOr, result, with(b, ir.OpShl, with(b, ir.OpAnd, picked, 0xff), 8*i))
	}
	return result
}
