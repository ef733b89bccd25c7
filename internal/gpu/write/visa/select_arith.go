package visa

import (
	"math"
	"math/bits"

	"github.com/tilego/tilego/internal/ir"
)

// direct lists the ops that are one instruction on their operands, which have the given sign.
var direct = map[ir.Code]struct {
	op   opcode
	sign signedness
}{
	ir.OpAdd: {opAdd, signed}, ir.OpMul: {opMul, signed}, ir.OpFMA: {op: opMad},
	ir.OpAnd: {op: opAnd}, ir.OpOr: {op: opOr}, ir.OpXor: {op: opXor},
	ir.OpSMin: {opMin, signed}, ir.OpSMax: {opMax, signed}, ir.OpUMin: {op: opMin}, ir.OpUMax: {op: opMax},
	ir.OpClz: {op: opLzd}, ir.OpPopCount: {op: opCbit},
	ir.OpFloor: {op: opRndd}, ir.OpCeil: {op: opRndu}, ir.OpTrunc: {op: opRndz}, ir.OpRoundEven: {op: opRnde},
	ir.OpDiv: {op: opDivm}, ir.OpSqrt: {op: opSqrtm},
}

var (
	mathOps  = map[ir.Text]opcode{"rsqrt": opRsqrt, "exp2": opExp, "log2": opLog, "sin": opSin, "cos": opCos}
	shiftOps = map[ir.Code]opcode{ir.OpShl: opShl, ir.OpLShr: opShr, ir.OpAShr: opAsr}
)

func (s *selector) elementwise(op *ir.Op) {
	if op.Code >= ir.OpSExt {
		s.convert(op)
		return
	}
	args, result := s.all(op.Args), s.result(op)
	x, y := args[0], args[len(args)-1]
	if s.fuse(op, result) {
		return
	}
	switch rough := op.Has(ir.Approx) && result.typ == typeF; {
	case op.Code == ir.OpSub:
		s.emit(opAdd, result.signed(), x.signed(), y.signed().minus())
	case op.Code == ir.OpNeg:
		s.emit(opMov, result.signed(), x.signed().minus())
	case op.Code == ir.OpAbs:
		s.emit(opMov, result.signed(), x.signed().modified(absolute))
	case op.Code == ir.OpUMulHi:
		both := s.fresh(typeUD, 2*s.lanes)
		s.emit(opMadw, both.elements(0, result.count), x, y, dword(0))
		s.move(result, both.elements(s.lanes, result.count))
	case op.Code == ir.OpCmp:
		s.compare(op, result)
	case op.Code == ir.OpSelect:
		s.choose(result, s.holds(op.Args[0], result.count), args[1], y)
	case op.Code == ir.OpMath:
		s.emit(mathOps[op.Attr.(ir.Text)], result, x)
	case op.Code == ir.OpDiv && rough:
		s.emit(opInv, result, y)
	case op.Code == ir.OpSqrt && rough:
		s.emit(opSqrt, result, x)
	case ir.OpShl <= op.Code && op.Code <= ir.OpAShr:
		s.shift(shiftOps[op.Code], result, x, y)
	case ir.OpMin <= op.Code && op.Code <= ir.OpMaxNum:
		s.extreme(op.Code, result, x, y)
	default:
		how, ok := direct[op.Code]
		if !ok {
			panic("no vISA for " + op.Code.String())
		}
		for i, o := range args {
			args[i] = o.as(o.typ.with(how.sign))
		}
		s.emit(how.op, result.as(result.typ.with(how.sign)), args...)
	}
}

// fuse emits one instruction for op and the op that feeds it, if there is one. That other's own is then dead.
func (s *selector) fuse(op *ir.Op, result operand) bool {
	for i, arg := range op.Args {
		if len(op.Args) != 2 || arg.Def == nil || s.uses[arg.ID] != 1 || len(arg.Def.Args) != 2 {
			continue
		}
		inner, other := arg.Def, s.of(op.Args[1-i])
		x, y := s.of(inner.Args[0]), s.of(inner.Args[1])
		switch {
		case inner.Code == ir.OpMul && inner.Has(ir.Fusable) && result.typ.isFloat() && (op.Code == ir.OpAdd || op.Code == ir.OpSub):
			if op.Code == ir.OpSub && i == 0 {
				other = other.minus()
			} else if op.Code == ir.OpSub {
				x = x.minus()
			}
			s.emit(opMad, result, x, y, other)
		case op.Code == ir.OpAnd && inner.Code == ir.OpLShr && other.form == immediate && y.form == immediate &&
			other.bits&(other.bits+1) == 0 && y.bits < 32 && other.bits < 1<<31:
			s.emit(opBfe, result, dword(bits.Len64(other.bits)), y, x)
		case op.Code == ir.OpMinNum && inner.Code == ir.OpMaxNum && other == floatOne && y == constant(typeF, 0):
			s.emit(opMov, result, x).saturate = true
		default:
			continue
		}
		return true
	}
	return false
}

func (s *selector) comparison(op *ir.Op) (relation string, x, y operand) {
	pred, x, y := op.Attr.(ir.Pred), s.of(op.Args[0]), s.of(op.Args[1])
	if pred >= ir.ULt {
		return (pred - ir.ULt + ir.Lt).String(), x, y
	}
	return pred.String(), x.signed(), y.signed()
}

// compare writes an i1. An instruction's result has its sources' type, and so that of f64 goes through a predicate.
func (s *selector) compare(op *ir.Op, result operand) {
	if relation, x, y := s.comparison(op); x.typ == typeDF {
		s.choose(result, s.test(result.count, relation, x, y), dword(-1), dword(0))
	} else {
		s.emit(opCmp, result.as(x.typ), word(relation), x, y)
	}
}

func (s *selector) choose(result, guard, x, y operand) {
	word := func(o operand) operand {
		if o.form != immediate && (o.offset%4 != 0 || o.offset+4 > o.of.bytes) {
			return s.value(opMov, typeUD, o)
		}
		return o.as(typeUD)
	}
	s.emit(opSel, result.as(typeUD), word(x), word(y)).guard = guard
}

// shift makes up for the chip's reading only the low 5 bits of a count.
func (s *selector) shift(op opcode, result, x, count operand) {
	switch known := count.form == immediate; {
	case known && count.bits < uint64(8*result.typ.bytes()):
		s.emit(op, result, x, count.as(typeUD))
	case op == opAsr:
		s.emit(op, result, x, s.value(opMin, typeUD, count, dword(31)))
	case known:
		s.move(result, dword(0))
	default:
		s.emit(opAnd, result, s.value(op, typeUD, x, count), s.value(opCmp, typeUD, word("lt"), count, dword(32)))
	}
}

// extreme emits a minimum or a maximum of f32. The instructions drop a NaN, and say nothing of zeros' signs.
func (s *selector) extreme(code ir.Code, result, x, y operand) {
	op, tie := opMax, opAnd
	if code == ir.OpMin || code == ir.OpMinNum {
		op, tie = opMin, opOr
	}
	s.emit(op, result, x, y)
	number := func(o operand) float64 { return float64(math.Float32frombits(uint32(o.bits))) }
	mayBeZero := func(o operand) bool { return o.form != immediate || number(o) == 0 }
	if mayBeZero(x) && mayBeZero(y) {
		equal := s.test(result.count, "eq", x, y)
		s.emit(tie, result.as(typeUD), x.as(typeUD), y.as(typeUD)).guard = equal
	}
	for _, o := range []operand{x, y} {
		if (code == ir.OpMin || code == ir.OpMax) && (o.form != immediate || math.IsNaN(number(o))) {
			unordered := s.test(result.count, "ne", o, o)
			s.emit(opMov, result, o).guard = unordered
		}
	}
}

func (s *selector) convert(op *ir.Op) {
	from, to, x := op.Args[0].Type.Elem, op.Result().Type.Elem, s.of(op.Args[0])
	switch {
	case op.Code == ir.OpNarrow && to == ir.I1:
		low := s.value(opAnd, typeUD, s.value(opMov, typeUD, x), dword(1))
		s.emit(opMov, s.result(op).signed(), low.signed().minus())
	case op.Code == ir.OpNarrow && x.pitch > 4:
		s.move(s.result(op).as(typeUD), x)
	case op.Code == ir.OpBitcast, op.Code == ir.OpNarrow, op.Code == ir.OpSExt && from == ir.I1 && to != ir.I64:
		s.define(op.Result(), x)
	case op.Code == ir.OpZExt && from == ir.I1:
		s.emit(opAnd, s.result(op).as(typeUD), x, dword(1))
	case op.Code == ir.OpSExt, op.Code == ir.OpSToF, op.Code == ir.OpFToS:
		s.emit(opMov, s.result(op).signed(), x.signed())
	case op.Code == ir.OpFToU:
		// The conversion of a negative number is not defined.
		s.emit(opMov, s.result(op), s.value(opMax, x.typ, x, constant(x.typ, 0)))
	case from.IsNarrowFloat():
		held := s.fresh(typeUW, x.count)
		s.emit(opMov, held.as(typeUD), x)
		s.emit(opMov, s.result(op), held.as(narrowFloats[from]))
	case to.IsNarrowFloat():
		s.narrowFloat(s.result(op), to, x)
	default:
		s.emit(opMov, s.result(op), x)
	}
}

var narrowFloats = map[ir.Kind]dataType{ir.F16: typeHF, ir.BF16: typeBF}

func (s *selector) narrowFloat(result operand, k ir.Kind, x operand) {
	if x.form == immediate {
		x = s.value(opMov, typeF, x)
	}
	s.emit(opMov, result.as(narrowFloats[k]), x)
}

var floatOne = constant(typeF, uint64(math.Float32bits(1)))
