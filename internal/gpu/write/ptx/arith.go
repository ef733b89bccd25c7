package ptx

import (
	"github.com/tilego/tilego/internal/ir"
)

// spellings gives the instruction of each op that needs just one, up to the width that ends it.
// An op that takes several writes its result only in the last, since the result may share a register with an operand.
var spellings = [ir.NumCodes]struct{ integer, float, approx string }{
	ir.OpAdd:       {integer: "add.s", float: "add.rn.f"},
	ir.OpSub:       {integer: "sub.s", float: "sub.rn.f"},
	ir.OpMul:       {integer: "mul.lo.s", float: "mul.rn.f"},
	ir.OpNeg:       {integer: "neg.s", float: "neg.f"},
	ir.OpAbs:       {integer: "abs.s", float: "abs.f"},
	ir.OpSDiv:      {integer: "div.s"},
	ir.OpUDiv:      {integer: "div.u"},
	ir.OpSRem:      {integer: "rem.s"},
	ir.OpURem:      {integer: "rem.u"},
	ir.OpUMulHi:    {integer: "mul.hi.u"},
	ir.OpAnd:       {integer: "and.b"},
	ir.OpOr:        {integer: "or.b"},
	ir.OpXor:       {integer: "xor.b"},
	ir.OpShl:       {integer: "shl.b"},
	ir.OpLShr:      {integer: "shr.u"},
	ir.OpAShr:      {integer: "shr.s"},
	ir.OpSMin:      {integer: "min.s"},
	ir.OpSMax:      {integer: "max.s"},
	ir.OpUMin:      {integer: "min.u"},
	ir.OpUMax:      {integer: "max.u"},
	ir.OpClz:       {integer: "clz.b"},
	ir.OpPopCount:  {integer: "popc.b"},
	ir.OpDiv:       {float: "div.rn.f", approx: "div.full.f"},
	ir.OpFMA:       {float: "fma.rn.f"},
	ir.OpSqrt:      {float: "sqrt.rn.f", approx: "sqrt.approx.f"},
	ir.OpMin:       {float: "min.NaN.f"},
	ir.OpMax:       {float: "max.NaN.f"},
	ir.OpMinNum:    {float: "min.f"},
	ir.OpMaxNum:    {float: "max.f"},
	ir.OpFloor:     {float: "cvt.rmi.f"},
	ir.OpCeil:      {float: "cvt.rpi.f"},
	ir.OpTrunc:     {float: "cvt.rzi.f"},
	ir.OpRoundEven: {float: "cvt.rni.f"},
}

var templates = [...]string{1: "## #, #", 2: "## #, #, #", 3: "## #, #, #, #"}

func elementwise(w *writer, op *ir.Op) {
	result, k := w.def(op.Result()), op.Result().Type.Elem
	name, bits := spellings[op.Code].integer, number(k.Bits())
	if k.IsFloat() {
		name = spellings[op.Code].float
	}
	if k == ir.F32 && op.Has(ir.Approx) && op.Code != ir.OpFMA {
		name = spellings[op.Code].approx
	}
	inHalves := w.weights.note(op)
	switch code := op.Code; {
	case inHalves:
		sumInHalves(w, op)
	case code == ir.OpCmp:
		compare(w, op)
	case code == ir.OpSelect:
		choose(w, op)
	case code == ir.OpMath:
		mathFunction(w, op)
	case code == ir.OpAddPtr:
		addPointer(w, op)
	case ir.OpSExt <= code && code <= ir.OpBitcast:
		convert(w, op)
	case k.IsNarrowFloat() && code == ir.OpFMA:
		w.line("fma.rn.# #, #, #, #", typeName(k), result, w.held(op.Args[0]), w.held(op.Args[1]), w.held(op.Args[2]))
	case k.IsNarrowFloat():
		// ptxas pairs these where their operands are halves of the same words.
		w.line("#.rn.# #, #, #", verbatim(code.String()), typeName(k), result, w.held(op.Args[0]), w.held(op.Args[1]))
	case (code == ir.OpMul || code == ir.OpUMulHi) && w.wholeProducts[factorsOf(op)]:
		halfOfProduct(w, op)
	case k == ir.I32 && code == ir.OpXor && w.isMaskedField(op):
		// ptxas makes two instructions of two constants, unless they come as one.
		masked := op.Args[0].Def
		w.line("lop3.b32 #, #, #, #, 0x6a", result, w.held(masked.Args[0]), w.source(masked.Args[1]), w.source(op.Args[1]))
	case k == ir.I1:
		w.line("#.pred #, #, #", verbatim(code.String()), result, w.held(op.Args[0]), w.held(op.Args[1]))
	case ir.OpShl <= code && code <= ir.OpAShr:
		w.line(templates[2], verbatim(name), bits, result, w.source(op.Args[0]), shiftCount(w, op.Args[1]))
	case ir.OpFloor <= code && code <= ir.OpRoundEven:
		w.line("##.f# #, #", verbatim(name), bits, bits, result, w.held(op.Args[0]))
	case k == ir.I64 && (code == ir.OpClz || code == ir.OpPopCount):
		count := w.temp(word)
		w.line(templates[1], verbatim(name), bits, count, w.source(op.Args[0]))
		w.line("cvt.u64.u32 #, #", result, count)
	case (code == ir.OpMin || code == ir.OpMax) && (k == ir.F64 || w.target.PTX.Capability < 80):
		boundOrNaN(w, op)
	default:
		operands := append(make([]operand, 0, 6), verbatim(name), bits, result)
		for _, arg := range op.Args {
			operands = append(operands, w.source(arg))
		}
		w.line(templates[len(op.Args)], operands...)
	}
}

// isMaskedField reports whether an xor is x&c ^ d for constants c and d, and nothing else needs x&c.
func (w *writer) isMaskedField(xor *ir.Op) bool {
	masked := xor.Args[0]
	return masked.Is(ir.OpAnd) && masked.Def.Args[1].Is(ir.OpConst) && xor.Args[1].Is(ir.OpConst) && w.uses[masked.ID] == 1 &&
		!w.isReused(masked.Def.Args[0])
}

// boundOrNaN is min.NaN or max.NaN where there is no such instruction.
func boundOrNaN(w *writer, op *ir.Op) {
	result, k := w.def(op.Result()), op.Result().Type.Elem
	x, y, bound, unordered := w.held(op.Args[0]), w.source(op.Args[1]), w.temp(result.class), w.temp(predicate)
	nan := verbatim("0f7FFFFFFF")
	if k == ir.F64 {
		nan = verbatim("0d7FF8000000000000")
	}
	w.line("#.# #, #, #", verbatim(op.Code.String()), typeName(k), bound, x, y)
	w.line("setp.nan.# #, #, #", typeName(k), unordered, x, y)
	w.line("selp.# #, #, #, #", typeName(k), result, nan, bound, unordered)
}

func factorsOf(op *ir.Op) [2]*ir.Value { return [2]*ir.Value(op.Args) }

// wholeProducts returns the pairs of words of whose product f takes both halves, as random number generators do.
func wholeProducts(f *ir.Func) map[[2]*ir.Value]bool {
	whole := map[[2]*ir.Value]bool{}
	for op := range f.All() {
		if op.Code == ir.OpUMulHi && op.Result().Type.Elem == ir.I32 {
			whole[factorsOf(op)] = false
		}
	}
	for op := range f.All() {
		if op.Code == ir.OpMul {
			if _, ok := whole[factorsOf(op)]; ok {
				whole[factorsOf(op)] = true
			}
		}
	}
	return whole
}

// halfOfProduct multiplies in full. ptxas merges that with the same for the other half, but never a mul.lo with a mul.hi.
func halfOfProduct(w *writer, op *ir.Op) {
	product := w.temp(double)
	w.line("mul.wide.u32 #, #, #", product, w.source(op.Args[0]), w.source(op.Args[1]))
	if op.Code == ir.OpMul {
		w.line("mov.b64 {#, _}, #", w.def(op.Result()), product)
	} else {
		w.line("mov.b64 {_, #}, #", w.def(op.Result()), product)
	}
}

// shiftCount returns n in the 32 bits that a shift takes. PTX clamps it to the width, just as the IR does.
func shiftCount(w *writer, n *ir.Value) operand {
	if bits, ok := n.Const(); ok {
		return number(int(min(bits, 64)))
	}
	if n.Type.Elem == ir.I32 {
		return w.def(n)
	}
	count := w.temp(word)
	w.line("cvt.sat.u32.u64 #, #", count, w.def(n))
	return count
}

var comparisons = [...]string{
	ir.Eq: "eq", ir.Ne: "ne", ir.Lt: "lt", ir.Le: "le", ir.Gt: "gt", ir.Ge: "ge", ir.ULt: "lt", ir.ULe: "le", ir.UGt: "gt", ir.UGe: "ge",
}

func compare(w *writer, op *ir.Op) {
	pred, k, reading := op.Attr.(ir.Pred), op.Args[0].Type.Elem, ".s"
	switch {
	case k.IsFloat() && pred == ir.Ne:
		reading = "u.f"
	case k.IsFloat():
		reading = ".f"
	case k == ir.Ptr || pred >= ir.ULt:
		reading = ".u"
	}
	w.line("setp.### #, #, #", verbatim(comparisons[pred]), verbatim(reading), number(k.Bits()),
		w.def(op.Result()), w.source(op.Args[0]), w.source(op.Args[1]))
}

func choose(w *writer, op *ir.Op) {
	result, cond := w.def(op.Result()), w.held(op.Args[0])
	if result.class != predicate {
		suffix := classes[result.class].suffix
		if op.Result().Type.Elem == ir.F32 {
			// ptxas 12.9 takes a selp.b32 between a constant, and a long chain of wgmma that started from it, for that constant.
			suffix = "f32"
		}
		w.line("selp.# #, #, #, #", verbatim(suffix), result, w.source(op.Args[1]), w.source(op.Args[2]), cond)
		return
	}
	then, otherwise := w.temp(predicate), w.temp(predicate)
	w.line("and.pred #, #, #", then, cond, w.held(op.Args[1]))
	w.line("not.pred #, #", otherwise, cond)
	w.line("and.pred #, #, #", otherwise, otherwise, w.held(op.Args[2]))
	w.line("or.pred #, #, #", result, then, otherwise)
}

func mathFunction(w *writer, op *ir.Op) {
	name := string(op.Attr.(ir.Text))
	switch name {
	case "exp2":
		name = "ex2"
	case "log2":
		name = "lg2"
	}
	flush := op.Has(ir.Approx) && name != "tanh"
	w.line("#.approx#.f32 #, #", verbatim(name), when(flush, ".ftz"), w.def(op.Result()), w.source(op.Args[0]))
}

func addPointer(w *writer, op *ir.Op) {
	result, p, index := w.def(op.Result()), w.source(op.Args[0]), op.Args[1]
	size := op.Result().Type.Pointee.Bytes()
	n, constant := index.ConstInt()
	switch k := index.Type.Elem; {
	case constant:
		w.line("add.s64 #, #, #", result, p, number(int(n)*size))
	case k == ir.I64:
		w.line("mad.lo.s64 #, #, #, #", result, w.def(index), number(size), p)
	case k == ir.I32:
		w.line("mad.wide.s32 #, #, #, #", result, w.def(index), number(size), p)
	default:
		wide := w.temp(word)
		extend(w, wide, index, true)
		w.line("mad.wide.s32 #, #, #, #", result, wide, number(size), p)
	}
}
