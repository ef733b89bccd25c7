package spirv

import (
	spv "github.com/tilego/tilego/internal/format/spirv"
	"github.com/tilego/tilego/internal/ir"
)

// direct gives the instruction of each op that needs just one.
var direct = [ir.NumCodes]struct{ logical, integer, float spv.Op }{
	ir.OpAdd: {integer: spv.OpIAdd, float: spv.OpFAdd},
	ir.OpSub: {integer: spv.OpISub, float: spv.OpFSub},
	ir.OpMul: {float: spv.OpFMul},
	ir.OpNeg: {integer: spv.OpSNegate},
	ir.OpAnd: {logical: spv.OpLogicalAnd, integer: spv.OpBitwiseAnd},
	ir.OpOr:  {logical: spv.OpLogicalOr, integer: spv.OpBitwiseOr},
	ir.OpXor: {logical: spv.OpLogicalNotEqual, integer: spv.OpBitwiseXor},
}

// extended is one function in the two flavours' instruction sets.
type extended struct{ glsl, opencl uint32 }

func call(w *writer, f extended, k ir.Kind, args ...id) id {
	set, number := "GLSL.std.450", f.glsl
	if w.Kernel {
		set, number = "OpenCL.std", f.opencl
	}
	return w.do(spv.OpExtInst, k, append([]id{w.Import(set), number}, args...)...)
}

var integerFunctions = map[ir.Code]extended{
	ir.OpAbs:  {spv.GLSLSAbs, spv.OpenCLSabs},
	ir.OpSMin: {spv.GLSLSMin, spv.OpenCLSmin},
	ir.OpSMax: {spv.GLSLSMax, spv.OpenCLSmax},
	ir.OpUMin: {spv.GLSLUMin, spv.OpenCLUmin},
	ir.OpUMax: {spv.GLSLUMax, spv.OpenCLUmax},
}

var comparisons = [...]struct{ integer, float spv.Op }{
	ir.Eq: {spv.OpIEqual, spv.OpFOrdEqual}, ir.Ne: {spv.OpINotEqual, spv.OpFUnordNotEqual},
	ir.Lt: {spv.OpSLessThan, spv.OpFOrdLessThan}, ir.Le: {spv.OpSLessThanEqual, spv.OpFOrdLessThanEqual},
	ir.Gt: {spv.OpSGreaterThan, spv.OpFOrdGreaterThan}, ir.Ge: {spv.OpSGreaterThanEqual, spv.OpFOrdGreaterThanEqual},
	ir.ULt: {integer: spv.OpULessThan}, ir.ULe: {integer: spv.OpULessThanEqual},
	ir.UGt: {integer: spv.OpUGreaterThan}, ir.UGe: {integer: spv.OpUGreaterThanEqual},
}

func elementwise(w *writer, op *ir.Op) id {
	args, from, k := w.all(op.Args), op.Args[0].Type.Elem, op.Result().Type.Elem
	switch code := op.Code; {
	case code == ir.OpSelect:
		return w.do(spv.OpSelect, k, args...)
	case code == ir.OpCmp && from.IsFloat():
		return w.do(comparisons[op.Attr.(ir.Pred)].float, k, args...)
	case code == ir.OpCmp:
		return w.do(comparisons[op.Attr.(ir.Pred)].integer, k, args...)
	case code == ir.OpAddPtr:
		return w.do(spv.OpIAdd, k, args[0], w.byteOffset(op.Args[1], op.Result().Type.Pointee))
	case ir.OpSExt <= code && code <= ir.OpBitcast:
		return convert(w, op, args[0], from, k)
	case k == ir.I1:
		return w.do(direct[code].logical, k, args...)
	case k.IsFloat():
		return float(w, op, k, args)
	}
	return integer(w, op, k, args)
}

func integer(w *writer, op *ir.Op, k ir.Kind, args []id) id {
	if f, ok := integerFunctions[op.Code]; ok {
		return call(w, f, k, args...)
	}
	switch op.Code {
	case ir.OpSDiv, ir.OpUDiv, ir.OpSRem, ir.OpURem:
		return divide(w, op, k, args[0], args[1])
	case ir.OpShl, ir.OpLShr, ir.OpAShr:
		return shift(w, op, k, args[0], args[1])
	case ir.OpMul:
		return w.multiply(k, args[0], args[1])
	case ir.OpUMulHi:
		return upperProduct(w, k, args[0], args[1])
	case ir.OpClz, ir.OpPopCount:
		return countBits(w, op.Code, k, args[0])
	}
	return w.do(direct[op.Code].integer, k, args...)
}

func shift(w *writer, op *ir.Op, k ir.Kind, x, n id) id {
	instruction := [...]spv.Op{spv.OpShiftLeftLogical, spv.OpShiftRightLogical, spv.OpShiftRightArithmetic}[op.Code-ir.OpShl]
	last := uint64(k.Bits() - 1)
	count, known := op.Args[1].Const()
	inRange, limited := known && count <= last, n
	if !inRange {
		limited = call(w, integerFunctions[ir.OpUMin], k, n, w.constant(k, last))
	}
	if op.Code == ir.OpShl && w.mayLoseSign(k, x) {
		limited = w.hidden(k, limited)
	}
	shifted := w.do(instruction, k, x, limited)
	if inRange || op.Code == ir.OpAShr {
		return shifted
	}
	return w.choose(k, w.is(spv.OpUGreaterThan, n, w.constant(k, last)), w.constant(k, 0), shifted)
}

func upperProduct(w *writer, k ir.Kind, x, y id) id {
	if w.Kernel {
		return call(w, extended{opencl: spv.OpenCLUmulhi}, k, x, y)
	}
	both := w.Value(spv.OpUMulExtended, w.Type(spv.OpTypeStruct, w.typ(k), w.typ(k)), x, y)
	return w.do(spv.OpCompositeExtract, k, both, 1)
}

// countBits does a clz or a popcount, which Vulkan has only for words.
func countBits(w *writer, code ir.Code, k ir.Kind, x id) id {
	switch {
	case k == ir.I64:
		halves := halves(w, x)
		low, high := countBits(w, code, ir.I32, halves[0]), countBits(w, code, ir.I32, halves[1])
		if code == ir.OpClz {
			low = w.choose(ir.I32, w.is(spv.OpIEqual, halves[1], w.word(0)), low, w.word(0))
		}
		return w.do(spv.OpUConvert, k, w.do(spv.OpIAdd, ir.I32, low, high))
	case code == ir.OpPopCount:
		return w.do(spv.OpBitCount, k, x)
	case w.Kernel:
		return call(w, extended{opencl: spv.OpenCLClz}, k, x)
	}
	return w.do(spv.OpISub, k, w.word(31), call(w, extended{glsl: spv.GLSLFindUMsb}, k, x))
}

// halves returns the low and the high word of a 64-bit value.
func halves(w *writer, x id) []id {
	u32 := w.typ(ir.I32)
	return w.split(w.Value(spv.OpBitcast, w.vector(u32, 2), x), u32, 2)
}
