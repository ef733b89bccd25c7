package amdgcn

import (
	"math"

	"github.com/tilego/tilego/internal/gpu/target"
	"github.com/tilego/tilego/internal/ir"
)

// spelling is an op's instruction or intrinsic, on integers and on floats.
type spelling struct{ integer, float string }

func (s spelling) on(k ir.Kind) string {
	if k.IsFloat() {
		return s.float
	}
	return s.integer
}

var instructions = [ir.NumCodes]spelling{
	ir.OpAdd: {"add", "fadd"}, ir.OpSub: {"sub", "fsub"}, ir.OpMul: {"mul", "fmul"}, ir.OpDiv: {float: "fdiv"},
	ir.OpSDiv: {integer: "sdiv"}, ir.OpUDiv: {integer: "udiv"}, ir.OpSRem: {integer: "srem"}, ir.OpURem: {integer: "urem"},
	ir.OpAnd: {integer: "and"}, ir.OpOr: {integer: "or"}, ir.OpXor: {integer: "xor"},
	ir.OpShl: {integer: "shl"}, ir.OpLShr: {integer: "lshr"}, ir.OpAShr: {integer: "ashr"},
}

var intrinsics = [ir.NumCodes]string{
	ir.OpSMin: "smin", ir.OpSMax: "smax", ir.OpUMin: "umin", ir.OpUMax: "umax", ir.OpPopCount: "ctpop",
	ir.OpFMA: "fma", ir.OpSqrt: "sqrt", ir.OpFloor: "floor", ir.OpCeil: "ceil", ir.OpTrunc: "trunc", ir.OpRoundEven: "rint",
	ir.OpMin: "minnum", ir.OpMax: "maxnum", ir.OpMinNum: "minnum", ir.OpMaxNum: "maxnum",
}

var conversions = [ir.NumCodes]string{
	ir.OpZExt: "zext", ir.OpNarrow: "trunc", ir.OpSToF: "sitofp", ir.OpUToF: "uitofp",
	ir.OpFToS: "fptosi.sat", ir.OpFToU: "fptoui.sat",
}

var comparisons = [...]spelling{
	ir.Eq: {"icmp eq", "fcmp oeq"}, ir.Ne: {"icmp ne", "fcmp une"},
	ir.Lt: {"icmp slt", "fcmp olt"}, ir.Le: {"icmp sle", "fcmp ole"}, ir.Gt: {"icmp sgt", "fcmp ogt"}, ir.Ge: {"icmp sge", "fcmp oge"},
	ir.ULt: {integer: "icmp ult"}, ir.ULe: {integer: "icmp ule"}, ir.UGt: {integer: "icmp ugt"}, ir.UGe: {integer: "icmp uge"},
}

const approximate = ", !fpmath !{float 2.5}"

func elementwise(w *writer, op *ir.Op, args []value) value {
	x, from, to := args[0], op.Args[0].Type.Elem, op.Result().Type.Elem
	switch op.Code {
	case ir.OpNeg:
		if from.IsFloat() {
			return w.let(x.typ, "fneg %v", x)
		}
		return w.binary("sub", x.like(0), x)
	case ir.OpAbs:
		if from.IsFloat() {
			return w.apply("fabs", x)
		}
		return w.apply("abs", x, no)
	case ir.OpClz:
		return w.apply("ctlz", x, no)
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		return divide(w, op, x, args[1])
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		return shift(w, op, x, args[1])
	case ir.OpUMulHi:
		wide := integer(2 * from.Bits())
		product := w.binary("mul", w.convert("zext", x, wide), w.convert("zext", args[1], wide))
		return w.convert("trunc", w.binary("lshr", product, product.like(from.Bits())), x.typ)
	case ir.OpMin, ir.OpMax, ir.OpMinNum, ir.OpMaxNum:
		return extreme(w, op.Code, from, x, args[1])
	case ir.OpMath:
		return mathFunction(w, op, x)
	case ir.OpCmp:
		pred := op.Attr.(ir.Pred)
		if from == ir.Ptr && ir.Lt <= pred && pred <= ir.Ge {
			pred += ir.ULt - ir.Lt
		}
		return w.compare(comparisons[pred].on(from), x, args[1])
	case ir.OpSelect:
		return w.choose(x, args[1], args[2])
	case ir.OpSExt:
		if to == ir.I16 {
			return w.convert("sext", x, "i16")
		}
		return w.convert("sext", widen(w, x), typeOf(to))
	case ir.OpZExt, ir.OpNarrow, ir.OpSToF, ir.OpUToF:
		return w.convert(conversions[op.Code], x, typeOf(to))
	case ir.OpFToS, ir.OpFToU:
		return w.call(typeOf(to), conversions[op.Code]+suffix(typeOf(to))+suffix(x.typ), x)
	case ir.OpFConvert:
		return convertFloat(w, x, from, to, op.Has(ir.TowardZero))
	case ir.OpBitcast:
		return w.cast(x, typeOf(to))
	case ir.OpAddPtr:
		return w.let(x.typ, "getelementptr i%d, %v, %v", 8*op.Result().Type.Pointee.Bytes(), x, widen(w, args[1]))
	}
	switch inexact := op.Has(ir.Approx) && from == ir.F32; {
	case inexact && op.Code == ir.OpDiv:
		return w.let(x.typ, "fdiv %v, %s"+approximate, x, args[1].name)
	case inexact && op.Code == ir.OpSqrt:
		return w.let(x.typ, "%s"+approximate, w.declare(x.typ, "sqrt.f32", x))
	case intrinsics[op.Code] != "":
		return w.apply(intrinsics[op.Code], args...)
	}
	return w.binary(instructions[op.Code].on(from), x, args[1])
}

// widen extends the sign of an i8 or an i16 to 32 bits, behind a freeze. LLVM 22's strength reduction would otherwise
// take the addresses at narrow indices n and n+1 for neighbours, even where that sum wraps.
func widen(w *writer, x value) value {
	if x.typ != "i8" && x.typ != "i16" {
		return x
	}
	return w.let("i32", "freeze %v", w.convert("sext", x, "i32"))
}

// divide keeps 0 and −1 away from LLVM's division, which has no meaning for the one and may overflow for the other.
func divide(w *writer, op *ir.Op, x, y value) value {
	instruction := instructions[op.Code].integer
	if n, ok := op.Args[1].ConstInt(); ok && n > 0 {
		return w.binary(instruction, x, y)
	}
	if op.Code == ir.OpUDiv || op.Code == ir.OpURem {
		return w.binary(instruction, x, w.apply("umax", y, y.like(1)))
	}
	special := w.compare("icmp ult", w.binary("add", y, y.like(1)), y.like(2))
	return w.binary(instruction, w.choose(special, w.binary("sub", x.like(0), x), x), w.choose(special, y.like(1), y))
}

func shift(w *writer, op *ir.Op, x, n value) value {
	instruction, bits := instructions[op.Code].integer, op.Result().Type.Elem.Bits()
	if count, ok := op.Args[1].Const(); ok && count < uint64(bits) {
		return w.binary(instruction, x, n)
	}
	if op.Code == ir.OpAShr {
		return w.binary(instruction, x, w.apply("umin", n, n.like(bits-1)))
	}
	return w.choose(w.compare("icmp ult", n, n.like(bits)), w.binary(instruction, x, n), x.like(0))
}

func extreme(w *writer, code ir.Code, k ir.Kind, x, y value) value {
	if code == ir.OpMinNum || code == ir.OpMaxNum {
		// The hardware would let a signalling NaN win.
		return w.apply(intrinsics[code], w.apply("canonicalize", x), w.apply("canonicalize", y))
	}
	if w.target.AMD.NaNMinMax && (k == ir.F32 || w.target.AMD.Family == target.RDNA4) {
		return w.apply(code.String()+"imum", x, y)
	}
	return w.choose(w.compare("fcmp uno", x, y), value{x.typ, "0x7FF8000000000000"}, w.apply(intrinsics[code], x, y))
}

func single(x float32) value { return constant(ir.F32, uint64(math.Float32bits(x))) }

// approximations are the bare instructions, which take subnormals for zero. LLVM's own sin and cos only scale.
var approximations = map[ir.Text]string{"exp2": "amdgcn.exp2", "log2": "amdgcn.log", "rsqrt": "amdgcn.rsq", "sin": "sin", "cos": "cos"}

func mathFunction(w *writer, op *ir.Op, x value) value {
	name := op.Attr.(ir.Text)
	switch {
	case op.Has(ir.Approx):
		return w.apply(approximations[name], x)
	case name == "exp2":
		return w.apply("exp2", x)
	}
	tiny := w.compare("fcmp olt", x, single(0x1p-126))
	root := w.apply(approximations[name], w.binary("fmul", x, w.choose(tiny, single(0x1p24), single(1))))
	return w.binary("fmul", root, w.choose(tiny, single(0x1p12), single(1)))
}

func convertFloat(w *writer, x value, from, to ir.Kind, towardZero bool) value {
	if from.Bits() <= to.Bits() {
		return w.convert("fpext", w.cast(x, floatTypes[from]), typeOf(to))
	}
	if to == ir.F16 {
		// LLVM 22 would otherwise turn a product and its rounding into a·b + 0, which loses the sign of a zero.
		x = w.apply("canonicalize", x)
	}
	nearest := w.convert("fptrunc", x, floatTypes[to])
	if towardZero {
		// Where rounding went away from zero, the answer is the float before.
		away := w.compare("fcmp ogt", w.apply("fabs", w.convert("fpext", nearest, x.typ)), w.apply("fabs", x))
		bits := w.cast(nearest, integer(to.Bits()))
		nearest = w.binary("sub", bits, w.convert("zext", away, bits.typ))
	}
	return w.cast(nearest, typeOf(to))
}
