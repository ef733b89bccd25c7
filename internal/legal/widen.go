package legal

import (
	"math"
	"slices"

	"github.com/tilego/tilego/internal/ir"
	"github.com/tilego/tilego/internal/ir/scalar"
)

// single returns a narrow float as an f32, and any other value as it is.
func single(b *ir.Builder, x *ir.Value) *ir.Value {
	if !x.Type.Elem.IsNarrowFloat() {
		return x
	}
	if bits, ok := x.Const(); ok {
		return b.Float(x.Type.WithElem(ir.F32), scalar.ToFloat(x.Type.Elem, bits))
	}
	return b.Convert(ir.OpFConvert, x, ir.F32)
}

func singles(b *ir.Builder, values []*ir.Value) []*ir.Value {
	wide := make([]*ir.Value, len(values))
	for i, v := range values {
		wide[i] = single(b, v)
	}
	return wide
}

// rounded turns an f32 that stands for a narrow float back into kind.
func rounded(b *ir.Builder, x *ir.Value, kind ir.Kind) *ir.Value {
	return b.Convert(ir.OpFConvert, x, kind)
}

// inSingle does an op on narrow floats in f32.
func inSingle(l *legalizer, op *ir.Op) *ir.Value {
	kind := op.Result().Type.Elem
	switch {
	case op.Code == ir.OpNeg, op.Code == ir.OpAbs:
		return expandSign(l, op)
	case !kind.IsFloat():
		return like(l.Builder, op, kind, singles(l.Builder, op.Args)...)
	}
	return rounded(l.Builder, like(l.Builder, op, ir.F32, singles(l.Builder, op.Args)...), kind)
}

func widenDot(l *legalizer, op *ir.Op) *ir.Value {
	acc := op.Args[2]
	if !acc.Type.Elem.IsNarrowFloat() {
		return nil
	}
	return rounded(l.Builder, l.Dot(op.Args[0], op.Args[1], single(l.Builder, acc), op.Flags), acc.Type.Elem)
}

// widenCombiners carries reductions and scans of narrow floats in f32, unrounded if the combiner is one op.
// It carries those of short integers in i32 where that one op is declined, so that it stays one op.
func widenCombiners(f *ir.Func, native func(*ir.Op) bool) {
	ir.Rewrite(f, func(r *ir.Rewriter, op *ir.Op) {
		if op.Code != ir.OpReduce && op.Code != ir.OpScan {
			return
		}
		b, kind := &r.Builder, op.Args[0].Type.Elem
		code, simple := op.Combiner()
		switch {
		case slices.ContainsFunc(op.Args, func(v *ir.Value) bool { return v.Type.Elem.IsNarrowFloat() }):
			results := b.Combine(op.Code, op.Flags, op.Axis(), singles(b, op.Args), func(x, y []*ir.Value) []*ir.Value {
				if simple {
					return []*ir.Value{like(b, op.Blocks[0].Ops[0], ir.F32, x[0], y[0])}
				}
				return combineInSingle(b, op.Blocks[0], slices.Concat(x, y))
			})
			narrow := roundedAs(b, results, op.Results)
			for i, x := range narrow {
				if x.Type.Elem == ir.F8E5M2 && onlyPicks(op.Blocks[0]) {
					narrow[i] = withInfinities(b, x, results[i])
				}
			}
			r.Replace(op, narrow...)
		case simple && (kind == ir.I8 || kind == ir.I16) && code != ir.OpCmp && code != ir.OpUMulHi && !native(op.Blocks[0].Ops[0]):
			wide := []*ir.Value{b.Convert(extension(op.Blocks[0].Ops[0]), op.Args[0], ir.I32)}
			wide = b.Combine(op.Code, op.Flags, op.Axis(), wide, func(x, y []*ir.Value) []*ir.Value {
				return []*ir.Value{b.Arith(code, x[0], y[0])}
			})
			r.Replace(op, b.Convert(ir.OpNarrow, wide[0], kind))
		}
	})
}

// onlyPicks reports whether a combiner gives each narrow float as it got it.
func onlyPicks(combiner *ir.Block) bool {
	return !slices.ContainsFunc(combiner.Ops, func(op *ir.Op) bool { return op.Result().Type.Elem.IsNarrowFloat() && op.Code != ir.OpSelect })
}

// withInfinities undoes the saturation of the infinities in an f32 that was rounded to x, an f8e5m2. Theirs are the next bits.
func withInfinities(b *ir.Builder, x, wide *ir.Value) *ir.Value {
	infinite, bits := b.Cmp(ir.Eq, b.Arith(ir.OpAbs, wide), b.Float(wide.Type, math.Inf(1))), b.Convert(ir.OpBitcast, x, ir.I8)
	return b.Convert(ir.OpBitcast, b.Select(infinite, b.Arith(ir.OpAdd, bits, b.Int(bits.Type, 1)), bits), x.Type.Elem)
}

// combineInSingle copies a combiner with an f32 for each of its narrow floats. Each still holds a narrow
// float's value: an op that may give another is rounded.
func combineInSingle(b *ir.Builder, combiner *ir.Block, params []*ir.Value) []*ir.Value {
	wide := ir.Mapping{}
	wide.Set(combiner.Params, params)
	for _, op := range combiner.Ops {
		b.Pos = op.Pos
		args, result := singles(b, wide.All(op.Args)), op.Result().Type
		switch op.Code {
		case ir.OpCmp:
		case ir.OpSelect, ir.OpMin, ir.OpMax, ir.OpMinNum, ir.OpMaxNum, ir.OpNeg, ir.OpAbs:
			result = args[len(args)-1].Type
		default:
			args = roundedAs(b, args, op.Args)
		}
		wide[op.Result()] = single(b, b.Emit(&ir.Op{Code: op.Code, Flags: op.Flags, Attr: op.Attr, Args: args}, result)[0])
	}
	return singles(b, wide.All(combiner.Yields))
}

func roundedAs(b *ir.Builder, values, models []*ir.Value) []*ir.Value {
	results := make([]*ir.Value, len(values))
	for i, v := range values {
		results[i] = rounded(b, v, models[i].Type.Elem)
	}
	return results
}

// extension says how op's operands keep their meaning in a wider integer.
func extension(op *ir.Op) ir.Code {
	switch op.Code {
	case ir.OpAbs, ir.OpSDiv, ir.OpSRem, ir.OpSMin, ir.OpSMax, ir.OpAShr:
		return ir.OpSExt
	case ir.OpCmp:
		if pred := op.Attr.(ir.Pred); ir.Lt <= pred && pred <= ir.Ge {
			return ir.OpSExt
		}
	}
	return ir.OpZExt
}

// extend widens an integer. A constant stays one, so that a division by it is still seen as such.
func extend(l *legalizer, code ir.Code, x *ir.Value, to ir.Kind) *ir.Value {
	bits, ok := x.Const()
	if !ok {
		return l.Convert(code, x, to)
	}
	if code == ir.OpSExt {
		bits = uint64(x.Type.Elem.Signed(bits))
	}
	return l.Const(x.Type.WithElem(to), bits)
}

// widenShortInt does an op on i8 or i16 in i32. A shift count with its top bit set is too large however it is extended.
func widenShortInt(l *legalizer, op *ir.Op) *ir.Value {
	if l.native(op) {
		return nil
	}
	kind, args := op.Args[0].Type.Elem, make([]*ir.Value, len(op.Args))
	for i, arg := range op.Args {
		args[i] = extend(l, extension(op), arg, ir.I32)
	}
	var wide *ir.Value
	switch op.Code {
	case ir.OpCmp:
		return like(l.Builder, op, ir.I1, args...)
	case ir.OpUMulHi:
		wide = l.shr(l.mul(args[0], args[1]), kind.Bits())
	case ir.OpClz:
		wide = l.with(ir.OpSub, l.Arith(ir.OpClz, args[0]), uint64(32-kind.Bits()))
	default:
		wide = like(l.Builder, op, ir.I32, args...)
	}
	return l.Convert(ir.OpNarrow, wide, kind)
}

// expandLogic builds an op on i1 from its truth table, as a sum modulo 2 of 1, x, y and x·y.
func expandLogic(l *legalizer, op *ir.Op) *ir.Value {
	if op.Code == ir.OpAnd || op.Code == ir.OpOr || op.Code == ir.OpXor {
		return nil
	}
	table, x, y := scalar.Func(op), op.Args[0], op.Args[len(op.Args)-1]
	neither := table(0, 0, 0)
	hasX, hasY := table(1, 0, 0) != neither, table(0, 1, 0) != neither
	hasBoth := neither^table(1, 0, 0)^table(0, 1, 0)^table(1, 1, 0) != 0
	var terms []*ir.Value
	if hasX && hasY && hasBoth {
		terms, hasX, hasY, hasBoth = append(terms, l.or(x, y)), false, false, false
	}
	if hasX {
		terms = append(terms, x)
	}
	if hasY {
		terms = append(terms, y)
	}
	if hasBoth {
		terms = append(terms, l.and(x, y))
	}
	if neither != 0 || len(terms) == 0 {
		terms = append(terms, l.Const(x.Type, neither))
	}
	sum := terms[0]
	for _, term := range terms[1:] {
		sum = l.xor(sum, term)
	}
	return sum
}

func expandNarrow(l *legalizer, op *ir.Op) *ir.Value {
	if op.Result().Type.Elem != ir.I1 {
		return nil
	}
	return l.is(l.with(ir.OpAnd, op.Args[0], 1), ir.Ne, 0)
}
