package emit

import (
	"slices"

	"github.com/tilego/tilego/internal/gpu/thread"
	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// packPair packs two 16-bit floats. If they are made from integers by bit operations, it does those on whole words:
//
//	pack(bitcast(x&15 ^ 0x6400), bitcast(y&15 ^ 0x6400))   =>   pack(x, y)&0x000f000f ^ 0x64006400
func packPair(e *emitter, low, high *ir.Value) *ir.Value {
	if !low.Is(ir.OpBitcast) || !high.Is(ir.OpBitcast) || !low.Def.Args[0].Is(ir.OpNarrow) || !high.Def.Args[0].Is(ir.OpNarrow) {
		return e.Pack(low, high)
	}
	x, y := fieldOf(low.Def.Args[0]), fieldOf(high.Def.Args[0])
	if e.Target.PickBytes && x.source.Def == y.source.Def && x.isByte() && x.shift == y.shift && x.mask == y.mask && x.flip == y.flip {
		return spreadBytes(e, x, y)
	}
	half := func(f field) *ir.Value {
		wide := e.Resize(ir.OpZExt, f.source, ir.I32)
		return e.Convert(ir.OpNarrow, e.Imm(ir.OpLShr, wide, f.shift), ir.I16)
	}
	mask, flip := x.mask|y.mask<<16, x.flip|y.flip<<16
	if word := wordOf(e, x, y, maxWordOps); word != nil {
		return word
	}
	if x.source == y.source && x.source.Type.Elem == ir.I32 && y.shift == x.shift+16 {
		return e.Imm(ir.OpXor, e.Imm(ir.OpAnd, e.Imm(ir.OpLShr, x.source, x.shift), mask), flip)
	}
	return e.Imm(ir.OpXor, e.Imm(ir.OpAnd, e.Pack(half(x), half(y)), mask), flip)
}

const maxWordOps = 3

// wordOf returns two fields as one word, or nil, unless their sources are the halves of a word or a few like ops on such fields.
func wordOf(e *emitter, x, y field, ops int) *ir.Value {
	a, b := x.source.Def, y.source.Def
	if ops < 0 || a == nil || b == nil || a.Code != b.Code || x.shift != y.shift || (x.mask|y.mask)<<x.shift > 0xffff {
		return nil
	}
	operand := func(i int) *ir.Value { return wordOf(e, fieldOf(a.Args[i]), fieldOf(b.Args[i]), ops-1) }
	var word *ir.Value
	switch {
	case thread.CodeOf(a) == thread.Unpack && slices.Equal(a.Results, []*ir.Value{x.source, y.source}) && x.source.Type.Elem == ir.I16:
		word = a.Args[0]
	case a.Code == ir.OpOr:
		if left, right := operand(0), operand(1); left != nil && right != nil {
			word = e.Arith(ir.OpOr, left, right)
		}
	case a.Code == ir.OpShl:
		count, ok := constantOf(a.Args[1], maxConstantOps)
		other, both := constantOf(b.Args[1], maxConstantOps)
		if left := operand(0); left != nil && ok && both && count == other && count < 16 {
			word = e.Imm(ir.OpAnd, e.Imm(ir.OpShl, left, int(count)), (0xffff<<count&0xffff)*0x10001)
		}
	}
	if word == nil {
		return nil
	}
	return e.Imm(ir.OpXor, e.Imm(ir.OpAnd, e.Imm(ir.OpLShr, word, x.shift), x.mask|y.mask<<16), x.flip|y.flip<<16) // the mask drops what crosses over
}

// field stands for the 16 bits source>>shift & mask ^ flip, where the source is read as unsigned.
type field struct {
	source            *ir.Value
	shift, mask, flip int
}

func (f field) isByte() bool {
	return f.source.Type.Elem == ir.I8 && thread.CodeOf(f.source.Def) == thread.Unpack && len(f.source.Def.Results) == 4
}

// fieldOf looks through the conversions and the bit operations with constants that have made v.
func fieldOf(v *ir.Value) field {
	f := field{source: v, mask: 0xffff}
	for {
		op, width := f.source.Def, f.source.Type.Elem.Bits()
		f.mask &= 1<<max(width-f.shift, 0) - 1
		if op == nil || len(op.Args) == 0 || !slices.Contains([]ir.Kind{ir.I8, ir.I16, ir.I32}, op.Args[0].Type.Elem) {
			return f
		}
		bits, constant := constantOf(op.Args[len(op.Args)-1], maxConstantOps)
		constant = constant && len(op.Args) == 2
		switch n := int(bits) >> f.shift; {
		case op.Code == ir.OpNarrow, op.Code == ir.OpZExt:
		case op.Code == ir.OpSExt && f.mask<<f.shift < 1<<op.Args[0].Type.Elem.Bits():
		case op.Code == ir.OpAnd && constant:
			f.mask &= n
		case op.Code == ir.OpXor && constant:
			f.flip ^= n & f.mask
		case op.Code == ir.OpLShr && constant && bits < uint64(32-f.shift):
			f.shift += int(bits)
		case op.Code == ir.OpAShr && constant && bits < uint64(32-f.shift) && f.mask<<(f.shift+int(bits)) < 1<<width:
			f.shift += int(bits)
		default:
			return f
		}
		f.source = op.Args[0]
	}
}

const maxConstantOps = 6

// constantOf works out a value that a few ops make from constants, as they do where an index differs only between registers.
func constantOf(v *ir.Value, ops int) (bits uint64, ok bool) {
	if bits, ok := v.Const(); ok || ops == 0 || v.Def == nil || !v.Def.Code.IsElementwise() {
		return bits, ok
	}
	var args [3]uint64
	for i, arg := range v.Def.Args {
		args[i], ok = constantOf(arg, ops-1)
		if !ok {
			return 0, false
		}
	}
	meaning := scalar.Func(v.Def)
	if meaning == nil {
		return 0, false
	}
	return meaning(args[0], args[1], args[2]), true
}

// spreadBytes is packPair for like fields of two bytes of one word. It works on all four, for the other pair to share.
func spreadBytes(e *emitter, x, y field) *ir.Value {
	const everyByte = 0x01010101
	unpack := x.source.Def
	word := e.Imm(ir.OpAnd, e.Imm(ir.OpLShr, unpack.Args[0], x.shift), x.mask*everyByte)
	word = e.Imm(ir.OpXor, word, x.flip&0xff*everyByte)
	return e.PickBytes(word, e.I32(x.flip>>8), [4]int{slices.Index(unpack.Results, x.source), 4, slices.Index(unpack.Results, y.source), 4})
}
