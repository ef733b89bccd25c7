package legal

import "github.com/tilego/tilego/internal/ir"

// change gives the new bits of an element from the old.
type change func(old *ir.Value) *ir.Value

func expandAtomic(l *legalizer, op *ir.Op) *ir.Value {
	if l.native(op) {
		return nil
	}
	attr, x, mask, kind := op.Attr.(ir.Atomic), op.Args[1], op.Args[2], op.Args[1].Type.Elem
	bits := l.bits(x)
	p := retarget(l, op.Args[0], bits.Type.Elem)
	update := func(old *ir.Value) *ir.Value {
		if attr.Update == ir.Exchange {
			return bits
		}
		return l.bits(l.Arith(attr.Update.Code(kind), l.Convert(ir.OpBitcast, old, kind), x))
	}
	var old *ir.Value
	switch swap := (ir.Atomic{Order: attr.Order, Scope: attr.Scope}); {
	case attr.Update == ir.Exchange && kind.IsFloat():
		old = l.Value(ir.OpAtomic, bits.Type, attr, p, bits, mask)
	case kind.Bits() >= 32 || l.has(ir.Op{Code: ir.OpCAS, Attr: swap, Args: []*ir.Value{p, bits, bits, mask}}, bits.Type):
		old = retry(l, swap, p, mask, update)
	default:
		old = retryInWord(l, swap, p, mask, update)
	}
	return l.Convert(ir.OpBitcast, old, kind)
}

func expandCAS(l *legalizer, op *ir.Op) *ir.Value {
	p, expected, x, mask, kind := op.Args[0], op.Args[1], op.Args[2], op.Args[3], op.Args[2].Type.Elem
	switch {
	case kind == ir.I32, kind == ir.I64, l.native(op):
		return nil
	case kind.IsFloat():
		whole := ir.IntKind(kind.Bits())
		return l.Convert(ir.OpBitcast, like(l.Builder, op, whole, retarget(l, p, whole), l.bits(expected), l.bits(x), mask), kind)
	}
	return retryInWord(l, op.Attr.(ir.Atomic), p, mask, func(old *ir.Value) *ir.Value {
		return l.Select(l.Cmp(ir.Eq, old, expected), x, old)
	})
}

// retarget returns pointers to another kind at the same addresses.
func retarget(l *legalizer, p *ir.Value, pointee ir.Kind) *ir.Value {
	t := p.Type
	t.Pointee = pointee
	if t == p.Type {
		return p
	}
	return l.Value(ir.OpBitcast, t, nil, p)
}

// retry swaps until every enabled element has been changed, and returns what each held before. The first guess is zero
// rather than a load, so that every access is atomic. Of the elements that share an address, each iteration lets one through.
func retry(l *legalizer, attr ir.Atomic, p, mask *ir.Value, update change) *ir.Value {
	t := p.Type.Loaded()
	return l.While([]*ir.Value{l.Const(t, 0), mask}, func(carried []*ir.Value) []*ir.Value {
		return append([]*ir.Value{l.ReduceAll(ir.OpOr, carried[1])}, carried...)
	}, func(passed []*ir.Value) []*ir.Value {
		guess, pending := passed[0], passed[1]
		seen := l.Select(pending, l.Value(ir.OpCAS, t, attr, p, guess, update(guess), pending), guess)
		return []*ir.Value{seen, l.Cmp(ir.Ne, seen, guess)}
	})[0]
}

// retryInWord is retry on the aligned, little-endian 32-bit words that hold p's shorter integers.
func retryInWord(l *legalizer, attr ir.Atomic, p, mask *ir.Value, update change) *ir.Value {
	kind := p.Type.Pointee
	offset := l.with(ir.OpAnd, lowerHalf(l, l.bits(p)), 3)
	words := retarget(l, l.Arith(ir.OpAddPtr, retarget(l, p, ir.I8), l.Arith(ir.OpNeg, offset)), ir.I32)
	shift := l.shl(offset, 3)
	field := func(word *ir.Value) *ir.Value { return l.Convert(ir.OpNarrow, l.Arith(ir.OpLShr, word, shift), kind) }
	return field(retry(l, attr, words, mask, func(word *ir.Value) *ir.Value {
		old := field(word)
		return l.xor(word, l.Arith(ir.OpShl, l.Convert(ir.OpZExt, l.xor(old, update(old)), ir.I32), shift))
	}))
}
